"""The batched traffic simulator."""

from hrl.driving.simulator.simulator import Simulator

__all__ = ["Simulator"]
