"""The kernels of `TrafficPlanner`: which options a vehicle could reserve, and reserving them.

A mask is made from sketches, for all vehicles at once. Nothing is promised on its word. Each choice
is rolled out exactly, and checked against the reservations as they are when its turn comes.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.ramps import AT_ONCE, MAX_JERK_MPS3, within_envelope
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, Vehicle
from hrl.driving.navigation.controller import (
    AIMS,
    CHANGE_LEFT,
    KEEP,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    Tracking,
    is_offered,
    tracking_for,
)
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.navigation.tables import RoadTables, project, station_at
from hrl.driving.reserving.clearance import (
    FREE,
    LOCKS_IN,
    Scratch,
    find_near,
    is_held_up,
    is_in_the_way,
    is_wedged,
    met_outsider,
    objector,
    parked_ahead,
    touched_holder,
)
from hrl.driving.reserving.records import (
    METRES,
    WAY_STEP_M,
    Course,
    Ledger,
    Reservation,
    adopt,
    pose_after,
    ramp_course,
    roll_out,
    sketch,
)
from hrl.driving.roads.road_map import LEFT, RIGHT
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import PLAN, set_ramp
from planners.driving.shields.lights import heeds_light, must_stop

AT_LIGHT, TOO_FAST, NOT_OFFERED = -3, -4, -5  # beside those of `objector`
_AIMS, _EVERY_AIM = len(AIMS), 2 ** len(AIMS) - 1
_EMERGENCY_MPS2 = (-4.5, -7.0, -MAX_ACCEL_MPS2)
_CREEPING_MPS, _SHARP_M = 1.0, 2.5  # of a way out of a wedge, and the controller's L on it
_ASIDE_M = (0.0, 0.6, -0.6, 1.3, -1.3, 2.2, -2.2, 3.5, -3.5)
_UNDER_WAY_MPS, _SETTING_OFF_MPS2 = 2.0, 0.6
_PATIENCES_AT_LINE, _CLEAR_M = 6, 12.0
_YIELDS_WITHIN_M = 15.0  # of a line, a vehicle takes its turn after those who face none


class Choices(NamedTuple):
    """A `TrafficPlanner`'s options as kernels take them, with room for one thread.

    Attributes:
        changes: `(targets,)` m/s², rising.
        ticks: the vehicles decide at each frame that is a multiple of this.
        shift: how many metres a shift aims to the side.
        reserves: whether an option has to keep clear of the others' reservations.
        patience: for how many ticks a vehicle that is not held up may stand or creep.
        plans: `(1,)` room for a `PLAN`.
        order: `(slots,)` room for the rows of one scene, and `keys` for what they are sorted by.
    """

    changes: Array
    ticks: int
    shift: float
    reserves: bool
    patience: float
    plans: Array
    order: Array
    keys: Array
    scratch: Scratch

    @classmethod
    def of(cls, settings: tuple[Array, int, float, bool, float], ledger: Ledger) -> "Choices":
        plans, (order, keys) = np.zeros(1, PLAN), np.zeros((2, ledger.holders.shape[1]), np.int64)
        return cls(*settings, plans, order, keys, Scratch.of(ledger))


class _Ego(NamedTuple):
    vehicle: Vehicle
    route: Route
    holder: int
    frame: int


@kernel
def _vehicle(snapshot: SteeringArrays, row: int) -> Vehicle:
    vehicles, _, _, scenes, slots = snapshot[0]
    return vehicles[scenes[row], slots[row]]


@kernel
def _route(snapshot: SteeringArrays, row: int) -> Route:
    return snapshot[2][snapshot[4][row]]


@kernel
def _frame(ledger: Ledger, holder: int) -> int:
    return ledger.frames[holder // ledger.seats]


@kernel
def _course(ego: _Ego, target: int, own: Choices) -> Course:
    """That of an option, whose ramp is left in `plans`. A newcomer's is cut short."""
    plan, now = own.plans[0], ego.vehicle.accel
    set_ramp(plan, now, within_envelope(now) + own.changes[target], own.ticks)
    ticks = own.ticks - ego.frame % own.ticks
    return ramp_course(ego.vehicle.speed, ticks, plan.accel, plan.jerk)


