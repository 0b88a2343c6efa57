"""`Earnings`: what episodes earn under one reward, in its parts and beside the expert."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from discriminators.audit.episodes import Driven, Episodes, Evidence
from discriminators.audit.model_adapter import ModelAdapter
from discriminators.audit.result import Returns
from discriminators.audit.returns import discounted_return, mean_return
from hrl.protocols import Array
from hrl.transitions import Trajectory, Transitions

_LONG_EPISODE = 3  # in horizons of 1 / (1 − γ) ticks. Later rewards weigh 5% or less at the start


class Earnings:
    """The returns of episodes. The arguments are those of `audit`.

    Attributes:
        is_long: whether the expert's episodes far outlast the discount.
        horizon: the ticks beyond which that is so.
        extremes: the lowest and the highest reward that it has seen the model pay.
    """

    def __init__(
        self,
        model: ModelAdapter,
        evidence: Evidence,
        gamma: float,
        env_weight: float,
        per_tick: float,
    ) -> None:
        self.model, self._finishing, self._gamma = model, evidence.finishing, gamma
        self._env_weight, self._per_tick = env_weight, per_tick
        self.horizon = _LONG_EPISODE / (1 - gamma) if gamma < 1 else np.inf
        self.is_long, self.extremes = evidence._expert_ticks > self.horizon, (np.inf, -np.inf)

    def learned(
        self, episodes: Episodes, change: Callable[[Transitions], Transitions] | None = None
    ) -> Array:
        """`(episodes,)` the returns of the learned reward, if need be on changed samples."""
        samples = [self.model.samples(one) for one in episodes]
        rows = Transitions.concatenate([one.transitions for one in samples])
        rewards = self.model.learner_reward(*(change(rows) if change else rows))
        if change is None:
            self.extremes = (
                min(self.extremes[0], rewards.min()),
                max(self.extremes[1], rewards.max()),
            )
        split = np.split(rewards, np.cumsum([len(one.start_ticks) for one in samples])[:-1])
        parts = zip(episodes, split, samples, strict=True)
        return np.array([self._return(one, own, of.start_ticks) for one, own, of in parts])

    def returns(self, episodes: Episodes) -> Returns:
        """The returns of all parts of the training reward."""
        true = [np.zeros(len(one)) if one.rewards is None else one.rewards for one in episodes]
        pairs = list(zip(episodes, true, strict=True))
        env = np.array([self._return(one, self._env_weight * own) for one, own in pairs])
        time = np.array([self._return(one, np.full(len(one), self._per_tick)) for one in episodes])
        learned, sums = self.learned(episodes), np.array([own.sum() for own in true])
        return Returns(learned, learned + env + time, sums, env, time)

    @cached_property
    def of_expert(self) -> Returns:
        return self.returns(self._finishing)

    def expert_beside(self, episodes: Episodes) -> Returns:
        """For each episode, the expert's returns from its start, or else the expert's means."""
        places = {one.start: n for n, one in enumerate(self._finishing) if isinstance(one, Driven)}
        rows = [places.get(getattr(one, "start", -1), -1) for one in episodes]
        return Returns(*(np.append(column, column.mean())[rows] for column in self.of_expert))

    def _return(self, episode: Trajectory, rewards: Array, ticks: Array | None = None) -> float:
        ticks = np.arange(len(episode)) if ticks is None else ticks
        if self.is_long:
            return mean_return(rewards, self._gamma, ticks, len(episode))
        return discounted_return(rewards, self._gamma, ticks)
