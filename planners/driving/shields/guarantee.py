"""The check that keeps a `Guarantee`. docs/concepts/guarantee.md has the proof."""

from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import SnapshotArrays, TrafficSnapshot, Vehicle
from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.room import (
    Motion,
    beyond_stop,
    bounds_of,
    braking,
    can_yield,
    has_room,
    leads,
    reacting,
)
from hrl.driving.safety.zones import Zone, ZoneTable, row_of, table_for, zones_of
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.conflicts import Plans
from planners.driving.shields.protocol import as_plans

_SLACK_M = 0.001  # that a plan leaves, so that rounding cannot carry the backup into a zone


class GuaranteeParams(NamedTuple):
    """A `Guarantee` as kernels take it, with the zones that one thread has found."""

    assumed: Assumptions
    table: ZoneTable


@kernel
def _check_zone(
    zone: Zone, ego: Vehicle, other: Vehicle, slot: int, params: GuaranteeParams, plans: Plans
) -> None:
    """Rule out the plans that commit the ego to `zone` although the other has no room."""
    accel, ticks, culprit, when = plans
    rows, brake, bounds = (
        params.table.rows,
        params.assumed.ego_brake,
        bounds_of(other, params.assumed),
    )
    slowest, is_ahead = braking(other, bounds.max_brake), leads(rows, zone, ego, other)
    # Once the ego has committed, the other owes it the way. But if that one is ahead, it has
    # broken an assumption, and the ego drops back until it could yield again.
    if not is_ahead and not can_yield(rows, zone, braking(ego, brake), slowest, True):
        return
    for plan in range(len(accel)):
        if culprit[plan] >= 0 or accel[plan] <= -brake:
            continue
        whole = Motion(ego.s + _SLACK_M, ego.speed, accel[plan], ticks[plan], brake)
        if can_yield(rows, zone, whole, slowest, False):
            continue
        commits = 1
        while can_yield(
            rows, zone, Motion(whole.s, whole.speed, whole.accel, commits, brake), slowest, False
        ):
            commits += 1
        if not has_room(rows, zone, ego, reacting(other, bounds, commits)):
            culprit[plan], when[plan] = slot, commits


@kernel(inline=False)
def find_unverified(
    waypoints: Array, present: Array, slot: int, params: GuaranteeParams, plans: Plans
) -> None:
    """Rule out those plans of one ego after which the guarantee would not hold.

    The arguments are as for `find_conflicts`, but plans that already have a culprit keep it.
    `when` receives the tick at which the ego would commit.
    """
    ego, table, brake = present[slot], params.table, params.assumed.ego_brake
    reach = 0.0
    for plan in range(len(plans[0])):
        whole = Motion(ego.s + _SLACK_M, ego.speed, plans[0][plan], plans[1][plan], brake)
        reach = max(reach, beyond_stop(whole))
    for other_slot in range(len(present)):
        if other_slot != slot:
            other = present[other_slot]
            for zone in table.zones[zones_of(waypoints, ego, other, table, reach)]:
                if row_of(zone, ego.s) < zone.cells:
                    _check_zone(zone, ego, other, other_slot, params, plans)


@kernel
def _find_all(snapshot: SnapshotArrays, params: GuaranteeParams, plans: Plans) -> None:
    vehicles, counts, waypoints, scenes, slots = snapshot
    accel, ticks, culprit, when = plans
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        own = accel[row], ticks[row], culprit[row], when[row]
        find_unverified(waypoints, present, slots[row], params, own)


def unverified(
    guarantee: Guarantee, snapshot: TrafficSnapshot, accel: Array, ticks: Array
) -> tuple[Array, Array]:
    """Check plans against a guarantee. Arguments and results are as in `VelocityShield`."""
    accel, ticks = as_plans(snapshot, accel, ticks)
    table = table_for(snapshot.waypoints, guarantee.margin_m)
    culprit, when = np.full(accel.shape, -1), np.zeros(accel.shape, np.int64)
    plans = accel, ticks, culprit, when
    _find_all(snapshot.arrays, GuaranteeParams(Assumptions.of(guarantee), table), plans)
    return culprit, when
