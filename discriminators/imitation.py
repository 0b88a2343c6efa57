"""Reward nets of the `imitation` library. To train one, give it to `Gail` as its `net`."""

import pickle
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from discriminators.base import seeded
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import import_extra


def imitation_net(
    observation_space: gym.Space[Any],
    action_space: gym.Space[Any],
    kind: str = "BasicRewardNet",
    seed: int | None = None,
    **settings: Any,
) -> nn.Module:
    """A new net of the class `kind` in `imitation.rewards.reward_nets`."""
    nets = import_extra("imitation.rewards.reward_nets", "imitation")
    if not hasattr(nets, kind):
        raise InputError(f"expected a class of imitation.rewards.reward_nets, got {kind!r}")
    with seeded(seed):
        return getattr(nets, kind)(observation_space, action_space, **settings)


class FrozenRewardNet(nn.Module):
    """A `RewardNet` as a `RewardModel` that never changes, its running statistics included.

    Args:
        net: the net, or the file into which `torch.save` put it. That is a pickle: give only
            one that you trust.
        observation_space, action_space: if given, the net must have been made for them.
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
        for ours, its in (
            (observation_space, net.observation_space),
            (action_space, net.action_space),
        ):
            if ours is not None and ours != its:
                raise InputError(f"expected a reward net for {ours}, got one for {its}")
        self.net = net
        self.eval()

    def forward(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        return frozen_rewards(self.net, obs, acts, next_obs, dones)


def is_reward_net(model: object) -> bool:
    """Whether this is a `RewardNet`. It does not import the library."""
    return hasattr(model, "predict_processed")


def frozen_rewards(net: Any, *ticks: Array) -> Array:
    """A `RewardNet`'s reward for each tick, with its running statistics left as they are."""
    return net.predict_processed(*single_precision(*ticks), update_stats=False)


def single_precision(*columns: Array) -> list[Array]:
    """A `RewardNet` moves its inputs to the device before it casts them; `mps` has no float64."""
    return [c.astype(np.float32) if c.dtype == np.float64 else c for c in map(np.asarray, columns)]
