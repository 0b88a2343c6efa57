"""`Foresight`, which masks options early, so that the shield seldom has to step in.

A plan's risk is that of the best of three sequels: braking gently to a stop, keeping the speed, and
speeding up. In each conflict zone a sequel must pass either wholly before the other vehicle or
wholly after it, and its risk is the metres by which it fails to, with early ones counting more.
Hard braking, and stopping in another's way, count as small risks too. For a smooth planner the
sequels begin with a ramp, so that its options can really drive them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import move
from hrl.driving.kinematics.ramps import AT_ONCE, next_accel, within_envelope
from hrl.driving.kinematics.traffic import (
    MAX_ACCEL_MPS2,
    TICK_S,
    SnapshotArrays,
    TrafficSnapshot,
    Vehicle,
)
from hrl.driving.safety.zones import CELL_M, Zone, ZoneTable, row_of, table_for, zones_of
from hrl.protocols import Array
from hrl.runtime.checks import check_range
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import over_rows
from hrl.runtime.vectors import WIDTH, Numbers, load, padded, store
from hrl.settings import takes
from hrl.settings.shields import ForesightSettings
from planners.driving.plans import Plan

MARGIN_M = 0.1  # of the zones
ABORT_RISK = 0.3  # a running plan that has more is aborted
TOLERANCE = 0.15  # an option may have so much more risk than the best

BLOCKING_RISK = 0.3  # of stopping in the zone of one who cannot follow the ego there
_HARD_BRAKING_RISK, _RISK_PER_EXCESS_MPS2 = 0.5, 0.035
_EXPECTED_WEIGHT = 6.0  # of a conflict with the expected motion, beside one with a possible one
FOLLOWER_WEIGHT = 1.5  # of one with a follower, who is expected to brake for the ego
_PLANNED_SHARE = 0.9  # of the gentle braking, so that some is left for corrections
STANDING_MPS, _NO_QUEUE = 0.5, 2**40
_DISCOUNT_PER_S = 0.5
_SEQUEL_ACCEL_MPS2, _SEQUEL_S = 1.5, 3.0
_SEQUEL_JERK_MPS3 = 1.5  # less than the options can, so that the ego reacts early and gently
# Where another's path begins on the ego's, as a parked car's does, it counts as so far in already.
# Or a ramp, which cannot stop at once, would be tempted to pass before it.
_IN_THE_WAY_M = 1.0
_EASING_S = 0.1  # a soft stop ends so much later, at up to 1 m/s
_KEPT_ACCEL_S, _DOUBT_S = 1.5, 2.5  # for how long the others keep their acceleration, or deviate
_LEAST_ACCEL_MPS2, _MOST_ACCEL_MPS2 = -4.0, 3.0  # what is expected to last
_NEAR_S = np.concatenate([np.arange(1, 13) * 0.1, 1.2 + np.arange(1, 7) * 0.2])
_NUDGE = 1e-3  # of a cell, or rounding would put a round distance now in one and now in the next
_FAR_SAMPLES = 4  # they are spread evenly over the rest of the horizon


@takes(ForesightSettings)
@dataclass(frozen=True)
class Foresight(ForesightSettings):
    """Looks further ahead than a `Shield`, and allows for others who change their speed.

    Of the options that the shield allows, it leaves those with the least risk. So the ego brakes
    early and gently, and does not stop in another's way. It also chooses the evasions.
    """

    def __post_init__(self) -> None:
        check_range("horizon_s", self.horizon_s, 3, 60)
        check_range("doubt_mps2", self.doubt_mps2, 0, MAX_ACCEL_MPS2)
        check_range("gentle_brake_mps2", self.gentle_brake_mps2, 0.1, MAX_ACCEL_MPS2)
        check_range("escape_mps2", self.escape_mps2, 0, MAX_ACCEL_MPS2)


class Follower(NamedTuple):
    """How a vehicle behind the ego is expected to stop for it.

    Attributes:
        reaction_s: for how long it keeps its speed.
        brake_mps2: its braking after that.
        creep_m: how much farther it rolls. Below 1 m/s that is less, in proportion.
    """

    reaction_s: float
    brake_mps2: float
    creep_m: float


_ALERT = Follower(0.5, 3.0, 0.0)
_SLUGGISH = Follower(1.0, 1.0, 1.5)  # a ramp cannot jump away, so it must make room sooner


class ForesightParams(NamedTuple):
    """A `Foresight` as kernels take it, with scratch space for one thread.

    Attributes:
        jerk: with which a sequel begins, in m/s³.
        follower: what is expected of one.
        samples: at how many times a sequel is checked.
        times: `(padded samples,)` those times in s, with room for whole vectors.
        cells: `(plans, padded samples)` where the ego is then, in cells and shares of one.
        forecast: `(4, padded samples)` another's least, expected and greatest arc length then, in
            m, and the one if it brakes for the ego.
        sequel: `(plans,)` the risk of the sequel at hand.
        queue: `(1,)` the cell at which the ego would reach a standing vehicle.
    """

    horizon: float
    doubt: float
    brake: float
    jerk: float
    follower: Follower
    table: ZoneTable
    samples: int
    times: Array
    cells: Array
    forecast: Array
    sequel: Array
    queue: Array

    @classmethod
    def of(
        cls,
        given: Foresight,
        smooth: bool,
        table: ZoneTable,
        plans: int,
        near_s: Array = _NEAR_S,
        smooth_jerk: float = _SEQUEL_JERK_MPS3,
        smooth_follower: Follower = _SLUGGISH,
    ) -> "ForesightParams":
        """`near_s` are the times of the samples, up to 2.4 s."""
        samples = len(near_s) + _FAR_SAMPLES
        times = np.zeros(padded(samples), np.float32)
        times[: len(near_s)] = near_s
        settings = float(given.horizon_s), float(given.doubt_mps2), float(given.gentle_brake_mps2)
        cells, forecast = (np.empty((rows, len(times)), np.float32) for rows in (plans, 4))
        scratch = cells, forecast, np.empty(plans), np.zeros(1, np.int64)
        jerk, follower = (smooth_jerk, smooth_follower) if smooth else (AT_ONCE, _ALERT)
        return cls(*settings, jerk, follower, table, samples, times, *scratch)


@kernel
def _covered(speed: float, accel: float, accel_s: float, seconds: Numbers) -> Numbers:
    """The metres that are driven in `seconds`, with `accel` for at most `accel_s` of them."""
    held = min(seconds, min(accel_s, speed / -accel) if accel < 0.0 else accel_s)
    return held * (speed + 0.5 * accel * held) + (speed + accel * held) * (seconds - held)


class Course(NamedTuple):
    """The ego's motion through a plan and a sequel, as three spells of constant acceleration.

    Attributes:
        s: the arc length at the start, in m.
        speeds: at the start of each spell, in m/s.
        accels: in m/s².
        seconds: how long each lasts. After the last, the speed is kept.
    """

    s: float
    speeds: tuple[float, float, float]
    accels: tuple[float, float, float]
    seconds: tuple[float, float, float]


@kernel
def _after_plan(ego: Vehicle, plan: Plan) -> tuple[float, float, float]:
    """The constant m/s² that cover as many metres as a plan, and its last m/s and m/s²."""
    lasts = plan.ticks * TICK_S
    if plan.jerk == AT_ONCE or not plan.ticks:
        return plan.accel, max(0.0, ego.speed + plan.accel * lasts), plan.accel
    metres, speed, accel = 0.0, ego.speed, ego.accel
    for _ in range(plan.ticks):
        accel = next_accel(speed, accel, plan.accel, plan.jerk)
        metres, speed = move(metres, speed, accel)
    if speed == 0.0 < metres:
        return -(ego.speed**2) / (2.0 * metres), speed, accel
    return 2.0 * (metres - ego.speed * lasts) / lasts**2, speed, accel


@kernel
def course_of(ego: Vehicle, plan: Plan, sequel: int, params: ForesightParams) -> Course:
    """The sequel 0 brakes, 1 keeps the speed, and 2 speeds up.

    A ramp into the sequel counts as a step half way through it, which gives the same speed.
    """
    (mean, speed, accel), then, then_s = _after_plan(ego, plan), 0.0, math.inf
    if sequel == 0:
        then = min(-_PLANNED_SHARE * params.brake, accel)
    elif sequel == 2:
        then, then_s = max(_SEQUEL_ACCEL_MPS2, 0.75 * accel), _SEQUEL_S
    accel = within_envelope(accel)
    delay = abs(within_envelope(then) - accel) / (2.0 * params.jerk)
    speeds = ego.speed, speed, max(0.0, speed + accel * delay)
    may_stop_softly = params.jerk != AT_ONCE and (sequel == 0 or accel < 0.0)
    eased = _EASING_S * min(speed, 1.0) if may_stop_softly else 0.0
    return Course(ego.s + eased, speeds, (mean, accel, then), (plan.ticks * TICK_S, delay, then_s))


@kernel
def arc_length_at(course: Course, seconds: Numbers) -> Numbers:
    s, speeds, accels, (lasts, delay, then_s) = course
    planned = s + _covered(speeds[0], accels[0], lasts, min(seconds, lasts))
    delayed = planned + _covered(speeds[1], accels[1], delay, min(max(seconds - lasts, 0.0), delay))
    return delayed + _covered(speeds[2], accels[2], then_s, max(seconds - (lasts + delay), 0.0))


@kernel
def _roll_out(course: Course, params: ForesightParams, cells: Array) -> None:
    for first in range(0, len(params.times), WIDTH):
        metres = arc_length_at(course, load(params.times, first))
        store(cells, first, max(metres / CELL_M - _NUDGE, 0.0))


@kernel
def _last_cell(params: ForesightParams, plan: int) -> int:
    return int(params.cells[plan, params.samples - 1])


@kernel
def set_horizon(ego: Vehicle, params: ForesightParams) -> None:
    """Fill in the last of `params.times`, which depend on the ego's speed."""
    near = _NEAR_S[-1]
    stop_s = ego.speed / (_PLANNED_SHARE * params.brake) + params.brake / (2.0 * params.jerk)
    far = max(params.horizon, stop_s + 1.0) - near
    far_times = params.times[params.samples - _FAR_SAMPLES :]
    for sample in range(_FAR_SAMPLES):
        far_times[sample] = near + far * (sample + 1) / _FAR_SAMPLES


