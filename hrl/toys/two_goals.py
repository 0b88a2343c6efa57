"""`TwoGoals`: a toy grid with a right and a wrong goal, which no constant reward can solve."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.protocols import Array
from hrl.runtime.checks import check_choice
from hrl.runtime.reset_options import refuse_options

GOALS = ("red", "blue")
MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
_WALL = 6  # the grid runs from −6 to 6 on both axes
_COLOURS = ((209, 54, 47), (23, 104, 196), (30, 30, 30))  # the goals', and the agent's
_CELL_PIXELS = 24


class TwoGoals(gym.Env[Array, int]):
    """`hrl/TwoGoals-v0`: walk to the right one of a red and a blue goal, on a grid of 13 by 13.

    The agent and the goals start on three different cells off the edge, drawn uniformly.

    Observation: `(4,)` the x and y offsets in cells to the red goal, and then to the blue one.

    Action: a step right, left, up or down.

    Reward: 1 at the right goal, −1 at the other, and otherwise 0. The observation does not show
    which goal is right.

    Episode end: terminated at either goal. The registered env is truncated after 60 ticks.

    Info: `is_success`.

    Args:
        goal: the right goal, `red` or `blue`.
        render_mode: `rgb_array` or `None`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 5}  # type: ignore[misc]

    def __init__(self, goal: str = "red", render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        check_choice("goal", goal, GOALS)
        self._right_goal = GOALS.index(goal)
        self.observation_space = gym.spaces.Box(-2 * _WALL, 2 * _WALL, (4,))
        self.action_space = gym.spaces.Discrete(len(MOVES))  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        refuse_options("TwoGoals", options)
        super().reset(seed=seed)
        side = 2 * _WALL - 1
        cells = np.column_stack(np.divmod(self.np_random.choice(side**2, 3, replace=False), side))
        self._position, self._goals = cells[0] - side // 2, cells[1:] - side // 2
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._position = np.minimum(np.maximum(self._position + MOVES[action], -_WALL), _WALL)
        reached = (self._goals == self._position).all(axis=1)
        right, ended = bool(reached[self._right_goal]), bool(reached.any())
        reward = 1.0 if right else -1.0 if ended else 0.0
        return self._observe(), reward, ended, False, {"is_success": right}

    def render(self) -> Any:
        """The grid, with the agent in black."""
        cells = np.full((2 * _WALL + 1, 2 * _WALL + 1, 3), 240, np.uint8)
        for (x, y), colour in zip((*self._goals, self._position), _COLOURS, strict=True):
            cells[_WALL - y, _WALL + x] = colour
        return cells.repeat(_CELL_PIXELS, 0).repeat(_CELL_PIXELS, 1) if self.render_mode else None

    def _observe(self) -> Array:
        return (self._goals - self._position).ravel().astype(np.float32)
