"""Naming the option that lies nearest to a stretch of an expert's ticks."""

from collections.abc import Callable

import numpy as np

from hrl.protocols import Array


def nearest_options(
    errors: Callable[[int, int], Array], durations: Array, ticks: int
) -> tuple[Array, Array]:
    """For each of a trajectory's ticks, the option of least mean error, and how long it runs.

    `errors(elapsed, starts)` gives, for options begun at each of the first `starts` ticks, the
    error of their tick number `elapsed`, as (starts, options). Ties go to the longest option.
    """
    total = np.zeros((ticks, len(durations)))
    for elapsed in range(min(durations.max(), ticks)):
        total[: ticks - elapsed] += errors(elapsed, ticks - elapsed) * (elapsed < durations)
    lengths = np.minimum(durations, np.arange(ticks, 0, -1)[:, None])
    longest_first = np.argsort(-durations, kind="stable")
    options = longest_first[(total / lengths)[:, longest_first].argmin(axis=1)]
    return options, lengths[np.arange(ticks), options]


def action_errors(planned: Array, shown: Array, continuous: bool) -> Array:
    """Squared distances, or counts of mismatches, of actions that broadcast to (ticks, options)."""
    differences = (planned - shown) ** 2 if continuous else planned != shown
    return differences.reshape(*differences.shape[:2], -1).sum(axis=2)
