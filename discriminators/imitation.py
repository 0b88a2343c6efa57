"""`imitation_net` and `FrozenRewardNet`: adapters for the `imitation` library's reward nets."""

import pickle
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from hrl.errors import InputError
from hrl.networks.layers import seeded
from hrl.protocols import Array
from hrl.runtime.checks import import_extra


def imitation_net(
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
    kind: str = "BasicRewardNet",
    seed: int | None = None,
    **settings: Any,
) -> nn.Module:
    """Build a reward net of the `imitation` library. To train it, give it to `Gail` as its `net`.

    Args:
        observation_space: the space of one observation.
        action_space: the space of one action.
        kind: the name of a class in `imitation.rewards.reward_nets`.
        seed: the seed of the initial weights.
        **settings: further arguments of that class.

    Returns:
        The untrained net.

    Raises:
        InputError: if the library has no such class.
    """
    nets = import_extra("imitation.rewards.reward_nets", "imitation")
    if not hasattr(nets, kind):
        raise InputError(f"expected a class of imitation.rewards.reward_nets, got {kind!r}")
    with seeded(seed):
        return getattr(nets, kind)(observation_space, action_space, **settings)


class FrozenRewardNet(nn.Module):
    """A trained `RewardNet` of the `imitation` library as a `RewardModel` that never changes.

    Its running statistics stay as they are too.

    Args:
        net: the net, or the path of a file into which `torch.save` wrote it. Such a file is a
            pickle and can run code, so give only one that you trust.
        observation_space: if given, the net must have been made for this space.
        action_space: if given, the net must have been made for this space.

    Raises:
        InputError: if the file cannot be loaded, or does not hold a `RewardNet` for these spaces.
    """

    def __init__(
        self,
        net: Any,
        observation_space: gym.Space[Any] | None = None,
        action_space: gym.Space[Any] | None = None,
    ) -> None:
        super().__init__()
        nets = import_extra("imitation.rewards.reward_nets", "imitation")
        if isinstance(net, str | Path):
            try:
                net = torch.load(net, map_location="cpu", weights_only=False)
            except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
                raise InputError(f"cannot load a reward net from {net}: {error}") from error
        if not isinstance(net, nets.RewardNet):
            raise InputError(f"expected a RewardNet of imitation, got a {type(net).__name__}")
        spaces = (observation_space, net.observation_space), (action_space, net.action_space)
        for expected, actual in spaces:
            if expected is not None and expected != actual:
                raise InputError(f"expected a reward net for {expected}, got one for {actual}")
        self.net = net
        self.eval()

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """Give each tick the net's reward.

        Args:
            obs: `(ticks, ...)` the observations before the ticks.
            acts: `(ticks, ...)` the low-level actions.
            next_obs: `(ticks, ...)` the observations after the ticks.
            dones: `(ticks,)` whether each tick terminated its episode.

        Returns:
            The rewards, with shape `(ticks,)`.
        """
        return frozen_rewards(self.net, obs, acts, next_obs, dones)


def is_reward_net(model: object) -> bool:
    """Whether `model` is a `RewardNet` of `imitation`, found without importing that library."""
    return hasattr(model, "predict_processed")


def frozen_rewards(net: Any, *ticks: Array) -> Array:
    """A `RewardNet`'s reward for each tick, with its running statistics left as they are."""
    return net.predict_processed(*single_precision(*ticks), update_stats=False)


def single_precision(*columns: Array) -> list[Array]:
    """The columns with float64 cast to float32.

    A `RewardNet` moves its inputs to the device before it casts them, and `mps` has no float64.
    """
    return [c.astype(np.float32) if c.dtype == np.float64 else c for c in map(np.asarray, columns)]
