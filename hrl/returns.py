"""Returns and advantages of options, as pure functions."""

import numpy as np

from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges, successors
from hrl.runtime.compiling import kernel

__all__ = ["advantages", "discounts", "option_returns"]


def option_returns(tick_rewards: Array, durations: Array, gamma: float) -> Array:
    """Σ γᵏ rₖ over the ticks of each option, which stand one option after another."""
    if len(durations) == 1:  # a single env asks at every step
        return np.add.reduceat(tick_rewards * gamma ** np.arange(len(tick_rewards)), [0])
    elapsed = index_ranges(np.zeros_like(durations), durations)
    powers = gamma ** np.arange(durations.max())
    return np.add.reduceat(tick_rewards * powers[elapsed], np.flatnonzero(elapsed == 0))


def discounts(durations: Array, terminated: Array, gamma: float) -> Array:
    """The weight of what follows each option: γ^τ, or 0 where it terminated the episode."""
    return np.where(terminated, 0.0, gamma**durations)


def advantages(
    *,
    rewards: Array,
    discounts: Array,
    values: Array,
    next_values: Array,
    streams: Array,
    ended: Array,
    gae_lambda: float,
) -> Array:
    """Generalised advantage estimates along streams, which may interleave and differ in length.

    `next_values` are those of each decision's own next observation, so a truncated episode and
    a stream's last record bootstrap, and nothing flows back across an `ended` episode. λ applies
    once a decision.
    """
    result = np.asarray(rewards + discounts * next_values - values, np.float64)
    following = np.where(ended, -1, successors(streams))
    _accumulate(result, following, np.asarray(discounts * gae_lambda, np.float64))
    return result


@kernel
def _accumulate(errors: Array, following: Array, weights: Array) -> None:
    for index in range(len(errors) - 1, -1, -1):
        if following[index] >= 0:
            errors[index] += weights[index] * errors[following[index]]
