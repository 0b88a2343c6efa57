"""`Demonstrations`: an expert's trajectories, for cloning and for training discriminators.

`dataset` holds them in memory, after `validation` has checked their values and `time_limits` how
they ended. `imitation_format` stores them in a folder, and `npz_format` reads them from a file.
"""

from hrl.demonstrations.dataset import Demonstrations, ExpertDecisions

__all__ = ["Demonstrations", "ExpertDecisions"]
