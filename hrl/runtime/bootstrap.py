"""Uncertainty from resampling."""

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
    """The 95% percentile interval of `statistic(*groups)`, or NaNs where that is never defined.

    A group has an entry for each episode: a number, or an array with a row for each of its
    samples. An episode's samples resemble one another, so whole episodes are drawn, within each
    group. The statistic is given each group's rows joined.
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
    """Where the middle 95% of the values lie, NaNs apart."""
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)
