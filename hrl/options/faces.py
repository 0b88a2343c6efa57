"""What `OptionsWrapper` and `OptionsVecEnv` share: observations, `info` keys and a row's steps."""

from typing import Any

import gymnasium as gym
import numpy as np

from hrl.options.executor import OptionsExecutor
from hrl.protocols import Array
from hrl.transitions import Decisions


def masked_observation(obs: Array, mask: Array) -> dict[str, Array]:
    return {"obs": obs.copy(), "mask": mask.astype(np.int8)}


def decision_info(decisions: Decisions, index: int) -> dict[str, Any]:
    """The keys that the options layer adds to the `info` of a decision's last tick."""
    return {
        "ticks": int(decisions.duration[index]),
        "fallback": bool(decisions.forced[index]),
        "aborted": bool(decisions.aborted[index]),
        "substituted": bool(decisions.substituted[index]),
        "decision": decisions if len(decisions) == 1 else decisions.take([index]),
    }


class ExecutorRow:
    """One row of an executor, with the methods of a Gymnasium env."""

    def __init__(self, executor: OptionsExecutor, row: int) -> None:
        self._executor, self._row, self._rows = executor, row, np.array([row])
        is_box = isinstance(executor.env.observation_space, gym.spaces.Box)
        self._index = (row, ...) if is_box else row  # a scalar Box holds arrays without axes

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        self._executor.reset(self._rows, [seed], [options])
        return self._state()

    def step(
        self, action: Any, **settings: Any
    ) -> tuple[dict[str, Array], float, bool, bool, dict[str, Any]]:
        """`settings` are those of the executor's `step`."""
        decision = self._executor.step([action], self._rows, **settings)
        obs, info = self._state()
        info |= decision_info(decision, 0)
        reward = float(self._executor.rewards(decision)[0])
        return obs, reward, bool(decision.terminated[0]), bool(decision.truncated[0]), info

    def action_masks(self) -> Array:
        return self._executor._action_masks(self._rows)[0]

    def _state(self) -> tuple[dict[str, Array], dict[str, Any]]:
        executor, row = self._executor, self._row
        info = executor.infos[row] | {"only_fallback": bool(executor.forced[row])}
        return masked_observation(executor.obs[self._index], executor.mask[row]), info
