"""`Targets`, the table of a velocity planner's options, and the plans that carry them out."""

from typing import NamedTuple

from hrl.driving.kinematics.motion import clip_accel
from hrl.driving.kinematics.ramps import AT_ONCE, within_envelope
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import Plan, set_plan, set_ramp


class Targets(NamedTuple):
    """The options of a `VelocityPlanner`, as kernels take them.

    Attributes:
        values: `(targets,)` speeds in m/s, or with `smooth` changes of acceleration in m/s².
        ticks: `(targets,)` the time in which each is to be reached.
        relative: whether the speeds are changes of the present speed.
    """

    values: Array
    ticks: Array
    relative: bool
    smooth: bool


@kernel
def _accel_towards(targets: Targets, option: int, speed: float) -> float:
    """An option's entry in `VelocityPlanner.accelerations`."""
    if targets.smooth:
        return targets.values[option]
    change = targets.values[option] - (0.0 if targets.relative else speed)
    return clip_accel(change / (targets.ticks[option] * TICK_S))


@kernel
def plan_option(targets: Targets, option: int, ego: Vehicle, plan: Plan) -> None:
    accel, ticks = _accel_towards(targets, option, ego.speed), targets.ticks[option]
    if targets.smooth:
        set_ramp(plan, ego.accel, within_envelope(ego.accel) + accel, ticks)
    else:
        set_plan(plan, accel, ticks, AT_ONCE)


@kernel
def accel_table(targets: Targets, speeds: Array, accels: Array) -> None:
    """Fill `accels`, `(rows, targets)` m/s², for each of `speeds`, `(rows,)` m/s."""
    for row in range(len(speeds)):
        for option in range(accels.shape[1]):
            accels[row, option] = _accel_towards(targets, option, speeds[row])
