"""Stable-Baselines3 algorithms that know masks and option durations."""

from hrl.learners.base import OptionsLearner
from hrl.learners.dqn import OptionsDQN
from hrl.learners.policies import OptionsPolicy
from hrl.learners.ppo import OptionsPPO

__all__ = ["OptionsDQN", "OptionsLearner", "OptionsPPO", "OptionsPolicy"]
