"""`TreeBox`: a Box whose flat rows hold the values of a nested space."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array
from hrl.trees.batches import unbatch
from hrl.trees.layout import Leaf, OutsideSpace, layout_of

_MAX_FLOAT32_INTEGER = 2**24  # float32 holds every integer up to here exactly


class TreeBox(gym.spaces.Box):
    """A Box that holds each value of a nested space as one row, and can restore it exactly.

    Buffers, files and libraries that know only arrays treat it as an ordinary Box. Its dtype is
    the first of uint8, float32 and float64 that holds every leaf exactly.

    Args:
        tree: the nested space, built from Dict, Tuple, `Repeated`, Box, Discrete, MultiDiscrete
            and MultiBinary.

    Attributes:
        tree: the nested space.
        layout: which columns of a row hold which part of the tree.
    """

    def __init__(self, tree: gym.Space[Any]) -> None:
        self.tree, self.layout = tree, layout_of(tree)
        dtype = np.result_type(*map(_row_dtype, self.layout.leaves())).type
        super().__init__(self.layout.low.astype(dtype), self.layout.high.astype(dtype), dtype=dtype)

    def flatten(self, value: Any) -> Array:
        """Convert one nested observation to a row.

        Args:
            value: a value of the space `tree`.

        Returns:
            The row, `(columns,)`.

        Raises:
            InputError: if the value is outside the space. The message gives the faulty part's path.
        """
        return _checked_row(self, value, "observation")

    def restore(self, row: Array) -> Any:
        """Convert a row back to the nested observation.

        Args:
            row: `(columns,)` as `flatten` returns it.

        Returns:
            A value of the space `tree`.
        """
        return unbatch(self.split(np.asarray(row)[None]))[0]

    def split(self, rows: Any) -> Any:
        """Convert many rows to one batch with the structure of the tree.

        Args:
            rows: `(*batch, columns)` array or tensor.

        Returns:
            Nested dicts and tuples, whose leaves are `(*batch, ...)` and whose lists are `Padded`.
        """
        if rows.shape[-1:] != self.shape:
            raise InputError(f"expected rows of {self.shape[0]}, got shape {tuple(rows.shape)}")
        return self.layout.split(rows)

    def sample(self, *args: Any, **kwargs: Any) -> Array:
        """A random value of `tree`, as a row. The arguments are ignored."""
        return self.flatten(self.tree.sample())

    def seed(self, seed: int | None = None) -> Any:
        """Seed this space and `tree`."""
        self.tree.seed(seed)
        return super().seed(seed)

    def __repr__(self) -> str:
        return f"TreeBox({self.tree})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeBox) and self.tree == other.tree and super().__eq__(other)


def flat_space(space: gym.Space[Any]) -> gym.Space[Any]:
    """The space of arrays in which the values of any space are stored.

    Args:
        space: an observation or action space.

    Returns:
        A `TreeBox` if the space is nested, and otherwise the space itself.
    """
    return TreeBox(space) if space.shape is None else space


def flattener(space: gym.Space[Any], flat: gym.Space[Any]) -> Callable[[Any], Array] | None:
    """The function that converts a value of `space` to one of `flat`, which is its `flat_space`.

    Returns None if no conversion is needed.
    """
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
        return _checked_row(space, action, "action")
    if np.isfinite(action).all():
        row = _checked_row(space, space.restore(action), "action")
        if np.allclose(row, action):
            return row
    raise InputError(f"expected an action in {space.tree}, got the row {action}")


def _checked_row(space: TreeBox, value: Any, what: str) -> Array:
    """`value` as a row. `what` names it in the error if it is outside the space."""
    row = np.zeros(space.shape, space.dtype)
    try:
        space.layout.write(value, row)
    except OutsideSpace as error:
        where = error.path.removeprefix(".")
        raise InputError(f"the {what}{f' at {where}' * bool(where)}: {error}") from None
    return row


def _row_dtype(leaf: Leaf) -> type:
    """The smallest of uint8, float32 and float64 that holds the leaf's values exactly."""
    if leaf.dtype.kind == "f":
        return np.float32 if leaf.dtype.itemsize <= 4 else np.float64
    low, high = leaf.low.min(initial=0), leaf.high.max(initial=0)
    if low >= 0 and high <= 255:
        return np.uint8
    return np.float32 if max(-low, high) <= _MAX_FLOAT32_INTEGER else np.float64
