"""Labelling demonstrations: finding the option nearest to each stretch of an expert's ticks."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.protocols import Array
from hrl.trees import TreeBox
from hrl.trees.layout import box_columns


def nearest_options(
    errors: Callable[[int, int], Array], durations: Array, ticks: int
) -> tuple[Array, Array]:
    """For each tick of a trajectory, find the option with the least mean error from there on.

    Args:
        errors: `errors(elapsed, starts)` is `(starts, options)`. For options begun at each of the
            first `starts` ticks, it holds the error of their tick number `elapsed`.
        durations: `(options,)` the ticks of each option.
        ticks: the length of the trajectory.

    Returns:
        The `(ticks,)` options, and how long each runs before it or the trajectory ends. Ties go to
        the longest option.
    """
    total = np.zeros((ticks, len(durations)))
    for elapsed in range(min(durations.max(), ticks)):
        total[: ticks - elapsed] += errors(elapsed, ticks - elapsed) * (elapsed < durations)
    lengths = np.minimum(durations, np.arange(ticks, 0, -1)[:, None])
    longest_first = np.argsort(-durations, kind="stable")
    options = longest_first[(total / lengths)[:, longest_first].argmin(axis=1)]
    return options, lengths[np.arange(ticks), options]


def action_errors(planned: Array, demonstrated: Array, continuous: bool | Array) -> Array:
    """The `(ticks, options)` distances between actions that broadcast to `(ticks, options, ...)`.

    An entry adds its squared difference where `continuous` holds, and else 1 if it differs.
    """
    kind = np.result_type(
        planned, demonstrated, np.float32
    )  # unsigned differences would wrap around
    differences = np.subtract(planned, demonstrated, dtype=kind)
    errors = np.where(continuous, differences**2, differences != 0)
    return errors.reshape(*errors.shape[:2], -1).sum(axis=2)


def continuous_entries(space: gym.Space[Any]) -> bool | Array:
    """Whether an action of `space` is continuous, or for a `TreeBox` each entry of its rows."""
    if isinstance(space, TreeBox):
        return box_columns(space.layout)
    return isinstance(space, gym.spaces.Box)
