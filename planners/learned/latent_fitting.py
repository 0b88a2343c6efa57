"""`fit_latent`: expectation-maximisation over the unknown options of some demonstrations.

The E step is the forward-backward pass. The M step takes gradient steps on the expected log
likelihood, as in Fox et al. (2017) and Jing et al. (2021).

From random labels it mostly gets stuck with two skills in one option. So a fit begins with twice as
many options as are wanted, and in its middle third drops those that are missed least, one by one.
An option also cannot take over ticks whose actions it has never learned. So a second stage, of two
thirds as many iterations, forgives a wrong action at first.

Likelihood alone often ends in one of two collapses:

- The options become single actions, and change at every tick. So each ending has a cost, which
  sets in during that middle third.
- One option does everything. So one that runs too seldom gets a bonus for each tick, which grows
  until it has its share (posterior regularisation; Ganchev et al. 2010). If the options answer
  that by each doing everything, the fit starts again with networks of half the size.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.networks.threads import one_thread
from hrl.protocols import Array
from hrl.runtime.checks import check_count, check_range
from hrl.settings import takes
from hrl.settings.planners import LatentSettings
from hrl.transitions import Trajectory, some_episodes
from planners.learned.collapse import one_does_all
from planners.learned.latent import LatentOptions
from planners.learned.networks import TRAINED, Networks, Weights, flat_features, layer_sizes
from planners.learned.posterior import Posterior, posterior
from planners.learned.segments import segment
from planners.learned.servos import fit_servos, with_initiation_sets

_STEPS, _BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 20, 256, 0.02, 0.05  # of an M step
_TICKS_PER_PASS = 5000  # an E step takes random episodes with about so many
_JUDGED_TICKS = 50_000  # on which the fits are compared
_FIRST_TICKS = 5  # the first labels change after so many
_FIRST_LEANING = 0.5  # of an untrained option to some actions, so that the options differ
_LEAST_LOG_STD = -2.0  # or an option would fit a standstill with no end of likelihood
_LENIENCE = 0.1  # is added to each action's chance, of which the best option's counts as 1
_MOST_BONUS, _BONUS_STEP = 2.0, 0.5
_LEAST_UNITS = 2
_SPARE_LENGTH = 1.5  # of the 99th percentile of an option's lengths


@takes(LatentSettings)
def fit_latent(
    demonstrations: Demonstrations,
    size: int = LatentSettings.size,
    *,
    seed: int = 0,
    **settings: Any,
) -> LatentOptions:
    """Find closed-loop options that explain some demonstrations.

    Args:
        demonstrations: the experts' episodes.
        seed: that of the weights and the batches.
        **settings: those of `LatentSettings`.

    Raises:
        InputError: for images, and for actions that are neither Discrete nor a Box.
    """
    given = LatentSettings(size=size, **settings)
    for name in "size", "hidden", "iterations", "restarts", "max_ticks":
        check_count(name, getattr(given, name))
    check_count("servo_features", given.servo_features, least=0)
    demonstrations.check_has_actions("finding options")
    check_range("switch_cost", given.switch_cost, 0, 20)
    check_range("least_share", given.least_share, 0, 1)
    spaces = demonstrations.observation_space, demonstrations.action_space
    episodes = demonstrations.trajectories
    layer_sizes(*spaces)
    if (ticks := sum(map(len, episodes))) < size or max(map(len, episodes)) == 1:
        raise InputError(
            f"{len(episodes)} episodes of {ticks} ticks are too few for {size} options"
        )
    if given.keep_actions and not isinstance(spaces[1], gym.spaces.Discrete):
        raise InputError(f"keep_actions needs Discrete actions, got {spaces[1]}")
    if given.servo_features and isinstance(spaces[1], gym.spaces.Discrete):
        raise InputError(f"servo_features needs continuous actions, got {spaces[1]}")
    rng = np.random.default_rng(seed)
    judged = some_episodes(episodes, _JUDGED_TICKS, rng)
    with one_thread(), threadpool_limits(1):  # the products are too small to share
        find = _best_servos if given.servo_features else _best_networks
        best = find(demonstrations, judged, given, rng)
    if size > 1 and _one_does_all(best, judged):
        warnings.warn("one of the options does nearly all that the experts do", stacklevel=2)
    unlimited = LatentOptions(
        *spaces, best.weights._replace(longest=np.full(size, given.max_ticks))
    )
    kept = np.arange(spaces[1].n) + spaces[1].start if given.keep_actions else best.weights.actions  # type: ignore[attr-defined]
    limits = _longest(unlimited, judged).clip(1, given.max_ticks)
    return LatentOptions(*spaces, best.weights._replace(longest=limits, actions=kept))


def _best_networks(
    shown: Demonstrations,
    judged: Sequence[Trajectory],
    given: LatentSettings,
    rng: np.random.Generator,
) -> Networks:
    fits, hidden, size = list[Networks](), given.hidden, given.size
    spaces = shown.observation_space, shown.action_space
    while len(fits) < given.restarts:
        fit = _Fit(spaces, _first_weights(shown, 2 * size, hidden, rng), rng)
        fit.run(shown.trajectories, size, given.iterations, given.switch_cost, given.least_share)
        if not fits and size > 1 and hidden > _LEAST_UNITS and _one_does_all(fit.options, judged):
            hidden = max(hidden // 2, _LEAST_UNITS)
        else:
            fits.append(fit.options)
    return max(fits, key=lambda fit: _expect(fit, judged, given.switch_cost).log_weight)


def _best_servos(
    shown: Demonstrations,
    judged: Sequence[Trajectory],
    given: LatentSettings,
    rng: np.random.Generator,
) -> Networks:
    blank = Networks(shown.observation_space, shown.action_space, _first_weights(shown, 1, 1, rng))
    fits = []
    for seed in rng.integers(2**31, size=given.restarts).tolist():
        some = some_episodes(shown.trajectories, _TICKS_PER_PASS, rng)
        fits.append(fit_servos(blank, some, given.size, given.servo_features, seed))
    best = max(fits, key=lambda fit: _expect(fit, judged).log_weight)
    return with_initiation_sets(best, judged, int(rng.integers(2**31)))


@takes(LatentSettings)
def untrained_latent(
    episodes: Demonstrations, size: int = LatentSettings.size, *, seed: int = 0, **settings: Any
) -> LatentOptions:
    """Make options that act at random, for `OptionCritic` to train from nothing.

    Args:
        episodes: any, such as those of a random policy. They set the scale of the observations
            and of continuous actions.
        seed: that of the weights.
        **settings: `hidden` and `max_ticks` of `LatentSettings`. The others are for fitting.
    """
    given, rng = LatentSettings(size=size, **settings), np.random.default_rng(seed)
    for name in "size", "hidden", "max_ticks":
        check_count(name, getattr(given, name))
    spaces = episodes.observation_space, episodes.action_space
    weights = _first_weights(episodes, size, given.hidden, rng)
    weights.scale[weights.scale == 0] = 1.0  # it may yet vary
    if isinstance(spaces[0], gym.spaces.Discrete):
        weights.mean[:], weights.scale[:] = 0.0, 1.0  # so that all states share the biases
    weights.head_bias[..., -1] = -math.log(_FIRST_TICKS - 1)
    weights.head_bias[..., :-1] = rng.normal(0, _FIRST_LEANING, weights.head_bias[..., :-1].shape)
    longest = np.full(size, given.max_ticks)
    return LatentOptions(*spaces, weights._replace(longest=longest)).sampled()


class _Fit:
    """One fit, from some first weights. Its tensors share their memory with those of `options`."""

    _bonus: Array  # of each option, for each tick that it runs
    _optimizer: torch.optim.Optimizer

    def __init__(self, spaces: tuple[Any, Any], weights: Weights, rng: np.random.Generator) -> None:
        self._spaces, self._rng = spaces, rng
        self._go_on_with(weights)

    def run(
        self,
        episodes: Sequence[Trajectory],
        size: int,
        iterations: int,
        switch_cost: float,
        least_share: float,
    ) -> None:
        for done in range(iterations):
            some = some_episodes(episodes, _TICKS_PER_PASS, self._rng)
            settled = np.clip(3 * (done + 1) / iterations - 1, 0, 1)
            while len(self._bonus) > size + round(size * (1 - settled)):
                self._drop_one(some)
            count = len(self._bonus)
            if done:
                labels = _expect(self.options, some, settled * switch_cost, self._bonus)
            else:
                labels = _random_labels(sum(map(len, some)), count, self._rng)
            self._learn(some, labels, least_share, 1 - done / iterations)
        for left in np.linspace(1, 0, 2 * iterations // 3, endpoint=False):
            some, lenience = (
                some_episodes(episodes, _TICKS_PER_PASS, self._rng),
                max(1.5 * left - 0.5, 0),
            )
            labels = _expect(self.options, some, switch_cost, self._bonus, _LENIENCE * lenience)
            self._learn(some, labels, least_share, left)

    def _learn(
        self, episodes: Sequence[Trajectory], labels: Posterior, least_share: float, left: float
    ) -> None:
        """Renew the bonuses, and take an M step. `left` is the share of the stage that remains."""
        wanted = least_share / len(self._bonus)
        lacking = np.log((wanted + 1e-9) / (labels.runs.mean(axis=0) + 1e-9))
        self._bonus = (self._bonus + _BONUS_STEP * lacking.clip(-1, 1)).clip(0, _MOST_BONUS)
        self._optimizer.param_groups[0]["lr"] = _LEARNING_RATE * left
        self._maximise(episodes, labels)

    def _go_on_with(self, weights: Weights) -> None:
        self.options = Networks(*self._spaces, weights)
        self._bonus = np.zeros(len(weights.head))
        self._tensors = as_tensors(weights)
        own = [getattr(self._tensors, name).requires_grad_() for name in TRAINED]
        self._optimizer = torch.optim.AdamW(own, weight_decay=_WEIGHT_DECAY, fused=True)

    def _drop_one(self, episodes: Sequence[Trajectory]) -> None:
        weights, numbers = self.options.weights, np.arange(len(self._bonus))
        fewer = [Networks(*self._spaces, weights.take(np.delete(numbers, k))) for k in numbers]
        self._go_on_with(max(fewer, key=lambda one: _expect(one, episodes).log_weight).weights)

    def _maximise(self, episodes: Sequence[Trajectory], labels: Posterior) -> None:
        known = [np.arange(len(one)) + 1 - one.terminal < len(one) for one in episodes]
        columns = (
            self.options.features(np.concatenate([one.obs[:-1] for one in episodes])),
            self.options.features(np.concatenate([one.obs[1:] for one in episodes])),
            self.options.targets(np.concatenate([one.acts for one in episodes])),
            np.concatenate(known),
            *(one.astype(np.float32) for one in labels[:3]),
        )
        for rows in self._rng.integers(len(labels.runs), size=(_STEPS, _BATCH_SIZE)):
            self._optimizer.zero_grad()
            self._loss(*(torch.from_numpy(column[rows]) for column in columns)).backward()
            self._optimizer.step()
            np.maximum(log_std := self.options.weights.log_std, _LEAST_LOG_STD, out=log_std)

    def _loss(
        self, now: Tensor, then: Tensor, targets: Tensor, end_is_known: Tensor, *labels: Tensor
    ) -> Tensor:
        """Minus the expected log likelihood of a tick's action, ending and beginning."""
        weights, (runs, begins, ends) = self._tensors, (one.T for one in labels)
        outputs = weights.outputs(torch.cat([now, then]))
        own, stop = outputs[:, : len(now), :-1], outputs[:, len(now) :, -1]
        if targets.ndim == 1:
            misfit = -own.log_softmax(dim=2)[:, torch.arange(len(now)), targets.long()]
        else:
            misfit = (((targets - own) / weights.log_std.exp()) ** 2 / 2 + weights.log_std).sum(2)
        stops = (ends / runs.clamp(min=1e-12)).clamp(max=1)
        ending = binary_cross_entropy_with_logits(stop, stops, reduction="none") * end_is_known
        beginning = -(now @ weights.start + weights.start_bias).log_softmax(dim=1).T
        return (runs * (misfit + ending) + begins * beginning).sum() / len(now)


def as_tensors(weights: Weights) -> Weights:
    """The weights with tensors in place of those that are `TRAINED`, on the same memory."""
    return weights._replace(**{name: torch.from_numpy(getattr(weights, name)) for name in TRAINED})


def _expect(
    options: Networks,
    episodes: Sequence[Trajectory],
    switch_cost: float = 0.0,
    bonus: Array | float = 0.0,
    lenience: float = 0.0,
) -> Posterior:
    chain, log_scale = options.chain(episodes)
    stop = chain.stop * math.exp(-switch_cost)
    found = posterior(chain._replace(fit=(chain.fit + lenience) * np.exp(bonus), stop=stop))
    return found._replace(log_weight=found.log_weight + log_scale)


def _one_does_all(options: Networks, episodes: Sequence[Trajectory]) -> bool:
    obs = np.concatenate([one.obs[:-1] for one in episodes])
    return one_does_all(options, obs, _expect(options, episodes).runs.argmax(axis=1))


def _random_labels(ticks: int, options: int, rng: np.random.Generator) -> Posterior:
    runs = rng.dirichlet(np.ones(options), ticks)[np.arange(ticks) // _FIRST_TICKS]
    return Posterior(runs, runs / _FIRST_TICKS, runs / _FIRST_TICKS, 0.0)


def _first_weights(
    shown: Demonstrations, size: int, hidden: int, rng: np.random.Generator
) -> Weights:
    inputs, outputs = layer_sizes(shown.observation_space, shown.action_space)
    ends = [one.obs[-1:] for one in shown.trajectories]
    obs = flat_features(shown.observation_space, np.concatenate([shown.transitions.obs, *ends]))
    std, actions = obs.std(axis=0, dtype=float), np.zeros((1, outputs))
    if not isinstance(shown.action_space, gym.spaces.Discrete):
        actions = shown.transitions.acts.reshape(-1, outputs).astype(float)
    floats = {
        "mean": obs.mean(axis=0, dtype=float),
        "scale": (std > 1e-6) / std.clip(1e-6),
        "hidden": rng.normal(0, inputs**-0.5, (size, inputs, hidden)),
        "hidden_bias": np.zeros((size, 1, hidden)),
        "head": np.zeros((size, hidden, outputs + 1)),
        "head_bias": np.zeros((size, 1, outputs + 1)),
        "start": np.zeros((inputs, size)),
        "start_bias": np.zeros(size),
        "log_std": np.zeros((size, 1, outputs)),
        "action_mean": actions.mean(axis=0),
        "action_std": actions.std(axis=0).clip(1e-6),
    }
    arrays = {name: one.astype(np.float32) for name, one in floats.items()}
    return Weights(**arrays, longest=np.ones(size, int), actions=np.zeros(0, int))


def _longest(options: LatentOptions, episodes: Sequence[Trajectory]) -> Array:
    """How long each option may run, judged by how long it does for the experts."""
    _, numbers, ticks = map(
        np.concatenate, zip(*(segment(options, one) for one in episodes), strict=True)
    )
    own = [ticks[numbers == number] for number in range(len(options.option_names))]
    return np.ceil(
        [_SPARE_LENGTH * np.percentile(one, 99) if len(one) else 1 for one in own]
    ).astype(int)
