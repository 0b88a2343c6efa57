"""Bootstrap confidence intervals that resample whole episodes."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array
from hrl.runtime.checks import check_count
from hrl.runtime.intervals import Spread, half_width, rate_interval


def bootstrap_interval(
    statistic: Callable[..., float],
    *groups: Sequence[Any] | Array,
    resamples: int = 200,
    seed: int = 0,
    bounds: tuple[float, float] | None = None,
) -> tuple[float, float]:
    """The 95% t interval of a statistic, with a bootstrap's error (Efron and Tibshirani 1993).

    The samples of one episode resemble one another, so whole episodes are drawn with
    replacement. One group is drawn at a time, which shows what each adds to the error. So a
    group of few episodes widens the interval by as much as it leaves unknown.

    Args:
        statistic: a function of one array for each group, which holds the samples of the drawn
            episodes, joined.
        *groups: for example the expert's episodes and the policy's. Each has an entry for each
            episode: a number, or an array with a row for each of the episode's samples.
        resamples: how often to draw, in all groups together.
        seed: the seed of the draws.
        bounds: the least and the most that the statistic can be. Near one of them its error is
            skewed, and few episodes may not show it at all. The interval allows for both.

    Returns:
        The lower and the upper end. They are NaN if the statistic is not defined, or if a group
        has just one episode, which says nothing of how episodes differ.
    """
    check_count("resamples", resamples)
    if not all(len(group) for group in groups):
        raise InputError("expected at least one episode in each group, got none")
    rng, fewest = np.random.default_rng(seed), min(map(len, groups))
    parts = [[np.atleast_1d(episode) for episode in group] for group in groups]
    whole = [np.concatenate(group) for group in parts]
    if fewest == 1 or math.isnan(value := float(statistic(*whole))):
        return math.nan, math.nan

    def spread(index: int) -> Spread:
        """The squared error is taken about the value, so that it includes any bias."""
        group, size = parts[index], len(parts[index])
        draws = rng.integers(size, size=(math.ceil(resamples / len(parts)), size))
        drawn = (np.concatenate([group[n] for n in numbers]) for numbers in draws)
        found = np.array([statistic(*whole[:index], one, *whole[index + 1 :]) for one in drawn])
        errors = found[~np.isnan(found)] - value
        return Spread(float(errors @ errors) / max(len(errors), 1) * size / (size - 1), size - 1)

    reach = half_width(*map(spread, range(len(parts))))
    if bounds is None:
        return value - reach, value + reach
    least, span = bounds[0], bounds[1] - bounds[0]
    low, high = _share_interval((value - least) / span, reach / span, fewest)
    return least + span * low, least + span * high


def _share_interval(share: float, reach: float, episodes: int) -> tuple[float, float]:
    """Covers `share` ± `reach`, and the interval of a rate that is known as precisely.

    That rate has the effective number of trials of Korn and Graubard (1998). Where the resamples
    all agree, each episode counts as a trial.
    """
    share = min(max(share, 0.0), 1.0)
    is_spread = reach > 0 and 0 < share < 1
    trials = share * (1 - share) * (1.96 / reach) ** 2 if is_spread else episodes
    low, high = rate_interval(share, max(trials, episodes))
    return max(min(low, share - reach), 0.0), min(max(high, share + reach), 1.0)
