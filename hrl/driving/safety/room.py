"""The two questions on which the guarantee rests: can the ego yield, and has the other room to?

Both are asked of one conflict zone, and compare the one's fastest motion with the other's slowest
at every tick. In a shared lane they give the safe distances of Responsibility-Sensitive Safety
(Shalev-Shwartz, Shammah and Shashua, 2017). Units are m, m/s and m/s².
"""

from typing import NamedTuple

from hrl.driving.kinematics.motion import follows, move
from hrl.driving.kinematics.ramps import AT_ONCE, next_accel
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, Vehicle
from hrl.driving.safety.assumptions import Assumptions, Bounds
from hrl.driving.safety.zones import Zone, row_of
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


class Motion(NamedTuple):
    """From `s` and `speed`, go to `accel` for `ticks`, and then `brake` to a standstill.

    It goes there from `last_accel` by `jerk`, as in `next_accel`.
    """

    s: float
    speed: float
    accel: float
    ticks: int
    brake: float
    last_accel: float
    jerk: float


@kernel
def holding(s: float, speed: float, accel: float, ticks: int, brake: float) -> Motion:
    """The motion that takes `accel` at once."""
    return Motion(s, speed, accel, ticks, brake, accel, AT_ONCE)


@kernel
def bounds_of(other: Vehicle, assumed: Assumptions) -> Bounds:
    return assumed.pedestrians if other.obstacle else assumed.vehicles


@kernel
def braking(vehicle: Vehicle, brake: float) -> Motion:
    """The motion that brakes from now on."""
    return holding(vehicle.s, vehicle.speed, 0.0, 0, brake)


@kernel
def beyond_stop(motion: Motion) -> float:
    """An arc length that `motion` does not pass. It is close to its stop unless `accel` < 0."""
    seconds, accel = motion.ticks * TICK_S, max(motion.accel, motion.last_accel, 0.0)
    speed = motion.speed + accel * seconds
    braked = speed**2 / (2.0 * motion.brake) + min(speed, motion.brake * TICK_S) * TICK_S / 2.0
    return motion.s + seconds * (motion.speed + speed) / 2.0 + braked


@kernel
def _next(
    motion: Motion, tick: int, s: float, speed: float, accel: float
) -> tuple[float, float, float]:
    is_planned = tick < motion.ticks
    accel = next_accel(speed, accel, motion.accel, motion.jerk) if is_planned else -motion.brake
    s, speed = move(s, speed, accel)
    return s, speed, accel


@kernel
def _exit_for(rows: Array, zone: Zone, start: float, s: float, surely: bool) -> float:
    """How far the other must have come for the ego to drive from `start` to `s`."""
    first, at, needed = max(row_of(zone, start), 0), min(row_of(zone, s), zone.cells - 1), -1.0
    if surely and at >= first:
        return rows[zone.first_row + at].sure_exit
    while at >= first and rows[zone.first_row + at].exit > needed:
        needed = max(needed, rows[zone.first_row + at].own_exit)
        at -= 1
    return needed


@kernel(inline=False)
def can_yield(rows: Array, zone: Zone, ego: Motion, other: Motion, surely: bool) -> bool:
    """Whether the ego only ever reaches parts of the zone that the other has left for good.

    Args:
        rows: those of the `ZoneTable`.
        zone: the zone.
        ego: the ego's fastest motion.
        other: the other's slowest.
        surely: whether to go by `sure_exit`, so that a no is certain unless the other has passed
            the ego's own cell. Otherwise a yes is certain.
    """
    last_exit = _exit_for(rows, zone, ego.s, beyond_stop(ego), surely)
    s, speed, accel, tick = ego.s, ego.speed, ego.last_accel, 0
    other_s, other_speed, other_accel = other.s, other.speed, other.last_accel
    while other_s < last_exit:
        if other_s < _exit_for(rows, zone, ego.s, s, surely):
            return False
        if speed == 0.0 and tick >= ego.ticks:
            break
        s, speed, accel = _next(ego, tick, s, speed, accel)
        other_s, other_speed, other_accel = _next(other, tick, other_s, other_speed, other_accel)
        tick += 1
    return True


@kernel(inline=False)
def has_room(rows: Array, zone: Zone, ego: Vehicle, other: Motion) -> bool:
    """Whether `other`, its fastest motion, stays behind the ego, however hard the ego brakes."""
    stop, s, speed = beyond_stop(other), ego.s, ego.speed
    other_s, other_speed, other_accel, tick = other.s, other.speed, other.last_accel, 0
    while row_of(zone, s) < zone.cells:
        entry = rows[zone.first_row + max(row_of(zone, s), 0)].entry
        if other_s >= entry:
            return False
        if stop < entry or (other_speed == 0.0 and tick >= other.ticks):
            break
        s, speed = move(s, speed, -MAX_ACCEL_MPS2)
        other_s, other_speed, other_accel = _next(other, tick, other_s, other_speed, other_accel)
        tick += 1
    return True


@kernel
def leads(rows: Array, zone: Zone, ego: Vehicle, other: Vehicle) -> bool:
    """Whether the other is in the zone ahead of the ego."""
    at = row_of(zone, ego.s)
    row = rows[zone.first_row + min(max(at, 0), zone.cells - 1)]
    if at < 0:
        return other.s >= row.entry and follows(other, ego)
    return 2.0 * other.s > row.entry + row.own_exit


@kernel
def reacting(other: Vehicle, bounds: Bounds, delay_ticks: int) -> Motion:
    """The fastest motion of one who owes the ego its way in `delay_ticks`, and then must react."""
    ticks = delay_ticks + bounds.reaction_ticks
    return holding(other.s, other.speed, bounds.max_accel, ticks, bounds.min_brake)
