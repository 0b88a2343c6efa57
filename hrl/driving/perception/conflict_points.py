"""Where the ego's path meets its neighbours': where samples of them, 2 m apart, come close."""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.kinematics.motion import pose_ahead
from hrl.driving.kinematics.traffic import Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

MEETING_FEATURES = ("meets", "ego_meets_m", "other_meets_m", "ego_meets_s", "other_meets_s")

_STRIDE = 8  # waypoints
_SAMPLES = 15
_LANES = 16  # a path's samples and its last one again, which fills whole vector registers
_MEET_M = 2.5
_NO_MEETING_M = _SAMPLES * _STRIDE * WAYPOINT_SPACING
_NO_MEETING_S = 8.0


class Samples(NamedTuple):
    """Scratch space for one thread.

    Attributes:
        mine, theirs: (2, lanes) x and y along the ego's path, and along all the neighbours'.
        first_m: (1 + neighbours,) how far along each path its first sample is.
        meetings: (lanes,) for each of theirs, the first of mine that is close to it.
    """

    mine: Array
    theirs: Array
    first_m: Array
    meetings: Array

    @classmethod
    def of(cls, neighbours: int) -> "Samples":
        lanes = neighbours * _LANES
        mine, theirs = np.empty((2, _LANES), np.float32), np.empty((2, lanes), np.float32)
        return cls(mine, theirs, np.empty(1 + neighbours), np.empty(lanes, np.float32))


@kernel
def _sample_path(waypoints: Array, vehicle: Vehicle, ego: Vehicle, xs: Array, ys: Array) -> float:
    """Sample a path ahead, around the ego's position; give the distance to the first sample.

    The samples are fixed points of the path, so a meeting point holds still as a vehicle nears it.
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
def _apart_squared(samples: Samples, mine: Any, lane: Any) -> Any:
    dx, dy = (
        samples.theirs[0, lane] - samples.mine[0, mine],
        samples.theirs[1, lane] - samples.mine[1, mine],
    )
    return dx * dx + dy * dy


@kernel
def _compare_all(samples: Samples, lanes: int) -> None:
    """It tries every pair, without a branch, since that compiles to vector instructions."""
    for lane in range(lanes):
        first = np.float32(_SAMPLES)
        for mine in range(_SAMPLES - 1, -1, -1):
            close = _apart_squared(samples, mine, lane) < np.float32(_MEET_M**2)
            first = np.float32(mine) if close else first
        samples.meetings[lane] = first


@kernel
def _first_meeting(samples: Samples, neighbour: int) -> tuple[int, int]:
    """My first sample that their path comes close to, and their closest; -1 if there is none."""
    start, first = np.uint64(neighbour * _LANES), np.float32(_SAMPLES)
    for sample in range(_SAMPLES):
        first = min(first, samples.meetings[start + np.uint64(sample)])
    if first == _SAMPLES:
        return -1, -1
    mine, closest, least = np.uint64(first), 0, np.float32(math.inf)
    for sample in range(_SAMPLES):
        apart = _apart_squared(samples, mine, start + np.uint64(sample))
        closest, least = sample if apart < least else closest, min(least, apart)
    return int(first), closest


@kernel
def _way_to(vehicle: Vehicle, sample: int, first_m: float) -> tuple[float, float]:
    """Metres and seconds until a vehicle is at one of its samples."""
    if sample < 0:
        return _NO_MEETING_M, _NO_MEETING_S
    distance = max(0.0, first_m + sample * _STRIDE * WAYPOINT_SPACING)
    return distance, min(distance / (vehicle.speed + 0.5), _NO_MEETING_S)


@kernel
def find_meetings(
    waypoints: Array, present: Array, ego: Vehicle, neighbours: Array, samples: Samples
) -> None:
    samples.first_m[0] = _sample_path(waypoints, ego, ego, samples.mine[0], samples.mine[1])
    for index in range(len(neighbours)):
        xs, ys = samples.theirs[0][index * _LANES :], samples.theirs[1][index * _LANES :]
        samples.first_m[1 + index] = _sample_path(
            waypoints, present[neighbours[index]], ego, xs, ys
        )
    _compare_all(samples, len(neighbours) * _LANES)


@kernel
def describe_meeting(
    ego: Vehicle, other: Vehicle, index: int, samples: Samples, out: Array
) -> None:
    """The `MEETING_FEATURES` of neighbour number `index`, after `find_meetings`."""
    mine, theirs = _first_meeting(samples, index)
    out[0] = mine >= 0
    out[1], out[3] = _way_to(ego, mine, samples.first_m[0])
    out[2], out[4] = _way_to(other, theirs, samples.first_m[1 + index])
