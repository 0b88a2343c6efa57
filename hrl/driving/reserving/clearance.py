"""Whether a vehicle may hold a reservation: it must touch no other, and lock nobody in.

Only `find_near` and `touched_holder` belong to the proof that vehicles never overlap. The rest
keeps them moving, and away from outsiders.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.geometry import Pose, boxes_overlap, to_frame
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2
from hrl.driving.reserving.records import (
    METRES,
    RESERVATION,
    SPEED,
    WAY_STEP_M,
    Ledger,
    Reservation,
    pose_after,
    way_pose,
)
from hrl.driving.simulator.levels import are_apart
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

ADDED_LENGTH_M, ADDED_WIDTH_M = 0.5, 0.1  # to each box, so two keep this far apart
_SPARE_WIDTH_M = 0.7  # that a vehicle leaves beside another's way, since a way is only meant
_OUTSIDER_WIDTH_M = 0.3  # and to that of an outsider
_PASSING_WIDTH_M = 0.3  # and beside a parked one
_ADDED_REACH_M = math.hypot(ADDED_LENGTH_M, ADDED_WIDTH_M + _OUTSIDER_WIDTH_M)  # to two radii
_MOST_SWING_M = 1.0
_LEAST_SLACK_M = 20.0  # in a circle of vehicles, each of which waits for the next
_WEDGED_M = 6.0
_SAME_PLACE_M = 1e-3
_SAME_WAY_COS = math.sqrt(0.5)
FREE, LOCKS_IN = -1, -2  # `objector` gives one of these, or an agent


class Scratch(NamedTuple):
    """Room for the kernels of one thread.

    Attributes:
        made: `(2,)` reservations that are being tried.
        near: `(slots,)` the agents whose reservations may matter to the one that is asking.
        heeded: `(slots,)` for each outsider among those, whether its presumed motion counts.
        slack: `(slots,)` m, and `due`, `(slots,)` booleans, for the search for a circle.
    """

    made: Array
    near: Array
    heeded: Array
    slack: Array
    due: Array

    @classmethod
    def of(cls, ledger: Ledger) -> "Scratch":
        slots = ledger.holders.shape[1]
        near, (heeded, due) = np.zeros(slots, np.int64), np.zeros((2, slots), bool)
        return cls(np.zeros(2, RESERVATION), near, heeded, np.zeros(slots), due)


@kernel
def _overlap(a: Reservation, at: Pose, b: Reservation, bt: Pose, wider_m: float) -> bool:
    """Whether their enlarged boxes overlap in these poses, if the first is wider still."""
    wider_m += ADDED_WIDTH_M + (0.0 if b.is_kept else _OUTSIDER_WIDTH_M)
    a_length, b_length = a.length + ADDED_LENGTH_M, b.length + ADDED_LENGTH_M
    return boxes_overlap(at, a_length, a.width + wider_m, bt, b_length, b.width + ADDED_WIDTH_M)


@kernel
def _distance(a: Pose, x: float, y: float) -> float:
    return math.sqrt((a[0] - x) ** 2 + (a[1] - y) ** 2)


@kernel(inline=False)
def touches(a: Reservation, b: Reservation, frame: int) -> bool:
    """Whether the boxes of two reservations overlap at any frame from this one on.

    After the last tick of both nothing changes. A tick is skipped only if the two cannot have
    closed the gap that an earlier one showed.
    """
    reach = a.radius + b.radius + _ADDED_REACH_M
    between = (a.swept[0] - b.swept[0]) ** 2 + (a.swept[1] - b.swept[1]) ** 2
    if between > (reach + a.swept[2] + b.swept[2]) ** 2:
        return False
    last = max(a.start + a.ticks, b.start + b.ticks, frame)
    ticks_per_m = 1.0 / (a.step_m + b.step_m + 1e-6)
    while frame <= last:
        at, bt = pose_after(a, frame - a.start), pose_after(b, frame - b.start)
        room = _distance(at, bt[0], bt[1]) - reach
        if room <= 0.0 and _overlap(a, at, b, bt, 0.0):
            return True
        frame += 1 + int(max(room, 0.0) * ticks_per_m)
    return False


@kernel(inline=False)
def _reaches_soonest(own: Reservation, outsider: Reservation, frame: int) -> bool:
    """Whether a reservation runs into an outsider that brakes fully now."""
    there = outsider.soonest[0], outsider.soonest[1], outsider.soonest[2], outsider.soonest[3]
    if outsider.ticks and follows(own, outsider, frame):
        return False
    for tick in range(frame - own.start + 1, own.ticks + 1):
        at, before = pose_after(own, tick), pose_after(own, tick - 1)
        is_nearer = _distance(at, there[0], there[1]) < _distance(before, there[0], there[1])
        if is_nearer and _overlap(own, at, outsider, there, 0.0):
            return True
    return False


@kernel
def follows(own: Reservation, other: Reservation, frame: int) -> bool:
    """Whether the other is behind the vehicle, in its track, and heads its way.

    On one arc, the line between the two has the mean of their headings.
    """
    at, bt = pose_after(own, frame - own.start), pose_after(other, frame - other.start)
    if at[2] * bt[2] + at[3] * bt[3] <= _SAME_WAY_COS:
        return False
    cos, sin = at[2] + bt[2], at[3] + bt[3]
    forward, left = to_frame((0.0, 0.0, cos, sin), bt[0] - at[0], bt[1] - at[1])
    return forward < 0.0 and abs(left) < 0.5 * (own.width + other.width) * math.hypot(cos, sin)


@kernel(inline=False)
def _is_too_late(own: Reservation, outsider: Reservation, frame: int) -> bool:
    """Whether a vehicle is in an outsider's way, and would be so after full braking too."""
    if not touches(own, outsider, frame):
        return False
    tick = min(frame - own.start, own.ticks)
    stop_m = own.path[tick, METRES] + own.path[tick, SPEED] ** 2 / (2.0 * MAX_ACCEL_MPS2)
    while tick < own.ticks and own.path[tick, METRES] < stop_m:
        tick += 1
    for theirs in range(outsider.ticks + 1):
        if _overlap(own, pose_after(own, tick), outsider, pose_after(outsider, theirs), 0.0):
            return True
    return False


