"""`GymTask`: any Gymnasium env, judged by the env's own reward."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.config.schema.envs import GymSettings
from experiments.runs.files import StoredRun
from experiments.tasks.task import Agent, Metrics
from hrl.demonstrations.dataset import stored_return
from hrl.errors import InputError
from hrl.options import GymBatch, OptionsExecutor
from hrl.options.batches.env_masks import IgnoreMasks, mask_method
from hrl.options.batches.subprocess_batch import batch_of
from hrl.policies.random import RandomPolicy, held_actions
from hrl.protocols import BatchedEnv, Policy
from hrl.rollouts import Episode, Evaluation, rollout
from hrl.rollouts.failures import trouble_before_end
from hrl.runtime.checks import check_count
from hrl.settings import takes
from hrl.sibling_packages import resolve_name
from hrl.spaces import choices_of
from hrl.transitions import Trajectory
from hrl.trees import BoundSequences

# Far from one another, and from the seeds of training, which start at the run's seed.
_FIRST_SEED = {"train": 1_000_000_000, "val": 2_000_000_000, "test": 3_000_000_000}

_LEAD_UP_TICKS = 20
_LEAST_SCORE = 0.5  # of an episode that has not failed, where the env does not say
_AN_EXPERT = "'env.expert={_target_:my_file.MyExpert}'"


@takes(GymSettings)
class GymTask:
    """The `Task` of any Gymnasium env. A split is episodes from seeds that every run shares.

    Args:
        demos: stored demonstrations. Without an expert, their rewards stand for its return.
        forecast: passed on to the env, unless it is `route`.
        **settings: those of `GymSettings`.

    Attributes:
        num_episodes: the size of each split.
        time_limit: the ticks after which the env is registered to be cut off, or None.
        max_ticks: the ticks after which an episode is cut off in any case.
        has_mask_method: whether the env has a method `action_masks` that is kept to.
    """

    warnings: Sequence[str] = ()

    def __init__(
        self, *, demos: str | None = None, forecast: str = "route", **settings: Any
    ) -> None:
        given = GymSettings(**settings)
        for name in "num_envs", "max_ticks", "demo_episodes", "val_episodes", "test_episodes":
            check_count(name, getattr(given, name))
        check_count("workers", given.workers, least=0)
        self.num_episodes = {
            "train": given.demo_episodes,
            "val": given.val_episodes,
            "test": given.test_episodes,
        }
        self._id, self._kwargs = given.id, given.kwargs
        if forecast != "route":  # only an env with traffic takes it, and any other will say so
            self._kwargs = {**given.kwargs, "forecast": forecast}
        check_count("first_rounds", given.first_rounds, least=0)
        self.first_rounds, self._is_early = given.first_rounds, False
        self._kwargs_by_time = self._kwargs, {**self._kwargs, **given.first_kwargs}
        self._num_envs, self._workers = given.num_envs, given.workers
        self.max_ticks = given.max_ticks
        if given.expert is not None and not callable(given.expert):
            raise InputError(f"expected a policy, as in {_AN_EXPERT}, got {given.expert!r}")
        self._expert, self._info_means, self._demos = given.expert, given.info_means, demos
        self._make = partial(_make_env, given.id, given.max_len, given.max_ticks, given.use_masks)
        one = GymBatch([self.make_env()])
        self.observation_space, self.action_space = one.observation_space, one.action_space
        self.metadata, self.has_expert = one.envs[0].metadata, given.expert is not None
        inner = getattr(one.envs[0], "env", None)  # inside the limit of `max_ticks`
        self.time_limit = getattr(getattr(inner, "spec", None), "max_episode_steps", None)
        self.has_mask_method = mask_method(one.envs[0]) is not None

    def prepare(self, splits: Sequence[str], run: StoredRun | None = None) -> dict[str, Any]:
        return {}

    def turn_to(self, number: int) -> bool:
        """Make the envs as in that round of a training. Return whether they were otherwise."""
        was_early, self._is_early = self._is_early, max(number, 1) <= self.first_rounds
        self._kwargs = self._kwargs_by_time[self._is_early]
        if was_early != self._is_early and "_env" in vars(self):
            vars(self).pop("_env").close()
        return was_early != self._is_early

    def files(self) -> dict[str, list[Path]]:
        return {}

    def training_env(self) -> BatchedEnv:
        return self._batch(training=True)

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        return self._make({**self._kwargs, **settings})

    def drawing_env(self, **settings: Any) -> gym.Env[Any, Any]:
        if "rgb_array" not in self.metadata.get("render_modes", ()):
            raise InputError(f"the env {self._id} has no render mode rgb_array")
        return self.make_env(render_mode="rgb_array", **settings)

    def expert(self) -> Agent:
        if self._expert is None:
            raise InputError(f"{self._id} has no expert: give {_AN_EXPERT}, or demos=PATH")
        return Agent.of_rule(self._expert)

    def probes(self) -> dict[str, Policy]:
        return held_actions(self.action_space)

    def audit_ground(self, split: str, most: int) -> tuple[BatchedEnv, int, int, int]:
        count = min(most, self.num_episodes[split])
        return self._env_of(split), count, self.max_ticks, _FIRST_SEED[split]

    def record(self, agent: Agent) -> list[Trajectory]:
        return [episode.trajectory for episode in self._run(agent, "train")]

    def validate(self, agent: Agent) -> Metrics:
        return self._summary(self._run(agent, "val"))

    def score(self, metrics: Metrics) -> float:
        return metrics["return_mean"] or 0.0

    def test(self, agent: Agent, out: Path | None = None) -> Evaluation:
        episodes = self._run(agent, "test")
        low, high = (self.baselines.get(k, {}).get("return_mean") for k in ("random", "expert"))

        def normalized(mean: float | None) -> float | None:
            if mean is None or low is None or high is None or high == low:
                return None
            return (mean - low) / (high - low)

        scale: Metrics = {"expert_return_mean": high, "random_return_mean": low}
        scale["normalized_score"] = normalized(_mean_return(episodes))
        if agent.planner is not None:  # what the options achieve by themselves, with no learning
            at_random = agent._replace(policy=RandomPolicy(choices_of(agent.planner), seed=0))
            mean = scale["random_options_return_mean"] = _mean_return(self._run(at_random, "test"))
            scale["random_options_score"] = normalized(mean)
        rows = [
            {"episode": number, **one.statistics, **self._info_columns(one)}
            | {"led_by": _led_by(one, normalized(one.statistics["return"]))}
            for number, one in enumerate(episodes)
        ]
        return Evaluation(self._summary(episodes) | scale, rows, episodes)

    def test_seed(self, number: int) -> int:
        """Return the seed with which test episode `number` is reset."""
        return _FIRST_SEED["test"] + number

    @cached_property
    def baselines(self) -> dict[str, Metrics]:
        """The test metrics of the `expert` and of a flat `random` policy: the scores 1 and 0."""
        random_agent = Agent(RandomPolicy(self.action_space, seed=0))
        random = {"random": self._summary(at_random := self._run(random_agent, "test"))}
        if self.has_expert:
            return {"expert": self._summary(self._run(self.expert(), "test"))} | random
        if self._demos is None:
            return random
        limit, most = self.time_limit, self.max_ticks
        if limit is None and any(one.statistics["ticks"] == most for one in at_random):
            limit = most  # the env has shown that it does not cut its episodes off sooner
        spaces = self.observation_space, self.action_space
        mean = stored_return(self._demos, *spaces, time_limit=limit, max_ticks=most)
        return {"expert": {"return_mean": mean}, **random}

    @cached_property
    def _env(self) -> BatchedEnv:
        return self._batch(training=False)

    def _env_of(self, split: str) -> BatchedEnv:
        return self._env

    def _batch(self, training: bool) -> BatchedEnv:
        return batch_of([partial(self._make, self._kwargs)] * self._num_envs, self._workers)

    def _run(self, agent: Agent, split: str) -> list[Episode]:
        return self.episodes(agent, split, most=self.num_episodes[split])

    def episodes(self, agent: Agent, split: str, *, most: int) -> list[Episode]:
        assert callable(agent.policy)
        executor = OptionsExecutor(
            self._env_of(split), agent.planner, redecide_forced=agent.redecide_forced
        )
        return rollout(
            executor,
            agent.policy,
            episodes=min(most, self.num_episodes[split]),
            max_episode_ticks=self.max_ticks,
            seed=_FIRST_SEED[split],
        )

    def _info_columns(self, episode: Episode) -> dict[str, float]:
        if missing := [key for key in self._info_means.values() if key not in episode.info]:
            raise InputError(f"env.info_means expected {missing} in info, got {list(episode.info)}")
        return {key: float(episode.info[key]) for key in self._info_means.values()}

    def _summary(self, episodes: list[Episode]) -> Metrics:
        metrics: Metrics = {"episodes": len(episodes), "return_mean": _mean_return(episodes)}
        if all("success" in one.statistics for one in episodes):
            metrics["success_rate"] = float(np.mean([e.statistics["success"] for e in episodes]))
        for name, key in self._info_means.items():
            metrics[name] = float(np.mean([self._info_columns(one)[key] for one in episodes]))
        return metrics


def _make_env(
    id: str, max_len: Any, max_ticks: int, use_masks: bool, kwargs: Mapping[str, Any]
) -> gym.Env[Any, Any]:
    try:
        constructor = resolve_name(id) if ":" in id else None
    except (ImportError, AttributeError, ValueError):
        constructor = None  # Gymnasium's own `module:Id-v0`, or it will say what is wrong
    try:
        env = constructor(**kwargs) if constructor else gym.make(id, **kwargs)
    except (gym.error.Error, ImportError, TypeError) as error:
        raise InputError(f"cannot make the env {id}: {error}") from error
    env = env if max_len is None else BoundSequences(env, max_len)
    return gym.wrappers.TimeLimit(env if use_masks else IgnoreMasks(env), max_ticks)


def _led_by(episode: Episode, score: float | None) -> str | None:
    """What led to an episode's failure, or None if it is none. `score` is its normalised return."""
    if episode.statistics.get("success", score is None or score >= _LEAST_SCORE):
        return None
    ending = "own_choice" if episode.decisions.terminated[-1] else "too_slow"
    return trouble_before_end(episode.decisions, _LEAD_UP_TICKS) or ending


def _mean_return(episodes: list[Episode]) -> float:
    return float(np.mean([one.statistics["return"] for one in episodes]))
