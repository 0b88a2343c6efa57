"""`checked_model`, which scores any number of ticks with any reward model."""

from functools import partial
from typing import Any

import numpy as np
from torch import nn

from discriminators.imitation import frozen_rewards, is_reward_net
from hrl.errors import InputError
from hrl.networks.chunks import chunks
from hrl.protocols import Array, RewardModel
from hrl.rewards import checked_rewards


def checked_model(model: Any) -> RewardModel:
    """Wrap a `RewardModel` or a `RewardNet` so that it runs in chunks and its rewards are checked.

    A torch module is put into eval mode.
    """
    if is_reward_net(model):
        return checked_model(partial(frozen_rewards, model))
    if not callable(model):
        raise InputError(
            "expected a model that scores ticks, (obs, acts, next_obs, dones), "
            f"got a {type(model).__name__}"
        )
    if isinstance(model, nn.Module):
        model.eval()

    def score(*ticks: Array) -> Array:
        parts = (checked_rewards(model(*c), len(c[0]), "the reward model") for c in chunks(*ticks))
        return np.concatenate(list(parts))

    return score
