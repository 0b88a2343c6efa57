"""Scripted experts for the small tasks. Each is a flat `Policy`."""

from dataclasses import dataclass

import numpy as np

from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_choice
from hrl.toys.doors import right_door
from hrl.toys.two_goals import GOALS, MOVES


@dataclass(frozen=True)
class MountainCarExpert:
    """Pushes the way that the car is moving, and so pumps energy into its swing."""

    def __call__(self, situation: Situation) -> Array:
        return np.where(situation.obs[:, 1] > 0, 2, 0)


@dataclass(frozen=True)
class TwoGoalsExpert:
    """Walks straight to one goal, and around the other."""

    goal: str = "red"

    def __post_init__(self) -> None:
        check_choice("goal", self.goal, GOALS)

    def __call__(self, situation: Situation) -> Array:
        offsets = situation.obs.reshape(-1, len(GOALS), 1, 2) - MOVES
        distances, wanted = np.linalg.norm(offsets, axis=3), GOALS.index(self.goal)
        return np.where(distances[:, 1 - wanted] > 0, distances[:, wanted], np.inf).argmin(axis=1)


@dataclass(frozen=True)
class DoorsExpert:
    """Reads the keys. The snapshot of a nested observation is a list of the env's own values."""

    def __call__(self, situation: Situation) -> Array:
        return np.array([right_door(obs) for obs in situation.snapshot])
