"""`LanePlanner`, whose options are a change of speed together with a lateral aim."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2
from hrl.driving.navigation.snapshot import (
    SteeringSnapshot,
    as_steering,
    steering_arrays,
)
from hrl.errors import InputError
from hrl.protocols import Array, PlanStatus
from hrl.runtime.checks import check_positive
from hrl.settings import takes
from hrl.settings.planners import LaneSettings
from hrl.transitions import Trajectory
from planners.driving.shields.checks import (
    FORESEEN_EVASION_TICKS,
    Checks,
    comfortable,
    foreseen_evasions,
    with_escape,
)
from planners.driving.shields.foresight import Foresight
from planners.driving.shields.protocol import VelocityShield, ask_shield
from planners.driving.shields.rules import Rule
from planners.driving.shields.verdicts import RATED_TICKS
from planners.driving.steering.aims import AimSnapshot, AlongCurves
from planners.driving.steering.controller import (
    AIMS,
    KEEP,
    Tracking,
    act_all,
    roll_out_curve,
    start_all,
)
from planners.driving.steering.labels import label_aims
from planners.driving.steering.scratch import Ceiling
from planners.driving.steering.shield import OFF_ROAD_RISK, TRACKING, rate_plans
from planners.driving.velocity import VelocityPlanner

_MOST_RISK = 1.0  # no option with more is feasible
_TOLERANCE = 0.1  # an option may have so much more risk than the best
_ABORT_RISK, _RECHECK_TICKS = 0.6, 2  # a running plan that has more is aborted
_SWERVE_RISK = 0.2  # another aim must be so much less risky than `keep` to push that out
_FEASIBLE = Ceiling(_MOST_RISK, _TOLERANCE, _SWERVE_RISK + _TOLERANCE)
_CONTACT_RISK = 100.0  # or an evasion would graze one vehicle now, to miss another by far later
_PLAN = np.dtype([("accel", "f8"), ("ticks", "i8"), ("lane", "i8"), ("tracking", TRACKING)])


@takes(LaneSettings)
class LanePlanner:
    """The options of the steering env: each change of speed, with each of five lateral aims.

    The aims are to change to the lane on the right, shift right, keep the present offset from the
    lane's driving line, shift left, and change left. A controller carries them out along the route.
    It stays inside the lane unless the aim is a change, and leads the ego to its goal.

    Option number `aim × targets + target` has that aim and that change of speed. The last option is
    the fallback `evade`, which takes the least risky aim and acceleration for 0.2 s.

    Args:
        shield: masks and aborts risky plans. A `VelocityShield` may take its place, and is asked
            about the curve of each aim. `evade` then keeps its lane, and picks its acceleration as
            in a `VelocityPlanner`. With `None` only the lane changes are masked that are not
            allowed, or would lose the way to the goal.
        rules: your own safety rules, as for a `VelocityPlanner`. Each `Rule` sees the aim too.
        comfort_rules: rules that only mask options, likewise.

    Attributes:
        ordered: the number of options with one aim. A policy may average over aims and speeds.
    """

    def __init__(
        self,
        targets_mps: Sequence[float] = LaneSettings.targets_mps,
        ticks: int = LaneSettings.ticks,
        *,
        shift_m: float = LaneSettings.shift_m,
        shield: Foresight | VelocityShield | None = Foresight(),  # noqa: B008 (it is immutable)
        rules: Sequence[Rule | str] = (),
        comfort_rules: Sequence[Rule | str] = (),
    ) -> None:
        self._speeds = VelocityPlanner(targets_mps, ticks, shield=None, fallback=0)
        if np.ndim(ticks) or not self._speeds.ordered or len(targets_mps) < 2:
            raise InputError("expected one number of ticks, and two or more targets_mps that rise")
        check_positive("shift_m", shift_m)
        self._ticks, self._shift = int(ticks), float(shift_m)
        self._foresight = shield if isinstance(shield, Foresight) else None
        other = None if isinstance(shield, Foresight | None) else AlongCurves(shield)
        self._checks = Checks(other, rules=rules, comfort_rules=comfort_rules)
        self.option_names = [f"{aim}, {name}" for aim in AIMS for name in self._speeds.option_names]
        self.ordered, self.fallback = len(targets_mps), len(self.option_names)
        self.option_names.append("evade")

    def accelerations(self, speed: Array) -> Array:
        """The constant acceleration of each change of speed.

        Args:
            speed: `(rows,)` the present speeds in m/s.

        Returns:
            `(rows, targets)` accelerations in m/s².
        """
        return self._speeds.accelerations(speed)

    def feasible(self, snapshot: SteeringSnapshot) -> Array:
        trackings, plans = self._trackings(as_steering(snapshot)), self._target_plans(snapshot)
        if self._foresight is None:
            allowed = self._allowed(snapshot, trackings, *plans)
        else:
            rated = snapshot, trackings, *with_escape(self._foresight, *plans)
            allowed = self._allowed(*rated)
            risks = rate_plans(self._foresight, *rated, allowed=allowed, ceiling=_FEASIBLE)
            least = np.minimum(risks[:, KEEP].min(axis=1), risks.min(axis=(1, 2)) + _SWERVE_RISK)
            allowed = risks[..., :-1] <= np.minimum(least + _TOLERANCE, _MOST_RISK)[:, None, None]
        mask = np.zeros((len(snapshot), len(self.option_names)), bool)
        mask[:, :-1] = allowed.reshape(len(snapshot), self.fallback)
        if rules := self._checks.comfort_rules:
            gentle = self._for_each_aim(rules.allow, snapshot, trackings, *plans)
            mask[:, :-1] = comfortable(mask[:, :-1], gentle.reshape(len(snapshot), self.fallback))
        return mask

    def start(self, snapshot: SteeringSnapshot, options: Array) -> Array:
        plans, rows = np.empty(len(options), _PLAN), np.arange(len(options))
        evades, trackings = options == self.fallback, self._trackings(snapshot)
        aims, targets = np.divmod(np.where(evades, KEEP * self.ordered, options), self.ordered)
        plans["accel"] = self.accelerations(snapshot.ego_speed)[rows, targets]
        plans["ticks"], plans["lane"] = self._ticks, snapshot.routes["lane"][snapshot.agent]
        if evades.any() and (self._foresight or self._checks):
            evasions = self._evasions(snapshot.take(rows[evades]), trackings[evades])
            aims[evades], plans["accel"][evades], plans["ticks"][evades] = evasions
        plans["tracking"] = trackings[rows, aims]
        return plans

    def act(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        actions = np.empty((len(plans), 2))
        act_all(steering_arrays(snapshot), plans["accel"].copy(), plans["tracking"].copy(), actions)
        return actions

    def status(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        remaining = plans["ticks"] - elapsed
        goes_on = (remaining > 0) & (plans["lane"] == snapshot.routes["lane"][snapshot.agent])
        status = np.where(goes_on, PlanStatus.RUNNING.value, PlanStatus.FINISHED.value)
        if self._checks and len(rows := np.flatnonzero(goes_on)):
            aimed = AimSnapshot.of(snapshot.take(rows), plans["tracking"][rows])
            allowed = self._checks.may_go_on(aimed, plans["accel"][rows], remaining[rows])
            status[rows[~allowed]] = PlanStatus.INFEASIBLE.value
        if self._foresight is not None:
            is_gentle = plans["accel"] >= -self._foresight.gentle_brake_mps2
            rows = np.flatnonzero(goes_on & is_gentle & (elapsed % _RECHECK_TICKS == 0))
            rest = plans["tracking"][rows, None], plans["accel"][rows, None], remaining[rows, None]
            risks = rate_plans(
                self._foresight, snapshot.take(rows), *rest, ceiling=Ceiling(_ABORT_RISK)
            )
            status[rows[risks[:, 0, 0] > _ABORT_RISK]] = PlanStatus.INFEASIBLE.value
        return status

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the change of speed and the aim that are nearest to the expert's.

        The observations must be of the form `lanes`.
        """
        targets, durations = self._speeds.label(trajectory)
        return label_aims(trajectory.obs, self._shift) * self.ordered + targets, durations

    def curves(self, snapshot: SteeringSnapshot, metres: float, row: int = 0) -> dict[str, Array]:
        """Where the controller would drive with each aim that is on offer.

        Args:
            snapshot: the traffic around the egos.
            metres: how far to look.
            row: the ego to ask about.

        Returns:
            By aim, `(points, 2)` positions in m. They are 1 m apart, and the first is the ego's.
        """
        check_positive("metres", metres)
        curves, route = {}, snapshot.routes[snapshot.agent[row]]
        for aim, *rest in self._trackings(snapshot)[row].tolist():
            if aim >= 0:
                curve = np.empty((int(np.ceil(metres)) + 1, 4))
                roll_out_curve(
                    snapshot.roads, route, snapshot.ego[row], Tracking(aim, *rest), 1.0, curve
                )
                curves[AIMS[aim]] = curve[:, :2]
        return curves

    def reasons(self, snapshot: SteeringSnapshot, row: int = 0) -> list[int | str | None]:
        """Say why each option but `evade` is masked.

        Args:
            snapshot: the traffic around the egos.
            row: the ego to ask about.

        Returns:
            For each option None if it is feasible. Otherwise the names of the rules that forbid
            it, or the id of the vehicle that adds most to its risk, or `road's edge`, `hard
            braking`, `several vehicles` or `not on offer`. The last is for a lane change that the
            map or the route rules out.
        """
        one = as_steering(snapshot).take(np.array([row]))
        trackings, plans = self._trackings(one), self._target_plans(one)
        track_ids = one.vehicles["track_id"][one.scene[0], : one.counts[one.scene[0]]]
        reasons = np.full((len(AIMS), self.ordered), "not on offer", object)
        if self._foresight is not None:
            rated = one, trackings, *with_escape(self._foresight, *plans)
            alone = [
                rate_plans(self._foresight, *rated, only_slot=n) for n in range(len(track_ids))
            ]
            risks = np.array(alone)[:, 0, :, :-1]
            own = risks[one.slot[0]]
            is_offered, by_vehicle = np.isfinite(own), risks.max(axis=0) > own + _TOLERANCE
            reasons[is_offered] = "several vehicles"  # it could avoid each of them alone
            reasons[is_offered & (own > 0)] = "hard braking"
            reasons[by_vehicle] = track_ids[risks.argmax(axis=0)][by_vehicle].tolist()
            reasons[is_offered & (own >= OFF_ROAD_RISK)] = "road's edge"
        for aim in np.flatnonzero(trackings["aim"][0] >= 0):
            aimed = AimSnapshot.of(one, trackings[:, aim])
            if self._checks.shield is not None:
                culprits, _ = ask_shield(self._checks.shield, aimed, *plans, earliest=True)
                reasons[aim] = track_ids[culprits[0].astype(int)].tolist()
            for target, names in enumerate(self._checks.broken_rules(aimed, *plans)[0]):
                reasons[aim, target] = ", ".join(names) or reasons[aim, target]
        reasons[self.feasible(one)[0, :-1].reshape(reasons.shape)] = None
        return reasons.ravel().tolist()

    def _evasions(self, snapshot: SteeringSnapshot, trackings: Array) -> tuple[Any, Array, int]:
        """The aim and the m/s² of each ego's best evasion, and for how many ticks it is held."""
        if self._foresight is None:
            aimed = AimSnapshot.of(snapshot, trackings[:, KEEP])
            return KEEP, self._checks.evasions(aimed), self._checks.evasion_ticks
        accel, costs = foreseen_evasions(self._foresight, len(snapshot))
        held, rated = (np.full(accel.shape, n) for n in (FORESEEN_EVASION_TICKS, RATED_TICKS))
        allowed, plans = self._allowed(snapshot, trackings, accel, held), (trackings, accel, rated)
        costs = costs[:, None] + rate_plans(
            self._foresight, snapshot, *plans, allowed=allowed, contact_risk=_CONTACT_RISK
        )
        costs[:, KEEP] -= _SWERVE_RISK
        aims, best = np.divmod(costs.reshape(len(accel), -1).argmin(axis=1), accel.shape[1])
        has_one = allowed.any(axis=(1, 2))
        chosen = np.where(has_one, aims, KEEP), np.where(has_one, accel[0, best], -MAX_ACCEL_MPS2)
        return *chosen, FORESEEN_EVASION_TICKS

    def _allowed(
        self, snapshot: SteeringSnapshot, trackings: Array, accel: Array, ticks: Array
    ) -> Array:
        """`(rows, aims, plans)` which plans are on offer, and pass the user's rules and shield."""
        if not self._checks:
            return np.repeat(trackings["aim"][..., None] >= 0, accel.shape[1], axis=2)
        may_start = partial(self._checks.may_start, evades=True)
        return self._for_each_aim(may_start, snapshot, trackings, accel, ticks)

    def _for_each_aim(
        self, ask: Rule, snapshot: SteeringSnapshot, trackings: Array, accel: Array, ticks: Array
    ) -> Array:
        """`(rows, aims, plans)` what `ask` says of the plans. It is false where there is no aim."""
        rows, aims = np.nonzero(trackings["aim"] >= 0)
        answers = np.zeros((*trackings.shape, accel.shape[1]), bool)
        aimed = AimSnapshot.of(snapshot.take(rows), trackings[rows, aims])
        answers[rows, aims] = ask(aimed, accel[rows], ticks[rows])
        return answers

    def _trackings(self, snapshot: SteeringSnapshot) -> Array:
        trackings = np.empty((len(snapshot), len(AIMS)), TRACKING)
        start_all(steering_arrays(snapshot), self._shift, trackings)
        return trackings

    def _target_plans(self, snapshot: SteeringSnapshot) -> tuple[Array, Array]:
        """The acceleration and the ticks of each change of speed, both `(rows, targets)`."""
        accel = self.accelerations(snapshot.ego_speed)
        return accel, np.full(accel.shape, self._ticks)
