"""`ParallelWorlds`: PettingZoo's parallel envs as a `JointEnv`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.multiagent.protocol import Seats
from hrl.options.batches.env_masks import checked_masks, checked_method, stated_mask
from hrl.options.batches.env_results import (
    RESET_PARTS,
    STEP_PARTS,
    ObservationCheck,
    checked_flag,
    checked_info,
    checked_reward,
    naming_env,
    result_parts,
)
from hrl.options.batches.gym_batch import check_same_spaces, env_action, join_snapshots
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_count, import_extra
from hrl.trees import bounded, flat_space
from hrl.trees.box import flattener


class ParallelWorlds:
    """Several copies of a PettingZoo `ParallelEnv` as one `JointEnv`.

    Each agent has a row for each copy. A copy whose agents have all left is reset, and play `i` is
    seeded with `seed + i`.

    An agent's snapshot is its observation, unless the env has a method `snapshot(agent)` that
    gives a batch of one. An `action_mask` in its observation or in its info is honoured, and
    otherwise the env's method `action_masks(agent)`.

    An env without `possible_agents` is reset once here to show its first agents. Others are
    added when they appear.

    Args:
        envs: separate envs with the same spaces.
        max_len: bounds the `Sequence`s in observations: see `hrl.trees.bounded`.
        max_ticks: a play is truncated after this many ticks.
    """

    def __init__(
        self,
        envs: Sequence[Any],
        *,
        max_len: int | Mapping[str, int] | None = None,
        max_ticks: int = 10_000,
    ) -> None:
        parallel = import_extra("pettingzoo", "multiagent").ParallelEnv
        check_count("max_ticks", max_ticks)
        if not isinstance(envs, Sequence) or not envs or len(set(map(id, envs))) < len(envs):
            raise InputError("expected a list of one or more separate envs")
        for env in envs:
            if not isinstance(env, parallel):
                raise InputError(f"expected a PettingZoo ParallelEnv, got a {type(env).__name__}")
        self.envs, self._max_ticks, self._max_len = list(envs), max_ticks, max_len
        self._name = type(envs[0].unwrapped).__name__
        self._has_snapshots = hasattr(envs[0].unwrapped, "snapshot")
        self._has_mask_method = hasattr(envs[0], "action_masks")
        self.agents: dict[Any, Seats] = {}
        self._readers: dict[Any, Callable[[Any], Array]] = {}
        self.reset(None, None)
        if getattr(envs[0], "possible_agents", None) is None:
            self._start_play(0, seed=0)
            self.reset(None, None)
        self._lists_agents = getattr(envs[0], "possible_agents", None) is not None
        for agent in envs[0].possible_agents if self._lists_agents else envs[0].agents:
            self._add_agent(agent, self.envs if self._lists_agents else self.envs[:1])

    def reset(self, seed: int | None, plays: int | None) -> None:
        self._seed, self._plays, self._played = seed, plays, 0
        self._present: list[set[Any]] = [set() for _ in self.envs]
        self._latest: list[dict[Any, Any]] = [{} for _ in self.envs]
        self._masks: list[dict[Any, Array | None]] = [{} for _ in self.envs]
        self._ticks = [self._max_ticks] * len(self.envs)

    def admit(self) -> dict[Any, tuple[Array, Array]] | None:
        entering: dict[Any, list[int]] = {}
        for row, env in enumerate(self.envs):
            if self._is_over(row):
                if self._played == self._plays:
                    continue
                self._start_play(row, None if self._seed is None else self._seed + self._played)
                self._played += 1
            for agent in (agent for agent in env.agents if agent not in self._present[row]):
                if agent not in self.agents:
                    self._add_newcomer(agent, env)
                entering.setdefault(agent, []).append(row)
                self._present[row].add(agent)
        if not any(self._present):
            return None
        return {a: (np.array(rows), self._observe(a, rows)) for a, rows in entering.items()}

    def step(self, moves: Mapping[Any, tuple[Array, Array]]) -> dict[Any, Tick]:
        actions: dict[int, dict[Any, Any]] = {}
        for agent, (rows, own) in moves.items():
            space = self.agents[agent].action_space
            for row, action in zip(rows.tolist(), own, strict=True):
                actions.setdefault(row, {})[agent] = env_action(action, space)
        results = {}
        for row, given in actions.items():
            results[row] = self._dicts_by_agent(self.envs[row].step(given), "step", STEP_PARTS)
            self._keep_latest(row, results[row][0], results[row][-1])
            self._ticks[row] += 1
        return {
            agent: self._agent_tick(agent, rows.tolist(), results)
            for agent, (rows, _) in moves.items()
        }

    def snapshot(self, agent: Any, rows: Array) -> Any:
        if self._has_snapshots:
            return join_snapshots([self.envs[row].unwrapped.snapshot(agent) for row in rows])
        if not isinstance(self._readers[agent], ObservationCheck):
            return [self._latest[row][agent] for row in rows]
        return self._observe(agent, rows.tolist())

    def action_masks(self, agent: Any, rows: Array) -> Array | None:
        """Which low-level actions an agent may take now.

        Args:
            agent: its name.
            rows: (rows,) the copies of the env to ask.

        Returns:
            Booleans of shape `(rows, actions)`, or `None` if none of the copies states a mask.
        """
        stated = [self._masks[row].get(agent) for row in rows.tolist()]
        if all(mask is None for mask in stated):
            return None
        with naming_env(self._name, agent):
            return checked_masks(stated, self.agents[agent].action_space, len(rows))

    def _add_agent(self, agent: Any, envs: Sequence[Any]) -> None:
        spaces = [(env.observation_space(agent), env.action_space(agent)) for env in envs]
        check_same_spaces(spaces)
        seen, actions = spaces[0]
        flat = flat_space(seen if self._max_len is None else bounded(seen, self._max_len))
        self.agents[agent] = Seats(flat, flat_space(actions), len(self.envs), len(self.envs))
        self._readers[agent] = flattener(seen, flat) or ObservationCheck(flat)

    def _add_newcomer(self, agent: Any, env: Any) -> None:
        if self._lists_agents:
            raise InputError(f"the agent {agent!r} is not among the env's possible_agents")
        self._add_agent(agent, [env])

    def _start_play(self, row: int, seed: int | None) -> None:
        env = self.envs[row]
        obs, infos = self._dicts_by_agent(env.reset(seed=seed), "reset", RESET_PARTS)
        self._latest[row], self._masks[row], self._ticks[row] = {}, {}, 0
        self._keep_latest(row, obs, infos)
        if not env.agents:
            raise InputError("expected the env to have an agent after its reset")

    def _keep_latest(self, row: int, obs: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        self._latest[row] |= obs
        for agent in {*obs, *infos}:
            self._masks[row][agent] = stated_mask(self._latest[row].get(agent), infos.get(agent))
        for agent in self.envs[row].agents if self._has_mask_method else ():
            if stated_mask(self._latest[row].get(agent), infos.get(agent)) is None:
                self._masks[row][agent] = checked_method(self.envs[row], "agent")(agent)

    def _dicts_by_agent(
        self, result: Any, method: str, names: Sequence[str]
    ) -> list[Mapping[Any, Any]]:
        """A result's dicts by agent. The infos of a reset may be None."""
        with naming_env(self._name):
            parts = list(result_parts(result, method, names))
            if method == "reset" and parts[-1] is None:
                parts[-1] = {}
            for name, part in zip(names, parts, strict=True):
                if not isinstance(part, Mapping):
                    raise InputError(
                        f"expected {method}() to give {name} as a dict by agent, "
                        f"got a {type(part).__name__}"
                    )
        return parts

    def _is_over(self, row: int) -> bool:
        return self._ticks[row] >= self._max_ticks or not self.envs[row].agents

    def _agent_tick(self, agent: Any, rows: list[int], results: Mapping[int, Any]) -> Tick:
        rewards, terminated, truncated, infos = (
            [results[row][part].get(agent, default) for row in rows]
            for part, default in enumerate((0.0, False, False, {}), start=1)
        )
        with naming_env(self._name, agent):
            rewards, infos = list(map(checked_reward, rewards)), list(map(checked_info, infos))
            terminated = [checked_flag(flag, "terminated") for flag in terminated]
            truncated = [checked_flag(flag, "truncated") for flag in truncated]
        for index, row in enumerate(rows):
            if self._is_over(row) or agent not in self.envs[row].agents:
                truncated[index] = not terminated[index]
            if terminated[index] or truncated[index]:
                self._present[row].discard(agent)
        ends = np.array(terminated, bool), np.array(truncated, bool)
        by_row = dict(zip(rows, infos, strict=True))
        return Tick(self._observe(agent, rows), np.array(rewards, float), *ends, by_row)

    def _observe(self, agent: Any, rows: list[int]) -> Array:
        if any(agent not in self._latest[row] for row in rows):
            raise InputError(f"the env has given no observation for its agent {agent!r}")
        with naming_env(self._name, agent):
            return np.array([self._readers[agent](self._latest[row][agent]) for row in rows])
