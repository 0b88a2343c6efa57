"""`TrainingReward`, which adds up the parts of a reward, and helpers for reward models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array, DecisionRewardModel, OptionRewardModel, RewardModel
from hrl.returns import option_returns
from hrl.runtime.checks import check_range
from hrl.transitions import Decisions

__all__ = ["TrainingReward", "tick_by_tick"]


def tick_by_tick(reward: Callable[[Any, Any, Any, bool], float]) -> RewardModel:
    """Make a batched reward model from a function of one tick.

    Args:
        reward: a function of `(obs, action, next_obs, done)` that returns a number.

    Returns:
        A `RewardModel` that calls it for each tick in turn.
    """
    return lambda *ticks: np.array([reward(*tick) for tick in zip(*ticks, strict=True)])


def checked_rewards(rewards: object, count: int, source: str) -> Array:
    """`rewards` as (count,) finite floats, or an `InputError` that names their `source`."""
    values = np.array(rewards, np.float64, ndmin=1)
    if values.shape not in ((count,), (count, 1)):
        raise InputError(
            f"expected {source} to give one reward for each of a batch of {count}, "
            f"shape ({count},), got shape {np.shape(np.asarray(rewards))}; "
            "wrap a function of a single tick in hrl.rewards.tick_by_tick"
        )
    if np.count_nonzero(np.isfinite(values)) < count:
        wrong = values[~np.isfinite(values)][0]
        raise InputError(f"expected {source} to give finite rewards, got {wrong}")
    return values.reshape(count)


@dataclass(frozen=True)
class TrainingReward:
    """The reward that a learner trains on. For each tick it is

        r = r_model + env_weight · r_env + per_tick

    With the defaults that is the env's reward alone, as the options layer passed it on.

    Args:
        model: the learned reward, if there is one. A `DecisionRewardModel`'s is added once a
            decision instead of once a tick.
        env_weight: the weight of the env's own reward.
        per_tick: a constant for each tick. A negative one is a cost of time.
    """

    model: RewardModel | DecisionRewardModel | None = None
    env_weight: float = 1.0
    per_tick: float = 0.0

    def __post_init__(self) -> None:
        check_range("env_weight", self.env_weight)
        check_range("per_tick", self.per_tick)

    def __call__(self, decisions: Decisions, gamma: float) -> Array:
        """Score some decisions. All their ticks go through the model in one batch.

        Args:
            decisions: their records, with their ticks.
            gamma: the discount for one tick.

        Returns:
            (decisions,) Σₖ γᵏ rₖ over the ticks of each.
        """
        whole = np.zeros(len(decisions))
        if isinstance(self.model, DecisionRewardModel):
            scores = self.model.option_rewards(decisions)
            whole = checked_rewards(scores, len(decisions), "the reward model")
        return whole + option_returns(self.of_ticks(decisions), decisions.duration, gamma)

    def parts(self, decisions: Decisions, gamma: float) -> tuple[Array, Array, Array]:
        """The three terms that a call adds up: the model's, the env's and that of `per_tick`.

        Args:
            decisions: their records, with their ticks.
            gamma: the discount for one tick.
        """
        return (
            TrainingReward(self.model, 0.0)(decisions, gamma),
            TrainingReward(None, self.env_weight)(decisions, gamma),
            TrainingReward(None, 0.0, self.per_tick)(decisions, gamma),
        )

    def of_ticks(self, decisions: Decisions) -> Array:
        """The reward r of each tick, without that of a model that scores whole decisions.

        Args:
            decisions: their records, with their ticks.
        """
        ticks = self.env_weight * decisions.tick_rewards + self.per_tick
        if self.model is None or isinstance(self.model, DecisionRewardModel):
            return ticks
        if isinstance(self.model, OptionRewardModel):
            scores = self.model.tick_rewards(decisions)
        else:
            scores = self.model(*decisions.transitions())
        return ticks + checked_rewards(scores, len(ticks), "the reward model")
