"""Measures on the returns of whole episodes: which behaviour does a reward prefer?"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_range


def discounted_return(rewards: Array, gamma: float, ticks: Array | None = None) -> float:
    """The discounted return of one episode, Σₖ γ^tₖ rₖ.

    Args:
        rewards: `(steps,)` the rewards rₖ.
        gamma: the discount γ for one tick.
        ticks: `(steps,)` the tick tₖ at which each reward is paid. By default 0, 1, 2 and so on.

    Returns:
        The return.
    """
    check_range("gamma", gamma, 0, 1)
    ticks = np.arange(len(rewards)) if ticks is None else ticks
    return float(np.asarray(rewards) @ gamma**ticks)


def mean_return(rewards: Array, gamma: float, ticks: Array, length: int) -> float:
    """The mean, over an episode's ticks, of the discounted return from that tick on.

        Σₖ rₖ (1 + γ + … + γ^tₖ) / length

    Unlike the return from the start, it weighs the late parts of a long episode too. `rewards` are
    paid at `ticks`, both `(steps,)`, and `length` is the episode's number of ticks.
    """
    return float(rewards @ np.cumsum(gamma ** np.arange(length))[ticks]) / length


def ranking(*leads: Sequence[float] | Array) -> float:
    """How reliably a reward puts the expert above the driver that it likes best of the worse ones.

    A network with random weights often puts the expert above one kind of driver, such as a noisy
    one. It seldom does so for all of several that err in different ways.

    Args:
        *leads: for each worse driver, `(episodes,)` by how much the expert earned more than it did
            from the same start.

    Returns:
        The lowest of the drivers' shares of leads above 0, where a tie counts one half.

    Raises:
        InputError: without a driver, or with one that has no episodes.
    """
    if not leads or not all(len(one) for one in leads):
        raise InputError("expected the leads over at least one driver, and one or more of each")
    return float(min(np.mean(np.sign(one) + 1) / 2 for one in leads))


def prefers_finishing(finishing: Sequence[float] | Array, *others: Sequence[float] | Array) -> bool:
    """Whether a reward pays more for finishing the task than for each way to fail.

    Args:
        finishing: `(episodes,)` the returns of episodes that finish.
        *others: for each way to fail, such as stalling or crashing, its returns `(episodes,)`.

    Returns:
        Whether the mean of `finishing` is above the mean of each of `others`.

    Raises:
        InputError: if `others` or any of the groups is empty.
    """
    if not others or not all(len(one) for one in (finishing, *others)):
        raise InputError("expected returns of finishing and of another way to end, got none")
    return all(np.mean(finishing) > np.mean(one) for one in others)


def spearman(a: Array, b: Array) -> float:
    """The correlation of the ranks. Ties share their mean rank. NaN if either array is constant."""
    return pearson(rankdata(a), rankdata(b))


def pearson(a: Array, b: Array) -> float:
    """The linear correlation. NaN, and no warning, if either array is constant."""
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else np.nan
