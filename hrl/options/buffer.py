"""Replay buffers of ticks and of decisions. Their size is fixed, and they share observations."""

import math
from dataclasses import fields
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges, successors
from hrl.runtime.checks import check_count, check_fits_memory
from hrl.runtime.frames import dense, is_stack, room_for
from hrl.runtime.seeds import derive_seed
from hrl.spaces import allocate
from hrl.transitions import Decisions, Transitions

# A buffer stores every field of `Decisions` under its own name, except for these.
_OTHER_FIELDS = ("next_obs", "tick_obs", "tick_acts", "tick_rewards", "log_prob")
_RECORD_FIELDS = [field.name for field in fields(Decisions) if field.name not in _OTHER_FIELDS]
_TICK_BYTES = 33  # of a tick's addresses, its reward and its ending
_POINTER_BYTES = 8


class _Ring:
    """A ring buffer with named columns. A row's address is how many were written before it."""

    _STATE: ClassVar[dict[str, str]] = {"written": "written", "columns": "_used_columns"}

    def __init__(self, capacity: int) -> None:
        self.capacity, self.written = capacity, 0
        self.columns: dict[str, Array] = {}

    @property
    def _used_columns(self) -> dict[str, Array]:
        """The columns without the rows that were never written, for a checkpoint."""
        return {name: column[: self.written] for name, column in self.columns.items()}

    @_used_columns.setter
    def _used_columns(self, columns: dict[str, Array]) -> None:
        self.columns = {name: room_for(used, self.capacity) for name, used in columns.items()}
        for name, used in columns.items():
            self.columns[name][: len(used)] = used

    def append(self, **columns: Array) -> None:
        count = len(next(iter(columns.values())))
        start = self.written % self.capacity
        fit = min(count, self.capacity - start)
        for name, values in columns.items():
            if name not in self.columns:
                self.columns[name] = room_for(values, self.capacity)
            self.columns[name][start : start + fit] = values[:fit]
            if fit < count:
                self.columns[name][: count - fit] = values[fit:]
        self.written += count

    def get(self, name: str, addresses: Array) -> Array:
        column, places = self.columns[name], addresses % self.capacity
        if isinstance(column, np.ndarray):
            return column.take(places, axis=0)  # quicker than indexing
        return dense(column[places])


