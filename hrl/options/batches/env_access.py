"""Reads and sets the attributes of a Gymnasium env through its wrappers, and renders it.

The functions take the env first, so that `_map_envs` can run them in a worker.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym

from hrl.options.batches.env_results import copied
from hrl.protocols import Array, BatchedEnv


@runtime_checkable
class SeparateEnvs(Protocol):
    """A batch with a Gymnasium env behind each row: `GymBatch` and `SubprocessBatch`."""

    def _map_envs(self, function: Callable[..., Any], rows: Array, *args: Any) -> list[Any]:
        """`function(env, *args)` for the env of each of `rows`."""


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outermost inwards, and then the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def env_name(env: Any) -> str:
    """An env's registered id, or else the name of its class."""
    *_, inner = layers(env)
    return spec.id if (spec := getattr(inner, "spec", None)) else type(inner).__name__


def find_method(env: Any, name: str) -> Any:
    """The method of the outermost wrapper or env that defines it, or None."""
    return next((getattr(one, name) for one in layers(env) if hasattr(type(one), name)), None)


def has_attribute(env: Any, name: str) -> bool:
    return hasattr(next(_owners(env, name)), name)


def get_attribute(env: Any, name: str) -> Any:
    return getattr(next(_owners(env, name)), name)


def set_attribute(env: Any, name: str, value: Any) -> None:
    """Set an attribute where it is read from. A new attribute goes to the innermost env."""
    for owner in _owners(env, name):
        # Every wrapper has read-only properties, such as `render_mode`, that show its env's.
        shown = getattr(gym.Wrapper, name, None)
        if not (isinstance(owner, gym.Wrapper) and isinstance(shown, property) and not shown.fset):
            setattr(owner, name, value)
            return


def call_method(env: Any, name: str, args: Any = (), kwargs: Any = None) -> Any:
    return get_attribute(env, name)(*args, **(kwargs or {}))


def is_wrapped(env: Any, wrapper_class: type) -> bool:
    return any(isinstance(one, wrapper_class) for one in list(layers(env))[:-1])


def rendered(env: Any) -> Any:
    """A copy of what `render()` gives, since many envs draw into the same array every time."""
    return copied(env.render())


def render_modes(batch: BatchedEnv, rows: Array) -> list[str | None]:
    """The render mode of each of a batch's `rows`."""
    if isinstance(batch, SeparateEnvs):
        return batch._map_envs(getattr, rows, "render_mode", None)
    return [getattr(batch, "render_mode", None) if hasattr(batch, "render") else None] * len(rows)


def render_rows(batch: Any, rows: Array) -> list[Any]:
    """A frame of each of a batch's `rows`, which must have a render mode."""
    if isinstance(batch, SeparateEnvs):
        return batch._map_envs(rendered, rows)
    return [copied(batch.render(row)) for row in rows.tolist()]


def _owners(env: Any, name: str) -> Iterator[Any]:
    """The wrappers that have an attribute of their own by this name, and then the env."""
    *wrappers, inner = layers(env)
    yield from (one for one in wrappers if name in vars(one) or hasattr(type(one), name))
    yield inner
