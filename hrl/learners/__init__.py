"""The reinforcement learners `OptionsPPO`, `OptionsDQN` and `OptionsSAC`, and their policies.

They are Stable-Baselines3 algorithms that keep to a mask of feasible options, and that discount an
option of τ ticks by γ^τ. To follow a training, read `OptionsLearner.learn` in `base.py`, and then
`_update` in `ppo.py`, or in `off_policy.py` for the other two.
"""

from hrl.learners.base import OptionsLearner
from hrl.learners.dqn import OptionsDQN
from hrl.learners.policies import OptionsPolicy
from hrl.learners.ppo import OptionsPPO
from hrl.learners.sac import OptionsSAC
from hrl.learners.storage.pickling import _from_stored_name  # noqa: F401 (saved learners name it here)

__all__ = ["OptionsDQN", "OptionsLearner", "OptionsPPO", "OptionsPolicy", "OptionsSAC"]
