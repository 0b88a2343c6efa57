"""`OptionsVecEnv`, the options layer around a batched env as a Stable-Baselines3 `VecEnv`."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from hrl.errors import InputError
from hrl.options.batches import env_access
from hrl.options.batches.env_access import SeparateEnvs
from hrl.options.batches.gym_batch import GymBatch
from hrl.options.executor import OptionsExecutor
from hrl.options.wrapper import (
    ExecutorRow,
    OptionsWrapper,
    decision_infos,
    masked_observation,
    row_info,
)
from hrl.protocols import Array, BatchedEnv, Planner, RewardModel
from hrl.transitions import Decisions, Transitions

# An `OptionsWrapper` has these itself, and so hides its env's.
_ROW_METHODS = ("reset", "step", "action_masks")
_LAYER_ATTRIBUTES = (
    "observation_space",
    "action_space",
    "low_level_spaces",
    "option_gamma",
    "executor",
    "sample_ll",
)


class _SharedByRowsError(InputError, NotImplementedError):
    """Some rows of a natively batched env were asked for what only all of them can do."""


class OptionsVecEnv(VecEnv):
    """A `VecEnv` of masked options, which does its work in batches.

    It gives the same results as a `DummyVecEnv` of `OptionsWrapper`s. A row resets as soon as its
    episode ends.

    Over a `GymBatch` or a `SubprocessBatch`, `get_attr`, `set_attr`, `env_method` and
    `env_is_wrapped` reach each row's env through its wrappers. The rows of a natively batched
    env, such as `DrivingBatch`, are one object: they share its attributes, and a change or a call
    for only some of them is refused.

    Args:
        env: the low-level env. Put Gymnasium envs into a `GymBatch` or a `SubprocessBatch`.
        planner: the options. With `None` the policy is flat: it chooses the env's actions.
        reward_model: replaces the env's reward for each tick.
        **settings: the keyword arguments of `OptionsExecutor`, such as `gamma`.

    Attributes:
        executor: the `OptionsExecutor` that does the work.
        low_level_spaces: the env's observation space and action space.
        option_gamma: the discount γ within an option.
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
        self.option_gamma = self.executor.gamma
        self._envs = env if isinstance(env, SeparateEnvs) else None
        self._note_render_mode()
        super().__init__(env.num_envs, self.executor.observation_space, self.executor.action_space)
        if self.has_attr("metadata"):
            self.metadata = self.get_attr("metadata", 0)[0]
        self._actions: Array | None = None

    @property
    def envs(self) -> list[gym.Env[Any, Any]]:
        """The low-level envs of a `GymBatch`."""
        if not isinstance(batch := self.executor.env, GymBatch):
            raise AttributeError(
                f"a {type(batch).__name__} has no envs in this process; use get_attr or env_method"
            )
        return batch.envs

    def reset(self) -> dict[str, Array]:
        options = [dict(option) if option else None for option in self._options]
        if len(options) != self.num_envs:
            raise InputError(f"expected options for {self.num_envs} envs, got {len(options)}")
        self.executor.reset(seeds=self._seeds, options=options)
        self._reset_seeds()
        self._reset_options()
        self._note_resets(np.arange(self.num_envs))
        return self._observation()

    def step_decisions(
        self, actions: Any
    ) -> tuple[dict[str, Array], Decisions, Sequence[dict[str, Any]]]:
        """Step every row, for a learner that reads decision records.

        Args:
            actions: (num_envs,) an option for each row, or low-level actions without a planner.

        Returns:
            The new observations, a record for each row, and the infos. The infos are built only
            if one is read.
        """
        executor = self.executor
        decisions = executor.step(actions)
        infos = _LazyInfos(decisions, list(executor.infos), executor.forced.copy())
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
        return self.executor._action_masks(self._rows(None))

    def sample_ll(self, n: int) -> Transitions:
        """Draw uniformly from the latest low-level ticks. It needs a `buffer_size` above 0.

        Args:
            n: how many different ticks to draw.
        """
        return self.executor.sample_ll(n)

    def close(self) -> None:
        self.executor.env.close()

    def get_images(self) -> Sequence[Array | None]:
        """A copy of each row's present frame."""
        if self.render_mode != "rgb_array":
            warnings.warn(
                f"images need the render mode rgb_array, got {self.render_mode}", stacklevel=2
            )
            return [None] * self.num_envs
        return env_access.render_rows(self.executor.env, self._rows(None))

    def has_attr(self, attr_name: str) -> bool:
        """Whether `get_attr` would find an attribute for every row.

        Args:
            attr_name: its name.
        """
        return self._envs_have(attr_name, self._rows(None)) or any(
            hasattr(owner, attr_name) for owner in (self.executor.env, self)
        )

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each row's value: the options layer's, else its env's, else the whole batch's."""
        rows = self._rows(indices)
        if attr_name in _ROW_METHODS:
            return [getattr(ExecutorRow(self.executor, row), attr_name) for row in rows.tolist()]
        if attr_name in (*_LAYER_ATTRIBUTES, "render_mode"):
            return [getattr(self, attr_name)] * len(rows)
        if (owner := self._shared_owner(attr_name, rows)) is None:
            return self._map(env_access.get_attribute, rows, attr_name)
        return [getattr(owner, attr_name)] * len(rows)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute on the outermost wrapper that has it, or else on the env itself."""
        rows, batch = self._rows(indices), self.executor.env
        if attr_name in (*_ROW_METHODS, *_LAYER_ATTRIBUTES):
            raise InputError(f"{attr_name} belongs to the options layer, and cannot be set")
        if self._envs is not None:
            self._map(env_access.set_attribute, rows, attr_name, value)
        elif len(rows):
            self._check_all_rows(rows, f"set {attr_name}")
            if not hasattr(batch, attr_name):
                raise InputError(f"the env {type(batch).__name__} has no attribute {attr_name}")
            setattr(batch, attr_name, value)
        if attr_name == "render_mode":
            self._note_render_mode()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Each row's result of a method.

        A method of a natively batched env is called once. A list or an array with an entry for
        each row is dealt out, and any other result is given for every row.
        """
        rows = self._rows(indices)
        if not len(rows):
            return []
        if method_name == "action_masks":
            return list(self.executor._action_masks(rows))
        if method_name in (*_ROW_METHODS, *_LAYER_ATTRIBUTES):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices=rows)]
        if method_name == "render" and not (args or kwargs):
            if self._envs is None and self.render_mode is None:
                return [None] * len(rows)
            return env_access.render_rows(self.executor.env, rows)
        if (owner := self._shared_owner(method_name, rows)) is None:
            return self._map(env_access.call_method, rows, method_name, args, kwargs)
        method = getattr(owner, method_name)
        self._check_all_rows(rows, f"call {method_name}")
        result = method(*args, **kwargs)
        is_batch = isinstance(result, list | tuple) or getattr(result, "ndim", 0) > 0
        by_row = result if is_batch and len(result) == self.num_envs else [result] * self.num_envs
        return [by_row[row] for row in rows.tolist()]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Whether each row's env has such a wrapper. Every row counts as an `OptionsWrapper`."""
        rows, is_ours = self._rows(indices), issubclass(OptionsWrapper, wrapper_class)
        if is_ours or self._envs is None:
            return [is_ours] * len(rows)
        return self._map(env_access.is_wrapped, rows, wrapper_class)

    def _rows(self, indices: Any) -> Array:
        """The rows that `indices` name. As in a list, negative ones count from the end."""
        if indices is None:
            return np.arange(self.num_envs)
        listed = [indices] if isinstance(indices, int | np.integer) else indices
        return np.array([range(self.num_envs)[index] for index in listed], np.int64)

    def _map(self, function: Any, rows: Array, *args: Any) -> list[Any]:
        assert self._envs is not None
        return self._envs._map_envs(function, rows, *args)

    def _envs_have(self, name: str, rows: Array) -> bool:
        return self._envs is not None and all(self._map(env_access.has_attribute, rows, name))

    def _shared_owner(self, name: str, rows: Array) -> object | None:
        """The object that answers for all rows, or None if each row's env answers for itself."""
        batch = self.executor.env
        owners = [owner for owner in (batch, self) if hasattr(owner, name)]
        if self._envs is None:
            return owners[0] if owners else batch
        return owners[0] if owners and not self._envs_have(name, rows) else None

    def _check_all_rows(self, rows: Array, action: str) -> None:
        if len(set(rows.tolist())) < self.num_envs:
            raise _SharedByRowsError(
                f"cannot {action} for some rows only: the rows of a "
                f"{type(self.executor.env).__name__} share it; leave indices out"
            )

    def _note_render_mode(self) -> None:
        batch = self.executor.env
        modes = set(env_access.render_modes(batch, np.arange(batch.num_envs)))
        self.render_mode = modes.pop() if len(modes) == 1 else None

    def _observation(self) -> dict[str, Array]:
        return masked_observation(self.executor.obs, self.executor.mask)

    def _note_resets(self, rows: Array) -> None:
        for row in rows.tolist():
            self.reset_infos[row] = row_info(self.executor, row)