@kernel
def _roll_out(
    roads: RoadTables, ego: _Ego, aim: int, course: Course, own: Choices, out: Reservation
) -> bool:
    tracking = tracking_for(roads, ego.route, ego.vehicle.speed, aim, own.shift, True)
    return roll_out(roads, ego.route, ego.vehicle, course, tracking, ego.frame, out)


@kernel
def _near(ledger: Ledger, ego: _Ego, made: Reservation, own: Choices) -> int:
    metres = made.path[made.ticks, METRES]
    return find_near(ledger, ego.holder, pose_of(ego.vehicle), metres, own.scratch)


@kernel
def _objector(ledger: Ledger, ego: _Ego, own: Choices) -> int:
    """What speaks against the first of the reservations that are being tried, or `FREE`."""
    if not own.reserves:
        return FREE
    made = own.scratch.made[0]
    return objector(ledger, ego.holder, made, _near(ledger, ego, made, own), own.scratch)


@kernel(inline=False)
def _open_targets(ledger: Ledger, ego: _Ego, guide: Reservation, own: Choices) -> int:
    """How many targets, from the lowest on, look free along a guide's curve, by bisection."""
    low, high, target = 0, len(own.changes), len(own.changes) - 1
    made, near = own.scratch.made[0], -1
    while low < high:
        course = _course(ego, target, own)
        is_free = ego.vehicle.light == 0 or heeds_light(ego.vehicle, own.plans[0])
        is_free = is_free and sketch(guide, ego.route, ego.vehicle, course, ego.frame, made)
        if is_free and own.reserves:
            near = _near(ledger, ego, made, own) if near < 0 else near
            is_free = objector(ledger, ego.holder, made, near, own.scratch) == FREE
        low, high = (target + 1, high) if is_free else (low, target)
        target = (low + high) // 2
    return low


@kernel(inline=False)
def _aims_past(roads: RoadTables, ledger: Ledger, ego: _Ego, parked: int, own: Choices) -> int:
    """A bit for each aim that leads past a parked vehicle, or else for a shift that is a start.

    A policy that has seldom met one would drive up to it, and could not steer round it from there.
    """
    aims, guide = 0, own.scratch.made[1]
    for aim in range(_AIMS):
        if is_offered(ego.route, aim):
            _roll_out(roads, ego, aim, _course(ego, 0, own), own, guide)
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
        return _EVERY_AIM
    return 1 << (SHIFT_LEFT if left > right else SHIFT_RIGHT)


@kernel
def _must_clear_off(ledger: Ledger, ego: _Ego, own: Choices) -> bool:
    """Whether a vehicle has long been in another's way, though its own is clear."""
    has_idled = ego.frame - ledger.held[ego.holder].idle_since > 2 * own.patience
    is_free = has_idled and not is_held_up(ledger, ego.holder, _CLEAR_M)
    return is_free and is_in_the_way(ledger, ego.holder)


@kernel
def _is_stuck(ledger: Ledger, ego: _Ego, held: Reservation, own: Choices) -> bool:
    return is_wedged(ledger, ego.holder, held) or _must_clear_off(ledger, ego, own)


@kernel(inline=False)
def _finds_way_out(roads: RoadTables, ledger: Ledger, ego: _Ego, own: Choices) -> bool:
    """Try to creep round a vehicle with which the ego is wedged, by steering sharply.

    It may leave its lane for that, but not the road. One that must clear off takes in the end any
    way that touches nobody. What it finds is the first being tried.
    """
    vehicle, route, made = ego.vehicle, ego.route, own.scratch.made[0]
    edges = station_at(roads, route.lane, route.s + 3.0).edges
    ticks = own.ticks - ego.frame % own.ticks
    course = ramp_course(vehicle.speed, ticks, _CREEPING_MPS - vehicle.speed, MAX_JERK_MPS3 / 2)
    for is_last_resort in range(1 + _must_clear_off(ledger, ego, own)):
        for aside in _ASIDE_M:
            if not edges[RIGHT] < route.offset + aside < edges[LEFT]:
                continue
            sharply = Tracking(CHANGE_LEFT, route.offset + aside, _SHARP_M, _SHARP_M / 10)
            roll_out(roads, route, vehicle, course, sharply, ego.frame, made)
            if is_last_resort or not is_wedged(ledger, ego.holder, made):
                found = _objector(ledger, ego, own)
                if found == FREE or (is_last_resort and found == LOCKS_IN):
                    return True
    return False


