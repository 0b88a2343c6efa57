"""`Checks`: all that a driving planner asks about its plans, for every ego of a snapshot.

A user's rules and shield are Python, and are asked first. The kernels of `verdicts` then add the
say of the built-in checks.
"""

import threading
from collections.abc import Sequence

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TrafficSnapshot
from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.zones import ZoneTable
from hrl.protocols import Array
from hrl.runtime.overrides import overridden_methods
from hrl.runtime.threads import over_rows
from planners.driving.shields.constant_speed import Shield, relaxed, shield_params
from planners.driving.shields.foresight import Foresight, ForesightParams, risks_of
from planners.driving.shields.guarantee import GuaranteeParams, unverified
from planners.driving.shields.protocol import VelocityShield, as_plans, ask_shield, check_shield
from planners.driving.shields.rules import Rule, Rules
from planners.driving.shields.verdicts import (
    ENFORCED,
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
FORESEEN_EVASION_TICKS = 2  # for which one is held
_RISK_PER_MPS2 = 0.01  # so that the gentlest of equally risky evasions is taken


def foreseen_evasions(foresight: Foresight, rows: int) -> tuple[Array, Array]:
    """The m/s² of the evasions, and what to add to each one's risk. Both are `(rows, evasions)`."""
    own = -foresight.gentle_brake_mps2, foresight.escape_mps2
    accel = np.minimum(np.tile((*_FORESEEN_EVASIONS_MPS2, *own), (rows, 1)), foresight.escape_mps2)
    return accel, _RISK_PER_MPS2 * np.abs(accel)


def with_escape(foresight: Foresight, accel: Array, ticks: Array) -> tuple[Array, Array]:
    """The plans, and after them the evasion with which foresight compares them."""
    accel = np.column_stack([accel, np.full(len(accel), foresight.escape_mps2)])
    return accel, np.column_stack([ticks, np.full(len(ticks), RATED_TICKS)])


def comfortable(safe: Array, gentle: Array) -> Array:
    """Those `safe` plans that are `gentle`, or all of them if none is. All are `(rows, plans)`."""
    return np.where((safe & gentle).any(axis=1, keepdims=True), safe & gentle, safe)


class Checks:
    """The checks of a planner, as `VelocityPlanner` describes them. It is false if none binds.

    Plans are `(rows, plans)`, as for `VelocityShield.conflicts`, unless a method says otherwise.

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
    ) -> None:
        if shield is not None:
            check_shield(shield)
        self.shield, self.foresight, self.guarantee = shield, foresight, guarantee
        self.rules, self.comfort_rules = (
            Rules("rules", rules),
            Rules("comfort_rules", comfort_rules),
        )
        self._built_in_shield, self.own_shield = None, shield
        if isinstance(shield, Shield) and not overridden_methods(shield, Shield, "conflicts"):
            self._built_in_shield, self.own_shield = shield, None
        self.runs_python = bool(self.rules) or self.own_shield is not None
        self.evasion_ticks = FORESEEN_EVASION_TICKS if foresight else _EVASION_TICKS
        self._runs_kernels = bool(self._built_in_shield or foresight or guarantee)
        self._scratch: dict[tuple[int, int, int], CheckParams] = {}

    def __bool__(self) -> bool:
        return self.runs_python or self._runs_kernels

    def may_start(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, evades: bool
    ) -> Array:
        """Which plans may start, before any comfort rule. `evades` is whether the planner can."""
        plans = as_plans(snapshot, accel, ticks)
        clear = self._own_shield_clears(snapshot, *plans)
        rated = with_escape(self.foresight, *plans) if self.foresight and evades else plans
        mask = self.rules.allow(snapshot, *rated)
        self._ask_kernels(MAY_START, snapshot, *plans, clear, mask)
        return mask[:, : clear.shape[1]] & clear

    def may_go_on(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """Whether the rest of each ego's running plan is still allowed. All are `(rows,)`."""
        mask = self.users_let_go_on(snapshot, accel, ticks)[:, None]
        self._ask_kernels(MAY_GO_ON, snapshot, accel[:, None], ticks[:, None], mask, mask)
        return mask[:, 0]

    def users_let_go_on(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """`may_go_on`, as far as the user's rules and shield are concerned."""
        plans = snapshot, accel[:, None], ticks[:, None]
        return (self.rules.allow(*plans) & self._own_shield_clears(*plans))[:, 0]

    def enforced(self, snapshot: TrafficSnapshot, accel: Array) -> Array:
        """The `(rows,)` m/s² for the next tick: `accel`, or the guarantee's backup."""
        if not self.guarantee:
            return accel
        ticks, mask = np.ones((len(accel), 1)), np.ones((len(accel), 1), bool)
        return self._ask_kernels(ENFORCED, snapshot, accel[:, None], ticks, mask, mask)[:, 0]

    def evasions(self, snapshot: TrafficSnapshot) -> Array:
        """For each ego the m/s² of the best evasion that is allowed, or else of full braking."""
        if self.foresight:
            accel, costs = foreseen_evasions(self.foresight, len(snapshot))
            costs += risks_of(self.foresight, snapshot, accel, np.full(accel.shape, RATED_TICKS))
        else:
            accel = np.tile(_EVASIONS_MPS2, (len(snapshot), 1))
            costs = np.where(self._stay_clear(snapshot, accel), 0.0, np.inf)
        held = snapshot, accel, np.full(accel.shape, self.evasion_ticks)
        costs[~(self.rules.allow(*held) & self.can_stop(*held))] = np.inf
        if self.guarantee:
            costs[unverified(self.guarantee, *held)[0] >= 0] = np.inf
        best = accel[np.arange(len(accel)), costs.argmin(axis=1)]
        return np.where(costs.min(axis=1) < np.inf, best, -MAX_ACCEL_MPS2)

    def can_stop(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """After which fallbacks full braking still avoids every obstacle, such as a parked car."""
        if isinstance(self.shield, Shield) and self.shield._stops_fully:
            return self.shield._can_stop(snapshot, accel, ticks)
        return np.ones(accel.shape, bool)

    def broken_rules(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array
    ) -> list[list[list[str]]]:
        """For each row and each plan, the names of the rules and comfort rules that forbid it."""
        verdicts = [
            verdict
            for rules in (self.rules, self.comfort_rules)
            for verdict in rules.verdicts(snapshot, accel, ticks).items()
        ]
        return [
            [[name for name, allows in verdicts if not allows[row, n]] for n in range(len(plans))]
            for row, plans in enumerate(accel)
        ]

    def params(self, plans: int, longest: int) -> CheckParams:
        """New scratch space for `plans` plans of up to `longest` ticks. See `with_tables`.

        A check that is not in use gets default settings.
        """
        shield, room = self._built_in_shield, plans + 1
        foresight, guarantee = self.foresight or Foresight(), self.guarantee or Guarantee()
        no_table = ZoneTable.unused()._replace(margin=float(guarantee.margin_m))
        return CheckParams(
            shield is not None,
            self.foresight is not None,
            self.guarantee is not None,
            shield_params(shield or Shield(), room, longest if shield else 0),
            ForesightParams.of(foresight, no_table, room),
            GuaranteeParams(Assumptions.of(guarantee), no_table),
            float(foresight.escape_mps2),
            **{name: np.empty(room) for name in ("accel", "risks")},
            **{name: np.empty(room, np.int64) for name in ("ticks", "culprit", "when")},
            clear=np.empty(room, bool),
        )

    def _ask_kernels(
        self,
        question: int,
        snapshot: TrafficSnapshot,
        accel: Array,
        ticks: Array,
        clear: Array,
        mask: Array,
    ) -> Array:
        """Call `ask_about_all` on the threads, and return the `accel` that it leaves."""
        if not self._runs_kernels:
            return accel
        accel, ticks = as_plans(snapshot, accel, ticks)
        size = accel.shape[1], int(ticks.max(initial=0))

        def ask(rows: slice) -> None:
            if (key := (threading.get_ident(), *size)) not in self._scratch:
                self._scratch[key] = self.params(*size)
            own, index = self._scratch[key], SpatialIndex.empty(snapshot.vehicles)
            part = (*snapshot.arrays[:3], snapshot.scene[rows], snapshot.slot[rows])
            plans = accel[rows], ticks[rows], clear[rows], mask[rows]
            ask_about_all(question, part, index, own.with_tables(snapshot.waypoints), plans)

        over_rows(ask, len(snapshot))
        return accel

    def _own_shield_clears(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        if self.own_shield is None:
            return np.ones(accel.shape, bool)
        culprit, _ = ask_shield(self.own_shield, snapshot, accel.copy(), ticks.copy(), False)
        return np.ascontiguousarray(culprit < 0)

    def _stay_clear(self, snapshot: TrafficSnapshot, accel: Array) -> Array:
        shield = Shield() if self.shield is None else self.shield
        shield = relaxed(shield) if isinstance(shield, Shield) else shield
        ticks = np.full(accel.shape, _EVASION_CLEAR_TICKS)
        return ask_shield(shield, snapshot, accel, ticks, earliest=False)[0] < 0
