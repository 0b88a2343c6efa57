"""`OptionsSAC`: soft actor-critic for continuous actions, and for masked options with durations."""

import math
from functools import partial
from typing import Any, cast

import gymnasium as gym
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor

from hrl.errors import InputError
from hrl.learners.arguments import ENCODER_OF_POLICY, positional_as
from hrl.learners.base import Figures, Loss
from hrl.learners.off_policy import OffPolicyLearner, with_one_round_length
from hrl.learners.sac_policy import SacPolicy, is_box
from hrl.protocols import Array
from hrl.returns import discounts
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.settings import split_settings, takes
from hrl.settings.learners import SacSettings
from hrl.transitions import Decisions

_ENTROPY_SHARE = 0.3  # of the most that a mask allows, for `target_entropy="auto"`


@takes(SacSettings, OffPolicyLearner)
class OptionsSAC(OffPolicyLearner):
    """Soft actor-critic (Haarnoja et al. 2018) for a Box of actions, or for options.

    It maximises the return plus α times the entropy of each decision. For options it sums over
    those that the mask allows (Christodoulou 2019), and what follows an option of τ ticks is
    discounted by γ^τ. The replay buffer keeps each option's ticks. They are scored each time they
    are sampled, so a learned reward never goes stale.

    One round of training has these steps:

    1. Draw `n_steps` decisions in each env from π, and add them to the replay buffer.
    2. `gradient_steps` times: sample a batch, score its ticks, and take a gradient step for the
       critics. Every `policy_delay`th of these steps also trains the actor and α.
    3. Move the target networks towards the critics, after every `target_update_interval`th step.

    It logs the figures of `OptionsLearner`, and these means over the round's batches:

    | figure | meaning |
    | --- | --- |
    | `train/critic_loss` | half the squared error of Q, summed over the critics |
    | `train/value_mean` | the mean Q of the batches' decisions |
    | `train/actor_loss` | −Q − α · entropy, under π |
    | `train/entropy` | the entropy of π in nats. For a Box, that of actions scaled to ±1 |
    | `train/ent_coef` | α |
    | `train/n_updates` | the gradient steps so far |

    The arguments are those of Stable-Baselines3's SAC, and can be given by position in its order.
    Their defaults differ.

    Args:
        target_update_interval: the number of gradient steps between updates of the targets.
        **settings: those of `SacSettings` and of `OffPolicyLearner`.

    Attributes:
        replay_buffer: a `hrl.options.DecisionBuffer`.
    """

    policy_aliases = dict.fromkeys(ENCODER_OF_POLICY, SacPolicy)
    policy: SacPolicy

    _ACTION_SPACES = (gym.spaces.Discrete, gym.spaces.Box)

    @positional_as(SAC)
    def __init__(
        self,
        policy: str | type[SacPolicy] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        target_update_interval: int = 1,
        _init_setup_model: bool = True,
        **settings: Any,
    ) -> None:
        given, others = split_settings(SacSettings, with_one_round_length(settings))
        super().__init__(policy, env, given, **others)
        self.target_update_interval, self.policy_delay = target_update_interval, given.policy_delay
        self.ent_coef, self.target_entropy = given.ent_coef, given.target_entropy
        if _init_setup_model:
            self._setup_model()

    def _learn_from(self, batch: Decisions, rewards: Array) -> Figures:
        policy, step = self.policy, self._n_updates + 1
        x, targets = policy.inputs(batch.obs), self._targets(batch, rewards)
        losses: list[Loss] = [partial(self._critic_loss, x, policy.tensor(batch.option), targets)]
        if step % self.policy_delay == 0:
            losses.append(partial(self._actor_loss, x, policy.tensor(batch.mask)))
        figures = self._gradient_step(*losses)
        if step % (self.target_update_interval or 1) == 0:
            policy.update_target(self.tau)
        return figures

    @property
    def _alpha(self) -> Tensor:
        if isinstance(self.ent_coef, str):
            return self.policy.log_alpha.detach().exp()
        return torch.full_like(self.policy.log_alpha, self.ent_coef)

    @torch.no_grad()
    def _targets(self, batch: Decisions, rewards: Array) -> Tensor:
        """The target y of each decision, `(decisions,)`.

        A decision earns R = Σ γᵏ rₖ in τ ticks, and ends at s'. With π within the mask at s':

            V(s') = the least, over the target networks, of E_π Q(s', o), plus α · entropy of π
            y = R + γ^τ V(s')

        The second term is 0 after a termination, but not after a truncation.
        """
        policy = self.policy
        after = policy.outlook(policy.inputs(batch.next_obs), policy.tensor(batch.next_mask), True)
        values = after.values.amin(dim=0) + self._alpha * after.entropy
        discount = policy.tensor(discounts(batch.duration, batch.terminated, self.gamma))
        return policy.tensor(rewards) + discount * values

    def _critic_loss(self, x: Tensor, options: Tensor, targets: Tensor) -> tuple[Tensor, Figures]:
        """½ mean of (Q(s, o) − y)², summed over the critics."""
        values = self.policy.q_values(x, options)
        loss = (values - targets).square().mean() * (0.5 * len(values))
        return loss, {"critic_loss": loss, "value_mean": values.mean()}

    def _actor_loss(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Figures]:
        """The losses of the actor and of α, with H the entropy of π and Q the critics' mean.

            actor: −mean of (E_π Q(s, o) + α H)
            α:     log α · mean of (H − target entropy)

        So α falls while the policy is more random than the target, and rises while it is less so.
        """
        (values, entropies), alpha = self.policy.outlook(x, mask), self._alpha
        entropy = entropies.mean()
        total = loss = -values.mean() - alpha * entropy
        if isinstance(self.ent_coef, str):
            total = loss + self.policy.log_alpha * (entropy.detach() - self._entropy_aim(mask))
        return total, {"actor_loss": loss, "entropy": entropy, "ent_coef": alpha}

    def _entropy_aim(self, mask: Tensor) -> Tensor | float:
        """The mean target entropy of a batch. No mask is asked for more than it allows."""
        if is_box(self.action_space):
            automatic = -gym.spaces.flatdim(self.action_space)
            return automatic if isinstance(self.target_entropy, str) else self.target_entropy
        most = mask.sum(dim=1).log()
        if isinstance(self.target_entropy, str):
            return _ENTROPY_SHARE * most.mean()
        return most.clamp(max=self.target_entropy).mean()

    def _check_settings(self) -> None:
        check_count("policy_delay", self.policy_delay)
        if isinstance(self.ent_coef, str):
            _first_alpha(self.ent_coef)
        else:
            check_range("ent_coef", self.ent_coef, 0)
        if self.target_entropy != "auto":
            check_range("target_entropy, unless it is auto,", cast(float, self.target_entropy))
        super()._check_settings()

    def _setup_model(self) -> None:
        super()._setup_model()
        if isinstance(self.ent_coef, str):
            self.policy.log_alpha.data.fill_(math.log(_first_alpha(self.ent_coef)))


def _first_alpha(ent_coef: str) -> float:
    """The value from which `auto` or `auto_NUMBER` starts."""
    try:
        word, start = (f"{ent_coef}_1" if ent_coef == "auto" else ent_coef).split("_")
        if word == "auto":
            check_positive("ent_coef", float(start))
            return float(start)
    except ValueError:
        pass
    raise InputError(f"ent_coef must be a number, auto, or such as auto_0.1, got {ent_coef!r}")
