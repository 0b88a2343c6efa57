"""Double DQN with masks and option durations."""

from functools import partial
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from hrl import returns
from hrl._checks import check_count, check_positive, check_range
from hrl.learners.base import DecisionReward, OptionsLearner
from hrl.learners.q_policy import QPolicy
from hrl.options import DecisionBuffer
from hrl.transitions import Decisions


class OptionsDQN(OptionsLearner):
    """Double DQN whose exploration, greedy choice and target all keep to the mask.

    The replay buffer keeps each option's ticks, and they are scored when they are sampled, so a
    learned reward never goes stale.

    Args:
        n_steps: decisions from each env between updates.
        gradient_steps: batches in each update.
        buffer_size: in low-level observations.
        learning_starts: decisions to collect before the first update.
        tau: the share of the online network that the target takes on after each batch.
        exploration_initial_eps, exploration_final_eps, exploration_fraction: exploration falls
            linearly over this share of a training.
        anneal: lower the learning rate linearly to 0 over a training.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MultiInputPolicy": QPolicy}
    policy: QPolicy

    _STATE: ClassVar[dict[str, str]] = {**OptionsLearner._STATE, "replay_buffer": "replay_buffer"}

    def __init__(
        self,
        policy: str | type[QPolicy] = "MultiInputPolicy",
        env: GymEnv | None = None,
        *,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int = 8,
        batch_size: int = 128,
        gradient_steps: int = 8,
        buffer_size: int = 200_000,
        learning_starts: int = 200,
        gamma: float = 0.99,
        tau: float = 0.02,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        exploration_fraction: float = 0.3,
        max_grad_norm: float = 10.0,
        anneal: bool = False,
        _init_setup_model: bool = True,
        **sb3_settings: Any,
    ) -> None:
        check_count("gradient_steps", gradient_steps)
        check_count("learning_starts", learning_starts, least=0)
        check_positive("tau", tau)
        check_range("tau", tau, 0, 1)
        check_range("exploration_initial_eps", exploration_initial_eps, 0, 1)
        check_range("exploration_final_eps", exploration_final_eps, 0, 1)
        check_range("exploration_fraction", exploration_fraction, 0, 1)
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=n_steps,
            batch_size=batch_size,
            gamma=gamma,
            max_grad_norm=max_grad_norm,
            anneal=anneal,
            action_spaces=(gym.spaces.Discrete,),
            **sb3_settings,
        )
        self.gradient_steps, self.buffer_size, self.tau = gradient_steps, buffer_size, tau
        self.learning_starts, self.exploration_fraction = learning_starts, exploration_fraction
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        self.replay_buffer = DecisionBuffer(self.buffer_size)
        super()._setup_model()
        self._set_exploration()

    def _seed_generators(self, seed: int | None) -> None:
        super()._seed_generators(seed)
        self.replay_buffer.seed(int(self._rng.integers(2**63)))

    def _after_cloning(self) -> None:
        self.policy.update_target(1.0)

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        super()._update_current_progress_remaining(num_timesteps, total_timesteps)
        self._set_exploration()

    def _set_exploration(self) -> None:
        share = (1.0 - self._current_progress_remaining) / max(self.exploration_fraction, 1e-9)
        rates = self.exploration_initial_eps, self.exploration_final_eps
        self.policy.exploration_rate = float(np.interp(share, (0.0, 1.0), rates))

    @torch.no_grad()
    def _targets(self, batch: Decisions, reward: DecisionReward) -> Tensor:
        policy = self.policy
        x = policy.inputs(batch.next_obs)
        best = policy.greedy(x, policy.tensor(batch.next_mask))
        next_values = policy.q_values(x, target=True).gather(1, best[:, None])[:, 0]
        discounts = returns.discounts(batch.duration, batch.terminated, self.gamma)
        return policy.tensor(reward(batch, self.gamma)) + policy.tensor(discounts) * next_values

    def _loss(self, batch: Decisions, targets: Tensor) -> tuple[Tensor, list[Tensor]]:
        policy = self.policy
        options = policy.tensor(batch.option)[:, None]
        values = policy.q_values(policy.inputs(batch.obs)).gather(1, options)[:, 0]
        # Squared, not Huber: a rare collision must weigh with its whole cost.
        loss = 0.5 * (values - targets).square().mean()
        return loss, [loss, values.mean()]

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        policy, buffer = self.policy, self.replay_buffer
        buffer.add(decisions)
        figures = {"exploration_rate": policy.exploration_rate}
        if self.num_timesteps < self.learning_starts:
            return figures
        steps = []
        for _ in range(self.gradient_steps):
            batch = buffer.sample(min(self.batch_size, buffer.num_decisions))
            steps.append(self._descend(partial(self._loss, batch, self._targets(batch, reward))))
            policy.update_target(self.tau)
        self._n_updates += self.gradient_steps
        loss_mean, value_mean = torch.stack(steps).mean(dim=0).tolist()
        return figures | {"loss": loss_mean, "value_mean": value_mean}
