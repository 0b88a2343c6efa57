"""`OptionsDQN`: double deep Q-learning with masks and option durations."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor, nn

from hrl.learners.arguments import ENCODER_OF_POLICY, allow_positional
from hrl.learners.base import DecisionReward, Figures
from hrl.learners.off_policy import OffPolicyLearner
from hrl.learners.q_policy import QPolicy
from hrl.protocols import Array
from hrl.returns import discounts
from hrl.runtime.checks import check_range
from hrl.transitions import Decisions


class OptionsDQN(OffPolicyLearner):
    """Deep Q-learning (Mnih et al. 2015) for options, with a double target and a duelling network.

    Exploration, the greedy choice and the target all keep to the mask, and what follows an option
    of τ ticks is discounted by γ^τ. The replay buffer keeps each option's ticks. They are scored
    each time they are sampled, so a learned reward never goes stale.

    One round of training has these steps:

    1. Collect `train_freq` ε-greedy decisions from each env.
    2. Add them to the replay buffer.
    3. `gradient_steps` times: sample a batch, score its ticks, and take a gradient step on the
       squared error between Q and the target.
    4. Move the target network towards the online one: after each of those steps, or else during
       collection, once in every `target_update_interval` decisions.

    It logs the figures of `OptionsLearner`, and these:

    | figure | meaning |
    | --- | --- |
    | `train/loss` | half the squared error of Q, as a mean over the round's batches |
    | `train/value_mean` | the mean Q of the options in those batches |
    | `train/exploration_rate` | the round's ε. `learn` also logs it as `rollout/exploration_rate` |
    | `train/n_updates` | the gradient steps so far |

    The arguments are those of Stable-Baselines3's DQN, and can be given by position in its order.
    Their defaults differ.

    Args:
        policy: `MultiInputPolicy` chooses the encoder that suits the observation, `MlpPolicy`
            flattens it, and `CnnPolicy` needs an image. A subclass of `QPolicy` also works.
        env: an env of the options layer, such as an `OptionsVecEnv` or an `OptionsWrapper`. The id
            of a plain Gymnasium env gives a flat policy.
        learning_rate: a number, or a schedule: a function of the share of the training that
            remains.
        buffer_size: how many low-level observations the replay buffer holds.
        learning_starts: how many decisions to collect before the first gradient step.
        batch_size: how many decisions a batch has.
        tau: the share of the online weights that the target network takes on at its update. By
            default 0.02, or 1 with a `target_update_interval`. It is not the duration τ.
        gamma: γ, the discount for one tick.
        train_freq: how many decisions a round collects from each env, by default 8. It may also be
            a pair of a number and `"step"` or `"episode"`.
        gradient_steps: the number of batches in each round, or -1 for one for each new decision.
        replay_buffer_class: must be None, since those buffers hold no durations or ticks.
        replay_buffer_kwargs: must be None or empty, for the same reason.
        optimize_memory_usage: ignored, since the buffer always stores each observation once.
        n_steps: another name for a `train_freq` in steps. It does not make n-step returns.
        target_update_interval: the number of decisions between updates of the target network. By
            default it is updated after each batch.
        exploration_fraction: the share of a training over which ε falls linearly.
        exploration_initial_eps: ε at the start.
        exploration_final_eps: ε after it has fallen.
        max_grad_norm: the gradient's norm is clipped to this.
        stats_window_size: how many of the latest episodes the logged means cover.
        tensorboard_log: the folder for TensorBoard's files, or None for none.
        policy_kwargs: the networks' settings; see `OptionsPolicy`.
        verbose: 0 is silent, and 1 prints the log.
        seed: seeds the envs, the initial weights, the choices and the batches.
        device: torch's device. `auto` takes a CUDA GPU if there is one, and if the networks have a
            convolution or over 200,000 weights. Smaller ones are no faster there.
        anneal: lower the learning rate linearly to 0 over a training.
        **sb3_settings: other arguments of Stable-Baselines3's `BaseAlgorithm`, such as
            `monitor_wrapper`.

    Attributes:
        replay_buffer: a `hrl.options.DecisionBuffer`.
    """

    policy_aliases = dict.fromkeys(ENCODER_OF_POLICY, QPolicy)
    policy: QPolicy

    _ACTION_SPACES = (gym.spaces.Discrete,)

    @allow_positional
    def __init__(
        self,
        policy: str | type[QPolicy] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 200_000,
        learning_starts: int = 200,
        batch_size: int = 128,
        tau: float | None = None,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] | None = None,
        gradient_steps: int = 8,
        replay_buffer_class: None = None,
        replay_buffer_kwargs: None = None,
        optimize_memory_usage: bool = False,
        n_steps: int | None = None,
        target_update_interval: int | None = None,
        exploration_fraction: float = 0.3,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        max_grad_norm: float = 10.0,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        anneal: bool = False,
        **sb3_settings: Any,
    ) -> None:
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            buffer_size=buffer_size,
            learning_starts=learning_starts,
            train_freq=train_freq,
            n_steps=n_steps,
            gradient_steps=gradient_steps,
            batch_size=batch_size,
            gamma=gamma,
            max_grad_norm=max_grad_norm,
            anneal=anneal,
            replay_buffer_class=replay_buffer_class,
            replay_buffer_kwargs=replay_buffer_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            **sb3_settings,
        )
        self.tau = (0.02 if target_update_interval is None else 1.0) if tau is None else tau
        self.target_update_interval = target_update_interval
        self.exploration_fraction = exploration_fraction
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        if _init_setup_model:
            self._setup_model()

    @property
    def exploration_rate(self) -> float:
        """ε, the chance of a random choice. Each round sets it from `exploration_schedule`."""
        return self.policy.exploration_rate

    @exploration_rate.setter
    def exploration_rate(self, rate: float) -> None:
        check_range("exploration_rate", rate, 0, 1)
        self.policy.exploration_rate = rate

    @property
    def q_net(self) -> nn.Module:
        """The online network, from `policy.obs_to_tensor`'s output to Q, `(rows, options)`."""
        return self.policy.q_net

    @property
    def q_net_target(self) -> nn.Module:
        """The target network, in the same form as `q_net`."""
        return self.policy.q_net_target

    def exploration_schedule(self, progress_remaining: float) -> float:
        """The exploration rate ε at a point of the training.

        Args:
            progress_remaining: the share of the training that remains, from 1 down to 0.

        Returns:
            ε, between `exploration_initial_eps` and `exploration_final_eps`.
        """
        share = (1.0 - progress_remaining) / max(self.exploration_fraction, 1e-9)
        rates = self.exploration_initial_eps, self.exploration_final_eps
        return float(np.interp(share, (0.0, 1.0), rates))

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        return {"exploration_rate": self.exploration_rate} | super()._update(decisions, reward)

    def _learn_from(self, batch: Decisions, rewards: Array) -> Figures:
        figures = self._gradient_step(partial(self._loss, batch, self._targets(batch, rewards)))
        if self.target_update_interval is None:
            self.policy.update_target(self.tau)
        return figures

    @torch.no_grad()
    def _targets(self, batch: Decisions, rewards: Array) -> Tensor:
        """The target y of each decision, `(decisions,)`.

        This is double DQN's (van Hasselt, Guez and Silver 2016), with the discounting of options
        (Sutton, Precup and Singh 1999). A decision earns R = Σ γᵏ rₖ in τ ticks, and ends at s':

            o' = argmax of Q_online(s', o) over the options o that the mask at s' allows
            y = R + γ^τ Q_target(s', o')

        The second term is 0 after a termination, but not after a truncation.
        """
        policy = self.policy
        x = policy.inputs(batch.next_obs)
        best = policy.greedy(x, policy.tensor(batch.next_mask))
        next_values = policy.q_values(x, target=True).gather(1, best[:, None])[:, 0]
        discount = policy.tensor(discounts(batch.duration, batch.terminated, self.gamma))
        return policy.tensor(rewards) + discount * next_values

    def _loss(self, batch: Decisions, targets: Tensor) -> tuple[Tensor, Figures]:
        """½ mean of (Q_online(s, o) − y)².

        It is squared, and not Huber's loss, since a rare collision must weigh with its whole cost.
        """
        policy = self.policy
        options = policy.tensor(batch.option)[:, None]
        values = policy.q_values(policy.inputs(batch.obs)).gather(1, options)[:, 0]
        loss = 0.5 * (values - targets).square().mean()
        return loss, {"loss": loss, "value_mean": values.mean()}

    def _check_settings(self) -> None:
        for name in "exploration_initial_eps", "exploration_final_eps", "exploration_fraction":
            check_range(name, getattr(self, name), 0, 1)
        super()._check_settings()

    def _setup_model(self) -> None:
        super()._setup_model()
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _after_cloning(self) -> None:
        self.policy.update_target(1.0)

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        super()._update_current_progress_remaining(num_timesteps, total_timesteps)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)

    def _after_step(self, decisions: Decisions) -> None:
        interval = self.target_update_interval
        if interval and self.num_timesteps % interval < len(decisions):
            self.policy.update_target(self.tau)

    def _record_speed(self, iteration: int) -> None:
        super()._record_speed(iteration)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
