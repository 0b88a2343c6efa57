"""`LanePlanner`, whose options are a change of speed together with a lateral aim."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hrl.driving.navigation.controller import (
    AIMS,
    KEEP,
    TRACKING,
    Tracking,
    act_all,
    roll_out_curve,
    start_all,
)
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
from planners.driving.plans import PLAN, ending, held, lasting, next_accels, ramps
from planners.driving.shields.checks import (
    Checks,
    best_or_full_braking,
    comfortable,
    foreseen_evasions,
    with_escape,
)
from planners.driving.shields.foresight import Foresight
from planners.driving.shields.lights import REASON, rate_at_lights
from planners.driving.shields.protocol import VelocityShield, ask_shield
from planners.driving.shields.rules import Rule
from planners.driving.shields.verdicts import RATED_TICKS
from planners.driving.steering.aims import AimSnapshot, AlongCurves
from planners.driving.steering.labels import label_aims
from planners.driving.steering.scratch import Ceiling
from planners.driving.steering.shield import OFF_ROAD_RISK, rate_plans
from planners.driving.velocity import VelocityPlanner

_MOST_RISK = 1.0  # no option with more is feasible
_TOLERANCE = 0.1  # an option may have so much more risk than the best
_ABORT_RISK, _RECHECK_TICKS = 0.6, 2  # a running plan that has more is aborted
_SWERVE_RISK = 0.2  # another aim must be so much less risky than `keep` to push that out
_FEASIBLE = Ceiling(_MOST_RISK, _TOLERANCE, _SWERVE_RISK + _TOLERANCE)
_CONTACT_RISK = 100.0  # or an evasion would graze one vehicle now, to miss another by far later
_PLAN = np.dtype([*PLAN.descr, ("lane", "i8"), ("tracking", TRACKING)])


@takes(LaneSettings)
class LanePlanner:
    """The options of the steering env: each change of speed, with each of five lateral aims.

    The aims are to change to the lane on the right, shift right, keep the present offset from the
    lane's driving line, shift left, and change left. A controller carries them out along the route.
    It stays inside the lane unless the aim is a change, and leads the ego to its goal.

    With `smooth`, the speed changes as in a smooth `VelocityPlanner`, and the curvature is
    continuous. The env then needs an `Observer("lanes", motion=True)`.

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
        smooth: bool = LaneSettings.smooth,
        changes_mps2: Sequence[float] = LaneSettings.changes_mps2,
        shift_m: float = LaneSettings.shift_m,
        shield: Foresight | VelocityShield | None = Foresight(),  # noqa: B008 (it is immutable)
        rules: Sequence[Rule | str] = (),
        comfort_rules: Sequence[Rule | str] = (),
    ) -> None:
        self._speeds = VelocityPlanner(
            targets_mps, ticks, smooth=smooth, changes_mps2=changes_mps2, shield=None, fallback=0
        )
        if np.ndim(ticks) or not self._speeds.ordered or len(self._speeds.option_names) < 2:
            key = "changes_mps2" if smooth else "targets_mps"
            raise InputError(f"expected one number of ticks, and two or more {key} that rise")
        check_positive("shift_m", shift_m)
        self._ticks, self._shift = int(ticks), float(shift_m)
        self._foresight = shield if isinstance(shield, Foresight) else None
        other = None if isinstance(shield, Foresight | None) else AlongCurves(shield)
        self._checks = Checks(other, rules=rules, comfort_rules=comfort_rules, smooth=self.smooth)
        self.option_names = [f"{aim}, {name}" for aim in AIMS for name in self._speeds.option_names]
        self.ordered, self.fallback = len(self._speeds.option_names), len(self.option_names)
        self.option_names.append("evade")

    @property
    def smooth(self) -> bool:
        """The argument of that name."""
        return self._speeds.smooth

    def accelerations(self, speed: Array) -> Array:
        """The constant acceleration of each change of speed, or with `smooth` its change.

        Args:
            speed: `(rows,)` the present speeds in m/s.

        Returns:
            `(rows, targets)` accelerations in m/s².
        """
        return self._speeds.accelerations(speed)

    def final_accelerations(self, snapshot: SteeringSnapshot) -> Array:
        """The acceleration that each option of one aim goes to.

        Args:
            snapshot: the traffic around the egos.

        Returns:
            `(rows, targets)` accelerations in m/s².
        """
        return ending(snapshot, self.accelerations(snapshot.ego_speed), self.smooth)

    def feasible(self, snapshot: SteeringSnapshot) -> Array:
        trackings, plans = self._trackings(as_steering(snapshot)), self._target_plans(snapshot)
        if self._foresight is None:
            allowed = self._allowed(snapshot, trackings, plans)
        else:
            rated = snapshot, trackings, with_escape(self._foresight, self.smooth, snapshot, plans)
            allowed = self._allowed(*rated) & rate_at_lights(snapshot, rated[2])[0][:, None]
            risks = rate_plans(self._foresight, *rated, allowed=allowed, ceiling=_FEASIBLE)
            least = np.minimum(risks[:, KEEP].min(axis=1), risks.min(axis=(1, 2)) + _SWERVE_RISK)
            allowed = risks[..., :-1] <= np.minimum(least + _TOLERANCE, _MOST_RISK)[:, None, None]
        mask = np.zeros((len(snapshot), len(self.option_names)), bool)
        mask[:, :-1] = allowed.reshape(len(snapshot), self.fallback)
        if rules := self._checks.comfort_rules:
            gentle = self._for_each_aim(rules.allow, snapshot, trackings, plans)
            mask[:, :-1] = comfortable(mask[:, :-1], gentle.reshape(len(snapshot), self.fallback))
        return mask

    def start(self, snapshot: SteeringSnapshot, options: Array) -> Array:
        plans, rows = np.empty(len(options), _PLAN), np.arange(len(options))
        evades, trackings = options == self.fallback, self._trackings(snapshot)
        aims, targets = np.divmod(np.where(evades, KEEP * self.ordered, options), self.ordered)
        chosen = self._target_plans(snapshot)[rows, targets]
        if evades.any() and (self._foresight or self._checks):
            evading = snapshot.take(rows[evades]), trackings[evades]
            aims[evades], chosen[evades] = self._evasions(*evading)
        plans[list(PLAN.names or ())] = chosen
        plans["lane"] = snapshot.routes["lane"][snapshot.agent]
        plans["tracking"] = trackings[rows, aims]
        return plans

    def act(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        accel, actions = next_accels(snapshot, plans), np.empty((len(plans), 2))
        act_all(steering_arrays(snapshot), accel, plans["tracking"].copy(), actions)
        return actions

    def status(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        remaining = plans["ticks"] - elapsed
        goes_on = (remaining > 0) & (plans["lane"] == snapshot.routes["lane"][snapshot.agent])
        status = np.where(goes_on, PlanStatus.RUNNING.value, PlanStatus.FINISHED.value)
        if self._checks and len(rows := np.flatnonzero(goes_on)):
            aimed = AimSnapshot.of(snapshot.take(rows), plans["tracking"][rows])
            allowed = self._checks.may_go_on(aimed, lasting(plans[rows], remaining[rows]))
            status[rows[~allowed]] = PlanStatus.INFEASIBLE.value
        if self._foresight is not None:
            is_gentle = plans["accel"] >= -self._foresight.gentle_brake_mps2
            rows = np.flatnonzero(goes_on & is_gentle & (elapsed % _RECHECK_TICKS == 0))
            rest = plans["tracking"][rows, None], lasting(plans[rows], remaining[rows])[:, None]
            risks = rate_plans(
                self._foresight, snapshot.take(rows), *rest, ceiling=Ceiling(_ABORT_RISK)
            )
            status[rows[risks[:, 0, 0] > _ABORT_RISK]] = PlanStatus.INFEASIBLE.value
            heeds = rate_at_lights(snapshot, lasting(plans, remaining)[:, None])[0][:, 0]
            status[goes_on & ~heeds & (plans["accel"] >= 0)] = PlanStatus.INFEASIBLE.value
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
            it, or the id of the vehicle that adds most to its risk, or `traffic light`, `road's
            edge`, `hard braking`, `several vehicles` or `not on offer`. The last is for a lane
            change that the map or the route rules out.
        """
        one = as_steering(snapshot).take(np.array([row]))
        trackings, plans = self._trackings(one), self._target_plans(one)
        track_ids = one.vehicles["track_id"][one.scene[0], : one.counts[one.scene[0]]]
        reasons = np.full((len(AIMS), self.ordered), "not on offer", object)
        if self._foresight is not None:
            rated = one, trackings, with_escape(self._foresight, self.smooth, one, plans)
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
            reasons[is_offered & ~rate_at_lights(one, plans)[0]] = REASON
        for aim in np.flatnonzero(trackings["aim"][0] >= 0):
            aimed = AimSnapshot.of(one, trackings[:, aim])
            if self._checks.shield is not None:
                culprits, _ = ask_shield(self._checks.shield, aimed, plans, earliest=True)
                reasons[aim] = track_ids[culprits[0].astype(int)].tolist()
            for target, names in enumerate(self._checks.broken_rules(aimed, plans)[0]):
                reasons[aim, target] = ", ".join(names) or reasons[aim, target]
        reasons[self.feasible(one)[0, :-1].reshape(reasons.shape)] = None
        return reasons.ravel().tolist()

    def _evasions(self, snapshot: SteeringSnapshot, trackings: Array) -> tuple[Array | int, Array]:
        """The aim and the plan of each ego's best evasion."""
        if self._foresight is None:
            return KEEP, self._checks.evasions(AimSnapshot.of(snapshot, trackings[:, KEEP]))
        plans, costs = foreseen_evasions(self._foresight, self.smooth, snapshot)
        allowed, rated = self._allowed(snapshot, trackings, plans), lasting(plans, RATED_TICKS)
        costs = (costs + rate_at_lights(snapshot, plans)[1])[:, None] + rate_plans(
            self._foresight, snapshot, trackings, rated, allowed=allowed, contact_risk=_CONTACT_RISK
        )
        costs[:, KEEP] -= _SWERVE_RISK
        aims = np.where(allowed.any(axis=(1, 2)), costs.min(axis=2).argmin(axis=1), KEEP)
        return aims, best_or_full_braking(plans, costs[np.arange(len(aims)), aims], self.smooth)

    def _allowed(self, snapshot: SteeringSnapshot, trackings: Array, plans: Array) -> Array:
        """`(rows, aims, plans)` which plans are on offer, and pass the user's rules and shield."""
        if not self._checks:
            return np.repeat(trackings["aim"][..., None] >= 0, plans.shape[1], axis=2)
        may_start = partial(self._checks.may_start, evades=True)
        return self._for_each_aim(may_start, snapshot, trackings, plans)

    def _for_each_aim(
        self,
        ask: Callable[[AimSnapshot, Array], Array],
        snapshot: SteeringSnapshot,
        trackings: Array,
        plans: Array,
    ) -> Array:
        """`(rows, aims, plans)` what `ask` says of the plans. It is false where there is no aim."""
        rows, aims = np.nonzero(trackings["aim"] >= 0)
        answers = np.zeros((*trackings.shape, plans.shape[1]), bool)
        aimed = AimSnapshot.of(snapshot.take(rows), trackings[rows, aims])
        answers[rows, aims] = ask(aimed, plans[rows])
        return answers

    def _trackings(self, snapshot: SteeringSnapshot) -> Array:
        trackings = np.empty((len(snapshot), len(AIMS)), TRACKING)
        start_all(steering_arrays(snapshot), self._shift, self.smooth, trackings)
        return trackings

    def _target_plans(self, snapshot: SteeringSnapshot) -> Array:
        """`(rows, targets)` the plans of one aim's options."""
        make = ramps if self.smooth else held
        return make(snapshot, self.final_accelerations(snapshot), self._ticks)
