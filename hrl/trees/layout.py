"""`Leaf`, `Fields` and `Items`: which columns of a flat row hold which part of a nested space.

`layout_of(space)` gives a tree of these three kinds of node. Every node has:

- `size`, its number of columns, and `low` and `high`, their bounds `(size,)`;
- `leaves()`, the leaves in it;
- `write(value, row)`, which checks one value and stores it in `row`, `(size,)` and all zeros;
- `split(rows)`, which turns `(*batch, size)` rows into a batch with the space's structure.
"""

import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array
from hrl.trees.batches import Padded
from hrl.trees.repeated import Repeated, child_path

_MAX_INTEGER = 2**53 - 1  # float64 holds every integer up to here exactly


class OutsideSpace(Exception):
    """A value is outside its space. Each node that it passes through adds its step to `path`."""

    def __init__(self, expected: object, got: object) -> None:
        super().__init__(f"expected {expected}, got {got}")
        self.path = ""

    def within(self, step: str) -> "OutsideSpace":
        """This error, with `step`, such as `.key` or `[2]`, put before its path."""
        self.path = step + self.path
        return self


class Leaf:
    """The layout of a space of arrays: a column for each entry. A discrete one is its number."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self.space, self.shape, self.dtype = space, space.shape or (), np.dtype(space.dtype)
        self.size = math.prod(self.shape)
        if isinstance(space, gym.spaces.Box):
            low, high = space.low, space.high
        else:
            classes = 2 if isinstance(space, gym.spaces.MultiBinary) else classes_of(space)
            low = np.broadcast_to(getattr(space, "start", 0), self.shape)
            high = low + classes - 1
        self.low, self.high = np.ravel(low).astype(np.float64), np.ravel(high).astype(np.float64)
        if self.dtype.kind != "f":
            self.low, self.high = np.clip([self.low, self.high], -_MAX_INTEGER, _MAX_INTEGER)
        whole_byte = self.dtype == np.uint8 and not self.low.any() and (self.high == 255).all()
        self._needs_no_check = np.dtype(np.uint8) if whole_byte else None

    def leaves(self) -> Iterator["Leaf"]:
        yield self

    def write(self, value: Any, row: Array) -> None:
        try:
            values = np.asarray(value)
        except ValueError:
            raise OutsideSpace(self.space, "a ragged list") from None
        if values.dtype.kind not in "biuf":
            raise OutsideSpace(self.space, f"a {type(value).__name__}")
        if values.shape != self.shape:
            raise OutsideSpace(f"shape {self.shape}, as in {self.space}", f"shape {values.shape}")
        values = values.reshape(-1)
        if self._needs_no_check is None or values.dtype != self._needs_no_check:
            if self.dtype.kind == "f":
                values = values.astype(self.dtype, copy=False)
                if np.count_nonzero(infinite := np.isinf(values)):
                    raise OutsideSpace("a finite value", values[infinite][0])
            fits = (values >= self.low) & (values <= self.high)
            if values.dtype.kind == "f" and self.dtype.kind != "f":
                fits &= values == np.floor(values)
            if np.count_nonzero(fits) < self.size:
                raise OutsideSpace(f"a value in {self.space}", values[~fits][0])
        row[:] = values

    def split(self, rows: Any) -> Any:
        return _cast(rows.reshape((*rows.shape[:-1], *self.shape)), self.dtype)


class Fields:
    """The layout of a Dict or a Tuple: its parts one after another.

    Attributes:
        parts: for each key or index, the part's layout and its columns.
    """

    def __init__(self, space: gym.spaces.Dict | gym.spaces.Tuple, path: str) -> None:
        self.is_dict = isinstance(space, gym.spaces.Dict)
        spaces: Any = space.spaces if self.is_dict else dict(enumerate(space.spaces))
        if not spaces:
            raise InputError(f"{path or 'the space'} is empty")
        self.parts: dict[Any, tuple[Node, slice]] = {}
        self.size = 0
        for key, part in spaces.items():
            node = layout_of(part, child_path(path, key) if self.is_dict else f"{path}[{key}]")
            self.parts[key] = node, slice(self.size, self.size + node.size)
            self.size += node.size
        self.low: Array = np.concatenate([node.low for node, _ in self.parts.values()])
        self.high: Array = np.concatenate([node.high for node, _ in self.parts.values()])

    def leaves(self) -> Iterator[Leaf]:
        for node, _ in self.parts.values():
            yield from node.leaves()

    def write(self, value: Any, row: Array) -> None:
        if self.is_dict and not (isinstance(value, Mapping) and value.keys() == self.parts.keys()):
            got = list(value) if isinstance(value, Mapping) else f"a {type(value).__name__}"
            raise OutsideSpace(f"a dict with the keys {list(self.parts)}", got)
        if not self.is_dict and (count := _length(value, "a tuple")) != len(self.parts):
            raise OutsideSpace(f"a tuple of {len(self.parts)}", f"one of {count}")
        for key, (node, columns) in self.parts.items():
            try:
                node.write(value[key], row[columns])
            except OutsideSpace as error:
                raise error.within(f".{key}" if self.is_dict else f"[{key}]") from None

    def split(self, rows: Any) -> Any:
        parts = {key: node.split(rows[..., at]) for key, (node, at) in self.parts.items()}
        return parts if self.is_dict else tuple(parts.values())


class Items:
    """The layout of a `Repeated`: the length, then `max_len` items. Absent items are zeros."""

    def __init__(self, space: Repeated, path: str) -> None:
        self.space, self.max_len = space, space.max_len
        self.item: Node = layout_of(space.space, f"{path}[]")
        self.size: int = 1 + self.max_len * self.item.size
        low, high = np.minimum(self.item.low, 0), np.maximum(self.item.high, 0)  # padding is 0
        self.low: Array = np.append(0, np.tile(low, self.max_len))
        self.high: Array = np.append(self.max_len, np.tile(high, self.max_len))

    def leaves(self) -> Iterator[Leaf]:
        yield Leaf(gym.spaces.Discrete(self.max_len + 1))
        yield from self.item.leaves()

    def write(self, value: Any, row: Array) -> None:
        items = self.space.items_of(value)
        if (count := _length(items, "a list")) > self.max_len:
            raise OutsideSpace(f"a list of at most {self.max_len}", f"one of {count}")
        row[0], places = count, self.item_rows(row)
        for index, item in enumerate(items):
            try:
                self.item.write(item, places[index])
            except OutsideSpace as error:
                raise error.within(f"[{index}]") from None

    def item_rows(self, rows: Any) -> Any:
        """A view of the items' columns, `(*batch, max_len, item.size)`."""
        return rows[..., 1:].reshape((*rows.shape[:-1], self.max_len, self.item.size))

    def present(self, rows: Any) -> Any:
        """`(*batch, max_len)` whether each place holds an item."""
        return Padded(None, _cast(rows[..., 0], np.dtype(np.int64)), self.max_len).mask

    def split(self, rows: Any) -> Padded:
        lengths = _cast(rows[..., 0], np.dtype(np.int64))
        return Padded(self.item.split(self.item_rows(rows)), lengths, self.max_len)


