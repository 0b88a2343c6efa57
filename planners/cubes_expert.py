"""`CubesExpert`: OGBench's scripted oracle, told which cube to move next."""

from typing import Any

import numpy as np

from hrl.protocols import Array, Situation
from hrl.runtime.checks import import_extra

_NEAR_M, _ABOVE_M = 0.04, 0.16  # as the oracle judges them


class CubesExpert:
    """A flat policy for `hrl/Cubes-v0`. It moves the cube with the lower goal first."""

    def __init__(self) -> None:
        oracles = import_extra("ogbench.manipspace.oracles.markov.cube_markov", "ogbench")
        self._oracle = oracles.CubeMarkovOracle(env=None)
        # Where it would go after a cube. It turns to the next one before, so only the yaw counts.
        vars(self._oracle).update(_final_pos=np.zeros(3), _final_yaw=0.0, _step=0)

    def __call__(self, situation: Situation) -> Array:
        return np.array([self._oracle.select_action(None, _info(one)) for one in situation.obs])


def _info(obs: Array) -> dict[str, Any]:
    place, yaw, cubes = obs[:3], obs[3], obs[6:].reshape(2, -1)
    first, second = cubes[:: 1 if np.diff(cubes[:, 2] + cubes[:, 5]) > -0.01 else -1]
    holds_second = np.linalg.norm(second[:3]) <= _NEAR_M
    is_left = np.linalg.norm(first[:2]) > _NEAR_M or place[2] > _ABOVE_M or holds_second
    cube = second if np.linalg.norm(first[3:6]) <= _NEAR_M and is_left else first
    return {
        "proprio/effector_pos": place,
        "proprio/effector_yaw": [yaw],
        "proprio/gripper_opening": obs[4],
        "proprio/gripper_contact": obs[5],
        "privileged/target_block": 0,
        "privileged/block_0_pos": place + cube[:3],
        "privileged/block_0_yaw": [yaw + cube[6]],
        "privileged/target_block_pos": place + cube[:3] + cube[3:6],
        "privileged/target_block_yaw": [0.0],
    }
