"""The state of traffic as plain arrays, and the rules of motion that all its users share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from hrl._jit import kernel
from hrl.driving.geometry import WAYPOINT_SPACING, Pose, boxes_overlap, pose_at, to_frame, waypoint
from hrl.errors import InputError
from hrl.protocols import Array

TICK_S = 0.1
MAX_ACCEL_MPS2 = 10.0
PARKED_PATH_M = 0.5
FORECASTS = ("route", "heading")

VEHICLE = np.dtype(
    [
        ("x", "f8"),  # m, of the centre
        ("y", "f8"),
        ("cos", "f8"),  # of the heading
        ("sin", "f8"),
        ("s", "f8"),  # m along its path
        ("speed", "f8"),  # m/s, never negative
        ("accel", "f8"),  # m/s², over the last tick
        ("length", "f8"),  # m
        ("width", "f8"),
        ("path_length", "f8"),  # m
        ("path_start", "i8"),  # the first row of its path in the waypoint table
        ("path_points", "i8"),  # how many rows; 0 if unknown, and then it goes straight on
        ("track_id", "i8"),  # as its recording names it
        ("track", "i4"),  # the simulator's own index of it
        ("controlled", "?"),  # driven from outside the simulator
        ("taken_over", "?"),  # driven by IDM instead of its record
        ("leaving", "?"),  # it is gone after the next tick
        ("obstacle", "?"),  # no vehicle, so IDM never takes it over
    ],
    align=True,
)
Vehicle: TypeAlias = Any  # one record of dtype VEHICLE, inside a kernel

_FOLLOWER_COS = math.cos(math.radians(45.0))
_LEADER_REACH_M = 20.0
_LEADER_RADIUS_M = 2.0
_LEADER_BOUND_M = _LEADER_REACH_M + _LEADER_RADIUS_M
_LEADER_COS = math.cos(math.radians(30.0))


def action_space() -> gym.spaces.Box:
    """One acceleration in m/s²."""
    return gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))


@dataclass(frozen=True)
class TrafficSnapshot:
    """The present state of some egos' surroundings, with no future speed and no later vehicle.

    Attributes:
        vehicles: (scenes, slots) records of dtype `VEHICLE`.
        counts: (scenes,) how many slots of each scene are in use.
        waypoints: (points, 4) poses that the vehicles' paths index.
        scene: (rows,) the scene of each ego.
        slot: (rows,) its slot there.
    """

    vehicles: Array
    counts: Array
    waypoints: Array
    scene: Array
    slot: Array

    def __len__(self) -> int:
        return len(self.scene)

    @property
    def ego_speed(self) -> Array:
        """(rows,) m/s."""
        return self.vehicles["speed"][self.scene, self.slot]

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """The fields in their order, as kernels take them."""
        return self.vehicles, self.counts, self.waypoints, self.scene, self.slot

    def take(self, rows: Array) -> TrafficSnapshot:
        """The snapshot of some of the egos."""
        return replace(self, scene=self.scene[rows], slot=self.slot[rows])

    def without_routes(self) -> TrafficSnapshot:
        """A copy with what each ego's sensors could tell: the others' paths are taken out."""
        counts = self.counts[self.scene]
        vehicles = np.zeros((len(self), counts.max(initial=1)), VEHICLE)
        _copy_without_routes(self.vehicles, counts, self.scene, self.slot, vehicles)
        return TrafficSnapshot(vehicles, counts, self.waypoints, np.arange(len(self)), self.slot)

    @classmethod
    def concatenate(cls, parts: Sequence[TrafficSnapshot]) -> TrafficSnapshot:
        """One snapshot of the egos of several."""
        counts = np.concatenate([part.counts for part in parts])
        vehicles = np.zeros((len(counts), max(part.vehicles.shape[1] for part in parts)), VEHICLE)
        scene, scenes, points = [], 0, 0
        for part in parts:
            block = vehicles[scenes : scenes + len(part.counts), : part.vehicles.shape[1]]
            block[...] = part.vehicles
            block["path_start"] += points
            scene.append(part.scene + scenes)
            scenes, points = scenes + len(part.counts), points + len(part.waypoints)
        waypoints = np.concatenate([part.waypoints for part in parts])
        slot = np.concatenate([part.slot for part in parts])
        return cls(vehicles, counts, waypoints, np.concatenate(scene), slot)


def as_traffic(snapshot: object) -> TrafficSnapshot:
    if not isinstance(snapshot, TrafficSnapshot):
        raise InputError(
            f"expected a TrafficSnapshot from a driving env, got {type(snapshot).__name__}"
        )
    return snapshot


@kernel
def _copy_without_routes(
    vehicles: Array, counts: Array, scenes: Array, egos: Array, copies: Array
) -> None:
    for row in range(len(scenes)):
        for slot in range(counts[row]):
            copies[row, slot] = vehicles[scenes[row], slot]
            if slot != egos[row]:
                other = copies[row, slot]
                other.s, other.path_length, other.path_start, other.path_points = 0.0, 0.0, 0, 0


@kernel
def pose_of(vehicle: Vehicle) -> Pose:
    return vehicle.x, vehicle.y, vehicle.cos, vehicle.sin


@kernel
def _straight_on(vehicle: Vehicle, distance: float) -> Pose:
    x, y, cos, sin = pose_of(vehicle)
    return x + distance * cos, y + distance * sin, cos, sin


@kernel
def pose_ahead(waypoints: Array, vehicle: Vehicle, distance: float) -> Pose:
    """Where `vehicle` will be after `distance` more metres of its path."""
    if vehicle.path_points == 0:
        return _straight_on(vehicle, distance)
    return pose_at(waypoints, vehicle.path_start, vehicle.path_points, vehicle.s + distance)


@kernel
def waypoint_ahead(waypoints: Array, vehicle: Vehicle, distance: float) -> Pose:
    """`pose_ahead` to the nearest waypoint, which is cheaper."""
    if vehicle.path_points == 0:
        return _straight_on(vehicle, distance)
    index = int((vehicle.s + distance) / WAYPOINT_SPACING + 0.5)
    return waypoint(waypoints, vehicle.path_start, vehicle.path_points, index)


@kernel
def move(s: float, speed: float, accel: float) -> tuple[float, float]:
    """Arc length and speed after one tick. Vehicles do not reverse."""
    next_speed = max(0.0, speed + accel * TICK_S)
    return s + TICK_S * (speed + next_speed) / 2.0, next_speed


@kernel
def vehicles_overlap(a: Vehicle, b: Vehicle) -> bool:
    return boxes_overlap(pose_of(a), a.length, a.width, pose_of(b), b.length, b.width)


@kernel
def follows(ego: Vehicle, other: Vehicle) -> bool:
    """Whether the centre of `other` lies behind the ego's rear edge, headed its way within 45°."""
    forward, _ = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
    alignment = ego.cos * other.cos + ego.sin * other.sin
    return forward < -ego.length / 2 and alignment > _FOLLOWER_COS


