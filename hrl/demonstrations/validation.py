"""`cast_to_space`: casts a demonstration's values to their space, and refuses any that misfit."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, errors_about
from hrl.protocols import Array
from hrl.runtime.frames import SharedFrames, shared
from hrl.spaces import OneHot
from hrl.trees import TreeBox
from hrl.trees.box import action_row
from hrl.trees.layout import Fields, Items, Leaf, Node

_DISCRETE = gym.spaces.Discrete, gym.spaces.MultiDiscrete, gym.spaces.MultiBinary


def cast_to_space(
    values: Any, space: gym.Space[Any], what: str, saved_by_hrl: bool = False
) -> tuple[Array, str | None]:
    """Cast one trajectory's values to a space's dtype. Only the rounding of floats may change them.

    Args:
        values: `(ticks, *space.shape)`. For a `TreeBox` they may also be its nested values.
        space: a `flat_space`.
        what: their name in a message, such as "actions".
        saved_by_hrl: `Demonstrations.save` has written them. Release 1.0.0 stored whole numbers
            beyond a Box's bounds, so those are treated as floats are.

    Returns:
        The cast values, and a description of the first that lies beyond the bounds of a Box of
        floats, or `None`.

    Raises:
        InputError: for any other value that does not fit. The message names its tick.
    """
    values = _as_array(values, space, what)
    ticks = np.arange(len(values))
    parts = [(space, values, ticks)]
    if isinstance(space, TreeBox):
        parts = list(_leaves(space.layout, values, ticks))
    beyond = [_check_leaf(*part, what, saved_by_hrl) for part in parts]
    if values.dtype != space.dtype:
        values = values.astype(space.dtype)
    return shared(values), next(filter(None, beyond), None)


def _as_array(values: Any, space: gym.Space[Any], what: str) -> Array:
    """Turn arrays, lists or nested values into one array, `(ticks, *space.shape)`."""
    if hasattr(values, "unwrap"):  # the `imitation` library's DictObs, an array for each key
        columns = values.unwrap()
        values = [dict(zip(columns, t, strict=True)) for t in zip(*columns.values(), strict=True)]
    if isinstance(space, TreeBox) and getattr(values, "dtype", object) == np.dtype(object):
        values = _flatten_ticks(values, space, what)
    elif not isinstance(values, SharedFrames):
        try:
            values = np.asarray(values)
        except ValueError:
            raise InputError(f"expected {what} of one shape, got a ragged list") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"expected the {what} to be numbers, got an array of {values.dtype}")
    if values.ndim and {values.shape[1:], space.shape} == {(), (1,)}:  # a column, or none
        values = values.reshape(len(values), *(space.shape or ()))
    if not values.ndim or values.shape[1:] != space.shape:
        raise InputError(
            f"expected each tick's {what} to have shape {space.shape}, as in {space}, "
            f"got {values.shape[1:] if values.ndim else 'one number for all ticks'}"
        )
    return values


def _flatten_ticks(values: Any, space: TreeBox, what: str) -> Array:
    rows = np.zeros((len(values), *space.shape), space.dtype)
    for tick, value in enumerate(values):
        with errors_about(f"tick {tick} of the {what}"):
            rows[tick] = action_row(space, value) if what == "actions" else space.flatten(value)
    return rows


def _leaves(node: Node, rows: Array, ticks: Array) -> Iterator[tuple[gym.Space[Any], Array, Array]]:
    """Each leaf's space, its values in `rows`, and the tick of each. Padding is left out."""
    if isinstance(node, Fields):
        for part, columns in node.parts.values():
            yield from _leaves(part, rows[:, columns], ticks)
    elif isinstance(node, Items):
        yield gym.spaces.Discrete(node.max_len + 1), rows[:, 0], ticks
        present = node.present(rows)
        yield from _leaves(node.item, node.item_rows(rows)[present], ticks[present.nonzero()[0]])
    else:
        yield node.space, rows.reshape(len(rows), *node.shape), ticks


def _check_leaf(
    space: gym.Space[Any], values: Array, ticks: Array, what: str, saved_by_hrl: bool
) -> str | None:
    """Refuse values that do not fit, or describe the first float beyond the space's bounds."""
    dtype, (low, high) = np.dtype(space.dtype), _bounds(space)
    if values.dtype == dtype == np.uint8 and np.all(low == 0) and np.all(high == 255):
        return None  # every value fits, and shared frames would be too many to expand
    values = np.asarray(values)

    def describe(wrong: Array) -> str:
        place = tuple(np.argwhere(wrong)[0])
        return f"tick {ticks[place[0]]}: expected {what} in {space}, got {values[place]}"

    if not (finite := np.isfinite(values)).all():
        raise InputError(f"{describe(~finite)}, which is not finite")
    with np.errstate(all="ignore"):
        cast = values.astype(dtype, copy=False)
        if values.dtype.kind == dtype.kind == "f":  # rounding is allowed, overflow is not
            lost = np.isinf(cast)
        else:
            lost = (cast != values) | (cast.astype(values.dtype) != values)
    if lost.any():
        raise InputError(f"{describe(lost)}, which {dtype} cannot hold")
    if isinstance(space, OneHot):
        wrong = (np.count_nonzero(cast, axis=1) != 1) | (cast.sum(axis=1) != 1)
        if wrong.any():
            raise InputError(f"{describe(wrong)}, which is not one-hot")
    if not (outside := (cast < low) | (cast > high)).any():
        return None
    if not (saved_by_hrl and isinstance(space, gym.spaces.Box)):
        if dtype.kind != "f":
            raise InputError(describe(outside))
        if values.dtype == np.uint8:
            raise InputError(f"{describe(outside)} as uint8; scale pixels as the env does")
    return describe(outside)


def _bounds(space: gym.Space[Any]) -> tuple[Any, Any]:
    if isinstance(space, gym.spaces.Box):
        return space.low, space.high
    if isinstance(space, _DISCRETE):
        leaf = Leaf(space)
        return leaf.low.reshape(leaf.shape), leaf.high.reshape(leaf.shape)
    return -np.inf, np.inf
