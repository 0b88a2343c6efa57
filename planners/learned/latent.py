"""`LatentOptions`: closed-loop options, each a small network with its own termination."""

import copy
from typing import Any, Self

import gymnasium as gym
import numpy as np

from hrl.protocols import Array, Drawn, Observed, PlanStatus
from hrl.spaces import action_names
from hrl.transitions import Trajectory
from hrl.trees import flat_space
from planners.learned.networks import STOP_CHANCE, TRAINED, Networks, Weights
from planners.learned.posterior import posterior


class LatentOptions:
    """A planner of the options that `fit_latent` has found, or that `load_options` has read.

    An option takes its likeliest action at each tick. It ends where it has learned to, or when it
    has run much longer than it did for the experts. If the options have initiation sets, each
    may start only within its own, and ends on leaving it.

    Options that go on learning are `sampled`: they draw their actions, and end with a probability.

    Attributes:
        longest: `(options,)` the ticks after which each ends in any case.
        needs_draws: whether they end with a probability.
        draws_actions: whether they also draw their actions.
    """

    fallback, needs_observations = 0, True

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], weights: Weights
    ) -> None:
        self.networks = Networks(observation_space, action_space, weights)
        self._spaces, self.action_space = (
            (observation_space, action_space),
            flat_space(action_space),
        )
        self._count = len(weights.head)
        self.option_names = [f"skill {number}" for number in range(self._count)]
        if isinstance(action_space, gym.spaces.Discrete):
            self.option_names += [action_names(action_space)[one] for one in weights.actions]
        self.longest = np.append(weights.longest, np.ones_like(weights.actions))
        self.needs_draws = self.draws_actions = bool(weights.is_sampled)

    def sampled(self) -> "LatentOptions":
        """A copy that draws its actions and its endings, as `OptionCritic` needs."""
        weights = copy.deepcopy(self.networks.weights)._replace(is_sampled=np.array(True))
        return LatentOptions(*self._spaces, weights)

    def likeliest(self) -> Self:
        """These very weights as options that take their likeliest actions, and end as before."""
        twin = copy.copy(self)
        twin.draws_actions = False
        return twin

    def state_dict(self) -> dict[str, Array]:
        """The arrays that learning changes."""
        return {name: getattr(self.networks.weights, name) for name in TRAINED}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        """Overwrite those arrays in place.

        Args:
            state: from `state_dict`.
        """
        for name, own in self.state_dict().items():
            own[:] = state[name]

    def feasible(self, snapshot: Observed | Drawn) -> Array:
        return self.networks.may_run(snapshot.obs)

    def start(self, snapshot: Observed | Drawn, options: Array) -> Array:
        return options

    def act(self, snapshot: Observed | Drawn, plans: Array, elapsed: Array) -> Array:
        draws = None
        if self.draws_actions and isinstance(snapshot, Drawn):  # the first is for the ending
            draws = snapshot.uniform(1 + len(self.networks.weights.action_mean))[:, 1:]
        return self.networks.actions(snapshot.obs, draws)[plans, np.arange(len(plans))]

    def status(self, snapshot: Observed | Drawn, plans: Array, elapsed: Array) -> Array:
        chances = self.networks.end_chances(snapshot.obs)
        own = chances[np.minimum(plans, self._count - 1), np.arange(len(plans))]
        least = snapshot.uniform(1)[:, 0] if isinstance(snapshot, Drawn) else STOP_CHANCE
        is_done = (own >= least) | (elapsed >= self.longest[plans])
        return np.where(is_done, PlanStatus.FINISHED.value, PlanStatus.RUNNING.value)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the learned option that is likeliest to have run then."""
        ticks = np.arange(len(trajectory))
        options = posterior(self.networks.chain([trajectory])[0]).runs.argmax(axis=1)
        ends = self.networks.end_chances(trajectory.obs[1:]) >= STOP_CHANCE
        next_end = np.minimum.accumulate(np.where(ends, ticks, ticks[-1])[:, ::-1], axis=1)[:, ::-1]
        return options, np.minimum(next_end[options, ticks] + 1 - ticks, self.longest[options])
