"""What a reward prefers, judged by the returns of whole episodes."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_range


def discounted_return(rewards: Array, gamma: float, ticks: Array | None = None) -> float:
    """One episode's return. `ticks` says when each reward falls; by default one a tick."""
    check_range("gamma", gamma, 0, 1)
    return float(
        np.asarray(rewards) @ gamma ** (np.arange(len(rewards)) if ticks is None else ticks)
    )


def ranking_spearman(*returns: Sequence[float] | Array) -> float:
    """The rank correlation between some policies' order, best first, and their mean returns.

    Each argument holds the returns of one policy's episodes. NaN if all means are equal.
    """
    if len(returns) < 2 or not all(len(one) for one in returns):
        raise InputError("expected the returns of at least two policies, and one or more of each")
    return spearman(-np.arange(len(returns)), np.array([np.mean(one) for one in returns]))


def prefers_finishing(finishing: Sequence[float] | Array, *others: Sequence[float] | Array) -> bool:
    """Whether episodes that finish have a higher mean return than each other kind of episode."""
    if not others or not all(len(one) for one in (finishing, *others)):
        raise InputError("expected returns of finishing and of another way to end, got none")
    return all(np.mean(finishing) > np.mean(one) for one in others)


def spearman(a: Array, b: Array) -> float:
    return pearson(rankdata(a), rankdata(b))


def pearson(a: Array, b: Array) -> float:
    """NaN where either is constant."""
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else np.nan
