"""`Checks`: all that a driving planner asks about its plans, for every ego of a snapshot.

A user's rules and shield are Python, and are asked first. The kernels of `verdicts` then add the
say of the built-in checks.
"""

import threading
from collections.abc import Sequence

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.ramps import AT_ONCE
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TrafficSnapshot
from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.zones import ZoneTable
from hrl.protocols import Array
from hrl.runtime.threads import over_rows
from planners.driving.plans import PLAN, evasive, held, lasting
from planners.driving.shields.constant_speed import (
    Shield,
    conflicts_of,
    is_built_in,
    relaxed,
    shield_params,
)
from planners.driving.shields.foresight import Foresight, ForesightParams, risks_of
from planners.driving.shields.guarantee import GuaranteeParams, unverified
from planners.driving.shields.lights import REASON, rate_at_lights
from planners.driving.shields.protocol import VelocityShield, ask_shield, check_shield
from planners.driving.shields.rules import Rule, Rules
from planners.driving.shields.verdicts import (
    ENFORCED,
    FORESEEN_EVASION_TICKS,
    MAY_GO_ON,
    MAY_START,
    RATED_TICKS,
    CheckParams,
    ask_about_all,
)

_EVASIONS_MPS2 = (2.0, 3, 1, 0, 4, -2, -4, -10)  # in the order of preference
_EVASION_CLEAR_TICKS = 25  # for which an evasion must be clear
_EVASION_TICKS = 5  # for which it is then held
_FORESEEN_EVASIONS_MPS2 = (0.0, 1, -1, 2, -2, 3, 4, -4.5, -6, -10)
_BACKUP_RISK = 0.1  # so that a ramp is taken where one will do
_RISK_PER_MPS2 = 0.01  # so that the gentlest of equally risky evasions is taken


def _evasions(snapshot: TrafficSnapshot, accel: Sequence[float], ticks: int, smooth: bool) -> Array:
    """`(rows, evasions)` plans, one for each of `accel`."""
    return (evasive if smooth else held)(snapshot, np.tile(accel, (len(snapshot), 1)), ticks)


def foreseen_evasions(
    foresight: Foresight, smooth: bool, snapshot: TrafficSnapshot
) -> tuple[Array, Array]:
    """The evasions' plans, and what to add to each one's risk. Both are `(rows, evasions)`."""
    own = -foresight.gentle_brake_mps2, foresight.escape_mps2
    accel = [min(one, foresight.escape_mps2) for one in (*_FORESEEN_EVASIONS_MPS2, *own)]
    plans = _evasions(snapshot, accel, FORESEEN_EVASION_TICKS, smooth)
    gentlest = snapshot.ego_accel[:, None] if smooth else 0.0
    return plans, _RISK_PER_MPS2 * np.abs(plans["accel"] - gentlest)


def with_escape(
    foresight: Foresight, smooth: bool, snapshot: TrafficSnapshot, plans: Array
) -> Array:
    """The plans, and after them the evasion with which foresight compares them."""
    escape = _evasions(snapshot, [foresight.escape_mps2], FORESEEN_EVASION_TICKS, smooth)
    return np.hstack([plans, lasting(escape, RATED_TICKS)])


def best_or_full_braking(plans: Array, costs: Array, smooth: bool) -> Array:
    """Of `(rows, plans)` plans, each row's cheapest, or full braking if all cost infinitely."""
    best = plans[np.arange(len(plans)), costs.argmin(axis=1)]
    brake_fully(best, ~(costs.min(axis=1) < np.inf), smooth)
    return best


def brake_fully(plans: Array, rows: Array, smooth: bool) -> None:
    """Make some plans the last resort. A smooth planner looks again after each tick of it."""
    plans["accel"][rows], plans["jerk"][rows] = -MAX_ACCEL_MPS2, AT_ONCE
    if smooth:
        plans["ticks"][rows] = 1


