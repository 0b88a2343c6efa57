"""The kernels of `Shield`: finding when a plan first overlaps another vehicle's forecast."""

import math
from typing import NamedTuple

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.geometry import (
    WAYPOINT_SPACING,
    Pose,
    boxes_overlap,
    circles_overlap,
    covering_radius,
)
from hrl.driving.kinematics.motion import follows, move, pose_ahead, waypoint_ahead
from hrl.driving.kinematics.ramps import next_accel
from hrl.driving.kinematics.traffic import TICK_S, SnapshotArrays, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

Query = tuple[Array, Array, Array]  # see `find_conflicts`

_STANDING_MPS = 0.5
_SAME_WAY_COS = math.cos(math.radians(45.0))
_MOST_STOP_TICKS = 1e6


class ShieldParams(NamedTuple):
    """The settings of a `Shield` as kernels take them, with scratch space for one thread.

    Attributes:
        circles: how many circles cover a vehicle, or 0 for its exact box.
        added_length: both margins along the ego, in m.
        added_width: both margins across it, in m.
        tail_ticks: how long the braking after a plan lasts.
        tail_decel: its deceleration in m/s².
        full_stop: whether that braking goes on to a standstill, for the vehicles in the ego's way.
        ignore_followers: whether to leave out the vehicles that follow the ego.
        only_obstacles: whether to leave out all that an evasion may risk to hit.
        earliest: whether to find each plan's first conflict in time, and not just any.
        driven: `(plans, ticks + 1)` the metres that each plan has covered after each tick.
        speeds: `(plans,)` its speed in m/s after the last tick of any plan's tail.
    """

    circles: int
    added_length: float
    added_width: float
    tail_ticks: int
    tail_decel: float
    full_stop: bool
    ignore_followers: bool
    only_obstacles: bool
    earliest: bool
    driven: Array
    speeds: Array


@kernel
def _roll_out(ego: Vehicle, plans: Array, params: ShieldParams) -> tuple[int, float]:
    """Fill in `params.driven`. Return the last tick of any plan's tail, and the top speed."""
    horizon, top_speed = 0, max(ego.speed, 1e-6)
    for one in plans:
        horizon = max(horizon, one.ticks + params.tail_ticks)
    for plan, one in enumerate(plans):
        distance, speed, accel, driven = 0.0, ego.speed, ego.accel, params.driven[plan]
        for tick in range(1, one.ticks + 1):
            accel = next_accel(speed, accel, one.accel, one.jerk)
            distance, speed = move(distance, speed, accel)
            driven[tick], top_speed = distance, max(top_speed, speed)
        for tick in range(one.ticks + 1, horizon + 1):
            distance, speed = move(distance, speed, -params.tail_decel)
            driven[tick] = distance
        params.speeds[plan] = speed
    return horizon, top_speed


@kernel
def _driven(params: ShieldParams, plan: int, tick: int, tabled: int) -> float:
    """The metres that a plan has covered at `tick`. The table ends at `tabled`, the braking not."""
    if tick <= tabled:
        return params.driven[plan, tick]
    speed = params.speeds[plan]
    seconds = min((tick - tabled) * TICK_S, speed / params.tail_decel)
    return params.driven[plan, tabled] + seconds * (speed - params.tail_decel * seconds / 2.0)


@kernel
def _is_in_the_way(other: Vehicle, other_pose: Pose, ego_pose: Pose) -> bool:
    """Whether a vehicle stands, or heads the ego's way. Others will have crossed by a late stop."""
    alignment = ego_pose[2] * other_pose[2] + ego_pose[3] * other_pose[3]
    return other.speed < _STANDING_MPS or alignment > _SAME_WAY_COS


@kernel
def _is_obstacle(ego: Vehicle, other: Vehicle) -> bool:
    """Whether a vehicle stands, or heads the ego's way in traffic whose routes are unknown.

    A forecast by heading shows many conflicts that never come, as with oncoming traffic in a bend.
    Fleeing from those would drive the ego into its leader. A follower is no obstacle: every stop
    would end in it, and the ego would brake fully right in front of it.
    """
    alignment = ego.cos * other.cos + ego.sin * other.sin
    may_lead = other.path_points == 0 and alignment > _SAME_WAY_COS and not follows(ego, other)
    return other.speed < _STANDING_MPS or may_lead


@kernel
def _outer_radius(length: float, width: float, circles: int) -> float:
    """How far a vehicle's shape reaches from its centre."""
    if circles <= 1:
        return covering_radius(length, width, 1)
    return covering_radius(length, width, circles) + length * (0.5 - 0.5 / circles)


@kernel
def _shapes_overlap(
    ego: Vehicle, ego_pose: Pose, other: Vehicle, other_pose: Pose, params: ShieldParams
) -> bool:
    length, width = ego.length + params.added_length, ego.width + params.added_width
    if params.circles == 0:
        return boxes_overlap(ego_pose, length, width, other_pose, other.length, other.width)
    return circles_overlap(
        ego_pose, length, width, other_pose, other.length, other.width, params.circles
    )


