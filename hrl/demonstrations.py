"""An expert's trajectories, in memory and on disk."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl import _demonstration_files as files
from hrl._frames import dense, is_stack, shared
from hrl.errors import InputError
from hrl.protocols import Array, LabellingPlanner, Planner
from hrl.transitions import Trajectory, Transitions
from hrl.trees import flat_space
from hrl.trees.box import as_rows

__all__ = ["Demonstrations", "ExpertDecisions"]


class ExpertDecisions(NamedTuple):
    """For each of an expert's ticks, the nearest option and where it leads."""

    obs: Array
    option: Array
    duration: Array
    next_obs: Array
    terminated: Array
    ended: Array

    def take(self, rows: Array) -> ExpertDecisions:
        return ExpertDecisions(*(dense(column[rows]) for column in self))


class Demonstrations:
    """Low-level trajectories that are known to fit the spaces of an env.

    `trajectories` may be ours or the `imitation` library's. Nested observations may be given as
    the env's own values or as rows, and are kept as rows.
    """

    def __init__(
        self,
        trajectories: Iterable[Any],
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
    ) -> None:
        observation_space = flat_space(observation_space)
        self.observation_space, self.action_space = observation_space, action_space
        self.trajectories = tuple(
            Trajectory(
                _fitted(as_rows(observation_space, one.obs), observation_space, "observations"),
                _fitted(one.acts, action_space, "actions"),
                bool(one.terminal),
                getattr(one, "rewards", getattr(one, "rews", None)),
            )
            for one in trajectories
        )
        if not self.trajectories:
            raise InputError("expected at least one demonstration, got none")

    def __len__(self) -> int:
        return len(self.trajectories)

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions.concatenate([one.transitions() for one in self.trajectories])

    def decisions(self, planner: Planner | None) -> ExpertDecisions:
        """Label every tick with a planner's nearest option, or without one with its action."""
        first_action = getattr(self.action_space, "start", 0)
        parts = (label_decisions(one, planner, first_action) for one in self.trajectories)
        return ExpertDecisions(*map(np.concatenate, zip(*parts, strict=True)))

    def check_spaces(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        """Refuse an env whose spaces are not those of these demonstrations."""
        files.check_same("observation", observation_space, files.describe(self.observation_space))
        files.check_same("action", action_space, files.describe(self.action_space))

    def save(self, folder: str | Path) -> None:
        """Write a folder that `imitation.data.serialize.load` reads too."""
        files.write(Path(folder), self.trajectories, self.observation_space, self.action_space)

    @classmethod
    def load(
        cls, folder: str | Path, observation_space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> Demonstrations:
        """Read a folder of ours or of `imitation`'s, for an env with these spaces."""
        try:
            trajectories = files.read(Path(folder), observation_space, action_space)
            return cls(trajectories, observation_space, action_space)
        except InputError as error:
            raise InputError(f"{folder}: {error}") from None


def label_decisions(
    trajectory: Trajectory, planner: Planner | None, first_action: int = 0
) -> ExpertDecisions:
    """A decision for each tick. `first_action` is the number of a flat policy's choice 0."""
    obs, acts, next_obs, dones = trajectory.transitions()
    ticks = np.arange(len(obs))
    if planner is None:
        ones = np.ones(len(obs), int)
        return ExpertDecisions(obs, acts - first_action, ones, next_obs, dones, ticks == ticks[-1])
    if not isinstance(planner, LabellingPlanner):
        raise InputError(
            "cloning and AIRL expected a planner with a method label(trajectory), "
            f"got a {type(planner).__name__} without one"
        )
    options, durations = planner.label(trajectory)
    last = ticks + durations - 1
    return ExpertDecisions(obs, options, durations, next_obs[last], dones[last], last == ticks[-1])


def _fitted(values: Any, space: gym.Space[Any], what: str) -> Array:
    values = values if hasattr(values, "dtype") else np.asarray(values)
    if values.shape[1:] != space.shape:
        raise InputError(
            f"expected the demonstrations' {what} to have shape {space.shape}, as in {space}, "
            f"got {values.shape[1:]}"
        )
    if values.dtype == space.dtype and is_stack(values.shape[1:], values.dtype):
        return shared(values)
    values = np.asarray(values)
    wrong = ~np.isfinite(values)
    if isinstance(space, gym.spaces.Discrete):
        wrong |= (values < space.start) | (values >= space.start + space.n) | (values % 1 != 0)
    if wrong.any():
        raise InputError(f"expected the demonstrations' {what} in {space}, got {values[wrong][0]}")
    return shared(values.astype(space.dtype, copy=False))
