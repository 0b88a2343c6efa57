"""Gymnasium envs as a `BatchedEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.spaces import allocate


class GymBatch:
    """Steps any subset of some Gymnasium envs, one after another in this process.

    A planner's snapshot is the observation, unless the env has a method `snapshot()`. That gives
    a batch of one: an array, or an object with a length and a class method `concatenate`.
    Dict and Tuple observations are flattened as by `gymnasium.spaces.flatten`.
    """

    def __init__(self, envs: Sequence[gym.Env[Any, Any]]) -> None:
        if not envs:
            raise InputError("expected at least one env, got none")
        if len({id(env) for env in envs}) < len(envs):
            raise InputError("expected a separate env for each row, got the same one twice")
        self.envs = [flat_observations(env) for env in envs]
        self.num_envs = len(envs)
        self.observation_space = self.envs[0].observation_space
        self.action_space = self.envs[0].action_space
        if self.action_space.shape is None:
            raise InputError(f"expected an action space of arrays, got {self.action_space}")
        check_same_spaces([(env.observation_space, env.action_space) for env in self.envs])
        self._obs = allocate(self.observation_space, len(envs))
        self._snapshots = [find_method(env, "snapshot") for env in envs]

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None],
        options: Sequence[dict[str, Any] | None],
    ) -> tuple[Array, dict[int, dict[str, Any]]]:
        infos = {}
        for row, seed, option in zip(rows.tolist(), seeds, options, strict=True):
            self._obs[row], infos[row] = self.envs[row].reset(seed=seed, options=option)
        return self._obs[rows], infos

    def step(self, rows: Array, actions: Array) -> Tick:
        rewards, infos = np.zeros(len(rows)), {}
        terminated, truncated = np.zeros((2, len(rows)), bool)
        for index, row in enumerate(rows.tolist()):
            result = self.envs[row].step(env_action(actions[index]))
            self._obs[row], rewards[index], terminated[index], truncated[index], infos[row] = result
        return Tick(self._obs[rows], rewards, terminated, truncated, infos)

    def snapshot(self, rows: Array) -> Any:
        parts = self.own_snapshots(rows)
        return join_snapshots(parts) if parts else self._obs[rows]

    def own_snapshots(self, rows: Array) -> list[Any]:
        """Each row's batch of one, or none if the envs have no `snapshot()`."""
        return [method() for row in rows.tolist() if (method := self._snapshots[row])]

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
    return parts[0] if len(parts) == 1 else getattr(parts[0], "concatenate", np.concatenate)(parts)


def flat_observations(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    if isinstance(env.observation_space, gym.spaces.Dict | gym.spaces.Tuple):
        return gym.wrappers.FlattenObservation(env)
    return env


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
