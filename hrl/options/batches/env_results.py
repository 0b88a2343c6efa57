"""Checks and copies an env's observations, rewards, flags and infos for the options layer.

The functions say what is wrong with a value. Their callers add which env gave it.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, errors_about
from hrl.protocols import Array, BatchedEnv, Tick
from hrl.trees.layout import classes_of

Seeds = Sequence[int | None]
ResetOptions = Sequence[dict[str, Any] | None]
Infos = dict[int, dict[str, Any]]  # by row

RESET_PARTS = ("obs", "info")
STEP_PARTS = ("obs", "reward", "terminated", "truncated", "info")

_IMMUTABLE = frozenset({bool, int, float, str, type(None)})
_INTEGERS = (int, np.integer)


def env_error(name: str, error: InputError) -> InputError:
    """The error that `naming_env` would raise, for a loop over ticks that a context would slow."""
    return InputError(f"the env {name}: {error}")


def naming_env(name: str, agent: Any = None) -> AbstractContextManager[None]:
    """Add the env, and any agent, to the message of an `InputError` that the block raises."""
    return errors_about(f"the env {name}" if agent is None else f"the env {name}, agent {agent}")


def result_parts(result: Any, method: str, parts: Sequence[str]) -> Any:
    """The result of an env's `method`, if it is a tuple or list with an entry for each part."""
    is_tuple = isinstance(result, (tuple, list))
    if is_tuple and len(result) == len(parts):
        return result
    got = f"{len(result)} values" if is_tuple else f"a {type(result).__name__}"
    raise InputError(f"expected {method}() to return ({', '.join(parts)}), got {got}")


class ObservationCheck:
    """Refuses observations that an array of `space` would not hold faithfully, and NaN and inf.

    A Box's bounds are not enforced, since many envs overstep theirs. Floats may be rounded.
    """

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space, self._shape, self._dtype = space, space.shape or (), np.dtype(space.dtype)
        self._is_float, self._classes = self._dtype.kind == "f", classes_of(space)

    def __call__(self, obs: Any, rows: int | None = None) -> Array:
        """One observation, or a batch of `rows`, with the space's shape and dtype."""
        obs = self.cast(obs, rows)
        self.check_values(obs)
        return obs

    def cast(self, obs: Any, rows: int | None = None) -> Array:
        """`obs` in the space's shape and dtype, if that holds it. `check_values` must follow."""
        shape = self._shape if rows is None else (rows, *self._shape)
        if type(obs) is not np.ndarray or obs.shape != shape or obs.dtype != self._dtype:
            return self._converted(obs, shape)
        return obs

    def check_values(self, obs: Array) -> None:
        """Refuse NaN, inf and unknown classes. A batch costs little more than one observation."""
        if self._is_float:
            if np.count_nonzero(finite := np.isfinite(obs)) < obs.size:
                where = np.argwhere(~finite)[0].tolist()
                raise InputError(
                    f"expected a finite {self._dtype} observation, got {obs[*where]} at {where}"
                )
        elif self._classes is not None:
            start = getattr(self._space, "start", 0)
            if np.count_nonzero(outside := (obs < start) | (obs - start >= self._classes)):
                raise InputError(f"expected an observation in {self._space}, got {obs[outside][0]}")

    def _converted(self, obs: Any, shape: tuple[int, ...]) -> Array:
        given = _numbers(obs, f"an observation in {self._space}")
        if _without_leading_ones(given.shape) != _without_leading_ones(shape):
            raise InputError(
                f"expected an observation of shape {shape}, as in {self._space}, "
                f"got shape {given.shape}"
            )
        with np.errstate(invalid="ignore", over="ignore"):
            cast = given.astype(self._dtype)
        if not self._is_float and np.count_nonzero(changed := cast != given):
            raise InputError(
                f"expected an observation that {self._dtype} can hold, as in {self._space}, "
                f"got {given[changed][0]}"
            )
        return cast.reshape(shape)


def checked_reward(reward: Any) -> float:
    """One env's reward, as a finite float."""
    if not isinstance(reward, float):
        reward = float(_column(reward, "reward", 1)[0])
    if not math.isfinite(reward):
        raise InputError(f"expected the env to give finite rewards, got {reward}")
    return reward


