"""`CheckedJointEnv`: checks the rows, observations and ticks that a `JointEnv` returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hrl.errors import InputError
from hrl.multiagent.protocol import JointEnv
from hrl.options.batches.env_results import ObservationCheck, checked_tick, naming_env, result_parts
from hrl.protocols import Array, Tick


class CheckedJointEnv:
    """The `admit` and `step` of a `JointEnv`, with their results checked and their infos copied."""

    def __init__(self, env: JointEnv) -> None:
        self._env = env

    def admit(self) -> dict[Any, tuple[Array, Array]] | None:
        if (entries := self._env.admit()) is None:
            return None
        self._check_agents(entries, "admit", self._env.agents)
        checked = {}
        for name, entry in entries.items():
            with naming_env(type(self._env).__name__, name):
                given, obs = result_parts(entry, "admit", ("rows", "obs"))
                if (rows := np.asarray(given)).size:
                    _check_rows(rows, self._env.agents[name].rows)
                    checked[name] = rows, self._check(name)(obs, len(rows))
        return checked

    def step(self, moves: Mapping[Any, tuple[Array, Array]]) -> dict[Any, Tick]:
        ticks, checked = self._env.step(moves), {}
        self._check_agents(ticks, "step", moves)
        for name, (rows, _) in moves.items():
            with naming_env(type(self._env).__name__, name):
                if name not in ticks:
                    raise InputError("expected step() to give a Tick for it, got none")
                own = range(self._env.agents[name].rows)
                checked[name] = checked_tick(ticks[name], self._check(name), len(rows), own)
        return checked

    def _check(self, name: Any) -> ObservationCheck:
        return ObservationCheck(self._env.agents[name].observation_space)

    def _check_agents(self, result: Any, method: str, known: Mapping[Any, Any]) -> None:
        is_dict = isinstance(result, Mapping)
        if not is_dict or not result.keys() <= known.keys():
            got = f"the keys {list(result)}" if is_dict else f"a {type(result).__name__}"
            raise InputError(
                f"the env {type(self._env).__name__}: expected {method}() to give a dict by "
                f"agent, of {list(known)}, got {got}"
            )


def _check_rows(rows: Array, count: int) -> None:
    is_list = rows.ndim == 1 and rows.dtype.kind in "iu"
    if not is_list or rows.min() < 0 or rows.max() >= count or len(np.unique(rows)) < len(rows):
        raise InputError(f"expected different rows from 0 to {count - 1}, got {rows}")
