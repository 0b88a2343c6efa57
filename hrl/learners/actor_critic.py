"""`ActorCritic`: the policy of `OptionsPPO`."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common import distributions
from torch import Tensor, nn

from hrl.errors import InputError
from hrl.learners.distributions import Distribution, distribution_for, masked
from hrl.learners.policies import OptionsPolicy
from hrl.learners.storage.pickling import stored_as
from hrl.networks.encoders import Network
from hrl.networks.layers import rescale_head
from hrl.networks.memory import SequenceLayout
from hrl.networks.user_model import ModelOutput, UserModel
from hrl.protocols import Array
from hrl.runtime.checks import check_positive, check_range
from hrl.spaces import Choices

_PARAMETER_STD = 0.5  # at first, as a share of half the distance between its bounds


@stored_as("actor_critic")
class ActorCritic(OptionsPolicy):
    """An actor network for π, and a critic network for the value V.

    The actor's distribution follows the action space. The critic predicts standardised returns, so
    one learning rate suits any scale of reward. `forward`, `evaluate_actions`, `predict_values` and
    `get_distribution` are those of Stable-Baselines3's policy, and take what `obs_to_tensor` gives.

    Args:
        *args: see `OptionsPolicy`.
        log_std_init: the logarithm of a continuous action's initial standard deviation.
        action_units: a typical size of each entry of a continuous action. The actor's output and
            `log_std_init` count in these.
        share_features_extractor: use one encoder for both networks.
        model: a network of your own in place of both; see `UserModel`.
        **kwargs: see `OptionsPolicy`.

    Attributes:
        value_mean: the running mean of the returns.
        value_spread: their running standard deviation.
    """

    actor: Network | ModelOutput
    critic: Network | ModelOutput
    units: Tensor | None
    value_mean: Tensor
    value_spread: Tensor

    def __init__(
        self,
        *args: Any,
        log_std_init: float = 0.0,
        action_units: Sequence[float] | None = None,
        share_features_extractor: bool = False,
        model: Any = None,
        **kwargs: Any,
    ) -> None:
        check_range("log_std_init", log_std_init)
        self.log_std_init, self.share_features_extractor = log_std_init, share_features_extractor
        for unit in () if action_units is None else action_units:
            check_positive("each of action_units", unit)
        self._action_units = None if action_units is None else list(map(float, action_units))
        self._model_source = [model] if model is not None else []  # a list is no submodule
        super().__init__(*args, **kwargs)

    def _build(self) -> None:
        self.log_std: nn.Parameter | None = None
        has_parameters = isinstance(self.action_space, Choices)
        if isinstance(self.action_space, gym.spaces.Box):
            size = gym.spaces.flatdim(self.action_space) - has_parameters
            first = self.log_std_init + has_parameters * math.log(_PARAMETER_STD)
            self.log_std = nn.Parameter(torch.full((size,), first))
        units = None if self._action_units is None else torch.tensor(self._action_units)
        if units is not None:
            if self.log_std is None or has_parameters or units.shape != self.log_std.shape:
                raise InputError(
                    f"expected action_units for each entry of a Box, got {self.action_space}"
                )
            self.log_std.data += units.log()
        self.register_buffer("units", units, persistent=False)
        if self._model_source:
            self._adopt_model()
        else:
            self.actor = self._make_network(self._distribution.size, output_gain=0.01, part="pi")
            self.critic = self._make_network(1, part="vf")
            if self.share_features_extractor:
                self.critic.encoder = self.actor.encoder
        self.register_buffer("value_mean", torch.tensor(0.0))
        self.register_buffer("value_spread", torch.tensor(1.0))

    def _adopt_model(self) -> None:
        if self.memory or super()._takes_raw_inputs():
            raise InputError("model is the whole network, so it goes with no encoder or memory")
        model = UserModel(self._model_source[0], self.inputs.space, self._distribution.size)
        self.actor, self.critic = ModelOutput(model, "policy"), ModelOutput(model, "value")
        self.memory = model.state_size

    @property
    def _state_size(self) -> int:
        return self.memory if self._model_source else super()._state_size

    def _takes_raw_inputs(self) -> bool:
        return bool(self._model_source) or super()._takes_raw_inputs()

    @property
    def _distribution(self) -> Distribution:
        return distribution_for(self.action_space, self.log_std, self.units)

    def evaluate(
        self, x: Tensor, mask: Tensor | None, options: Tensor, past: SequenceLayout | None = None
    ) -> tuple[Tensor, Tensor]:
        """log π(option | x) and the entropy of π, both `(rows,)`, over the options in `mask`."""
        return self._distribution.evaluate(self.actor(x, past=past), mask, options)

    def value(self, x: Tensor, past: SequenceLayout | None = None) -> Tensor:
        """V(x) in the units of the rewards, `(rows,)`."""
        return self.critic(x, past=past)[:, 0] * self.value_spread + self.value_mean

    def standardized(self, returns: Array) -> Tensor:
        """`returns` on the scale of the critic network's output."""
        return (self.tensor(returns) - self.value_mean) / self.value_spread

    def rescale_values(self, returns: Tensor, rate: float = 0.2) -> None:
        """Move the critic's scale towards that of `returns`, without changing any prediction."""
        rescale_head(self.critic.head, self.value_mean, self.value_spread, returns, rate)

    def forward(
        self, obs: dict[str, Tensor], deterministic: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The choices, the values `(rows, 1)`, and the choices' log-probabilities."""
        choices = self._predict(obs, deterministic)
        return choices, *self.evaluate_actions(obs, choices)[:2]

    def evaluate_actions(
        self, obs: dict[str, Tensor], actions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The values `(rows, 1)`, the log-probabilities of `actions`, and the entropies."""
        x, mask = self._inputs_and_mask(obs)
        discrete = isinstance(self.action_space, gym.spaces.Discrete)
        options = actions.long().flatten() if discrete else actions
        return self.value(x)[:, None], *self.evaluate(x, mask, options)

    def predict_values(self, obs: dict[str, Tensor]) -> Tensor:
        """The values, `(rows, 1)`."""
        return self.value(self._inputs_and_mask(obs)[0])[:, None]

    def get_distribution(self, obs: dict[str, Tensor]) -> distributions.Distribution:
        """π as one of Stable-Baselines3's distributions, with probability 0 where masked."""
        if isinstance(self.action_space, Choices):
            raise InputError("Stable-Baselines3 has no distribution for options with parameters")
        x, mask = self._inputs_and_mask(obs)
        output, stock = self.actor(x), distributions.make_proba_distribution(self.action_space)
        if self.log_std is not None:
            return stock.proba_distribution(
                output if self.units is None else output * self.units, self.log_std
            )
        return stock.proba_distribution(masked(output, mask))

    def _scores(self, x: Tensor, past: SequenceLayout | None) -> tuple[Tensor, Tensor | None]:
        return self.actor.forward_with_state(x, past=past)

    def _random_choice(self, scores: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        choices, log_prob = super()._random_choice(scores, mask)
        if self.log_std is not None and self.action_space.dtype not in (np.float32, np.float64):
            log_prob.fill_(math.nan)  # the record holds a rounded action, and not this draw
        return choices, log_prob

    def _stored_settings(self) -> dict[str, Any]:
        own = ("log_std_init", "share_features_extractor")
        settings = {name: getattr(self, name) for name in own}
        model = {"model": self._model_source[0]} if self._model_source else {}
        units = {"action_units": self._action_units} if self._action_units else {}
        return super()._stored_settings() | settings | model | units
