"""What a driving policy sees, computed from a snapshot, in metres, seconds and radians."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hrl._jit import kernel
from hrl.driving.geometry import WAYPOINT_SPACING, to_frame
from hrl.driving.traffic import TrafficSnapshot, Vehicle, find_leader, pose_ahead, pose_of
from hrl.errors import check_choice, check_count, check_positive
from hrl.protocols import Array
from hrl.spaces import SetBox

_BOUND = 1000.0
_AHEAD_M = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0)
_FAR_M = 30.0  # uncapped, driven and remaining would add up to a length that names the track
_NO_LEADER_M = 25.0
_SECTORS = 5

# Two paths meet where samples of them, a stride apart, come within _MEET_M.
_STRIDE = 8  # waypoints
_SAMPLES = 15
_MEET_M = 2.5
_NO_MEETING_M = _SAMPLES * _STRIDE * WAYPOINT_SPACING
_NO_MEETING_S = 8.0

_EGO_FEATURES = (
    "speed",
    "driven",
    "remaining",
    *(f"turn_{distance:g}m" for distance in _AHEAD_M),
    "leader_gap",
    "leader_closing_speed",
)
_SEEN_FEATURES = ("present", "forward", "left", "speed", "cos", "sin", "distance")
_MEETING_FEATURES = ("meets", "ego_meets_m", "other_meets_m", "ego_meets_s", "other_meets_s")
_EGO, _SEEN = len(_EGO_FEATURES), len(_SEEN_FEATURES)
_NEIGHBOUR = _SEEN + len(_MEETING_FEATURES)


@dataclass(frozen=True)
class Observer:
    """Turns snapshots into vectors. The first feature is always the ego's speed.

    Attributes:
        form: `neighbours` for the ego, its path ahead and the nearest vehicles, with where their
            paths meet its own; or `sectors`, the SHAIL authors' form, for speed, curvature and
            the nearest vehicle in each of five sectors.
        neighbours: how many vehicles the `neighbours` form holds.
        radius_m: how far the ego sees.
    """

    form: str = "neighbours"
    neighbours: int = 6
    radius_m: float = 50.0

    def __post_init__(self) -> None:
        check_choice("form", self.form, ("neighbours", "sectors"))
        check_count("neighbours", self.neighbours)
        check_positive("radius_m", self.radius_m)

    @cached_property
    def space(self) -> SetBox:
        if self.form == "sectors":
            return SetBox(("speed", "curvature"), _SEEN_FEATURES, _SECTORS, _BOUND)
        return SetBox(_EGO_FEATURES, _SEEN_FEATURES + _MEETING_FEATURES, self.neighbours, _BOUND)

    def __call__(self, snapshot: TrafficSnapshot) -> Array:
        obs = np.zeros((len(snapshot), *self.space.shape), np.float32)
        if self.form == "sectors":
            _observe_sectors(*snapshot.arrays, float(self.radius_m), obs)
        else:
            nearest, distances = np.empty(self.neighbours, np.int64), np.empty(self.neighbours)
            samples = np.empty((2, 2, _SAMPLES), np.float32)
            radius = float(self.radius_m)
            _observe_neighbours(*snapshot.arrays, radius, nearest, distances, samples, obs)
        return np.clip(obs, -_BOUND, _BOUND, out=obs)


@kernel
def _turn(waypoints: Array, ego: Vehicle, distance: float) -> float:
    """The heading of the path `distance` ahead, less the present one."""
    _, _, cos, sin = pose_ahead(waypoints, ego, distance)
    forward, left = to_frame(pose_of(ego), cos, sin)
    return math.atan2(left, forward)


@kernel
def _distance(a: Vehicle, b: Vehicle) -> float:
    return math.sqrt((a.x - b.x) ** 2 + (a.y - b.y) ** 2)


@kernel
def _describe(ego: Vehicle, other: Vehicle, item: Array) -> None:
    item[0] = 1.0
    item[1], item[2] = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
    item[3] = other.speed
    item[4], item[5] = to_frame(pose_of(ego), other.cos, other.sin)
    item[6] = _distance(ego, other)


@kernel
def _find_nearest(present: Array, ego: int, radius: float, nearest: Array, distances: Array) -> int:
    """Fill `nearest` with slots by rising distance, and count them."""
    found = 0
    for slot in range(len(present)):
        distance = _distance(present[ego], present[slot])
        if (
            slot == ego
            or distance > radius
            or (found == len(nearest) and distance >= distances[-1])
        ):
            continue
        found = min(found + 1, len(nearest))
        place = found - 1
        while place > 0 and distances[place - 1] > distance:
            nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
            place -= 1
        nearest[place], distances[place] = slot, distance
    return found


@kernel
def _sample_path(waypoints: Array, vehicle: Vehicle, ego: Vehicle, samples: Array) -> float:
    """Sample a path ahead, around the ego's position; give the distance to the first sample.

    The samples are fixed points of the path, so a meeting point holds still as a vehicle nears it.
    """
    first = int(vehicle.s / (_STRIDE * WAYPOINT_SPACING) + 0.5) * _STRIDE
    last = vehicle.path_points - 1
    for index in range(_SAMPLES):
        if vehicle.path_points:
            point = np.uint64(vehicle.path_start + min(first + index * _STRIDE, last))
            x, y = waypoints[point, 0], waypoints[point, 1]
        else:
            x, y, _, _ = pose_ahead(waypoints, vehicle, index * _STRIDE * WAYPOINT_SPACING)
        samples[0, index], samples[1, index] = x - ego.x, y - ego.y
    return first * WAYPOINT_SPACING - vehicle.s


@kernel
def _apart_squared(mine: Array, i: int, theirs: Array, j: int) -> float:
    return (theirs[0, j] - mine[0, i]) ** 2 + (theirs[1, j] - mine[1, i]) ** 2


@kernel
def _first_meeting(mine: Array, theirs: Array) -> tuple[int, int]:
    """My first sample that their path comes close to, and their closest; -1 if there is none.

    Samples are taken three at a time, and looked at singly where the middle ones are near.
    """
    near = (_MEET_M + 2 * _STRIDE * WAYPOINT_SPACING) ** 2
    for my_block in range(0, _SAMPLES, 3):
        first, closest, least = _SAMPLES, -1, math.inf
        for their_block in range(0, _SAMPLES, 3):
            if _apart_squared(mine, my_block + 1, theirs, their_block + 1) > near:
                continue
            for i in range(my_block, my_block + 3):
                for j in range(their_block, their_block + 3):
                    apart = _apart_squared(mine, i, theirs, j)
                    if apart < _MEET_M**2 and (i < first or (i == first and apart < least)):
                        first, closest, least = i, j, apart
        if closest >= 0:
            return first, closest
    return -1, -1


@kernel
def _describe_meeting(vehicle: Vehicle, sample: int, first_m: float) -> tuple[float, float]:
    """Metres and seconds until a vehicle is at one of its samples."""
    if sample < 0:
        return _NO_MEETING_M, _NO_MEETING_S
    distance = max(0.0, first_m + sample * _STRIDE * WAYPOINT_SPACING)
    return distance, min(distance / (vehicle.speed + 0.5), _NO_MEETING_S)


@kernel
def _observe_neighbours(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    radius: float,
    nearest: Array,
    distances: Array,
    samples: Array,
    obs: Array,
) -> None:
    for row in range(len(scenes)):
        present, out = vehicles[scenes[row]][: counts[scenes[row]]], obs[row]
        ego = present[slots[row]]
        remaining = max(0.0, ego.path_length - ego.s)
        out[0], out[1], out[2] = ego.speed, min(ego.s, _FAR_M), min(remaining, _FAR_M)
        for index in range(len(_AHEAD_M)):
            out[3 + index] = _turn(waypoints, ego, _AHEAD_M[index])
        gap, closing_speed = find_leader(waypoints, present, slots[row])
        out[_EGO - 2], out[_EGO - 1] = min(gap, _NO_LEADER_M), closing_speed

        my_first_m = _sample_path(waypoints, ego, ego, samples[0])
        for index in range(_find_nearest(present, slots[row], radius, nearest, distances)):
            other, item = present[nearest[index]], out[_EGO + index * _NEIGHBOUR :]
            _describe(ego, other, item)
            their_first_m = _sample_path(waypoints, other, ego, samples[1])
            mine, theirs = _first_meeting(samples[0], samples[1])
            item[_SEEN] = mine >= 0
            item[_SEEN + 1], item[_SEEN + 3] = _describe_meeting(ego, mine, my_first_m)
            item[_SEEN + 2], item[_SEEN + 4] = _describe_meeting(other, theirs, their_first_m)


@kernel
def _observe_sectors(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    radius: float,
    obs: Array,
) -> None:
    for row in range(len(scenes)):
        present, out = vehicles[scenes[row]], obs[row]
        ego = present[slots[row]]
        out[0], out[1] = ego.speed, _turn(waypoints, ego, 2.0) / 2.0
        for slot in range(counts[scenes[row]]):
            other = present[slot]
            distance = _distance(ego, other)
            if slot != slots[row] and distance <= radius:
                forward, left = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
                turns = math.atan2(left, forward) / (2 * math.pi)
                item = out[2 + math.floor(turns * _SECTORS + 0.5) % _SECTORS * _SEEN :]
                if item[0] == 0.0 or distance < item[_SEEN - 1]:
                    _describe(ego, other, item)
