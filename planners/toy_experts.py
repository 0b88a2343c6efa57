"""Scripted experts for MountainCar and the envs of `hrl.toys`. Each is a flat `Policy`."""

from dataclasses import dataclass

import numpy as np

from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_choice
from hrl.toys.doors import right_door
from hrl.toys.two_goals import GOALS, MOVES


@dataclass(frozen=True)
class MountainCarExpert:
    """Solves MountainCar by pushing the way that the car moves, which pumps up its swing."""

    def __call__(self, situation: Situation) -> Array:
        return np.where(situation.obs[:, 1] > 0, 2, 0)


@dataclass(frozen=True)
class TwoGoalsExpert:
    """Solves the two-goals env: it walks straight to one goal, and around the other.

    Args:
        goal: the colour of the goal to walk to.
    """

    goal: str = "red"

    def __post_init__(self) -> None:
        check_choice("goal", self.goal, GOALS)

    def __call__(self, situation: Situation) -> Array:
        offsets = situation.obs.reshape(-1, len(GOALS), 1, 2) - MOVES
        distances, wanted = np.linalg.norm(offsets, axis=3), GOALS.index(self.goal)
        return np.where(distances[:, 1 - wanted] > 0, distances[:, wanted], np.inf).argmin(axis=1)


@dataclass(frozen=True)
class DoorsExpert:
    """Solves the doors env by reading the keys.

    It works from the snapshot, which for nested observations is a list of the env's own values.
    """

    def __call__(self, situation: Situation) -> Array:
        return np.array([right_door(obs) for obs in situation.snapshot])
