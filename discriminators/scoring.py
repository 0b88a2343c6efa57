"""`checked_model`, which scores any number of ticks with any reward model."""

from functools import partial
from typing import Any

import numpy as np
from torch import nn

from discriminators.imitation import frozen_rewards, is_reward_net
from discriminators.plain import PlainReward
from hrl.errors import InputError
from hrl.networks.chunks import chunks
from hrl.protocols import Array, RewardModel
from hrl.rewards import checked_rewards


def checked_model(model: Any) -> RewardModel:
    """Wrap a reward so that it runs in chunks and its rewards are checked.

    It may be a `RewardNet`, or anything that `PlainReward` takes.
    A torch module is put into eval mode.
    """
    if is_reward_net(model):
        return checked_model(partial(frozen_rewards, model))
    if not callable(model):
        raise InputError(
            "expected a model that scores ticks, such as a function of (obs, acts), "
            f"got a {type(model).__name__}"
        )
    if isinstance(model, nn.Module):
        model.eval()
    model = PlainReward(model)

    def score(*ticks: Array) -> Array:
        parts = (checked_rewards(model(*c), len(c[0]), "the reward model") for c in chunks(*ticks))
        return np.concatenate(list(parts))

    return score
