"""Proximal policy optimisation with masks and option durations."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, NoReturn

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from hrl import returns
from hrl.errors import InputError
from hrl.learners.actor_critic import ActorCritic
from hrl.learners.arguments import (
    ENCODER_OF_POLICY,
    UnavailableError,
    also_by_position,
    as_schedule,
)
from hrl.learners.base import DecisionReward, OptionsLearner
from hrl.learners.batching import Batch, Sequences, Singles, States
from hrl.learners.collection.callback_locals import NO_ROLLOUT_BUFFER
from hrl.protocols import Array
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.transitions import Decisions

_MAX_LOG_RATIO = 20.0  # keeps the ratio finite for experience from a much older policy
_FIGURES = ("policy_loss", "entropy", "approx_kl", "clip_fraction", "value_loss")


class _Samples(NamedTuple):
    """What the losses need of each decision. The critic's targets are standardised."""

    x: Tensor
    mask: Tensor
    options: Tensor
    old_log_prob: Tensor
    advantages: Tensor
    targets: Tensor
    old_values: Tensor


class OptionsPPO(OptionsLearner):
    """PPO in which a masked option has probability 0 and an option of τ ticks discounts by γ^τ.

    The arguments are those of Stable-Baselines3's PPO, in its order but with other defaults.
    Those of gSDE and of the rollout buffer are refused. Without a planner it also learns actions
    of a Box, a MultiDiscrete or a MultiBinary.

    Args:
        normalize_advantage: over the whole round, and not over each minibatch.
        anneal: lower the learning rate linearly to 0 over a training.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        ENCODER_OF_POLICY, ActorCritic
    )
    policy: ActorCritic

    _STATE: ClassVar[dict[str, str]] = {**OptionsLearner._STATE, "states": "_states"}

    @also_by_position
    def __init__(
        self,
        policy: str | type[ActorCritic] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int = 64,
        batch_size: int = 256,
        n_epochs: int = 4,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.2,
        clip_range_vf: float | Schedule | None = None,
        normalize_advantage: bool = True,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        rollout_buffer_class: None = None,
        rollout_buffer_kwargs: None = None,
        target_kl: float | None = None,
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
        spaces = gym.spaces
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            n_steps=n_steps,
            batch_size=batch_size,
            gamma=gamma,
            max_grad_norm=max_grad_norm,
            anneal=anneal,
            action_spaces=(spaces.Discrete, spaces.Box, spaces.MultiDiscrete, spaces.MultiBinary),
            use_sde=use_sde,
            sde_sample_freq=sde_sample_freq,
            rollout_buffer_class=rollout_buffer_class,
            rollout_buffer_kwargs=rollout_buffer_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            **sb3_settings,
        )
        self.n_epochs, self.gae_lambda, self.target_kl = n_epochs, gae_lambda, target_kl
        self.clip_range, self.clip_range_vf = clip_range, clip_range_vf
        self.ent_coef, self.vf_coef = ent_coef, vf_coef
        self.normalize_advantage = normalize_advantage
        if _init_setup_model:
            self._setup_model()

    @property
    def rollout_buffer(self) -> NoReturn:
        """Refused: `rounds` yields each round's decisions."""
        raise UnavailableError(NO_ROLLOUT_BUFFER)

    def train(self) -> NoReturn:
        """Refused: use `update`."""
        raise InputError(f"train() has nothing to train on: {NO_ROLLOUT_BUFFER}")

    def _check_settings(self) -> None:
        check_count("n_epochs", self.n_epochs)
        check_range("gae_lambda", self.gae_lambda, 0, 1)
        check_range("ent_coef", self.ent_coef, 0)
        check_range("vf_coef", self.vf_coef, 0)
        if self.target_kl is not None:
            check_positive("target_kl", self.target_kl)
        self.clip_range = as_schedule("clip_range", self.clip_range)
        if self.clip_range_vf is not None:
            self.clip_range_vf = as_schedule("clip_range_vf", self.clip_range_vf)
        super()._check_settings()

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
        targets, old_values = (
            (part - policy.value_mean) / policy.value_spread
            for part in (targets, policy.tensor(values))
        )
        scaled = advantages
        if self.normalize_advantage:
            scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        old_log_prob = self._old_log_probs(decisions, batching, x, mask, options)
        samples = _Samples(
            x, mask, options, old_log_prob, policy.tensor(scaled), targets, old_values
        )
        clips = self._clip_ranges()
        means = torch.stack(list(self._epochs(batching, samples, clips))).mean(dim=0).tolist()
        return self._with_sb3_figures(dict(zip(_FIGURES, means, strict=True))) | {
            "reward_mean": float(np.mean(rewards)),
            "explained_variance": float(explained_variance(values, values + advantages)),
            **clips,
        }

    def _clip_ranges(self) -> dict[str, float]:
        """The present `clip_range`, and `clip_range_vf` if there is one."""
        given = {"clip_range": self.clip_range, "clip_range_vf": self.clip_range_vf}
        return {
            name: float(as_schedule(name, value)(self._current_progress_remaining))
            for name, value in given.items()
            if value is not None
        }

    def _with_sb3_figures(self, figures: dict[str, float]) -> dict[str, float]:
        """Add the figures that Stable-Baselines3's PPO logs under other names."""
        actor_loss = figures["policy_loss"] - self.ent_coef * figures["entropy"]
        log_std = self.policy.log_std
        return figures | {
            "policy_gradient_loss": figures["policy_loss"],
            "entropy_loss": -figures["entropy"],
            "loss": actor_loss + self.vf_coef * figures["value_loss"],
            **({} if log_std is None else {"std": log_std.exp().mean().item()}),
        }

    def _epochs(
        self, batching: Singles, samples: _Samples, clips: dict[str, float]
    ) -> Iterator[Tensor]:
        """Train, and yield the figures of each minibatch."""
        count = max(1, round(len(samples.x) / self.batch_size))
        for _ in range(self.n_epochs):
            self._n_updates += 1
            for batch in batching.shuffled(self._rng, count):
                rows = _Samples(*(column.index_select(0, batch.rows) for column in samples))
                yield (figures := self._train_batch(batch, rows, **clips))
                if self._exceeds_target_kl(figures):
                    return

    def _exceeds_target_kl(self, figures: Tensor) -> bool:
        if self.target_kl is None:
            return False
        return float(figures[_FIGURES.index("approx_kl")]) > 1.5 * self.target_kl

    def _train_batch(
        self, batch: Batch, rows: _Samples, clip_range: float, clip_range_vf: float | None = None
    ) -> Tensor:
        policy = self.policy

        def actor() -> tuple[Tensor, list[Tensor]]:
            log_prob, entropies = policy.evaluate(rows.x, rows.mask, rows.options, batch.actor)
            log_ratio = (log_prob - rows.old_log_prob).clamp(max=_MAX_LOG_RATIO)
            ratio = log_ratio.exp()
            clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range)
            loss = -torch.minimum(ratio * rows.advantages, clipped * rows.advantages).mean()
            entropy, approx_kl = entropies.mean(), (ratio.detach() - 1 - log_ratio.detach()).mean()
            clip_fraction = (ratio != clipped).float().mean()
            return loss - self.ent_coef * entropy, [loss, entropy, approx_kl, clip_fraction]

        def critic() -> tuple[Tensor, list[Tensor]]:
            values = policy.critic(rows.x, past=batch.critic)[:, 0]
            if clip_range_vf is not None:  # which is in the units of the rewards
                reach = clip_range_vf / policy.value_spread
                values = values.clamp(rows.old_values - reach, rows.old_values + reach)
            loss = (values - rows.targets).square().mean()
            return self.vf_coef * loss, [loss]

        return self._descend(actor, critic, veto=self._exceeds_target_kl)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_states"]
