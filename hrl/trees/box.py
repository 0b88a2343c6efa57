"""A nested space as a Box of flat rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array
from hrl.trees.batches import unbatch
from hrl.trees.layout import Leaf, Misfit, layout_of

_WHOLE_IN_FLOAT32 = 2**24


class TreeBox(gym.spaces.Box):
    """Holds each value of the space `tree` as one row, from which it can be restored exactly.

    The rows are uint8, float32 or float64: the first that every leaf fits. So buffers, files and
    libraries that know only arrays all take them, and to those this is an ordinary Box.
    """

    def __init__(self, tree: gym.Space[Any]) -> None:
        self.tree, self.layout = tree, layout_of(tree)
        dtype = np.result_type(*map(_carrier, self.layout.leaves()))
        super().__init__(
            self.layout.low.astype(dtype), self.layout.high.astype(dtype), dtype=dtype.type
        )

    def flatten(self, value: Any) -> Array:
        """One observation as a row. One outside the space is refused, with the fault's path."""
        return _flattened(self, value, "observation")

    def restore(self, row: Array) -> Any:
        """The observation that `flatten` made this row of."""
        return unbatch(self.split(np.asarray(row)[None]))[0]

    def split(self, rows: Any) -> Any:
        """An array or tensor of rows as one tree of batches, whose lists are `Padded`."""
        if rows.shape[-1:] != self.shape:
            raise InputError(f"expected rows of {self.shape[0]}, got shape {tuple(rows.shape)}")
        return self.layout.split(rows)

    def sample(self, *args: Any, **kwargs: Any) -> Array:
        return self.flatten(self.tree.sample())

    def seed(self, seed: int | None = None) -> Any:
        self.tree.seed(seed)
        return super().seed(seed)

    def __repr__(self) -> str:
        return f"TreeBox({self.tree})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeBox) and self.tree == other.tree and super().__eq__(other)


def flat_space(space: gym.Space[Any]) -> gym.Space[Any]:
    """A `TreeBox` for a nested space, and any space of arrays as it is."""
    return TreeBox(space) if space.shape is None else space


def flattener(space: gym.Space[Any], flat: gym.Space[Any]) -> Callable[[Any], Array] | None:
    """From a value of `space` to one of its `flat_space`, or None if the two are the same."""
    return flat.flatten if isinstance(flat, TreeBox) and flat is not space else None


def as_rows(space: gym.Space[Any], values: Sequence[Any] | Array) -> Any:
    """Observations of a `flat_space` as one array. They may be trees, or rows already."""
    if not isinstance(space, TreeBox) or getattr(values, "dtype", np.dtype(object)).kind != "O":
        return values
    return np.array([space.flatten(value) for value in values])


def action_rows(space: TreeBox, actions: Any) -> Array:
    """A batch of Dict or Tuple actions as checked rows, `(rows, *space.shape)`.

    `actions` is a list or array whose entries are the env's own values or rows already. A dict
    or a tuple is read as one action's structure with a batch in each leaf, as `split` gives it.
    """
    try:
        each = unbatch(actions) if isinstance(actions, Mapping | tuple) else list(actions)
    except (TypeError, ValueError):
        raise InputError(f"expected a batch of actions in {space.tree}, got {actions!r}") from None
    return np.array([action_row(space, one) for one in each], space.dtype)


def action_row(space: TreeBox, action: Any) -> Array:
    """One Dict or Tuple action, the env's own value or a row already, as a checked row."""
    is_array = isinstance(action, np.ndarray) and action.dtype.kind in "biuf"
    if not is_array or action.shape != space.shape:
        return _flattened(space, action, "action")
    if np.isfinite(action).all():
        row = _flattened(space, space.restore(action), "action")
        if np.allclose(row, action):
            return row
    raise InputError(f"expected an action in {space.tree}, got the row {action}")


def _flattened(space: TreeBox, value: Any, what: str) -> Array:
    row = np.zeros(space.shape, space.dtype)
    try:
        space.layout.write(value, row)
    except Misfit as misfit:
        where = misfit.path.removeprefix(".")
        raise InputError(f"the {what}{f' at {where}' * bool(where)}: {misfit}") from None
    return row


def _carrier(leaf: Leaf) -> type:
    if leaf.dtype.kind == "f":
        return np.float32 if leaf.dtype.itemsize <= 4 else np.float64
    low, high = leaf.low.min(initial=0), leaf.high.max(initial=0)
    if low >= 0 and high <= 255:
        return np.uint8
    return np.float32 if max(-low, high) <= _WHOLE_IN_FLOAT32 else np.float64
