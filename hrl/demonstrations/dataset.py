"""An expert's trajectories, in memory and on disk."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.demonstrations import imitation_format as files
from hrl.demonstrations.time_limits import doubt_about, hit_time_limit
from hrl.demonstrations.validation import fitted, fitted_rewards
from hrl.errors import InputError
from hrl.protocols import Array, LabellingPlanner, Planner
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory, Transitions
from hrl.trees import flat_space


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

    Values are cast to their space's dtype. One that the cast would change by more than a float's
    rounding, is not finite, or lies outside a discrete space is an `InputError`. Floats beyond a
    Box's bounds are kept, with a warning: an expert's actions often are, and the env clips them.

    Args:
        trajectories: ours or the `imitation` library's. One of theirs whose last info has
            `TimeLimit.truncated` set is not `terminal` here. Nested observations and actions may
            be the env's own values or rows, and are kept as rows.
    """

    def __init__(
        self,
        trajectories: Iterable[Any],
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
    ) -> None:
        self.observation_space = flat_space(observation_space)
        self.action_space = flat_space(action_space)
        kept, unexplained, doubts = list[Trajectory](), list[int](), dict[str, str]()
        for number, one in enumerate(trajectories):
            try:
                trajectory, beyond, in_doubt = _read(one, self.observation_space, self.action_space)
            except InputError as error:
                raise InputError(f"trajectory {number}: {error}") from None
            kept.append(trajectory)
            if in_doubt:
                unexplained.append(len(trajectory))
            for what, first in beyond.items():
                if first and what not in doubts:
                    doubts[what] = (
                        f"the demonstrations have {what} beyond their space's bounds, which are "
                        f"kept as they are. The first is in trajectory {number}, {first}"
                    )
        if not kept:
            raise InputError("expected at least one demonstration, got none")
        self.trajectories = tuple(kept)
        of_ends = doubt_about(unexplained, [len(one) for one in kept])
        for doubt in filter(None, [*doubts.values(), of_ends]):
            warnings.warn(doubt, stacklevel=2)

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


def _read(one: Any, *spaces: gym.Space[Any]) -> tuple[Trajectory, dict[str, str | None], bool]:
    """A checked trajectory, what lies beyond its spaces, and whether `terminal` is in doubt."""
    if missing := [name for name in ("obs", "acts", "terminal") if not hasattr(one, name)]:
        raise InputError(f"expected a trajectory, got a {type(one).__name__} without {missing[0]}")
    if np.ndim(one.terminal) or one.terminal not in (True, False):
        raise InputError(f"expected terminal to be True or False, got {one.terminal!r}")
    beyond, is_ours = {}, isinstance(one, files.StoredTrajectory) and one.is_ours
    obs, beyond["observations"] = fitted(one.obs, spaces[0], "observations", is_ours)
    acts, beyond["actions"] = fitted(one.acts, spaces[1], "actions", is_ours)
    rewards = fitted_rewards(getattr(one, "rewards", getattr(one, "rews", None)))
    cut_off = hit_time_limit(one.infos) if one.terminal and hasattr(one, "infos") else False
    return (
        Trajectory(obs, acts, bool(one.terminal) and not cut_off, rewards),
        beyond,
        cut_off is None,
    )
