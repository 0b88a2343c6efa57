"""The check that a velocity plan, and emergency braking after it, stay clear of the traffic."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hrl._jit import kernel
from hrl.driving.geometry import (
    WAYPOINT_SPACING,
    Pose,
    boxes_overlap,
    circles_overlap,
    covering_radius,
)
from hrl.driving.traffic import (
    TICK_S,
    TrafficSnapshot,
    Vehicle,
    follows,
    move,
    pose_ahead,
    waypoint_ahead,
)
from hrl.errors import check_choice, check_count, check_positive, check_range
from hrl.protocols import Array


class _Settings(NamedTuple):
    """A `Shield` as its kernels read it. `circles` is 0 for boxes."""

    circles: int
    added_length: float
    added_width: float
    tail_ticks: int
    tail_decel: float
    ignore_followers: bool


@dataclass(frozen=True)
class Shield:
    """Forecasts every other vehicle at its present speed, along its path if that is known.

    Attributes:
        shape: each vehicle as one `circle` of half its diagonal, a row of `circles` that covers
            it, or its exact `box`.
        circles: how many the shape `circles` has.
        margin_long_m, margin_lat_m: room that the ego keeps at each end and at each side.
        tail_ticks, tail_decel_mps2: the emergency braking that must be clear after a plan.
        ignore_followers: leave out vehicles behind the ego's rear edge that head its way within
            45°. Braking cannot avoid them, so they would mask the options that avoid the rest.
    """

    shape: str = "box"
    circles: int = 3
    margin_long_m: float = 0.5
    margin_lat_m: float = 0.2
    tail_ticks: int = 15
    tail_decel_mps2: float = 4.0
    ignore_followers: bool = True

    def __post_init__(self) -> None:
        check_choice("shape", self.shape, ("circle", "circles", "box"))
        check_count("circles", self.circles)
        check_range("margin_long_m", self.margin_long_m, 0)
        check_range("margin_lat_m", self.margin_lat_m, 0)
        check_count("tail_ticks", self.tail_ticks, least=0)
        check_positive("tail_decel_mps2", self.tail_decel_mps2)

    def conflicts(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, *, earliest: bool = False
    ) -> tuple[Array, Array]:
        """Check plans that hold `accel` (rows, plans) in m/s² for `ticks` (rows, plans).

        Returns the slot of a vehicle that rules each plan out, or -1, and in how many ticks.
        With `earliest` that is the first conflict in time, and otherwise the first one found.
        """
        settings = _Settings(
            {"box": 0, "circle": 1, "circles": int(self.circles)}[self.shape],
            2.0 * self.margin_long_m,
            2.0 * self.margin_lat_m,
            int(self.tail_ticks),
            float(self.tail_decel_mps2),
            bool(self.ignore_followers),
        )
        culprit, when = np.full(accel.shape, -1), np.zeros(accel.shape, np.int64)
        driven = np.empty((accel.shape[1], ticks.max(initial=0) + self.tail_ticks + 1))
        accel, ticks = np.array(accel, np.float64, order="C"), np.array(ticks, np.int64, order="C")
        _check(*snapshot.arrays, settings, accel, ticks, earliest, driven, culprit, when)
        return culprit, when


@kernel
def _drive(ego: Vehicle, accel: float, ticks: int, settings: _Settings, driven: Array) -> float:
    """Fill in the distance covered after each tick of a plan and its tail; give the top speed."""
    distance, speed, top_speed = 0.0, ego.speed, ego.speed
    for tick in range(1, ticks + settings.tail_ticks + 1):
        distance, speed = move(distance, speed, accel if tick <= ticks else -settings.tail_decel)
        driven[tick], top_speed = distance, max(top_speed, speed)
    return top_speed


@kernel
def _outer_radius(length: float, width: float, circles: int) -> float:
    """How far a vehicle's shape reaches from its centre."""
    circles = max(circles, 1)
    return covering_radius(length, width, circles) + length * (0.5 - 0.5 / circles)


@kernel
def _touch(ego: Vehicle, mine: Pose, other: Vehicle, theirs: Pose, settings: _Settings) -> bool:
    length, width = ego.length + settings.added_length, ego.width + settings.added_width
    if settings.circles == 0:
        return boxes_overlap(mine, length, width, theirs, other.length, other.width)
    return circles_overlap(mine, length, width, theirs, other.length, other.width, settings.circles)


@kernel
def _next_near(
    waypoints: Array,
    ego: Vehicle,
    other: Vehicle,
    driven: Array,
    tick: int,
    last_tick: int,
    reach: float,
    closing_per_tick: float,
) -> int:
    """The first tick from `tick` on at which the centres may be within `reach`, or a later one."""
    while tick <= last_tick:
        mine = waypoint_ahead(waypoints, ego, driven[tick])
        theirs = waypoint_ahead(waypoints, other, other.speed * TICK_S * tick)
        apart = math.sqrt((mine[0] - theirs[0]) ** 2 + (mine[1] - theirs[1]) ** 2)
        room = apart - reach - WAYPOINT_SPACING
        if room <= 0.0:
            break
        # Nothing can touch before the room between them is used up, so those ticks are skipped.
        tick += 1 + int(min(room / closing_per_tick, last_tick))
    return tick


@kernel
def _first_conflict(
    waypoints: Array,
    ego: Vehicle,
    other: Vehicle,
    settings: _Settings,
    driven: Array,
    last_tick: int,
    reach: float,
    closing_per_tick: float,
) -> int:
    """The first tick up to `last_tick` at which the two overlap, or 0."""
    tick = 0
    while True:
        tick = _next_near(
            waypoints, ego, other, driven, tick + 1, last_tick, reach, closing_per_tick
        )
        if tick > last_tick:
            return 0
        mine = pose_ahead(waypoints, ego, driven[tick])
        theirs = pose_ahead(waypoints, other, other.speed * TICK_S * tick)
        if _touch(ego, mine, other, theirs, settings):
            return tick


@kernel
def _check(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    settings: _Settings,
    accel: Array,
    ticks: Array,
    earliest: bool,
    driven: Array,
    culprit: Array,
    when: Array,
) -> None:
    for row in range(len(scenes)):
        present = vehicles[scenes[row]]
        ego = present[slots[row]]
        top_speed, farthest, horizon = 1e-6, 0.0, 0
        for plan in range(accel.shape[1]):
            last_tick = ticks[row, plan] + settings.tail_ticks
            speed = _drive(ego, accel[row, plan], ticks[row, plan], settings, driven[plan])
            top_speed, horizon = max(top_speed, speed), max(horizon, last_tick)
            farthest = max(farthest, driven[plan, last_tick])
        length, width = ego.length + settings.added_length, ego.width + settings.added_width
        ego_radius = _outer_radius(length, width, settings.circles)

        for slot in range(counts[scenes[row]]):
            other = present[slot]
            if slot == slots[row] or (settings.ignore_followers and follows(ego, other)):
                continue
            reach = ego_radius + _outer_radius(other.length, other.width, settings.circles)
            bound = reach + farthest + other.speed * TICK_S * horizon
            if (other.x - ego.x) ** 2 + (other.y - ego.y) ** 2 > bound * bound:
                continue
            closing = (top_speed + other.speed) * TICK_S
            for plan in range(accel.shape[1]):
                last_tick = ticks[row, plan] + settings.tail_ticks
                if culprit[row, plan] >= 0:
                    last_tick = when[row, plan] - 1 if earliest else 0
                tick = _first_conflict(
                    waypoints, ego, other, settings, driven[plan], last_tick, reach, closing
                )
                if tick:
                    culprit[row, plan], when[row, plan] = slot, tick
