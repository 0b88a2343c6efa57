"""Any reward model as a checked function of `Transitions`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from discriminators.airl import Airl
from discriminators.imitation import frozen_rewards, is_reward_net
from hrl.errors import InputError
from hrl.networks.chunks import chunks
from hrl.protocols import Array, RewardModel
from hrl.rewards import checked_rewards
from hrl.transitions import Transitions

Scorer = Callable[[Transitions], Array]


def scorer(model: RewardModel | Any) -> Scorer:
    if is_reward_net(model):
        return scorer(partial(frozen_rewards, model))
    if not callable(model) or isinstance(model, Airl):
        raise InputError(
            "expected a model that scores ticks, (obs, acts, next_obs, dones), "
            f"got a {type(model).__name__}"
        )
    if isinstance(model, nn.Module):
        model.eval()

    def score(ticks: Transitions) -> Array:
        parts = (checked_rewards(model(*c), len(c[0]), "the reward model") for c in chunks(*ticks))
        return np.concatenate(list(parts))

    return score