def env_info(infos: Sequence[dict[str, Any]], row: int) -> dict[str, Any]:
    """A row's info with at least the env's own keys. It avoids building a lazy info's others."""
    return (infos.of_env if isinstance(infos, _LazyInfos) else infos)[row]


class _LazyInfos(Sequence[dict[str, Any]]):
    """A step's infos, which are built when the first is read. Our own learners read none."""

    def __init__(self, decisions: Decisions, infos: list[dict[str, Any]], forced: Array) -> None:
        self._decisions, self.of_env, self._forced = decisions, infos, forced

    def __len__(self) -> int:
        return len(self._decisions)

    def __getitem__(self, index: Any) -> Any:
        return self._infos[index]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._infos)

    @cached_property
    def _infos(self) -> list[dict[str, Any]]:
        decisions = self._decisions
        flags = self._forced.tolist(), decisions.truncated.tolist()
        infos = [
            {**of_env, **own, "only_fallback": forced, "TimeLimit.truncated": truncated}
            for of_env, own, forced, truncated in zip(
                self.of_env, decision_infos(decisions), *flags, strict=True
            )
        ]
        for row in np.flatnonzero(decisions.ended).tolist():
            final = masked_observation(decisions.next_obs[row], decisions.next_mask[row])
            infos[row]["terminal_observation"] = final
        return infos
