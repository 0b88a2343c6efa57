"""`OptionsPPO`: proximal policy optimisation with masks and option durations."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3 import PPO
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from hrl.errors import InputError
from hrl.learners.actor_critic import ActorCritic
from hrl.learners.arguments import ENCODER_OF_POLICY, as_schedule, positional_as
from hrl.learners.base import DecisionReward, Figures, OptionsLearner, mean_figures
from hrl.learners.collection.callback_locals import NO_ROLLOUT_BUFFER
from hrl.learners.minibatches import MemoryStates, Minibatch, Minibatches, SequenceMinibatches
from hrl.protocols import Array
from hrl.returns import advantages, discounts
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.settings import split_settings, takes
from hrl.settings.learners import PpoSettings
from hrl.transitions import Decisions

_MAX_LOG_RATIO = 20.0  # keeps the ratio finite for experience from a much older policy


class _UnavailableError(InputError, AttributeError):
    """An attribute of SB3's PPO that ours lacks. `hasattr` is false for it."""


class _Samples(NamedTuple):
    """What the losses need to know of each decision. Every field has a row for each.

    Attributes:
        x: the observation, as `policy.inputs` returns it.
        mask: `(rows, options)` which options could be chosen.
        options: the one that ran.
        old_log_prob: log π_old of that option.
        advantages: its advantage A, normalised if `normalize_advantage`.
        targets: the return V_old + A, standardised as the critic's output is.
        old_values: V_old, standardised likewise.
    """

    x: Tensor
    mask: Tensor
    options: Tensor
    old_log_prob: Tensor
    advantages: Tensor
    targets: Tensor
    old_values: Tensor


