"""The interfaces that users implement: envs, planners, reward models and policies.

They are `typing.Protocol`s, so a class needs the right methods and no base class. Everything is
batched: the first axis of an array is the row, and a row is one copy of the env. A tick is one
step of the low-level env.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from hrl.runtime.arrays import Array
from hrl.runtime.seeds import hashed_uniform
from hrl.transitions import Decisions, Trajectory

__all__ = [
    "Array",
    "BatchedEnv",
    "DecisionRewardModel",
    "Discriminator",
    "DrawingPlanner",
    "Drawn",
    "LabellingPlanner",
    "Observed",
    "ObservingPlanner",
    "OptionLearner",
    "OptionRewardModel",
    "OrderedPlanner",
    "ParameterisedPlanner",
    "PlanStatus",
    "Planner",
    "Policy",
    "RewardModel",
    "Situation",
    "Tick",
]


class Tick(NamedTuple):
    """The result of `BatchedEnv.step`, for the rows that were stepped.

    Attributes:
        obs: (rows, ...) the observations after the step.
        rewards: (rows,) the env's own rewards.
        terminated: (rows,) whether the episode reached a terminal state.
        truncated: (rows,) whether it was cut off, as by a time limit.
        infos: Gymnasium's `info`, keyed by the env's row number. A row that has no entry keeps
            its last info.
    """

    obs: Array
    rewards: Array
    terminated: Array
    truncated: Array
    infos: Mapping[int, dict[str, Any]]


@runtime_checkable
class BatchedEnv(Protocol):
    """A vector env of which any subset of rows can be reset or stepped.

    Options differ in length, so the rows cannot move in lockstep as in other vector envs. A row
    never resets by itself.

    Attributes:
        num_envs: the number of rows.
        observation_space: the space of one row's observation.
        action_space: the space of one row's low-level action.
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
        """Start a new episode in some rows.

        Args:
            rows: (rows,) their numbers.
            seeds: a seed for each, or None to continue its random stream.
            options: Gymnasium's reset options for each, or None.

        Returns:
            The first observations, (rows, ...), and the infos by row number.
        """

    def step(self, rows: Array, actions: Array) -> Tick:
        """Advance some rows by one tick.

        Args:
            rows: (rows,) their numbers.
            actions: (rows, ...) a low-level action for each.

        Returns:
            Their observations, rewards and endings.
        """

    def snapshot(self, rows: Array) -> Any:
        """The state of some rows, as far as a planner may know it.

        Args:
            rows: (rows,) their numbers.

        Returns:
            A batch in the order of `rows`, which is valid until they next move.
        """

    def close(self) -> None:
        """Release the env's resources."""


class PlanStatus(IntEnum):
    """The answers of `Planner.status`.

    Attributes:
        RUNNING: the plan goes on.
        FINISHED: the plan is complete, and the policy decides again.
        INFEASIBLE: the rest of the plan is no longer safe, so it is aborted.
    """

    RUNNING = 0
    FINISHED = 1
    INFEASIBLE = 2


