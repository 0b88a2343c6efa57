"""The acceleration that reaches an option's target speed."""

from typing import NamedTuple

from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


class Targets(NamedTuple):
    """(targets,) speeds in m/s, or with `relative` changes of speed, and the ticks to take."""

    speeds: Array
    ticks: Array
    relative: bool


@kernel
def accel_towards(targets: Targets, option: int, speed: float) -> float:
    change = targets.speeds[option] - (0.0 if targets.relative else speed)
    return min(max(change / (targets.ticks[option] * TICK_S), -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def accel_table(targets: Targets, speeds: Array, accels: Array) -> None:
    for row in range(len(speeds)):
        for option in range(accels.shape[1]):
            accels[row, option] = accel_towards(targets, option, speeds[row])
