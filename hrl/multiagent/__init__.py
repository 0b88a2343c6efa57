"""Several agents in one world, each deciding in its own time.

`JointExecutor` runs their options on a `JointEnv`. `ParallelWorlds` makes one of PettingZoo envs.
"""

from typing import TYPE_CHECKING

from hrl.multiagent.protocol import JointEnv, Seats
from hrl.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from hrl.multiagent.joint import JointExecutor, train_together
    from hrl.multiagent.parallel import ParallelWorlds
else:  # so that an env needs no Stable-Baselines3
    __getattr__ = lazy_exports(
        __name__,
        {"JointExecutor": "joint", "train_together": "joint", "ParallelWorlds": "parallel"},
    )

__all__ = ["JointEnv", "JointExecutor", "ParallelWorlds", "Seats", "train_together"]
