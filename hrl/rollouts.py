"""Whole episodes of flat and hierarchical policies."""

import inspect
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl._checks import check_count
from hrl._frames import shared
from hrl.errors import InputError
from hrl.monitor import episode_statistics, info_filter
from hrl.options import GymBatch, OptionsExecutor, OptionsVecEnv, OptionsWrapper
from hrl.options.faces import masked_observation
from hrl.protocols import Array, Planner, Policy, Situation
from hrl.spaces import has_mask
from hrl.transitions import Decisions, Trajectory

__all__ = ["Episode", "Evaluation", "as_policy", "rollout"]


@dataclass(frozen=True, eq=False)
class Episode:
    """One episode of a rollout.

    Attributes:
        decisions: its records, with their ticks.
        info: the env's last.
        statistics: see `hrl.monitor.EpisodeMonitor`.
        frames: the first and one after each tick, if they were asked for.
    """

    decisions: Decisions
    info: dict[str, Any]
    statistics: dict[str, float]
    frames: Sequence[Any] = ()

    @property
    def trajectory(self) -> Trajectory:
        ticks = self.decisions
        obs = np.concatenate([ticks.tick_obs, ticks.next_obs[-1:]])
        return Trajectory(obs, ticks.tick_acts, bool(ticks.terminated[-1]), ticks.tick_rewards)


class Evaluation(NamedTuple):
    """A policy's figures, with a row of a table and the record of each episode."""

    metrics: dict[str, float | None]
    rows: list[dict[str, Any]]
    episodes: list[Episode]


def as_policy(model: Any, deterministic: bool = True) -> Policy:
    """A `Policy` from one, or from a Stable-Baselines3 model or policy, flat or on options."""
    if acting := getattr(getattr(model, "policy", model), "acting", None):
        return acting(deterministic)
    if not hasattr(model, "predict"):
        if not callable(model):
            raise InputError(f"expected a policy or an SB3 model, got a {type(model).__name__}")
        return model
    masked = has_mask(model.observation_space)
    takes_masks = "action_masks" in inspect.signature(model.predict).parameters

    def policy(situation: Situation) -> Array:
        obs = masked_observation(situation.obs, situation.mask) if masked else situation.obs
        extra = {"action_masks": situation.mask} if takes_masks else {}
        return model.predict(obs, deterministic=deterministic, **extra)[0]

    return policy


def rollout(
    env: Any,
    policy: Any,
    planner: Planner | None = None,
    *,
    episodes: int | None = None,
    min_ticks: int | None = None,
    max_episode_ticks: int = 10_000,
    seed: int | None = None,
    reset_options: Sequence[dict[str, Any]] | None = None,
    frames: bool = False,
    drop_info: str | Sequence[str] = (),
) -> list[Episode]:
    """Run whole episodes: one, or `episodes` of them, or enough for `min_ticks`, or both.

    Every episode that is started is finished, so short ones are not favoured.

    Args:
        env: a Gymnasium env, a `BatchedEnv`, or any face of the options layer.
        policy: see `as_policy`.
        planner: for an env without one. With none at all the policy is flat.
        max_episode_ticks: episodes are truncated here, so a rollout ends where the env does not.
        seed: episode `i` is reset with `seed + i`.
        reset_options: one for each episode; it sets their number.
        frames: keep what the env's `render()` gives at every tick.
        drop_info: regular expressions for the keys to leave out of `Episode.info`.
    """
    if reset_options is not None:
        if episodes is not None or min_ticks is not None:
            raise InputError("reset_options sets the number of episodes; give no other number")
        episodes = len(reset_options)
    episodes = 1 if episodes is None else episodes
    check_count("episodes", episodes)
    check_count("max_episode_ticks", max_episode_ticks)
    if min_ticks is not None:
        check_count("min_ticks", min_ticks)
    executor, choose = _executor(env, planner), as_policy(policy)
    log = _Log(executor, frames, info_filter(drop_info))
    running = np.zeros(executor.env.num_envs, bool)
    while True:
        wanted = episodes - log.started if log.ticks >= (min_ticks or 0) else len(running)
        if len(rows := np.flatnonzero(~running)[: max(wanted, 0)]):
            numbers = range(log.started, log.started + len(rows))
            seeds = None if seed is None else [seed + number for number in numbers]
            executor.reset(rows, seeds, reset_options and [reset_options[n] for n in numbers])
            running[rows] = True
            log.start(rows)
        if not len(rows := np.flatnonzero(running)):
            return log.episodes()
        choices = choose(executor.situation(rows))
        render = log.render if frames else None
        decisions = executor.step(
            choices, rows, max_episode_ticks=max_episode_ticks, on_tick=render
        )
        running[rows[decisions.ended]] = False
        log.add(decisions)


