"""The options layer around a batched env, as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from hrl.options.executor import OptionsExecutor
from hrl.options.faces import decision_info, masked_observation
from hrl.protocols import Array, BatchedEnv, Planner, RewardModel
from hrl.transitions import Decisions, Transitions


class OptionsVecEnv(VecEnv):
    """Equals a `DummyVecEnv` of `OptionsWrapper`s, with the work done in batches.

    Further settings are `OptionsExecutor`'s. A row resets as soon as its episode ends.
    """

    def __init__(
        self,
        env: BatchedEnv,
        planner: Planner | None,
        reward_model: RewardModel | None = None,
        **settings: Any,
    ) -> None:
        self.executor = OptionsExecutor(env, planner, reward_model, **settings)
        self.low_level_spaces = env.observation_space, env.action_space
        self.render_mode = None
        super().__init__(env.num_envs, self.executor.observation_space, self.executor.action_space)
        self._actions: Array | None = None

    def reset(self) -> dict[str, Array]:
        options = [dict(option) or None for option in self._options]
        self.executor.reset(seeds=self._seeds, options=options)
        self._reset_seeds()
        self._reset_options()
        self._note_resets(np.arange(self.num_envs))
        return self._observation()

    def step_decisions(
        self, actions: Any
    ) -> tuple[dict[str, Array], Decisions, Sequence[dict[str, Any]]]:
        """A step for learners that read decision records. Its infos are built only if read."""
        executor = self.executor
        decisions = executor.step(actions)
        infos = _Infos(decisions, list(executor.infos), executor.forced.copy())
        if len(ended := decisions.ended.nonzero()[0]):
            executor.reset(ended)
            self._note_resets(ended)
        return self._observation(), decisions, infos

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        obs, decisions, infos = self.step_decisions(self._actions)
        rewards = self.executor.rewards(decisions).astype(np.float32)
        return obs, rewards, decisions.ended, list(infos)

    def action_masks(self) -> Array:
        """The present masks, `(num_envs, options)`."""
        return self.executor.mask.copy()

    def sample_ll(self, n: int) -> Transitions:
        """`n` low-level ticks from the buffer that `buffer_size` asked for."""
        return self.executor.sample_ll(n)

    def close(self) -> None:
        self.executor.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(list(self._get_indices(indices))) != self.num_envs:
            raise NotImplementedError("the rows of a batched env share their attributes")
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a batched method once, such as `action_masks`, and give its result row by row."""
        result = getattr(self._owner(method_name), method_name)(*args, **kwargs)
        return [None if result is None else result[row] for row in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _owner(self, name: str) -> object:
        return self if hasattr(self, name) else self.executor.env

    def _observation(self) -> dict[str, Array]:
        return masked_observation(self.executor.obs, self.executor.mask)

    def _note_resets(self, rows: Array) -> None:
        for row in rows.tolist():
            only_fallback = bool(self.executor.forced[row])
            self.reset_infos[row] = self.executor.infos[row] | {"only_fallback": only_fallback}


def env_info(infos: Sequence[dict[str, Any]], row: int) -> dict[str, Any]:
    """At least the env's own keys of one of a step's infos, without the cost of the others."""
    return (infos.of_env if isinstance(infos, _Infos) else infos)[row]


class _Infos(Sequence[dict[str, Any]]):
    """A step's infos, each built when it is read: hundreds would cost more than the step."""

    def __init__(self, decisions: Decisions, infos: list[dict[str, Any]], forced: Array) -> None:
        self._decisions, self.of_env, self._forced = decisions, infos, forced

    def __len__(self) -> int:
        return len(self._decisions)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        return [self._get(row) for row in rows] if isinstance(rows, range) else self._get(rows)

    def _get(self, row: int) -> dict[str, Any]:
        decisions = self._decisions
        info = self.of_env[row] | decision_info(decisions, row)
        info["only_fallback"] = bool(self._forced[row])
        info["TimeLimit.truncated"] = bool(decisions.truncated[row])
        if decisions.terminated[row] or decisions.truncated[row]:
            final = masked_observation(decisions.next_obs[row], decisions.next_mask[row])
            info["terminal_observation"] = final
        return info
