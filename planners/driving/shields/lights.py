"""The shield's check of traffic lights: a plan must leave room to stop at amber and at red.

That binds only while the ego can still stop: at amber gently, and at red by any braking.
"""

import math

import numpy as np

from hrl.driving.kinematics.motion import move
from hrl.driving.kinematics.ramps import AT_ONCE, next_accel
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, TrafficSnapshot, Vehicle
from hrl.driving.roads.signals import AMBER, RED
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import Plan

REASON = "traffic light"
_GENTLE_MPS2, _JERK_MPS3 = 2.5, 2.5  # of the stop for which an option must leave room
_MARGIN_M = 0.4  # that it keeps from the line
_AMBER_MPS2, _BRISK_JERK_MPS3 = 3.0, 4.0  # an ego that would need more may drive on at amber
# An evasion must not put the stop off, or creep within the margin, even to escape a follower.
_RISK_OF_PUTTING_OFF = 1000.0  # for each m/s² that the stop gets harder, or m/s of creeping
_RISK_PER_MPS2, _RISK_PER_EXCESS_MPS2 = 0.1, 2.0  # of an evasion, by the braking that must follow


@kernel
def _braking(speed: float, metres: float) -> float:
    """The m/s² that stop a vehicle within so many metres. Its last tick may be a whole one."""
    metres -= min(speed, 1.0) * TICK_S / 2.0
    return 0.0 if speed == 0.0 <= metres else speed**2 / (2.0 * metres) if metres > 0 else math.inf


@kernel
def _eased_in(speed: float, accel: float, brake: float, jerk: float) -> tuple[float, float]:
    """The metres and the m/s by the time a ramp to `brake` counts as a step: half way through."""
    delay = max(accel + brake, 0.0) / (2.0 * jerk)
    delay = min(delay, speed / -accel) if accel < 0.0 else delay
    return delay * (speed + accel * delay / 2.0), speed + accel * delay


@kernel
def _brisk_braking(speed: float, accel: float, metres: float) -> float:
    driven, speed = _eased_in(speed, accel, _AMBER_MPS2, _BRISK_JERK_MPS3)
    return _braking(speed, metres - driven)


@kernel
def must_stop(ego: Vehicle) -> bool:
    speed, metres = ego.speed, ego.light_m
    if ego.light == AMBER:
        is_braking_enough = _braking(speed, metres) <= -ego.accel
        return is_braking_enough or _brisk_braking(speed, ego.accel, metres) <= _AMBER_MPS2
    return ego.light == RED and _braking(speed, metres) <= MAX_ACCEL_MPS2


@kernel
def _after(ego: Vehicle, plan: Plan) -> tuple[float, float, float]:
    """The metres, the m/s and the m/s² at a plan's end."""
    metres, speed, accel = 0.0, ego.speed, ego.accel
    for _ in range(plan.ticks):
        accel = next_accel(speed, accel, plan.accel, plan.jerk)
        metres, speed = move(metres, speed, accel)
    return metres, speed, accel


@kernel(inline=False)
def heeds_light(ego: Vehicle, plan: Plan) -> bool:
    """Whether an option leaves room for a gentle stop before the line, if the ego has to stop."""
    if not must_stop(ego):
        return True
    metres, speed, accel = _after(ego, plan)
    if plan.jerk != AT_ONCE and speed > 0.0:
        driven, speed = _eased_in(speed, accel, _GENTLE_MPS2, _JERK_MPS3)
        metres += driven
    return metres + speed**2 / (2.0 * _GENTLE_MPS2) <= max(ego.light_m - _MARGIN_M, 0.0)


@kernel
def _rate_all(egos: Array, plans: Array, heeds: Array, risks: Array) -> None:
    for row, ego in enumerate(egos):
        for number, plan in enumerate(plans[row]):
            heeds[row, number] = heeds_light(ego, plan)
            if not heeds[row, number]:
                metres, speed, accel = _after(ego, plan)
                left_m = ego.light_m - metres
                braking = min(_brisk_braking(speed, accel, left_m), 2.0 * MAX_ACCEL_MPS2)
                risk = _RISK_PER_MPS2 * braking
                risk += _RISK_PER_EXCESS_MPS2 * max(braking - _AMBER_MPS2, 0.0)
                needed = max(_brisk_braking(ego.speed, ego.accel, ego.light_m), _GENTLE_MPS2)
                creeping = speed if left_m < _MARGIN_M else 0.0
                risk += _RISK_OF_PUTTING_OFF * (max(braking - needed, 0.0) + creeping)
                can_stop = _braking(speed, left_m) <= MAX_ACCEL_MPS2
                risks[row, number] = risk if can_stop else math.inf


def rate_at_lights(snapshot: TrafficSnapshot, plans: Array) -> tuple[Array, Array]:
    """Which `(rows, plans)` plans heed the light as options, and their risks as evasions.

    An evasion's risk is infinite if no braking could stop the ego after it.
    """
    heeds, risks = np.ones(plans.shape, bool), np.zeros(plans.shape)
    if snapshot.vehicles["light"][snapshot.scene, snapshot.slot].any():
        _rate_all(snapshot.ego, plans, heeds, risks)
    return heeds, risks