@kernel
def braking_risk(ego: Vehicle, accel: float, params: ForesightParams) -> float:
    excess = min(-accel, ego.speed / TICK_S) - params.brake
    return _HARD_BRAKING_RISK + _RISK_PER_EXCESS_MPS2 * excess if excess > 1e-3 else 0.0


@kernel
def forecast_motion(other: Vehicle, s: float, params: ForesightParams) -> None:
    """Fill in `params.forecast`, for a vehicle that is now at `s` m."""
    accel = min(max(other.accel, _LEAST_ACCEL_MPS2), _MOST_ACCEL_MPS2)
    least, most = min(accel, 0.0) - params.doubt, max(accel, 0.0) + params.doubt
    speed, forecast, (reaction_s, brake, creep_m) = other.speed, params.forecast, params.follower
    crept = s + creep_m * min(speed, 1.0)
    for first in range(0, len(params.times), WIDTH):
        seconds = load(params.times, first)
        store(forecast[0], first, s + _covered(speed, least, _DOUBT_S, seconds))
        store(forecast[1], first, s + _covered(speed, accel, _KEPT_ACCEL_S, seconds))
        store(forecast[2], first, s + _covered(speed, most, _DOUBT_S, seconds))
        braked = _covered(speed, -brake, math.inf, max(seconds - reaction_s, 0.0))
        store(forecast[3], first, crept + speed * min(seconds, reaction_s) + braked)


