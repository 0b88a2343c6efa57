"""Proximal policy optimisation with masks and option durations."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from hrl import returns
from hrl._checks import check_count, check_positive, check_range
from hrl.learners.actor_critic import ActorCritic
from hrl.learners.base import DecisionReward, OptionsLearner
from hrl.learners.batching import Batch, Sequences, Singles, States
from hrl.protocols import Array
from hrl.transitions import Decisions

_MAX_LOG_RATIO = 20.0  # keeps the ratio finite for experience from a much older policy


class OptionsPPO(OptionsLearner):
    """PPO in which a masked option has probability 0 and an option of τ ticks discounts by γ^τ.

    The arguments are those of Stable-Baselines3's PPO. `anneal` lowers the learning rate
    linearly to 0 over a training. Without a planner it also learns continuous actions.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MultiInputPolicy": ActorCritic}
    policy: ActorCritic

    _STATE: ClassVar[dict[str, str]] = {**OptionsLearner._STATE, "states": "_states"}

    def __init__(
        self,
        policy: str | type[ActorCritic] = "MultiInputPolicy",
        env: GymEnv | None = None,
        *,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int = 64,
        batch_size: int = 256,
        n_epochs: int = 4,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float = 0.2,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        anneal: bool = False,
        _init_setup_model: bool = True,
        **sb3_settings: Any,
    ) -> None:
        check_count("n_epochs", n_epochs)
        check_range("gae_lambda", gae_lambda, 0, 1)
        check_positive("clip_range", clip_range)
        check_range("ent_coef", ent_coef, 0)
        check_range("vf_coef", vf_coef, 0)
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=n_steps,
            batch_size=batch_size,
            gamma=gamma,
            max_grad_norm=max_grad_norm,
            anneal=anneal,
            action_spaces=(gym.spaces.Discrete, gym.spaces.Box),
            **sb3_settings,
        )
        self.n_epochs, self.gae_lambda, self.clip_range = n_epochs, gae_lambda, clip_range
        self.ent_coef, self.vf_coef = ent_coef, vf_coef
        if _init_setup_model:
            self._setup_model()

    def _estimate(
        self, decisions: Decisions, rewards: Array, batching: Singles, x: Tensor
    ) -> tuple[Array, Array]:
        """The value and the advantage of each decision."""
        values, next_values = batching.values(x)
        return values, returns.advantages(
            rewards=rewards,
            discounts=returns.discounts(decisions.duration, decisions.terminated, self.gamma),
            values=values,
            next_values=next_values,
            streams=decisions.stream,
            ended=decisions.ended,
            gae_lambda=self.gae_lambda,
        )

    def _old_log_probs(self, decisions: Decisions, batching: Singles, *columns: Tensor) -> Tensor:
        """The recorded ones. Where a record has none, the policy's before the update."""
        if decisions.log_prob is None:
            return batching.log_probs(*columns)
        recorded = self.policy.tensor(decisions.log_prob)
        if (unknown := recorded.isnan()).any():
            return torch.where(unknown, batching.log_probs(*columns), recorded)
        return recorded

    def _start_streams(self) -> None:
        super()._start_streams()
        self._states: States = {}

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        policy = self.policy
        if policy.memory:
            decisions = decisions.take(np.argsort(decisions.stream, kind="stable"))
        rewards, x = reward(decisions, self.gamma), policy.inputs(decisions.obs)
        mask, options = policy.tensor(decisions.mask), policy.tensor(decisions.option)
        batching = (
            Sequences(policy, decisions, x, self._states)
            if policy.memory
            else Singles(policy, decisions)
        )
        values, advantages = self._estimate(decisions, rewards, batching, x)
        targets = policy.tensor(values + advantages)
        policy.rescale_values(targets)
        columns = (
            x,
            mask,
            options,
            self._old_log_probs(decisions, batching, x, mask, options),
            policy.tensor((advantages - advantages.mean()) / (advantages.std() + 1e-8)),
            (targets - policy.value_mean) / policy.value_spread,
        )
        figures = []
        count = max(1, round(len(decisions) / self.batch_size))
        for _ in range(self.n_epochs):
            for batch in batching.shuffled(self._rng, count):
                parts = (column.index_select(0, batch.rows) for column in columns)
                figures.append(self._train_batch(batch, *parts))
        self._n_updates += self.n_epochs
        names = ("policy_loss", "entropy", "approx_kl", "value_loss")
        return dict(zip(names, torch.stack(figures).mean(dim=0).tolist(), strict=True)) | {
            "reward_mean": float(np.mean(rewards)),
            "explained_variance": float(explained_variance(values, values + advantages)),
        }

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_states"]

    def _train_batch(
        self,
        batch: Batch,
        x: Tensor,
        mask: Tensor,
        options: Tensor,
        old_log_prob: Tensor,
        advantages: Tensor,
        targets: Tensor,
    ) -> Tensor:
        def actor() -> tuple[Tensor, list[Tensor]]:
            log_prob, entropies = self.policy.evaluate(x, mask, options, batch.actor)
            log_ratio = (log_prob - old_log_prob).clamp(max=_MAX_LOG_RATIO)
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1.0 - self.clip_range, 1.0 + self.clip_range)
            loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
            entropy, approx_kl = entropies.mean(), (ratio.detach() - 1 - log_ratio.detach()).mean()
            return loss - self.ent_coef * entropy, [loss, entropy, approx_kl]

        def critic() -> tuple[Tensor, list[Tensor]]:
            loss = (self.policy.critic(x, past=batch.critic)[:, 0] - targets).square().mean()
            return self.vf_coef * loss, [loss]

        return self._descend(actor, critic)
