"""The check that keeps a `Guarantee`. docs/concepts/guarantee.md has the proof."""

from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.ramps import AT_ONCE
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
from planners.driving.plans import Plan
from planners.driving.shields.conflicts import Query

_SLACK_M = 0.001  # that a plan leaves, so that rounding cannot carry the backup into a zone


class GuaranteeParams(NamedTuple):
    """A `Guarantee` as kernels take it, with the zones that one thread has found."""

    assumed: Assumptions
    table: ZoneTable


@kernel
def _fastest(ego: Vehicle, plan: Plan, ticks: int, brake: float) -> Motion:
    """The ego's motion if it takes the backup after so many ticks of the plan."""
    last_accel = plan.accel if plan.jerk == AT_ONCE else ego.accel
    return Motion(ego.s + _SLACK_M, ego.speed, plan.accel, ticks, brake, last_accel, plan.jerk)


@kernel
def _check_zone(
    zone: Zone, ego: Vehicle, other: Vehicle, slot: int, params: GuaranteeParams, query: Query
) -> None:
    """Rule out the plans that commit the ego to `zone` although the other has no room."""
    plans, culprit, when = query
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
    for number, plan in enumerate(plans):
        if culprit[number] >= 0:
            continue
        # With one acceleration the last tick decides. A ramp may brake harder than the backup at
        # its end, and so make up for a tick at which it could not have yielded.
        whole = _fastest(ego, plan, plan.ticks, brake)
        is_held = plan.jerk == AT_ONCE
        if is_held and (plan.accel <= -brake or can_yield(rows, zone, whole, slowest, False)):
            continue
        for commits in range(1, max(plan.ticks, 1) + 1):
            if not can_yield(rows, zone, _fastest(ego, plan, commits, brake), slowest, False):
                if not has_room(rows, zone, ego, reacting(other, bounds, commits)):
                    culprit[number], when[number] = slot, commits
                break


@kernel(inline=False)
def find_unverified(
    waypoints: Array, present: Array, slot: int, params: GuaranteeParams, query: Query
) -> None:
    """Rule out those plans of one ego after which the guarantee would not hold.

    The arguments are as for `find_conflicts`, but plans that already have a culprit keep it.
    `when` receives the tick at which the ego would commit.
    """
    ego, table, brake = present[slot], params.table, params.assumed.ego_brake
    reach = 0.0
    for plan in query[0]:
        reach = max(reach, beyond_stop(_fastest(ego, plan, plan.ticks, brake)))
    for other_slot in range(len(present)):
        if other_slot != slot:
            other = present[other_slot]
            for zone in table.zones[zones_of(waypoints, ego, other, table, reach)]:
                if row_of(zone, ego.s) < zone.cells:
                    _check_zone(zone, ego, other, other_slot, params, query)


@kernel
def _find_all(snapshot: SnapshotArrays, params: GuaranteeParams, query: Query) -> None:
    vehicles, counts, waypoints, scenes, slots = snapshot
    plans, culprit, when = query
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        own = plans[row], culprit[row], when[row]
        find_unverified(waypoints, present, slots[row], params, own)


def unverified(
    guarantee: Guarantee, snapshot: TrafficSnapshot, plans: Array
) -> tuple[Array, Array]:
    """Check `(rows, plans)` records of dtype `PLAN`. The results are as in `VelocityShield`."""
    table = table_for(snapshot.waypoints, guarantee.margin_m)
    culprit, when = np.full(plans.shape, -1), np.zeros(plans.shape, np.int64)
    params = GuaranteeParams(Assumptions.of(guarantee), table)
    _find_all(snapshot.arrays, params, (plans, culprit, when))
    return culprit, when
