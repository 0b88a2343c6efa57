"""`Demonstrations`: an expert's trajectories, for cloning and for training discriminators.

`dataset` holds them in memory, after `validation` has checked their values and `time_limits` how
they ended. `formats` reads any of `imitation_format`, `minari_format` and `array_files`. `summary`
and `expert_return` give figures of what is stored.
"""

from hrl.demonstrations.dataset import Demonstrations, ExpertDecisions

__all__ = ["Demonstrations", "ExpertDecisions"]
