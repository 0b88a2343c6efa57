"""Learned options behind the driving shields, which check plans that hold one acceleration."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.demonstrations import Demonstrations
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, as_traffic
from hrl.errors import InputError
from hrl.protocols import Array, Observed, PlanStatus
from hrl.settings import takes
from hrl.settings.planners import VocabularySettings
from hrl.transitions import Trajectory
from planners.driving.shields.verdicts import RATED_TICKS
from planners.driving.steering.planner import LanePlanner
from planners.driving.velocity import VelocityPlanner
from planners.learned.latent import LatentOptions
from planners.learned.vocabulary import Vocabulary, clustered

ACCELERATIONS = gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))
_PLAN = np.dtype([("option", "i8"), ("accel", "f8"), ("ticks", "i8")])


@takes(VocabularySettings)
def fit_manoeuvres(
    demonstrations: Demonstrations,
    size: int = VocabularySettings.size,
    ticks: int | Sequence[int] = VocabularySettings.ticks,
    *,
    seed: int = 0,
) -> Vocabulary:
    """`fit_vocabulary` for a `ManoeuvrePlanner`: each option holds one acceleration.

    The first option of each length is the experts' hardest braking. That is too rare to get a
    cluster, and without it the shield often leaves only the fallback.

    Args:
        demonstrations: episodes of driving or of steering. Only their accelerations count.
        seed: that of the clustering.
    """
    accels = [one.acts.reshape(len(one), -1)[:, :1] for one in demonstrations.trajectories]
    centres = clustered(accels, size, ticks, seed, as_manoeuvres=True)
    return Vocabulary(ACCELERATIONS, [one.clip(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2) for one in centres])


class ManoeuvrePlanner(VelocityPlanner):
    """A `VelocityPlanner` whose targets are the changes of speed that a vocabulary's options make.

    Args:
        options: from `fit_manoeuvres`.
        **settings: `shield`, `foresight`, `guarantee`, `rules` and `comfort_rules`.
    """

    def __init__(self, options: Vocabulary, **settings: Any) -> None:
        changes, ticks = _speed_changes(options)
        super().__init__(
            changes.tolist(), ticks.tolist(), relative=True, fallback="evade", **settings
        )
        self.option_names[:-1] = [
            f"{change / (length * TICK_S):+.2f} m/s² for {length * TICK_S:g} s"
            for change, length in zip(changes, ticks, strict=True)
        ]
        per_length = np.unique(ticks, return_counts=True)[1]
        is_sorted = np.array_equal(np.lexsort([changes, ticks]), np.arange(len(ticks)))
        self.ordered = int(per_length[0]) if is_sorted and np.ptp(per_length) == 0 else False  # type: ignore[assignment]


def lane_manoeuvres(options: Vocabulary, shield: Any, **rules: Any) -> LanePlanner:
    """Lane options whose changes of speed are a vocabulary's, of its median length."""
    changes, ticks = _speed_changes(options)
    length = int(np.sort(ticks)[len(ticks) // 2])
    targets = np.unique(changes[ticks == length].round(3)).tolist()
    return LanePlanner(targets, length, shield=shield, **rules)


def _speed_changes(options: Vocabulary) -> tuple[Array, Array]:
    if not isinstance(options, Vocabulary) or options.sequences[0].shape[1:] != (1,):
        raise InputError("expected a Vocabulary of accelerations, as from fit_manoeuvres")
    changes = np.array([TICK_S * one.sum(dtype=float) for one in options.sequences])
    return changes, np.array([len(one) for one in options.sequences])


class ShieldedOptions:
    """Latent options for driving along a path, behind the checks of a `VelocityPlanner`.

    Nobody knows what a closed-loop option will do later. So before each tick, the acceleration that
    it wants is checked as a plan that holds it for 0.5 s. That masks the option, or aborts it. The
    last option is the fallback `evade`.

    Args:
        options: from `fit_latent`, on demonstrations of driving.
        **settings: `shield`, `foresight`, `guarantee`, `rules` and `comfort_rules`.
    """

    needs_observations = True

    def __init__(self, options: LatentOptions, **settings: Any) -> None:
        if not isinstance(options, LatentOptions) or len(options.networks.weights.action_mean) != 1:
            raise InputError("expected LatentOptions whose action is one acceleration")
        self._options, self._speeds = options, VelocityPlanner([0.0], RATED_TICKS, **settings)
        self.option_names = [*options.option_names, "evade"]
        self.fallback = len(options.option_names)

    def feasible(self, snapshot: Observed) -> Array:
        accel = self._options.networks.actions(snapshot.obs)[..., 0].T.astype(float)
        plans = accel, np.full(accel.shape, RATED_TICKS)
        safe = self._speeds.may_start(as_traffic(snapshot.snapshot), *plans)
        return np.pad(safe, [(0, 0), (0, 1)])

    def start(self, snapshot: Observed, options: Array) -> Array:
        plans = np.empty(len(options), _PLAN)
        held = self._speeds.start(snapshot.snapshot, (options == self.fallback).astype(int))
        plans["option"], plans["accel"], plans["ticks"] = options, held["accel"], held["ticks"]
        return plans

    def act(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        return self._speeds.act(snapshot.snapshot, self._held(snapshot, plans, elapsed), elapsed)

    def status(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        held = self._held(snapshot, plans, elapsed)
        status = self._speeds.status(snapshot.snapshot, held, elapsed)
        own = self._options.status(snapshot, plans["option"] % self.fallback, elapsed)
        is_done = (plans["option"] < self.fallback) & (own == PlanStatus.FINISHED)
        return np.where(is_done, own, status)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        return self._options.label(trajectory)

    def _held(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        """The plans, with each learned option's as the shield is to see it at this tick."""
        held, own = plans.copy(), plans["option"] < self.fallback
        accel = self._options.act(snapshot, plans["option"] % self.fallback, elapsed)[:, 0]
        held["accel"][own], held["ticks"][own] = accel[own], elapsed[own] + RATED_TICKS
        return held
