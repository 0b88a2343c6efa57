"""`MiniGridObjects`: MiniGrid's tasks of keys and doors, observed as a short vector."""

from typing import Any, cast

import gymnasium as gym
import numpy as np

from hrl.protocols import Array
from hrl.runtime.checks import import_extra
from hrl.runtime.reset_options import refuse_options
from hrl.spaces import NamedActions

ACTIONS = ("left", "right", "forward", "pickup", "toggle")
FEATURES = (
    *(f"{what}_{where}" for what in ("key", "door", "goal") for where in ("ahead", "right")),
    *("has_key", "door_is_open", "is_blocked"),
)


class MiniGridObjects(gym.Wrapper[Array, int, Any, Any]):
    """`hrl/MiniGrid-v0`: a task of MiniGrid with at most one key, one door and one goal square.

    MiniGrid (Chevalier-Boisvert et al. 2023) needs the extra `minigrid`. Its dynamics, rewards and
    time limits stay as they are.

    Observation: `(9,)` how many cells ahead of the agent and to its right the key, the door and the
    goal are, or 0 for what is not on the grid; whether it has the key; whether the door is open;
    and whether the cell ahead is blocked. Walls hide nothing.

    Action: turn left, turn right, go forward, pick up, or toggle. The other two are left out.

    Info: `is_success`.

    Args:
        task: MiniGrid's id, such as `MiniGrid-DoorKey-8x8-v0`.
        render_mode: `rgb_array` or `None`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, task: str = "MiniGrid-Unlock-v0", render_mode: str | None = None) -> None:
        import_extra("minigrid", "minigrid")
        # Its own view goes unused, and the smallest takes the least time.
        env = gym.make(task, render_mode=render_mode, agent_view_size=3, highlight=False)
        super().__init__(env.unwrapped)
        self._world = cast(Any, env.unwrapped)
        side = max(self._world.width, self._world.height)
        self.observation_space = gym.spaces.Box(-side, side, (len(FEATURES),))
        self.action_space = NamedActions(ACTIONS)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        refuse_options("MiniGridObjects", options)
        self._world.reset(seed=seed)
        grid = self._world.grid
        self._things = {
            thing.type: (thing, *divmod(cell, grid.width)[::-1])
            for cell, thing in enumerate(grid.grid)
            if thing is not None
        }
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        _, reward, terminated, truncated, _ = self._world.step(self._world.actions[ACTIONS[action]])
        return self._observe(), float(reward), terminated, truncated, {"is_success": reward > 0}

    def _observe(self) -> Array:
        world, obs = self._world, np.zeros(len(FEATURES), np.float32)
        (x, y), (dx, dy) = world.agent_pos, world.dir_vec
        for number, kind in enumerate(("key", "door", "goal")):
            if kind in self._things and self._things[kind][0] is not world.carrying:
                east, south = self._things[kind][1] - x, self._things[kind][2] - y
                obs[2 * number : 2 * number + 2] = east * dx + south * dy, south * dx - east * dy
        ahead = world.grid.get(x + dx, y + dy)
        is_open = "door" in self._things and self._things["door"][0].is_open
        obs[6:] = world.carrying is not None, is_open, ahead is not None and not ahead.can_overlap()
        return obs
