"""The half of a learner that collects: rounds of decision records, callbacks and their log."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from hrl._checks import check_count, check_range
from hrl._random_policies import RandomPolicy
from hrl._sampling import sample_choices
from hrl._seeds import derive_seed
from hrl._state import is_stateful
from hrl.errors import InputError
from hrl.learners.policies import OptionsPolicy
from hrl.learners.steps import EpisodeTally, option_figures, step_env, with_log_probs
from hrl.options.feed import DecisionFeed
from hrl.options.vec_env import env_info
from hrl.protocols import Situation
from hrl.rewards import TrainingReward
from hrl.transitions import Decisions


class Collector(BaseAlgorithm):
    """`OptionsLearner` makes the policy and the generator, and learns from what this collects."""

    policy: OptionsPolicy
    _rng: np.random.Generator

    def __init__(self, *args: Any, n_steps: int, gamma: float, **sb3_settings: Any) -> None:
        check_count("n_steps", n_steps)
        check_range("gamma", gamma, 0, 1)
        super().__init__(*args, **sb3_settings)
        self.n_steps, self.gamma = n_steps, gamma
        self.num_ticks = self._planned_timesteps = 0

    def rounds(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Iterator[Decisions]:
        """Collect round after round. The caller updates on each; the logs are written after."""
        if self.env is None:
            raise InputError("expected an env to learn on, got none; call set_env first")
        if not isinstance(self.env, DecisionFeed) and (
            reset_num_timesteps or self._last_obs is None
        ):
            self._start_streams()
        if reset_num_timesteps:
            self.num_ticks = self._planned_timesteps = 0
        name = tb_log_name or type(self).__name__
        _, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, name, progress_bar
        )
        callback.on_training_start(locals(), globals())
        # A feed's rounds may hold more decisions than this. They count as planned all the same.
        total, size = self._planned_timesteps + total_timesteps, self.n_steps * self.n_envs
        for done, start in enumerate(range(self._planned_timesteps, total, size), start=1):
            self._update_current_progress_remaining(start, total)
            self._planned_timesteps = start + size
            if (decisions := self._collect(self.env, callback)) is None:
                break
            self._record_rollout(decisions)
            yield decisions
            if log_interval and done % log_interval == 0:
                self.logger.dump(self.num_timesteps)
        callback.on_training_end()

    def random_decisions(self, ticks: int) -> Iterator[Decisions]:
        """At least so many ticks of a random policy. The next round starts new episodes."""
        assert self.env is not None
        policy = RandomPolicy(self.action_space, derive_seed("random policy", self.seed))
        rows = np.arange(self.n_envs)
        if isinstance(self.env, DecisionFeed):
            yield from self.env.random_decisions(policy, ticks)
            return
        obs: Any = self.env.reset()
        self._last_obs = None
        while ticks > 0:
            choices = policy(Situation(rows, obs["obs"], obs["mask"], None))
            obs, decisions, _ = step_env(self.env, obs, choices)
            ticks -= len(decisions.tick_obs)
            yield decisions

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        # No transposing of images: `Inputs` takes either order, and the ticks must match.
        return env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])

    def _start_streams(self) -> None:
        """Forget the running episodes."""
        self._tally, self.explorer = EpisodeTally(), self.policy.acting(deterministic=False)

    @property
    def _streams(self) -> dict[str, Any] | None:
        """The running episodes, for a checkpoint. `None` if the env cannot give its state."""
        executor: Any = getattr(self.env, "executor", None)
        if executor is None or not is_stateful(executor.env):
            return None
        last = self._last_obs, self._last_episode_starts
        return {"executor": executor, "tally": self._tally, "last": last}

    @_streams.setter
    def _streams(self, streams: dict[str, Any] | None) -> None:
        assert self.env is not None
        if streams is not None:
            self._last_obs, self._last_episode_starts = streams["last"]
        elif self.num_timesteps:  # new episodes, and not the first ones again
            self.env.seed(derive_seed("envs", int(self._rng.integers(2**63))))

    def _steps(self, env: VecEnv) -> Iterator[tuple[Any, Decisions, Sequence[dict[str, Any]]]]:
        """One round: each step's new observation, its records, and their infos."""
        if isinstance(env, DecisionFeed):
            for decisions, infos in env.collect(self.explorer, self.n_steps * self.n_envs):
                yield self._last_obs, decisions, infos
            return
        for _ in range(self.n_steps):
            obs: Any = self._last_obs
            first = np.asarray(self._last_episode_starts, bool)
            seen = Situation(np.arange(self.n_envs), obs["obs"], obs["mask"], None, first)
            choices, log_prob = sample_choices(self.explorer, seen)
            self._last_obs, decisions, infos = step_env(env, obs, choices)
            self._last_episode_starts = decisions.ended
            yield self._last_obs, with_log_probs(decisions, log_prob), infos

    def _collect(self, env: VecEnv, callback: BaseCallback) -> Decisions | None:
        """One round's decisions, or None if a callback stops the training."""
        assert self.ep_info_buffer is not None
        assert self.ep_success_buffer is not None
        callback.on_rollout_start()
        steps = []
        for new_obs, decisions, infos in self._steps(env):  # noqa: B007 (callbacks read the locals)
            actions = decisions.option
            dones, rewards = decisions.ended, TrainingReward()(decisions, self.gamma)
            self.num_timesteps += len(decisions)
            self.num_ticks += len(decisions.tick_obs)
            for index, episode in self._tally.add(decisions):
                self.ep_info_buffer.append(episode)
                if (success := env_info(infos, index).get("is_success")) is not None:
                    self.ep_success_buffer.append(success)
            steps.append(decisions)
            callback.update_locals(locals())
            if not callback.on_step():
                return None
        callback.on_rollout_end()
        return Decisions.concatenate(steps)

    def _record_rollout(self, decisions: Decisions) -> None:
        figures = option_figures(decisions) | {
            "time/total_timesteps": self.num_timesteps,
            "time/total_ticks": self.num_ticks,
            "time/time_elapsed": (time.time_ns() - self.start_time) / 1e9,
        }
        if self.ep_info_buffer:
            figures["rollout/ep_rew_mean"] = np.mean([one["r"] for one in self.ep_info_buffer])
            figures["rollout/ep_len_mean"] = np.mean([one["l"] for one in self.ep_info_buffer])
        if self.ep_success_buffer:
            figures["rollout/success_rate"] = np.mean(self.ep_success_buffer)
        for name, value in figures.items():
            self.logger.record(name, float(value))
