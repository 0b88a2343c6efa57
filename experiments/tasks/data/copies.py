"""`find_copies`: finds recordings that hold the same traffic, however their files were saved."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.recordings import Recording
from hrl.protocols import Array

_ROUNDING_M = 0.051  # of a copy that was saved with one decimal
_MANY_TRACKS = 5


class Outline(NamedTuple):
    """As much of a recording as it takes to know a copy.

    Attributes:
        tracks: `(egos, 8)` the first frame, the number of frames, and three places in m.
        enough: how many of those a copy must share.
    """

    tracks: Array
    enough: int

    @classmethod
    def of(cls, recording: Recording) -> "Outline":
        egos = recording.egos
        first, last = recording.offsets[egos], recording.offsets[egos + 1] - 1
        rows = np.column_stack([first, (first + last) // 2, last])
        times = recording.first_frame[egos], last - first + 1
        tracks = np.column_stack([*times, recording.x[rows], recording.y[rows]])
        return cls(tracks, min(_MANY_TRACKS, _uncut_egos(recording) // 2 + 1))


def find_copies(outlines: Sequence[Outline]) -> list[tuple[int, int]]:
    """List the pairs of indices, each ascending, of recordings that share their traffic.

    Two do if five of their egos, or most of those of the smaller one, have the same track: the
    same duration, start, middle and end, and all with the same shift in time. Of several with
    equal outlines, only the first is paired with others, or thousands would make millions of pairs.
    """
    firsts, found = dict[bytes, int](), set[tuple[int, int]]()
    for index, (own, _) in enumerate(outlines):
        if len(own) and (first := firsts.setdefault(own.tobytes(), index)) != index:
            found.add((first, index))
    if len(kept := list(firsts.values())) > 1:
        homes = np.repeat(kept, [len(outlines[n].tracks) for n in kept])
        tracks = np.concatenate([outlines[n].tracks for n in kept])
        pairs = KDTree(tracks[:, 1:]).query_pairs(_ROUNDING_M, p=np.inf, output_type="ndarray")
        pairs = pairs[homes[pairs[:, 0]] != homes[pairs[:, 1]]]
        matches = np.column_stack([homes[pairs], np.diff(tracks[pairs, 0]).astype(int)])
        found |= {
            (first, second)
            for (first, second, _), shared in Counter(map(tuple, matches.tolist())).items()
            if shared >= min(outlines[first].enough, outlines[second].enough)
        }
    return sorted(found)


def _uncut_egos(recording: Recording) -> int:
    """How many egos come and go within a recording, or if none does, how many it has.

    If it was cut out of a longer one, the others have lost a part of their track.
    """
    starts, egos = recording.first_frame, recording.egos
    stops = starts + np.diff(recording.offsets)
    is_uncut = (starts > starts.min()) & (stops < stops.max())
    return int(np.count_nonzero(is_uncut[egos])) or len(egos)
