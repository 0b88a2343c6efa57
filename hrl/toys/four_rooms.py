"""`FourRooms`: the grid world of Sutton, Precup and Singh (1999)."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.runtime.checks import check_count
from hrl.runtime.reset_options import refuse_options
from hrl.spaces import NamedActions

_SIDE, _SLIP = 13, 1 / 3
_MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_EAST_DOOR = 7, 9
_FLOOR, _WALL, _GOAL, _AGENT, _CELL_PIXELS = 240, 90, (209, 54, 47), (23, 104, 196), 20


def _floor() -> Any:
    is_floor = np.pad(np.ones((_SIDE - 2, _SIDE - 2), bool), 1)
    is_floor[:, 6] = is_floor[6, :6] = is_floor[7, 6:] = False
    for door in (3, 6), (10, 6), (6, 2), _EAST_DOOR:
        is_floor[door] = True
    return is_floor


class FourRooms(gym.Env[int, int]):
    """`hrl/FourRooms-v0`: walk to a goal in four rooms, as in Bacon, Harb and Precup (2017).

    An episode begins in a random cell.

    Observation: the number of the agent's cell, of 104. It does not show the goal.

    Action: a step up, down, left or right. One time in three, the agent goes to a random free
    neighbouring cell instead. A step into a wall does nothing.

    Reward: 1 at the goal, and otherwise 0.

    Episode end: terminated at the goal. The registered env is truncated after 1,000 ticks.

    Info: `is_success`, and the episode's `ticks` so far.

    Args:
        goal_seed: draws the goal from the cells of the lower right room. With `None` the goal is
            the east doorway.
        render_mode: `rgb_array` or `None`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 8}  # type: ignore[misc]

    def __init__(self, goal_seed: int | None = None, render_mode: str | None = None) -> None:
        self.render_mode, self._cells = (
            render_mode,
            list(map(tuple, np.argwhere(_floor()).tolist())),
        )
        number = {cell: index for index, cell in enumerate(self._cells)}
        self._after = [
            [number.get((row + down, column + right), index) for down, right in _MOVES.values()]
            for (row, column), index in number.items()
        ]
        self._goal = number[_EAST_DOOR]
        if goal_seed is not None:
            check_count("goal_seed", goal_seed, least=0)
            room = [index for (row, column), index in number.items() if row > 7 and column > 6]
            self._goal = int(np.random.default_rng(goal_seed).choice(room))
        self.observation_space = gym.spaces.Discrete(len(number))  # type: ignore[assignment]
        self.action_space = NamedActions(list(_MOVES))  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        refuse_options("FourRooms", options)
        super().reset(seed=seed)
        drawn = int(self.np_random.integers(len(self._cells) - 1))
        self._cell, self._ticks = drawn + (drawn >= self._goal), 0
        return self._cell, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        cell, after = self._cell, self._after[self._cell]
        self._cell, self._ticks = after[action], self._ticks + 1
        if (luck := self.np_random.random()) < _SLIP:
            free = [one for one in after if one != cell]
            self._cell = free[int(luck / _SLIP * len(free))]
        arrived = self._cell == self._goal
        info = {"is_success": arrived, "ticks": self._ticks}
        return self._cell, float(arrived), arrived, False, info

    def render(self) -> Any:
        """The rooms, with the agent in blue and the goal in red."""
        if not self.render_mode:
            return None
        image = np.where(_floor(), _FLOOR, _WALL).astype(np.uint8)[..., None].repeat(3, axis=2)
        image[self._cells[self._goal]], image[self._cells[self._cell]] = _GOAL, _AGENT
        return image.repeat(_CELL_PIXELS, 0).repeat(_CELL_PIXELS, 1)
