"""Learned options behind the driving shields, which check plans of one acceleration or one ramp."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.demonstrations import Demonstrations
from hrl.driving.kinematics.ramps import MAX_JERK_MPS3
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, TrafficSnapshot, as_traffic
from hrl.errors import InputError
from hrl.protocols import Array, Observed, PlanStatus
from hrl.settings import takes
from hrl.settings.planners import VocabularySettings
from hrl.transitions import Trajectory
from planners.driving.plans import PLAN, held, lasting, ramps
from planners.driving.shields.verdicts import RATED_TICKS
from planners.driving.steering.planner import LanePlanner
from planners.driving.velocity import VelocityPlanner
from planners.learned.latent import LatentOptions
from planners.learned.vocabulary import Vocabulary, clustered

ACCELERATIONS = gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))
JERKS = gym.spaces.Box(-MAX_JERK_MPS3, MAX_JERK_MPS3, (1,))
_PLAN = np.dtype([("option", "i8"), *PLAN.descr])


@takes(VocabularySettings)
def fit_manoeuvres(
    demonstrations: Demonstrations,
    size: int = VocabularySettings.size,
    ticks: int | Sequence[int] = VocabularySettings.ticks,
    *,
    smooth: bool = False,
    seed: int = 0,
) -> Vocabulary:
    """`fit_vocabulary` for a `ManoeuvrePlanner`: each option holds one acceleration or jerk.

    The first option of each length is the experts' hardest braking. That is too rare to get a
    cluster, and without it the shield often leaves only the fallback.

    Args:
        demonstrations: episodes of driving or of steering. Only their accelerations count.
        smooth: find ramps. The options then hold jerks in m/s³, and not accelerations.
        seed: that of the clustering.
    """
    demonstrations.check_has_actions("finding options")
    accels = [one.acts.reshape(len(one), -1)[:, :1] for one in demonstrations.trajectories]
    values = [np.diff(one, axis=0, prepend=0) / TICK_S for one in accels] if smooth else accels
    centres = clustered(values, size, ticks, seed, as_manoeuvres=True)
    space = JERKS if smooth else ACCELERATIONS
    return Vocabulary(space, [one.clip(space.low, space.high) for one in centres])


class ManoeuvrePlanner(VelocityPlanner):
    """A `VelocityPlanner` with the options of a vocabulary. It is smooth if they are ramps.

    Args:
        options: from `fit_manoeuvres`.
        **settings: `shield`, `foresight`, `guarantee`, `rules` and `comfort_rules`.
    """

    def __init__(self, options: Vocabulary, **settings: Any) -> None:
        changes, ticks = _changes(options)
        super().__init__(
            ticks=ticks.tolist(), fallback="evade", **_as_settings(options, changes), **settings
        )
        unit = "m/s³" if self.smooth else "m/s²"
        self.option_names[:-1] = [
            f"{change / (length * TICK_S):+.2f} {unit} for {length * TICK_S:g} s"
            for change, length in zip(changes, ticks, strict=True)
        ]
        per_length = np.unique(ticks, return_counts=True)[1]
        is_sorted = np.array_equal(np.lexsort([changes, ticks]), np.arange(len(ticks)))
        self.ordered = int(per_length[0]) if is_sorted and np.ptp(per_length) == 0 else False  # type: ignore[assignment]


def lane_manoeuvres(options: Vocabulary, shield: Any, **rules: Any) -> LanePlanner:
    """Lane options whose changes of speed are a vocabulary's, of its median length."""
    changes, ticks = _changes(options)
    length = int(np.sort(ticks)[len(ticks) // 2])
    settings = _as_settings(options, np.unique(changes[ticks == length].round(3)))
    return LanePlanner(ticks=length, shield=shield, **settings, **rules)


def _as_settings(options: Vocabulary, changes: Array) -> dict[str, Any]:
    if options.action_space == JERKS:
        return {"smooth": True, "changes_mps2": changes.round(6).tolist()}
    return {"targets_mps": changes.tolist()}


def _changes(options: Vocabulary) -> tuple[Array, Array]:
    """Each option's change of speed, or if it is a ramp of acceleration, and its ticks."""
    if not isinstance(options, Vocabulary) or options.sequences[0].shape[1:] != (1,):
        raise InputError("expected a Vocabulary of accelerations, as from fit_manoeuvres")
    changes = np.array([TICK_S * one.sum(dtype=float) for one in options.sequences])
    return changes, np.array([len(one) for one in options.sequences])


class ShieldedOptions:
    """Latent options for driving along a path, behind the checks of a `VelocityPlanner`.

    Nobody knows what a closed-loop option will do later. So before each tick, the acceleration that
    it wants is checked as a plan that holds it for 0.5 s. That masks the option, or aborts it. The
    last option is the fallback `evade`. With `smooth`, the ego goes to that acceleration along a
    ramp, within the limits of a smooth `VelocityPlanner`.

    Args:
        options: from `fit_latent`, on demonstrations of driving.
        **settings: `smooth`, `shield`, `foresight`, `guarantee`, `rules` and `comfort_rules`.
    """

    needs_observations = True

    def __init__(self, options: LatentOptions, **settings: Any) -> None:
        if not isinstance(options, LatentOptions) or len(options.networks.weights.action_mean) != 1:
            raise InputError("expected LatentOptions whose action is one acceleration")
        if options.needs_draws:
            raise InputError(
                "the shield changes the actions that options draw, so they cannot learn behind "
                "it; turn it off, planner.shield=null, or keep the options as they were found"
            )
        if len(options.networks.weights.splits):
            raise InputError("the shield knows no initiation sets; use planner.servo_features=0")
        settings["changes_mps2" if settings.get("smooth") else "targets_mps"] = [0.0]
        self._options, self._speeds = options, VelocityPlanner(ticks=RATED_TICKS, **settings)
        self.option_names = [*options.option_names, "evade"]
        self.fallback = len(options.option_names)

    def feasible(self, snapshot: Observed) -> Array:
        accel = self._options.networks.actions(snapshot.obs)[..., 0].T.astype(float)
        traffic = as_traffic(snapshot.snapshot)
        safe = self._speeds._may_start(traffic, self._towards(traffic, accel))
        return np.pad(safe, [(0, 0), (0, 1)])

    def start(self, snapshot: Observed, options: Array) -> Array:
        plans = np.empty(len(options), _PLAN)
        started = self._speeds.start(snapshot.snapshot, (options == self.fallback).astype(int))
        plans["option"], plans[list(PLAN.names or ())] = options, started
        return plans

    def act(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        return self._speeds.act(snapshot.snapshot, self._held(snapshot, plans, elapsed), elapsed)

    def status(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        status = self._speeds.status(
            snapshot.snapshot, self._held(snapshot, plans, elapsed), elapsed
        )
        own = self._options.status(snapshot, plans["option"] % self.fallback, elapsed)
        is_done = (plans["option"] < self.fallback) & (own == PlanStatus.FINISHED)
        return np.where(is_done, own, status)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        return self._options.label(trajectory)

    def _held(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        """The plans, with each learned option's as the shield is to see it at this tick."""
        accel = self._options.act(snapshot, plans["option"] % self.fallback, elapsed)
        wanted = lasting(self._towards(snapshot.snapshot, accel)[:, 0], elapsed + RATED_TICKS)
        return np.where(plans["option"] < self.fallback, wanted, lasting(plans, plans["ticks"]))

    def _towards(self, traffic: TrafficSnapshot, accel: Array) -> Array:
        """`(rows, plans)` plans that go to `accel` as soon as they may, and hold it."""
        return lasting((ramps if self._speeds.smooth else held)(traffic, accel, 1), RATED_TICKS)