class TickBuffer:
    """The low-level replay buffer: the latest ticks of any number of streams.

    It allocates room for `capacity` observations when the first ticks show their shape. A tick
    shares its observations with its neighbours, so a full buffer holds `capacity` ticks less one
    for each stretch of an episode in it. Stacks of frames also share their frames, whose memory
    is taken as they come.

    Args:
        capacity: how many observations it holds, at least 2.
        seed: seeds the draws.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "rng": "_rng",
        "obs": "_obs",
        "ticks": "_ticks",
        "last_user": "_last_user",
        "oldest_tick": "_oldest_tick",
        "latest_obs": "_latest_obs",
    }

    def __init__(self, capacity: int, seed: int | None = None) -> None:
        check_count("a buffer's capacity", capacity, least=2)
        self.capacity = capacity
        self._check_fits(0)
        self.seed(seed)
        self._obs, self._ticks = _Ring(capacity), _Ring(capacity)
        self._last_user = np.full(capacity, -1)  # the latest tick that needs each observation
        self._oldest_tick = 0
        self._latest_obs = np.full(0, -1)  # by stream

    def __len__(self) -> int:
        """How many ticks it holds."""
        return self._ticks.written - self._oldest_tick

    @property
    def nbytes(self) -> int:
        """The memory that its observations take, in bytes."""
        return sum(column.nbytes for column in self._obs.columns.values())

    def _check_size(self, observation_space: gym.Space[Any]) -> None:
        """Refuse a capacity that could not be filled with such observations."""
        self._check_fits(_bytes_of_one(allocate(observation_space, 0)))

    def _check_fits(self, obs_bytes: int) -> None:
        nbytes = int(self.capacity) * (_TICK_BYTES + obs_bytes)
        check_fits_memory(f"buffer_size={self.capacity}", nbytes)

    def seed(self, seed: int | None) -> None:
        """Seed the draws again.

        Args:
            seed: a whole number, or `None` for an unpredictable one.
        """
        self._rng = np.random.default_rng(derive_seed("buffer", seed))

    def add(self, decisions: Decisions) -> None:
        """Store the ticks of some decisions. In a full buffer they replace the oldest.

        Args:
            decisions: records in the order of time within each stream.
        """
        if not self._obs.columns:
            self._check_fits(_bytes_of_one(decisions.next_obs))
        needed = len(decisions.tick_obs) + len(decisions)
        if len(decisions) > 1 and needed > self.capacity // 2:
            for half in np.array_split(np.arange(len(decisions)), 2):
                self.add(decisions.take(half))
        elif needed > self.capacity:
            raise InputError(
                f"expected options that fit a buffer of {self.capacity} observations, "
                f"got one of {decisions.duration[0]} ticks"
            )
        elif len(decisions):
            self._store(decisions)

    def sample_ll(self, n: int) -> Transitions:
        """Draw low-level ticks uniformly.

        Args:
            n: how many different ticks to draw, at most `len(buffer)`.
        """
        ticks = self._oldest_tick + self._draw(n, len(self), "ticks")
        return Transitions(
            self._obs_of("obs", ticks),
            self._ticks.get("acts", ticks),
            self._obs_of("next_obs", ticks),
            self._ticks.get("dones", ticks),
        )

    def _draw(self, n: int, held: int, what: str) -> Array:
        check_count("n", n)
        if n > held:
            raise InputError(f"expected n of at most the {held} {what} held, got {n}")
        return self._rng.choice(held, n, replace=False)

    def _obs_of(self, column: str, ticks: Array) -> Array:
        return self._obs.get("obs", self._ticks.get(column, ticks))

    def _store(self, decisions: Decisions) -> None:
        _, acts, next_obs, dones = decisions.transitions()
        first_tick, first_obs = decisions.first_tick, decisions.obs
        following = successors(decisions.stream)
        linked = following >= 0
        unseen = decisions.stream.max() + 1 - len(self._latest_obs)
        self._latest_obs = np.append(self._latest_obs, np.full(max(unseen, 0), -1))

        # Each tick stores its next observation. A decision's first one is its stream's latest,
        # unless a reset came between or that one is soon to be overwritten.
        next_at = self._obs.written + np.arange(len(acts))
        last_at = next_at[first_tick + decisions.duration - 1]
        self._append_obs(next_obs)
        first_at = self._latest_obs[decisions.stream]
        first_at[following[linked]] = last_at[linked]
        differs = (self._obs.get("obs", first_at) != first_obs).reshape(len(decisions), -1)
        oldest_shared = max(0, self._obs.written + len(decisions) - self.capacity * 3 // 4)
        fresh = differs.any(axis=1) | (first_at < oldest_shared)
        first_at[fresh] = self._obs.written + np.arange(fresh.sum())
        self._append_obs(first_obs[fresh])
        self._latest_obs[decisions.stream[~linked]] = last_at[~linked]

        obs_at = next_at - 1
        obs_at[first_tick] = first_at
        ticks = self._ticks.written + np.arange(len(acts))
        self._last_user[next_at % self.capacity] = ticks
        self._last_user[obs_at % self.capacity] = ticks
        self._ticks.append(
            obs=obs_at, next_obs=next_at, acts=acts, dones=dones, rewards=decisions.tick_rewards
        )

    def _append_obs(self, obs: Array) -> None:
        """Write observations, and forget every tick up to the last that needs an old one."""
        places = (self._obs.written + np.arange(len(obs))) % self.capacity
        users = self._last_user[places]
        self._oldest_tick = max(self._oldest_tick, int(users.max(initial=-1)) + 1)
        self._obs.append(obs=obs)


def _bytes_of_one(obs: Array) -> int:
    """What one of a batch of observations takes at least. Stacks may share all their frames."""
    if is_stack(obs.shape[1:], obs.dtype):
        return _POINTER_BYTES * obs.shape[1]
    return math.prod(obs.shape[1:]) * obs.dtype.itemsize


class DecisionBuffer(TickBuffer):
    """A `TickBuffer` that also gives back whole decisions, with their ticks to score afresh.

    It does not keep their `log_prob`.

    Args:
        capacity: how many low-level observations it holds, at least 2.
        seed: seeds the draws.
    """

    _STATE: ClassVar[dict[str, str]] = {
        **TickBuffer._STATE,
        "records": "_records",
        "oldest_record": "_oldest_record",
    }

    def __init__(self, capacity: int, seed: int | None = None) -> None:
        super().__init__(capacity, seed)
        self._records = _Ring(capacity)
        self._oldest_record = 0

    @property
    def num_decisions(self) -> int:
        """How many decisions it holds with all their ticks."""
        return self._records.written - self._oldest_record

    def _blank_inner_ticks(self) -> None:
        """Zero the observations within decisions, for an owner that reads only their ends.

        They are most of a checkpoint, which compresses zeros to nothing.
        """
        if isinstance(obs := self._obs.columns.get("obs"), np.ndarray):
            records = np.arange(self._oldest_record, self._records.written)
            first, ticks = (self._records.get(name, records) for name in ("first_tick", "duration"))
            ends = self._ticks.get("obs", first), self._ticks.get("next_obs", first + ticks - 1)
            is_inner = np.arange(self.capacity) < self._obs.written
            is_inner[np.concatenate(ends) % self.capacity] = False
            obs[is_inner] = 0

    def _check_holds(self, observation_space: gym.Space[Any], masks: gym.Space[Any]) -> None:
        """Refuse decisions that were made on other observations, or among other options."""
        if not self._records.columns:
            return
        held = self._obs.columns["obs"].shape[1:], self._records.columns["mask"].shape[1]
        if held != (expected := (observation_space.shape, gym.spaces.flatdim(masks))):
            raise InputError(
                f"expected a buffer with observations of shape {expected[0]} and {expected[1]} "
                f"options, got one with {held[0]} and {held[1]}"
            )

    def sample(self, n: int) -> Decisions:
        """Draw decisions uniformly, with their ticks.

        Args:
            n: how many different decisions to draw, at most `num_decisions`.
        """
        records = self._oldest_record + self._draw(n, self.num_decisions, "decisions")
        columns = {name: self._records.get(name, records) for name in _RECORD_FIELDS}
        first_tick = self._records.get("first_tick", records)
        ticks = index_ranges(first_tick, columns["duration"])
        return Decisions(
            **columns,
            next_obs=self._obs_of("next_obs", first_tick + columns["duration"] - 1),
            tick_obs=self._obs_of("obs", ticks),
            tick_acts=self._ticks.get("acts", ticks),
            tick_rewards=self._ticks.get("rewards", ticks),
        )

    def _store(self, decisions: Decisions) -> None:
        first_tick, oldest_tick = self._ticks.written + decisions.first_tick, self._oldest_tick
        super()._store(decisions)
        # No more records can have lost a tick than ticks were lost.
        lost = min(self._oldest_tick - oldest_tick, self.num_decisions)
        if lost:
            starts = self._records.get("first_tick", self._oldest_record + np.arange(lost))
            self._oldest_record += int(np.searchsorted(starts, self._oldest_tick))
        columns = {name: getattr(decisions, name) for name in _RECORD_FIELDS}
        self._records.append(first_tick=first_tick, **columns)
