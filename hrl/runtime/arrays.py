"""The array type, and indices into records that are stored one after another."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def index_ranges(starts: Array, lengths: Array) -> Array:
    """The indices `start, start + 1, ...` of each range, one after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def successors(streams: Array) -> Array:
    """For each record, the index of its stream's next one, or -1."""
    order = np.argsort(streams, kind="stable")
    same = streams[order[1:]] == streams[order[:-1]]
    following = np.full(len(streams), -1)
    following[order[:-1][same]] = order[1:][same]
    return following
