"""`VelocityPlanner`, whose options set the ego's speed along its path."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.envs.speed import kernel_access
from hrl.driving.kinematics.ramps import MAX_JERK_MPS3
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot, as_traffic, check_ticks
from hrl.driving.safety.assumptions import Guarantee
from hrl.errors import InputError
from hrl.protocols import Array, BatchedEnv, PlanStatus
from hrl.runners import OptionRunner
from hrl.runtime.checks import check_range
from hrl.runtime.overrides import overridden_methods
from hrl.settings import takes
from hrl.settings.planners import VelocitySettings
from hrl.transitions import Trajectory
from planners.driving.fused import FusedRunner
from planners.driving.labels import label_ramps, label_speeds
from planners.driving.plans import ending, held, lasting, next_accels, ramps
from planners.driving.shields.checks import Checks, brake_fully, comfortable
from planners.driving.shields.constant_speed import Shield, check_plans_fit, conflicts_of
from planners.driving.shields.foresight import Foresight
from planners.driving.shields.guarantee import unverified
from planners.driving.shields.protocol import VelocityShield
from planners.driving.shields.rules import Rule
from planners.driving.targets import Targets, accel_table

_FUSED_METHODS = ("act", "status", "feasible", "may_start", "accelerations", "final_accelerations")


class Conflict(NamedTuple):
    """Why an option is masked: the ego would touch another vehicle's forecast, or leave it no room.

    Attributes:
        track_id: that vehicle's id.
        seconds: the time from now until the conflict, or until the ego would commit to it.
        in_tail: whether it comes only in the braking after the plan.
    """

    track_id: int
    seconds: float
    in_tail: bool


@takes(VelocitySettings)
class VelocityPlanner:
    """A planner whose options set the ego's speed along its path.

    With `smooth`, each option changes the acceleration along a ramp from the present one. The
    acceleration then stays within ±4 m/s² and the jerk within ±8 m/s³, except in emergency braking.
    The policy must see its own acceleration, so give the env an `Observer(motion=True)`. Without
    `smooth`, each option holds the acceleration that reaches a target speed.

    It works on any env whose snapshot is a `TrafficSnapshot`. On a `DrivingBatch` the options run
    in one fused kernel. A subclass keeps that kernel unless it overrides `act`, `status`,
    `feasible` or `accelerations`. Then the general loop runs the options, and a warning says so.

    The fallback `evade` is an option after the others, which is offered only when none of them is
    feasible. With `foresight` it goes to the least risky of twelve accelerations, and otherwise the
    first of eight that the shield finds clear for 2.5 s. If none is allowed, it brakes as hard as
    it can. Braking alone would often stop the ego across the path of the very vehicle that it
    brakes for. A `Shield` is asked about evasions with half its margins and no tail, and any other
    shield as it is.

    Args:
        shield: masks and aborts unsafe plans. With `None` every option is always feasible.
        foresight: masks and aborts options before the shield has to. It is an aid to a `Shield`,
            and is ignored with any other shield or none.
        guarantee: the assumptions under which the ego is to collide with nobody. Options that
            could break that promise are masked and aborted, and even the fallback keeps it. A
            subclass that overrides `act` keeps it only if it brakes at least as hard as this one.
        rules: your own safety rules, each a `Rule` or its import path. They bind as the shield
            does: they mask options, abort a running plan, and limit `evade`.
        comfort_rules: rules that only mask options. They never abort a plan or limit `evade`, and
            they are all ignored for a decision in which they would leave no option.
        **settings: those of `VelocitySettings`.

    Attributes:
        ordered: whether the options rise from the slowest to the fastest, so that a policy may
            average over them.
    """

    def __init__(
        self,
        targets_mps: Sequence[float] = VelocitySettings.targets_mps,
        ticks: int | Sequence[int] = VelocitySettings.ticks,
        *,
        shield: VelocityShield | None = Shield(),  # noqa: B008 (it is immutable)
        foresight: Foresight | None = None,
        guarantee: Guarantee | None = None,
        rules: Sequence[Rule | str] = (),
        comfort_rules: Sequence[Rule | str] = (),
        **settings: Any,
    ) -> None:
        given = VelocitySettings(**settings)
        relative, fallback, smooth = given.relative, given.fallback, bool(given.smooth)
        key, values = (
            ("changes_mps2", given.changes_mps2) if smooth else ("targets_mps", targets_mps)
        )
        if smooth and not (relative and np.array_equal(targets_mps, VelocitySettings.targets_mps)):
            raise InputError("targets_mps and relative are for smooth=false; see changes_mps2")
        if not smooth and not np.array_equal(given.changes_mps2, VelocitySettings.changes_mps2):
            raise InputError("changes_mps2 is for smooth=true; see targets_mps")
        if not len(values):
            raise InputError(f"expected at least one of {key}, got none")
        durations: Any = [ticks] * len(values) if np.ndim(ticks) == 0 else ticks
        if len(durations) != len(values):
            raise InputError(
                f"expected ticks to be one duration or {len(values)}, one for each of "
                f"{key}, got {len(durations)}"
            )
        for value, duration in zip(values, durations, strict=True):
            check_ticks("an option's duration in ticks", duration)
            most = round(MAX_JERK_MPS3 * duration * TICK_S, 6) if smooth else np.inf
            check_range(f"each of {key}", value, -most if relative else 0, most)
        for name, part, kind in (
            ("foresight", foresight, Foresight),
            ("guarantee", guarantee, Guarantee),
        ):
            if not isinstance(part, kind | None):
                raise InputError(f"expected {name} to be None or a {kind.__name__}, got {part!r}")
        if isinstance(shield, Shield):
            cause = f"ticks={max(durations)} with the shield's tail_ticks={shield.tail_ticks}"
            check_plans_fit(cause, len(durations), max(durations) + shield.tail_ticks)
        self._targets, self._ticks = np.array(values, float), np.array(durations, np.int64)
        self._table = Targets(self._targets, self._ticks, bool(relative), smooth)
        foresight = foresight if isinstance(shield, Shield) else None
        self._checks = Checks(shield, foresight, guarantee, rules, comfort_rules, smooth)
        self.option_names = [
            f"{target:{'+' if relative else ''}g} m/s{'²' * smooth} in {duration * TICK_S:g} s"
            for target, duration in zip(self._targets, self._ticks, strict=True)
        ]
        self.ordered = bool(np.all(np.diff(self._targets) > 0) and np.ptp(self._ticks) == 0)
        self._evades = fallback == "evade"
        if not self._evades and fallback not in range(len(values)):
            raise InputError(
                f"fallback must be evade or an option from 0 to {len(values) - 1}, got {fallback!r}"
            )
        self.fallback = len(values) if self._evades else int(fallback)
        self.option_names += ["evade"] * self._evades

    @property
    def guarantee(self) -> Guarantee | None:
        """The argument of that name."""
        return self._checks.guarantee

    @property
    def smooth(self) -> bool:
        """The argument of that name."""
        return self._table.smooth

    def accelerations(self, speed: Array) -> Array:
        """The constant acceleration of each option, or with `smooth` its change of acceleration.

        Args:
            speed: `(rows,)` the present speeds in m/s.

        Returns:
            `(rows, targets)` accelerations in m/s², within ±10.
        """
        accels = np.empty((len(speed), len(self._targets)))
        accel_table(self._table, np.array(speed, np.float64), accels)
        return accels

    def final_accelerations(self, snapshot: TrafficSnapshot) -> Array:
        """The acceleration that each option but `evade` goes to.

        Args:
            snapshot: the traffic around the egos.

        Returns:
            `(rows, targets)` accelerations in m/s².
        """
        return ending(snapshot, self.accelerations(as_traffic(snapshot).ego_speed), self.smooth)

    def feasible(self, snapshot: TrafficSnapshot) -> Array:
        mask = np.zeros((len(snapshot), len(self.option_names)), bool)
        mask[:, : len(self._targets)] = self.may_start(snapshot, *self._goals(snapshot))
        return mask

    def may_start(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """Check any plans as this planner's own options are checked.

        Args:
            snapshot: the traffic around the egos.
            accel: `(rows, plans)` the acceleration of each plan, in m/s².
            ticks: `(rows, plans)` for how many ticks each plan holds it, or with `smooth` in how
                many its ramp gets there.

        Returns:
            `(rows, plans)` whether each passes the shield, the guarantee, the rules and foresight.
        """
        return self._may_start(snapshot, (ramps if self.smooth else held)(snapshot, accel, ticks))

    def start(self, snapshot: TrafficSnapshot, options: Array) -> Array:
        evades = options == len(self._targets)
        plans = self._target_plans(snapshot, np.where(evades, 0, options))[:, 0]
        if evades.any():
            plans[evades] = self._checks.evasions(snapshot.take(np.flatnonzero(evades)))
        elif not self._evades and len(rows := np.flatnonzero(options == self.fallback)):
            own, shield = (snapshot.take(rows), plans[rows, None]), self._checks.shield
            is_safe = self._checks.can_stop(*own)
            if self.smooth and shield is not None:  # no ramp is as quick as the shield's tail
                is_safe &= conflicts_of(shield, *own)[0] < 0
            brake_fully(plans, rows[~is_safe[:, 0]], self.smooth)
        return plans

    def act(self, snapshot: TrafficSnapshot, plans: Array, elapsed: Array) -> Array:
        # Braking ends at a standstill. A command beyond that would move nothing, but it would
        # show a discriminator a difference from the humans that is not there.
        accel = self._checks.enforced(snapshot, next_accels(snapshot, plans))
        return np.maximum(accel, -snapshot.ego_speed / TICK_S)[:, None]

    def status(self, snapshot: TrafficSnapshot, plans: Array, elapsed: Array) -> Array:
        remaining = plans["ticks"] - elapsed
        status = np.where(remaining > 0, PlanStatus.RUNNING.value, PlanStatus.FINISHED.value)
        if self._checks and len(running := (remaining > 0).nonzero()[0]):
            rest = snapshot.take(running), lasting(plans[running], remaining[running])
            status[running[~self._checks.may_go_on(*rest)]] = PlanStatus.INFEASIBLE.value
        return status

    def explain(self, snapshot: TrafficSnapshot, option: int, row: int = 0) -> Conflict | None:
        """Say why the shield or the guarantee masks an option.

        Args:
            snapshot: the traffic around the egos.
            option: the number of a target.
            row: the ego to ask about.

        Returns:
            The first conflict that rules the option out, or `None` if neither finds one.
        """
        check_range("option", option, 0, len(self._ticks) - 1)
        return self._conflicts(snapshot.take(np.array([row])))[option]

    def broken_rules(self, snapshot: TrafficSnapshot, option: int, row: int = 0) -> list[str]:
        """Name those of `rules` and `comfort_rules` that do not allow an option.

        The list has `guarantee` if that does not. It is `["foresight"]` if only that masks it.

        Args:
            snapshot: the traffic around the egos.
            option: the number of a target.
            row: the ego to ask about.
        """
        check_range("option", option, 0, len(self._ticks) - 1)
        return self._reasons(snapshot.take(np.array([row])))[option][1]

    def _conflicts(self, one: TrafficSnapshot) -> list[Conflict | None]:
        """`explain` for each target of a single ego."""
        plans, shield = self._target_plans(one), self._checks.shield
        found = np.full((2, 1, len(self._ticks)), -1)
        if shield is not None:
            found = np.array(conflicts_of(shield, one, plans, earliest=True))
        if self.guarantee:
            found = np.where(found[0] < 0, unverified(self.guarantee, one, plans), found)
        ids = one.vehicles["track_id"][one.scene[0]]
        return [
            None
            if slot < 0
            else Conflict(int(ids[slot]), round(tick * TICK_S, 6), bool(tick > own))
            for slot, tick, own in zip(*found[:, 0].astype(int).tolist(), self._ticks, strict=True)
        ]

    def _reasons(self, one: TrafficSnapshot) -> list[tuple[Conflict | None, list[str]]]:
        """`explain` and `broken_rules` for each target of a single ego."""
        plans, conflicts = self._target_plans(one), self._conflicts(one)
        names = self._checks.broken_rules(one, plans)[0]
        if self.guarantee:
            for option in np.flatnonzero(unverified(self.guarantee, one, plans)[0][0] >= 0):
                names[option].append("guarantee")
        if self._checks.foresight:
            for option in np.flatnonzero(~self.feasible(one)[0, : len(names)]):
                names[option] += ["foresight"] * (not names[option] and conflicts[option] is None)
        return list(zip(conflicts, names, strict=True))

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the option that lies nearest to what the expert did.

        The speed must be the observations' first feature.
        """
        if trajectory.obs.ndim != 2:
            raise InputError(
                f"expected a driving env's observations, got {trajectory.obs.shape[1:]}"
            )
        speed = trajectory.obs[:, 0].astype(float)
        label = label_ramps if self.smooth else label_speeds
        return label(speed, self.accelerations(speed[:-1]), self._ticks)

    def _fused_runner(
        self, env: BatchedEnv, *, redecide_forced: bool, threads: int
    ) -> OptionRunner | None:
        """The kernel of a `hrl.runners.FusedPlanner`, if `env` is a `DrivingBatch`.

        There is none, with a warning, if it would skip a method that the user has replaced in the
        planner, the env or its observer.
        """
        if (access := kernel_access(env)) is None:
            return None
        overrides = overridden_methods(self, VelocityPlanner, *_FUSED_METHODS) + access.overrides
        if overrides:
            _warn_of_general_loop(", ".join(overrides))
            return None
        return FusedRunner(
            access,
            self._table,
            self._checks,
            options=len(self.option_names),
            longest=max(int(self._ticks.max()), self._checks.evasion_ticks),
            redecide_forced=redecide_forced,
            threads=threads,
        )

    def _may_start(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        safe = self._checks.may_start(snapshot, plans, self._evades)
        if not self._checks.comfort_rules:
            return safe
        return comfortable(safe, self._checks.comfort_rules.allow(snapshot, plans))

    def _goals(self, snapshot: TrafficSnapshot) -> tuple[Array, Array]:
        """The final acceleration and the ticks of each target, both `(rows, targets)`."""
        accel = self.final_accelerations(snapshot)
        return accel, np.broadcast_to(self._ticks, accel.shape)

    def _target_plans(self, snapshot: TrafficSnapshot, chosen: Array | None = None) -> Array:
        """The plans of all targets, `(rows, targets)`, or `(rows, 1)` those that are `chosen`."""
        accel, ticks = self._goals(snapshot)
        if chosen is not None:
            accel, ticks = accel[np.arange(len(chosen)), chosen, None], self._ticks[chosen, None]
        return (ramps if self.smooth else held)(snapshot, accel, ticks)


@cache  # a training builds many executors
def _warn_of_general_loop(overrides: str) -> None:
    logging.getLogger(__name__).warning(
        f"The fused driving kernel cannot call {overrides}, so options run in the general loop "
        "instead, which is slower."
    )
