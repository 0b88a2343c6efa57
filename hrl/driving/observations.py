"""What a driving policy sees, computed from a snapshot, in metres, seconds and radians."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hrl._jit import kernel
from hrl.driving.geometry import WAYPOINT_SPACING, to_frame
from hrl.driving.motion import LEADER_BOUND_M, find_leader, pose_ahead, pose_of
from hrl.driving.sweep import Sweep, near_ego
from hrl.driving.traffic import TrafficSnapshot, Vehicle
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
_LANES = 16  # a path's samples and its last one again, which fills whole vector registers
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


class Sight(NamedTuple):
    """An `Observer` as kernels take it, with scratch space for one thread.

    Attributes:
        nearest, distances, first_m: (neighbours,) each one's slot, how far off it is, and how far
            its path's first sample is along that path.
        mine, theirs: (2, lanes) x and y of the ego's path and of all the neighbours'.
        meetings: (lanes,) for each of theirs, the first of mine that is close to it.
    """

    sectors: bool
    radius: float
    nearest: Array
    distances: Array
    first_m: Array
    mine: Array
    theirs: Array
    meetings: Array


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
        obs = np.empty((len(snapshot), *self.space.shape), np.float32)
        _observe_all(*snapshot.arrays, sight_of(self), Sweep.of(snapshot.vehicles), obs)
        return obs


def sight_of(observer: Observer) -> Sight:
    count, lanes = observer.neighbours, observer.neighbours * _LANES
    by_neighbour = np.empty(count, np.int64), np.empty(count), np.empty(count)
    by_lane = (np.empty(shape, np.float32) for shape in ((2, _LANES), (2, lanes), lanes))
    return Sight(observer.form == "sectors", float(observer.radius_m), *by_neighbour, *by_lane)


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
def _find_nearest(present: Array, ego: int, nearby: Array, sight: Sight) -> int:
    """Fill `sight.nearest` with slots by rising distance, and count them."""
    nearest, distances, found = sight.nearest, sight.distances, 0
    for slot in nearby:
        distance = _distance(present[ego], present[slot])
        if slot == ego or distance > sight.radius:
            continue
        place = found
        while place > 0 and (distances[place - 1], nearest[place - 1]) > (distance, slot):
            if place < len(nearest):
                nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
            place -= 1
        if place < len(nearest):
            nearest[place], distances[place] = slot, distance
        found = min(found + 1, len(nearest))
    return found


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
def _apart_squared(sight: Sight, mine: Any, lane: Any) -> Any:
    dx, dy = (
        sight.theirs[0, lane] - sight.mine[0, mine],
        sight.theirs[1, lane] - sight.mine[1, mine],
    )
    return dx * dx + dy * dy


@kernel
def _find_meetings(sight: Sight, lanes: int) -> None:
    """It tries every pair, without a branch, since that compiles to vector instructions."""
    for lane in range(lanes):
        first = np.float32(_SAMPLES)
        for mine in range(_SAMPLES - 1, -1, -1):
            close = _apart_squared(sight, mine, lane) < np.float32(_MEET_M**2)
            first = np.float32(mine) if close else first
        sight.meetings[lane] = first


@kernel
def _first_meeting(sight: Sight, neighbour: int) -> tuple[int, int]:
    """My first sample that their path comes close to, and their closest; -1 if there is none."""
    start, first = np.uint64(neighbour * _LANES), np.float32(_SAMPLES)
    for sample in range(_SAMPLES):
        first = min(first, sight.meetings[start + np.uint64(sample)])
    if first == _SAMPLES:
        return -1, -1
    mine, closest, least = np.uint64(first), 0, np.float32(math.inf)
    for sample in range(_SAMPLES):
        apart = _apart_squared(sight, mine, start + np.uint64(sample))
        closest, least = sample if apart < least else closest, min(least, apart)
    return int(first), closest


@kernel
def _describe_meeting(vehicle: Vehicle, sample: int, first_m: float) -> tuple[float, float]:
    """Metres and seconds until a vehicle is at one of its samples."""
    if sample < 0:
        return _NO_MEETING_M, _NO_MEETING_S
    distance = max(0.0, first_m + sample * _STRIDE * WAYPOINT_SPACING)
    return distance, min(distance / (vehicle.speed + 0.5), _NO_MEETING_S)


@kernel
def _observe_neighbours(
    waypoints: Array, present: Array, slot: int, nearby: Array, sight: Sight, out: Array
) -> None:
    ego = present[slot]
    remaining = max(0.0, ego.path_length - ego.s)
    out[0], out[1], out[2] = ego.speed, min(ego.s, _FAR_M), min(remaining, _FAR_M)
    for index in range(len(_AHEAD_M)):
        out[3 + index] = _turn(waypoints, ego, _AHEAD_M[index])
    gap, closing_speed = find_leader(waypoints, present, slot, nearby)
    out[_EGO - 2], out[_EGO - 1] = min(gap, _NO_LEADER_M), closing_speed

    found = _find_nearest(present, slot, nearby, sight)
    my_first_m = _sample_path(waypoints, ego, ego, sight.mine[0], sight.mine[1])
    for index in range(found):
        xs, ys = sight.theirs[0][index * _LANES :], sight.theirs[1][index * _LANES :]
        sight.first_m[index] = _sample_path(waypoints, present[sight.nearest[index]], ego, xs, ys)
    _find_meetings(sight, found * _LANES)
    for index in range(found):
        other, item = present[sight.nearest[index]], out[_EGO + index * _NEIGHBOUR :]
        _describe(ego, other, item)
        mine, theirs = _first_meeting(sight, index)
        item[_SEEN] = mine >= 0
        item[_SEEN + 1], item[_SEEN + 3] = _describe_meeting(ego, mine, my_first_m)
        item[_SEEN + 2], item[_SEEN + 4] = _describe_meeting(other, theirs, sight.first_m[index])


@kernel(inline=False)
def _observe_sectors(
    waypoints: Array, present: Array, slot: int, nearby: Array, radius: float, out: Array
) -> None:
    ego = present[slot]
    out[0], out[1] = ego.speed, _turn(waypoints, ego, 2.0) / 2.0
    for other_slot in nearby:
        other = present[other_slot]
        distance = _distance(ego, other)
        if other_slot != slot and distance <= radius:
            forward, left = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
            turns = math.atan2(left, forward) / (2 * math.pi)
            item = out[2 + math.floor(turns * _SECTORS + 0.5) % _SECTORS * _SEEN :]
            if item[0] == 0.0 or distance < item[_SEEN - 1]:
                _describe(ego, other, item)


@kernel
def observe(
    waypoints: Array, present: Array, slot: int, nearby: Array, sight: Sight, out: Array
) -> None:
    """What the vehicle in `slot` sees of those in `nearby`."""
    for index in range(len(out)):
        out[index] = 0.0
    if sight.sectors:
        _observe_sectors(waypoints, present, slot, nearby, sight.radius, out)
    else:
        _observe_neighbours(waypoints, present, slot, nearby, sight, out)
    for index in range(len(out)):
        out[index] = min(max(out[index], np.float32(-_BOUND)), np.float32(_BOUND))


@kernel
def _observe_all(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    sight: Sight,
    sweep: Sweep,
    obs: Array,
) -> None:
    reach = max(sight.radius, LEADER_BOUND_M)
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        nearby = sweep.slots[near_ego(present, scenes, row, slots[row], sweep, reach, 0.0)]
        observe(waypoints, present, slots[row], nearby, sight, obs[row])
