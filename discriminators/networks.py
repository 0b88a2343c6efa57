"""`TickNet`: the discriminators' default network, from a tick to an expert logit."""

from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from discriminators.spectral_norm import with_spectral_norm
from hrl.errors import InputError
from hrl.networks.encoders import Network, is_custom
from hrl.networks.inputs import Inputs
from hrl.protocols import Array
from hrl.runtime.checks import check_choice
from hrl.settings import split_settings, takes
from hrl.settings.networks import TickNetSettings


@takes(TickNetSettings)
class TickNet(nn.Module):
    """The default network of `Gail` and `Airl`: an encoder and an MLP with one output a tick.

    It has the methods `preprocess` and `forward` of the `imitation` library's `RewardNet`.

    Args:
        observation_space: the space of one observation.
        action_space: the space of one action.
        **settings: those of `TickNetSettings`. `activation` and `orthogonal` go to its `Network`.
    """

    def __init__(
        self, observation_space: gym.Space[Any], action_space: gym.Space[Any], **settings: Any
    ) -> None:
        super().__init__()
        given, of_network = split_settings(TickNetSettings, settings)
        if unknown := of_network.keys() - {"activation", "orthogonal"}:
            raise InputError(f"the discriminator's net has no setting {min(unknown)}")
        check_choice("inputs", given.inputs, ("state_action", "state", "state_next_state"))
        self._sees_action = given.inputs == "state_action"
        self._sees_next = given.inputs == "state_next_state"
        self.obs_inputs = Inputs(
            observation_space, given.normalize_inputs, is_custom(given.encoder)
        )
        self.action_inputs = Inputs(action_space, given.normalize_inputs)
        self.network = Network(
            self.obs_inputs,
            1,
            views=1 + self._sees_next,
            extra_features=self.action_inputs.shape[0] * self._sees_action,
            output_gain=0.1,
            encoder=given.encoder,
            hidden=given.hidden,
            item_hidden=given.item_hidden,
            **of_network,
        )
        for layer in list(self.network.modules()) if given.spectral_norm else ():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                with_spectral_norm(layer)

    def fit(self, obs: Array, acts: Array) -> None:
        """Set the statistics by which inputs are standardised. Only the first call has an effect.

        Args:
            obs: `(ticks, ...)` the expert's observations.
            acts: `(ticks, ...)` the expert's actions.
        """
        self.obs_inputs.fit(obs)
        if acts.size:
            self.action_inputs.fit(acts)

    def preprocess(
        self, obs: Array, acts: Array, next_obs: Array, dones: Array
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Turn a batch of ticks into the float tensors that `forward` takes.

        Args:
            obs: `(ticks, ...)` the observations before the ticks.
            acts: `(ticks, ...)` the low-level actions.
            next_obs: `(ticks, ...)` the observations after the ticks.
            dones: `(ticks,)` whether each tick terminated its episode.

        Returns:
            The four arguments of `forward`. Those that it does not read have shape `(ticks, 0)`.
        """
        state = self.obs_inputs(obs)
        unseen = torch.empty(len(state), 0, device=state.device)
        action = self.action_inputs(acts) if self._sees_action else unseen
        return state, action, self.obs_inputs(next_obs) if self._sees_next else unseen, unseen

    def forward(self, state: Tensor, action: Tensor, next_state: Tensor, done: Tensor) -> Tensor:
        """Score ticks that `preprocess` has prepared.

        Args:
            state: `(ticks, ...)` the observations.
            action: `(ticks, features)` the actions, read only with `inputs="state_action"`.
            next_state: `(ticks, ...)` the next observations, read only with
                `inputs="state_next_state"`.
            done: never read. It is there to match `RewardNet`.

        Returns:
            The expert logits, with shape `(ticks,)`.
        """
        views = (state, next_state) if self._sees_next else (state,)
        return self.network(*views, extra=action if self._sees_action else None)[:, 0]
