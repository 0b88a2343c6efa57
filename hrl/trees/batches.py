"""Batches of trees: the structure of one observation, with a row in each leaf for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Padded:
    """A batch of lists, padded with zeros. Lists within lists add an axis to the `batch` shape.

    Attributes:
        values: the items' tree, whose leaves are (*batch, max_len, ...).
        lengths: (*batch,) how many items each list has.
        max_len: the bound.
    """

    values: Any
    lengths: Any
    max_len: int

    @property
    def mask(self) -> Any:
        """(*batch, max_len) whether each place holds an item."""
        places = np.arange(self.max_len)
        if hasattr(self.lengths, "new_tensor"):
            places = self.lengths.new_tensor(places)
        return places < self.lengths[..., None]

    def unbatch(self) -> list[Any]:
        return unbatch(self)


def unbatch(tree: Any) -> list[Any]:
    """A batch as a list of its observations, with plain lists that hold no padding."""
    if isinstance(tree, Padded):
        rows = zip(unbatch(tree.values), tree.lengths, strict=True)
        if tree.lengths.ndim > 1:  # within a list, whose own turn will take the next axis off
            return [Padded(values, lengths, tree.max_len) for values, lengths in rows]
        return [unbatch(values)[: int(length)] for values, length in rows]
    if isinstance(tree, Mapping):
        return [dict(zip(tree, row, strict=True)) for row in unbatch(tuple(tree.values()))]
    if isinstance(tree, tuple):
        return list(zip(*map(unbatch, tree), strict=True))
    return list(tree)
