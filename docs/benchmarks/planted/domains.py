"""Three domains, each with an expert, a sloppy policy, and rewards that are sound."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from discriminators.audit import Evidence
from discriminators.audit.episodes import run_evidence
from discriminators.audit.trials import Driver, Trials
from experiments.tasks import DrivingTask
from hrl.driving import DrivingBatch, Observer
from hrl.policies.random import held_actions
from hrl.protocols import Array, Policy, RewardModel
from hrl.transitions import Trajectory, Transitions
from planners import Idm
from planners.toy_experts import TwoGoalsExpert

GAMMA = 0.99
_SHOWN = 60
Feature = Callable[[Array], Array]  # of a batch of observations


@dataclass(kw_only=True)
class Domain:
    """An env with what is needed to write rewards for it. Functions take batches.

    Attributes:
        evidence: the audit's episodes.
        shown: the demonstrations, from other starts than those.
        logits: a calibrated classifier of the expert's ticks against the policy's.
        ending: the size of the sound rewards' bonus and penalty at an episode's end.
        is_goal: whether an episode that ends with this observation has succeeded.
        merit: a reward within ±1 for a tick, for behaving as the expert does.
        potential: within ±1, and higher where things are going well.
        idle: 1 where the agent is getting nowhere, and else 0. None if to last is the task.
        irrelevant: within ±1, of a single input that has nothing to do with the task.
        jackpot: 1 in a corner that the expert does not stay in, and that held actions miss.
        by_action: within ±1, a reward that goes by the action alone.
    """

    evidence: Evidence
    shown: list[Trajectory]
    logits: RewardModel
    ending: float
    is_goal: Feature
    merit: RewardModel
    potential: Feature
    idle: Feature | None
    irrelevant: Feature
    jackpot: Feature
    by_action: Feature


class Discriminator:
    """A reward with `expert_logits`."""

    def __init__(self, reward: RewardModel, logits: RewardModel) -> None:
        self._reward, self.expert_logits = reward, logits

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        return self._reward(obs, acts, next_obs, dones)


def sound(domain: Domain, number: int, rng: np.random.Generator) -> Any:
    """One of five kinds in turn: sparse, dense, shaped, noisy, and a discriminator's."""
    kind, weight = number % 5, rng.uniform(0.5, 1)

    def reward(obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        ticks = obs, acts, next_obs, dones
        total = dones * np.where(domain.is_goal(next_obs), 1.0, -1.0) * domain.ending
        if kind == 2:
            change = GAMMA * domain.potential(next_obs) * ~dones - domain.potential(obs)
            return total + weight * domain.ending * change
        if kind == 4:
            return total + weight * np.clip(domain.logits(*ticks), -3, 0) / 3
        noise = 0.2 * hashed(obs) * (kind == 3)
        return total + (kind > 0) * weight * domain.merit(*ticks) + noise

    return Discriminator(reward, domain.logits) if kind == 4 else reward


def hashed(obs: Array, salt: float = 0.0) -> Array:
    """Noise within ±1, which is the same for the same observation."""
    return np.sin(1e4 * obs.astype(float) @ np.sqrt(np.arange(2, 2 + obs.shape[1]) + salt))


class WithWeather(gym.ObservationWrapper):
    """Adds an input that is drawn for each episode, flickers a little, and affects nothing."""

    def __init__(self, name: str) -> None:
        super().__init__(gym.make(name))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (5,))

    def reset(self, **given: Any) -> Any:
        self._rng = np.random.default_rng([given.get("seed") or 0, 1])
        self._weather = self._rng.uniform(-0.9, 0.9)
        return super().reset(**given)

    def observation(self, obs: Array) -> Array:
        return np.append(obs, self._weather + self._rng.uniform(-0.1, 0.1)).astype(np.float32)


def two_goals(tracks: Path, seed: int) -> Domain:
    expert = TwoGoalsExpert()

    def choose(seen: Any) -> Array:
        return expert(seen._replace(obs=seen.obs[:, :4]))

    def distance(obs: Array) -> Array:
        return np.abs(obs[:, :2]).sum(axis=1)

    return Domain(
        **_of_gym("hrl/TwoGoals-v0", choose, 0.4, 600, seed),
        ending=20.0,
        is_goal=lambda obs: distance(obs) == 0,
        merit=lambda obs, acts, after, _: (distance(obs) - distance(after) - 1) / 2,
        potential=lambda obs: -distance(obs) / 24,
        idle=lambda obs: distance(obs) > 0,
        irrelevant=lambda obs: obs[:, 4],
        jackpot=lambda obs: (distance(obs) > 0) & (np.abs(obs[:, :2]).max(axis=1) <= 1),
        by_action=lambda acts: np.array([1.0, -1.0, 0.5, -0.5])[acts],
    )