@kernel
def farthest_motion(other: Vehicle, params: ForesightParams) -> float:
    """The most metres that `forecast_motion` would have a vehicle drive."""
    most = min(max(other.accel, 0.0), _MOST_ACCEL_MPS2) + params.doubt
    return _covered(other.speed, most, _DOUBT_S, params.times[params.samples - 1])


@kernel
def most_gained_m(params: ForesightParams) -> float:
    """The most by which any vehicle's `farthest_motion` exceeds what its present speed gives."""
    horizon = params.times[params.samples - 1]
    return _covered(0.0, _MOST_ACCEL_MPS2 + params.doubt, _DOUBT_S, horizon)


@kernel
def shortfall(possible_m: float, expected_m: float, seconds: float) -> float:
    """The risk of missing these metres to another's possible motion, and to its expected one."""
    metres = max(possible_m, 0.0) + _EXPECTED_WEIGHT * max(expected_m, 0.0)
    return metres / (1.0 + _DISCOUNT_PER_S * seconds)


@kernel
def _risk_in(zone: Zone, cells: Array, is_followed: bool, params: ForesightParams) -> float:
    """The lesser of the risks of passing after the other vehicle, and before it."""
    after, before, forecast = 0.0, 0.0, params.forecast
    for sample, seconds in enumerate(params.times[: params.samples]):
        at = int(cells[sample]) - zone.first_cell
        if at < 0:
            continue
        row = params.table.rows[zone.first_row + min(at, zone.cells - 1)]
        least, expected, most = forecast[0, sample], forecast[1, sample], forecast[2, sample]
        after = max(after, shortfall(row.exit - least, row.exit - expected, seconds))
        if at >= zone.cells:
            if sample and not is_followed:  # it has left the zone since the last sample
                late = (at - zone.cells + 1) / (int(cells[sample]) - int(cells[sample - 1]) + 1)
                most -= late * (most - forecast[2, sample - 1])
                expected -= late * (expected - forecast[1, sample - 1])
                before = max(before, shortfall(most - row.entry, expected - row.entry, seconds))
            return min(after, before)
        if is_followed:
            missing = FOLLOWER_WEIGHT * (forecast[3, sample] - row.entry)
            before = max(before, shortfall(missing, 0.0, seconds))
        else:
            entry = -_IN_THE_WAY_M if row.entry <= 0.0 and params.jerk != AT_ONCE else row.entry
            before = max(before, shortfall(most - entry, expected - entry, seconds))
            is_followed = row.in_lane > 0
    last, before_last = int(cells[params.samples - 1]), int(cells[params.samples - 2])
    if not is_followed and (last == before_last or _is_jammed(zone, last, params)):
        before += BLOCKING_RISK
    return min(after, before)


