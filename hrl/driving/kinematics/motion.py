"""Longitudinal motion: one tick along a path, finding the leader, and the car-following model IDM.

The simulator, the observations and the shield all use these kernels. `waypoints` is the
`(points, 4)` table of paths that `geometry` describes. Distances are in m, speeds in m/s and
accelerations in m/s².
"""

import math

from hrl.driving.kinematics.geometry import (
    WAYPOINT_SPACING,
    Pose,
    boxes_overlap,
    pose_at,
    to_frame,
    waypoint,
)
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, Vehicle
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
def straight_on(vehicle: Vehicle, distance: float) -> Pose:
    x, y, cos, sin = pose_of(vehicle)
    return x + distance * cos, y + distance * sin, cos, sin


@kernel
def pose_ahead(waypoints: Array, vehicle: Vehicle, distance: float) -> Pose:
    """The pose of `vehicle` after `distance` more metres. Without a path it goes straight on."""
    if vehicle.path_points == 0:
        return straight_on(vehicle, distance)
    return pose_at(waypoints, vehicle.path_start, vehicle.path_points, vehicle.s + distance)


@kernel
def waypoint_ahead(waypoints: Array, vehicle: Vehicle, distance: float) -> Pose:
    """`pose_ahead`, rounded to the nearest waypoint, which is cheaper."""
    if vehicle.path_points == 0:
        return straight_on(vehicle, distance)
    index = int((vehicle.s + distance) / WAYPOINT_SPACING + 0.5)
    return waypoint(waypoints, vehicle.path_start, vehicle.path_points, index)


@kernel
def clip_accel(accel: float) -> float:
    return min(max(accel, -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def move(s: float, speed: float, accel: float) -> tuple[float, float]:
    """The arc length and the speed after one tick of Δt = `TICK_S`. Vehicles do not reverse.

    v_next = max(0, v + a·Δt)        s_next = s + Δt·(v + v_next) / 2
    """
    next_speed = max(0.0, speed + accel * TICK_S)
    return s + TICK_S * (speed + next_speed) / 2.0, next_speed


@kernel
def vehicles_overlap(a: Vehicle, b: Vehicle) -> bool:
    """Whether the rectangles of two vehicles overlap."""
    if 4.0 * ((a.x - b.x) ** 2 + (a.y - b.y) ** 2) > (a.length + a.width + b.length + b.width) ** 2:
        return False
    return boxes_overlap(pose_of(a), a.length, a.width, pose_of(b), b.length, b.width)


@kernel
def follows(ego: Vehicle, other: Vehicle) -> bool:
    """Whether `other` follows the ego: its centre is behind the ego's rear, heading within 45°."""
    forward, _ = to_frame(pose_of(ego), other.x - ego.x, other.y - ego.y)
    alignment = ego.cos * other.cos + ego.sin * other.sin
    return forward < -ego.length / 2 and alignment > _FOLLOWER_COS


@kernel
def gap_to(waypoints: Array, follower: Vehicle, other: Vehicle) -> float:
    """The distance along the path of `follower` to its first point within 2 m and 30° of `other`.

    It is infinite if the next 20 m have no such point. Vehicle lengths are not subtracted.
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
            x, y, cos, sin = straight_on(follower, point * WAYPOINT_SPACING - follower.s)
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
    """The gap in m to the first vehicle on the path of slot `follower`, and the closing speed.

    Only the slots `nearby` are searched. Without a leader the result is (∞, 0).
    """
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
    """The acceleration of the intelligent driver model (Treiber, Hennecke and Helbing, 2000).

        a = a_max·(1 − (v / v₀)⁴ − (d* / d)²)
        d* = d₀ + max(0, v·T + v·Δv / (2·√(a_max·b)))

    The least gap d₀ is 3 m, and the comfortable braking b is 2.5 m/s². These and the defaults
    are the benchmark's.

    Args:
        speed: v, in m/s.
        gap: d, the distance to the leader in m. It is infinite on a free road.
        closing_speed: Δv, the own speed less the leader's, in m/s.
        desired_speed: v₀, in m/s.
        max_accel: a_max, in m/s².
        headway_s: T, the desired time gap.
    """
    braking = speed * closing_speed / (2.0 * math.sqrt(max_accel * 2.5))
    desired_gap = max(3.0, 3.0 + headway_s * speed + braking)
    return max_accel * (1.0 - (speed / desired_speed) ** 4 - (desired_gap / gap) ** 2)
