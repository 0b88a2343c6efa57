"""`OptionsSAC`: soft actor-critic for continuous actions, and for masked options with durations."""

import math
from functools import partial
from typing import Any, cast

import gymnasium as gym
import torch
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from hrl.errors import InputError
from hrl.learners.arguments import ENCODER_OF_POLICY, allow_positional
from hrl.learners.base import Figures, Loss
from hrl.learners.off_policy import OffPolicyLearner
from hrl.learners.sac_policy import SacPolicy, is_box
from hrl.protocols import Array
from hrl.returns import discounts
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.transitions import Decisions

_ENTROPY_SHARE = 0.3  # of the most that a mask allows, for `target_entropy="auto"`


class OptionsSAC(OffPolicyLearner):
    """Soft actor-critic (Haarnoja et al. 2018) for a Box of actions, or for options.

    It maximises the return plus α times the entropy of each decision. For options it sums over
    those that the mask allows (Christodoulou 2019), and what follows an option of τ ticks is
    discounted by γ^τ. The replay buffer keeps each option's ticks. They are scored each time they
    are sampled, so a learned reward never goes stale.

    One round of training has these steps:

    1. Draw `train_freq` decisions in each env from π, and add them to the replay buffer.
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
        policy: `MultiInputPolicy` chooses the encoder that suits the observation, `MlpPolicy`
            flattens it, and `CnnPolicy` needs an image. A subclass of `SacPolicy` also works.
        env: an env of the options layer, such as an `OptionsVecEnv` or an `OptionsWrapper`. The id
            of a plain Gymnasium env gives a flat policy.
        learning_rate: a number, or a schedule: a function of the share of the training that
            remains.
        buffer_size: how many low-level observations the replay buffer holds.
        learning_starts: how many decisions to collect before the first gradient step. An untrained
            policy is close to uniform.
        batch_size: how many decisions a batch has.
        tau: the share of the critics' weights that the target networks take on at their update. It
            is not the duration τ.
        gamma: γ, the discount for one tick.
        train_freq: how many decisions a round collects from each env, by default 8. It may also be
            a pair of a number and `"step"` or `"episode"`.
        gradient_steps: the number of batches in each round, or -1 for one for each new decision.
        action_noise: must be None, since the policy explores by its entropy.
        replay_buffer_class: must be None, since those buffers hold no durations or ticks.
        replay_buffer_kwargs: must be None or empty, for the same reason.
        optimize_memory_usage: ignored, since the buffer always stores each observation once.
        n_steps: another name for a `train_freq` in steps. It does not make n-step returns.
        ent_coef: α. `auto` learns it from a start of 1, and `auto_0.1` from a start of 0.1.
        target_update_interval: the number of gradient steps between updates of the targets.
        target_entropy: the entropy in nats for which a learned α aims. `auto` is minus the number
            of a Box's entries, and for options 0.3 times the logarithm of how many are allowed.
        use_sde: must be False, since gSDE is not supported.
        sde_sample_freq: must be -1, for the same reason.
        use_sde_at_warmup: must be False, for the same reason.
        stats_window_size: how many of the latest episodes the logged means cover.
        tensorboard_log: the folder for TensorBoard's files, or None for none.
        policy_kwargs: the networks' settings; see `OptionsPolicy`.
        verbose: 0 is silent, and 1 prints the log.
        seed: seeds the envs, the initial weights, the choices and the batches.
        device: torch's device. `auto` takes a CUDA GPU if there is one, and if the networks have a
            convolution or over 200,000 weights. Smaller ones are no faster there.
        policy_delay: the number of gradient steps of the critics for each one of the actor.
        max_grad_norm: the gradient's norm is clipped to this.
        anneal: lower the learning rate linearly to 0 over a training.
        **sb3_settings: other arguments of Stable-Baselines3's `BaseAlgorithm`, such as
            `monitor_wrapper`.

    Attributes:
        replay_buffer: a `hrl.options.DecisionBuffer`.
    """

    policy_aliases = dict.fromkeys(ENCODER_OF_POLICY, SacPolicy)
    policy: SacPolicy

    _ACTION_SPACES = (gym.spaces.Discrete, gym.spaces.Box)

    @allow_positional
    def __init__(
        self,
        policy: str | type[SacPolicy] = "MultiInputPolicy",
        env: GymEnv | str | None = None,
        *,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 200_000,
        learning_starts: int = 200,
        batch_size: int = 256,
        tau: float = 0.01,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] | None = None,
        gradient_steps: int = 8,
        action_noise: None = None,
        replay_buffer_class: None = None,
        replay_buffer_kwargs: None = None,
        optimize_memory_usage: bool = False,
        n_steps: int | None = None,
        ent_coef: str | float = "auto_0.1",
        target_update_interval: int = 1,
        target_entropy: str | float = "auto",
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        use_sde_at_warmup: bool = False,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        policy_delay: int = 2,
        max_grad_norm: float = math.inf,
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
            action_noise=action_noise,
            replay_buffer_class=replay_buffer_class,
            replay_buffer_kwargs=replay_buffer_kwargs,
            use_sde=use_sde,
            sde_sample_freq=sde_sample_freq,
            use_sde_at_warmup=use_sde_at_warmup,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            policy_kwargs=policy_kwargs,
            verbose=verbose,
            seed=seed,
            device=device,
            **sb3_settings,
        )
        self.tau, self.target_update_interval = tau, target_update_interval
        self.ent_coef, self.target_entropy = ent_coef, target_entropy
        self.policy_delay = policy_delay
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
