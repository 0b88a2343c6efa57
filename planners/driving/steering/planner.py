"""`LanePlanner`, whose options are a change of speed together with a lateral aim."""

from collections.abc import Sequence

import numpy as np

from hrl.driving.kinematics.motion import move
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.navigation.snapshot import (
    SteeringArrays,
    SteeringSnapshot,
    as_steering,
    steering_arrays,
)
from hrl.errors import InputError
from hrl.protocols import Array, PlanStatus
from hrl.runtime.checks import check_positive
from hrl.runtime.compiling import kernel
from hrl.transitions import Trajectory
from planners.driving.shields.checks import RATED_TICKS, foreseen_evasions
from planners.driving.shields.foresight import Foresight
from planners.driving.steering.controller import (
    AIMS,
    KEEP,
    Tracking,
    curvature_for,
    is_offered,
    roll_out_curve,
    start_tracking,
)
from planners.driving.steering.labels import label_aims
from planners.driving.steering.scratch import Ceiling
from planners.driving.steering.shield import NOBODY, OFF_ROAD_RISK, TRACKING, rate_plans
from planners.driving.velocity import TARGETS_MPS, VelocityPlanner

_MOST_RISK = 1.0  # no option with more is feasible
_TOLERANCE = 0.1  # an option may have so much more risk than the best
_ABORT_RISK, _RECHECK_TICKS = 0.6, 2  # a running plan that has more is aborted
_SWERVE_RISK = 0.2  # another aim must be so much less risky than `keep` to push that out
_FEASIBLE = Ceiling(_MOST_RISK, _TOLERANCE, _SWERVE_RISK + _TOLERANCE)
_EVASION_TICKS = 2
_CONTACT_RISK = 100.0  # or an evasion would graze one vehicle now, to miss another by far later
_PLAN = np.dtype([("accel", "f8"), ("ticks", "i8"), ("lane", "i8"), ("tracking", TRACKING)])


