"""Experience as arrays: `Transitions` for ticks, `Trajectory` for an episode, and `Decisions`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array, index_ranges
from hrl.runtime.frames import dense

__all__ = ["Decisions", "Trajectory", "Transitions"]


class Transitions(NamedTuple):
    """A batch of ticks. Its fields are a reward model's arguments: `model(*transitions)`.

    Attributes:
        obs: (ticks, ...) the observation before each tick.
        acts: (ticks, ...) its low-level action.
        next_obs: (ticks, ...) the observation after it.
        dones: (ticks,) whether it terminated its episode. A time limit does not count.
    """

    obs: Array
    acts: Array
    next_obs: Array
    dones: Array

    def take(self, rows: Array | slice) -> Transitions:
        """Select some ticks.

        Args:
            rows: their indices, or a slice.

        Returns:
            Those ticks as ordinary arrays, also where the whole batch shares its frames.
        """
        return Transitions(*(dense(column[rows]) for column in self))

    @classmethod
    def concatenate(cls, parts: Sequence[Transitions]) -> Transitions:
        """Join several batches.

        Args:
            parts: the batches, in order.

        Returns:
            One batch with all their ticks.
        """
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One episode of low-level observations and actions, or the start of one.

    Args:
        obs: (ticks + 1, ...) the observations, the final one included.
        acts: (ticks, ...) the low-level actions, or (ticks, 0) if they are not known.
        terminal: True if the episode terminated, and False if it was cut off.
        rewards: (ticks,) the env's rewards, if they are known.
    """

    obs: Array
    acts: Array
    terminal: bool
    rewards: Array | None = None

    def __post_init__(self) -> None:
        if not len(self.acts) or len(self.obs) != len(self.acts) + 1:
            raise InputError(
                "expected at least one action and one observation more than actions, "
                f"got {len(self.acts)} actions and {len(self.obs)} observations"
            )
        if self.rewards is not None and np.shape(self.rewards) != (len(self),):
            raise InputError(f"expected {len(self)} rewards, got shape {np.shape(self.rewards)}")

    def __len__(self) -> int:
        return len(self.acts)

    @classmethod
    def of_states(cls, obs: Array, terminal: bool) -> Trajectory:
        """An episode whose actions are not known, as from motion capture.

        Args:
            obs: (ticks + 1, ...) the observations.
            terminal: as for the class.
        """
        return cls(obs, np.zeros((max(len(obs) - 1, 0), 0)), terminal)

    def transitions(self) -> Transitions:
        """The episode's ticks, for a reward model."""
        dones = np.zeros(len(self), bool)
        dones[-1] = self.terminal
        return Transitions(self.obs[:-1], self.acts, self.obs[1:], dones)


