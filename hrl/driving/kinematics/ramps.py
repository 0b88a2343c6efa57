"""Smooth changes of acceleration. Units are m, s, m/s, m/s² and m/s³.

Whatever drives or checks a ramp takes each tick from `next_accel`, so they cannot disagree.
"""

import math

from hrl.driving.kinematics.traffic import TICK_S
from hrl.runtime.compiling import kernel

ENVELOPE_MPS2 = 4.0  # recorded humans stay within ± this, and so does a ramp
MAX_JERK_MPS3 = 8.0
AT_ONCE = math.inf  # the jerk of an acceleration that is taken without a ramp

_FELT_JERK_MPS3 = 4.0  # so that one jolt, as at a stop, does not swamp `recent_jerk`
_NEWEST_SHARE = 0.3


@kernel
def within_envelope(accel: float) -> float:
    return min(max(accel, -ENVELOPE_MPS2), ENVELOPE_MPS2)


@kernel
def _softly_stopping(speed: float) -> float:
    """The hardest braking that can still be released, at `MAX_JERK_MPS3`, by the standstill."""
    step, at_once = MAX_JERK_MPS3 * TICK_S, speed / TICK_S
    later_ticks = math.floor((math.sqrt(1.0 + 8.0 * at_once / step) - 1.0) / 2.0)
    return at_once / (later_ticks + 1) + later_ticks * step / 2.0


@kernel
def next_accel(speed: float, accel: float, target: float, jerk: float) -> float:
    """The acceleration of the next tick, on a ramp from the last tick's `accel` to `target`.

    A ramp rises or falls by `jerk`, and then holds its target. It starts within the envelope, so
    emergency braking ends as suddenly as it begins. Just before a standstill it eases off.
    """
    if jerk == AT_ONCE:
        return target
    accel, step = within_envelope(accel), jerk * TICK_S
    accel = min(max(target, accel - step), accel + step)
    is_stopping = accel < 0.0 and speed < ENVELOPE_MPS2**2 / MAX_JERK_MPS3
    return max(accel, -_softly_stopping(speed)) if is_stopping else accel


@kernel
def recent_jerk(before: float, last_accel: float, accel: float) -> float:
    """A vehicle's `jerk` after a tick: a moving mean that reaches back about half a second."""
    jerk = min(max((accel - last_accel) / TICK_S, -_FELT_JERK_MPS3), _FELT_JERK_MPS3)
    return before + _NEWEST_SHARE * (jerk - before)
