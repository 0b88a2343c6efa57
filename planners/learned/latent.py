"""`LatentOptions`: closed-loop options, each a small network with its own termination."""

from typing import Any

import gymnasium as gym
import numpy as np

from hrl.protocols import Array, Observed, PlanStatus
from hrl.spaces import action_names
from hrl.transitions import Trajectory
from hrl.trees import flat_space
from planners.learned.networks import Networks, Weights
from planners.learned.posterior import posterior


class LatentOptions:
    """A planner of the options that `fit_latent` has found, or that `load_options` has read.

    An option takes its likeliest action at each tick. It ends where it has learned to, or when it
    has run much longer than it did for the experts. Every option may start anywhere.
    """

    fallback, needs_observations = 0, True

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], weights: Weights
    ) -> None:
        self.networks = Networks(observation_space, action_space, weights)
        self.action_space = flat_space(action_space)
        self._count = len(weights.head)
        self.option_names = [f"skill {number}" for number in range(self._count)]
        if isinstance(action_space, gym.spaces.Discrete):
            self.option_names += [action_names(action_space)[one] for one in weights.actions]
        self._longest = np.append(weights.longest, np.ones_like(weights.actions))

    def feasible(self, snapshot: Observed) -> Array:
        return np.ones((len(snapshot.obs), len(self.option_names)), bool)

    def start(self, snapshot: Observed, options: Array) -> Array:
        return options

    def act(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        return self.networks.actions(snapshot.obs)[plans, np.arange(len(plans))]

    def status(self, snapshot: Observed, plans: Array, elapsed: Array) -> Array:
        ends = self.networks.ends(snapshot.obs)
        own = ends[np.minimum(plans, self._count - 1), np.arange(len(plans))]
        is_done = own | (elapsed >= self._longest[plans])
        return np.where(is_done, PlanStatus.FINISHED.value, PlanStatus.RUNNING.value)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the learned option that is likeliest to have run then."""
        ticks = np.arange(len(trajectory))
        options = posterior(self.networks.chain([trajectory])[0]).runs.argmax(axis=1)
        ends = self.networks.ends(trajectory.obs[1:])
        next_end = np.minimum.accumulate(np.where(ends, ticks, ticks[-1])[:, ::-1], axis=1)[:, ::-1]
        return options, np.minimum(next_end[options, ticks] + 1 - ticks, self._longest[options])
