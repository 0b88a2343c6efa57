"""An expert's trajectories, in memory and on disk."""

from hrl.demonstrations.dataset import Demonstrations, ExpertDecisions

__all__ = ["Demonstrations", "ExpertDecisions"]
