"""The traffic simulator: many scenes of recorded vehicles, some of which a policy drives."""

from hrl.driving.simulator.simulator import Simulator

__all__ = ["Simulator"]
