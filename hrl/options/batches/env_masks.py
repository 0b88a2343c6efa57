"""Finds and checks the masks with which an env rules out some of its own actions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_access import is_wrapped, layers
from hrl.protocols import Array
from hrl.trees.layout import classes_of

_METHOD, _KEY = "action_masks", "action_mask"


class IgnoreMasks(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps hrl from reading the masks of the env within. It changes nothing else."""


def mask_method(env: Any, *arguments: str) -> Callable[..., Any] | None:
    """The outermost `action_masks` of an env and its wrappers, or None.

    Args:
        env: any kind of env.
        *arguments: the names of the arguments that the method will be given.
    """
    changer = None
    for one in layers(env):
        if isinstance(one, IgnoreMasks):
            return None
        is_wrapper = isinstance(one, gym.Wrapper)  # in Gymnasium 0.29 it shows its env's too
        if _METHOD in dir(one) if is_wrapper else hasattr(one, _METHOD):
            break
        changer = one if isinstance(one, gym.ActionWrapper) else changer
    else:
        return None
    if changer is not None:
        raise InputError(
            f"{type(changer).__name__} changes the actions that {type(one).__name__}.{_METHOD}() "
            f"speaks of; give that wrapper an {_METHOD}() of its own"
        )
    return checked_method(one, *arguments)


def checked_method(owner: Any, *arguments: str) -> Callable[..., Any]:
    """An object's `action_masks`, which must be a method that takes these arguments."""
    try:
        inspect.signature(method := getattr(owner, _METHOD)).bind(*arguments)
    except TypeError:
        raise InputError(
            f"expected {type(owner).__name__}.{_METHOD} to be a method "
            f"{_METHOD}({', '.join(arguments)})"
        ) from None
    return method


def observes_mask(env: gym.Env[Any, Any]) -> bool:
    """Whether an env's observations are dicts that hold an `action_mask` to keep to."""
    space = env.observation_space
    has_key = isinstance(space, gym.spaces.Dict) and _KEY in space.spaces
    return has_key and not is_wrapped(env, IgnoreMasks)


def stated_mask(obs: Any, info: Any = None) -> Any:
    """The `action_mask` in an observation, or else in an info, or else None."""
    masks = (part.get(_KEY) for part in (obs, info) if isinstance(part, Mapping))
    return next((mask for mask in masks if mask is not None), None)


def checked_masks(stated: Any, space: gym.Space[Any], rows: int) -> Array | None:
    """Turn the masks that an env gives into booleans.

    The env needs some action at every tick, so a mask that allows none rules nothing out.

    Args:
        stated: a mask or None for each row, or None for all. A mask has an entry for each action,
            or for the classes of a MultiDiscrete's entries in turn.
        space: the low-level actions.
        rows: how many masks there must be.

    Returns:
        `(rows, entries)`, or None if no row has a mask.
    """
    if stated is None:
        return None
    if not isinstance(stated, Sequence | np.ndarray) or len(stated) != rows:
        raise InputError(f"expected an action_mask for each of {rows} rows, got {stated!r:.80}")
    given = [row for row, mask in enumerate(stated) if mask is not None]
    if not given or (classes_of(space) is None and all(_entries(stated[r]).all() for r in given)):
        return None
    sizes = class_counts(space)
    masks = np.ones((rows, sizes.sum()), bool)
    for row in given:
        values = _entries(stated[row])
        if len(values) != masks.shape[1] or np.count_nonzero(values != values.astype(bool)):
            raise InputError(
                f"expected an action_mask of {masks.shape[1]} zeros and ones for {space}, "
                f"got {stated[row]!r:.80}"
            )
        masks[row] = values
    allows_one = np.logical_or.reduceat(masks, np.cumsum(sizes) - sizes, axis=1)
    return masks | ~allows_one.repeat(sizes, axis=1)


def class_counts(space: gym.Space[Any]) -> Array:
    """`(entries,)` how many classes each entry of an action has."""
    if (sizes := classes_of(space)) is None:
        raise InputError(f"an action_mask needs Discrete or MultiDiscrete actions, got {space}")
    return np.ravel(sizes).astype(np.int64)


def _entries(mask: Any) -> Array:
    """The numbers of a mask in a row, or a single 0 if it holds something else."""
    try:
        is_array = isinstance(mask, np.ndarray)
        values = mask.ravel() if is_array else np.concatenate([np.ravel(part) for part in mask])
    except (TypeError, ValueError):
        return np.zeros(1)
    return values if values.dtype.kind in "biuf" else np.zeros(1)
