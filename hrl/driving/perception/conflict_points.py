"""Conflict points: where the ego's path first crosses or joins the path of each neighbour.

The next 30 m of each path are sampled every 2 m. A conflict point is the ego's first sample that
lies within 2.5 m of one of the neighbour's samples.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.kinematics.motion import pose_ahead
from hrl.driving.kinematics.traffic import Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

CONFLICT_FEATURES = ("meets", "ego_meets_m", "other_meets_m", "ego_meets_s", "other_meets_s")

_STRIDE = 8  # waypoints from one sample to the next
_SAMPLES = 15  # of each path
_PADDED = 16  # a path's samples and its last one again, which fills whole vector registers
_CONFLICT_M = 2.5
_NO_CONFLICT_M = _SAMPLES * _STRIDE * WAYPOINT_SPACING
_NO_CONFLICT_S = 8.0


class PathSamples(NamedTuple):
    """Scratch space for the sampled paths of an ego and its neighbours. Each thread needs its own.

    Attributes:
        ego: `(2, 16)` x and y along the ego's path, in m from the ego.
        others: `(2, 16 × neighbours)` the same for one neighbour after another.
        first_m: `(1 + neighbours,)` the distance from each vehicle to its first sample.
        first_close: `(16 × neighbours,)` for each of `others`, the ego's first sample that is
            close to it, or 15 if none is.
    """

    ego: Array
    others: Array
    first_m: Array
    first_close: Array

    @classmethod
    def empty(cls, neighbours: int) -> "PathSamples":
        columns = neighbours * _PADDED
        ego, others = np.empty((2, _PADDED), np.float32), np.empty((2, columns), np.float32)
        return cls(ego, others, np.empty(1 + neighbours), np.empty(columns, np.float32))


@kernel
def _sample_path(waypoints: Array, vehicle: Vehicle, ego: Vehicle, xs: Array, ys: Array) -> float:
    """Sample a path into `xs` and `ys`, relative to the ego. Return the metres to the first sample.

    The samples are fixed points of the path, so a conflict point holds still as a vehicle nears it.
    """
    first = int(vehicle.s / (_STRIDE * WAYPOINT_SPACING) + 0.5) * _STRIDE
    start, last, ego_x, ego_y = vehicle.path_start, vehicle.path_points - 1, ego.x, ego.y
    if vehicle.path_points:
        for index in range(_SAMPLES):
            point = np.uint64(start + min(first + index * _STRIDE, last))
            xs[index], ys[index] = waypoints[point, 0] - ego_x, waypoints[point, 1] - ego_y
    else:
        for index in range(_SAMPLES):
            x, y, _, _ = pose_ahead(waypoints, vehicle, index * _STRIDE * WAYPOINT_SPACING)
            xs[index], ys[index] = x - ego_x, y - ego_y
    xs[_SAMPLES], ys[_SAMPLES] = xs[_SAMPLES - 1], ys[_SAMPLES - 1]
    return first * WAYPOINT_SPACING - vehicle.s


@kernel
def _squared_distance(samples: PathSamples, ego_sample: Any, column: Any) -> Any:
    dx = samples.others[0, column] - samples.ego[0, ego_sample]
    dy = samples.others[1, column] - samples.ego[1, ego_sample]
    return dx * dx + dy * dy


@kernel
def _compare_all_pairs(samples: PathSamples, columns: int) -> None:
    """Fill in `first_close`. Trying every pair without a branch compiles to vector instructions."""
    for column in range(columns):
        first = np.float32(_SAMPLES)
        for ego_sample in range(_SAMPLES - 1, -1, -1):
            close = _squared_distance(samples, ego_sample, column) < np.float32(_CONFLICT_M**2)
            first = np.float32(ego_sample) if close else first
        samples.first_close[column] = first


@kernel
def _first_conflict(samples: PathSamples, neighbour: int) -> tuple[int, int]:
    """The ego's sample at the conflict point and the neighbour's closest to it, or (−1, −1)."""
    start, first = np.uint64(neighbour * _PADDED), np.float32(_SAMPLES)
    for sample in range(_SAMPLES):
        first = min(first, samples.first_close[start + np.uint64(sample)])
    if first == _SAMPLES:
        return -1, -1
    ego_sample, closest, least = np.uint64(first), 0, np.float32(math.inf)
    for sample in range(_SAMPLES):
        squared = _squared_distance(samples, ego_sample, start + np.uint64(sample))
        closest, least = sample if squared < least else closest, min(least, squared)
    return int(first), closest


@kernel
def _distance_and_time(vehicle: Vehicle, sample: int, first_m: float) -> tuple[float, float]:
    """The metres and seconds to a sample. Adding 0.5 m/s keeps the time finite at a standstill."""
    if sample < 0:
        return _NO_CONFLICT_M, _NO_CONFLICT_S
    distance = max(0.0, first_m + sample * _STRIDE * WAYPOINT_SPACING)
    return distance, min(distance / (vehicle.speed + 0.5), _NO_CONFLICT_S)


@kernel
def find_conflict_points(
    waypoints: Array, present: Array, ego: Vehicle, neighbours: Array, samples: PathSamples
) -> None:
    """Fill in `samples` for the ego and the vehicles in the slots `neighbours`."""
    samples.first_m[0] = _sample_path(waypoints, ego, ego, samples.ego[0], samples.ego[1])
    for number in range(len(neighbours)):
        other, start = present[neighbours[number]], number * _PADDED
        xs, ys = samples.others[0][start:], samples.others[1][start:]
        samples.first_m[1 + number] = _sample_path(waypoints, other, ego, xs, ys)
    _compare_all_pairs(samples, len(neighbours) * _PADDED)


@kernel
def describe_conflict_point(
    ego: Vehicle, other: Vehicle, index: int, samples: PathSamples, out: Array
) -> None:
    """Write the `CONFLICT_FEATURES` of neighbour number `index` into `out[:5]`.

    They are whether there is a conflict point, and each vehicle's metres and seconds to it.
    `find_conflict_points` must have filled in `samples`.
    """
    ego_sample, other_sample = _first_conflict(samples, index)
    out[0] = ego_sample >= 0
    out[1], out[3] = _distance_and_time(ego, ego_sample, samples.first_m[0])
    out[2], out[4] = _distance_and_time(other, other_sample, samples.first_m[1 + index])
