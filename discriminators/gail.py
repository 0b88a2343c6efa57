"""`Gail`: generative adversarial imitation learning, and its Wasserstein form."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from discriminators.base import Batch, BatchPair, LearnedDiscriminator
from discriminators.imitation import is_reward_net, single_precision
from discriminators.networks import TickNet
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.networks.layers import seeded
from hrl.options import DecisionBuffer
from hrl.protocols import Array
from hrl.runtime.checks import check_range
from hrl.settings import takes
from hrl.settings.discriminators import GailSettings
from hrl.transitions import Transitions
from hrl.trees import TreeBox


@takes(GailSettings)
class Gail(LearnedDiscriminator):
    """GAIL (Ho and Ermon 2016): a `RewardModel` that learns to tell expert ticks from the policy's.

    The network gives each tick a logit f. D = 1 / (1 + exp(−f)) is then the probability that the
    tick is the expert's. `update` minimises one of two objectives:

        gail:         −E_expert log D − E_policy log(1 − D)
        wasserstein:  E_policy f − E_expert f + 0.05 (E_expert f² + E_policy f²)

    The second is that of Arjovsky, Chintala and Bottou (2017), with a term that centres f on 0.

    The discriminator is in eval mode except during `update`. It can be moved with `to`, copied and
    pickled, and goes on learning afterwards.

    Args:
        observation_space: the space of one observation.
        action_space: the space of one low-level action.
        net: keyword arguments for a `TickNet`, or any module with the same `preprocess` and
            `forward`, such as a `RewardNet` of the `imitation` library.
        seed: the seed of the initial weights, the expert's batches and the noise.
        device: torch's device. `auto` chooses as it does for a learner.
        **settings: those of `GailSettings`.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        net: nn.Module | dict[str, Any] | None = None,
        *,
        seed: int | None = None,
        device: str | torch.device = "auto",
        **settings: Any,
    ) -> None:
        given = GailSettings(**settings)
        action_noise = given.action_noise
        for std in np.ravel(np.array(action_noise, object)):
            check_range("action_noise", std, 0)
        is_box = isinstance(action_space, gym.spaces.Box) and not isinstance(action_space, TreeBox)
        if np.ndim(action_noise) and np.shape(action_noise) != action_space.shape:
            raise InputError(f"expected one action_noise, or one for each entry of {action_space}")
        if np.any(action_noise) and not is_box:
            raise InputError(f"action_noise expected a Box of actions, got {action_space}")
        if net is None or isinstance(net, dict):
            with seeded(seed):
                net = TickNet(observation_space, action_space, **(net or {}))
        elif not isinstance(net, nn.Module) or not hasattr(net, "preprocess"):
            raise InputError(
                "expected net to be a torch module with preprocess(obs, acts, next_obs, dones), "
                f"got a {type(net).__name__}"
            )
        super().__init__(net, observation_space, given, given.objective, seed, device)
        self._action_noise = action_noise

    def expert_logits(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """The log-odds that each tick is the expert's, log D − log(1 − D).

        Args:
            obs: `(ticks, ...)` the observations before the ticks.
            acts: `(ticks, ...)` the low-level actions.
            next_obs: `(ticks, ...)` the observations after the ticks.
            dones: `(ticks,)` whether each tick terminated its episode.

        Returns:
            The logits, with shape `(ticks,)`. They are not clipped.
        """
        return self._logits(obs, acts, next_obs, dones).cpu().numpy()

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """The reward of each tick: the `reward_form` of its clipped logit.

        A tick that terminates also earns the reward of its absorbing state.

        Args:
            obs: `(ticks, ...)` the observations before the ticks.
            acts: `(ticks, ...)` the low-level actions.
            next_obs: `(ticks, ...)` the observations after the ticks.
            dones: `(ticks,)` whether each tick terminated its episode.

        Returns:
            The rewards, with shape `(ticks,)`.
        """
        return self._rewards(self._logits(obs, acts, next_obs, dones), next_obs, dones)

    def _inputs(self, *columns: Array) -> tuple[Tensor, ...]:
        net: Any = self.net
        return net.preprocess(*(single_precision(*columns) if is_reward_net(net) else columns))

    def _batches(self, demonstrations: Demonstrations, experience: DecisionBuffer) -> BatchPair:
        ticks, size = demonstrations.transitions, min(self._batch_size, len(experience))
        if not demonstrations.has_actions and _reads_actions(self.net):
            raise InputError(
                "the demonstrations have no actions, so the discriminator's net must read only "
                "states: inputs=state_next_state"
            )
        if isinstance(self.net, TickNet):
            self.net.fit(ticks.obs, ticks.acts)
        expert = ticks.take(self._rng.integers(len(ticks.obs), size=size))
        policy = experience.sample_ll(size)
        if not demonstrations.has_actions:  # nobody reads them, but they must have their shape
            expert = expert._replace(acts=policy.acts)
        return self._batch(expert), self._batch(policy)

    def _batch(self, ticks: Transitions) -> Batch:
        if np.any(self._action_noise):
            noise = self._rng.normal(0.0, self._action_noise, ticks.acts.shape)
            ticks = ticks._replace(acts=(ticks.acts + noise).astype(ticks.acts.dtype))
        return Batch(self._inputs(*ticks), ticks.next_obs[ticks.dones])


def _reads_actions(net: nn.Module) -> bool:
    """`use_action` is that of the `imitation` library's nets. Any other net is taken to."""
    return net._sees_action if isinstance(net, TickNet) else getattr(net, "use_action", True)