@kernel(inline=False)
def find_conflicts(
    waypoints: Array, present: Array, slot: int, nearby: Array, params: ShieldParams, query: Query
) -> None:
    """Check the plans of one ego against the other vehicles, which keep their speed.

    Exact shapes are compared only where bounding circles overlap. A vehicle is skipped if a circle
    around its whole forecast misses one around all plans. A tick is skipped if the two cannot have
    closed the gap that an earlier tick showed.

    Args:
        waypoints: `(points, 4)` the table of paths.
        present: `(vehicles,)` the ego's scene.
        slot: the ego's slot.
        nearby: the slots to check against.
        params: the shield's settings and scratch space.
        query: three `(plans,)` arrays. The first holds the plans. `culprit` receives the slot that
            rules each out, or −1, and `when` the tick of that conflict.
    """
    ego, (plans, culprit, when) = present[slot], query
    tabled, top_speed = _roll_out(ego, plans, params)
    horizon, farthest = tabled, 0.0
    for plan in range(len(plans) if params.full_stop else 0):
        stop_ticks = min(params.speeds[plan] / (params.tail_decel * TICK_S), _MOST_STOP_TICKS)
        horizon = max(horizon, tabled + math.ceil(stop_ticks))
    for plan in range(len(plans)):
        culprit[plan], when[plan] = -1, 0
        farthest = max(farthest, _driven(params, plan, horizon, tabled))
    length, width = ego.length + params.added_length, ego.width + params.added_width
    ego_radius = _outer_radius(length, width, params.circles)
    middle = waypoint_ahead(waypoints, ego, farthest / 2)
    for other_slot in nearby:
        other = present[other_slot]
        if params.only_obstacles and not _is_obstacle(ego, other):
            continue
        reach = ego_radius + _outer_radius(other.length, other.width, params.circles)
        reach += WAYPOINT_SPACING
        half_way = other.speed * TICK_S * horizon / 2
        x, y, _, _ = waypoint_ahead(waypoints, other, half_way)
        if (x - middle[0]) ** 2 + (y - middle[1]) ** 2 > (reach + half_way + farthest / 2) ** 2:
            continue
        if other_slot == slot or (params.ignore_followers and follows(ego, other)):
            continue
        tick, ticks_per_m = 1, 1.0 / ((top_speed + other.speed) * TICK_S)
        while tick <= horizon:
            low, high = math.inf, 0.0
            for plan in range(len(plans)):
                if culprit[plan] < 0 or (params.earliest and tick < when[plan]):
                    driven = _driven(params, plan, tick, tabled)
                    low, high = min(low, driven), max(high, driven)
            if low > high:  # every plan is decided
                break
            centre = waypoint_ahead(waypoints, ego, (low + high) / 2)
            x, y, _, _ = waypoint_ahead(waypoints, other, other.speed * TICK_S * tick)
            room = math.sqrt((x - centre[0]) ** 2 + (y - centre[1]) ** 2) - reach - (high - low) / 2
            if room > 0.0:
                tick += 1 + int(min(room * ticks_per_m, horizon))
                continue
            other_pose = pose_ahead(waypoints, other, other.speed * TICK_S * tick)
            for plan in range(len(plans)):
                is_undecided = culprit[plan] < 0 or (params.earliest and tick < when[plan])
                in_tail = tick <= plans[plan].ticks + params.tail_ticks
                if not is_undecided or not (in_tail or params.full_stop):
                    continue
                driven = _driven(params, plan, tick, tabled)
                if in_tail or driven > _driven(params, plan, tick - 1, tabled):
                    ego_pose = pose_ahead(waypoints, ego, driven)
                    counts = in_tail or _is_in_the_way(other, other_pose, ego_pose)
                    if counts and _shapes_overlap(ego, ego_pose, other, other_pose, params):
                        culprit[plan], when[plan] = other_slot, tick
            tick += 1


@kernel
def reach_of(ego: Vehicle, plans: Array, params: ShieldParams) -> tuple[float, float]:
    """How far in m and in s the plans of an ego and their tails can reach, for `near_ego`."""
    top_accel, tabled_s = max(ego.accel, 0.0), params.driven.shape[1] * TICK_S
    for one in plans:
        top_accel = max(top_accel, one.accel)
    top_speed = ego.speed + top_accel * tabled_s
    seconds = tabled_s + params.full_stop * top_speed / params.tail_decel
    return top_speed * seconds + params.added_length + params.added_width, seconds


@kernel
def find_all_conflicts(
    snapshot: SnapshotArrays, params: ShieldParams, index: SpatialIndex, query: Query
) -> None:
    """`find_conflicts` for every ego of a snapshot. The arrays of `query` are `(rows, plans)`."""
    vehicles, counts, waypoints, scenes, slots = snapshot
    plans, culprit, when = query
    for row in range(len(scenes)):
        present, slot = vehicles[scenes[row]][: counts[scenes[row]]], slots[row]
        metres, seconds = reach_of(present[slot], plans[row], params)
        nearby = index.slots[near_ego(index, snapshot, row, metres, seconds)]
        own = plans[row], culprit[row], when[row]
        find_conflicts(waypoints, present, slot, nearby, params, own)
