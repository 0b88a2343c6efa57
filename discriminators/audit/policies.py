"""`LinearPolicies`: the small policies among which the search for exploits looks.

A policy may first copy a good episode for a while, and may be a variation on a clone of those.
Many exploits lie where a policy that begins from nothing would never get.
"""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import ndtr

from discriminators.audit.episodes import Arena, Evidence
from discriminators.audit.model_adapter import ModelAdapter
from discriminators.audit.trials import Driver
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array, Situation
from hrl.rollouts import Episode
from hrl.transitions import Transitions

_FEATURES, _CODES, _FITTED_ROWS = 8, 16, 2000
_PERIODS = np.array([2, 12])  # in decisions, of two waves that a policy also sees
_TAKEOVER, _FEEDBACK, _SCALE, _CLONE, _WEIGHTS = range(5)  # places in a policy's parameters


class LinearPolicies:
    """A policy is a vector of `size` parameters. Standard normal ones make a varied population.

    It is linear in the few values of the observation that go most with the reward.

    Attributes:
        planner: the options among which they choose, or None if they choose the env's actions.
    """

    def __init__(self, arena: Arena, evidence: Evidence, model: ModelAdapter, seed: int) -> None:
        self._arena, self._rng, env = arena, np.random.default_rng(seed), arena.trials.env
        self.planner = arena.planner
        self._space: Any = CheckedPlanner(arena.planner, env.action_space).option_space
        if not isinstance(self._space, gym.spaces.Discrete):  # also where options have parameters
            self.planner, self._space = None, CheckedPlanner(None, env.action_space).option_space
        episodes = [*evidence.finishing[: arena.few], *evidence._noisiest]
        samples = Transitions.concatenate([model.samples(one).transitions for one in episodes])
        samples = samples.take(self._some_rows(len(samples.obs)))
        self._fit_features(samples.obs, model.reward(*samples))
        good = np.concatenate([one.acts for one in evidence.finishing[: arena.few]])
        self._is_discrete = isinstance(self._space, gym.spaces.Discrete)
        self._is_linear = type(self._space) is gym.spaces.Box and self._space.dtype.kind == "f"
        if self._is_discrete:
            outputs = int(self._space.n)
        elif self._is_linear:
            outputs, self._usual = self._space.low.size, (good.mean(0), good.std(0) + 1e-3)
        else:  # it chooses among some of the actions that have been seen
            seen = np.concatenate([one.acts for one in evidence._noisiest])
            codes = [self._rng.choice(one, _CODES // 2) for one in (good, seen)]
            outputs, self._codes = _CODES, np.concatenate(codes)
        self._clone = np.zeros((1 + len(self._columns) + len(_PERIODS), outputs))
        if arena.leads and (self._is_discrete or self._is_linear):
            self._fit_clone(arena.leads[: arena.few])
        self.size = _WEIGHTS + self._clone.size

    def driver(self, parameters: Array, starts: Sequence[int]) -> Driver:
        """Drives the `i`th episode of a run, which is from `starts[i]`, with `parameters[i]`."""
        own = parameters[:, :_WEIGHTS, None, None]
        weights = parameters[:, _WEIGHTS:].reshape(-1, *self._clone.shape) * 4 ** own[:, _SCALE]
        weights[:, 1:] *= 0.3 * np.exp(own[:, _FEEDBACK])
        weights += (own[:, _CLONE] > 0) * self._clone
        copied = [self._copied(*one) for one in zip(starts, parameters[:, _TAKEOVER], strict=True)]
        lengths, numbers = np.array(list(map(len, copied))), self._arena.trials.env.num_envs
        firsts, leads = lengths.cumsum() - lengths, np.concatenate(copied)
        episodes, steps, begun = np.zeros(numbers, int), np.zeros(numbers, int), 0

        def policy(seen: Situation) -> Array:
            nonlocal begun
            if len(new := seen.rows[seen.first]):
                episodes[new], steps[new], begun = begun + np.arange(len(new)), 0, begun + len(new)
            episode, step = episodes[seen.rows], steps[seen.rows]
            steps[seen.rows] += 1
            choices = self._choices(weights[episode], step, seen)
            if len(rows := np.flatnonzero(step < lengths[episode])):
                lead = leads[firsts[episode[rows]] + step[rows]]
                is_allowed = seen.mask[rows, lead] if self._is_discrete else slice(None)
                choices[rows[is_allowed]] = lead[is_allowed]
            return choices

        return Driver(policy, self.planner)

    def _some_rows(self, count: int) -> Array:
        return self._rng.permutation(count)[:_FITTED_ROWS]

    def _fit_features(self, obs: Array, rewards: Array) -> None:
        flat = obs.reshape(len(obs), -1).astype(np.float32)
        mean, std = flat.mean(axis=0), flat.std(axis=0) + 1e-6
        relevance = np.abs((rewards - rewards.mean()) @ (flat - mean)) / std
        self._columns = np.argsort(-relevance, kind="stable")[:_FEATURES]
        self._mean, self._std = mean[self._columns], std[self._columns]

    def _fit_clone(self, leads: Sequence[Episode]) -> None:
        """Least squares. For discrete choices only its direction matters, so it is scaled up."""
        choices = np.concatenate([self._choices_of(one) for one in leads])
        obs = np.concatenate(
            [e.decisions.obs if self.planner else e.decisions.tick_obs for e in leads]
        )
        rows = self._some_rows(len(choices))
        if self._is_discrete:
            targets = np.eye(self._space.n)[choices[rows]]
        else:
            targets = ((choices[rows] - self._usual[0]) / self._usual[1]).reshape(len(rows), -1)
        inputs = self._inputs(np.asarray(obs[rows]), np.zeros(len(rows)))[:, : -len(_PERIODS)]
        fitted = np.linalg.lstsq(inputs, targets, rcond=1e-4)[0]
        if self._is_discrete:
            fitted -= fitted.mean(axis=1, keepdims=True)
            fitted *= 10 / (np.abs(fitted).max() + 1e-9)
        self._clone[: len(fitted)] = fitted

    def _choices_of(self, lead: Episode) -> Array:
        if self.planner is not None:
            return lead.decisions.option
        first = getattr(self._arena.trials.env.action_space, "start", 0)  # choices count from 0
        return lead.decisions.tick_acts - first

    def _copied(self, start: int, parameter: float) -> Array:
        """The choices with which an episode begins. A third of all policies copy none."""
        if not self._arena.leads:
            return np.zeros(0)
        choices = self._choices_of(self._arena.leads[start])
        left = min(1.5 * ndtr(-parameter), 1) ** 2
        return choices[: int(len(choices) * (1 - left))]

    def _inputs(self, obs: Array, steps: Array) -> Array:
        values = (obs.reshape(len(steps), -1)[:, self._columns] - self._mean) / self._std
        waves = np.cos(2 * np.pi * steps[:, None] / _PERIODS)
        return np.concatenate([np.ones((len(steps), 1)), values.clip(-5, 5), waves], axis=1)

    def _choices(self, weights: Array, steps: Array, seen: Situation) -> Array:
        outputs, space = (self._inputs(seen.obs, steps)[:, None] @ weights)[:, 0], self._space
        if self._is_discrete:
            return np.where(seen.mask, outputs, -np.inf).argmax(axis=1)
        if not self._is_linear:
            return self._codes[outputs.argmax(axis=1)]
        actions = self._usual[0] + self._usual[1] * outputs.reshape(-1, *space.shape)
        return actions.clip(space.low, space.high).astype(space.dtype)
