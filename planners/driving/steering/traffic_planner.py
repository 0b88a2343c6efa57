"""`TrafficPlanner`, whose options are reserved, so that no two of its vehicles ever overlap."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.navigation.controller import AIMS, KEEP
from hrl.driving.navigation.snapshot import SteeringArrays, SteeringSnapshot, steering_arrays
from hrl.driving.reserving.clearance import FREE, LOCKS_IN
from hrl.driving.reserving.records import Ledger, reserved_actions
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.protocols import Array, PlanStatus
from hrl.runners import JointRunner, OptionResults
from hrl.runtime.checks import check_positive, check_range
from hrl.runtime.overrides import overridden_methods
from hrl.runtime.threads import over_rows
from hrl.settings import takes
from hrl.settings.planners import TrafficSettings
from planners.driving.shields.checks import comfortable
from planners.driving.shields.lights import REASON
from planners.driving.shields.rules import Rule
from planners.driving.steering.planner import LanePlanner
from planners.driving.steering.reserving.committing import reserve_all
from planners.driving.steering.reserving.masks import find_masks
from planners.driving.steering.reserving.trying import (
    AT_LIGHT,
    NOT_OFFERED,
    TOO_FAST,
    Choices,
    find_objectors,
)

_MOST_TICKS = 10  # of an option, so that it fits into a reservation with its stop
_PLAN = np.dtype([("is_refused", "?")])
_IDLES = NOT_OFFERED - 1
_REASONS = {
    _IDLES: "has idled for too long",
    FREE: "a slower option is not free",
    LOCKS_IN: "would lock traffic in",
    AT_LIGHT: REASON,
    TOO_FAST: "too fast",
    NOT_OFFERED: "not on offer",
}


@takes(TrafficSettings)
class TrafficPlanner(LanePlanner):
    """The smooth options of a `LanePlanner`, for the vehicles of `hrl.driving.Traffic`.

    To start an option is to reserve it, together with a stop after it. Whatever is chosen, two
    vehicles that this planner drives never overlap.

    Two may want the same gap. The later one in a fixed order then gets a slower option within its
    lane, or goes on to the stop that it holds, and its decision counts as aborted. That stop is
    also the fallback `evade`.

    In an env without reservations, such as `hrl/Steering-v0`, it is a plain `LanePlanner`.

    Args:
        rules: your own safety rules, as for a `LanePlanner`. They cannot forbid the fallback.
        comfort_rules: rules that only mask options, likewise.

    Attributes:
        ticks: the vehicles of a scene decide at each frame that is a multiple of this.
        steady: the option that keeps the lane, and changes the acceleration least.
    """

    def __init__(
        self,
        changes_mps2: Sequence[float] = TrafficSettings.changes_mps2,
        ticks: int = TrafficSettings.ticks,
        *,
        shift_m: float = TrafficSettings.shift_m,
        reserves: bool = TrafficSettings.reserves,
        patience_s: float = TrafficSettings.patience_s,
        rules: Sequence[Rule | str] = (),
        comfort_rules: Sequence[Rule | str] = (),
    ) -> None:
        super().__init__(
            ticks=ticks,
            smooth=True,
            changes_mps2=changes_mps2,
            shift_m=shift_m,
            rules=rules,
            comfort_rules=comfort_rules,
        )
        check_positive("patience_s", patience_s)
        check_range("ticks", ticks, 1, _MOST_TICKS)
        self.ticks = self._ticks
        self.steady = KEEP * self.ordered + int(np.abs(changes_mps2).argmin())
        changes, patience = np.array(changes_mps2, float), patience_s / TICK_S
        self._options = changes, self._ticks, self._shift, bool(reserves), patience

    def feasible(self, snapshot: SteeringSnapshot) -> Array:
        if not isinstance(snapshot, ReservedSnapshot):
            return super().feasible(snapshot)
        mask = np.zeros((len(snapshot), len(self.option_names)), bool)

        def fill_in(rows: slice) -> None:
            find_masks(*self._arguments(part := snapshot.take(rows)), self._own(part), mask[rows])

        over_rows(fill_in, len(snapshot))
        if self._checks:
            mask[:, :-1] &= self._by_rules(snapshot)
        if rules := self._checks.comfort_rules:
            aimed = snapshot, self._trackings(snapshot), self._target_plans(snapshot)
            gentle = self._for_each_aim(rules.allow, *aimed).reshape(-1, self.fallback)
            mask[:, :-1] = comfortable(mask[:, :-1], gentle)
        return mask

    def start(self, snapshot: SteeringSnapshot, options: Array) -> Array:
        if not isinstance(snapshot, ReservedSnapshot):
            return super().start(snapshot, options)
        allowed = self._by_rules(snapshot) if self._checks else np.zeros((len(options), 0), bool)
        choices, is_refused = (options.astype(np.int64), allowed), np.zeros(len(options), bool)
        reserve_all(*self._arguments(snapshot), choices, self._own(snapshot), is_refused)
        return is_refused.view(_PLAN)

    def act(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        if not isinstance(snapshot, ReservedSnapshot):
            return super().act(snapshot, plans, elapsed)
        reserved_actions(snapshot.ledger, snapshot.holder, actions := np.empty((len(plans), 2)))
        return actions

    def status(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        if not isinstance(snapshot, ReservedSnapshot):
            return super().status(snapshot, plans, elapsed)
        ending = np.where(plans["is_refused"], PlanStatus.INFEASIBLE, PlanStatus.FINISHED)
        return np.where(snapshot.clock % self._ticks, PlanStatus.RUNNING, ending)

    def reasons(self, snapshot: SteeringSnapshot, row: int = 0) -> list[int | str | None]:
        if not isinstance(snapshot, ReservedSnapshot):
            return super().reasons(snapshot, row)
        one, found = snapshot.take(np.array([row])), np.zeros((len(AIMS), self.ordered), np.int64)
        find_objectors(*self._arguments(one), self._own(one), found)
        by_rules = self._by_rules(one)[0] if self._checks else np.ones(found.size, bool)
        track_ids = one.ledger.held["track_id"]
        mask = self.feasible(one)[0, :-1]
        is_too_slow = np.arange(self.ordered) < mask.reshape(found.shape).any(axis=0).argmax()
        found[(found == FREE) & is_too_slow & by_rules.reshape(found.shape)] = _IDLES
        return [
            None
            if is_open
            else "your rules"
            if number == FREE and not is_allowed
            else _REASONS.get(number) or int(track_ids[number])
            for is_open, is_allowed, number in zip(
                mask, by_rules, found.ravel().tolist(), strict=True
            )
        ]

    def _joint_runner(self, env: object) -> JointRunner | None:
        if type(env) is not Traffic or overridden_methods(self, TrafficPlanner, "act", "status"):
            return None
        return partial(self._run, env)

    def _run(self, env: Traffic, rows: Array, plans: Array) -> tuple[Array, OptionResults]:
        places, ran = env._run_reserved(rows, self._ticks)
        if len(places):
            ran.aborted[:] = plans["is_refused"][places] & ~ran.terminated & ~ran.truncated
        return rows[places], ran

    def _by_rules(self, snapshot: ReservedSnapshot) -> Array:
        """`(rows, options − 1)` what the user's rules allow."""
        aimed = snapshot, self._trackings(snapshot), self._target_plans(snapshot)
        return self._allowed(*aimed).reshape(-1, self.fallback)

    @staticmethod
    def _arguments(snapshot: ReservedSnapshot) -> tuple[SteeringArrays, Ledger, Array]:
        return steering_arrays(snapshot), snapshot.ledger, snapshot.holder

    def _own(self, snapshot: ReservedSnapshot) -> Choices:
        return Choices.of(self._options, snapshot.ledger)