@dataclass(frozen=True, eq=False, kw_only=True)
class Decisions:
    """A batch of decision records: each a chosen option, with the ticks for which it ran.

    The records of one stream are in the order of time. Two batches are equal if all their arrays
    are.

    Args:
        stream: (decisions,) the env's row, or the agent, that made each decision.
        mask: (decisions, options) which options could be chosen.
        option: (decisions,) the one that ran. Without a planner it is the action itself, and
            with parameters a value of `hrl.spaces.Choices`.
        duration: (decisions,) how many ticks it ran.
        next_obs: (decisions, ...) the observation after its last tick, and before any reset.
        next_mask: (decisions, options) the mask at that point.
        terminated: (decisions,) whether the episode reached a terminal state.
        truncated: (decisions,) whether the episode was cut off.
        forced: (decisions,) whether no option was feasible, so that the mask held the fallback
            alone.
        aborted: (decisions,) whether the shield stopped the plan early.
        substituted: (decisions,) whether a masked option was chosen and replaced.
        tick_obs: (ticks, ...) the observation before each tick. The ticks of one decision follow
            those of the one before.
        tick_acts: (ticks, ...) the low-level action of each tick.
        tick_rewards: (ticks,) the reward of each tick.
        log_prob: (decisions,) the log-probability with which a learner's policy drew each option.
            It is NaN where that is not known: for a rule, a deterministic policy or a substituted
            choice. It may be `None` if it is known for none.
    """

    stream: Array
    mask: Array
    option: Array
    duration: Array
    next_obs: Array
    next_mask: Array
    terminated: Array
    truncated: Array
    forced: Array
    aborted: Array
    substituted: Array
    tick_obs: Array
    tick_acts: Array
    tick_rewards: Array
    log_prob: Array | None = None

    def __len__(self) -> int:
        return len(self.stream)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Decisions):
            return NotImplemented
        pairs = [(self._column(name), other._column(name)) for name in _DECISION_FIELDS]
        return all(np.array_equal(dense(a), dense(b), equal_nan=True) for a, b in pairs)

    def __hash__(self) -> int:
        last_obs = np.nan_to_num(dense(self.next_obs[-1:]))
        return hash((*self.duration.tolist(), *last_obs.ravel().tolist()))

    @cached_property
    def first_tick(self) -> Array:
        """(decisions,) the index of each decision's first tick in the `tick_` arrays."""
        return np.cumsum(self.duration) - self.duration

    @property
    def obs(self) -> Array:
        """(decisions, ...) the observation on which each decision was made."""
        return self.tick_obs[self.first_tick]

    @property
    def ended(self) -> Array:
        """(decisions,) whether the episode terminated or was truncated."""
        return self.terminated | self.truncated

    def transitions(self) -> Transitions:
        """The ticks of all the decisions, for a reward model."""
        return self._transitions

    @cached_property
    def _transitions(self) -> Transitions:
        last_tick = np.cumsum(self.duration) - 1
        next_obs = np.concatenate([self.tick_obs[1:], self.tick_obs[:1]])
        dones = np.zeros(len(next_obs), bool)
        next_obs[last_tick], dones[last_tick] = self.next_obs, self.terminated
        return Transitions(self.tick_obs, self.tick_acts, next_obs, dones)

    def take(self, rows: Array | Sequence[int]) -> Decisions:
        """Select some decisions.

        Args:
            rows: their indices.

        Returns:
            Those records, with their ticks.
        """
        ticks = index_ranges(self.first_tick[rows], self.duration[rows])
        names = _known_fields([self])
        return Decisions(
            **{n: getattr(self, n)[ticks if n.startswith("tick_") else rows] for n in names}
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Decisions]) -> Decisions:
        """Join several batches.

        Args:
            parts: the batches, in order.

        Returns:
            One batch with all their records.
        """
        names = _known_fields(parts)
        return cls(**{n: np.concatenate([part._column(n) for part in parts]) for n in names})

    def _column(self, name: str) -> Array:
        column = getattr(self, name)
        return np.full(len(self), np.nan, np.float32) if column is None else column


_DECISION_FIELDS = [field.name for field in fields(Decisions)]


def with_log_probs(decisions: Decisions, log_prob: Array | None) -> Decisions:
    """`decisions` with the log-probabilities of the choices, except where another option ran."""
    if log_prob is None:
        return decisions
    return replace(decisions, log_prob=np.where(decisions.substituted, np.nan, log_prob))


def one_by_one(decisions: Decisions) -> list[Decisions]:
    """Each record as a batch of one, whose arrays are views of the whole batch's."""
    if len(decisions) == 1:
        return [decisions]
    names, starts = _known_fields([decisions]), decisions.first_tick
    spans = list(map(slice, starts.tolist(), (starts + decisions.duration).tolist()))
    columns = [
        map(column.__getitem__, spans) if name.startswith("tick_") else column[:, None]
        for name, column in zip(names, attrgetter(*names)(decisions), strict=True)
    ]
    records = [object.__new__(Decisions) for _ in spans]  # a frozen class's `__init__` is slow
    for record, values in zip(records, zip(*columns, strict=True), strict=True):
        vars(record).update(zip(names, values, strict=True))
    return records


def _known_fields(parts: Sequence[Decisions]) -> list[str]:
    known = any(part.log_prob is not None for part in parts)
    return [name for name in _DECISION_FIELDS if known or name != "log_prob"]


def some_episodes(
    episodes: Sequence[Trajectory], ticks: int, rng: np.random.Generator
) -> list[Trajectory]:
    """Random episodes that together have at least so many ticks, or else all of them."""
    order = rng.permutation(len(episodes))
    enough = np.searchsorted(np.cumsum([len(episodes[index]) for index in order]), ticks)
    return [episodes[index] for index in order[: enough + 1]]
