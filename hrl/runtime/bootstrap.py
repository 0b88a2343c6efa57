"""Bootstrap confidence intervals that resample whole episodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.runtime.arrays import Array
from hrl.runtime.checks import check_count


def bootstrap_interval(
    statistic: Callable[..., float],
    *groups: Sequence[Any] | Array,
    resamples: int = 200,
    seed: int = 0,
) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of a statistic (Efron and Tibshirani 1993).

    The samples of one episode resemble one another, so whole episodes are drawn with
    replacement, within each group.

    Args:
        statistic: a function of one array for each group, which holds the samples of the drawn
            episodes, joined.
        *groups: for example the expert's episodes and the policy's. Each has an entry for each
            episode: a number, or an array with a row for each of the episode's samples.
        resamples: how often to draw.
        seed: the seed of the draws.

    Returns:
        The lower and the upper end, or two NaNs if the statistic is never defined.
    """
    check_count("resamples", resamples)
    if not all(len(group) for group in groups):
        raise InputError("expected at least one episode in each group, got none")
    rng = np.random.default_rng(seed)
    parts = [[np.atleast_1d(episode) for episode in group] for group in groups]

    def drawn(group: list[Array]) -> Array:
        return np.concatenate([group[i] for i in rng.integers(len(group), size=len(group))])

    values = np.array([statistic(*map(drawn, parts)) for _ in range(resamples)])
    return central_interval(values)


def central_interval(values: Array) -> tuple[float, float]:
    """The 2.5th and the 97.5th percentile of the values that are not NaN."""
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)
