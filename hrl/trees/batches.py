"""`Padded` and `unbatch`: batches of nested values.

A batch of trees has the structure of a single tree, and each of its leaves has a row for each tree.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Padded:
    """A batch of lists, each padded with zeros to the same length.

    A list within a list adds an axis to the `batch` shape.

    Attributes:
        values: a tree with the structure of one item, whose leaves are `(*batch, max_len, ...)`.
        lengths: `(*batch,)` how many items each list has.
        max_len: the greatest length that a list can have.
    """

    values: Any
    lengths: Any
    max_len: int

    @property
    def mask(self) -> Any:
        """`(*batch, max_len)` whether each place holds an item, and not padding."""
        places = np.arange(self.max_len)
        if hasattr(self.lengths, "new_tensor"):
            places = self.lengths.new_tensor(places)
        return places < self.lengths[..., None]

    def unbatch(self) -> list[Any]:
        """One plain list for each row of the batch, without the padding."""
        return unbatch(self)


def unbatch(tree: Any) -> list[Any]:
    """Split a batch of trees into single trees.

    Args:
        tree: nested dicts, tuples and `Padded`s, whose leaves are `(rows, ...)` arrays or tensors.

    Returns:
        One tree for each row. Its lists are plain lists without padding.
    """
    if isinstance(tree, Padded):
        rows = zip(unbatch(tree.values), tree.lengths, strict=True)
        if tree.lengths.ndim > 1:  # nested in another list, which removes the next axis
            return [Padded(values, lengths, tree.max_len) for values, lengths in rows]
        return [unbatch(values)[: int(length)] for values, length in rows]
    if isinstance(tree, Mapping):
        return [dict(zip(tree, row, strict=True)) for row in unbatch(tuple(tree.values()))]
    if isinstance(tree, tuple):
        return list(zip(*map(unbatch, tree), strict=True))
    return list(tree)
