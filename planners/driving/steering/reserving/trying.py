"""Trying an option out: its exact reservation, and what speaks against holding that."""

from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.ramps import within_envelope
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.navigation.controller import (
    AIMS,
    is_offered,
    tracking_for,
)
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.navigation.tables import RoadTables
from hrl.driving.reserving.clearance import (
    FREE,
    Scratch,
    find_near,
    objector,
)
from hrl.driving.reserving.records import (
    METRES,
    Course,
    Ledger,
    Reservation,
    ramp_course,
    roll_out,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import PLAN, set_ramp
from planners.driving.shields.lights import heeds_light

AT_LIGHT, TOO_FAST, NOT_OFFERED = -3, -4, -5  # beside those of `objector`
AIM_COUNT = len(AIMS)


class Choices(NamedTuple):
    """A `TrafficPlanner`'s options as kernels take them, with room for one thread.

    Attributes:
        changes: `(targets,)` m/s², rising.
        ticks: the vehicles decide at each frame that is a multiple of this.
        shift: how many metres a shift aims to the side.
        reserves: whether an option has to keep clear of the others' reservations.
        patience: for how many ticks a vehicle that is not held up may stand or creep.
        plans: `(1,)` room for a `PLAN`.
        order: `(slots,)` room for the rows of one scene, and `keys` for what they are sorted by.
    """

    changes: Array
    ticks: int
    shift: float
    reserves: bool
    patience: float
    plans: Array
    order: Array
    keys: Array
    scratch: Scratch

    @classmethod
    def of(cls, settings: tuple[Array, int, float, bool, float], ledger: Ledger) -> "Choices":
        plans, (order, keys) = np.zeros(1, PLAN), np.zeros((2, ledger.holders.shape[1]), np.int64)
        return cls(*settings, plans, order, keys, Scratch.of(ledger))


class Ego(NamedTuple):
    vehicle: Vehicle
    route: Route
    holder: int
    frame: int


@kernel
def vehicle_of(snapshot: SteeringArrays, row: int) -> Vehicle:
    vehicles, _, _, scenes, slots = snapshot[0]
    return vehicles[scenes[row], slots[row]]


@kernel
def route_of(snapshot: SteeringArrays, row: int) -> Route:
    return snapshot[2][snapshot[4][row]]


@kernel
def frame_of(ledger: Ledger, holder: int) -> int:
    return ledger.frames[holder // ledger.seats]


@kernel
def course_of(ego: Ego, target: int, own: Choices) -> Course:
    """That of an option, whose ramp is left in `plans`. A newcomer's is cut short."""
    plan, now = own.plans[0], ego.vehicle.accel
    set_ramp(plan, now, within_envelope(now) + own.changes[target], own.ticks)
    ticks = own.ticks - ego.frame % own.ticks
    return ramp_course(ego.vehicle.speed, ticks, plan.accel, plan.jerk)


@kernel
def roll_out_aim(
    roads: RoadTables, ego: Ego, aim: int, course: Course, own: Choices, out: Reservation
) -> bool:
    tracking = tracking_for(roads, ego.route, ego.vehicle.speed, aim, own.shift, True)
    return roll_out(roads, ego.route, ego.vehicle, course, tracking, ego.frame, out)


@kernel
def count_near(ledger: Ledger, ego: Ego, made: Reservation, own: Choices) -> int:
    metres = made.path[made.ticks, METRES]
    return find_near(ledger, ego.holder, pose_of(ego.vehicle), metres, own.scratch)


@kernel
def objection(ledger: Ledger, ego: Ego, own: Choices) -> int:
    """What speaks against the first of the reservations that are being tried, or `FREE`."""
    if not own.reserves:
        return FREE
    made = own.scratch.made[0]
    return objector(ledger, ego.holder, made, count_near(ledger, ego, made, own), own.scratch)


@kernel(inline=False)
def try_option(
    roads: RoadTables, ledger: Ledger, ego: Ego, aim: int, target: int, own: Choices
) -> int:
    """Roll an option out, and return what speaks against it, or `FREE`."""
    course = course_of(ego, target, own)
    if not is_offered(ego.route, aim):
        return NOT_OFFERED
    if ego.vehicle.light != 0 and not heeds_light(ego.vehicle, own.plans[0]):
        return AT_LIGHT
    if not roll_out_aim(roads, ego, aim, course, own, own.scratch.made[0]):
        return TOO_FAST
    return objection(ledger, ego, own)


@kernel
def find_objectors(
    snapshot: SteeringArrays, ledger: Ledger, holders: Array, own: Choices, found: Array
) -> None:
    """Fill `found`, `(aims, targets)`, with what speaks against each option of the first ego."""
    ego = Ego(
        vehicle_of(snapshot, 0), route_of(snapshot, 0), holders[0], frame_of(ledger, holders[0])
    )
    for aim in range(AIM_COUNT):
        for target in range(len(own.changes)):
            found[aim, target] = try_option(snapshot[1], ledger, ego, aim, target, own)
