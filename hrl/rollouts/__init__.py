"""Running policies for whole episodes, to evaluate them or to record demonstrations."""

from hrl.rollouts.episodes import Episode, Evaluation, as_policy, rollout

__all__ = ["Episode", "Evaluation", "as_policy", "rollout"]
