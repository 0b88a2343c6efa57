"""`GymBatch`: several Gymnasium envs in this process as one `BatchedEnv`."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_access import env_name, find_method, layers
from hrl.options.batches.env_masks import mask_method, observes_mask, stated_mask
from hrl.options.batches.env_results import (
    RESET_PARTS,
    STEP_PARTS,
    Infos,
    ObservationCheck,
    ResetOptions,
    Seeds,
    checked_flag,
    checked_info,
    checked_reward,
    env_error,
    naming_env,
    result_parts,
)
from hrl.protocols import Array, Tick
from hrl.spaces import allocate
from hrl.trees import TreeBox, flat_space
from hrl.trees.box import flattener


class GymBatch:
    """Steps any subset of some Gymnasium envs, one after another in this process.

    A planner's snapshot is the observation, unless the env has a method `snapshot()`. That gives
    a batch of one: an array, a list, or an object with a length and a class method `concatenate`.
    Nested observations are checked and become rows of a `TreeBox`. As a snapshot they are a list
    of the env's own values. Dict and Tuple actions are rows of a `TreeBox` too, and reach the env
    as its own values.

    An env may rule actions out with a method `action_masks()`, or with the key `action_mask` of a
    Dict observation.

    An observation of the wrong shape, with NaN or inf, or that its dtype cannot hold raises
    `InputError`, as does any other malformed result. Infos are copied.

    Args:
        envs: a separate env for each row. All must have the same spaces.
    """

    def __init__(self, envs: Sequence[gym.Env[Any, Any]]) -> None:
        if not envs:
            raise InputError("expected at least one env, got none")
        if len({id([*layers(env)][-1]) for env in envs}) < len(envs):
            raise InputError("expected a separate env for each row, got the same one twice")
        self.envs = list(envs)
        self.num_envs = len(envs)
        self.observation_space = space = flat_space(self.envs[0].observation_space)
        self.action_space = flat_space(self.envs[0].action_space)
        self._has_nested_actions = self.action_space is not self.envs[0].action_space
        check_same_spaces([(env.observation_space, env.action_space) for env in self.envs])
        self._obs = allocate(self.observation_space, len(envs))
        self._flatten = flattener(self.envs[0].observation_space, space)
        self._check = ObservationCheck(space)
        self._read = self._flatten or self._check.cast
        self._trees: list[Any] = [None] * len(envs)
        self._snapshots = [find_method(env, "snapshot") for env in envs]
        self._masks = [mask_method(env) for env in envs]
        self._has_masks = any(self._masks) or observes_mask(envs[0])

    def reset(self, rows: Array, seeds: Seeds, options: ResetOptions) -> tuple[Array, Infos]:
        infos = {}
        for row, seed, option in zip(rows.tolist(), seeds, options, strict=True):
            result = self.envs[row].reset(seed=seed, options=option)
            try:
                obs, info = result_parts(result, "reset", RESET_PARTS)
                infos[row] = checked_info(info)
                self._obs[row], self._trees[row] = self._read(obs), obs
            except InputError as error:
                raise env_error(env_name(self.envs[row]), error) from None
        return self._checked_obs(rows), infos

    def step(self, rows: Array, actions: Array) -> Tick:
        rewards, infos = np.zeros(len(rows)), {}
        terminated, truncated = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        given: Any = actions.tolist() if actions.ndim == 1 else actions.copy()  # envs write to them
        if self._has_nested_actions:
            given = [env_action(action, self.action_space) for action in actions]
        for index, row in enumerate(rows.tolist()):
            result = self.envs[row].step(given[index])
            try:
                obs, reward, is_over, is_cut, info = result_parts(result, "step", STEP_PARTS)
                self._obs[row], self._trees[row] = self._read(obs), obs
                rewards[index], infos[row] = checked_reward(reward), checked_info(info)
                if is_over is not False or is_cut is not False:
                    terminated[index] = checked_flag(is_over, "terminated")
                    truncated[index] = checked_flag(is_cut, "truncated")
            except InputError as error:
                raise env_error(env_name(self.envs[row]), error) from None
        return Tick(self._checked_obs(rows), rewards, terminated, truncated, infos)

    def _checked_obs(self, rows: Array) -> Array:
        """The observations of `rows`. They are checked together, and singly to name a bad one."""
        obs = self._obs.take(rows, axis=0)
        try:
            if not self._flatten:  # which has checked nested ones
                self._check.check_values(obs)
        except InputError:
            for row in rows.tolist():
                with naming_env(env_name(self.envs[row])):
                    self._check.check_values(self._obs[row, ...])
        return obs

    def _map_envs(self, function: Callable[..., Any], rows: Array, *args: Any) -> list[Any]:
        return [function(self.envs[row], *args) for row in rows]

    def snapshot(self, rows: Array) -> Any:
        parts = self._own_snapshots(rows)
        return join_snapshots(parts) if parts else self._obs[rows]

    def action_masks(self, rows: Array) -> list[Any]:
        """The mask of low-level actions that each row's env states now, or None for it.

        Args:
            rows: (rows,) their numbers.
        """
        return [
            method() if (method := self._masks[row]) else stated_mask(self._trees[row])
            for row in rows.tolist()
        ]

    def _own_snapshots(self, rows: Array) -> list[Any]:
        """Each row's batch of one, or none if the snapshot is just the observations' array."""
        parts = [method() for row in rows.tolist() if (method := self._snapshots[row])]
        return parts or ([[self._trees[row]] for row in rows.tolist()] if self._flatten else [])

    def close(self) -> None:
        for env in self.envs:
            env.close()


def check_same_spaces(spaces: Sequence[tuple[gym.Space[Any], gym.Space[Any]]]) -> None:
    """Refuse envs whose pairs of observation space and action space differ."""
    for pair in spaces:
        if pair != spaces[0]:
            raise InputError(
                f"expected every env to have {spaces[0][0]} and {spaces[0][1]}, "
                f"got {pair[0]} and {pair[1]}"
            )


def join_snapshots(parts: Sequence[Any]) -> Any:
    """One snapshot from several batches of one: lists, arrays or objects with `concatenate`."""
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    return parts[0] if len(parts) == 1 else getattr(parts[0], "concatenate", np.concatenate)(parts)


def env_action(action: Array, space: gym.Space[Any] | None = None) -> Any:
    """One row's action as envs expect it.

    A discrete one becomes a plain int. With a `TreeBox` as `space` it becomes a dict or a tuple.
    """
    if isinstance(space, TreeBox):
        return space.restore(action)
    return action.copy() if action.ndim else action.item()