def _executor(env: Any, planner: Planner | None) -> OptionsExecutor:
    if isinstance(env, gym.Wrapper) and has_mask(env.observation_space):
        while isinstance(env, gym.Wrapper) and not isinstance(env, OptionsWrapper):
            env = env.env
    if isinstance(env, OptionsWrapper | OptionsVecEnv):
        env = env.executor
    if not isinstance(env, OptionsExecutor):
        return OptionsExecutor(GymBatch([env]) if isinstance(env, gym.Env) else env, planner)
    if planner is not None:
        raise InputError("expected no planner for an env of the options layer, which has its own")
    return env


class _Log:
    """Sorts the interleaved steps of a rollout into episodes."""

    def __init__(
        self,
        executor: OptionsExecutor,
        frames: bool,
        keep: Callable[[dict[str, Any]], dict[str, Any]],
    ) -> None:
        self.started = self.ticks = 0
        self._executor, self._keep, self._wants_frames = executor, keep, frames
        self._envs = executor.env.envs if isinstance(executor.env, GymBatch) else []
        if frames and not (self._envs and all(env.render_mode for env in self._envs)):
            raise InputError("frames expected a Gymnasium env with a render_mode, got none")
        self._number = np.zeros(executor.env.num_envs, np.int64)  # of each row's episode
        self._began = np.zeros(executor.env.num_envs)
        self._steps: list[Decisions] = []
        self._step_numbers: list[Array] = []
        self._frames: dict[int, list[Any]] = defaultdict(list)
        self._endings: dict[int, tuple[dict[str, Any], float]] = {}

    def start(self, rows: Array) -> None:
        self._number[rows] = self.started + np.arange(len(rows))
        self._began[rows] = time.perf_counter()
        self.started += len(rows)
        self.render(rows)

    def render(self, rows: Array) -> None:
        for row in rows if self._wants_frames else ():
            self._frames[self._number[row]].append(self._envs[row].render())

    def add(self, decisions: Decisions) -> None:
        self.ticks += len(decisions.tick_obs)
        obs, next_obs = shared(decisions.tick_obs), shared(decisions.next_obs)
        self._steps.append(replace(decisions, tick_obs=obs, next_obs=next_obs))
        self._step_numbers.append(self._number[decisions.stream])
        for row in decisions.stream[decisions.ended]:
            seconds = float(time.perf_counter() - self._began[row])
            self._endings[self._number[row]] = self._executor.infos[row], seconds

    def episodes(self) -> list[Episode]:
        everything, numbers = Decisions.concatenate(self._steps), np.concatenate(self._step_numbers)
        groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        episodes, total_ticks = [], 0
        for number, group in enumerate(groups):
            decisions, (info, seconds) = everything.take(group), self._endings[number]
            total_ticks += len(decisions.tick_obs)
            statistics = episode_statistics(
                decisions.tick_rewards,
                decisions=len(decisions),
                seconds=seconds,
                total_ticks=total_ticks,
                info=info,
                env=self._envs[0] if self._envs else self._executor.env,
            )
            episodes.append(Episode(decisions, self._keep(info), statistics, self._frames[number]))
        return episodes
