"""`ParallelTraffic`: `Traffic` and its options as a PettingZoo env."""

from collections import defaultdict
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.driving.envs.shared import AGENT_NAME
from hrl.driving.envs.traffic import Traffic
from hrl.driving.perception.observations import Observer
from hrl.driving.recordings import synthetic_town
from hrl.driving.recordings.loading import Recordings
from hrl.errors import InputError
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array
from hrl.runtime.checks import import_extra

__all__ = ["ParallelTraffic"]

ParallelEnv: Any = import_extra("pettingzoo", "multiagent").ParallelEnv
_ByAgent = dict[str, Any]


class ParallelTraffic(ParallelEnv):
    """A PettingZoo `ParallelEnv` in which every vehicle chooses an option at each step.

    An agent is named `vehicle_` and its track's id. It joins at the end of the step in which it has
    entered, and has kept its speed and its lane until then. An episode is one recording, or with
    `window_ticks` a part of one.

    **Observation:** `observation`, the vector of the `Observer`, and `action_mask`.

    **Action:** the number of an option. For a masked one, the nearest that is allowed runs.

    **Reward:** the sum of those of `Traffic` over the step's ticks.

    **Info:** `aborted` says whether the vehicle has lost a gap to another, and at its end there is
    the info of `Traffic`.

    Args:
        planner: a `planners.TrafficPlanner`.
        recordings: as for `Traffic`; by default a synthetic town.
        **settings: those of `Traffic`. The observer is `Observer("lanes", motion=True)` by default.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "hrl_traffic_v0", "render_modes": []}
    render_mode = None

    def __init__(self, planner: Any, recordings: Recordings | None = None, **settings: Any) -> None:
        if not hasattr(planner, "steady"):
            raise InputError(f"expected a TrafficPlanner, got a {type(planner).__name__}")
        if not settings.get("reserved_entry", True):
            raise InputError("reserved_entry=False is for policies that reserve nothing")
        self._has_windows = settings.get("window_ticks") is not None
        settings.setdefault("observer", Observer("lanes", motion=True))
        self._env = Traffic([synthetic_town()] if recordings is None else recordings, 1, **settings)
        seats, self._planner = self._env.agents[AGENT_NAME], planner
        self._checked = CheckedPlanner(planner, seats.action_space, on_infeasible="fallback")
        self._track_ids = self._env.simulator.replay.entrants["track_id"]
        ids = np.unique(self._track_ids[self._env._control.ego_tracks])
        self.possible_agents, self.agents = [f"vehicle_{one}" for one in ids], list[str]()
        masks = gym.spaces.MultiBinary(count := len(self._checked.names))
        seen = gym.spaces.Dict(observation=seats.observation_space, action_mask=masks)
        self._observation_space, self._action_space = seen, gym.spaces.Discrete(count)
        self._rng = np.random.default_rng()
        self._rows: Array = np.zeros(0, int)
        self._mask: Array = np.zeros((0, count), bool)

    def observation_space(self, agent: str) -> gym.spaces.Dict:
        return self._observation_space

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self._action_space

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_ByAgent, _ByAgent]:
        """Begin an episode.

        Args:
            seed: seeds this and the following episodes.
            options: `{"recording": i}` plays the `i`th recording, and not a drawn one.
        """
        env, self._rng = self._env, self._rng if seed is None else np.random.default_rng(seed)
        count = len(env._recordings)
        if self._has_windows and "recording" in (options or {}):
            raise InputError("the option recording plays a whole one, so leave window_ticks out")
        number = (options or {}).get("recording", self._rng.integers(count))
        if number not in range(count):
            raise InputError(f"the option recording must be from 0 to {count - 1}, got {number!r}")
        env.reset(int(self._rng.integers(2**63)), number + 1)
        env._played, self._rows = number, self._rows[:0]
        obs, *_, infos = self._drive({})
        return obs, infos

    def step(self, actions: _ByAgent) -> tuple[_ByAgent, ...]:
        """Run an option for each of `agents`, until the next decision.

        Args:
            actions: by agent, the number of its option.
        """
        if not self.agents or (missing := set(self.agents) - actions.keys()):
            lacks = f"an action for {min(missing)}" if self.agents else "reset() before this step"
            raise InputError(f"expected {lacks}")
        options, _ = self._checked.admit([actions[name] for name in self.agents], self._mask)
        plans = self._checked.start(self._env.snapshot(AGENT_NAME, self._rows), options)
        return self._drive(dict(zip(self.agents, plans["is_refused"].tolist(), strict=True)))

    def _drive(self, aborted: dict[str, bool]) -> tuple[_ByAgent, ...]:
        """Go on to the next decision at which somebody is on the road, or to the play's end."""
        env, rows = self._env, self._rows
        rewards, last, has_moved = defaultdict[str, float](float), {}, False
        while (entered := env.admit()) is not None:
            newcomers = entered[AGENT_NAME][0] if entered else rows[:0]
            rows = np.union1d(rows, newcomers)
            if has_moved and len(rows) and env._ledger.frames[0] % self._planner.ticks == 0:
                break
            if len(newcomers):
                steady = np.full(len(newcomers), self._planner.steady)
                self._checked.start(env.snapshot(AGENT_NAME, newcomers), steady)
            places, ran = env._run_reserved(rows, self._planner.ticks)
            sums = np.add.reduceat(ran.tick_rewards, ran.duration.cumsum() - ran.duration)
            names = self._names(rows[places])
            for index, (row, name) in enumerate(zip(rows[places], names, strict=True)):
                rewards[name] += sums[index]
                if row in ran.infos and name in aborted:
                    last[name] = ran.next_obs[index], bool(ran.terminated[index]), ran.infos[row]
            rows, has_moved = np.setdiff1d(rows, list(ran.infos)).astype(int), True
        return self._results(rows, rewards, last, aborted)

    def _results(
        self, rows: Array, rewards: _ByAgent, last: _ByAgent, aborted: _ByAgent
    ) -> tuple[_ByAgent, ...]:
        self._rows, self.agents = rows, self._names(rows)
        snapshot = self._env.snapshot(AGENT_NAME, rows)
        self._mask, _ = self._checked.masks(snapshot, len(rows))
        pairs = zip(self._env._observe(snapshot), self._mask, strict=True)
        seen: _ByAgent = dict(zip(self.agents, pairs, strict=True))
        seen |= {name: (obs, np.ones(self._mask.shape[1])) for name, (obs, *_) in last.items()}
        return (
            {n: {"observation": o, "action_mask": m.astype(np.int8)} for n, (o, m) in seen.items()},
            {name: float(rewards[name]) for name in seen},
            {name: name in last and last[name][1] for name in seen},
            {name: name in last and not last[name][1] for name in seen},
            {
                n: {"aborted": aborted.get(n, False)} | (last[n][2] if n in last else {})
                for n in seen
            },
        )

    def _names(self, rows: Array) -> list[str]:
        return [f"vehicle_{one}" for one in self._track_ids[self._env.simulator.tracks_of(rows)]]
