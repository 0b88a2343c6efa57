"""Reserving the chosen options.

Each is rolled out exactly, and checked against the reservations as they are when its turn comes.
"""

from hrl.driving.kinematics.ramps import AT_ONCE
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2
from hrl.driving.navigation.controller import (
    KEEP,
)
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.navigation.tables import RoadTables
from hrl.driving.reserving.clearance import (
    FREE,
    is_held_up,
    is_wedged,
    met_outsider,
    touched_holder,
)
from hrl.driving.reserving.records import (
    METRES,
    WAY_STEP_M,
    Course,
    Ledger,
    Reservation,
    adopt,
    retrace,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.lights import heeds_light, must_stop
from planners.driving.steering.reserving.trying import (
    AIM_COUNT,
    Choices,
    Ego,
    count_near,
    course_of,
    frame_of,
    objection,
    roll_out_aim,
    route_of,
    try_option,
    vehicle_of,
)
from planners.driving.steering.reserving.unjamming import (
    CREEPING_MPS,
    UNDER_WAY_MPS,
    finds_way_out,
    is_at_line,
    needs_way_out,
)

_EMERGENCY_MPS2 = (-4.5, -7.0, -MAX_ACCEL_MPS2)


@kernel
def _is_enough(ledger: Ledger, ego: Ego, stop: Reservation, own: Choices) -> bool:
    """Whether a stop comes before the line of a light, and before any outsider."""
    so_far = stop.path[min(ego.frame - stop.start, stop.ticks), METRES]
    if must_stop(ego.vehicle) and stop.path[stop.ticks, METRES] - so_far > ego.vehicle.light_m:
        return False
    return (
        met_outsider(ledger, ego.holder, stop, count_near(ledger, ego, stop, own), own.scratch)
        == FREE
    )


@kernel(inline=False)
def _brake(roads: RoadTables, ledger: Ledger, ego: Ego, own: Choices) -> None:
    """Go on to the stop that is held, unless there is a wedge to get out of, or an emergency."""
    held, made = ledger.held[ego.holder], own.scratch.made[0]
    if own.reserves and held.is_kept and ego.vehicle.speed < 2.0 * CREEPING_MPS:
        roll_out_aim(roads, ego, KEEP, course_of(ego, 0, own), own, made)
        is_stuck = is_wedged(ledger, ego.holder, made) or needs_way_out(ledger, ego, held, own)
        if is_stuck and not must_stop(ego.vehicle) and finds_way_out(roads, ledger, ego, own):
            adopt(made, held)
            return
    for brake in _EMERGENCY_MPS2:
        if held.is_kept and _is_enough(ledger, ego, held, own):
            return
        if roll_out_aim(roads, ego, KEEP, Course(0, 0.0, 0.0, brake, AT_ONCE), own, made):
            near = count_near(ledger, ego, made, own)
            is_free = touched_holder(ledger, ego.holder, made, near, own.scratch) == FREE
            if is_free or not held.is_kept:
                adopt(made, held)


@kernel(inline=False)
def _may_retrace(roads: RoadTables, ledger: Ledger, ego: Ego, target: int, own: Choices) -> bool:
    """Try a target along the very way that is held, which the others have kept clear."""
    held, course = ledger.held[ego.holder], course_of(ego, target, own)
    if not held.is_kept or held.lane != ego.route.lane:
        return False
    if ego.vehicle.light != 0 and not heeds_light(ego.vehicle, own.plans[0]):
        return False
    stops = retrace(roads, ego.route, ego.vehicle, course, held, ego.frame, own.scratch.made[0])
    return stops and objection(ledger, ego, own) == FREE


@kernel
def _reserve(
    roads: RoadTables, ledger: Ledger, ego: Ego, option: int, allowed: Array, own: Choices
) -> bool:
    """Reserve an option or else a slower one within the lane. Return whether it is the chosen one.

    `allowed` is `(options,)` what the user's rules allow, or empty.
    """
    aim, target = divmod(option, len(own.changes))
    step, is_chosen = 1, True
    while aim < AIM_COUNT and target >= 0:
        is_allowed = len(allowed) == 0 or allowed[aim * len(own.changes) + target]
        if is_allowed and try_option(roads, ledger, ego, aim, target, own) == FREE:
            adopt(own.scratch.made[0], ledger.held[ego.holder])
            return is_chosen
        if is_allowed and aim == KEEP and _may_retrace(roads, ledger, ego, target, own):
            adopt(own.scratch.made[0], ledger.held[ego.holder])
            return False
        if aim == KEEP:
            target, step = max(target - step, 0) if target else -1, step + 1
        aim, is_chosen = KEEP, False
    _brake(roads, ledger, ego, own)
    return is_chosen


@kernel
def _turn(roads: RoadTables, route: Route, held: Reservation) -> int:
    """Those with the right of way come first, and among equals those who have been due longest."""
    return is_at_line(roads, route) * 2**61 + held.due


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
            key = _turn(roads, route_of(snapshot, row), ledger.held[holders[row]])
            while place > 0 and own.keys[place - 1] > key:
                own.keys[place], own.order[place] = own.keys[place - 1], own.order[place - 1]
                place -= 1
            own.keys[place], own.order[place], count = key, row, count + 1
        for row in own.order[:count]:
            ego = Ego(
                vehicle_of(snapshot, row),
                route_of(snapshot, row),
                holders[row],
                frame_of(ledger, holders[row]),
            )
            is_refused[row] = not _reserve(roads, ledger, ego, options[row], allowed[row], own)
            is_busy = ego.vehicle.speed >= UNDER_WAY_MPS or must_stop(ego.vehicle)
            if is_busy or is_held_up(ledger, ego.holder, WAY_STEP_M):
                ledger.held[ego.holder].idle_since = ego.frame
        first += count
