"""What keeps a vehicle from standing for ever: idling, a parked vehicle, or a wedge."""

import math

from hrl.driving.kinematics.ramps import MAX_JERK_MPS3
from hrl.driving.navigation.controller import (
    CHANGE_LEFT,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    Tracking,
    is_offered,
)
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.tables import RoadTables, project, station_at
from hrl.driving.reserving.clearance import (
    FREE,
    LOCKS_IN,
    is_held_up,
    is_in_the_way,
    is_wedged,
    parked_ahead,
)
from hrl.driving.reserving.records import (
    Ledger,
    Reservation,
    pose_after,
    ramp_course,
    roll_out,
)
from hrl.driving.roads.road_map import LEFT, RIGHT
from hrl.runtime.compiling import kernel
from planners.driving.steering.reserving.trying import (
    AIM_COUNT,
    Choices,
    Ego,
    course_of,
    objection,
    roll_out_aim,
)

EVERY_AIM = 2**AIM_COUNT - 1
CREEPING_MPS, _SHARP_M = 1.0, 2.5  # of a way out of a wedge, and the controller's L on it
_ASIDE_M = (0.0, 0.6, -0.6, 1.3, -1.3, 2.2, -2.2, 3.5, -3.5)
UNDER_WAY_MPS, _SETTING_OFF_MPS2 = 2.0, 0.6
_PATIENCES_AT_LINE, _CLEAR_M = 6, 12.0
_YIELDS_WITHIN_M = 15.0  # of a line, a vehicle takes its turn after those who face none


@kernel(inline=False)
def aims_past(roads: RoadTables, ledger: Ledger, ego: Ego, parked: int, own: Choices) -> int:
    """A bit for each aim that leads past a parked vehicle, or else for a shift that is a start.

    A policy that has seldom met one would drive up to it, and could not steer round it from there.
    """
    aims, guide = 0, own.scratch.made[1]
    for aim in range(AIM_COUNT):
        if is_offered(ego.route, aim):
            roll_out_aim(roads, ego, aim, course_of(ego, 0, own), own, guide)
            aims |= (parked_ahead(ledger, ego.holder, guide) == FREE) << aim
    if aims:
        return aims
    other, route = ledger.held[parked], ego.route
    there = pose_after(other, 0)
    s = route.s + math.hypot(there[0] - ego.vehicle.x, there[1] - ego.vehicle.y)
    s, offset, _, _ = project(roads, route.lane, project(roads, route.lane, s, there)[0], there)
    borders, needed = station_at(roads, route.lane, s).borders, other.width / 2 + ego.vehicle.width
    left, right = borders[LEFT] - offset, offset - borders[RIGHT]
    if max(left, right) < needed:
        return EVERY_AIM
    return 1 << (SHIFT_LEFT if left > right else SHIFT_RIGHT)


@kernel
def _must_clear_off(ledger: Ledger, ego: Ego, own: Choices) -> bool:
    """Whether a vehicle has long been in another's way, though its own is clear."""
    has_idled = ego.frame - ledger.held[ego.holder].idle_since > 2 * own.patience
    is_free = has_idled and not is_held_up(ledger, ego.holder, _CLEAR_M)
    return is_free and is_in_the_way(ledger, ego.holder)


@kernel
def needs_way_out(ledger: Ledger, ego: Ego, held: Reservation, own: Choices) -> bool:
    return is_wedged(ledger, ego.holder, held) or _must_clear_off(ledger, ego, own)


@kernel(inline=False)
def finds_way_out(roads: RoadTables, ledger: Ledger, ego: Ego, own: Choices) -> bool:
    """Try to creep round a vehicle with which the ego is wedged, by steering sharply.

    It may leave its lane for that, but not the road. One that must clear off takes in the end any
    way that touches nobody. What it finds is the first being tried.
    """
    vehicle, route, made = ego.vehicle, ego.route, own.scratch.made[0]
    edges = station_at(roads, route.lane, route.s + 3.0).edges
    ticks = own.ticks - ego.frame % own.ticks
    course = ramp_course(vehicle.speed, ticks, CREEPING_MPS - vehicle.speed, MAX_JERK_MPS3 / 2)
    for is_last_resort in range(1 + _must_clear_off(ledger, ego, own)):
        for aside in _ASIDE_M:
            if not edges[RIGHT] < route.offset + aside < edges[LEFT]:
                continue
            sharply = Tracking(CHANGE_LEFT, route.offset + aside, _SHARP_M, _SHARP_M / 10)
            roll_out(roads, route, vehicle, course, sharply, ego.frame, made)
            if is_last_resort or not is_wedged(ledger, ego.holder, made):
                found = objection(ledger, ego, own)
                if found == FREE or (is_last_resort and found == LOCKS_IN):
                    return True
    return False


@kernel
def is_at_line(roads: RoadTables, route: Route) -> bool:
    return station_at(roads, route.lane, route.s).stop_s - route.s < _YIELDS_WITHIN_M


@kernel
def least_target(roads: RoadTables, ego: Ego, held: Reservation, own: Choices) -> int:
    """The lowest with which a vehicle sets off, if it has idled for too long, and else 0.

    A policy that has not met such a scene in training could otherwise stand there for ever.
    """
    patience = own.patience * (_PATIENCES_AT_LINE if is_at_line(roads, ego.route) else 1)
    if ego.frame - held.idle_since <= patience or ego.vehicle.speed >= UNDER_WAY_MPS:
        return 0
    needed, target = _SETTING_OFF_MPS2 - ego.vehicle.accel, 0
    while target < len(own.changes) - 1 and own.changes[target] < needed:
        target += 1
    return target
