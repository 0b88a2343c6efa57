"""`episode_returns`: the returns of stored demonstrations, as an env would have measured them."""

import math
from collections.abc import Sequence

import numpy as np

from hrl.demonstrations.stored import StoredTrajectory
from hrl.demonstrations.time_limits import may_be_time_limit, usual_limit
from hrl.protocols import Array


def episode_returns(
    stored: Sequence[StoredTrajectory], time_limit: int | None = None, max_ticks: float = math.inf
) -> list[float]:
    """The return of each whole episode, over the ticks for which it would run in the env.

    An episode that was cut off before the time limit is unfinished, and has no return. If that is
    so for all that were cut off, bar the last, they were recorded under a shorter limit. There is
    no return at all then, since the episodes that did end are no fair sample.

    Args:
        stored: the trajectories, as they were read.
        time_limit: the ticks after which the env cuts an episode off, if that is known.
        max_ticks: a further limit, under which the episodes that these are compared with run.
    """
    if time_limit and _may_hide_a_shorter_limit(stored, time_limit):
        return []
    paid = [(_rewards(one), one.terminal) for one in stored if one.rewards is not None]
    cut_off = np.array([len(rewards) for rewards, terminated in paid if not terminated], int)
    horizon = min(time_limit or math.inf, max_ticks)
    needed = min(time_limit or usual_limit(cut_off), max_ticks)
    if len(cut_off) and cut_off.max() < needed and not all(ended for _, ended in paid[:-1]):
        return []
    returns = [
        float(rewards[: int(min(horizon, len(rewards)))].sum())
        for rewards, terminated in paid
        if terminated or len(rewards) >= needed
    ]
    return [one for one in returns if math.isfinite(one)]


def _may_hide_a_shorter_limit(stored: Sequence[StoredTrajectory], time_limit: int) -> bool:
    lengths = [len(one.acts) for one in stored]
    unexplained = [len(one.acts) for one in stored if one.may_be_cut_off]
    return max(lengths) < time_limit and may_be_time_limit(unexplained, lengths, time_limit)


def _rewards(one: StoredTrajectory) -> Array:
    return np.append(
        np.asarray(one.rewards, float), [] if one.last_reward is None else one.last_reward
    )
