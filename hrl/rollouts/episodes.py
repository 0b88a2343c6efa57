"""`rollout`, which runs a policy for whole episodes."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from hrl.errors import InputError
from hrl.monitor import episode_statistics, info_filter
from hrl.options import GymBatch, OptionsExecutor, OptionsVecEnv, OptionsWrapper
from hrl.options.batches import env_access
from hrl.policies.sampling import sample_choices
from hrl.protocols import Array, BatchedEnv, Planner
from hrl.rollouts.outer_wrappers import OuterWrappers
from hrl.rollouts.sb3_models import as_policy
from hrl.runtime.checks import check_count
from hrl.runtime.frames import shared
from hrl.spaces import has_mask
from hrl.transitions import Decisions, Trajectory, with_log_probs


@dataclass(frozen=True, eq=False)
class Episode:
    """One episode of a rollout.

    Args:
        decisions: its records, with their ticks.
        info: the env's last info.
        statistics: its return, its length and more. `hrl.monitor.EpisodeMonitor` lists them.
        frames: the first frame and one after each tick, if they were asked for.
    """

    decisions: Decisions
    info: dict[str, Any]
    statistics: dict[str, float]
    frames: Sequence[Any] = ()

    @property
    def trajectory(self) -> Trajectory:
        """Its ticks alone, as a demonstration holds them."""
        ticks = self.decisions
        obs = np.concatenate([ticks.tick_obs, ticks.next_obs[-1:]])
        return Trajectory(obs, ticks.tick_acts, bool(ticks.terminated[-1]), ticks.tick_rewards)


class Evaluation(NamedTuple):
    """The result of evaluating a policy.

    Attributes:
        metrics: its figures by name. One that is undefined is `None`.
        rows: a row of a table for each episode.
        episodes: the episodes themselves.
    """

    metrics: dict[str, float | None]
    rows: list[dict[str, Any]]
    episodes: list[Episode]


def rollout(
    env: Any,
    policy: Any,
    planner: Planner | None = None,
    *,
    episodes: int | None = None,
    min_ticks: int | None = None,
    max_episode_ticks: int = 10_000,
    seed: int | Sequence[int] | None = None,
    reset_options: Sequence[dict[str, Any]] | None = None,
    frames: bool = False,
    drop_info: str | Sequence[str] = (),
) -> list[Episode]:
    """Run whole episodes: one, or `episodes` of them, or enough for `min_ticks`, or both.

    Every episode that is started is finished, so short ones are not favoured.

    Args:
        env: a Gymnasium env, a `BatchedEnv`, an `OptionsWrapper`, an `OptionsVecEnv` or an
            executor. Wrappers around an `OptionsWrapper` are stepped too, once a decision.
        policy: anything that `as_policy` takes. A model acts deterministically.
        planner: the options, for an env that has none yet. With none at all the policy is flat.
        episodes: how many episodes to run, or with `min_ticks` how many at least.
        min_ticks: more episodes are started until this many ticks have run.
        max_episode_ticks: episodes are truncated here, so a rollout ends where the env does not.
        seed: episode `i` is reset with `seed + i`, or with `seed[i]` if there is one for each.
        reset_options: the `options` of each episode's reset. It sets the number of episodes.
        frames: whether to keep a copy of what the env's `render()` gives at every tick.
        drop_info: regular expressions for the keys to leave out of `Episode.info`.

    Returns:
        The episodes, in the order in which they started.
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
    executor, runner = _executor_and_runner(env, planner)
    choose = as_policy(policy, observation_space=executor.env.observation_space)
    is_wide = isinstance(executor.action_space, gym.spaces.MultiDiscrete)
    needs_envs_masks = is_wide and getattr(choose, "takes_masks", False)
    log = _EpisodeLog(executor.env, frames, drop_info)
    running = np.zeros(executor.env.num_envs, bool)
    while True:
        wanted = episodes - log.started if log.ticks >= (min_ticks or 0) else len(running)
        if len(rows := np.flatnonzero(~running)[: max(wanted, 0)]):
            numbers = range(log.started, log.started + len(rows))
            seeds = None if seed is None else [_seed_of(seed, number) for number in numbers]
            runner.reset(rows, seeds, reset_options and [reset_options[n] for n in numbers])
            running[rows] = True
            log.start(rows)
        if not len(rows := np.flatnonzero(running)):
            return log.episodes()
        situation = runner.situation(rows)
        if needs_envs_masks:
            situation = situation._replace(mask=executor._action_masks(rows))
        choices, log_prob = sample_choices(choose, situation)
        render = log.render if frames else None
        decisions = runner.step(choices, rows, max_episode_ticks=max_episode_ticks, on_tick=render)
        if runner is executor:  # an outer wrapper may have changed the choice
            decisions = with_log_probs(decisions, log_prob)
        running[rows[decisions.ended]] = False
        log.add(decisions, runner.infos)


