"""Which options look free.

A mask is made from sketches, for all vehicles at once. Nothing is promised on its word.
"""

from hrl.driving.navigation.controller import (
    SHIFT_LEFT,
    SHIFT_RIGHT,
    is_offered,
)
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.reserving.clearance import (
    FREE,
    objector,
    parked_ahead,
)
from hrl.driving.reserving.records import (
    Ledger,
    Reservation,
    sketch,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.lights import heeds_light
from planners.driving.steering.reserving.trying import (
    AIM_COUNT,
    Choices,
    Ego,
    count_near,
    course_of,
    frame_of,
    roll_out_aim,
    route_of,
    vehicle_of,
)
from planners.driving.steering.reserving.unjamming import (
    CREEPING_MPS,
    EVERY_AIM,
    aims_past,
    finds_way_out,
    least_target,
    needs_way_out,
)


@kernel(inline=False)
def _open_targets(ledger: Ledger, ego: Ego, guide: Reservation, own: Choices) -> int:
    """How many targets, from the lowest on, look free along a guide's curve, by bisection."""
    low, high, target = 0, len(own.changes), len(own.changes) - 1
    made, near = own.scratch.made[0], -1
    while low < high:
        course = course_of(ego, target, own)
        is_free = ego.vehicle.light == 0 or heeds_light(ego.vehicle, own.plans[0])
        is_free = is_free and sketch(guide, ego.route, ego.vehicle, course, ego.frame, made)
        if is_free and own.reserves:
            near = count_near(ledger, ego, made, own) if near < 0 else near
            is_free = objector(ledger, ego.holder, made, near, own.scratch) == FREE
        low, high = (target + 1, high) if is_free else (low, target)
        target = (low + high) // 2
    return low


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
        ego = Ego(
            vehicle_of(snapshot, row),
            route_of(snapshot, row),
            holders[row],
            frame_of(ledger, holders[row]),
        )
        held, shared = ledger.held[ego.holder], -1
        if held.is_kept and held.lane == ego.route.lane:
            shared = _open_targets(ledger, ego, held, own)
            is_stuck = shared < targets and own.changes[shared] <= own.changes[targets // 2 + 1]
            shared = -1 if is_stuck and ego.vehicle.speed == 0.0 else shared
        is_slow = own.reserves and held.is_kept and ego.vehicle.speed < CREEPING_MPS
        if (
            is_slow
            and needs_way_out(ledger, ego, held, own)
            and finds_way_out(roads, ledger, ego, own)
        ):
            continue  # only the fallback, which takes that way
        aims, parked = EVERY_AIM, parked_ahead(ledger, ego.holder, held)
        if parked != FREE and own.reserves:
            aims, shared = aims_past(roads, ledger, ego, parked, own), -1
        least, most = least_target(roads, ego, held, own), 0
        for aim in range(AIM_COUNT):
            count = shared if SHIFT_RIGHT <= aim <= SHIFT_LEFT else -1
            if count < 0 and aims >> aim & 1 and is_offered(ego.route, aim):
                roll_out_aim(roads, ego, aim, course_of(ego, 0, own), own, guide)
                count = _open_targets(ledger, ego, guide, own)
            for target in range(count):
                masks[row, aim * targets + target] = True
            most = max(most, count)
        for target in range(min(least, most - 1)):
            for aim in range(AIM_COUNT):
                masks[row, aim * targets + target] = False
