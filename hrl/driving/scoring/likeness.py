"""Measures of how much a driver is like the humans. None of them counts values in bins.

A measure of all episodes together is given as a share for each: the measure, plus how far that
episode pulls it up or down (its influence function). The mean of the shares is the measure, and it
varies as their mean does. So intervals and paired leads treat it as any other mean over episodes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import pdist

from hrl.driving.kinematics.traffic import TICK_S
from hrl.protocols import Array

LIKENESS_METRICS = ("told_apart", "accel_w1_mps2", "jerk_w1_mps3")
SAMPLED_METRICS = ("energy_score_10s_m", "min_ade_5s_m")
TICKS_IN_10_S = 100

_TICKS_IN_5_S = 50
_WINDOW_TICKS, _STRIDE_TICKS, _DIFFERENCE_TICKS = 30, 10, 2
_FOLDS = 2
_LEAST_VEHICLES = 50  # with fewer the trees learn too little, which would flatter any driver
_MOST_WINDOWS = 40_000  # of each side


def likeness(egos: Sequence[Array], humans: Sequence[Array]) -> dict[str, Array | None]:
    """The shares `(episodes,)` of the `LIKENESS_METRICS`, or None for one that is not defined.

    Args:
        egos: for each episode, the ego's speeds, `(ticks + 1,)` m/s.
        humans: those of the human whom it replaces. Their number of ticks may differ.
    """

    def distance(order: int) -> Array | None:
        sides = ([np.diff(one, order) / TICK_S**order for one in side] for side in (egos, humans))
        return pooled_distance(*sides)

    shares = told_apart(egos, humans), distance(1), distance(2)
    return dict(zip(LIKENESS_METRICS, shares, strict=True))


def pooled_distance(ours: Sequence[Array], theirs: Sequence[Array]) -> Array | None:
    """The shares of the Wasserstein-1 distance between two sides' values, all ticks pooled.

    That is the area between their distribution functions F and G, in the values' own unit. It
    equals the mean of φ over our values less that over theirs, where φ has the slope sign(G − F).

    Args:
        ours: for each episode, `(ticks,)` values.
        theirs: the same for its human.

    Returns:
        `(episodes,)`, or None if a side has no value.
    """
    episodes = [_episode_of_each(side) for side in (ours, theirs)]
    if not all(sizes := [len(one) for one in episodes]):
        return None
    values = np.concatenate([*ours, *theirs]).astype(float)
    order = np.argsort(values)
    ahead = np.cumsum(np.where(order < sizes[0], -sizes[1], sizes[0]))  # G − F, in whole numbers
    phi = np.zeros(len(values))
    phi[order[1:]] = np.cumsum(np.sign(ahead[:-1]) * np.diff(values[order]))
    sides = zip(np.split(phi, sizes[:1]), episodes, strict=True)
    first, second = (_shares_of_mean(*side, len(ours)) for side in sides)
    return first - second


def told_apart(egos: Sequence[Array], humans: Sequence[Array]) -> Array | None:
    """How well gradient-boosted trees tell 3 s of an ego's speeds from 3 s of a human's.

    The result is their balanced accuracy: 0.5 if they cannot, and 1 if they always can. The
    episodes are dealt into two halves, and each is judged by trees that were fitted to the other.
    So no window is judged by trees that know its vehicle, as an ego or as a human.

    Args:
        egos: for each episode, the ego's speeds, `(ticks + 1,)` m/s.
        humans: those of the human whom it replaces.

    Returns:
        Its shares `(episodes,)`, or None if fewer than 50 episodes of either side last 3 s.
    """
    sides = [[_windows(speeds) for speeds in side] for side in (egos, humans)]
    if any(sum(len(one) > 0 for one in side) < _LEAST_VEHICLES for side in sides):
        return None
    # Imported late, since it takes a second and small tests do without it.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    fold_of_episode = rng.permutation(len(egos)) % _FOLDS
    features, episodes = [], []
    for side in sides:
        kept = rng.permutation(sum(map(len, side)))[:_MOST_WINDOWS]
        features.append(np.concatenate(side)[kept])
        episodes.append(_episode_of_each(side)[kept])
    is_human = np.repeat([False, True], [len(one) for one in features])
    trees = HistGradientBoostingClassifier(
        class_weight="balanced", early_stopping=False, random_state=0
    )
    with threadpool_limits(1, "openmp"):  # its threads spin, and stall where a core is busy
        split = PredefinedSplit(fold_of_episode[np.concatenate(episodes)])
        guesses = cross_val_predict(trees, np.concatenate(features), is_human, cv=split)
    right = zip(np.split(guesses == is_human, [len(features[0])]), episodes, strict=True)
    return np.mean([_shares_of_mean(*side, len(egos)) for side in right], axis=0)


def _episode_of_each(parts: Sequence[Array]) -> Array:
    return np.repeat(np.arange(len(parts)), [len(one) for one in parts])


def _shares_of_mean(values: Array, episodes: Array, count: int) -> Array:
    """The shares `(count,)` of the mean of `values`, each of which belongs to one of `episodes`."""
    mean = values.mean()
    return mean + np.bincount(episodes, values - mean, count) * count / len(values)


def _windows(speeds: Array) -> Array:
    """`(windows, 30)`: of 3 s from each second on, the mean speed, accelerations and jerks."""
    if len(speeds) <= _WINDOW_TICKS:
        return np.empty((0, 2 * _WINDOW_TICKS // _DIFFERENCE_TICKS))
    # Whole cm/s, so that equal differences are equal to the last bit on both sides.
    rounded = np.round(np.asarray(speeds, float) * 100)
    windows = sliding_window_view(rounded, _WINDOW_TICKS + 1)[::_STRIDE_TICKS]
    accel = np.diff(windows[:, ::_DIFFERENCE_TICKS])
    return np.column_stack([windows.mean(axis=1), accel, np.diff(accel)])


def energy_score(samples: Array, truth: Array) -> float:
    """The energy score (Gneiting and Raftery, 2007) of a forecast that is given by samples.

        mean over k of ‖xₖ − y‖  −  ½ · mean over k ≠ l of ‖xₖ − xₗ‖

    It is least, in expectation, for samples from the truth's own distribution. So it rewards the
    right spread, where a mean distance rewards none.

    Args:
        samples: `(K, 2)` the places xₖ, in m. K is at least 2.
        truth: `(2,)` the place y, in m.
    """
    return float(np.linalg.norm(samples - truth, axis=1).mean() - pdist(samples).mean() / 2)


def average_displacement(ego: Array, human: Array) -> float | None:
    """The mean distance in m between the two over the first 5 s, or as long as the human lasts.

    An ego that has ended sooner stays where it ended. Both are places, `(ticks + 1, 2)` m. The
    result is None for a human who was seen only once.
    """
    ticks = np.arange(1, min(len(human), _TICKS_IN_5_S + 1))
    distances = np.linalg.norm(ego[np.minimum(ticks, len(ego) - 1)] - human[ticks], axis=1)
    return float(distances.mean()) if len(ticks) else None


def compare_samples(samples: Sequence[Array], human: Array) -> dict[str, float | None]:
    """The `SAMPLED_METRICS` of one ego. The energy score is None unless its human lasts 10 s.

    Args:
        samples: its places in each of K episodes, `(ticks + 1, 2)` m. One that has ended stays
            where it ended.
        human: the human's places, in the same form.
    """
    energy = None
    if len(human) > TICKS_IN_10_S:
        ends = np.array([one[min(len(one) - 1, TICKS_IN_10_S)] for one in samples])
        energy = energy_score(ends, human[TICKS_IN_10_S])
    errors = [error for one in samples if (error := average_displacement(one, human)) is not None]
    return dict(zip(SAMPLED_METRICS, (energy, min(errors, default=None)), strict=True))