def _seed_of(seed: int | Sequence[int], episode: int) -> int:
    if not isinstance(seed, Sequence):
        return seed + episode
    if episode >= len(seed):
        raise InputError(f"expected a seed for each episode, got only {len(seed)}")
    return seed[episode]


def _executor_and_runner(
    env: Any, planner: Planner | None
) -> tuple[OptionsExecutor, OptionsExecutor | OuterWrappers]:
    """The executor, and what to step: that itself, or the wrappers around it."""
    inner = next((one for one in env_access.layers(env) if isinstance(one, OptionsWrapper)), None)
    outer = None
    if inner is not None and inner is not env and has_mask(env.observation_space):
        env, outer = inner, OuterWrappers(env, inner)
    if isinstance(env, OptionsWrapper | OptionsVecEnv):
        env = env.executor
    if isinstance(env, VecEnv):
        raise InputError(
            f"a rollout cannot step a {type(env).__name__}, whose rows reset by themselves; "
            "give it a Gymnasium env, a GymBatch or a bare OptionsVecEnv"
        )
    if not isinstance(env, OptionsExecutor):
        env = OptionsExecutor(GymBatch([env]) if isinstance(env, gym.Env) else env, planner)
    elif planner is not None:
        raise InputError("expected no planner for an env of the options layer, which has its own")
    return env, outer or env


def _score_normalizer(env: BatchedEnv) -> Callable[[float], float] | None:
    """The env's `get_normalized_score`, also where that is in a worker."""
    name, first = "get_normalized_score", np.zeros(1, np.int64)
    if not isinstance(env, env_access.SeparateEnvs):
        return env_access.find_method(env, name)
    if not env._map_envs(env_access.has_attribute, first, name)[0]:
        return None
    return lambda total: env._map_envs(env_access.call_method, first, name, [total])[0]


class _EpisodeLog:
    """Collects the interleaved steps of a rollout's rows, and sorts them into episodes."""

    def __init__(self, env: BatchedEnv, frames: bool, drop_info: str | Sequence[str]) -> None:
        self.started = self.ticks = 0
        self._env, self._keep, self._wants_frames = env, info_filter(drop_info), frames
        if frames and not all(env_access.render_modes(env, np.arange(env.num_envs))):
            raise InputError("frames expected an env with a render_mode, got none")
        self._number = np.zeros(env.num_envs, np.int64)  # of each row's episode
        self._began = np.zeros(env.num_envs)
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
        if self._wants_frames:
            for row, frame in zip(rows, env_access.render_rows(self._env, rows), strict=True):
                self._frames[self._number[row]].append(frame)

    def add(self, decisions: Decisions, infos: Sequence[dict[str, Any]]) -> None:
        self.ticks += len(decisions.tick_obs)
        obs, next_obs = shared(decisions.tick_obs), shared(decisions.next_obs)
        self._steps.append(replace(decisions, tick_obs=obs, next_obs=next_obs))
        self._step_numbers.append(self._number[decisions.stream])
        for row in decisions.stream[decisions.ended]:
            seconds = float(time.perf_counter() - self._began[row])
            self._endings[self._number[row]] = infos[row], seconds

    def episodes(self) -> list[Episode]:
        everything, numbers = Decisions.concatenate(self._steps), np.concatenate(self._step_numbers)
        groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
        episodes, total_ticks, normalize = [], 0, _score_normalizer(self._env)
        for number, group in enumerate(groups):
            decisions, (info, seconds) = everything.take(group), self._endings[number]
            total_ticks += len(decisions.tick_obs)
            statistics = episode_statistics(
                decisions.tick_rewards,
                decisions=len(decisions),
                seconds=seconds,
                total_ticks=total_ticks,
                info=info,
                normalize=normalize,
            )
            episodes.append(Episode(decisions, self._keep(info), statistics, self._frames[number]))
        return episodes
