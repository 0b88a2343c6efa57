"""The batched traffic simulator."""

from hrl.driving.simulator.shared import SharedSimulator
from hrl.driving.simulator.simulator import Simulator

__all__ = ["SharedSimulator", "Simulator"]
