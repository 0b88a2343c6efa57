"""`Foresight`, which masks options early, so that the shield seldom has to step in.

A plan's risk is that of the best of three sequels: braking gently to a stop, keeping the speed, and
speeding up. In each conflict zone a sequel must pass either wholly before the other vehicle or
wholly after it, and its risk is the metres by which it fails to, with early ones counting more.
Hard braking, and stopping in another's way, count as small risks too.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
from planners.driving.shields.protocol import as_plans

MARGIN_M = 0.1  # of the zones
ABORT_RISK = 0.3  # a running plan that has more is aborted
TOLERANCE = 0.15  # an option may have so much more risk than the best

BLOCKING_RISK = 0.3  # of stopping in the zone of one who cannot follow the ego there
_HARD_BRAKING_RISK, _RISK_PER_EXCESS_MPS2 = 0.5, 0.035
_EXPECTED_WEIGHT = 6.0  # of a conflict with the expected motion, beside one with a possible one
FOLLOWER_WEIGHT = 1.5  # of one with a follower, who is expected to brake for the ego like this:
_FOLLOWER_BRAKE_MPS2, _REACTION_S = 3.0, 0.5
_PLANNED_SHARE = 0.9  # of the gentle braking, so that some is left for corrections
STANDING_MPS, _NO_QUEUE = 0.5, 2**40
_DISCOUNT_PER_S = 0.5
_SEQUEL_ACCEL_MPS2, _SEQUEL_S = 1.5, 3.0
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


class ForesightParams(NamedTuple):
    """A `Foresight` as kernels take it, with scratch space for one thread.

    Attributes:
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
    table: ZoneTable
    samples: int
    times: Array
    cells: Array
    forecast: Array
    sequel: Array
    queue: Array

    @classmethod
    def of(
        cls, given: Foresight, table: ZoneTable, plans: int, near_s: Array = _NEAR_S
    ) -> "ForesightParams":
        """`near_s` are the times of the samples, up to 2.4 s."""
        samples = len(near_s) + _FAR_SAMPLES
        times = np.zeros(padded(samples), np.float32)
        times[: len(near_s)] = near_s
        settings = float(given.horizon_s), float(given.doubt_mps2), float(given.gentle_brake_mps2)
        cells, forecast = (np.empty((rows, len(times)), np.float32) for rows in (plans, 4))
        scratch = cells, forecast, np.empty(plans), np.zeros(1, np.int64)
        return cls(*settings, table, samples, times, *scratch)


@kernel
def _covered(speed: float, accel: float, accel_s: float, seconds: Numbers) -> Numbers:
    """The metres that are driven in `seconds`, with `accel` for at most `accel_s` of them."""
    held = min(seconds, min(accel_s, speed / -accel) if accel < 0.0 else accel_s)
    return held * (speed + 0.5 * accel * held) + (speed + accel * held) * (seconds - held)


@kernel
def sequel_m(
    ego: Vehicle, accel: float, ticks: int, sequel: int, seconds: Numbers, params: ForesightParams
) -> Numbers:
    """The ego's arc length after a plan and a sequel: 0 brakes, 1 keeps the speed, 2 speeds up."""
    lasts, then, then_s = ticks * TICK_S, 0.0, math.inf
    if sequel == 0:
        then = min(-_PLANNED_SHARE * params.brake, accel)
    elif sequel == 2:
        then, then_s = max(_SEQUEL_ACCEL_MPS2, 0.75 * accel), _SEQUEL_S
    s = ego.s + _covered(ego.speed, accel, lasts, min(seconds, lasts))
    return s + _covered(
        max(0.0, ego.speed + accel * lasts), then, then_s, max(seconds - lasts, 0.0)
    )


