"""Discriminators that score each tick: GAIL and its Wasserstein form."""

from typing import Any

import gymnasium as gym
from torch import Tensor, nn

from discriminators.base import Batch, LearnedDiscriminator, seeded
from discriminators.imitation import is_reward_net, single_precision
from discriminators.networks import TickNet
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.options import DecisionBuffer
from hrl.protocols import Array
from hrl.runtime.checks import check_range
from hrl.transitions import Transitions
from hrl.trees import TreeBox


class Gail(LearnedDiscriminator):
    """A `RewardModel` that learns to tell the expert's ticks from the policy's.

    Args:
        net: the settings of a `TickNet`, or any module with its `preprocess` and `forward`,
            such as a `RewardNet` of the `imitation` library.
        action_noise: the standard deviation of noise on both sides' continuous actions in
            training. Options have few actions and humans have all, which would give them away.
        settings: those of `LearnedDiscriminator`.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        net: nn.Module | dict[str, Any] | None = None,
        *,
        action_noise: float = 0.0,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        check_range("action_noise", action_noise, 0)
        if action_noise and (
            not isinstance(action_space, gym.spaces.Box) or isinstance(action_space, TreeBox)
        ):
            raise InputError(f"action_noise expected a Box of actions, got {action_space}")
        if net is None or isinstance(net, dict):
            with seeded(seed):
                net = TickNet(observation_space, action_space, **(net or {}))
        elif not isinstance(net, nn.Module) or not hasattr(net, "preprocess"):
            raise InputError(
                "expected net to be a torch module with preprocess(obs, acts, next_obs, dones), "
                f"got a {type(net).__name__}"
            )
        super().__init__(net, observation_space, seed=seed, **settings)
        self._action_noise = action_noise

    def expert_logits(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """The log-odds that each tick is the expert's."""
        return self._logits(Transitions(obs, acts, next_obs, dones)).cpu().numpy()

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """The reward of each tick."""
        return self._rewards(self._logits(Transitions(obs, acts, next_obs, dones)), next_obs, dones)

    def _logits(self, ticks: Transitions) -> Tensor:
        return self._score(lambda *chunk: self.net(*self._inputs(*chunk)), *ticks)

    def _inputs(self, *columns: Array) -> tuple[Tensor, ...]:
        net: Any = self.net
        return net.preprocess(*(single_precision(*columns) if is_reward_net(net) else columns))

    def _batches(
        self, demonstrations: Demonstrations, experience: DecisionBuffer
    ) -> tuple[Batch, Batch]:
        ticks, size = demonstrations.transitions, min(self._batch_size, len(experience))
        if isinstance(self.net, TickNet):
            self.net.fit(ticks.obs, ticks.acts)
        expert = ticks.take(self._rng.integers(len(ticks.obs), size=size))
        return self._batch(expert), self._batch(experience.sample_ll(size))

    def _batch(self, ticks: Transitions) -> Batch:
        if self._action_noise:
            noise = self._rng.normal(0.0, self._action_noise, ticks.acts.shape)
            ticks = ticks._replace(acts=(ticks.acts + noise).astype(ticks.acts.dtype))
        return Batch(self._inputs(*ticks), ticks.next_obs[ticks.dones])