class LanePlanner:
    """The options of the steering env: each change of speed, with each of five lateral aims.

    The aims are to change to the lane on the right, shift right, keep the present offset from the
    lane's driving line, shift left, and change left. A controller carries them out along the route.
    It stays inside the lane unless the aim is a change, and leads the ego to its goal.

    Option number `aim × targets + target` has that aim and that change of speed. The last option is
    the fallback `evade`, which takes the least risky aim and acceleration for 0.2 s.

    Args:
        targets_mps: the changes of speed, in rising order.
        ticks: how long an option lasts. It ends sooner if the route goes over to another lane.
        shift_m: how far to the side a shift aims.
        shield: masks and aborts risky plans. With `None` only the lane changes are masked that are
            not allowed, or would lose the way to the goal.

    Attributes:
        ordered: the number of options with one aim. A policy may average over aims and speeds.
    """

    def __init__(
        self,
        targets_mps: Sequence[float] = TARGETS_MPS,
        ticks: int = 5,
        *,
        shift_m: float = 0.8,
        shield: Foresight | None = Foresight(),  # noqa: B008 (it is immutable)
    ) -> None:
        self._speeds = VelocityPlanner(targets_mps, ticks, shield=None, fallback=0)
        if np.ndim(ticks) or not self._speeds.ordered or len(targets_mps) < 2:
            raise InputError("expected one number of ticks, and two or more targets_mps that rise")
        check_positive("shift_m", shift_m)
        if not isinstance(shield, Foresight | None):
            raise InputError(f"expected shield to be None or a Foresight, got {shield!r}")
        self._ticks, self._shift, self._shield = int(ticks), float(shift_m), shield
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
        trackings = self._trackings(as_steering(snapshot))
        allowed = np.repeat(trackings["aim"][..., None] >= 0, self.ordered, axis=2)
        if self._shield is not None:
            plans = self._rated_plans(snapshot)
            risks = rate_plans(self._shield, snapshot, trackings, *plans, ceiling=_FEASIBLE)
            least = np.minimum(risks[:, KEEP].min(axis=1), risks.min(axis=(1, 2)) + _SWERVE_RISK)
            allowed = risks[..., :-1] <= np.minimum(least + _TOLERANCE, _MOST_RISK)[:, None, None]
        mask = np.zeros((len(snapshot), len(self.option_names)), bool)
        mask[:, :-1] = allowed.reshape(len(snapshot), self.fallback)
        return mask

    def start(self, snapshot: SteeringSnapshot, options: Array) -> Array:
        plans, rows, evades = (
            np.empty(len(options), _PLAN),
            np.arange(len(options)),
            options == self.fallback,
        )
        aims, targets = np.divmod(np.where(evades, KEEP * self.ordered, options), self.ordered)
        trackings = self._trackings(snapshot)
        plans["accel"], plans["ticks"] = (
            self.accelerations(snapshot.ego_speed)[rows, targets],
            self._ticks,
        )
        if self._shield is not None and evades.any():
            accel, costs = foreseen_evasions(self._shield, int(evades.sum()))
            own = (
                snapshot.take(rows[evades]),
                trackings[evades],
                accel,
                np.full(accel.shape, RATED_TICKS),
            )
            costs = rate_plans(self._shield, *own, contact_risk=_CONTACT_RISK) + costs[:, None]
            costs[:, KEEP] -= _SWERVE_RISK
            aims[evades], best = np.divmod(
                costs.reshape(len(accel), -1).argmin(axis=1), accel.shape[1]
            )
            plans["accel"][evades], plans["ticks"][evades] = accel[0, best], _EVASION_TICKS
        plans["lane"], plans["tracking"] = (
            snapshot.routes["lane"][snapshot.scene],
            trackings[rows, aims],
        )
        return plans

    def act(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        actions = np.empty((len(plans), 2))
        _act(steering_arrays(snapshot), plans["accel"].copy(), plans["tracking"].copy(), actions)
        return actions

    def status(self, snapshot: SteeringSnapshot, plans: Array, elapsed: Array) -> Array:
        remaining = plans["ticks"] - elapsed
        goes_on = (remaining > 0) & (plans["lane"] == snapshot.routes["lane"][snapshot.scene])
        status = np.where(goes_on, PlanStatus.RUNNING.value, PlanStatus.FINISHED.value)
        if self._shield is not None:
            is_gentle = plans["accel"] >= -self._shield.gentle_brake_mps2
            rows = np.flatnonzero(goes_on & is_gentle & (elapsed % _RECHECK_TICKS == 0))
            rest = plans["tracking"][rows, None], plans["accel"][rows, None], remaining[rows, None]
            risks = rate_plans(
                self._shield, snapshot.take(rows), *rest, ceiling=Ceiling(_ABORT_RISK)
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
        curves, route = {}, snapshot.routes[snapshot.scene[row]]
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
            For each option None if it is feasible. Otherwise the id of the vehicle that adds most
            to its risk, or `road's edge`, `hard braking`, `several vehicles` or `not on offer`. The
            last is for a lane change that the map or the route rules out.
        """
        one = as_steering(snapshot).take(np.array([row]))
        trackings, present = (
            self._trackings(one),
            one.vehicles[one.scene[0], : one.counts[one.scene[0]]],
        )
        reasons = np.full(self.fallback, "not on offer", object)
        if self._shield is not None:
            plans, slots = self._rated_plans(one), range(len(present))
            alone = [rate_plans(self._shield, one, trackings, *plans, only_slot=n) for n in slots]
            risks = np.reshape(np.array(alone)[..., :-1], (len(present), -1))
            is_offered, own = np.isfinite(risks[NOBODY]), risks[NOBODY]
            by_vehicle = risks.max(axis=0) > own + _TOLERANCE
            reasons[is_offered] = "several vehicles"  # it could avoid each of them alone
            reasons[is_offered & (own > 0)] = "hard braking"
            reasons[by_vehicle] = present["track_id"][risks.argmax(axis=0)][by_vehicle].tolist()
            reasons[is_offered & (own >= OFF_ROAD_RISK)] = "road's edge"
        reasons[self.feasible(one)[0, :-1]] = None
        return reasons.tolist()

    def _trackings(self, snapshot: SteeringSnapshot) -> Array:
        trackings = np.empty((len(snapshot), len(AIMS)), TRACKING)
        _start_all(steering_arrays(snapshot), self._shift, trackings)
        return trackings

    def _rated_plans(self, snapshot: SteeringSnapshot) -> tuple[Array, Array]:
        """The m/s² and ticks of the targets and then of an escape, each `(rows, targets + 1)`."""
        assert self._shield is not None
        escape = np.full(len(snapshot), self._shield.escape_mps2)
        accel = np.column_stack([self.accelerations(snapshot.ego_speed), escape])
        return accel, np.broadcast_to([*[self._ticks] * self.ordered, RATED_TICKS], accel.shape)


@kernel
def _start_all(snapshot: SteeringArrays, shift: float, trackings: Array) -> None:
    roads, vehicles, _, routes, _, scenes = snapshot
    for row, scene in enumerate(scenes):
        for aim, one in enumerate(trackings[row]):
            tracking = start_tracking(roads, routes[scene], vehicles[scene, 0].speed, aim, shift)
            one.aim = aim if is_offered(routes[scene], aim) else -1
            one.offset, one.response = tracking.offset, tracking.response


@kernel
def _act(snapshot: SteeringArrays, accels: Array, trackings: Array, actions: Array) -> None:
    roads, vehicles, _, routes, _, scenes = snapshot
    for row, scene in enumerate(scenes):
        route, speed, one = routes[scene], vehicles[scene, 0].speed, trackings[row]
        actions[row, 0] = accel = max(accels[row], -speed / TICK_S)  # as in `VelocityPlanner.act`
        place, metres = (route.s, route.offset, route.cos, route.sin), move(0.0, speed, accel)[0]
        tracking = Tracking(one.aim, one.offset, one.response)
        actions[row, 1] = curvature_for(roads, route, place, tracking, metres)
