"""What a driving policy sees, computed from a snapshot, in metres, seconds and radians."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.driving.kinematics.broad_phase import Sweep, near_ego
from hrl.driving.kinematics.geometry import to_frame
from hrl.driving.kinematics.motion import LEADER_BOUND_M, find_leader, pose_ahead, pose_of
from hrl.driving.kinematics.traffic import TrafficSnapshot, Vehicle
from hrl.driving.perception.conflict_points import (
    MEETING_FEATURES,
    Samples,
    describe_meeting,
    find_meetings,
)
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_fits_memory, check_positive
from hrl.runtime.compiling import kernel
from hrl.spaces import SetBox

_BOUND = 1000.0
_AHEAD_M = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0)
_FAR_M = 30.0  # uncapped, driven and remaining would add up to a length that names the track
_NO_LEADER_M = 25.0
_SECTORS = 5

_EGO_FEATURES = (
    "speed",
    "driven",
    "remaining",
    *(f"turn_{distance:g}m" for distance in _AHEAD_M),
    "leader_gap",
    "leader_closing_speed",
)
_SEEN_FEATURES = ("present", "forward", "left", "speed", "cos", "sin", "distance")
_EGO, _SEEN = len(_EGO_FEATURES), len(_SEEN_FEATURES)
_NEIGHBOUR = _SEEN + len(MEETING_FEATURES)
_BYTES_A_NEIGHBOUR = 500  # in the space's bounds and in a `Sight`


class Sight(NamedTuple):
    """An `Observer` as kernels take it, with scratch space for one thread.

    Attributes:
        nearest, distances: (neighbours,) each one's slot, and how far off it is.
    """

    sectors: bool
    radius: float
    nearest: Array
    distances: Array
    samples: Samples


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
    _: KW_ONLY
    neighbours: int = 6
    radius_m: float = 50.0

    def __post_init__(self) -> None:
        check_choice("form", self.form, ("neighbours", "sectors"))
        check_count("neighbours", self.neighbours)
        check_fits_memory(f"neighbours={self.neighbours}", self.neighbours * _BYTES_A_NEIGHBOUR)
        check_positive("radius_m", self.radius_m)

    @cached_property
    def space(self) -> SetBox:
        if self.form == "sectors":
            return SetBox(("speed", "curvature"), _SEEN_FEATURES, _SECTORS, _BOUND)
        return SetBox(_EGO_FEATURES, _SEEN_FEATURES + MEETING_FEATURES, self.neighbours, _BOUND)

    def __call__(self, snapshot: TrafficSnapshot) -> Array:
        obs = np.empty((len(snapshot), *self.space.shape), np.float32)
        _observe_all(*snapshot.arrays, sight_of(self), Sweep.of(snapshot.vehicles), obs)
        return obs


def check_observations_fit(space: gym.Space[Any], count: int, cause: str) -> None:
    """Refuse to hold `count` observations that do not fit in memory. `cause` asks for so many."""
    features = math.prod(space.shape or ())
    what = f"{cause}, with {features:,} features an observation (see the observer's neighbours),"
    check_fits_memory(what, int(count) * features * 4)


def sight_of(observer: Observer) -> Sight:
    count, radius = observer.neighbours, float(observer.radius_m)
    scratch = np.empty(count, np.int64), np.empty(count), Samples.of(count)
    return Sight(observer.form == "sectors", radius, *scratch)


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
    find_meetings(waypoints, present, ego, sight.nearest[:found], sight.samples)
    for index in range(found):
        other, item = present[sight.nearest[index]], out[_EGO + index * _NEIGHBOUR :]
        _describe(ego, other, item)
        describe_meeting(ego, other, index, sight.samples, item[_SEEN:])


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
