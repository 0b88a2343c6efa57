"""A task that no constant reward can solve."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.protocols import Array
from hrl.runtime.checks import check_choice

GOALS = ("red", "blue")
MOVES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
_WALL = 6
_COLOURS = ((209, 54, 47), (23, 104, 196), (30, 30, 30))
_CELL_PIXELS = 24


class TwoGoals(gym.Env[Array, int]):
    """`hrl/TwoGoals-v0`: a red and a blue goal on a grid end the episode alike.

    Action: a step right, left, up or down.

    Observation: the offsets to the red goal and to the blue one.

    Reward: 1 at the right `goal` and −1 at the other. Nothing else shows which is which.

    Start: the agent and the goals on three different cells, drawn uniformly.

    End: terminated at either goal; as registered, truncated after 60 ticks.

    Info: `is_success`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 5}  # type: ignore[misc]

    def __init__(self, goal: str = "red", render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        check_choice("goal", goal, GOALS)
        self._right = GOALS.index(goal)
        self.observation_space = gym.spaces.Box(-2 * _WALL, 2 * _WALL, (4,))
        self.action_space = gym.spaces.Discrete(len(MOVES))  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        side = 2 * _WALL - 1
        cells = np.column_stack(np.divmod(self.np_random.choice(side**2, 3, replace=False), side))
        self._position, self._goals = cells[0] - side // 2, cells[1:] - side // 2
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._position = np.minimum(np.maximum(self._position + MOVES[action], -_WALL), _WALL)
        reached = (self._goals == self._position).all(axis=1)
        right, ended = bool(reached[self._right]), bool(reached.any())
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