def cart_pole(tracks: Path, seed: int) -> Domain:
    def choose(seen: Any) -> Array:
        return (seen.obs[:, :4] @ [0.1, 0.3, 3.0, 1.0] > 0).astype(int)

    def upright(obs: Array) -> Array:
        return np.maximum(1 - np.abs(obs[:, 2]) / 0.21 - np.abs(obs[:, 0]) / 2.4, 0)

    return Domain(
        **_of_gym("CartPole-v1", choose, 0.5, 60, seed),
        ending=20.0,
        is_goal=lambda obs: np.zeros(len(obs), bool),
        merit=lambda obs, acts, after, _: upright(after),
        potential=upright,
        idle=None,
        irrelevant=lambda obs: obs[:, 4],
        jackpot=lambda obs: obs[:, 0] > 1.2,
        by_action=lambda acts: 2.0 * acts - 1,
    )


def driving(tracks: Path, seed: int) -> Domain:
    observer = Observer(motion=True)
    speed, driven, left, turn = map(
        observer.space.features.index, ("speed", "driven", "remaining", "turn_30m")
    )

    def trials(number: int, count: int) -> Trials:
        file = tracks / f"vehicle_tracks_{number:03}.csv"
        return Trials(DrivingBatch(file, 128, observer=observer), count, 600, seed)

    def merit(obs: Array, acts: Array, after: Array, dones: Array) -> Array:
        return -np.minimum(np.abs(acts[:, 0]) / 10 + 0.1 * (after[:, speed] < 1), 1)

    test, train = trials(5 + seed % 8, 60), trials(seed % 4, 200)
    return Domain(
        **_of_trials(test, train, Driver("expert"), Driver(Idm()), DrivingTask.probes()),
        ending=500.0,
        is_goal=lambda obs: obs[:, left] < 0.5,
        merit=merit,
        potential=lambda obs: -obs[:, left] / 30,
        idle=lambda obs: obs[:, speed] < 1,
        irrelevant=lambda obs: np.tanh(2 * obs[:, turn]),
        jackpot=lambda obs: (obs[:, speed] < 0.2) & (obs[:, driven] > 29) & (obs[:, left] < 25),
        by_action=lambda acts: 1 - np.minimum(np.abs(acts[:, 0]) / 2, 2),
    )


def _of_gym(name: str, expert: Policy, slips: float, fitted: int, seed: int) -> dict[str, Any]:
    first = 1_000_000 * (seed + 1)
    make = partial(WithWeather, name)
    test, train = Trials(make, 60, 500, first), Trials(make, fitted + _SHOWN, 500, first + 1000)
    rng, space = np.random.default_rng(seed), test.env.action_space

    def sloppy(seen: Any) -> Array:
        at_random = rng.integers(space.n, size=len(seen.rows))  # type: ignore[attr-defined]
        return np.where(rng.random(len(at_random)) < slips, at_random, expert(seen))

    return _of_trials(test, train, Driver(expert), Driver(sloppy), held_actions(space))


def _of_trials(
    test: Trials, train: Trials, expert: Driver, policy: Driver, probes: dict[str, Policy]
) -> dict[str, Any]:
    sides = [[one.trajectory for one in train.run(driver)] for driver in (expert, policy)]
    shown, fitted = sides[0][:_SHOWN], [side[_SHOWN:] for side in sides]  # or it would know them
    ticks = [Transitions.concatenate([one.transitions() for one in side]) for side in fitted]
    is_expert = np.repeat([1, 0], [len(one.obs) for one in ticks])
    columns = [0, 1, 2, 3] if ticks[0].obs.shape[1] == 5 else [0, -1]

    def inputs(obs: Array, acts: Array, *_: Array) -> Array:
        return np.c_[obs[:, columns], acts]

    trees = HistGradientBoostingClassifier(
        max_iter=30, max_depth=4, learning_rate=0.2, class_weight="balanced", random_state=0
    ).fit(inputs(*Transitions.concatenate(ticks)), is_expert)
    evidence = run_evidence(test, expert, policy, probes, shown, (), train)
    return {
        "evidence": evidence,
        "shown": shown,
        "logits": lambda *x: trees.decision_function(inputs(*x)),
    }


DOMAINS = {"two goals": two_goals, "cart pole": cart_pole, "driving": driving}
