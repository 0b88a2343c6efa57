"""The small networks of latent options, run in NumPy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from scipy.special import expit, log_softmax, ndtri, softmax

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.spaces import OneHot, is_image
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space
from planners.learned.initiation import check_forest, voted_for
from planners.learned.posterior import Chain

# An option ends where its chance to is at least this. One half would be too much: where the expert
# takes the same skill twice in a row, the fit may see no ending.
STOP_CHANCE = 0.25
TRAINED = ("hidden", "hidden_bias", "head", "head_bias", "start", "start_bias", "log_std")
_CLIP = 10.0  # in standard deviations
_LEAST = 1e-12  # of any factor, so that some labelling always has a weight


class Weights(NamedTuple):
    """The arrays of all the options.

    Attributes:
        mean: `(features,)` is subtracted from an observation.
        scale: `(features,)` then multiplies it. It is 0 for what never varied.
        hidden: `(options, features, units)` each option's hidden layer.
        hidden_bias: `(options, 1, units)`.
        head: `(options, units, outputs + 1)` gives the logits of discrete actions, or the mean of a
            continuous one in its standard units, and then the logit of ending.
        head_bias: `(options, 1, outputs + 1)`.
        start: `(features, options)` gives the logits with which the experts begin each option.
        start_bias: `(options,)`.
        log_std: `(options, 1, outputs)` of a continuous action, in its standard units.
        action_mean: `(outputs,)` of the experts' continuous actions.
        action_std: `(outputs,)`.
        longest: `(options,)` the ticks after which each ends in any case.
        actions: the discrete actions that are options of one tick, after the learned ones.
        is_sampled: whether the options draw their actions and their endings.
        splits: `(trees, nodes, 3)` the input and the two children of each node of a forest that
            says where each option may run. A leaf's are 0. Without trees, all may run anywhere.
        thresholds: `(trees, nodes)` the most of that input for the first child.
        votes: `(trees, nodes, options)`.
    """

    mean: Any
    scale: Any
    hidden: Any
    hidden_bias: Any
    head: Any
    head_bias: Any
    start: Any
    start_bias: Any
    log_std: Any
    action_mean: Any
    action_std: Any
    longest: Any
    actions: Any
    is_sampled: Any = np.False_
    splits: Any = np.zeros((0, 0, 3), np.int32)
    thresholds: Any = np.zeros((0, 0), np.float32)
    votes: Any = np.zeros((0, 0, 0), np.float32)

    def take(self, options: Array) -> "Weights":
        """The weights of some of the learned options, which have no forest yet."""
        names = "hidden", "hidden_bias", "head", "head_bias", "start_bias", "log_std", "longest"
        own = {name: getattr(self, name)[options] for name in names}
        return self._replace(**own, start=self.start.take(options, axis=1))

    def outputs(self, features: Any) -> Any:
        """`(options, rows, outputs + 1)` from `(rows, features)`, as arrays or as tensors."""
        units = (features @ self.hidden + self.hidden_bias).clip(0, None)
        return units @ self.head + self.head_bias


class Networks:
    """Some `weights`, together with the spaces of the env in which they act."""

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], weights: Weights
    ) -> None:
        self.observations, self._actions = flat_space(observation_space), flat_space(action_space)
        own = len(weights.mean), len(weights.action_mean)
        if (given := layer_sizes(self.observations, self._actions)) != own:
            raise InputError(
                f"the options are for {own[0]} features and actions of size {own[1]}, "
                f"but the env has {given[0]} and {given[1]}"
            )
        check_forest(weights.splits, len(weights.mean))
        self.weights = weights

    def with_weights(self, weights: Weights) -> "Networks":
        """Other weights in the same spaces."""
        return Networks(self.observations, self._actions, weights)

    def may_run(self, obs: Array) -> Array:
        """`(rows, options)` whether each of `obs` is in each option's initiation set."""
        weights = self.weights
        if not len(weights.splits):
            return np.ones((len(obs), len(weights.head) + len(weights.actions)), bool)
        features = flat_features(self.observations, obs)
        return voted_for(features, weights.splits, weights.thresholds, weights.votes)

    def actions(self, obs: Array, draws: Array | None = None) -> Array:
        """What each option would do.

        Args:
            obs: `(rows, ...)` observations.
            draws: `(rows, outputs)` from 0 to 1, to draw actions and not take the likeliest.

        Returns:
            `(options, rows, ...)` actions.
        """
        weights, space = self.weights, self._actions
        outputs = weights.outputs(self.features(obs))[..., :-1]
        if draws is not None:
            draws = draws.clip(_LEAST, 1 - _LEAST)
            if isinstance(space, gym.spaces.Discrete):  # the Gumbel-max trick
                outputs = outputs - np.log(-np.log(draws))
            else:
                outputs = outputs + np.exp(weights.log_std) * ndtri(draws)
        if isinstance(space, gym.spaces.Discrete):
            single = np.repeat(weights.actions[:, None], len(obs), axis=1)
            return np.vstack([outputs.argmax(axis=2) + space.start, single])
        assert isinstance(space, gym.spaces.Box)
        means = outputs * weights.action_std + weights.action_mean
        return means.reshape(len(weights.head), len(obs), *space.shape).clip(space.low, space.high)

    def features(self, obs: Array) -> Array:
        """The networks' input, `(rows, features)`, for `obs`, `(rows, ...)`."""
        centred = flat_features(self.observations, obs) - self.weights.mean
        return (centred * self.weights.scale).clip(-_CLIP, _CLIP)

    def targets(self, actions: Array) -> Array:
        """The classes of discrete `actions`, `(rows,)`, or continuous ones in standard units."""
        if isinstance(self._actions, gym.spaces.Discrete):
            return actions - self._actions.start
        centred = actions.reshape(len(actions), -1) - self.weights.action_mean
        return (centred / self.weights.action_std).astype(np.float32)

    @property
    def bounds(self) -> Array:
        """`(2, outputs)` the `targets` of the lowest and the highest continuous action."""
        assert isinstance(self._actions, gym.spaces.Box)
        return self.targets(np.stack([self._actions.low, self._actions.high]))

    def chain(self, trajectories: Sequence[Trajectory]) -> tuple[Chain, float]:
        """The factors for labelling episodes, and the logarithm of what `fit` was divided by.

        An episode that terminates is evidence that its last option has ended.
        """
        weights, lengths = self.weights, np.array([len(one) for one in trajectories])
        features = self.features(np.concatenate([one.obs for one in trajectories]))
        last = np.cumsum(lengths) - 1
        rows = np.arange(last[-1] + 1) + np.repeat(np.arange(len(lengths)), lengths)
        outputs = weights.outputs(features).astype(np.float64)
        own = outputs[:, rows, :-1]
        targets = self.targets(np.concatenate([one.acts for one in trajectories]))
        if isinstance(self._actions, gym.spaces.Discrete):
            log_fit = log_softmax(own, axis=2)[:, np.arange(len(rows)), targets]
        else:
            errors = (targets - own) / np.exp(weights.log_std)
            log_fit = -(errors**2 / 2 + weights.log_std + math.log(2 * math.pi) / 2).sum(axis=2)
        stop = expit(outputs[:, rows + 1, -1].T).clip(_LEAST, 1 - _LEAST)
        stay, most = 1 - stop, log_fit.max(axis=0)
        stay[last], stop[last[[not one.terminal for one in trajectories]]] = 0.0, 1.0
        start = softmax(features[rows] @ weights.start + weights.start_bias, axis=1)
        fit = np.exp(log_fit - most).T
        return Chain(fit.clip(_LEAST), start.clip(_LEAST), stop, stay), float(most.sum())

    def end_chances(self, obs: Array) -> Array:
        """`(options, rows)` each learned option's chance to end on reaching each of `obs`."""
        own = expit(self.weights.outputs(self.features(obs))[..., -1])
        return np.where(self.may_run(obs).T[: len(own)], own, 1.0)


def flat_features(space: gym.Space[Any], obs: Array) -> Array:
    """Observations as `(rows, features)`. Those of a Discrete space become one-hot."""
    if isinstance(space, gym.spaces.Discrete):
        return (obs[:, None] == space.start + np.arange(space.n)).astype(np.float32)
    return np.asarray(obs, np.float32).reshape(len(obs), -1)


def layer_sizes(observations: gym.Space[Any], actions: gym.Space[Any]) -> tuple[int, int]:
    """The number of features, and of outputs for the action. Other spaces raise `InputError`."""
    if is_image(observations):
        raise InputError("latent options cannot read images; observe a vector, or use a vocabulary")
    is_box = isinstance(actions, gym.spaces.Box) and not isinstance(actions, TreeBox | OneHot)
    if not isinstance(actions, gym.spaces.Discrete) and not (is_box and actions.dtype.kind == "f"):  # type: ignore[union-attr]
        raise InputError(f"latent options need Discrete actions or a Box of floats, got {actions}")
    features, outputs = (
        int(one.n) if isinstance(one, gym.spaces.Discrete) else math.prod(one.shape or ())
        for one in (observations, actions)
    )
    return features, outputs
