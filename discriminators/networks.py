"""The network that scores a tick."""

from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from discriminators.spectral_norm import with_spectral_norm
from hrl.networks.encoders import Network, is_custom
from hrl.networks.inputs import Inputs
from hrl.protocols import Array
from hrl.runtime.checks import check_choice


class TickNet(nn.Module):
    """From a tick to a logit. It has the two methods of the `imitation` library's `RewardNet`.

    Args:
        inputs: what it sees: `state_action`, `state` or `state_next_state`.
        normalize_inputs: standardise observations and continuous actions by the expert's.
        spectral_norm: bound each layer's slope by 1.
        network: `encoder`, `hidden` and `item_hidden`, as for `hrl.learners.OptionsPolicy`.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        inputs: str = "state_action",
        normalize_inputs: bool = True,
        spectral_norm: bool = False,
        **network: Any,
    ) -> None:
        super().__init__()
        check_choice("inputs", inputs, ("state_action", "state", "state_next_state"))
        self._sees_action, self._sees_next = inputs == "state_action", inputs == "state_next_state"
        self.obs_inputs = Inputs(
            observation_space, normalize_inputs, is_custom(network.get("encoder", "auto"))
        )
        self.action_inputs = Inputs(action_space, normalize_inputs)
        self.network = Network(
            self.obs_inputs,
            1,
            views=1 + self._sees_next,
            extra_features=self.action_inputs.shape[0] * self._sees_action,
            output_gain=0.1,
            **network,
        )
        for layer in list(self.network.modules()) if spectral_norm else ():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                with_spectral_norm(layer)

    def fit(self, obs: Array, acts: Array) -> None:
        self.obs_inputs.fit(obs)
        self.action_inputs.fit(acts)

    def preprocess(
        self, obs: Array, acts: Array, next_obs: Array, dones: Array
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Arrays as the float tensors that `forward` takes. What it does not see stays empty."""
        state = self.obs_inputs(obs)
        unseen = torch.empty(len(state), 0, device=state.device)
        action = self.action_inputs(acts) if self._sees_action else unseen
        return state, action, self.obs_inputs(next_obs) if self._sees_next else unseen, unseen

    def forward(self, state: Tensor, action: Tensor, next_state: Tensor, done: Tensor) -> Tensor:
        views = (state, next_state) if self._sees_next else (state,)
        return self.network(*views, extra=action if self._sees_action else None)[:, 0]
