"""DQN's policy."""

import math
from typing import Any, Self

import gymnasium as gym
import torch
from stable_baselines3.common.utils import polyak_update
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.learners.policies import OptionsPolicy
from hrl.networks.memory import Past
from hrl.runtime.checks import check_positive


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
        if self.memory:
            raise InputError("DQN replays single decisions, so it has no memory; use PPO")
        outputs = 1 + gym.spaces.flatdim(self.action_space)
        self.online = self._network(outputs, output_gain=0.1)
        self.target = self._network(outputs).requires_grad_(False)
        self.target.load_state_dict(self.online.state_dict())

    def train(self, mode: bool = True) -> Self:
        """The target network stays in eval mode."""
        super().train(mode)
        if mode:
            self.target.eval()
        return self

    def update_target(self, tau: float) -> None:
        """Move the target's weights by the share `tau`, and copy buffers such as BatchNorm's."""
        polyak_update(self.online.parameters(), self.target.parameters(), tau)
        for source, target in zip(self.online.buffers(), self.target.buffers(), strict=True):
            target.copy_(source)

    def q_values(self, x: Tensor, target: bool = False) -> Tensor:
        return _duelling((self.target if target else self.online)(x))

    @property
    def q_net(self) -> nn.Module:
        """As in Stable-Baselines3: from what `obs_to_tensor` gives to Q, masked options too."""
        return _QNet(self.inputs, self.online)

    @property
    def q_net_target(self) -> nn.Module:
        """`q_net` for the target network."""
        return _QNet(self.inputs, self.target)

    def forward(self, obs: dict[str, Tensor], deterministic: bool = True) -> Tensor:
        """The choices, from what `obs_to_tensor` gives."""
        return self._predict(obs, deterministic)

    def greedy(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.q_values(x).masked_fill(~mask, -math.inf).argmax(dim=1)

    def log_prob(self, x: Tensor, options: Tensor, past: Past | None = None) -> Tensor:
        return self._masked_log_prob(x, options, None)

    def _masked_log_prob(self, x: Tensor, options: Tensor, mask: Tensor | None) -> Tensor:
        scores = self._scores(x, None)[0]
        log_p = (scores if mask is None else scores.masked_fill(~mask, -math.inf)).log_softmax(1)
        return log_p.gather(1, options[:, None])[:, 0]

    def _scores(self, x: Tensor, past: Past | None) -> tuple[Tensor, None]:
        return self.q_values(x) / self.temperature, None

    def _draw(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        greedy = scores.masked_fill(~mask, -math.inf).argmax(dim=1)
        explores = self.tensor(self.rng.random(len(mask)) < self.exploration_rate)
        draws = self.tensor(self.rng.random(mask.shape)).masked_fill(~mask, -1.0).argmax(dim=1)
        choices, rate = torch.where(explores, draws, greedy), self.exploration_rate
        return choices, (rate / mask.sum(dim=1) + (1.0 - rate) * (choices == greedy)).log()

    def _stored_settings(self) -> dict[str, Any]:
        return super()._stored_settings() | {"temperature": self.temperature}


class _QNet(nn.Module):
    def __init__(self, inputs: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.inputs, self.network, self.training = inputs, network, network.training

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        return _duelling(self.network(self.inputs(obs["obs"])))


def _duelling(output: Tensor) -> Tensor:
    """Q from a value in the first column and advantages in the others."""
    return output[:, :1] + output[:, 1:] - output[:, 1:].mean(dim=1, keepdim=True)