Node = Leaf | Fields | Items


def layout_of(space: gym.Space[Any], path: str = "") -> Node:
    """The layout of `space`. `path` is its place in a larger space, for error messages."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return Fields(space, path)
    if isinstance(space, Repeated):
        return Items(space, path)
    if isinstance(space, gym.spaces.Box | gym.spaces.MultiBinary) or classes_of(space) is not None:
        return Leaf(space)
    where = path or "the space"
    if isinstance(space, gym.spaces.Sequence):
        raise InputError(
            f"{where} is a Sequence with no bound; give one with hrl.trees.BoundSequences, "
            "or with env.max_len in a config"
        )
    raise InputError(
        f"{where}: expected Dict, Tuple, Repeated, Box, Discrete, MultiDiscrete or MultiBinary, "
        f"got {space}"
    )


def classes_of(space: gym.Space[Any]) -> Any:
    """The number of classes of a Discrete, or of each entry of a MultiDiscrete; otherwise None."""
    if isinstance(space, gym.spaces.MultiDiscrete):
        return space.nvec
    return space.n if isinstance(space, gym.spaces.Discrete) else None


def box_columns(node: Node) -> Array:
    """`(size,)` whether each column belongs to a Box, and not to a discrete leaf or a length."""
    if isinstance(node, Fields):
        return np.concatenate([box_columns(part) for part, _ in node.parts.values()])
    if isinstance(node, Items):
        return np.append(False, np.tile(box_columns(node.item), node.max_len))
    return np.full(node.size, isinstance(node.space, gym.spaces.Box))


def _length(value: Any, kind: str) -> int:
    if not isinstance(value, list | tuple) and not (isinstance(value, np.ndarray) and value.ndim):
        raise OutsideSpace(kind, f"a {type(value).__name__}")
    return len(value)


def _cast(values: Any, dtype: np.dtype[Any]) -> Any:
    """Cast an array or a tensor. A tensor is rounded, since a gradient penalty blends rows."""
    if isinstance(values, np.ndarray | np.generic):
        return values.astype(dtype)
    if values.is_floating_point() and dtype.kind != "f":
        values = values.round()
    return values.to(getattr(sys.modules["torch"], dtype.name))
