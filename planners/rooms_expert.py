"""`RoomsExpert`, whose skills are known, so that options which were found can be held to them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_range
from hrl.toys.rooms import CELL, CELLS, DIRECTIONS, DOORS, LAMP, MOVES, ROOM, ROOMS, checked_room
from planners.closed_loop import ClosedLoopOptions, Option


class RoomsExpert:
    """Solves the rooms env with five skills: to leave by each of four doors, and to go to the lamp.

    It chooses a skill by the whim in the env's snapshot, so no observation says which is running.

    Args:
        goal: the column and the row of the room that it heads for.
        detours: the share of its choices outside that room which are made at random.

    Attributes:
        planner: its skills.
    """

    def __init__(self, goal: Sequence[int] = (2, 2), detours: float = 0.6) -> None:
        check_range("detours", detours, 0, 1)
        self._goal, self._detours = np.array(checked_room(goal)), detours
        leaving = [
            Option(
                name,
                act=partial(_to_door, side),
                is_done=partial(_has_left, side),
                can_start=partial(_has_door, side),
            )
            for side, name in enumerate(DIRECTIONS)
        ]
        lamp = Option(
            "lamp",
            act=_to_lamp,
            is_done=lambda obs: not obs[LAMP].any(),
            can_start=lambda obs: obs[LAMP].any(),
        )
        self.planner = ClosedLoopOptions([*leaving, lamp])

    def __call__(self, situation: Situation) -> Array:
        helps = (self._goal - situation.obs[:, ROOM]) @ np.transpose(MOVES) > 0
        is_there = ~helps.any(axis=1, keepdims=True)
        useful, detours = np.hstack([helps, is_there]), self._detours * ~is_there
        chances = (1 - detours) * _shares(useful) + detours * _shares(situation.mask)
        sums = chances.cumsum(axis=1)
        return (sums > situation.snapshot[:, -1:] * sums[:, -1:]).argmax(axis=1)


def _shares(allowed: Array) -> Array:
    return allowed / allowed.sum(axis=1, keepdims=True)


def _cells_to_wall(side: int, obs: Array) -> float:
    cell = obs[CELL][side // 2]
    return cell if side % 2 else CELLS - 1 - cell


def _to_door(side: int, obs: Array) -> int:
    """Go up to the wall, along it to the door, and through."""
    along = obs[DOORS][side]
    return side if _cells_to_wall(side, obs) or not along else 2 * (side < 2) + int(along < 0)


def _has_left(side: int, obs: Array) -> bool:
    return _cells_to_wall(side, obs) == CELLS - 1


def _has_door(side: int, obs: Array) -> bool:
    return 0 <= obs[ROOM][side // 2] + MOVES[side][side // 2] < ROOMS


def _to_lamp(obs: Array) -> int:
    east, north = obs[LAMP]
    return int(east < 0) if east else 2 + int(north < 0)