@kernel
def _roll_out(
    ego: Vehicle, accel: float, ticks: int, sequel: int, params: ForesightParams, cells: Array
) -> None:
    for first in range(0, len(params.times), WIDTH):
        metres = sequel_m(ego, accel, ticks, sequel, load(params.times, first), params)
        store(cells, first, max(metres / CELL_M - _NUDGE, 0.0))


@kernel
def _last_cell(params: ForesightParams, plan: int) -> int:
    return int(params.cells[plan, params.samples - 1])


@kernel
def set_horizon(ego: Vehicle, params: ForesightParams) -> None:
    """Fill in the last of `params.times`, which depend on the ego's speed."""
    near = _NEAR_S[-1]
    far = max(params.horizon, ego.speed / (_PLANNED_SHARE * params.brake) + 1.0) - near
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
    speed, forecast = other.speed, params.forecast
    for first in range(0, len(params.times), WIDTH):
        seconds = load(params.times, first)
        store(forecast[0], first, s + _covered(speed, least, _DOUBT_S, seconds))
        store(forecast[1], first, s + _covered(speed, accel, _KEPT_ACCEL_S, seconds))
        store(forecast[2], first, s + _covered(speed, most, _DOUBT_S, seconds))
        braked = _covered(speed, -_FOLLOWER_BRAKE_MPS2, math.inf, max(seconds - _REACTION_S, 0.0))
        store(forecast[3], first, s + speed * min(seconds, _REACTION_S) + braked)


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
            before = max(before, shortfall(most - row.entry, expected - row.entry, seconds))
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
    stop = other.s + other.speed * (_REACTION_S + other.speed / (2.0 * _FOLLOWER_BRAKE_MPS2))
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
    plans: tuple[Array, Array, Array],
) -> None:
    """Rate the plans of one ego. The other arguments are as for `find_conflicts`.

    `plans` is three `(plans,)` arrays: the m/s², the ticks, and the risks, which are filled in.
    """
    ego, table, (accel, ticks, risks) = present[slot], params.table, plans
    set_horizon(ego, params)
    for plan in range(len(accel)):
        risks[plan] = math.inf
    _find_queue(waypoints, present, slot, params)
    for sequel in range(3):  # most plans have no risk with the first, and need no other
        farthest = -1
        for plan in range(len(accel)):
            params.sequel[plan] = 0.0
            if risks[plan] > 0.0:
                _roll_out(ego, accel[plan], ticks[plan], sequel, params, params.cells[plan])
                farthest = max(farthest, _last_cell(params, plan))
        if farthest < 0:
            break
        for other_slot in range(len(present)):
            if other_slot == slot:
                continue
            other = present[other_slot]
            for zone in table.zones[zones_of(waypoints, ego, other, table, farthest * CELL_M)]:
                if _matters(zone, ego, other, farthest, table.rows):
                    _add_risks(zone, ego, other, params, risks[: len(accel)])
        for plan in range(len(accel)):
            risks[plan] = min(risks[plan], params.sequel[plan])
    for plan in range(len(accel)):
        risks[plan] += braking_risk(ego, accel[plan], params)


@kernel
def _find_all(snapshot: SnapshotArrays, params: ForesightParams, plans: tuple[Array, ...]) -> None:
    vehicles, counts, waypoints, scenes, slots = snapshot
    accel, ticks, risks = plans
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        find_risks(waypoints, present, slots[row], params, (accel[row], ticks[row], risks[row]))


def risks_of(foresight: Foresight, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
    """The risk of each plan, `(rows, plans)`. The plans are as in `VelocityShield`."""
    accel, ticks = as_plans(snapshot, accel, ticks)
    risks = np.empty(accel.shape)

    def rate(rows: slice) -> None:
        table, plans = (
            table_for(snapshot.waypoints, MARGIN_M),
            (accel[rows], ticks[rows], risks[rows]),
        )
        _find_all(
            snapshot.take(rows).arrays, ForesightParams.of(foresight, table, accel.shape[1]), plans
        )

    over_rows(rate, len(snapshot))
    return risks
