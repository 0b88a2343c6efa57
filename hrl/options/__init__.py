"""The options layer: one executor, with a Gymnasium face and a Stable-Baselines3 face."""

from hrl.options.batches.gym_batch import GymBatch
from hrl.options.batches.subprocess_batch import SubprocessBatch
from hrl.options.buffer import DecisionBuffer, TickBuffer
from hrl.options.executor import OptionsExecutor
from hrl.options.vec_env import OptionsVecEnv
from hrl.options.wrapper import OptionsWrapper

__all__ = [
    "DecisionBuffer",
    "GymBatch",
    "OptionsExecutor",
    "OptionsVecEnv",
    "OptionsWrapper",
    "SubprocessBatch",
    "TickBuffer",
]
