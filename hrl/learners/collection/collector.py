"""`Collector`: the part of a learner that collects rounds, runs callbacks and writes the log."""

import math
import time
from collections.abc import Iterator
from itertools import count
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from hrl.errors import InputError
from hrl.learners.collection.callback_locals import CallbackLocals
from hrl.learners.collection.env_stepper import (
    EnvStepper,
    EpisodeTally,
    Step,
    clipped,
    option_figures,
    with_rewards,
)
from hrl.learners.collection.environments import as_vec_env, check_same_spaces, has_users_monitor
from hrl.options.decision_feed import DecisionFeed
from hrl.options.vec_env import OptionsVecEnv, env_info
from hrl.policies.random import RandomPolicy
from hrl.policies.sampling import sample_choices
from hrl.protocols import Policy, Situation
from hrl.rewards import TrainingReward, checked_rewards
from hrl.runtime.checks import check_count, check_fits_memory, check_range
from hrl.runtime.seeds import derive_seed
from hrl.runtime.state import is_stateful
from hrl.spaces import allocate
from hrl.transitions import Decisions, with_log_probs

_RECORD_BYTES = 40  # of a decision of one tick, without its observations and masks


class Collector(BaseAlgorithm):
    """Collects decisions with `explorer`. Its subclass `OptionsLearner` sets that and `_rng`.

    The decisions come from stepping a `VecEnv`, or from a `DecisionFeed`, which another loop fills.
    """

    explorer: Policy
    _rng: np.random.Generator

    def __init__(
        self, policy: Any, env: GymEnv | str | None, n_steps: int, gamma: float, **settings: Any
    ) -> None:
        # Without the env, since Stable-Baselines3 would refuse a Box of actions with no bounds.
        # Silently, since it would announce a device before the networks' size has decided that.
        verbose = settings.pop("verbose", 0)
        super().__init__(policy, None, **settings)
        self.verbose = verbose
        self.n_steps, self.gamma = n_steps, gamma
        self.num_ticks = self._planned_timesteps = 0
        self._episodes_per_round: int | None = None  # in place of `n_steps`
        self._logger = Logger(None, [])
        if env is not None:
            self._attach(as_vec_env(env, self.verbose, settings.get("monitor_wrapper", True)))

    def set_env(self, env: GymEnv | str, force_reset: bool = True) -> None:
        """Continue with another env.

        Args:
            env: an env with the same spaces. It may have another number of rows.
            force_reset: start new episodes. Another number of rows always does.
        """
        env = as_vec_env(env, self.verbose)
        check_same_spaces(env, self.observation_space, self.action_space)
        if force_reset or env.num_envs != self.n_envs:
            self._last_obs = None
            if env is not self.env:
                self._forget_episodes()
        self._attach(env)
        self._check_settings()

    def rounds(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Iterator[Decisions]:
        """Collect round after round, for a training loop of your own.

        Call `update` on each round. Its log is written when the loop asks for the next one.

        Args:
            total_timesteps: how many decisions to collect. The last round is completed.
            callback: Stable-Baselines3 callbacks. One that returns False ends the loop.
            log_interval: the number of rounds between writes of the log, or None for no writes.
            tb_log_name: the name of the run in TensorBoard, by default that of the class.
            reset_num_timesteps: start the counters, the schedules and the episodes anew. False
                continues an earlier training.
            progress_bar: show a progress bar.

        Yields:
            The decisions of each round, with their ticks.
        """
        env = self._training_env()
        if not isinstance(total_timesteps, Real) or math.isnan(total_timesteps):
            raise InputError(f"total_timesteps must be a number, got {total_timesteps!r}")
        if not isinstance(env, DecisionFeed) and (reset_num_timesteps or self._last_obs is None):
            self._forget_episodes()
        if reset_num_timesteps:
            self.num_ticks = self._planned_timesteps = 0
        # A feed's rounds may hold more decisions than planned. The schedules follow the plan.
        start, end = self._planned_timesteps, self._planned_timesteps + total_timesteps
        tb_log_name = tb_log_name or type(self).__name__
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        iteration = 0
        callback.on_training_start(CallbackLocals(locals()), globals())
        stepper, monitored = EnvStepper(env), has_users_monitor(env)
        while start < end:
            self._update_current_progress_remaining(start, end)
            self._planned_timesteps = start + self.n_steps * self.n_envs
            callback.update_locals({"iteration": iteration})
            if (decisions := self._collect(stepper, callback, monitored)) is None:
                break
            if self._episodes_per_round:
                self._planned_timesteps = start + len(decisions)
            start, iteration = self._planned_timesteps, iteration + 1
            self._record(option_figures(decisions) | self._progress_figures())
            yield decisions
            if log_interval and iteration % log_interval == 0:
                self.logger.dump(self.num_timesteps)
        callback.on_training_end()

    def _timesteps_of(self, rounds: int) -> int:
        """The `total_timesteps` that makes so many rounds."""
        check_count("rounds", rounds, least=0)
        if self._episodes_per_round:
            raise InputError("a training by rounds needs a train_freq in steps, not in episodes")
        return rounds * self.n_steps * self.n_envs

    def random_decisions(self, ticks: int) -> Iterator[Decisions]:
        """Run a random policy in the learner's env. The next round then starts new episodes.

        Args:
            ticks: the least number of ticks to collect, over all rows.

        Yields:
            The decisions, a few at a time.
        """
        env = self._training_env()
        policy = RandomPolicy(self.action_space, derive_seed("random policy", self.seed))
        if isinstance(env, DecisionFeed):
            yield from env.random_decisions(policy, ticks)
            return
        obs: Any = env.reset()
        self._last_obs, rows, stepper = None, np.arange(self.n_envs), EnvStepper(env)
        while ticks > 0:
            choices = policy(Situation(rows, obs["obs"], obs["mask"], None))
            obs, decisions, *_ = stepper(obs, choices)
            ticks -= len(decisions.tick_obs)
            yield decisions

    def dump_logs(self, iteration: int = 0) -> None:
        """Write the log now, with the episodes so far.

        Args:
            iteration: logged as `time/iterations`, unless it is 0.
        """
        self._record(self._progress_figures())
        self._record_speed(iteration)
        self.logger.dump(self.num_timesteps)

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Not available: it raises an `InputError`. Use `rounds`.

        Args:
            *args: ignored.
            **kwargs: ignored.
        """
        raise InputError(
            "collect_rollouts fills SB3's buffers, which hold neither the durations of options "
            "nor their ticks; use rounds() and update()"
        )

    def _attach(self, env: VecEnv) -> None:
        self.env, self.n_envs = env, env.num_envs
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._vec_normalize_env = unwrap_vec_normalize(env)

    def _training_env(self) -> VecEnv:
        """The env, if the learner is ready to train."""
        if self.env is None:
            raise InputError("expected an env to learn on, got none; call set_env first")
        return self.env

    def _check_settings(self) -> None:
        """Check the attributes, whether the constructor or `load` has set them."""
        check_count("n_steps", self.n_steps)
        check_range("gamma", self.gamma, 0, 1)
        check_count("stats_window_size", self._stats_window_size, least=0)
        if self._episodes_per_round and isinstance(self.env, DecisionFeed):
            raise InputError("a feed needs a train_freq in steps, not in episodes")
        if self.env is not None:
            spaces: Any = self.observation_space
            record = _RECORD_BYTES + 2 * sum(allocate(part, 1).nbytes for part in spaces.values())
            round_bytes = int(self.n_steps) * self.n_envs * record
            check_fits_memory(f"n_steps={self.n_steps} with {self.n_envs} envs", round_bytes)

    def _forget_episodes(self) -> None:
        """Drop what is known of the running episodes, since new ones will start."""
        self._tally = EpisodeTally()

    @property
    def _streams(self) -> dict[str, Any] | None:
        """The running episodes, for a checkpoint. `None` if the env cannot give its state."""
        env = self.env and self.env.unwrapped
        executor: Any = env.executor if isinstance(env, OptionsVecEnv | DecisionFeed) else None
        if executor is None or not is_stateful(executor.env):
            return None
        last = self._last_obs, self._last_episode_starts
        return {"executor": executor, "tally": self._tally, "last": last}

    @_streams.setter
    def _streams(self, streams: dict[str, Any] | None) -> None:
        assert self.env is not None
        if streams is not None:
            self._last_obs, self._last_episode_starts = streams["last"]
        elif self.num_timesteps:  # so that a resumed training does not repeat its first episodes
            self.env.seed(derive_seed("envs", int(self._rng.integers(2**63))))

    def _steps(self, stepper: EnvStepper) -> Iterator[Step]:
        """The steps of one round. In a step, each of the env's rows makes one decision."""
        if isinstance(self.env, DecisionFeed):
            for decisions, infos in self.env.collect(self.explorer, self.n_steps * self.n_envs):
                yield Step(self._last_obs, decisions, infos)
            return
        episodes_before = self._episode_num
        for _ in count() if self._episodes_per_round else range(self.n_steps):
            obs: Any = self._last_obs
            first = np.asarray(self._last_episode_starts, bool)
            situation = Situation(np.arange(self.n_envs), obs["obs"], obs["mask"], None, first)
            choices, log_prob = sample_choices(self.explorer, situation)
            step = stepper(obs, choices)
            self._last_obs, self._last_episode_starts = step.new_obs, step.decisions.ended
            yield step._replace(decisions=with_log_probs(step.decisions, log_prob))
            if self._episode_num - episodes_before >= (self._episodes_per_round or math.inf):
                return

    def _collect(
        self, stepper: EnvStepper, callback: BaseCallback, monitored: bool
    ) -> Decisions | None:
        """One round's decisions, or None if a callback stops the training."""
        callback.on_rollout_start()
        steps: list[Decisions] = []
        for step in self._steps(stepper):
            decisions, outer = step.decisions, step.outer_rewards
            self.num_timesteps += len(decisions)
            self.num_ticks += len(decisions.tick_obs)
            self._record_episodes(step, monitored)
            own = TrainingReward()(decisions, self.gamma)
            rewards = own.copy() if outer is None else np.where(np.isnan(outer), own, outer)
            callback.update_locals(self._step_locals(step, steps) | {"rewards": rewards})
            if not callback.on_step():
                return None
            # As in Stable-Baselines3, a callback may change the rewards in place.
            rewards = checked_rewards(rewards, len(own), "the callbacks")
            steps.append(with_rewards(decisions, rewards, rewards != own))
            self._after_step(decisions)
        callback.on_rollout_end()
        return Decisions.concatenate(steps)

    def _step_locals(self, step: Step, earlier: list[Decisions]) -> dict[str, Any]:
        """What callbacks find in `locals` after a step. `earlier` has the round's other steps."""
        decisions = step.decisions
        return {
            "self": self,
            "env": self.env,
            "decisions": decisions,
            "new_obs": step.new_obs,
            "infos": step.infos,
            "dones": decisions.ended,
            "actions": decisions.option,
            "clipped_actions": clipped(decisions.option, self.action_space),
            "n_steps": len(earlier),
            "n_rollout_steps": self.n_steps,
        }

    def _after_step(self, decisions: Decisions) -> None:
        """Called after each step that has been collected."""

    def _record_episodes(self, step: Step, monitored: bool) -> None:
        """Keep the figures of the episodes that end: a `Monitor`'s if `monitored`, else our own."""
        assert self.ep_info_buffer is not None
        assert self.ep_success_buffer is not None
        for index, tallied in self._tally.add(step.decisions):
            info = env_info(step.infos, index)
            self._episode_num += 1
            if (episode := info.get("episode") if monitored else tallied) is not None:
                self.ep_info_buffer.append(episode)
            if (success := info.get("is_success")) is not None:
                self.ep_success_buffer.append(success)

    def _progress_figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            "time/total_timesteps": self.num_timesteps,
            "time/total_ticks": self.num_ticks,
            "time/time_elapsed": self._seconds,
        }
        if self.ep_info_buffer:
            figures["rollout/ep_rew_mean"] = np.mean([one["r"] for one in self.ep_info_buffer])
            figures["rollout/ep_len_mean"] = np.mean([one["l"] for one in self.ep_info_buffer])
        if self.ep_success_buffer:
            figures["rollout/success_rate"] = np.mean(self.ep_success_buffer)
        return figures

    def _record_speed(self, iteration: int) -> None:
        """Log the figures that count from this call of `learn`, and not over a resumed training."""
        timesteps = self.num_timesteps - self._num_timesteps_at_start
        self.logger.record("time/fps", int(timesteps / self._seconds))
        self.logger.record("time/episodes", self._episode_num, exclude="tensorboard")
        if iteration:
            self.logger.record("time/iterations", iteration, exclude="tensorboard")

    @property
    def _seconds(self) -> float:
        return max(time.time_ns() - self.start_time, 1) / 1e9

    def _record(self, figures: dict[str, Any]) -> None:
        for name, value in figures.items():
            self.logger.record(name, float(value))
