"""The options layer: it turns an env of low-level actions into an env of masked options.

Start reading at `executor`. From the outside in:

- `wrapper`, `vec_env`: the executor as a Gymnasium wrapper and as a Stable-Baselines3 `VecEnv`.
- `executor`: steps a batched env until the chosen option has ended in every row.
- `running_options`: starts an option, counts its ticks, ends it and builds its record.
- `checked_planner`, `action_masks`: what the planner and the env say may run, with checks.
- `batches`: Gymnasium envs as one batched env, in this process or in workers.

For the learners: `buffer` stores the records, and `decision_feed` queues them where another program
steps the env.
"""

from typing import TYPE_CHECKING

from hrl.options.batches.gym_batch import GymBatch
from hrl.options.batches.subprocess_batch import SubprocessBatch
from hrl.options.buffer import DecisionBuffer, TickBuffer
from hrl.options.executor import OptionsExecutor
from hrl.options.wrapper import OptionsWrapper
from hrl.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from hrl.options.vec_env import OptionsVecEnv
else:  # so that an exported controller needs no Stable-Baselines3
    __getattr__ = lazy_exports(__name__, {"OptionsVecEnv": "vec_env"})

__all__ = [
    "DecisionBuffer",
    "GymBatch",
    "OptionsExecutor",
    "OptionsVecEnv",
    "OptionsWrapper",
    "SubprocessBatch",
    "TickBuffer",
]
