"""Stable-Baselines3 policies that read the mask from their observation."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from hrl.errors import InputError, check_positive
from hrl.networks import Inputs, Network
from hrl.protocols import Array

MASKED = -1e9  # finite, so that probability 0 times its logarithm is 0


class OptionsPolicy(BasePolicy):
    """What the policies of both learners share. Methods on `x` take the output of `inputs`.

    Args:
        encoder, hidden, item_hidden: see `hrl.networks.Network`.
        ordered: the options stand in an order, as accelerations do. The deterministic choice is
            then the allowed option nearest to the mean of π, which is how the policy drove on
            average in training. The likeliest one jumps between extremes.
    """

    observation_space: gym.spaces.Dict

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        lr_schedule: Schedule,
        *,
        encoder: str = "auto",
        hidden: Sequence[int] = (64, 64),
        item_hidden: Sequence[int] = (32, 32),
        ordered: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.ordered = ordered
        self._network_settings: dict[str, Any] = {
            "encoder": encoder,
            "hidden": list(hidden),
            "item_hidden": list(item_hidden),
        }
        self.inputs = Inputs(self.observation_space["obs"])
        self.rng = np.random.default_rng()
        self._build()
        trained = [weights for weights in self.parameters() if weights.requires_grad]
        self.optimizer = torch.optim.Adam(trained, lr_schedule(1.0), eps=1e-5, fused=True)

    @abstractmethod
    def _build(self) -> None:
        """Make the networks."""

    @abstractmethod
    def log_prob(self, x: Tensor, options: Tensor) -> Tensor:
        """log π(option | observation) with no mask, for cloning and AIRL."""

    @abstractmethod
    def _logits(self, x: Tensor) -> Tensor:
        """Of π over discrete options, with no mask."""

    @abstractmethod
    def _choose(self, x: Tensor, mask: Tensor, deterministic: bool) -> Tensor: ...

    @torch.no_grad()
    def choose(self, obs: Array, mask: Array, deterministic: bool = True) -> Array:
        """An option that the mask allows, for each row."""
        return self._predict({"obs": obs, "mask": mask}, deterministic).cpu().numpy()

    @torch.no_grad()
    def probabilities(self, obs: Array, mask: Array) -> Array:
        """π over discrete options, (rows, options), with 0 for the masked ones."""
        if not isinstance(self.action_space, gym.spaces.Discrete):
            raise InputError(f"probabilities expected discrete options, got {self.action_space}")
        logits = self._logits(self.inputs(obs)).masked_fill(~self.tensor(mask).bool(), -math.inf)
        return logits.softmax(dim=1).cpu().numpy()

    def tensor(self, values: Array | Tensor) -> Tensor:
        """`values` on the policy's device, floats as float32."""
        batch = torch.as_tensor(values, device=self.inputs.mean.device)
        return batch.float() if batch.is_floating_point() else batch

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        mask = self.tensor(observation["mask"]).bool()
        if not mask.any(dim=1).all():
            raise InputError("expected a mask that allows at least one option, got an empty one")
        return self._choose(self.inputs(observation["obs"]), mask, deterministic)

    def _best(self, logits: Tensor, mask: Tensor) -> Tensor:
        scores = logits.masked_fill(~mask, -math.inf)
        if self.ordered:
            places = torch.arange(mask.shape[1], dtype=logits.dtype, device=mask.device)
            mean = scores.softmax(dim=1) @ places
            scores = (places - mean[:, None]).abs().neg().masked_fill(~mask, -math.inf)
        return scores.argmax(dim=1)

    def _network(self, outputs: int, output_gain: float = 1.0) -> Network:
        return Network(self.inputs, outputs, output_gain=output_gain, **self._network_settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        settings = self._network_settings | {"ordered": self.ordered}
        return {**spaces, "lr_schedule": self._dummy_schedule, **settings}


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

    def evaluate(self, x: Tensor, mask: Tensor | None, options: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of `options`, and the entropy."""
        output = self.actor(x)
        if self.log_std is not None:
            deviation = (options.reshape(output.shape) - output) * torch.exp(-self.log_std)
            normalizer = (self.log_std + 0.5 * math.log(2 * math.pi)).sum()
            entropy = normalizer + 0.5 * len(self.log_std)
            return -0.5 * deviation.square().sum(dim=1) - normalizer, entropy.expand(len(x))
        log_p = (output if mask is None else torch.where(mask, output, MASKED)).log_softmax(dim=1)
        return log_p.gather(1, options[:, None])[:, 0], -(log_p.exp() * log_p).sum(dim=1)

    def log_prob(self, x: Tensor, options: Tensor) -> Tensor:
        return self.evaluate(x, None, options)[0]

    def value(self, x: Tensor) -> Tensor:
        return self.critic(x)[:, 0] * self.value_spread + self.value_mean

    @torch.no_grad()
    def rescale_values(self, returns: Tensor, rate: float = 0.2) -> None:
        """Move the critic's scale towards that of `returns`, and change no prediction (PopArt)."""
        mean = torch.lerp(self.value_mean, returns.mean(), rate)
        spread = torch.lerp(self.value_spread, (returns - mean).square().mean().sqrt() + 1e-3, rate)
        self.critic.head.weight.mul_(self.value_spread / spread)
        self.critic.head.bias.mul_(self.value_spread).add_(self.value_mean - mean).div_(spread)
        self.value_mean.copy_(mean)
        self.value_spread.copy_(spread)

    def _logits(self, x: Tensor) -> Tensor:
        return self.actor(x)

    def _choose(self, x: Tensor, mask: Tensor, deterministic: bool) -> Tensor:
        output = self.actor(x)
        if self.log_std is not None:
            if not deterministic:
                output = output + self.log_std.exp() * self.tensor(
                    self.rng.normal(size=output.shape)
                )
            return output.reshape(len(x), *(self.action_space.shape or ()))
        if deterministic:
            return self._best(output, mask)
        output = output + self.tensor(self.rng.gumbel(size=output.shape))
        return output.masked_fill(~mask, -math.inf).argmax(dim=1)


class QPolicy(OptionsPolicy):
    """A duelling Q-network with a target copy.

    Attributes:
        exploration_rate: the chance, for each row alone, that a choice which is not deterministic
            is drawn uniformly from the mask.
        temperature: of the softmax over Q that stands for π in cloning and AIRL.
    """

    def __init__(self, *args: Any, temperature: float = 1.0, **kwargs: Any) -> None:
        check_positive("temperature", temperature)
        super().__init__(*args, **kwargs)
        self.exploration_rate, self.temperature = 0.0, temperature

    def _build(self) -> None:
        outputs = 1 + gym.spaces.flatdim(self.action_space)
        self.online = self._network(outputs, output_gain=0.1)
        self.target = self._network(outputs).requires_grad_(False)
        self.target.load_state_dict(self.online.state_dict())

    def q_values(self, x: Tensor, target: bool = False) -> Tensor:
        output = (self.target if target else self.online)(x)
        return output[:, :1] + output[:, 1:] - output[:, 1:].mean(dim=1, keepdim=True)

    def greedy(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.q_values(x).masked_fill(~mask, -math.inf).argmax(dim=1)

    def log_prob(self, x: Tensor, options: Tensor) -> Tensor:
        log_p = self._logits(x).log_softmax(dim=1)
        return log_p.gather(1, options[:, None])[:, 0]

    def _logits(self, x: Tensor) -> Tensor:
        return self.q_values(x) / self.temperature

    def _choose(self, x: Tensor, mask: Tensor, deterministic: bool) -> Tensor:
        if deterministic:
            return self._best(self._logits(x), mask)
        greedy = self.greedy(x, mask)
        explores = self.tensor(self.rng.random(len(x)) < self.exploration_rate)
        draws = self.tensor(self.rng.random(mask.shape)).masked_fill(~mask, -1.0).argmax(dim=1)
        return torch.where(explores, draws, greedy)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"temperature": self.temperature}
