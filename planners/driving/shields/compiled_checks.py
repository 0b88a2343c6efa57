"""What `Checks` does, but for calling a user's rules, as kernels for one ego in slot 0.

`waypoints`, `present` and `nearby` are as for `find_conflicts`.
"""

import math
from typing import NamedTuple, cast

import numpy as np

from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.zones import ZoneTable, table_for
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.checks import RATED_TICKS, Checks
from planners.driving.shields.conflicts import ShieldParams, find_conflicts
from planners.driving.shields.constant_speed import Shield, shield_params
from planners.driving.shields.foresight import (
    ABORT_RISK,
    MARGIN_M,
    TOLERANCE,
    Foresight,
    ForesightParams,
    find_risks,
)
from planners.driving.shields.guarantee import GuaranteeParams, find_unverified
from planners.driving.targets import Targets, accel_towards


class CheckParams(NamedTuple):
    """A planner's `Checks` as kernels take them, with scratch space for one thread.

    Attributes:
        escape: the foresight's `escape_mps2`.
        accel: `(targets + 1,)` the plans to check. `ticks`, `culprit`, `when` and `risks` go with
            them, as `find_conflicts` and `find_risks` describe.
    """

    is_shielded: bool
    has_foresight: bool
    is_guaranteed: bool
    shield: ShieldParams
    foresight: ForesightParams
    guarantee: GuaranteeParams
    escape: float
    accel: Array
    risks: Array
    ticks: Array
    culprit: Array
    when: Array

    @classmethod
    def of(cls, checks: Checks, targets: Targets, longest: int) -> "CheckParams":
        """With room for plans of up to `longest` ticks. An unused check gets default settings.

        It has no tables of zones yet: see `with_tables`.
        """
        shield, plans = cast(Shield | None, checks.shield), len(targets.ticks) + 1
        foresight, guarantee = checks.foresight or Foresight(), checks.guarantee or Guarantee()
        return cls(
            shield is not None,
            checks.foresight is not None,
            checks.guarantee is not None,
            shield_params(shield or Shield(), plans, longest if shield else 0),
            ForesightParams.of(foresight, ZoneTable.unused(), plans),
            GuaranteeParams(
                Assumptions.of(guarantee),
                ZoneTable.unused()._replace(margin=float(guarantee.margin_m)),
            ),
            float(foresight.escape_mps2),
            *np.empty((2, plans)),
            *np.empty((3, plans), np.int64),
        )

    def with_tables(self, waypoints: Array) -> "CheckParams":
        """A copy with the calling thread's tables of zones."""
        foresight, guarantee = self.foresight, self.guarantee
        if self.has_foresight:
            foresight = foresight._replace(table=table_for(waypoints, MARGIN_M))
        if self.is_guaranteed:
            guarantee = guarantee._replace(table=table_for(waypoints, guarantee.table.margin))
        return self._replace(foresight=foresight, guarantee=guarantee)


@kernel(inline=False)
def _ask_shield(
    waypoints: Array, present: Array, nearby: Array, count: int, own: CheckParams
) -> None:
    """Check the first `count` plans. The answer is in `own.culprit`."""
    for plan in range(count):
        own.culprit[plan] = -1
    if own.is_shielded:
        plans = own.accel[:count], own.ticks, own.culprit, own.when
        find_conflicts(waypoints, present, 0, nearby, own.shield, plans)


@kernel
def _ask_guarantee(waypoints: Array, present: Array, count: int, own: CheckParams) -> None:
    """Like `_ask_shield`."""
    for plan in range(count):
        own.culprit[plan] = -1
    if own.is_guaranteed:
        plans = own.accel[:count], own.ticks, own.culprit, own.when
        find_unverified(waypoints, present, 0, own.guarantee, plans)


@kernel
def enforced(waypoints: Array, present: Array, accel: float, own: CheckParams) -> float:
    """`Checks.enforced`."""
    own.accel[0], own.ticks[0] = accel, 1
    _ask_guarantee(waypoints, present, 1, own)
    return accel if own.culprit[0] < 0 else -own.guarantee.assumed.ego_brake


@kernel
def may_go_on(
    waypoints: Array, present: Array, nearby: Array, accel: float, ticks: int, own: CheckParams
) -> bool:
    """`Checks.may_go_on`."""
    own.accel[0], own.ticks[0] = accel, ticks
    _ask_shield(waypoints, present, nearby, 1, own)
    if own.culprit[0] < 0:
        _ask_guarantee(waypoints, present, 1, own)
    if own.culprit[0] >= 0:
        return False
    if not own.has_foresight or accel < -own.foresight.brake:
        return True
    find_risks(waypoints, present, 0, own.foresight, (own.accel[:1], own.ticks, own.risks))
    return own.risks[0] <= ABORT_RISK


@kernel
def find_feasible(
    waypoints: Array, present: Array, nearby: Array, targets: Targets, own: CheckParams, mask: Array
) -> None:
    """`Checks.may_start` for the targets, before any comfort rule.

    `mask` has one more entry if the planner evades. On entry it says which of
    `Checks.rated_plans` the user's rules allow.
    """
    count, evades = len(targets.ticks), len(mask) > len(targets.ticks)
    for option in range(count):
        own.accel[option] = accel_towards(targets, option, present[0].speed)
        own.ticks[option] = targets.ticks[option]
    own.accel[count], own.ticks[count] = own.escape, RATED_TICKS
    _ask_guarantee(waypoints, present, len(mask), own)
    for plan in range(len(mask)):
        mask[plan] &= own.culprit[plan] < 0
    _ask_shield(waypoints, present, nearby, count, own)
    if own.has_foresight:
        plans, best = (own.accel[: len(mask)], own.ticks, own.risks), math.inf
        find_risks(waypoints, present, 0, own.foresight, plans)
        for plan in range(len(mask)):
            if mask[plan] and (evades or own.culprit[plan] < 0):
                best = min(best, own.risks[plan])
        for option in range(count):
            mask[option] &= own.risks[option] <= best + TOLERANCE
    for plan in range(len(mask)):
        mask[plan] &= plan < count and own.culprit[plan] < 0