@kernel(inline=False)
def _metres_to(own: Reservation, other: Reservation, spare_m: float) -> float:
    """How far a vehicle could go on its way before it meets the other's stop, or infinity.

    Between two points of a bend its corners swing out, so each box is widened on the outer side.
    """
    there, point = pose_after(other, other.ticks), 0
    reach = own.radius + other.radius + _ADDED_REACH_M + 0.5 * spare_m + _MOST_SWING_M
    if own.way_points:
        middle = way_pose(own, own.way_points // 2)
        bound = reach + (own.way_points // 2 + 1) * WAY_STEP_M
        if (middle[0] - there[0]) ** 2 + (middle[1] - there[1]) ** 2 > bound**2:
            return math.inf
    while point < own.way_points:
        x, y, cos, sin = at = way_pose(own, point - 1) if point else pose_after(own, own.ticks)
        room = _distance(at, there[0], there[1]) - reach
        if room <= 0.0:
            after = way_pose(own, point)
            swing = 0.25 * own.length * (cos * after[3] - sin * after[2])
            swing = min(max(swing, -_MOST_SWING_M), _MOST_SWING_M)
            at = x + 0.5 * swing * sin, y - 0.5 * swing * cos, cos, sin
            if _overlap(own, at, other, there, abs(swing) + spare_m):
                return point * WAY_STEP_M
        point += 1 + int(max(room, 0.0) / WAY_STEP_M)
    return math.inf


@kernel
def _waits_for(own: Reservation, other: Reservation) -> bool:
    return _metres_to(own, other, 0.0) < math.inf


@kernel
def _slack_to(own: Reservation, other: Reservation, spare_m: float) -> float:
    """`_metres_to`, as far as those help a queue. Before a crossing vehicle they do not."""
    metres = _metres_to(own, other, spare_m)
    if metres == math.inf:
        return metres
    at, there = way_pose(own, int(metres / WAY_STEP_M)), pose_after(other, other.ticks)
    return metres if at[2] * there[2] + at[3] * there[3] > _SAME_WAY_COS else 0.0


@kernel(inline=False)
def is_wedged(ledger: Ledger, holder: int, made: Reservation) -> bool:
    """Whether a reservation's way soon meets a vehicle that waits for it in turn."""
    scene = holder // ledger.seats
    for number in ledger.holders[scene][: ledger.counts[scene]]:
        other = ledger.held[number]
        is_close = number != holder and _metres_to(made, other, 0.0) <= _WEDGED_M
        if is_close and _metres_to(other, made, _SPARE_WIDTH_M) <= _WEDGED_M:
            return not are_apart(ledger.apart, ledger.held[holder].track, other.track)
    return False


@kernel
def _queues_behind(own: Reservation, other: Reservation) -> bool:
    """Whether a vehicle will stand behind another, and head its way."""
    at, there = pose_after(own, own.ticks), pose_after(other, other.ticks)
    forward, left = to_frame(there, at[0] - there[0], at[1] - there[1])
    return forward < -abs(left) and at[2] * there[2] + at[3] * there[3] > _SAME_WAY_COS


@kernel(inline=False)
def is_in_the_way(ledger: Ledger, holder: int) -> bool:
    """Whether a vehicle is waited for by a near one that does not merely queue behind it."""
    scene, held = holder // ledger.seats, ledger.held[holder]
    for number in ledger.holders[scene][: ledger.counts[scene]]:
        other = ledger.held[number]
        is_close = number != holder and _metres_to(other, held, _SPARE_WIDTH_M) <= _WEDGED_M
        is_level = not are_apart(ledger.apart, held.track, other.track)
        if is_close and is_level and not _queues_behind(other, held):
            return True
    return False


@kernel(inline=False)
def is_held_up(ledger: Ledger, holder: int, metres: float) -> bool:
    """Whether another will stand within so many metres of a vehicle's way."""
    scene, held = holder // ledger.seats, ledger.held[holder]
    for number in ledger.holders[scene][: ledger.counts[scene]]:
        other = ledger.held[number]
        is_close = number != holder and _metres_to(held, other, 0.0) <= metres
        if is_close and not are_apart(ledger.apart, held.track, other.track):
            return True
    return False


@kernel(inline=False)
def parked_ahead(ledger: Ledger, holder: int, made: Reservation) -> int:
    """The first outsider on a reservation's way that is not about to go on, or `FREE`."""
    scene, found, least = holder // ledger.seats, FREE, math.inf
    for number in ledger.holders[scene][: ledger.counts[scene]]:
        other = ledger.held[number]
        is_parked = not other.is_kept and other.ticks == 0 and other.way_points == 0
        if is_parked and not are_apart(ledger.apart, ledger.held[holder].track, other.track):
            metres = _metres_to(made, other, _PASSING_WIDTH_M)
            found, least = (number, metres) if metres < least else (found, least)
    return found


@kernel(inline=False)
def _closes_circle(
    ledger: Ledger,
    holder: int,
    made: Reservation,
    held: Reservation,
    own: Scratch,
    waits_anew: bool,
) -> bool:
    """Whether `made` waits, through others and with little slack, for one that it newly blocks.

    With `waits_anew`, whether it newly waits for one who waits, through others, for it.
    """
    spare_m = 0.0 if waits_anew else _SPARE_WIDTH_M
    holders = ledger.holders[holder // ledger.seats][: ledger.counts[holder // ledger.seats]]
    for place, number in enumerate(holders):
        is_self = number == holder
        own.slack[place] = math.inf if is_self else _slack_to(made, ledger.held[number], spare_m)
        if waits_anew and own.slack[place] < math.inf and _waits_for(held, ledger.held[number]):
            own.slack[place] = math.inf
        own.due[place] = own.slack[place] < _LEAST_SLACK_M
    place = 0
    while place < len(holders):
        if not own.due[place]:
            place += 1
            continue
        one, slack, own.due[place] = ledger.held[holders[place]], own.slack[place], False
        is_tight = slack + _slack_to(one, made, spare_m) < _LEAST_SLACK_M
        if is_tight and (waits_anew or not (held.is_kept and _waits_for(one, held))):
            return True
        for after, number in enumerate(holders):
            if after != place and number != holder and slack < own.slack[after]:
                total = slack + _slack_to(one, ledger.held[number], spare_m)
                if total < min(own.slack[after], _LEAST_SLACK_M):
                    own.slack[after], own.due[after] = total, True
        place = 0
    return False


@kernel(inline=False)
def _locks_in(ledger: Ledger, holder: int, made: Reservation, near: int, own: Scratch) -> bool:
    """Whether a reservation would newly make vehicles wait for one another in a circle.

    A vehicle waits for another if its way leads through the place where that one will stand.
    """
    held, blocks_anew, is_crossed = ledger.held[holder], False, False
    was = pose_after(held, held.ticks)
    stays = held.is_kept and _distance(pose_after(made, made.ticks), was[0], was[1]) < _SAME_PLACE_M
    for number in own.near[:near]:
        other = ledger.held[number]
        if _metres_to(other, made, _SPARE_WIDTH_M) < math.inf:
            has_blocked = stays or (held.is_kept and _waits_for(other, held))
            if _waits_for(made, other) and not (has_blocked and _waits_for(held, other)):
                return True
            blocks_anew |= not has_blocked
            is_crossed = is_crossed or (has_blocked and not _queues_behind(other, made))
    if blocks_anew and _closes_circle(ledger, holder, made, held, own, False):
        return True
    return is_crossed and _closes_circle(ledger, holder, made, held, own, True)


@kernel(inline=False)
def find_near(ledger: Ledger, holder: int, at: Pose, metres: float, own: Scratch) -> int:
    """Fill in the `near` and `heeded` of one that goes so far from a pose. Return how many.

    An outsider's motion is not heeded if it follows, or if it is too late to stop before it.
    """
    scene, held, count = holder // ledger.seats, ledger.held[holder], 0
    frame, metres = ledger.frames[scene], metres + 0.5 * (held.length + held.width)
    for number in ledger.holders[scene][: ledger.counts[scene]]:
        other = ledger.held[number]
        reach = metres + other.swept[2] + other.way_points * WAY_STEP_M
        reach += other.radius + _ADDED_REACH_M
        is_near = (at[0] - other.swept[0]) ** 2 + (at[1] - other.swept[1]) ** 2 < reach**2
        if is_near and number != holder and not are_apart(ledger.apart, held.track, other.track):
            own.near[count] = number
            if not other.is_kept:
                own.heeded[count] = not held.is_kept or not (
                    follows(held, other, frame) or _is_too_late(held, other, frame)
                )
            count += 1
    return count


@kernel
def touched_holder(ledger: Ledger, holder: int, made: Reservation, near: int, own: Scratch) -> int:
    """One of the `near` agents whose reservation another touches, or `FREE`."""
    frame = ledger.frames[holder // ledger.seats]
    for number in own.near[:near]:
        if ledger.held[number].is_kept and touches(made, ledger.held[number], frame):
            return number
    return FREE


@kernel
def met_outsider(ledger: Ledger, holder: int, made: Reservation, near: int, own: Scratch) -> int:
    """One of the `near` outsiders that a reservation may run into, or `FREE`."""
    frame = ledger.frames[holder // ledger.seats]
    for place, number in enumerate(own.near[:near]):
        other = ledger.held[number]
        if not other.is_kept:
            is_touched = own.heeded[place] and touches(made, other, frame)
            if is_touched or _reaches_soonest(made, other, frame):
                return number
    return FREE


@kernel(inline=False)
def objector(ledger: Ledger, holder: int, made: Reservation, near: int, own: Scratch) -> int:
    """The agent because of which another may not hold a reservation, or `LOCKS_IN`, or `FREE`."""
    number = touched_holder(ledger, holder, made, near, own)
    if number == FREE:
        number = met_outsider(ledger, holder, made, near, own)
    return LOCKS_IN if number == FREE and _locks_in(ledger, holder, made, near, own) else number
