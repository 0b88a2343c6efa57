"""`Checks`: how a planner's guarantee, rules, shield and foresight together judge plans."""

from dataclasses import dataclass

import numpy as np

from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TrafficSnapshot
from hrl.driving.safety.assumptions import Guarantee
from hrl.protocols import Array
from planners.driving.shields.constant_speed import Shield, relaxed
from planners.driving.shields.foresight import ABORT_RISK, TOLERANCE, Foresight, risks_of
from planners.driving.shields.guarantee import unverified
from planners.driving.shields.protocol import VelocityShield, ask_shield
from planners.driving.shields.rules import Rules

_EVASIONS_MPS2 = (2.0, 3, 1, 0, 4, -2, -4, -10)  # in the order of preference
_EVASION_CLEAR_TICKS = 25  # for which an evasion must be clear
_EVASION_TICKS = 5  # for which it is then held
_FORESEEN_EVASIONS_MPS2 = (0.0, 1, -1, 2, -2, 3, 4, -4.5, -6, -10)
RATED_TICKS = 5  # for which their risk is rated
_FORESEEN_EVASION_TICKS = 2  # for which one is then held
_RISK_PER_MPS2 = 0.01  # so that the gentlest of equally risky evasions is taken


def foreseen_evasions(foresight: Foresight, rows: int) -> tuple[Array, Array]:
    """The m/s² of the evasions, and what to add to each one's risk. Both are `(rows, evasions)`."""
    own = -foresight.gentle_brake_mps2, foresight.escape_mps2
    accel = np.minimum(np.tile((*_FORESEEN_EVASIONS_MPS2, *own), (rows, 1)), foresight.escape_mps2)
    return accel, _RISK_PER_MPS2 * np.abs(accel)


@dataclass(frozen=True)
class Checks:
    """The checks of a `VelocityPlanner`. `FusedRunner` combines them in the same way.

    The methods take plans as `VelocityShield.conflicts` does, and give `(rows, plans)` booleans.
    """

    shield: VelocityShield | None
    foresight: Foresight | None
    guarantee: Guarantee | None
    rules: Rules
    comfort_rules: Rules

    @property
    def evasion_ticks(self) -> int:
        """For how long an evasion is held."""
        return _FORESEEN_EVASION_TICKS if self.foresight else _EVASION_TICKS

    def binding(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """The plans that the rules and the guarantee allow. Not even an evasion may be another."""
        allowed = self.rules.allow(snapshot, accel, ticks)
        if self.guarantee:
            allowed &= unverified(self.guarantee, snapshot, accel, ticks)[0] < 0
        return allowed

    def may_start(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, clear: Array, evades: bool
    ) -> Array:
        """Those of the plans that the shield has found `clear` which pass the other checks too.

        If the planner `evades`, none passes where an evasion would be clearly less risky.
        """
        rated, count = self.rated_plans(accel, ticks, evades), clear.shape[1]
        binding = self.binding(snapshot, *rated)
        safe = clear & binding[:, :count]
        if self.foresight:
            risks = risks_of(self.foresight, snapshot, *rated)
            best = np.where(binding if evades else safe, risks, np.inf).min(axis=1, keepdims=True)
            safe &= risks[:, :count] <= best + TOLERANCE
        return self.comfortable(snapshot, accel, ticks, safe)

    def rated_plans(self, accel: Array, ticks: Array, evades: bool) -> tuple[Array, Array]:
        """The plans, and after them the evasion with which foresight compares them, if it does."""
        if not (self.foresight and evades):
            return accel, ticks
        accel = np.column_stack([accel, np.full(len(accel), self.foresight.escape_mps2)])
        return accel, np.column_stack([ticks, np.full(len(ticks), RATED_TICKS)])

    def comfortable(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, safe: Array
    ) -> Array:
        """Those `safe` plans that the comfort rules allow, or all of them if that leaves none."""
        if not self.comfort_rules:
            return safe
        gentle = safe & self.comfort_rules.allow(snapshot, accel, ticks)
        return np.where(gentle.any(axis=1, keepdims=True), gentle, safe)

    def may_go_on(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """Whether the rest of each running plan is still allowed."""
        allowed = self.binding(snapshot, accel, ticks)
        if self.shield is not None:
            allowed &= ask_shield(self.shield, snapshot, accel, ticks, earliest=False)[0] < 0
        if self.foresight:
            is_emergency = accel < -self.foresight.gentle_brake_mps2
            allowed &= is_emergency | (
                risks_of(self.foresight, snapshot, accel, ticks) <= ABORT_RISK
            )
        return allowed

    def enforced(self, snapshot: TrafficSnapshot, accel: Array) -> Array:
        """The `(rows,)` m/s² for the next tick: `accel`, or the backup where that is unverified."""
        if not self.guarantee:
            return accel
        culprit, _ = unverified(self.guarantee, snapshot, accel[:, None], np.ones((len(accel), 1)))
        return np.where(culprit[:, 0] < 0, accel, -self.guarantee.ego_brake_mps2)

    def evasions(self, snapshot: TrafficSnapshot) -> Array:
        """For each ego the m/s² of the best evasion that is allowed, or else of full braking."""
        if self.foresight:
            accel, costs = foreseen_evasions(self.foresight, len(snapshot))
            costs += risks_of(self.foresight, snapshot, accel, np.full(accel.shape, RATED_TICKS))
        else:
            accel = np.tile(_EVASIONS_MPS2, (len(snapshot), 1))
            costs = np.where(self._stay_clear(snapshot, accel), 0.0, np.inf)
        held = np.full(accel.shape, self.evasion_ticks)
        allowed = self.binding(snapshot, accel, held) & self.can_stop(snapshot, accel, held)
        costs[~allowed] = np.inf
        best = accel[np.arange(len(accel)), costs.argmin(axis=1)]
        return np.where(costs.min(axis=1) < np.inf, best, -MAX_ACCEL_MPS2)

    def can_stop(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """After which fallbacks full braking still avoids every obstacle, such as a parked car."""
        if isinstance(self.shield, Shield) and self.shield._stops_fully:
            return self.shield._can_stop(snapshot, accel, ticks)
        return np.ones(accel.shape, bool)

    def _stay_clear(self, snapshot: TrafficSnapshot, accel: Array) -> Array:
        shield = Shield() if self.shield is None else self.shield
        shield = relaxed(shield) if isinstance(shield, Shield) else shield
        ticks = np.full(accel.shape, _EVASION_CLEAR_TICKS)
        return ask_shield(shield, snapshot, accel, ticks, earliest=False)[0] < 0