@takes(PpoSettings, OptionsLearner)
class OptionsPPO(OptionsLearner):
    """Proximal policy optimisation (Schulman et al. 2017) for options.

    A masked option has probability 0, and what follows an option of τ ticks is discounted by γ^τ.
    Without a planner it also learns the actions of a Box, a MultiDiscrete or a MultiBinary.

    One round of training has these steps:

    1. Collect `n_steps` decisions from each env.
    2. Score their ticks. A decision's reward is R = Σ γᵏ rₖ over its ticks.
    3. Estimate each decision's advantage by GAE.
    4. Adapt the scale of the critic to the returns (PopArt).
    5. For `n_epochs`, take a gradient step on each shuffled minibatch. The loss is the clipped
       objective with an entropy bonus, plus the critic's squared error.

    It logs the figures of `OptionsLearner`, and these under `train/`. The losses, the entropy,
    `approx_kl` and `clip_fraction` are means over the round's minibatches.

    | figure | meaning |
    | --- | --- |
    | `policy_loss`, `policy_gradient_loss` | minus the clipped objective, under two names |
    | `value_loss` | the critic's mean squared error on standardised returns |
    | `entropy`, `entropy_loss` | the entropy of the masked π in nats, and minus that |
    | `loss` | `policy_loss` − `ent_coef` · `entropy` + `vf_coef` · `value_loss` |
    | `approx_kl` | how far π has moved from π_old: the mean of ratio − 1 − log ratio |
    | `clip_fraction` | the share of the decisions whose ratio π / π_old was clipped |
    | `clip_range`, `clip_range_vf` | their present values; the second only if it is set |
    | `explained_variance` | 1 − Var(return − V) / Var(return) before the update; 1 is perfect |
    | `reward_mean` | the mean R of the round's decisions |
    | `std` | the mean standard deviation of continuous actions, if they are continuous |
    | `n_updates` | the epochs so far |

    The arguments are those of Stable-Baselines3's PPO, and can be given by position in its order.
    Their defaults differ.

    Args:
        clip_range_vf: how far a value may move from its old one before it is clipped, in the units
            of the rewards. It may be a schedule, or None for no clipping.
        normalize_advantage: standardise the advantages over the whole round. Stable-Baselines3
            does it over each minibatch.
        target_kl: end an update, without that step, when a minibatch's `approx_kl` exceeds 1.5
            times this. None sets no limit.
        **settings: those of `PpoSettings` and of `OptionsLearner`.
    """

    policy_aliases = dict.fromkeys(ENCODER_OF_POLICY, ActorCritic)
    policy: ActorCritic

    _ACTION_SPACES = (Discrete, Box, MultiDiscrete, MultiBinary)
    _STATE: ClassVar[dict[str, str]] = {**OptionsLearner._STATE, "states": "_states"}

    @positional_as(PPO)
    def __init__(
        self,
        policy: str | type[ActorCritic] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        clip_range_vf: float | Schedule | None = None,
        normalize_advantage: bool = True,
        target_kl: float | None = None,
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        given, others = split_settings(PpoSettings, settings)
        super().__init__(policy, env, given, **others)
        self.n_epochs, self.gae_lambda, self.target_kl = given.n_epochs, given.gae_lambda, target_kl
        self.clip_range, self.clip_range_vf = given.clip_range, clip_range_vf
        self.ent_coef, self.vf_coef = given.ent_coef, given.vf_coef
        self.normalize_advantage = normalize_advantage
        if _init_setup_model:
            self._setup_model()

    @property
    def rollout_buffer(self) -> NoReturn:
        """Not available: it raises an `InputError`. `rounds` yields each round's decisions."""
        raise _UnavailableError(NO_ROLLOUT_BUFFER)

    def train(self) -> NoReturn:
        """Not available: it raises an `InputError`. Use `update`."""
        raise InputError(f"train() has nothing to train on: {NO_ROLLOUT_BUFFER}")

    def _update(self, decisions: Decisions, reward: DecisionReward) -> dict[str, float]:
        """Steps 2 to 5 of a round, as the class's docstring lists them."""
        policy = self.policy
        if policy.memory:
            decisions = decisions.take(np.argsort(decisions.stream, kind="stable"))
        rewards, x = reward(decisions, self.gamma), policy.inputs(decisions.obs)
        mask, options = policy.tensor(decisions.mask), policy.tensor(decisions.option)
        if policy.memory:
            minibatches: Minibatches = SequenceMinibatches(policy, decisions, x, self._states)
        else:
            minibatches = Minibatches(policy, decisions)

        values, gae = self._values_and_advantages(decisions, rewards, minibatches, x)
        returns = values + gae
        if self.normalize_advantage:
            gae = (gae - gae.mean()) / (gae.std() + 1e-8)

        policy.rescale_values(policy.tensor(returns))
        targets, old_values = policy.standardized(returns), policy.standardized(values)

        old_log_prob = self._old_log_probs(decisions, minibatches, x, mask, options)
        samples = _Samples(x, mask, options, old_log_prob, policy.tensor(gae), targets, old_values)
        clips = self._clip_ranges()
        figures = mean_figures(list(self._train_epochs(minibatches, samples, clips)))

        actor_loss = figures["policy_loss"] - self.ent_coef * figures["entropy"]
        return figures | {
            "policy_gradient_loss": figures["policy_loss"],
            "entropy_loss": -figures["entropy"],
            "loss": actor_loss + self.vf_coef * figures["value_loss"],
            **({} if policy.log_std is None else {"std": policy.log_std.exp().mean().item()}),
            "reward_mean": float(np.mean(rewards)),
            "explained_variance": float(explained_variance(values, returns)),
            **clips,
        }

    def _values_and_advantages(
        self, decisions: Decisions, rewards: Array, minibatches: Minibatches, x: Tensor
    ) -> tuple[Array, Array]:
        """The value V(s) and the advantage A of each decision, both `(decisions,)`.

        This is generalised advantage estimation (Schulman et al. 2016), with the discounting of
        options (Sutton, Precup and Singh 1999). A decision at s earns R in τ ticks, and ends at s':

            δ = R + γ^τ V(s') − V(s)
            A = δ + γ^τ λ A'

        A' is the advantage of the stream's next decision, or 0 at the end of an episode or of the
        round. V(s') counts as 0 after a termination, but not after a truncation.
        """
        values, next_values = minibatches.values(x)
        return values, advantages(
            rewards=rewards,
            discounts=discounts(decisions.duration, decisions.terminated, self.gamma),
            values=values,
            next_values=next_values,
            streams=decisions.stream,
            ended=decisions.ended,
            gae_lambda=self.gae_lambda,
        )

    def _old_log_probs(self, decisions: Decisions, batches: Minibatches, *inputs: Tensor) -> Tensor:
        """log π_old as recorded or, where a record has none, by the policy before this update."""
        if decisions.log_prob is None:
            return batches.log_probs(*inputs)
        recorded = self.policy.tensor(decisions.log_prob)
        if (unknown := recorded.isnan()).any():
            return torch.where(unknown, batches.log_probs(*inputs), recorded)
        return recorded

    def _clip_ranges(self) -> dict[str, float]:
        """The present value of `clip_range`, and of `clip_range_vf` if there is one."""
        given = {"clip_range": self.clip_range, "clip_range_vf": self.clip_range_vf}
        return {
            name: float(as_schedule(name, value)(self._current_progress_remaining))
            for name, value in given.items()
            if value is not None
        }

    def _train_epochs(
        self, minibatches: Minibatches, samples: _Samples, clips: dict[str, float]
    ) -> Iterator[Figures]:
        """Take a gradient step on each minibatch of each epoch, and yield its figures."""
        count = max(1, round(len(samples.x) / self.batch_size))
        for _ in range(self.n_epochs):
            self._n_updates += 1
            for batch in minibatches.shuffled(self._rng, count):
                rows = _Samples(*(column.index_select(0, batch.rows) for column in samples))
                actor = partial(self._actor_loss, batch, rows, clips["clip_range"])
                critic = partial(self._critic_loss, batch, rows, clips.get("clip_range_vf"))
                yield (figures := self._gradient_step(actor, critic, veto=self._exceeds_target_kl))
                if self._exceeds_target_kl(figures):
                    return

    def _actor_loss(self, batch: Minibatch, rows: _Samples, clip: float) -> tuple[Tensor, Figures]:
        """PPO's clipped objective (Schulman et al. 2017, equation 7), with an entropy bonus.

            ratio = π(o | s) / π_old(o | s)
            loss = −mean of min(ratio · A, clamp(ratio, 1 − clip, 1 + clip) · A) − ent_coef · H

        π is normalised over the options that the decision's mask allows, and H is its mean entropy.
        """
        log_prob, entropies = self.policy.evaluate(rows.x, rows.mask, rows.options, batch.actor)
        log_ratio = (log_prob - rows.old_log_prob).clamp(max=_MAX_LOG_RATIO)
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1.0 - clip, 1.0 + clip)
        loss = -torch.minimum(ratio * rows.advantages, clipped * rows.advantages).mean()
        entropy = entropies.mean()
        return loss - self.ent_coef * entropy, {
            "policy_loss": loss,
            "entropy": entropy,
            "approx_kl": (ratio.detach() - 1 - log_ratio.detach()).mean(),
            "clip_fraction": (ratio != clipped).float().mean(),
        }

    def _critic_loss(self, batch: Minibatch, rows: _Samples, clip: Any) -> tuple[Tensor, Figures]:
        """vf_coef · mean of (V(s) − return)², with both standardised.

        If `clip` is not None, V is first kept that near to V_old, in the units of the rewards.
        """
        values = self.policy.critic(rows.x, past=batch.critic)[:, 0]
        if clip is not None:
            reach = clip / self.policy.value_spread
            values = values.clamp(rows.old_values - reach, rows.old_values + reach)
        loss = (values - rows.targets).square().mean()
        return self.vf_coef * loss, {"value_loss": loss}

    def _exceeds_target_kl(self, figures: Figures) -> bool:
        return self.target_kl is not None and float(figures["approx_kl"]) > 1.5 * self.target_kl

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

    def _forget_episodes(self) -> None:
        super()._forget_episodes()
        self._states: MemoryStates = {}

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_states"]
