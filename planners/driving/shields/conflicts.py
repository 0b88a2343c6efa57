"""The shield's kernels: when a plan first meets another vehicle's forecast."""

import math
from typing import NamedTuple

from hrl.driving.kinematics.broad_phase import Sweep, near_ego
from hrl.driving.kinematics.geometry import (
    WAYPOINT_SPACING,
    Pose,
    boxes_overlap,
    circles_overlap,
    covering_radius,
)
from hrl.driving.kinematics.motion import follows, move, pose_ahead, waypoint_ahead
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


class Check(NamedTuple):
    """A `Shield` as its kernels take it, with scratch space for one thread.

    Attributes:
        circles: 0 for boxes.
        earliest: find each plan's first conflict in time, and not just any.
        driven: (plans, ticks) the distance that each plan has covered after each tick.
        spots: (ticks, 3) x, y and radius of a circle that holds the ego's centre under all plans.
    """

    circles: int
    added_length: float
    added_width: float
    tail_ticks: int
    tail_decel: float
    ignore_followers: bool
    earliest: bool
    driven: Array
    spots: Array


@kernel
def _drive(ego: Vehicle, accel: Array, ticks: Array, check: Check) -> tuple[int, float]:
    """Fill in `driven`. Gives the last tick of any plan's tail, and the top speed."""
    horizon, top_speed = 0, max(ego.speed, 1e-6)
    for plan in range(len(accel)):
        horizon = max(horizon, ticks[plan] + check.tail_ticks)
    for plan in range(len(accel)):
        distance, speed, held, driven = 0.0, ego.speed, accel[plan], check.driven[plan]
        for tick in range(1, ticks[plan] + 1):
            distance, speed = move(distance, speed, held)
            driven[tick] = distance
        top_speed = max(top_speed, speed)
        for tick in range(ticks[plan] + 1, horizon + 1):
            distance, speed = move(distance, speed, -check.tail_decel)
            driven[tick] = distance
    return horizon, top_speed


@kernel
def _outer_radius(length: float, width: float, circles: int) -> float:
    """How far a vehicle's shape reaches from its centre."""
    if circles <= 1:
        return covering_radius(length, width, 1)
    return covering_radius(length, width, circles) + length * (0.5 - 0.5 / circles)


@kernel
def _touch(ego: Vehicle, mine: Pose, other: Vehicle, theirs: Pose, check: Check) -> bool:
    length, width = ego.length + check.added_length, ego.width + check.added_width
    if check.circles == 0:
        return boxes_overlap(mine, length, width, theirs, other.length, other.width)
    return circles_overlap(mine, length, width, theirs, other.length, other.width, check.circles)


@kernel
def find_conflicts(
    waypoints: Array,
    present: Array,
    slot: int,
    nearby: Array,
    check: Check,
    accel: Array,
    ticks: Array,
    culprit: Array,
    when: Array,
) -> None:
    """For each plan of the ego in `slot`, a slot that rules it out, or -1, and at which tick."""
    ego, plans = present[slot], len(accel)
    horizon, top_speed = _drive(ego, accel, ticks, check)
    farthest = 0.0
    for plan in range(plans):
        culprit[plan], when[plan] = -1, 0
        farthest = max(farthest, check.driven[plan, horizon])
    length, width = ego.length + check.added_length, ego.width + check.added_width
    ego_radius = _outer_radius(length, width, check.circles)
    middle = waypoint_ahead(waypoints, ego, farthest / 2)
    for index in nearby:
        other = present[index]
        reach = ego_radius + _outer_radius(other.length, other.width, check.circles)
        reach += WAYPOINT_SPACING
        half_way = other.speed * TICK_S * horizon / 2
        x, y, _, _ = waypoint_ahead(waypoints, other, half_way)
        if (x - middle[0]) ** 2 + (y - middle[1]) ** 2 > (reach + half_way + farthest / 2) ** 2:
            continue
        if index == slot or (check.ignore_followers and follows(ego, other)):
            continue
        tick, per_metre = 1, 1.0 / ((top_speed + other.speed) * TICK_S)
        while tick <= horizon:
            low, high = math.inf, 0.0
            for plan in range(plans):
                if culprit[plan] < 0 or (check.earliest and tick < when[plan]):
                    low, high = (
                        min(low, check.driven[plan, tick]),
                        max(high, check.driven[plan, tick]),
                    )
            if low > high:
                break
            mine = waypoint_ahead(waypoints, ego, (low + high) / 2)
            x, y, _, _ = waypoint_ahead(waypoints, other, other.speed * TICK_S * tick)
            room = math.sqrt((x - mine[0]) ** 2 + (y - mine[1]) ** 2) - reach - (high - low) / 2
            if room > 0.0:
                # Nothing can touch before the room is used up, so those ticks are skipped.
                tick += 1 + int(min(room * per_metre, horizon))
                continue
            theirs = pose_ahead(waypoints, other, other.speed * TICK_S * tick)
            for plan in range(plans):
                is_open = culprit[plan] < 0 or (check.earliest and tick < when[plan])
                if is_open and tick <= ticks[plan] + check.tail_ticks:
                    mine = pose_ahead(waypoints, ego, check.driven[plan, tick])
                    if _touch(ego, mine, other, theirs, check):
                        culprit[plan], when[plan] = index, tick
            tick += 1


@kernel
def check_rows(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    check: Check,
    sweep: Sweep,
    accel: Array,
    ticks: Array,
    culprit: Array,
    when: Array,
) -> None:
    seconds = len(check.spots) * TICK_S
    for row in range(len(scenes)):
        present, slot = vehicles[scenes[row]][: counts[scenes[row]]], slots[row]
        boost = 0.0
        for one in accel[row]:
            boost = max(boost, one)
        metres = (present[slot].speed + boost * seconds) * seconds
        metres += check.added_length + check.added_width
        nearby = sweep.slots[near_ego(present, scenes, row, slot, sweep, metres, seconds)]
        plans = accel[row], ticks[row], culprit[row], when[row]
        find_conflicts(waypoints, present, slot, nearby, check, *plans)
