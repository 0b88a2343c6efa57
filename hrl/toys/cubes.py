"""`Cubes`: OGBench's robot arm with two cubes (Park et al. 2025), with its goals in sight."""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra
from hrl.runtime.reset_options import refuse_options

_TASKS = range(1, 6)


class Cubes(gym.Env[Array, Array]):
    """`hrl/Cubes-v0`: bring both cubes of OGBench's `cube-double-v0` to their goals.

    It needs the extra `ogbench`.

    Observation: `(20,)` the gripper's place in m, its yaw in radians, how far it is closed, and its
    contact. Then for each cube: its offset from the gripper, its goal's offset from it, and the
    least turn that lines the gripper up with it.

    Action: `(5,)` changes of the gripper's place, yaw and closing, from −1 to 1.

    Reward: 1 when both cubes are within 4 cm of their goals, and otherwise 0.

    Episode end: terminated then. The registered env is truncated after 500 ticks.

    Info: `is_success`.

    Args:
        tasks: which of OGBench's five an episode is drawn from. In the first only one cube has to
            move. The fourth is a swap, for which a cube must be set aside, and its oracle cannot.
    """

    def __init__(self, tasks: Sequence[int] = (2, 3, 5)) -> None:
        if np.ndim(tasks) != 1 or not len(tasks) or not all(one in _TASKS for one in tasks):
            raise InputError(f"expected a list of tasks from 1 to 5, got {tasks!r}")
        with warnings.catch_warnings(action="ignore"):  # of a display, and of its own spaces
            import_extra("ogbench", "ogbench")
            self._env: Any = gym.make("cube-double-v0").unwrapped
        self._tasks = [int(one) for one in tasks]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (20,))
        self.action_space = gym.spaces.Box(-1, 1, (5,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        refuse_options("Cubes", options)
        super().reset(seed=seed)
        task, own_seed = self.np_random.choice(self._tasks), int(self.np_random.integers(2**31))
        with warnings.catch_warnings(action="ignore"):
            _, info = self._env.reset(seed=own_seed, options={"task_id": int(task)})
        cubes = self._env._cube_target_mocap_ids
        self._goals = self._env.data.mocap_pos[cubes].copy()
        return self._observe(info), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        info = self._env.step(action)[-1]
        done = bool(info["success"])
        return self._observe(info), float(done), done, False, {"is_success": done}

    def _observe(self, info: dict[str, Any]) -> Array:
        place, yaw = info["proprio/effector_pos"], info["proprio/effector_yaw"]
        parts = [place, yaw, info["proprio/gripper_opening"], info["proprio/gripper_contact"]]
        for number, goal in enumerate(self._goals):
            cube = info[f"privileged/block_{number}_pos"]
            turn = (info[f"privileged/block_{number}_yaw"] - yaw + np.pi / 4) % (np.pi / 2)
            parts += [cube - place, goal - cube, turn - np.pi / 4]
        return np.concatenate(parts, dtype=np.float32)

    def close(self) -> None:
        self._env.close()