@runtime_checkable
class Planner(Protocol):
    """Defines the options: which of them may start, and the low-level actions that each takes.

    A planner keeps no state. Whatever it must remember about a running option goes into the
    plans that `start` returns, and those are handed back to `act` and `status`.
    """

    @property
    def option_names(self) -> Sequence[str]:
        """A name for each option, for messages and tables."""

    @property
    def fallback(self) -> int:
        """The number of the option that is offered when none is feasible."""

    def feasible(self, snapshot: Any) -> Array:
        """Say which options may start.

        Args:
            snapshot: the env's snapshot of some rows. For most envs that is their observations.

        Returns:
            (rows, options) booleans, True where the option is safe to start.
        """

    def start(self, snapshot: Any, options: Array) -> Array:
        """Make a plan for each chosen option.

        Args:
            snapshot: the env's snapshot of the rows that have chosen.
            options: (rows,) the number of each one's option.

        Returns:
            (rows, ...) the plans, in any form that suits the planner.
        """

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        """Give the next low-level action of each plan.

        Args:
            snapshot: the env's snapshot of the rows whose plans are running.
            plans: (rows, ...) what `start` returned for them.
            elapsed: (rows,) the ticks that each plan has run, starting at 0.

        Returns:
            (rows, ...) actions of the low-level env.
        """

    def status(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        """Say whether each plan goes on. It is asked after every tick that ends no episode.

        Args:
            snapshot: the env's snapshot after that tick.
            plans: (rows, ...) what `start` returned.
            elapsed: (rows,) the ticks that each plan has run, so at least 1.

        Returns:
            (rows,) a `PlanStatus` for each.
        """


@runtime_checkable
class LabellingPlanner(Planner, Protocol):
    """A planner that can label an expert's ticks with options. Cloning and AIRL need one."""

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """For each tick, find the option that is most like what the expert did from there on.

        Args:
            trajectory: one episode of low-level observations and actions.

        Returns:
            The options' numbers, (ticks,), and how many ticks each would last, (ticks,).
        """


@runtime_checkable
class OrderedPlanner(Protocol):
    """A planner whose options may lie on a scale, as speeds do."""

    @property
    def ordered(self) -> bool | int:
        """Whether they do. A policy's deterministic choice is then its mean option.

        A number above 1 says that they form a grid, with so many options in each row.
        """


class Observed(NamedTuple):
    """What an `ObservingPlanner` gets in place of the snapshot.

    Attributes:
        obs: (rows, ...) the rows' observations, as a policy gets them.
        snapshot: the env's snapshot of them.
    """

    obs: Array
    snapshot: Any


@runtime_checkable
class ObservingPlanner(Protocol):
    """A planner that may need the observations, also where the env has a snapshot of its own."""

    @property
    def needs_observations(self) -> bool:
        """Whether its methods are to get an `Observed` as their snapshot."""


class Drawn(NamedTuple):
    """What a `DrawingPlanner` gets in place of the snapshot.

    Attributes:
        obs: (rows, ...) the rows' observations, as a policy gets them.
        snapshot: the env's snapshot of them.
        keys: (rows,) what their random numbers follow from.
    """

    obs: Array
    snapshot: Any
    keys: Array

    def uniform(self, count: int) -> Array:
        """Random numbers from 0 up to 1. A row's change with its tick, and not with each call.

        They follow from the seed with which the row was last reset.

        Args:
            count: how many each row gets.

        Returns:
            (rows, count) the numbers.
        """
        return hashed_uniform(self.keys[:, None], np.arange(count))


@runtime_checkable
class DrawingPlanner(Protocol):
    """A planner whose options may act or end at random."""

    @property
    def needs_draws(self) -> bool:
        """Whether its methods are to get a `Drawn` as their snapshot."""


@runtime_checkable
class ParameterisedPlanner(Protocol):
    """A planner whose options may take a continuous parameter, such as a target.

    If any does, a policy chooses from `hrl.spaces.Choices`. `start` gets such choices in place of
    the options' numbers, and `label` gives them.
    """

    @property
    def parameter_spaces(self) -> Sequence[gym.spaces.Box | None]:
        """For each option, the bounded Box of its parameter, or `None`."""


class RewardModel(Protocol):
    """Any callable that gives one reward for each of a batch of ticks."""

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array, /) -> Array:
        """Score some ticks.

        Args:
            obs: (ticks, ...) the observation before each.
            acts: (ticks, ...) its low-level action.
            next_obs: (ticks, ...) the observation after it.
            dones: (ticks,) whether it terminated its episode. A time limit does not count.

        Returns:
            (ticks,) the rewards.
        """


@runtime_checkable
class DecisionRewardModel(Protocol):
    """A reward model that scores whole decisions instead of ticks, as AIRL does."""

    def option_rewards(self, decisions: Decisions) -> Array:
        """Score some decisions.

        Args:
            decisions: their records, with their ticks.

        Returns:
            (decisions,) the rewards.
        """


@runtime_checkable
class OptionRewardModel(Protocol):
    """A `RewardModel` that, in training, also sees which option ran, as Option-GAIL does."""

    def tick_rewards(self, decisions: Decisions) -> Array:
        """Score the ticks of some decisions.

        Args:
            decisions: their records, with their ticks.

        Returns:
            (ticks,) the rewards.
        """


class OptionLearner(Protocol):
    """What improves the options themselves, such as `planners.learned.OptionCritic`."""

    def update(self, decisions: Decisions, reward: Any) -> None:
        """Train on one round, before the policy does.

        Args:
            decisions: the round.
            reward: a `hrl.rewards.TrainingReward`.
        """


@runtime_checkable
class Discriminator(Protocol):
    """A `RewardModel` or `DecisionRewardModel` that learns. One without `update` stays frozen."""

    # The arguments are `Any` because the modules of both classes import this one.
    def update(self, demonstrations: Any, experience: Any) -> Mapping[str, float]:
        """Train to tell the expert from the policy. It is called once a round.

        Args:
            demonstrations: the expert's episodes, a `hrl.demonstrations.Demonstrations`.
            experience: the policy's recent decisions, a `hrl.options.DecisionBuffer`.

        Returns:
            Figures to log, each as `discriminator/NAME`.
        """


class Situation(NamedTuple):
    """The input of a `Policy`: the rows that must decide, and what they see.

    Attributes:
        rows: (rows,) their numbers in the env.
        obs: (rows, ...) their observations.
        mask: (rows, options) True for each option that may be chosen.
        snapshot: the env's snapshot of them, as a planner gets it.
        first: (rows,) whether this is the episode's first decision, for a policy with memory.
    """

    rows: Array
    obs: Array
    mask: Array
    snapshot: Any
    first: Array | None = None


class Policy(Protocol):
    """Any callable that chooses options. A flat policy has no planner, and chooses actions."""

    def __call__(self, situation: Situation, /) -> Array:
        """Decide for some rows.

        Args:
            situation: their observations and masks.

        Returns:
            (rows,) the numbers of options, or for a flat policy (rows, ...) low-level actions.
        """
