"""`Targets`, the table of a velocity planner's options, and the accelerations that reach them."""

from typing import NamedTuple

from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


class Targets(NamedTuple):
    """The options of a `VelocityPlanner`, as kernels take them.

    Attributes:
        speeds: `(targets,)` m/s.
        ticks: `(targets,)` the time in which each is to be reached.
        relative: whether `speeds` are changes of the present speed.
    """

    speeds: Array
    ticks: Array
    relative: bool


@kernel
def accel_towards(targets: Targets, option: int, speed: float) -> float:
    """The constant acceleration Δv / (ticks·Δt) of an option from `speed`, within ±10 m/s²."""
    change = targets.speeds[option] - (0.0 if targets.relative else speed)
    return min(max(change / (targets.ticks[option] * TICK_S), -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def accel_table(targets: Targets, speeds: Array, accels: Array) -> None:
    """Fill `accels`, `(rows, targets)` m/s², for each of `speeds`, `(rows,)` m/s."""
    for row in range(len(speeds)):
        for option in range(accels.shape[1]):
            accels[row, option] = accel_towards(targets, option, speeds[row])
