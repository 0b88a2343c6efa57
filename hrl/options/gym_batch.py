"""Gymnasium envs as a `BatchedEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.spaces import allocate
from hrl.trees import flat_space
from hrl.trees.box import flattener


class GymBatch:
    """Steps any subset of some Gymnasium envs, one after another in this process.

    A planner's snapshot is the observation, unless the env has a method `snapshot()`. That gives
    a batch of one: an array, a list, or an object with a length and a class method `concatenate`.
    Nested observations are checked and become rows of a `TreeBox`. As a snapshot they are a list
    of the env's own values.
    """

    def __init__(self, envs: Sequence[gym.Env[Any, Any]]) -> None:
        if not envs:
            raise InputError("expected at least one env, got none")
        if len({id(env) for env in envs}) < len(envs):
            raise InputError("expected a separate env for each row, got the same one twice")
        self.envs = list(envs)
        self.num_envs = len(envs)
        self.observation_space = space = flat_space(self.envs[0].observation_space)
        self.action_space = self.envs[0].action_space
        if self.action_space.shape is None:
            raise InputError(f"expected an action space of arrays, got {self.action_space}")
        check_same_spaces([(env.observation_space, env.action_space) for env in self.envs])
        self._obs = allocate(self.observation_space, len(envs))
        self._flatten = flattener(self.envs[0].observation_space, space)
        self._trees: list[Any] = [None] * len(envs)
        self._snapshots = [find_method(env, "snapshot") for env in envs]

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None],
        options: Sequence[dict[str, Any] | None],
    ) -> tuple[Array, dict[int, dict[str, Any]]]:
        infos = {}
        for row, seed, option in zip(rows.tolist(), seeds, options, strict=True):
            obs, infos[row] = self.envs[row].reset(seed=seed, options=option)
            self._obs[row], self._trees[row] = self._flatten(obs) if self._flatten else obs, obs
        return self._obs[rows], infos

    def step(self, rows: Array, actions: Array) -> Tick:
        rewards, infos = np.zeros(len(rows)), {}
        terminated, truncated = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        given = actions.tolist() if actions.ndim == 1 else actions
        for index, row in enumerate(rows.tolist()):
            result = self.envs[row].step(given[index])
            obs, rewards[index], terminated[index], truncated[index], infos[row] = result
            self._obs[row], self._trees[row] = self._flatten(obs) if self._flatten else obs, obs
        return Tick(self._obs.take(rows, axis=0), rewards, terminated, truncated, infos)

    def snapshot(self, rows: Array) -> Any:
        parts = self._own_snapshots(rows)
        return join_snapshots(parts) if parts else self._obs[rows]

    def _own_snapshots(self, rows: Array) -> list[Any]:
        """Each row's batch of one, or none if the snapshot is just the observations' array."""
        parts = [method() for row in rows.tolist() if (method := self._snapshots[row])]
        return parts or ([[self._trees[row]] for row in rows.tolist()] if self._flatten else [])

    def close(self) -> None:
        for env in self.envs:
            env.close()


def check_same_spaces(spaces: Sequence[tuple[gym.Space[Any], gym.Space[Any]]]) -> None:
    for pair in spaces:
        if pair != spaces[0]:
            raise InputError(
                f"expected every env to have {spaces[0][0]} and {spaces[0][1]}, "
                f"got {pair[0]} and {pair[1]}"
            )


def join_snapshots(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    return parts[0] if len(parts) == 1 else getattr(parts[0], "concatenate", np.concatenate)(parts)


def env_action(action: Array) -> Any:
    """One row's action as envs expect it: a discrete one is a plain int."""
    return action if action.ndim else action.item()


def find_method(env: Any, name: str) -> Any:
    """The method of the outermost wrapper or env that defines it, or None."""
    while not hasattr(type(env), name):
        if not isinstance(env, gym.Wrapper):
            return None
        env = env.env
    return getattr(env, name)
