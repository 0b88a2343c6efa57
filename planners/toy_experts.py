"""Scripted experts for MountainCar and the envs of `hrl.toys`. Each is a flat `Policy`."""

from dataclasses import dataclass

import numpy as np

from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_choice
from hrl.toys.doors import right_door
from hrl.toys.minigrid import ACTIONS, FEATURES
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


@dataclass(frozen=True)
class UnlockExpert:
    """Fetches the key in `hrl/MiniGrid-v0`, and opens the door. That solves MiniGrid's Unlock."""

    def __call__(self, situation: Situation) -> Array:
        seen = dict(zip(FEATURES, situation.obs.T, strict=True))
        has_key = seen["has_key"] > 0
        ahead, right = (
            np.where(has_key, seen[f"door_{k}"], seen[f"key_{k}"]) for k in ("ahead", "right")
        )
        faces_it = (ahead == 1) & (right == 0)
        reasons = {
            "toggle": faces_it & has_key,
            "pickup": faces_it,
            "forward": (ahead > 0) & (seen["is_blocked"] == 0),
            "left": right < 0,
        }
        choices = [ACTIONS.index(name) for name in reasons]
        return np.select(list(reasons.values()), choices, ACTIONS.index("right"))