def comfortable(safe: Array, gentle: Array) -> Array:
    """Those `safe` plans that are `gentle`, or all of them if none is. All are `(rows, plans)`."""
    return np.where((safe & gentle).any(axis=1, keepdims=True), safe & gentle, safe)


class Checks:
    """The checks of a planner, as `VelocityPlanner` describes them. It is false if none binds.

    Plans are `(rows, plans)` records of dtype `PLAN`, unless a method says otherwise.

    Attributes:
        own_shield: the shield, if the user has written its `conflicts`.
        runs_python: whether there is such a shield, or a binding rule.
    """

    def __init__(
        self,
        shield: VelocityShield | None,
        foresight: Foresight | None = None,
        guarantee: Guarantee | None = None,
        rules: Sequence[Rule | str] = (),
        comfort_rules: Sequence[Rule | str] = (),
        smooth: bool = False,
    ) -> None:
        if shield is not None:
            check_shield(shield)
        self.shield, self.foresight, self.guarantee = shield, foresight, guarantee
        self.rules, self.comfort_rules = (
            Rules("rules", rules),
            Rules("comfort_rules", comfort_rules),
        )
        self.smooth, self._built_in_shield, self.own_shield = smooth, None, shield
        if is_built_in(shield):
            self._built_in_shield, self.own_shield = shield, None
        self.runs_python = bool(self.rules) or self.own_shield is not None
        self.evasion_ticks = FORESEEN_EVASION_TICKS if foresight else _EVASION_TICKS
        self._runs_kernels = bool(self._built_in_shield or foresight or guarantee)
        self._scratch: dict[tuple[int, int, int], CheckParams] = {}

    def __bool__(self) -> bool:
        return self.runs_python or self._runs_kernels

    def may_start(self, snapshot: TrafficSnapshot, plans: Array, evades: bool) -> Array:
        """Which plans may start, before any comfort rule. `evades` is whether the planner can."""
        clear, rated = self._own_shield_clears(snapshot, plans), plans
        if self.foresight and evades:
            rated = with_escape(self.foresight, self.smooth, snapshot, plans)
        mask = self.rules.allow(snapshot, rated)
        self._ask_kernels(MAY_START, snapshot, plans, clear, mask)
        return mask[:, : clear.shape[1]] & clear

    def may_go_on(self, snapshot: TrafficSnapshot, rest: Array) -> Array:
        """Whether the rest of each ego's running plan is still allowed. Both are `(rows,)`."""
        mask = self.users_let_go_on(snapshot, rest)[:, None]
        self._ask_kernels(MAY_GO_ON, snapshot, rest[:, None], mask, mask)
        return mask[:, 0]

    def users_let_go_on(self, snapshot: TrafficSnapshot, rest: Array) -> Array:
        """`may_go_on`, as far as the user's rules and shield are concerned."""
        plans = snapshot, rest[:, None]
        return (self.rules.allow(*plans) & self._own_shield_clears(*plans))[:, 0]

    def enforced(self, snapshot: TrafficSnapshot, accel: Array) -> Array:
        """The `(rows,)` m/s² for the next tick: `accel`, or the guarantee's backup."""
        if not self.guarantee:
            return accel
        plans, mask = held(snapshot, accel[:, None], 1), np.ones((len(accel), 1), bool)
        self._ask_kernels(ENFORCED, snapshot, plans, mask, mask)
        return plans["accel"][:, 0]

    def evasions(self, snapshot: TrafficSnapshot) -> Array:
        """`(rows,)` the plan of each ego's best evasion that is allowed, or else full braking."""
        if self.foresight:
            plans, costs = foreseen_evasions(self.foresight, self.smooth, snapshot)
        else:
            plans = _evasions(snapshot, _EVASIONS_MPS2, _EVASION_TICKS, self.smooth)
            costs = np.where(plans["accel"] > -MAX_ACCEL_MPS2, 0.0, 2 * _BACKUP_RISK)
        if self.smooth and self.guarantee:  # its backup is gentler than the other emergencies
            braking = np.full((len(plans), 1), -self.guarantee.ego_brake_mps2)
            plans = np.hstack([plans, held(snapshot, braking, FORESEEN_EVASION_TICKS)])
            costs = np.pad(costs, [(0, 0), (0, 1)], constant_values=_BACKUP_RISK)
        if self.foresight:
            costs += risks_of(self.foresight, self.smooth, snapshot, lasting(plans, RATED_TICKS))
        else:
            costs[~self._stay_clear(snapshot, plans)] = np.inf
        if self._runs_kernels:
            costs += rate_at_lights(snapshot, plans)[1]
        costs[~(self.rules.allow(snapshot, plans) & self.can_stop(snapshot, plans))] = np.inf
        if self.guarantee:
            costs[unverified(self.guarantee, snapshot, plans)[0] >= 0] = np.inf
        return best_or_full_braking(plans, costs, self.smooth)

    def can_stop(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        """After which fallbacks full braking still avoids every obstacle, such as a parked car."""
        if isinstance(self.shield, Shield) and self.shield._stops_fully:
            return self.shield._can_stop(snapshot, plans)
        return np.ones(plans.shape, bool)

    def broken_rules(self, snapshot: TrafficSnapshot, plans: Array) -> list[list[list[str]]]:
        """For each row and each plan, the names of the rules, and of a light, that forbid it."""
        verdicts = [
            verdict
            for rules in (self.rules, self.comfort_rules)
            for verdict in rules.verdicts(snapshot, plans).items()
        ]
        verdicts += [(REASON, rate_at_lights(snapshot, plans)[0])] * self._runs_kernels
        return [
            [[name for name, allows in verdicts if not allows[row, n]] for n in range(len(own))]
            for row, own in enumerate(plans)
        ]

    def params(self, plans: int, longest: int) -> CheckParams:
        """New scratch space for `plans` plans of up to `longest` ticks. See `with_tables`.

        A check that is not in use gets default settings.
        """
        shield, room = self._built_in_shield, plans + 1
        foresight, guarantee = self.foresight or Foresight(), self.guarantee or Guarantee()
        no_table = ZoneTable.unused()._replace(margin=float(guarantee.margin_m))
        return CheckParams(
            self.smooth,
            shield is not None,
            self.foresight is not None,
            self.guarantee is not None,
            shield_params(shield or Shield(), room, longest if shield else 0),
            ForesightParams.of(foresight, self.smooth, no_table, room),
            GuaranteeParams(Assumptions.of(guarantee), no_table),
            float(foresight.escape_mps2),
            plans=np.empty(room, PLAN),
            risks=np.empty(room),
            **{name: np.empty(room, np.int64) for name in ("culprit", "when")},
            clear=np.empty(room, bool),
        )

    def _ask_kernels(
        self, question: int, snapshot: TrafficSnapshot, plans: Array, clear: Array, mask: Array
    ) -> None:
        """Call `ask_about_all` on the threads."""
        if not self._runs_kernels:
            return
        size = plans.shape[1], int(plans["ticks"].max(initial=0))

        def ask(rows: slice) -> None:
            if (key := (threading.get_ident(), *size)) not in self._scratch:
                self._scratch[key] = self.params(*size)
            own, index = self._scratch[key], SpatialIndex.empty(snapshot.vehicles)
            part = (*snapshot.arrays[:3], snapshot.scene[rows], snapshot.slot[rows])
            query = plans[rows], clear[rows], mask[rows]
            ask_about_all(question, part, index, own.with_tables(snapshot.waypoints), query)

        over_rows(ask, len(snapshot))

    def _own_shield_clears(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        if self.own_shield is None:
            return np.ones(plans.shape, bool)
        return np.ascontiguousarray(ask_shield(self.own_shield, snapshot, plans, False)[0] < 0)

    def _stay_clear(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        shield = Shield() if self.shield is None else self.shield
        shield = relaxed(shield) if isinstance(shield, Shield) else shield
        return conflicts_of(shield, snapshot, lasting(plans, _EVASION_CLEAR_TICKS))[0] < 0
