"""Stable-Baselines3 algorithms that know masks and option durations."""

from hrl.learners.base import OptionsLearner
from hrl.learners.dqn import OptionsDQN
from hrl.learners.policies import OptionsPolicy
from hrl.learners.ppo import OptionsPPO
from hrl.learners.storage.pickling import _from_stored_name  # noqa: F401 (saved learners name it here)

__all__ = ["OptionsDQN", "OptionsLearner", "OptionsPPO", "OptionsPolicy"]
