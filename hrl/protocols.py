"""The seams that users extend. Everything is batched: the first axis of an array is the row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym

from hrl.runtime.arrays import Array
from hrl.transitions import Decisions, Trajectory

__all__ = [
    "Array",
    "BatchedEnv",
    "DecisionRewardModel",
    "Discriminator",
    "LabellingPlanner",
    "OrderedPlanner",
    "PlanStatus",
    "Planner",
    "Policy",
    "RewardModel",
    "Situation",
    "Tick",
]


class Tick(NamedTuple):
    """What one low-level step did to the rows that were stepped.

    `infos` is keyed by the env's row. A row that has no entry keeps its last info.
    """

    obs: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: Mapping[int, dict[str, Any]]


@runtime_checkable
class BatchedEnv(Protocol):
    """Many episodes side by side, of which any subset can be reset or stepped.

    The spaces are those of one row. A row never resets by itself.
    """

    num_envs: int
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None],
        options: Sequence[dict[str, Any] | None],
    ) -> tuple[Array, Mapping[int, dict[str, Any]]]:
        """Start an episode in each of `rows`; give their observations, and infos by row."""

    def step(self, rows: Array, actions: Array) -> Tick:
        """Advance `rows` by one tick."""

    def snapshot(self, rows: Array) -> Any:
        """What a planner may know of `rows`, in their order. It holds until they next move."""

    def close(self) -> None: ...


class PlanStatus(IntEnum):
    """A planner's answer to whether a running plan must stop."""

    RUNNING = 0
    FINISHED = 1
    INFEASIBLE = 2


@runtime_checkable
class Planner(Protocol):
    """Turns options into low-level actions, and says which options are safe.

    A planner keeps no state. What it must remember about a running option goes into the plans
    that `start` returns, an array with one entry a row, which comes back with each question.
    `elapsed` counts the ticks that each plan has run.
    """

    @property
    def option_names(self) -> Sequence[str]:
        """One name an option, for messages and tables."""

    @property
    def fallback(self) -> int:
        """The option that is offered when none is feasible."""

    def feasible(self, snapshot: Any) -> Array:
        """Which options may start: booleans of shape (rows, options)."""

    def start(self, snapshot: Any, options: Array) -> Array:
        """The plans of the chosen options."""

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        """The next low-level action of each plan."""

    def status(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        """A `PlanStatus` for each plan. Asked after every tick that did not end the episode."""


@runtime_checkable
class LabellingPlanner(Planner, Protocol):
    """A planner that can name the option nearest to what an expert did, for cloning and AIRL."""

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """For each tick, the option nearest to the stretch that starts there, and its ticks."""


@runtime_checkable
class OrderedPlanner(Protocol):
    """A planner whose options may lie on a scale, as speeds do."""

    @property
    def ordered(self) -> bool:
        """Whether they do. A policy's deterministic choice is then its mean option."""


class RewardModel(Protocol):
    """Any callable that gives one reward for each of a batch of ticks."""

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array, /) -> Array: ...


@runtime_checkable
class DecisionRewardModel(Protocol):
    """A reward that exists for whole decisions only, as AIRL's does."""

    def option_rewards(self, decisions: Decisions) -> Array:
        """One reward a decision."""


@runtime_checkable
class Discriminator(Protocol):
    """A `RewardModel` or `DecisionRewardModel` that learns. Without `update` it is frozen."""

    def update(self, demonstrations: Any, experience: Any) -> Mapping[str, float]:
        """Train against the policy's recent experience, and give figures to log."""


class Situation(NamedTuple):
    """What a policy is shown of the rows that must decide.

    `first` says which of them are at an episode's first decision, for a policy with memory.
    """

    rows: Array
    obs: Array
    mask: Array
    snapshot: Any
    first: Array | None = None


class Policy(Protocol):
    """Chooses an option for each row, or a low-level action where there is no planner."""

    def __call__(self, situation: Situation, /) -> Array: ...
