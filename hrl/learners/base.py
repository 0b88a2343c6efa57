"""What every learner on the options layer does alike: collect, clone and log."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from torch import Tensor

from hrl._state import is_stateful
from hrl.chance import RandomPolicy
from hrl.demonstrations import ExpertDecisions
from hrl.errors import InputError, check_count, check_positive, check_range
from hrl.learners.cloning import cloning_loss, fit_to_expert
from hrl.learners.collection import EpisodeTally, option_figures, step_env
from hrl.learners.policies import OptionsPolicy
from hrl.networks.threads import side_by_side
from hrl.options.feed import DecisionFeed
from hrl.options.vec_env import env_info
from hrl.protocols import Array, Situation
from hrl.rewards import TrainingReward
from hrl.spaces import has_mask
from hrl.transitions import Decisions

DecisionReward = Callable[[Decisions, float], Array]
Loss = Callable[[], tuple[Tensor, list[Tensor]]]  # with figures to log


class OptionsLearner(BaseAlgorithm):
    """A Stable-Baselines3 algorithm that learns from decision records.

    A timestep is one decision, and `gamma` is the discount for one tick. A round collects
    `n_steps` decisions from each env and then updates the policy.

    Attributes:
        explorer: the `Policy` with which it collects.
    """

    policy: OptionsPolicy

    _STATE: ClassVar[tuple[str, ...]] = (
        "policy",
        "explorer",
        "num_timesteps",
        "num_ticks",
        "ep_info_buffer",
        "ep_success_buffer",
        "_planned_timesteps",
        "_n_updates",
        "_rng",
        "_streams",
    )

    def __init__(
        self,
        policy: str | type[OptionsPolicy],
        env: GymEnv | None,
        *,
        learning_rate: float | Schedule,
        n_steps: int,
        batch_size: int,
        gamma: float,
        max_grad_norm: float,
        anneal: bool,
        action_spaces: tuple[type[gym.Space[Any]], ...],
        **sb3_settings: Any,
    ) -> None:
        if not callable(learning_rate):
            check_positive("learning_rate", learning_rate)
        check_count("n_steps", n_steps)
        check_count("batch_size", batch_size)
        check_range("gamma", gamma, 0, 1)
        check_positive("max_grad_norm", max_grad_norm)
        space = None if env is None else env.observation_space
        if space is not None and not has_mask(space):
            raise InputError(
                "expected an env of the options layer, whose observation has obs and mask, got "
                f"{space}; wrap it in OptionsWrapper, with planner=None for a flat policy"
            )
        if env is not None and not isinstance(env.action_space, action_spaces):
            kinds = " or ".join(kind.__name__ for kind in action_spaces)
            raise InputError(f"expected {kinds} choices, got {env.action_space}; add a planner")
        super().__init__(policy, env, learning_rate, support_multi_env=True, **sb3_settings)
        self.n_steps, self.batch_size, self.gamma = n_steps, batch_size, gamma
        self.max_grad_norm, self.anneal = max_grad_norm, anneal
        self.num_ticks = self._planned_timesteps = 0
        self._expert: ExpertDecisions | None = None
        self._cloning_weight = 0.0

    @abstractmethod
    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        """Train on one round's decisions, and give figures to log."""

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train on the rewards that the options layer passes on."""
        for decisions in self.rounds(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        ):
            self.update(decisions, TrainingReward())
        return self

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
        policy, rows = RandomPolicy(self.action_space, self.seed), np.arange(self.n_envs)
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

    def update(self, decisions: Decisions, reward: DecisionReward) -> None:
        """Score decisions with `reward(decisions, gamma)`, and train on them."""
        self.policy.inputs.fit(decisions.tick_obs)
        remaining = self._current_progress_remaining
        rate = self.lr_schedule(remaining) * (remaining if self.anneal else 1.0)
        update_learning_rate(self.policy.optimizer, rate)
        for name, value in (self._update(decisions, reward) | {"learning_rate": rate}).items():
            self.logger.record(f"train/{name}", value)

    def clone(
        self,
        expert: ExpertDecisions,
        steps: int,
        *,
        lasting_weight: float = 0.0,
        learning_rate: float = 2e-3,
    ) -> None:
        """Behavioural cloning, which ignores the mask.

        With `lasting_weight` the same loss stays a part of every later update.
        """
        check_count("steps", steps, least=0)
        check_range("lasting_weight", lasting_weight, 0)
        check_positive("learning_rate", learning_rate)
        self._expert, self._cloning_weight = expert, lasting_weight
        self.policy.inputs.fit(expert.obs)
        fit_to_expert(self.policy, expert, steps, learning_rate, self._rng)

    def predict(  # type: ignore[override]
        self,
        observation: dict[str, Array],
        state: tuple[Array, ...] | None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, tuple[Array, ...] | None]:
        """As in Stable-Baselines3. `action_masks` can only narrow the observation's own mask."""
        if not isinstance(observation, dict) or not {"obs", "mask"} <= observation.keys():
            raise InputError("expected an observation with the keys obs and mask")
        if action_masks is not None:
            mask = np.asarray(observation["mask"])
            observation = observation | {"mask": mask * np.reshape(action_masks, mask.shape)}
        return self.policy.predict(observation, state, episode_start, deterministic)

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        # No transposing of images: `Inputs` takes either order, and the ticks must match.
        return env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = self.observation_space, self.action_space
        policy_class: Any = self.policy_class
        self.policy = policy_class(*spaces, self.lr_schedule, **self.policy_kwargs).to(self.device)
        self._rng, self.policy.rng = np.random.default_rng(self.seed).spawn(2)
        self._start_streams()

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
            self.env.seed(int(self._rng.integers(2**31)))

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
            self._last_obs, decisions, infos = step_env(env, obs, self.explorer(seen))
            self._last_episode_starts = decisions.ended
            yield self._last_obs, decisions, infos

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

    def _descend(self, *losses: Loss) -> Tensor:
        """One step down one or two losses and the lasting cloning loss. Gives their figures."""

        def gradients(parts: Sequence[Loss]) -> list[Tensor]:
            values, figures = zip(*(part() for part in parts), strict=True)
            torch.autograd.backward(values)
            return [figure.detach() for own in figures for figure in own]

        def cloning() -> tuple[Tensor, list[Tensor]]:
            assert self._expert is not None
            return self._cloning_weight * cloning_loss(self.policy, self._expert, self._rng), []

        optimizer, (first, *rest) = self.policy.optimizer, losses
        rest += [cloning] * bool(self._cloning_weight)
        optimizer.zero_grad()
        # No weight gets more than two gradients, whose sum is the same in either order.
        lanes = side_by_side(*(partial(gradients, lane) for lane in ([first], rest) if lane))
        weights = optimizer.param_groups[0]["params"]
        if not torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True).isfinite():
            raise FloatingPointError("the policy's loss or its gradient is not finite")
        optimizer.step()
        return torch.stack([figure for lane in lanes for figure in lane])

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

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_expert", "explorer"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