def checked_flag(flag: Any, name: str) -> bool:
    """One env's `terminated` or `truncated`, or another flag called `name`, as a bool."""
    return bool(flag if isinstance(flag, (bool, np.bool_)) else _flags(flag, name, 1)[0])


def checked_info(info: Any) -> dict[str, Any]:
    """A copy of an info that the env cannot change afterwards."""
    if type(info) is not dict and not isinstance(info, Mapping):
        raise InputError(f"expected a dict as info, got a {type(info).__name__}")
    if not info or _IMMUTABLE.issuperset(map(type, info.values())):
        return dict(info)
    return {key: copied(value) for key, value in info.items()}


def copied(value: Any) -> Any:
    """A deep copy of arrays and plain containers. Other objects may not be copyable, and stay."""
    if isinstance(value, np.ndarray | set):
        return value.copy()
    if isinstance(value, dict):
        copy = value.copy()
        for key, part in value.items():
            copy[key] = copied(part)
        return copy
    return type(value)(map(copied, value)) if type(value) in (list, tuple) else value


def checked_tick(result: Any, check: ObservationCheck, count: int, rows: range) -> Tick:
    """A checked `Tick` from a step of `count` rows. Its infos may be of any of the env's `rows`."""
    obs, rewards, terminated, truncated, infos = result_parts(result, "step", Tick._fields)
    return Tick(
        check(obs, count),
        _column(rewards, "reward", count),
        _flags(terminated, "terminated", count),
        _flags(truncated, "truncated", count),
        _infos(infos, rows),
    )


class CheckedBatch:
    """The `reset` and `step` of a `BatchedEnv`, with results checked and infos copied."""

    def __init__(self, env: BatchedEnv) -> None:
        self._rows = range(env.num_envs)
        self._env, self._check = env, ObservationCheck(env.observation_space)

    def reset(self, rows: Array, seeds: Seeds, options: ResetOptions) -> tuple[Array, Infos]:
        result = self._env.reset(rows, seeds, options)
        with naming_env(type(self._env).__name__):
            obs, infos = result_parts(result, "reset", RESET_PARTS)
            return self._check(obs, len(rows)), _infos(infos, self._rows)

    def step(self, rows: Array, actions: Array) -> Tick:
        result = self._env.step(rows, actions.copy())
        try:
            return checked_tick(result, self._check, len(rows), self._rows)
        except InputError as error:
            raise env_error(type(self._env).__name__, error) from None


def _infos(infos: Any, rows: range) -> Infos:
    if type(infos) is not dict and not isinstance(infos, Mapping):
        raise InputError(f"expected a dict of infos by row, got a {type(infos).__name__}")
    for key in infos:
        if not isinstance(key, _INTEGERS) or int(key) not in rows:
            raise InputError(f"expected a dict of infos by row, got the key {key!r}")
    return {row: checked_info(info) for row, info in infos.items()}


def _numbers(value: Any, expected: str) -> Array:
    try:
        values = np.asarray(value)
        if values.dtype.kind == "O":
            values = np.array(values.tolist())
    except ValueError:
        raise InputError(f"expected {expected}, got a ragged list") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"expected {expected}, got {value!r:.80}")
    return values


def _column(value: Any, name: str, rows: int) -> Array:
    if type(value) is np.ndarray and value.shape == (rows,) and value.dtype.kind in "biuf":
        return value
    values = _numbers(value, f"a number as {name}")
    if values.size != rows:
        raise InputError(f"expected one {name} for each of {rows} rows, got shape {values.shape}")
    return values.reshape(rows)


def _flags(value: Any, name: str, rows: int) -> Array:
    values = _column(value, name, rows)
    if values.dtype.kind == "b":
        return values
    if np.count_nonzero(values != values.astype(bool)):
        raise InputError(f"expected True or False as {name}, got {value!r:.80}")
    return values.astype(bool)


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape without leading axes of length 1, so that a number may stand for a Box of one."""
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape
