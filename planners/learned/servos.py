"""`fit_servos`: latent options that are sparse linear feedback laws.

In a few episodes of a precise task, a network finds many features that predict the expert's action
and are not its cause. It then misses by a centimetre. So here each entry of an action is linear in
a few features, and reads none that another entry moves. The fit is expectation-maximisation with
an M step in closed form. It begins with twice as many options, and drops those that are missed
least. An option then runs for as long as it is within its initiation set.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from hrl.protocols import Array
from hrl.transitions import Trajectory, Transitions
from planners.learned.initiation import grow_forest
from planners.learned.networks import Networks, flat_features
from planners.learned.posterior import Posterior, posterior

_FIRST_ITERATIONS, _LAST_ITERATIONS = 8, 18  # before and after options are dropped
_END_CHANCE = 0.05
_STATE_WEIGHT = 0.5  # beside the action, in the clusters that give the first labels
_LEAST_GAIN = 0.1  # the share of the squared error that another feature must remove
_LEAST_STD, _PRIOR_VARIANCE, _RIDGE = 0.03, 0.2, 1e-4  # in the standard units of the action
_BEYOND_WEIGHT = 0.001  # of a tick at which both the expert and the law are at a bound
_MOVES = 0.1  # the least correlation of an entry with the changes of a feature that it moves
_NO_BOUND = 100.0


def fit_servos(
    blank: Networks, episodes: Sequence[Trajectory], size: int, most: int, seed: int
) -> Networks:
    """Make one fit.

    Args:
        blank: any options with the spaces and the units of the episodes.
        episodes: the experts'.
        size: how many options to find.
        most: how many features an entry of an action may read.
        seed: that of the first labels.
    """
    from sklearn.cluster import KMeans  # it is slow to import

    ticks = Transitions.concatenate([one.transitions() for one in episodes])
    features, targets = blank.features(ticks.obs), blank.targets(ticks.acts)
    readable = _readable(blank.features(ticks.next_obs) - features, targets)
    offsets = abs(flat_features(blank.observations, ticks.obs)) * blank.weights.scale
    actions = abs(ticks.acts.reshape(targets.shape)) / blank.weights.action_std
    points = np.hstack([actions, _STATE_WEIGHT * offsets])  # one servo goes left or right
    count = min(2 * size, len(np.unique(points, axis=0)))
    labels = KMeans(count, n_init=1, random_state=seed).fit_predict(points)
    runs = np.eye(max(count, size))[labels].T + 1e-9
    inputs = np.hstack([features, np.ones((len(features), 1))])
    bounds = blank.bounds.clip(-_NO_BOUND, _NO_BOUND)
    side = np.isclose(targets, bounds[1], atol=1e-3) * 1 - np.isclose(targets, bounds[0], atol=1e-3)
    laws = np.zeros((len(runs), inputs.shape[1], targets.shape[1]))
    for done in range(_FIRST_ITERATIONS + size + _LAST_ITERATIONS):
        for entry, own in [*enumerate(readable)] * 2:  # which ticks count depends on the law
            is_beyond = (laws[..., entry] @ inputs.T - targets[:, entry]) * side[:, entry] > 0
            weights = runs * np.where(is_beyond, _BEYOND_WEIGHT, 1.0)
            laws[:, own, entry] = sparse_regression(
                inputs[:, own], targets[:, entry], weights, most
            )
        errors = ((inputs @ laws).clip(*bounds) - targets) ** 2
        variance = (runs[:, None] @ errors + _PRIOR_VARIANCE) / (runs.sum(1)[:, None, None] + 1)
        options = _as_networks(blank, laws, variance + _LEAST_STD**2, bounds)
        if done >= _FIRST_ITERATIONS and len(laws) > size:
            fit = options.chain(episodes)[0].fit
            missed = -np.log(fit @ (1 - np.eye(len(laws)))).sum(axis=0)
            kept = np.delete(np.arange(len(laws)), missed.argmin())
            laws, options = laws[kept], options.with_weights(options.weights.take(kept))
        runs = _labels(options, episodes).runs.T + 1e-9
    return options


def with_initiation_sets(options: Networks, episodes: Sequence[Trajectory], seed: int) -> Networks:
    """The same options, each confined to where the experts would run it."""
    obs = np.concatenate([one.obs[:-1] for one in episodes])
    runs, features = _labels(options, episodes).runs, flat_features(options.observations, obs)
    forest = grow_forest(features, runs.argmax(axis=1), runs.shape[1], seed)
    return options.with_weights(options.weights._replace(**forest))


def sparse_regression(inputs: Array, targets: Array, weights: Array, most: int) -> Array:
    """Weighted least squares on a few inputs, which are chosen one by one.

    Args:
        inputs: `(rows, inputs)`. The last is a constant, and is always used.
        targets: `(rows,)`.
        weights: `(fits, rows)`.
        most: how many more inputs a fit may use.

    Returns:
        `(fits, inputs)` the coefficients.
    """
    columns, fits = np.column_stack([inputs, targets]), np.arange(len(weights))
    shares = weights / weights.sum(axis=1, keepdims=True)
    moments = (shares[:, None] * columns.T) @ columns
    others = np.arange(inputs.shape[1] - 1)
    moments[:, others, others] += _RIDGE
    left, is_used = moments.copy(), np.zeros((len(fits), inputs.shape[1]), bool)
    best, goes_on = np.full(len(fits), len(others)), np.ones(len(fits), bool)
    for _ in range(most + 1):
        is_used[fits, best] |= goes_on
        column = left[fits, :, best]  # take what it explains out of all the others
        left -= column[:, :, None] * column[:, None] / column[fits, best, None, None].clip(1e-9)
        gains = left[:, -1, :-1] ** 2 / left.diagonal(0, 1, 2)[:, :-1].clip(1e-9) * ~is_used
        best = gains.argmax(axis=1)
        goes_on &= gains[fits, best] > _LEAST_GAIN * (left[:, -1, -1] + _RIDGE)
    both = is_used[:, :, None] & is_used[:, None]
    system = np.where(both, moments[:, :-1, :-1], np.eye(inputs.shape[1]))
    return np.linalg.solve(system, moments[:, :-1, -1:] * is_used[..., None])[..., 0]


def _readable(changes: Array, targets: Array) -> Array:
    """`(entries, features + 1)` what each entry may read: what it moves most, or none moves."""
    centred = (changes - changes.mean(axis=0)) / changes.std(axis=0).clip(1e-6)
    effects = abs(np.linalg.lstsq(targets - targets.mean(axis=0), centred, rcond=None)[0])
    is_open = (effects == effects.max(axis=0)) | (effects.max(axis=0) < _MOVES)
    return np.pad(is_open, ((0, 0), (0, 1)), constant_values=True)


def _as_networks(blank: Networks, laws: Array, variance: Array, bounds: Array) -> Networks:
    """Two hidden units give each entry: clip(u, low, high) = low + (u − low)⁺ − (u − high)⁺."""
    options, _, entries = laws.shape
    head = np.vstack([np.eye(entries, entries + 1), -np.eye(entries, entries + 1)])
    floats = {
        "hidden": np.tile(laws[:, :-1], 2),
        "hidden_bias": np.tile(laws[:, -1:], 2) - bounds.ravel(),
        "head": np.tile(head, (options, 1, 1)),
        "head_bias": np.tile(np.append(bounds[0], logit(_END_CHANCE)), (options, 1, 1)),
        "start": np.zeros((laws.shape[1] - 1, options)),
        "start_bias": np.zeros(options),
        "log_std": np.log(variance) / 2,
    }
    arrays = {name: one.astype(np.float32) for name, one in floats.items()}
    return blank.with_weights(blank.weights._replace(**arrays, longest=np.ones(options, int)))


def _labels(options: Networks, episodes: Sequence[Trajectory]) -> Posterior:
    return posterior(options.chain(episodes)[0])
