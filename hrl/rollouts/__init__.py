"""Running policies for whole episodes, to evaluate them or to record demonstrations."""

from typing import TYPE_CHECKING

from hrl.rollouts.sb3_models import as_policy
from hrl.runtime.lazy import lazy_exports

if TYPE_CHECKING:
    from hrl.rollouts.episodes import Episode, Evaluation, rollout
else:  # so that an exported controller needs no Stable-Baselines3
    __getattr__ = lazy_exports(
        __name__, dict.fromkeys(("Episode", "Evaluation", "rollout"), "episodes")
    )

__all__ = ["Episode", "Evaluation", "as_policy", "rollout"]
