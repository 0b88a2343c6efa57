"""How vehicles move and meet: the rules that simulator, observations and shield all share."""

import math

from hrl.driving.kinematics.geometry import (
    WAYPOINT_SPACING,
    Pose,
    boxes_overlap,
    pose_at,
    to_frame,
    waypoint,
)
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_FOLLOWER_COS = math.cos(math.radians(45.0))
_LEADER_REACH_M = 20.0
_LEADER_RADIUS_M = 2.0
_LEADER_COS = math.cos(math.radians(30.0))
LEADER_BOUND_M = _LEADER_REACH_M + _LEADER_RADIUS_M  # no leader is farther from its follower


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
    if 4.0 * ((a.x - b.x) ** 2 + (a.y - b.y) ** 2) > (a.length + a.width + b.length + b.width) ** 2:
        return False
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
    x, y, _, _ = waypoint_ahead(waypoints, follower, _LEADER_REACH_M / 2)
    bound = _LEADER_REACH_M / 2 + _LEADER_RADIUS_M + WAYPOINT_SPACING
    if (x - other.x) ** 2 + (y - other.y) ** 2 > bound**2:
        return math.inf
    point = int(follower.s / WAYPOINT_SPACING + 1.5)
    last = int((follower.s + _LEADER_REACH_M) / WAYPOINT_SPACING)
    while point <= last:
        if follower.path_points:
            x, y, cos, sin = waypoint(waypoints, follower.path_start, follower.path_points, point)
        else:
            x, y, cos, sin = _straight_on(follower, point * WAYPOINT_SPACING - follower.s)
        distance = math.sqrt((x - other.x) ** 2 + (y - other.y) ** 2)
        if distance < _LEADER_RADIUS_M and cos * other.cos + sin * other.sin > _LEADER_COS:
            return point * WAYPOINT_SPACING - follower.s
        # A path cannot close in faster than it is travelled, so the points between are no match.
        point += 1 + max(0, int((distance - _LEADER_RADIUS_M) / WAYPOINT_SPACING))
    return math.inf


@kernel
def find_leader(
    waypoints: Array, present: Array, follower: int, nearby: Array
) -> tuple[float, float]:
    """The gap in m to the first of `nearby` on a follower's path, and the closing speed in m/s."""
    gap, closing_speed = math.inf, 0.0
    for slot in nearby:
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
