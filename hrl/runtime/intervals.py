"""The formulas of 95% confidence intervals: for sums of estimates, for means and for rates."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from hrl.runtime.arrays import Array

Interval = tuple[float, float]

_TAIL = 0.025


class Spread(NamedTuple):
    """An estimate's squared standard error, and the degrees of freedom with which it is known."""

    variance: float
    freedom: float

    @classmethod
    def of_mean(cls, values: Array) -> "Spread":
        """That of the mean of two or more independent `values`, `(samples,)`."""
        return cls(float(np.var(values, ddof=1)) / len(values), len(values) - 1)


def half_width(*parts: Spread) -> float:
    """Half the width of the 95% t interval of a sum of independent estimates.

        half width = t(df) √Σ vᵢ,   df = (Σ wᵢ)² / Σ (wᵢ² / dfᵢ),   wᵢ = t(dfᵢ)² vᵢ

    For one part this is Student's interval. df is that of Welch and Satterthwaite (Welch 1947),
    whose weights are vᵢ alone. Those trust a variance from two or three samples that has come out
    small by chance, and then cover as little as 87%. So here each part weighs as much as its own
    interval is wide.
    """
    variances, freedoms = np.array(parts, float).reshape(-1, 2).T
    if not variances.sum():
        return 0.0
    weights = stdtrit(freedoms, 1 - _TAIL) ** 2 * variances / variances.sum()
    freedom = weights.sum() ** 2 / (weights**2 / freedoms).sum()
    return float(stdtrit(freedom, 1 - _TAIL) * math.sqrt(variances.sum()))


def mean_interval(values: Array) -> Interval:
    """The 95% interval of the mean of two or more independent `values`, `(samples,)`.

    It is Student's, lengthened towards a long tail by the first term of the Cornish-Fisher
    expansion, skewness · (2 t² + 1) / (6 √n) standard errors with t = 1.96 (Johnson 1978).
    """
    mean, spread = float(np.mean(values)), Spread.of_mean(values)
    if not spread.variance:
        return mean, mean
    skewness = np.mean((values - mean) ** 3) / np.var(values) ** 1.5
    lean = float(skewness) * (2 * 1.96**2 + 1) / 6 * math.sqrt(spread.variance / len(values))
    reach = half_width(spread)
    return mean - reach + min(lean, 0.0), mean + reach + max(lean, 0.0)


def rate_interval(rate: float, trials: float) -> Interval:
    """The exact 95% interval of a share of independent trials (Clopper and Pearson 1934).

    It also holds for few events or none: 0 of n gives 0 to about 3.7 / n.
    """
    events, others = rate * trials, (1 - rate) * trials
    low = betaincinv(events, others + 1, _TAIL) if events > 0 else 0.0
    high = betaincinv(events + 1, others, 1 - _TAIL) if others > 0 else 1.0
    return float(low), float(high)
