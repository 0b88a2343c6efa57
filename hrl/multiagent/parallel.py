"""PettingZoo's parallel envs as a `JointEnv`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hrl._checks import check_count, import_extra
from hrl.errors import InputError
from hrl.multiagent.protocol import Seats
from hrl.options.gym_batch import check_same_spaces, env_action, join_snapshots
from hrl.protocols import Array, Tick
from hrl.spaces import allocate
from hrl.trees import bounded, flat_space
from hrl.trees.box import flattener


class ParallelWorlds:
    """Some copies of a parallel env. Each agent has a row for each, and a world whose agents
    have all left is reset. Play `i` is seeded with `seed + i`.

    An agent's snapshot is its observation, unless the env has a method `snapshot(agent)` that
    gives a batch of one.

    Args:
        max_len: bounds the `Sequence`s in observations: see `hrl.trees.bounded`.
        max_ticks: a play is truncated here.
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
        self.envs, self._max_ticks = list(envs), max_ticks
        self.agents: dict[Any, Seats] = {}
        self._flatten = {}
        for agent in envs[0].possible_agents:
            spaces = [(env.observation_space(agent), env.action_space(agent)) for env in envs]
            check_same_spaces(spaces)
            seen, actions = spaces[0]
            flat = flat_space(seen if max_len is None else bounded(seen, max_len))
            self.agents[agent] = Seats(flat, actions, len(envs), len(envs))
            self._flatten[agent] = flattener(seen, flat)
        self.reset(None, None)

    def reset(self, seed: int | None, plays: int | None) -> None:
        self._seed, self._plays, self._played = seed, plays, 0
        self._present: list[set[Any]] = [set() for _ in self.envs]
        self._latest: list[dict[Any, Any]] = [{} for _ in self.envs]
        self._ticks = [self._max_ticks] * len(self.envs)

    def admit(self) -> dict[Any, tuple[Array, Array]] | None:
        entering: dict[Any, list[int]] = {}
        for row, env in enumerate(self.envs):
            if self._is_over(row):
                if self._played == self._plays:
                    continue
                seed = None if self._seed is None else self._seed + self._played
                self._latest[row], self._ticks[row] = dict(env.reset(seed=seed)[0]), 0
                self._played += 1
                if not env.agents:
                    raise InputError("expected the env to have an agent after its reset")
            for agent in (agent for agent in env.agents if agent not in self._present[row]):
                if agent not in self.agents:
                    raise InputError(f"the agent {agent!r} is not among the env's possible_agents")
                entering.setdefault(agent, []).append(row)
                self._present[row].add(agent)
        if not any(self._present):
            return None
        return {a: (np.array(rows), self._observe(a, rows)) for a, rows in entering.items()}

    def step(self, moves: Mapping[Any, tuple[Array, Array]]) -> dict[Any, Tick]:
        actions: dict[int, dict[Any, Any]] = {}
        for agent, (rows, own) in moves.items():
            for row, action in zip(rows.tolist(), own, strict=True):
                actions.setdefault(row, {})[agent] = env_action(action)
        results = {row: self.envs[row].step(given) for row, given in actions.items()}
        for row, (obs, *_) in results.items():
            self._latest[row] |= obs
            self._ticks[row] += 1
        return {
            agent: self._tick(agent, rows.tolist(), results) for agent, (rows, _) in moves.items()
        }

    def snapshot(self, agent: Any, rows: Array) -> Any:
        if hasattr(self.envs[0].unwrapped, "snapshot"):
            return join_snapshots([self.envs[row].unwrapped.snapshot(agent) for row in rows])
        if self._flatten[agent]:
            return [self._latest[row][agent] for row in rows]
        return self._observe(agent, rows.tolist())

    def _is_over(self, row: int) -> bool:
        return self._ticks[row] >= self._max_ticks or not self.envs[row].agents

    def _tick(self, agent: Any, rows: list[int], results: Mapping[int, Any]) -> Tick:
        rewards, terminated, truncated, infos = (
            [results[row][part].get(agent, default) for row in rows]
            for part, default in enumerate((0.0, False, False, {}), start=1)
        )
        for index, row in enumerate(rows):
            if self._is_over(row) or agent not in self.envs[row].agents:
                truncated[index] = not terminated[index]
            if terminated[index] or truncated[index]:
                self._present[row].discard(agent)
        ends = np.array(terminated, bool), np.array(truncated, bool)
        by_row = dict(zip(rows, infos, strict=True))
        return Tick(self._observe(agent, rows), np.array(rewards, float), *ends, by_row)

    def _observe(self, agent: Any, rows: list[int]) -> Array:
        obs, flatten = (
            allocate(self.agents[agent].observation_space, len(rows)),
            self._flatten[agent],
        )
        for index, row in enumerate(rows):
            if agent not in self._latest[row]:
                raise InputError(f"the env has given no observation for its agent {agent!r}")
            try:
                obs[index] = (
                    flatten(self._latest[row][agent]) if flatten else self._latest[row][agent]
                )
            except InputError as error:
                raise InputError(f"{agent}: {error}") from None
        return obs