@kernel
def _is_at_line(roads: RoadTables, route: Route) -> bool:
    return station_at(roads, route.lane, route.s).stop_s - route.s < _YIELDS_WITHIN_M


@kernel
def _least_target(roads: RoadTables, ego: _Ego, held: Reservation, own: Choices) -> int:
    """The lowest with which a vehicle sets off, if it has idled for too long, and else 0.

    A policy that has not met such a scene in training could otherwise stand there for ever.
    """
    patience = own.patience * (_PATIENCES_AT_LINE if _is_at_line(roads, ego.route) else 1)
    if ego.frame - held.idle_since <= patience or ego.vehicle.speed >= _UNDER_WAY_MPS:
        return 0
    needed, target = _SETTING_OFF_MPS2 - ego.vehicle.accel, 0
    while target < len(own.changes) - 1 and own.changes[target] < needed:
        target += 1
    return target


@kernel
def find_masks(
    snapshot: SteeringArrays, ledger: Ledger, holders: Array, own: Choices, masks: Array
) -> None:
    """Fill `masks`, `(rows, options)` zeros.

    The aims within the lane are judged along the curve that the vehicle holds, unless it cannot
    move on that. A shift could then free it.
    """
    roads, targets, guide = snapshot[1], len(own.changes), own.scratch.made[1]
    for row in range(len(holders)):
        ego = _Ego(
            _vehicle(snapshot, row),
            _route(snapshot, row),
            holders[row],
            _frame(ledger, holders[row]),
        )
        held, shared = ledger.held[ego.holder], -1
        if held.is_kept and held.lane == ego.route.lane:
            shared = _open_targets(ledger, ego, held, own)
            is_stuck = shared < targets and own.changes[shared] <= own.changes[targets // 2 + 1]
            shared = -1 if is_stuck and ego.vehicle.speed == 0.0 else shared
        is_slow = own.reserves and held.is_kept and ego.vehicle.speed < _CREEPING_MPS
        if (
            is_slow
            and _is_stuck(ledger, ego, held, own)
            and _finds_way_out(roads, ledger, ego, own)
        ):
            continue  # only the fallback, which takes that way
        aims, parked = _EVERY_AIM, parked_ahead(ledger, ego.holder, held)
        if parked != FREE and own.reserves:
            aims, shared = _aims_past(roads, ledger, ego, parked, own), -1
        least, most = _least_target(roads, ego, held, own), 0
        for aim in range(_AIMS):
            count = shared if SHIFT_RIGHT <= aim <= SHIFT_LEFT else -1
            if count < 0 and aims >> aim & 1 and is_offered(ego.route, aim):
                _roll_out(roads, ego, aim, _course(ego, 0, own), own, guide)
                count = _open_targets(ledger, ego, guide, own)
            for target in range(count):
                masks[row, aim * targets + target] = True
            most = max(most, count)
        for target in range(min(least, most - 1)):
            for aim in range(_AIMS):
                masks[row, aim * targets + target] = False


@kernel(inline=False)
def _try(roads: RoadTables, ledger: Ledger, ego: _Ego, aim: int, target: int, own: Choices) -> int:
    """Roll an option out, and return what speaks against it, or `FREE`."""
    course = _course(ego, target, own)
    if not is_offered(ego.route, aim):
        return NOT_OFFERED
    if ego.vehicle.light != 0 and not heeds_light(ego.vehicle, own.plans[0]):
        return AT_LIGHT
    if not _roll_out(roads, ego, aim, course, own, own.scratch.made[0]):
        return TOO_FAST
    return _objector(ledger, ego, own)


@kernel
def find_objectors(
    snapshot: SteeringArrays, ledger: Ledger, holders: Array, own: Choices, found: Array
) -> None:
    """Fill `found`, `(aims, targets)`, with what speaks against each option of the first ego."""
    ego = _Ego(_vehicle(snapshot, 0), _route(snapshot, 0), holders[0], _frame(ledger, holders[0]))
    for aim in range(_AIMS):
        for target in range(len(own.changes)):
            found[aim, target] = _try(snapshot[1], ledger, ego, aim, target, own)


@kernel
def _is_enough(ledger: Ledger, ego: _Ego, stop: Reservation, own: Choices) -> bool:
    """Whether a stop comes before the line of a light, and before any outsider."""
    so_far = stop.path[min(ego.frame - stop.start, stop.ticks), METRES]
    if must_stop(ego.vehicle) and stop.path[stop.ticks, METRES] - so_far > ego.vehicle.light_m:
        return False
    return (
        met_outsider(ledger, ego.holder, stop, _near(ledger, ego, stop, own), own.scratch) == FREE
    )


@kernel(inline=False)
def _brake(roads: RoadTables, ledger: Ledger, ego: _Ego, own: Choices) -> None:
    """Go on to the stop that is held, unless there is a wedge to get out of, or an emergency."""
    held, made = ledger.held[ego.holder], own.scratch.made[0]
    if own.reserves and held.is_kept and ego.vehicle.speed < 2.0 * _CREEPING_MPS:
        _roll_out(roads, ego, KEEP, _course(ego, 0, own), own, made)
        is_stuck = is_wedged(ledger, ego.holder, made) or _is_stuck(ledger, ego, held, own)
        if is_stuck and not must_stop(ego.vehicle) and _finds_way_out(roads, ledger, ego, own):
            adopt(made, held)
            return
    for brake in _EMERGENCY_MPS2:
        if held.is_kept and _is_enough(ledger, ego, held, own):
            return
        if _roll_out(roads, ego, KEEP, Course(0, 0.0, 0.0, brake, AT_ONCE), own, made):
            near = _near(ledger, ego, made, own)
            is_free = touched_holder(ledger, ego.holder, made, near, own.scratch) == FREE
            if is_free or not held.is_kept:
                adopt(made, held)


@kernel
def _reserve(
    roads: RoadTables, ledger: Ledger, ego: _Ego, option: int, allowed: Array, own: Choices
) -> bool:
    """Reserve an option or else a slower one within the lane. Return whether it is the chosen one.

    `allowed` is `(options,)` what the user's rules allow, or empty.
    """
    aim, target = divmod(option, len(own.changes))
    step, is_chosen = 1, True
    while aim < _AIMS and target >= 0:
        is_allowed = len(allowed) == 0 or allowed[aim * len(own.changes) + target]
        if is_allowed and _try(roads, ledger, ego, aim, target, own) == FREE:
            adopt(own.scratch.made[0], ledger.held[ego.holder])
            return is_chosen
        if aim == KEEP:
            target, step = max(target - step, 0) if target else -1, step + 1
        aim, is_chosen = KEEP, False
    _brake(roads, ledger, ego, own)
    return is_chosen


@kernel
def _turn(roads: RoadTables, route: Route, held: Reservation) -> int:
    """Those with the right of way come first, and among equals those who have been due longest."""
    return _is_at_line(roads, route) * 2**61 + held.due


@kernel
def reserve_all(
    snapshot: SteeringArrays,
    ledger: Ledger,
    holders: Array,
    choices: tuple[Array, Array],
    own: Choices,
    is_refused: Array,
) -> None:
    """Reserve each row's option, one vehicle of a scene after another.

    `choices` is the `(rows,)` options, and `(rows, options)` or `(rows, 0)` what rules allow.
    """
    (options, allowed), roads, first = choices, snapshot[1], 0
    while first < len(holders):
        scene, count = holders[first] // ledger.seats, 0
        while first + count < len(holders) and holders[first + count] // ledger.seats == scene:
            row, place = first + count, count
            key = _turn(roads, _route(snapshot, row), ledger.held[holders[row]])
            while place > 0 and own.keys[place - 1] > key:
                own.keys[place], own.order[place] = own.keys[place - 1], own.order[place - 1]
                place -= 1
            own.keys[place], own.order[place], count = key, row, count + 1
        for row in own.order[:count]:
            ego = _Ego(
                _vehicle(snapshot, row),
                _route(snapshot, row),
                holders[row],
                _frame(ledger, holders[row]),
            )
            is_refused[row] = not _reserve(roads, ledger, ego, options[row], allowed[row], own)
            is_busy = ego.vehicle.speed >= _UNDER_WAY_MPS or must_stop(ego.vehicle)
            if is_busy or is_held_up(ledger, ego.holder, WAY_STEP_M):
                ledger.held[ego.holder].idle_since = ego.frame
        first += count
