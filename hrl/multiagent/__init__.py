"""Several agents in one world, each deciding in its own time.

`JointExecutor` runs their options on a `JointEnv`. `ParallelWorlds` makes one of PettingZoo envs.
"""

from hrl.multiagent.joint import JointExecutor, train_together
from hrl.multiagent.parallel import ParallelWorlds
from hrl.multiagent.protocol import JointEnv, Seats

__all__ = ["JointEnv", "JointExecutor", "ParallelWorlds", "Seats", "train_together"]
