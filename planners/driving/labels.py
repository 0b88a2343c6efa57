"""Labelling an expert's speeds with the options of a `VelocityPlanner`.

Both functions take the speeds, `(ticks + 1,)` m/s, the planner's `accelerations` at each tick, and
its options' durations. They return what `nearest_options` does.
"""

import numpy as np

from hrl.driving.kinematics.ramps import ENVELOPE_MPS2
from hrl.driving.kinematics.traffic import TICK_S
from hrl.protocols import Array
from planners.driving.plans import accel_by_tick, ramps_from
from planners.labels import nearest_options

_GENTLEST_WINS = 1e-6  # at a standstill, where all braking options match


def label_speeds(speed: Array, accel: Array, durations: Array) -> tuple[Array, Array]:
    """The options of constant acceleration whose speeds lie nearest to the expert's."""

    def errors(elapsed: int, starts: int) -> Array:
        planned = speed[:starts, None] + accel[:starts] * (elapsed + 1) * TICK_S
        miss = np.maximum(planned, 0.0) - speed[elapsed + 1 :, None]
        return (miss / ((elapsed + 1) * TICK_S)) ** 2 + _GENTLEST_WINS * np.abs(accel[:starts])

    return nearest_options(errors, durations, len(accel))


def label_ramps(speed: Array, changes: Array, durations: Array) -> tuple[Array, Array]:
    """The ramps whose accelerations lie nearest to the expert's, above all at their ends.

    The next ramp starts from there. A vehicle enters with no acceleration.
    """
    driven = np.diff(speed) / TICK_S
    before = np.append(0.0, driven[:-1]).clip(-ENVELOPE_MPS2, ENVELOPE_MPS2)
    plans = ramps_from(before, before[:, None] + changes, durations)
    planned = accel_by_tick(speed[:-1], before, plans, min(int(durations.max()), len(driven)))

    def errors(elapsed: int, starts: int) -> Array:
        miss = planned[:starts, :, elapsed] - driven[elapsed:, None]
        weight = ((elapsed + 1) / durations) ** 4
        return weight * (miss**2 + _GENTLEST_WINS * np.abs(changes[:starts]))

    return nearest_options(errors, durations, len(driven))
