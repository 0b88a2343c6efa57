"""Finding the tracks that pass over or under each other, as on a bridge, and so never meet."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from hrl.driving.kinematics.motion import vehicles_overlap
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.recordings import Recording
from hrl.driving.roads.road_map import STOREY_M
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_NEAR_M = 12.0
_STEEPEST = 0.5  # rise over run, which no street reaches
_CELL_M = (2.0, 2.0, 0.5)  # one position in each such cell stands for all
_KEY = 2**32


def pairs_apart(recordings: Sequence[Recording]) -> Array:
    """Ascending keys of such pairs, for `are_apart`. Tracks are numbered through all recordings.

    Somewhere one track of a pair is above the other, more steeply than a street could rise.
    Nowhere do they come near each other on one level, at whatever times.
    """
    keys, first = [np.zeros(0, np.int64)], 0
    for one in recordings:
        if one.z is not None and np.ptp(one.z) > STOREY_M:
            a, b = first + np.array(_pairs(one, one.z), np.int64)
            keys.append(np.sort(a * _KEY + b))
        first += len(one)
    return np.concatenate(keys)


def _pairs(recording: Recording, z: Array) -> tuple[Array, Array]:
    points = np.column_stack([recording.x, recording.y, z])
    grid = ((points - points.min(axis=0)) // _CELL_M).astype(np.int64)
    keys = np.ravel_multi_index(grid.T, grid.max(axis=0) + 1, mode="wrap")
    _, rows, cells = np.unique(keys, return_index=True, return_inverse=True)
    points = points[rows]
    a, b = KDTree(points[:, :2]).query_pairs(_NEAR_M, output_type="ndarray").T
    rise = np.abs(points[a, 2] - points[b, 2])
    is_level = rise <= STOREY_M
    is_over = ~is_level
    is_over[is_over] = rise[is_over] > _STEEPEST * np.hypot(
        *(points[a[is_over]] - points[b[is_over]]).T[:2]
    )
    if not is_over.any():
        return a[:0], b[:0]
    tracks = np.arange(len(recording)).repeat(np.diff(recording.offsets))
    visits = sparse.csr_matrix((np.ones(len(cells)), (tracks, cells)))

    def linked(which: Array) -> sparse.csr_matrix:
        """`(tracks, tracks)` positive where they visit the two cells of one of these pairs."""
        links = sparse.csr_matrix((np.ones(which.sum()), (a[which], b[which])), (len(rows),) * 2)
        return visits @ (links + links.T) @ visits.T

    return ((linked(is_over) > 0) > (linked(is_level) + visits @ visits.T > 0)).nonzero()


@kernel
def are_apart(pairs: Array, track: int, other: int) -> bool:
    """Whether two tracks are among the `pairs` that `pairs_apart` has found."""
    key, low, high = np.int64(track) * _KEY + other, 0, len(pairs)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if pairs[middle] < key else (low, middle)
    return low < len(pairs) and pairs[low] == key


@kernel
def collide(vehicle: Vehicle, other: Vehicle, pairs: Array) -> bool:
    """Whether two vehicles overlap, and are not among the `pairs` that `pairs_apart` has found."""
    return vehicles_overlap(vehicle, other) and not are_apart(pairs, vehicle.track, other.track)