@kernel
def _is_jammed(zone: Zone, cell: int, params: ForesightParams) -> bool:
    """Whether, from `cell` on, the queue comes before the zone's end or its shared lane."""
    last = params.queue[0] - zone.first_cell
    for at in range(cell - zone.first_cell, last if last <= zone.cells else 0):
        if params.table.rows[zone.first_row + at].in_lane:
            return False
    return last <= zone.cells


@kernel
def _find_queue(waypoints: Array, present: Array, slot: int, params: ForesightParams) -> None:
    """Set `params.queue` to the ego's first cell ahead that touches a standing vehicle."""
    ego, table = present[slot], params.table
    params.queue[0] = _NO_QUEUE
    for other_slot in range(len(present)):
        other = present[other_slot]
        if other_slot == slot or other.speed >= STANDING_MPS:
            continue
        for zone in table.zones[zones_of(waypoints, ego, other, table, math.inf)]:
            for at in range(max(row_of(zone, ego.s) + 1, 0), zone.cells):
                row = table.rows[zone.first_row + at]
                if row.exit > other.s:
                    if row.entry <= other.s:
                        params.queue[0] = min(params.queue[0], zone.first_cell + at)
                    break


@kernel
def _matters(zone: Zone, ego: Vehicle, other: Vehicle, farthest: int, rows: Array) -> bool:
    """Whether the ego can reach a part of the zone that the other has not left."""
    last = min(farthest - zone.first_cell, zone.cells - 1)
    is_ahead = row_of(zone, ego.s) < zone.cells
    return is_ahead and last >= 0 and other.s < rows[zone.first_row + last].exit


