"""`QPolicy`: the policy of `OptionsDQN`."""

import copy
from typing import Any, Self

import gymnasium as gym
import torch
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.learners.policies import OptionsPolicy
from hrl.learners.storage.pickling import stored_as
from hrl.networks.ensembles import follow
from hrl.networks.memory import SequenceLayout
from hrl.protocols import Policy
from hrl.runtime.checks import check_positive


@stored_as("q_policy")
class QPolicy(OptionsPolicy):
    """A duelling Q-network, its target copy, and ε-greedy choices within the mask.

    Args:
        *args: see `OptionsPolicy`.
        temperature: π is softmax(Q / temperature). Cloning and AIRL use its probabilities, and
            `acting(deterministic=False)` draws from it.
        **kwargs: see `OptionsPolicy`.

    Attributes:
        exploration_rate: ε, the chance that a choice is drawn uniformly from the mask, in training
            and in a `predict` that is not deterministic. It applies to each row independently.
    """

    _draws_from_softmax = False

    def __init__(self, *args: Any, temperature: float = 1.0, **kwargs: Any) -> None:
        check_positive("temperature", temperature)
        super().__init__(*args, **kwargs)
        self.exploration_rate, self.temperature = 0.0, temperature

    def _build(self) -> None:
        if self.memory:
            raise InputError(
                "DQN replays single decisions, so it has no memory; use PPO, learner=ppo"
            )
        outputs = 1 + gym.spaces.flatdim(self.action_space)
        self.online = self._make_network(outputs, output_gain=0.1)
        self.target = self._make_network(outputs).requires_grad_(False)
        self.target.load_state_dict(self.online.state_dict())

    def train(self, mode: bool = True) -> Self:
        """Set the mode of the online network. The target network stays in eval mode."""
        super().train(mode)
        if mode:
            self.target.eval()
        return self

    def acting(self, deterministic: bool = True) -> Policy:
        """This network as a `hrl.protocols.Policy`.

        Args:
            deterministic: take the best option. Otherwise it draws from π, and not ε-greedily,
                since ε is only a stage of the training.
        """
        if deterministic:
            return super().acting()
        network = copy.copy(self)  # it shares the layers and the generator
        network._draws_from_softmax = True
        return OptionsPolicy.acting(network, deterministic)

    def update_target(self, tau: float) -> None:
        """Move the target network towards the online one, by the share `tau`."""
        follow(self.target, self.online, tau)

    def q_values(self, x: Tensor, target: bool = False) -> Tensor:
        """Q of every option, masked or not, `(rows, options)`, by the online or target network."""
        return _duelling_q((self.target if target else self.online)(x))

    @property
    def q_net(self) -> nn.Module:
        """As in Stable-Baselines3: a module from `obs_to_tensor`'s output to the unmasked Q."""
        return _QNet(self.inputs, self.online)

    @property
    def q_net_target(self) -> nn.Module:
        """`q_net` for the target network."""
        return _QNet(self.inputs, self.target)

    def forward(self, obs: dict[str, Tensor], deterministic: bool = True) -> Tensor:
        """The choices, from what `obs_to_tensor` gives."""
        return self._predict(obs, deterministic)

    def greedy(self, x: Tensor, mask: Tensor) -> Tensor:
        """The allowed option with the highest online Q, `(rows,)`."""
        return self._distribution.mode(self.q_values(x), mask)

    def _scores(self, x: Tensor, past: SequenceLayout | None) -> tuple[Tensor, None]:
        return self.q_values(x) / self.temperature, None

    def _random_choice(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """An ε-greedy choice, whose probability is ε / allowed options, plus 1 − ε if greedy."""
        if self._draws_from_softmax:
            return super()._random_choice(scores, mask)
        greedy = self._distribution.mode(scores, mask)
        explores = self.tensor(self.rng.random(len(mask)) < self.exploration_rate)
        uniform = self.tensor(self.rng.random(mask.shape)).masked_fill(~mask, -1.0).argmax(dim=1)
        choices, rate = torch.where(explores, uniform, greedy), self.exploration_rate
        return choices, (rate / mask.sum(dim=1) + (1.0 - rate) * (choices == greedy)).log()

    def _stored_settings(self) -> dict[str, Any]:
        return super()._stored_settings() | {"temperature": self.temperature}


class _QNet(nn.Module):
    """What `QPolicy.q_net` returns."""

    def __init__(self, inputs: nn.Module, network: nn.Module) -> None:
        super().__init__()
        self.inputs, self.network, self.training = inputs, network, network.training

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        return _duelling_q(self.network(self.inputs(obs["obs"])))


def _duelling_q(output: Tensor) -> Tensor:
    """Q(s, o) = V(s) + A(s, o) − mean of A(s, ·) (Wang et al. 2016).

    `output` is `(rows, 1 + options)`, with V in the first column and A in the others.
    """
    return output[:, :1] + output[:, 1:] - output[:, 1:].mean(dim=1, keepdim=True)
