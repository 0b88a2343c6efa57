"""`find_copies`: finds recordings that hold the same traffic, however their files were saved."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.recordings import Recording
from hrl.protocols import Array

_ROUNDING_M = 0.051  # of a copy that was saved with one decimal
_MANY_TRACKS = 5


def find_copies(recordings: Sequence[Recording]) -> list[tuple[int, int]]:
    """List the pairs of indices, each ascending, of recordings that share their traffic.

    Two do if five of their egos, or most of those of the smaller one, have the same track: the
    same start, middle and end, at the same times. Times are compared as they stand, and also
    from each recording's start.
    """
    counts = [len(one.egos) for one in recordings]
    if np.count_nonzero(counts) < 2:
        return []
    homes = np.arange(len(recordings)).repeat(counts)
    tracks, copies = np.concatenate([_outlines(one) for one in recordings]), set()
    for starts in 0, np.array([one.first_frame.min() for one in recordings])[homes]:
        points = np.column_stack([tracks[:, 0] - starts, tracks[:, 1:]])
        pairs = KDTree(points).query_pairs(_ROUNDING_M, p=np.inf, output_type="ndarray")
        for (first, second), shared in Counter(map(tuple, homes[pairs].tolist())).items():
            enough = min(_MANY_TRACKS, min(counts[first], counts[second]) // 2 + 1)
            if first != second and shared >= enough:
                copies.add((first, second))
    return sorted(copies)


def _outlines(recording: Recording) -> Array:
    """`(egos, 8)`: the first frame, the number of frames, and three places in m."""
    egos = recording.egos
    first, last = recording.offsets[egos], recording.offsets[egos + 1] - 1
    rows = np.column_stack([first, (first + last) // 2, last])
    times = recording.first_frame[egos], last - first + 1
    return np.column_stack([*times, recording.x[rows], recording.y[rows]])
