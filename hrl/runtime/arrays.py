"""The `Array` type, and index arithmetic for records that are stored one after another."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def index_ranges(starts: Array, lengths: Array) -> Array:
    """Several ranges joined: starts `[5, 0]` with lengths `[2, 3]` give `[5, 6, 0, 1, 2]`."""
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def successors(streams: Array) -> Array:
    """For each record, the index of the next one in its stream, or -1.

    The streams `[0, 1, 0]` give `[2, -1, -1]`.
    """
    order = np.argsort(streams, kind="stable")
    same = streams[order[1:]] == streams[order[:-1]]
    following = np.full(len(streams), -1)
    following[order[:-1][same]] = order[1:][same]
    return following


def decision_ticks(durations: Array) -> Array:
    """The ticks at which options begin in an episode, if each begins where the last has ended.

    `durations` is `(ticks,)`, that of the option at each tick: `[2, 2, 1, 1]` gives `[0, 2, 3]`.
    """
    ticks = [0]
    while (following := ticks[-1] + durations[ticks[-1]]) < len(durations):
        ticks.append(following)
    return np.array(ticks)
