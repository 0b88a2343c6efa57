"""PPO's policy."""

import math

import gymnasium as gym
import torch
from torch import Tensor, nn

from hrl.learners.policies import OptionsPolicy
from hrl.networks.memory import Past

MASKED = -1e9  # finite, so that probability 0 times its logarithm is 0


class ActorCritic(OptionsPolicy):
    """A masked categorical actor, or a Gaussian one for continuous actions, and a critic.

    The critic predicts standardised returns, so one learning rate suits any scale of reward.
    """

    value_mean: Tensor
    value_spread: Tensor

    def _build(self) -> None:
        size = gym.spaces.flatdim(self.action_space)
        self.actor, self.critic = self._network(size, output_gain=0.01), self._network(1)
        continuous = isinstance(self.action_space, gym.spaces.Box)
        self.log_std = nn.Parameter(torch.zeros(size)) if continuous else None
        self.register_buffer("value_mean", torch.tensor(0.0))
        self.register_buffer("value_spread", torch.tensor(1.0))

    def evaluate(
        self, x: Tensor, mask: Tensor | None, options: Tensor, past: Past | None = None
    ) -> tuple[Tensor, Tensor]:
        """The log-probability of `options`, and the entropy."""
        return self._log_prob_and_entropy(self.actor(x, past=past), mask, options)

    def _log_prob_and_entropy(
        self, output: Tensor, mask: Tensor | None, options: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.log_std is not None:
            deviation = (options.reshape(output.shape) - output) * torch.exp(-self.log_std)
            normalizer = (self.log_std + 0.5 * math.log(2 * math.pi)).sum()
            entropy = normalizer + 0.5 * len(self.log_std)
            return -0.5 * deviation.square().sum(dim=1) - normalizer, entropy.expand(len(output))
        log_p = (output if mask is None else torch.where(mask, output, MASKED)).log_softmax(dim=1)
        return log_p.gather(1, options[:, None])[:, 0], -(log_p.exp() * log_p).sum(dim=1)

    def log_prob(
        self, x: Tensor, options: Tensor, past: Past | None = None, mask: Tensor | None = None
    ) -> Tensor:
        return self.evaluate(x, mask, options, past)[0]

    def value(self, x: Tensor, past: Past | None = None) -> Tensor:
        return self.critic(x, past=past)[:, 0] * self.value_spread + self.value_mean

    @torch.no_grad()
    def rescale_values(self, returns: Tensor, rate: float = 0.2) -> None:
        """Move the critic's scale towards that of `returns`, and change no prediction (PopArt)."""
        mean = torch.lerp(self.value_mean, returns.mean(), rate)
        spread = torch.lerp(self.value_spread, (returns - mean).square().mean().sqrt() + 1e-3, rate)
        self.critic.head.weight.mul_(self.value_spread / spread)
        self.critic.head.bias.mul_(self.value_spread).add_(self.value_mean - mean).div_(spread)
        self.value_mean.copy_(mean)
        self.value_spread.copy_(spread)

    def _scores(self, x: Tensor, past: Past | None) -> tuple[Tensor, Tensor | None]:
        return self.actor.recall(x, past=past)

    def _best(self, logits: Tensor, mask: Tensor) -> Tensor:
        if self.log_std is None:
            return super()._best(logits, mask)
        return logits.reshape(len(mask), *(self.action_space.shape or ()))

    def _draw(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        if self.log_std is None:
            noise = self.tensor(self.rng.gumbel(size=scores.shape))
            choices = (scores + noise).masked_fill(~mask, -math.inf).argmax(dim=1)
        else:
            noise = self.log_std.exp() * self.tensor(self.rng.normal(size=scores.shape))
            choices = self._best(scores + noise, mask)
        return choices, self._log_prob_and_entropy(scores, mask, choices)[0]
