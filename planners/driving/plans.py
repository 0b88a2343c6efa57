"""`PLAN`, the record of what a driving option does to the speed, and how plans are made.

A plan goes to an acceleration, at once or along a ramp, and holds it until its ticks are over.
"""

from typing import Any, TypeAlias

import numpy as np

from hrl.driving.kinematics.motion import move
from hrl.driving.kinematics.ramps import (
    AT_ONCE,
    ENVELOPE_MPS2,
    MAX_JERK_MPS3,
    next_accel,
    within_envelope,
)
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.runtime.compiling import kernel

PLAN = np.dtype([("accel", "f8"), ("ticks", "i8"), ("jerk", "f8")])
"""The acceleration in m/s², the duration, and the ramp's slope in m/s³, which may be `AT_ONCE`."""

Plan: TypeAlias = Any  # one record of dtype PLAN, inside a kernel


@kernel
def set_plan(plan: Plan, accel: float, ticks: int, jerk: float) -> None:
    plan.accel, plan.ticks, plan.jerk = accel, ticks, jerk


@kernel
def set_ramp(plan: Plan, now: float, accel: float, ticks: int) -> None:
    """Make `plan` go from `now` to `accel` m/s² in `ticks`, as far as the limits allow."""
    accel = within_envelope(accel)
    jerk = abs(accel - within_envelope(now)) / (max(ticks, 1) * TICK_S)
    set_plan(plan, accel, ticks, min(jerk, MAX_JERK_MPS3))


@kernel
def _set_ramps(now: Array, plans: Array) -> None:
    for row in range(len(plans)):
        for plan in plans[row]:
            set_ramp(plan, now[row], plan.accel, plan.ticks)


def ending(snapshot: TrafficSnapshot, accel: Array, smooth: bool) -> Array:
    """The m/s² to which a planner's `accelerations` lead. Both are `(rows, options)`."""
    limits = -ENVELOPE_MPS2, ENVELOPE_MPS2
    return (snapshot.ego_accel.clip(*limits)[:, None] + accel).clip(*limits) if smooth else accel


def held(snapshot: TrafficSnapshot, accel: Array, ticks: Array | int) -> Array:
    """`(rows, plans)` plans that take each of `accel` at once."""
    shape = np.shape(accel)
    if shape[:-1] != (len(snapshot),) or np.shape(ticks) not in (shape, ()):
        raise InputError(
            f"expected accel and ticks of shape ({len(snapshot)}, plans), "
            f"got {shape} and {np.shape(ticks)}"
        )
    plans = np.empty(shape, PLAN)
    plans["accel"], plans["ticks"], plans["jerk"] = accel, ticks, AT_ONCE
    check_count("each of ticks", plans["ticks"].min(initial=0), least=0)
    return plans


def ramps(snapshot: TrafficSnapshot, accel: Array, ticks: Array | int) -> Array:
    """`(rows, plans)` plans that reach each of `accel` in their last tick. See `set_ramp`."""
    _set_ramps(snapshot.ego_accel, plans := held(snapshot, accel, ticks))
    return plans


def ramps_from(now: Array, accel: Array, ticks: Array) -> Array:
    """`ramps` from `(rows,)` m/s², with no snapshot."""
    plans = np.empty(accel.shape, PLAN)
    plans["accel"], plans["ticks"] = accel, ticks
    _set_ramps(now, plans)
    return plans


def evasive(snapshot: TrafficSnapshot, accel: Array, ticks: int) -> Array:
    """`ramps`, except that braking beyond the envelope is an emergency, and begins at once."""
    plans, is_emergency = ramps(snapshot, accel, ticks), accel < -ENVELOPE_MPS2
    plans["accel"][is_emergency], plans["jerk"][is_emergency] = accel[is_emergency], AT_ONCE
    return plans


def lasting(plans: Array, ticks: Array | int) -> Array:
    """A copy of dtype `PLAN` with other `ticks`. A subclass's records need have no `jerk`."""
    copy = np.empty(plans.shape, PLAN)
    copy["accel"], copy["ticks"] = plans["accel"], ticks
    copy["jerk"] = plans["jerk"] if "jerk" in (plans.dtype.names or ()) else AT_ONCE
    return copy


def accel_by_tick(speed: Array, accel: Array, plans: Array, ticks: int) -> Array:
    """`(rows, plans, ticks)` m/s² of `(rows, plans)` plans, from `(rows,)` m/s and m/s²."""
    _roll_out(speed, accel, plans, found := np.empty((*plans.shape, ticks)))
    return found


@kernel
def _roll_out(speeds: Array, accels: Array, plans: Array, found: Array) -> None:
    for row in range(len(plans)):
        for number, plan in enumerate(plans[row]):
            speed, accel = speeds[row], accels[row]
            for tick in range(found.shape[2]):
                found[row, number, tick] = accel = next_accel(speed, accel, plan.accel, plan.jerk)
                speed = move(0.0, speed, accel)[1]


def next_accels(snapshot: TrafficSnapshot, plans: Array) -> Array:
    """The `(rows,)` m/s² that `(rows,)` plans have for the next tick."""
    rows = lasting(plans, 1)[:, None]
    return accel_by_tick(snapshot.ego_speed, snapshot.ego_accel, rows, 1)[:, 0, 0]


def in_held_parts(snapshot: TrafficSnapshot, plans: Array) -> tuple[Array, Array]:
    """The plans as a user's rule or shield is asked about them: as constant accelerations.

    For each of its ticks a ramp has a part that ends then, at the ramp's own speed. Two more parts
    hold its least and its greatest acceleration for one tick. So a limit on the speed or on the
    acceleration that all parts keep holds for the ramp. A last part goes on while the acceleration
    is released as fast as it may be, so that the limit can be kept afterwards with no emergency.

    Returns:
        The m/s² and the ticks, both `(rows, plans, parts)`. Without a ramp there is one part.
    """
    accel, ticks = plans["accel"][..., None], plans["ticks"][..., None]
    if (is_held := plans["jerk"][..., None] == AT_ONCE).all():
        return accel, ticks
    longest = int(ticks.max())
    by_tick = accel_by_tick(snapshot.ego_speed, snapshot.ego_accel, plans, longest)
    ends = np.arange(1, longest + 1).clip(1, np.maximum(ticks, 1))
    sums = np.take_along_axis(by_tick.cumsum(axis=2), ends - 1, axis=2)
    by_tick = np.take_along_axis(by_tick, ends - 1, axis=2)
    last, step = by_tick[..., -1], MAX_JERK_MPS3 * TICK_S
    more = np.floor(np.maximum(last, 0.0) / step).astype(np.int64)  # ticks that still gain speed
    released = (sums[..., -1] + more * (last - step * (more + 1) / 2)) / (ends[..., -1] + more)
    parts = np.dstack([sums / ends, by_tick.min(axis=2), by_tick.max(axis=2), released])
    lengths = np.dstack([ends, np.ones((*plans.shape, 2), np.int64), ends[..., -1] + more])
    return np.where(is_held, accel, parts), np.where(is_held, ticks, lengths)
