"""`Rooms`: a toy maze whose natural skills are to leave a room by one of its doors."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.reset_options import refuse_options
from hrl.spaces import NamedActions

ROOMS, CELLS = 5, 5  # along a side of the maze, and of a room
DIRECTIONS = ("east", "west", "north", "south")
MOVES = ((1, 0), (-1, 0), (0, 1), (0, -1))
CELL, DOORS, LAMP, ROOM = slice(0, 2), slice(2, 6), slice(6, 8), slice(8, 10)  # of an observation
_CELL_PIXELS = 12
_FLOOR, _WALL, _LAMP, _GOAL, _AGENT = 240, 90, (235, 200, 90), (209, 54, 47), (23, 104, 196)


class Rooms(gym.Env[Array, int]):
    """`hrl/Rooms-v0`: walk to the lamp of one room, in a maze of 5 by 5 rooms of 5 by 5 cells.

    Each wall between two rooms has one door, and each room has one lamp. Their places, and the
    agent's start, are drawn anew for each episode.

    Observation: `(10,)` the agent's cell in its room; how far along the wall the east, west, north
    and south door is from it, or 0 where there is none; the offset of the room's lamp; and the
    room's column and row.

    Action: a step east, west, north or south. A step into a wall does nothing.

    Reward: 1 at the goal, and otherwise 0. The observation does not show which lamp is the goal.

    Episode end: terminated at the goal. The registered env is truncated after 200 ticks.

    Info: `is_success`.

    Args:
        goal: the column and the row of the goal's room, each from 0 to 4.
        render_mode: `rgb_array` or `None`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 8}  # type: ignore[misc]

    def __init__(self, goal: Sequence[int] = (2, 2), render_mode: str | None = None) -> None:
        self.render_mode, self._goal = render_mode, checked_room(goal)
        self.observation_space = gym.spaces.Box(1 - CELLS, max(CELLS, ROOMS) - 1, (10,))
        self.action_space = NamedActions(DIRECTIONS)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        refuse_options("Rooms", options)
        super().reset(seed=seed)
        east, north, *lamps = self.np_random.integers(CELLS, size=(4, ROOMS, ROOMS))
        east[-1], north[:, -1] = -1, -1  # the outer walls have no doors
        doors = np.dstack([east, np.roll(east, 1, axis=0), north, np.roll(north, 1, axis=1)])
        self._doors, self._lamps = doors.tolist(), np.dstack(lamps).tolist()
        while True:
            room, cell = self.np_random.integers([[ROOMS] * 2, [CELLS] * 2]).tolist()
            self._room, self._cell = room, cell
            if not self._is_at_goal():
                return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        axis = action // 2
        step, door = MOVES[action][axis], self._doors[self._room[0]][self._room[1]][action]
        rooms, cell = divmod(self._cell[axis] + step, CELLS)
        if not rooms or door == self._cell[1 - axis]:
            self._room[axis] += rooms
            self._cell[axis] = cell
        arrived = self._is_at_goal()
        return self._observe(), float(arrived), arrived, False, {"is_success": arrived}

    def snapshot(self) -> Array:
        """The observation and then a random number from 0 to 1, as a batch of one.

        The number changes with each tick. It lets an expert have whims that nobody can observe.
        """
        return np.append(self._obs, self._whim)[None]

    def render(self) -> Any:
        """The maze, with the agent in blue, the goal in red and the other lamps in yellow."""
        if not self.render_mode:
            return None
        cells = np.full((ROOMS * CELLS, ROOMS * CELLS, 3), _FLOOR, np.uint8)
        for room in np.ndindex(ROOMS, ROOMS):
            lamp = CELLS * np.array(room) + self._lamps[room[0]][room[1]]
            cells[tuple(lamp)] = _GOAL if list(room) == self._goal else _LAMP
        cells[tuple(CELLS * np.array(self._room) + self._cell)] = _AGENT
        image = cells.repeat(_CELL_PIXELS, 0).repeat(_CELL_PIXELS, 1)
        side = CELLS * _CELL_PIXELS
        for x, y in np.ndindex(ROOMS, ROOMS):
            room_image = image[x * side :, y * side :][:side, :side]
            walls = room_image[-1], room_image[0], room_image[:, -1], room_image[:, 0]
            for wall, door in zip(walls, self._doors[x][y], strict=True):
                wall[np.arange(side) // _CELL_PIXELS != door] = _WALL
        return np.rot90(image).copy()

    def _is_at_goal(self) -> bool:
        return self._room == self._goal and self._cell == self._lamps[self._room[0]][self._room[1]]

    def _observe(self) -> Array:
        (x, y), (column, row) = self._cell, self._room
        doors, lamp = self._doors[column][row], self._lamps[column][row]
        along = [door - own if door >= 0 else 0 for door, own in zip(doors, (y, y, x, x))]  # noqa: B905
        self._obs = np.array([x, y, *along, lamp[0] - x, lamp[1] - y, column, row], np.float32)
        self._whim = self.np_random.random()
        return self._obs.copy()


def checked_room(room: Sequence[int]) -> list[int]:
    if np.shape(room) != (2,) or not all(one in range(ROOMS) for one in room):
        raise InputError(
            f"expected a goal of two whole numbers from 0 to {ROOMS - 1}, got {room!r}"
        )
    return [int(one) for one in room]
