"""Discounted returns and advantages of options, as pure functions.

An option that lasts τ ticks is one step of a semi-Markov decision process (Sutton, Precup and
Singh 1999). Its ticks' rewards are summed with discounts, and what follows it weighs γ^τ.
"""

import numpy as np

from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges, successors
from hrl.runtime.compiling import kernel

__all__ = ["advantages", "discounts", "option_returns"]


def option_returns(tick_rewards: Array, durations: Array, gamma: float) -> Array:
    """The reward of each option: R = Σₖ γᵏ rₖ over its ticks, k = 0 … τ − 1.

    Args:
        tick_rewards: (ticks,) rₖ, with the ticks of one option after those of the one before.
        durations: (decisions,) τ, in ticks. They add up to the length of `tick_rewards`.
        gamma: γ, the discount for one tick.

    Returns:
        (decisions,) R.
    """
    if len(durations) == 1:  # a single env asks at every step
        return np.add.reduceat(tick_rewards * gamma ** np.arange(len(tick_rewards)), [0])
    elapsed = index_ranges(np.zeros_like(durations), durations)
    powers = gamma ** np.arange(durations.max())
    return np.add.reduceat(tick_rewards * powers[elapsed], np.flatnonzero(elapsed == 0))


def discounts(durations: Array, terminated: Array, gamma: float) -> Array:
    """The weight of whatever follows each option: γ^τ, or 0 where it terminated the episode.

    Args:
        durations: (decisions,) τ, in ticks.
        terminated: (decisions,) whether the option ended in a terminal state.
        gamma: γ, the discount for one tick.

    Returns:
        (decisions,) the weights.
    """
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
    """Generalised advantage estimation (Schulman et al. 2016), for options of any duration.

        δₜ = Rₜ + dₜ V(s′ₜ) − V(sₜ)
        Aₜ = δₜ + dₜ λ Aₜ₊₁

    Here t + 1 is the next decision of the same stream. Aₜ₊₁ counts as 0 at the end of an episode
    and after a stream's last record, so a truncated episode bootstraps from V(s′ₜ) alone.

    Args:
        rewards: (decisions,) R, from `option_returns`.
        discounts: (decisions,) d, from `discounts`.
        values: (decisions,) V(s), of the observation on which each decision was made.
        next_values: (decisions,) V(s′), of the observation after its last tick, before any reset.
        streams: (decisions,) the env's row or the agent that made each. Streams may interleave
            and differ in length, but each is in the order of time.
        ended: (decisions,) whether it ended its episode, by termination or by truncation.
        gae_lambda: λ. It applies once a decision, and not once a tick.

    Returns:
        (decisions,) A.
    """
    result = np.asarray(rewards + discounts * next_values - values, np.float64)
    following = np.where(ended, -1, successors(streams))
    _accumulate(result, following, np.asarray(discounts * gae_lambda, np.float64))
    return result


@kernel
def _accumulate(errors: Array, following: Array, weights: Array) -> None:
    """Turn δ into A in place, from the last record to the first."""
    for index in range(len(errors) - 1, -1, -1):
        if following[index] >= 0:
            errors[index] += weights[index] * errors[following[index]]