@kernel
def gap_to(waypoints: Array, follower: Vehicle, other: Vehicle) -> float:
    """How far along its path `follower` first passes within 2 m and 30° of `other`.

    Infinite if it does not within the next 20 m.
    """
    if (follower.x - other.x) ** 2 + (follower.y - other.y) ** 2 > _LEADER_BOUND_M**2:
        return math.inf
    point = int(follower.s / WAYPOINT_SPACING + 1.5)
    last = int((follower.s + _LEADER_REACH_M) / WAYPOINT_SPACING)
    while point <= last:
        x, y, cos, sin = waypoint(waypoints, follower.path_start, follower.path_points, point)
        distance = math.sqrt((x - other.x) ** 2 + (y - other.y) ** 2)
        if distance < _LEADER_RADIUS_M and cos * other.cos + sin * other.sin > _LEADER_COS:
            return point * WAYPOINT_SPACING - follower.s
        # A path cannot close in faster than it is travelled, so the points between are no match.
        point += 1 + max(0, int((distance - _LEADER_RADIUS_M) / WAYPOINT_SPACING))
    return math.inf


@kernel
def find_leader(waypoints: Array, present: Array, follower: int) -> tuple[float, float]:
    """The gap in m to the first vehicle on a follower's path, and the closing speed in m/s."""
    gap, closing_speed = math.inf, 0.0
    for slot in range(len(present)):
        if slot != follower:
            distance = gap_to(waypoints, present[follower], present[slot])
            closing = present[follower].speed - present[slot].speed
            if distance < gap or (distance == gap < math.inf and closing > closing_speed):
                gap, closing_speed = distance, closing
    return gap, closing_speed


@kernel
def idm_accel(
    speed: float,
    gap: float,
    closing_speed: float,
    desired_speed: float = 8.94,
    max_accel: float = 3.0,
    headway_s: float = 0.5,
) -> float:
    """The intelligent driver model's acceleration. The defaults are the benchmark's."""
    braking = speed * closing_speed / (2.0 * math.sqrt(max_accel * 2.5))
    desired_gap = max(3.0, 3.0 + headway_s * speed + braking)
    return max_accel * (1.0 - (speed / desired_speed) ** 4 - (desired_gap / gap) ** 2)
