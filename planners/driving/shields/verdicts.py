"""How the guarantee, the shield and foresight together judge the plans of one ego, as kernels.

`Checks` calls them for each ego of a snapshot, and the fused runner as it goes. Their `waypoints`,
`present`, `slot` and `nearby` are as for `find_conflicts`.
"""

import math
from typing import NamedTuple

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.ramps import AT_ONCE
from hrl.driving.kinematics.traffic import SnapshotArrays, Vehicle
from hrl.driving.roads.signals import OFF
from hrl.driving.safety.zones import table_for
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import set_plan, set_ramp
from planners.driving.shields.conflicts import ShieldParams, find_conflicts, reach_of
from planners.driving.shields.foresight import (
    ABORT_RISK,
    MARGIN_M,
    TOLERANCE,
    ForesightParams,
    find_risks,
)
from planners.driving.shields.guarantee import GuaranteeParams, find_unverified
from planners.driving.shields.lights import heeds_light

FORESEEN_EVASION_TICKS = 2  # for which an evasion that foresight has chosen is held
RATED_TICKS = 5  # for which the risk of an evasion is rated
MAY_START, MAY_GO_ON, ENFORCED = range(3)  # the questions of `ask_about_all`


class CheckParams(NamedTuple):
    """A planner's built-in checks as kernels take them, with scratch space for one thread.

    Attributes:
        escape: the foresight's `escape_mps2`.
        plans: `(plans + 1,)` records of dtype `PLAN`, into which the caller writes those to check.
        clear: whether a shield of the user's finds each clear.
        culprit: like `when` and `risks`, the answers of `find_conflicts` and `find_risks`.
    """

    is_smooth: bool
    is_shielded: bool
    has_foresight: bool
    is_guaranteed: bool
    shield: ShieldParams
    foresight: ForesightParams
    guarantee: GuaranteeParams
    escape: float
    plans: Array
    risks: Array
    culprit: Array
    when: Array
    clear: Array

    def with_tables(self, waypoints: Array) -> "CheckParams":
        """A copy with the calling thread's tables of zones."""
        foresight, guarantee = self.foresight, self.guarantee
        if self.has_foresight:
            foresight = foresight._replace(table=table_for(waypoints, MARGIN_M))
        if self.is_guaranteed:
            guarantee = guarantee._replace(table=table_for(waypoints, guarantee.table.margin))
        return self._replace(foresight=foresight, guarantee=guarantee)


@kernel
def _ask_shield(
    waypoints: Array, present: Array, slot: int, nearby: Array, count: int, own: CheckParams
) -> None:
    """Check the first `count` plans. The answer is in `own.culprit`."""
    for plan in range(count):
        own.culprit[plan] = -1
    if own.is_shielded:
        query = own.plans[:count], own.culprit, own.when
        find_conflicts(waypoints, present, slot, nearby, own.shield, query)


@kernel
def _ask_guarantee(
    waypoints: Array, present: Array, slot: int, count: int, own: CheckParams
) -> None:
    """Like `_ask_shield`."""
    for plan in range(count):
        own.culprit[plan] = -1
    if own.is_guaranteed:
        query = own.plans[:count], own.culprit, own.when
        find_unverified(waypoints, present, slot, own.guarantee, query)


@kernel
def _heeds_light(ego: Vehicle, plan: int, own: CheckParams) -> bool:
    is_checked = own.is_shielded or own.is_guaranteed
    return ego.light == OFF or not is_checked or heeds_light(ego, own.plans[plan])


@kernel
def enforced(waypoints: Array, present: Array, slot: int, accel: float, own: CheckParams) -> float:
    """The m/s² for the next tick: `accel`, or the guarantee's backup where that is unverified."""
    set_plan(own.plans[0], accel, 1, AT_ONCE)
    _ask_guarantee(waypoints, present, slot, 1, own)
    return accel if own.culprit[0] < 0 else -own.guarantee.assumed.ego_brake


@kernel
def may_go_on(waypoints: Array, present: Array, slot: int, nearby: Array, own: CheckParams) -> bool:
    """Whether the first plan, the rest of a running one, is still allowed.

    Foresight aborts no emergency braking, and a light no braking.
    """
    _ask_shield(waypoints, present, slot, nearby, 1, own)
    if own.culprit[0] < 0:
        _ask_guarantee(waypoints, present, slot, 1, own)
    if own.culprit[0] >= 0:
        return False
    if own.plans[0].accel >= 0.0 and not _heeds_light(present[slot], 0, own):
        return False
    if not own.has_foresight or own.plans[0].accel < -own.foresight.brake:
        return True
    find_risks(waypoints, present, slot, own.foresight, own.plans[:1], own.risks)
    return own.risks[0] <= ABORT_RISK


@kernel(inline=False)
def may_start(
    waypoints: Array,
    present: Array,
    slot: int,
    nearby: Array,
    count: int,
    own: CheckParams,
    mask: Array,
) -> None:
    """Narrow `mask`, which holds the say of the user's rules, to the plans that may start.

    If the planner evades, `mask` has an entry for an escape after those of the `count` plans. Then
    no plan passes where the escape would be clearly less risky. That entry ends up false.
    """
    evades = len(mask) > count
    set_plan(own.plans[count], own.escape, RATED_TICKS, AT_ONCE)
    if own.is_smooth:
        set_ramp(own.plans[count], present[slot].accel, own.escape, FORESEEN_EVASION_TICKS)
        own.plans[count].ticks = RATED_TICKS
    _ask_guarantee(waypoints, present, slot, len(mask), own)
    for plan in range(len(mask)):
        mask[plan] &= own.culprit[plan] < 0 and _heeds_light(present[slot], plan, own)
    _ask_shield(waypoints, present, slot, nearby, count, own)
    for plan in range(count):
        own.clear[plan] &= own.culprit[plan] < 0
    if own.has_foresight:
        find_risks(waypoints, present, slot, own.foresight, own.plans[: len(mask)], own.risks)
        best = math.inf
        for plan in range(len(mask)):
            if mask[plan] and (evades or own.clear[plan]):
                best = min(best, own.risks[plan])
        for plan in range(count):
            mask[plan] &= own.risks[plan] <= best + TOLERANCE
    for plan in range(len(mask)):
        mask[plan] &= plan < count and own.clear[plan]


@kernel
def ask_about_all(
    question: int,
    snapshot: SnapshotArrays,
    index: SpatialIndex,
    own: CheckParams,
    query: tuple[Array, Array, Array],
) -> None:
    """Ask one question about the plans of each ego of a snapshot.

    `query` holds `plans`, `clear` and `mask`, all `(rows, plans)`. `ENFORCED` changes the plans'
    `accel`, and the other questions narrow `mask`. Only `MAY_START` takes more than one plan.
    """
    (vehicles, counts, waypoints, scenes, slots), (plans, clear, mask) = snapshot, query
    for row, scene in enumerate(scenes):
        present, slot, count = vehicles[scene][: counts[scene]], slots[row], plans.shape[1]
        if question == ENFORCED:
            plans[row, 0].accel = enforced(waypoints, present, slot, plans[row, 0].accel, own)
            continue
        for plan in range(count):
            own.plans[plan], own.clear[plan] = plans[row, plan], clear[row, plan]
        metres, seconds = reach_of(present[slot], plans[row], own.shield)
        nearby = index.slots[near_ego(index, snapshot, row, metres, seconds)]
        if question == MAY_START:
            may_start(waypoints, present, slot, nearby, count, own, mask[row])
        elif mask[row, 0]:
            mask[row, 0] = may_go_on(waypoints, present, slot, nearby, own)