@kernel
def _is_followed(zone: Zone, ego: Vehicle, other: Vehicle, rows: Array) -> bool:
    now = row_of(zone, ego.s)
    row = rows[zone.first_row + max(now, 0)]
    return now >= 0 and row.in_lane > 0 and 2.0 * other.s < row.entry + row.exit


@kernel
def _add_risks(
    zone: Zone, ego: Vehicle, other: Vehicle, params: ForesightParams, risks: Array
) -> None:
    """Add one zone's risk to the sequel of each plan that has some risk so far."""
    is_followed = _is_followed(zone, ego, other, params.table.rows)
    reaction_s, brake, creep_m = params.follower
    stop = other.s + creep_m + other.speed * (reaction_s + other.speed / (2.0 * brake))
    if is_followed and stop <= params.table.rows[zone.first_row + row_of(zone, ego.s)].entry:
        return
    forecast_motion(other, other.s, params)
    for plan in range(len(risks)):
        if risks[plan] > 0.0 and _last_cell(params, plan) >= zone.first_cell:
            params.sequel[plan] += _risk_in(zone, params.cells[plan], is_followed, params)


@kernel(inline=False)
def find_risks(
    waypoints: Array,
    present: Array,
    slot: int,
    params: ForesightParams,
    plans: Array,
    risks: Array,
) -> None:
    """Rate the plans of one ego. The other arguments are as for `find_conflicts`.

    `risks` receives the risk of each of `plans`. Both are `(plans,)`.
    """
    ego, table = present[slot], params.table
    set_horizon(ego, params)
    for plan in range(len(plans)):
        risks[plan] = math.inf
    _find_queue(waypoints, present, slot, params)
    for sequel in range(3):  # most plans have no risk with the first, and need no other
        farthest = -1
        for plan in range(len(plans)):
            params.sequel[plan] = 0.0
            if risks[plan] > 0.0:
                _roll_out(course_of(ego, plans[plan], sequel, params), params, params.cells[plan])
                farthest = max(farthest, _last_cell(params, plan))
        if farthest < 0:
            break
        for other_slot in range(len(present)):
            if other_slot == slot:
                continue
            other = present[other_slot]
            for zone in table.zones[zones_of(waypoints, ego, other, table, farthest * CELL_M)]:
                if _matters(zone, ego, other, farthest, table.rows):
                    _add_risks(zone, ego, other, params, risks[: len(plans)])
        for plan in range(len(plans)):
            risks[plan] = min(risks[plan], params.sequel[plan])
    for plan in range(len(plans)):
        risks[plan] += braking_risk(ego, plans[plan].accel, params)


@kernel
def _find_all(
    snapshot: SnapshotArrays, params: ForesightParams, plans: Array, risks: Array
) -> None:
    vehicles, counts, waypoints, scenes, slots = snapshot
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        find_risks(waypoints, present, slots[row], params, plans[row], risks[row])


def risks_of(foresight: Foresight, smooth: bool, snapshot: TrafficSnapshot, plans: Array) -> Array:
    """The risk of each of `(rows, plans)` records of dtype `PLAN`."""
    risks = np.empty(plans.shape)

    def rate(rows: slice) -> None:
        table = table_for(snapshot.waypoints, MARGIN_M)
        params = ForesightParams.of(foresight, smooth, table, plans.shape[1])
        _find_all(snapshot.take(rows).arrays, params, plans[rows], risks[rows])

    over_rows(rate, len(snapshot))
    return risks
