"""Where each part of a nested space lies in a flat row.

A leaf's values lie as they are, a discrete one as its number. A list is its length and then
`max_len` items, of which the absent ones are zeros.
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
from hrl.trees.repeated import Repeated, below

_WHOLE_IN_FLOAT64 = 2**53


class Misfit(Exception):
    """A value outside its space. Each level of the tree adds its step to `path` on the way up."""

    def __init__(self, expected: object, got: object) -> None:
        super().__init__(f"expected {expected}, got {got}")
        self.path = ""

    def within(self, step: str) -> "Misfit":
        self.path = step + self.path
        return self


class Leaf:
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
            self.low, self.high = np.clip(
                [self.low, self.high], 1 - _WHOLE_IN_FLOAT64, _WHOLE_IN_FLOAT64 - 1
            )
        whole_byte = self.dtype == np.uint8 and not self.low.any() and (self.high == 255).all()
        self._needs_no_check = np.dtype(np.uint8) if whole_byte else None

    def leaves(self) -> Iterator["Leaf"]:
        yield self

    def write(self, value: Any, row: Array) -> None:
        try:
            values = np.asarray(value)
        except ValueError:
            raise Misfit(self.space, "a ragged list") from None
        if values.dtype.kind not in "biuf":
            raise Misfit(self.space, f"a {type(value).__name__}")
        if values.shape != self.shape:
            raise Misfit(f"shape {self.shape}, as in {self.space}", f"shape {values.shape}")
        values = values.reshape(-1)
        if self._needs_no_check is None or values.dtype != self._needs_no_check:
            if self.dtype.kind == "f":
                values = values.astype(self.dtype, copy=False)
                if np.count_nonzero(infinite := np.isinf(values)):
                    raise Misfit("a finite value", values[infinite][0])
            fits = (values >= self.low) & (values <= self.high)
            if values.dtype.kind == "f" and self.dtype.kind != "f":
                fits &= values == np.floor(values)
            if np.count_nonzero(fits) < self.size:
                raise Misfit(f"a value in {self.space}", values[~fits][0])
        row[:] = values

    def split(self, rows: Any) -> Any:
        return _cast(rows.reshape((*rows.shape[:-1], *self.shape)), self.dtype)


class Fields:
    """A Dict or a Tuple."""

    def __init__(self, space: gym.spaces.Dict | gym.spaces.Tuple, path: str) -> None:
        self.is_dict = isinstance(space, gym.spaces.Dict)
        spaces: Any = space.spaces if self.is_dict else dict(enumerate(space.spaces))
        if not spaces:
            raise InputError(f"{path or 'the space'} is empty")
        self.parts: dict[Any, tuple[Node, slice]] = {}
        self.size = 0
        for key, part in spaces.items():
            node = layout_of(part, below(path, key) if self.is_dict else f"{path}[{key}]")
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
            raise Misfit(f"a dict with the keys {list(self.parts)}", got)
        if not self.is_dict and (count := _length(value, "a tuple")) != len(self.parts):
            raise Misfit(f"a tuple of {len(self.parts)}", f"one of {count}")
        for key, (node, columns) in self.parts.items():
            try:
                node.write(value[key], row[columns])
            except Misfit as misfit:
                raise misfit.within(f".{key}" if self.is_dict else f"[{key}]") from None

    def split(self, rows: Any) -> Any:
        parts = {key: node.split(rows[..., at]) for key, (node, at) in self.parts.items()}
        return parts if self.is_dict else tuple(parts.values())


class Items:
    """A `Repeated`."""

    def __init__(self, space: Repeated, path: str) -> None:
        self.space, self.max_len = space, space.max_len
        self.item: Node = layout_of(space.space, f"{path}[]")
        self.size: int = 1 + self.max_len * self.item.size
        self.low: Array = np.append(0, np.tile(np.minimum(self.item.low, 0), self.max_len))
        self.high: Array = np.append(
            self.max_len, np.tile(np.maximum(self.item.high, 0), self.max_len)
        )

    def leaves(self) -> Iterator[Leaf]:
        yield Leaf(gym.spaces.Discrete(self.max_len + 1))
        yield from self.item.leaves()

    def write(self, value: Any, row: Array) -> None:
        items = self.space.items_of(value)
        if (count := _length(items, "a list")) > self.max_len:
            raise Misfit(f"a list of at most {self.max_len}", f"one of {count}")
        row[0], places = count, self.item_rows(row)
        for index, item in enumerate(items):
            try:
                self.item.write(item, places[index])
            except Misfit as misfit:
                raise misfit.within(f"[{index}]") from None

    def item_rows(self, rows: Any) -> Any:
        """(..., max_len, the item's size)."""
        return rows[..., 1:].reshape((*rows.shape[:-1], self.max_len, self.item.size))

    def present(self, rows: Any) -> Any:
        """(..., max_len) whether each place holds an item."""
        return Padded(None, _cast(rows[..., 0], np.dtype(np.int64)), self.max_len).mask

    def split(self, rows: Any) -> Padded:
        lengths = _cast(rows[..., 0], np.dtype(np.int64))
        return Padded(self.item.split(self.item_rows(rows)), lengths, self.max_len)


Node = Leaf | Fields | Items


def layout_of(space: gym.Space[Any], path: str = "") -> Node:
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
    """How many values a Discrete has, or each entry of a MultiDiscrete; else None."""
    if isinstance(space, gym.spaces.MultiDiscrete):
        return space.nvec
    return space.n if isinstance(space, gym.spaces.Discrete) else None


def box_columns(node: Node) -> Array:
    """Whether each column of a row belongs to a Box, as against a discrete leaf or a length."""
    if isinstance(node, Fields):
        return np.concatenate([box_columns(part) for part, _ in node.parts.values()])
    if isinstance(node, Items):
        return np.append(False, np.tile(box_columns(node.item), node.max_len))
    return np.full(node.size, isinstance(node.space, gym.spaces.Box))


def _length(value: Any, kind: str) -> int:
    if not isinstance(value, list | tuple) and not (isinstance(value, np.ndarray) and value.ndim):
        raise Misfit(kind, f"a {type(value).__name__}")
    return len(value)


def _cast(values: Any, dtype: np.dtype[Any]) -> Any:
    """Of an array or a tensor. It rounds, since a gradient penalty asks about blends of rows."""
    if isinstance(values, np.ndarray | np.generic):
        return values.astype(dtype)
    if values.is_floating_point() and dtype.kind != "f":
        values = values.round()
    return values.to(getattr(sys.modules["torch"], dtype.name))
