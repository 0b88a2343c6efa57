"""Experience as arrays: ticks, whole episodes and decisions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array, index_ranges
from hrl.runtime.frames import dense

__all__ = ["Decisions", "Trajectory", "Transitions"]


class Transitions(NamedTuple):
    """Ticks, in the order of a reward model's arguments. `dones` means terminated."""

    obs: Array
    acts: Array
    next_obs: Array
    dones: Array

    def take(self, rows: Array | slice) -> Transitions:
        """These rows, as ordinary arrays even where the whole shares its frames."""
        return Transitions(*(dense(column[rows]) for column in self))

    @classmethod
    def concatenate(cls, parts: Sequence[Transitions]) -> Transitions:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One episode, or the start of one.

    Attributes:
        obs: (ticks + 1, ...) with the final observation.
        acts: (ticks, ...) low-level actions.
        terminal: whether it terminated, as against being cut off.
        rewards: (ticks,) the env's rewards, where they are known.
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

    def transitions(self) -> Transitions:
        dones = np.zeros(len(self), bool)
        dones[-1] = self.terminal
        return Transitions(self.obs[:-1], self.acts, self.obs[1:], dones)


@dataclass(frozen=True, eq=False, kw_only=True)
class Decisions:
    """Decision records with their ticks. Within a stream they stand in the order of time.

    Two of them are equal if all their arrays are.

    Attributes:
        stream: (decisions,) the env's row or agent whose sequence each belongs to.
        mask: (decisions, options) which options could be chosen.
        option: (decisions,) the one that ran. Without a planner it is the action itself.
        duration: (decisions,) how many ticks it ran.
        next_obs, next_mask: after its last tick, and before any reset.
        terminated, truncated: (decisions,) how the episode ended, if it did.
        forced: (decisions,) no option was feasible, so the mask held the fallback alone.
        aborted: (decisions,) the shield stopped the plan early.
        substituted: (decisions,) a masked option was chosen and replaced.
        tick_obs, tick_acts, tick_rewards: (ticks, ...) decision after decision. Each observation
            is the one before its tick.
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
        """(decisions,) where each decision's ticks start."""
        return np.cumsum(self.duration) - self.duration

    @property
    def obs(self) -> Array:
        """(decisions, ...) on which each was made."""
        return self.tick_obs[self.first_tick]

    @property
    def ended(self) -> Array:
        return self.terminated | self.truncated

    def transitions(self) -> Transitions:
        """The ticks, for a reward model."""
        return self._transitions

    @cached_property
    def _transitions(self) -> Transitions:
        last_tick = np.cumsum(self.duration) - 1
        next_obs = np.concatenate([self.tick_obs[1:], self.tick_obs[:1]])
        dones = np.zeros(len(next_obs), bool)
        next_obs[last_tick], dones[last_tick] = self.next_obs, self.terminated
        return Transitions(self.tick_obs, self.tick_acts, next_obs, dones)

    def take(self, rows: Array | Sequence[int]) -> Decisions:
        ticks = index_ranges(self.first_tick[rows], self.duration[rows])
        names = _known_fields([self])
        return Decisions(
            **{n: getattr(self, n)[ticks if n.startswith("tick_") else rows] for n in names}
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Decisions]) -> Decisions:
        names = _known_fields(parts)
        return cls(**{n: np.concatenate([part._column(n) for part in parts]) for n in names})

    def _column(self, name: str) -> Array:
        column = getattr(self, name)
        return np.full(len(self), np.nan, np.float32) if column is None else column


_DECISION_FIELDS = [field.name for field in fields(Decisions)]


def _known_fields(parts: Sequence[Decisions]) -> list[str]:
    known = any(part.log_prob is not None for part in parts)
    return [name for name in _DECISION_FIELDS if known or name != "log_prob"]
