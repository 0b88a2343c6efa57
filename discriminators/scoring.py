"""Any reward model as a checked function of `Transitions`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from discriminators.airl import Airl
from hrl.errors import InputError
from hrl.networks.chunks import chunks
from hrl.protocols import Array, RewardModel
from hrl.rewards import checked_rewards
from hrl.transitions import Transitions

Scorer = Callable[[Transitions], Array]


def scorer(model: RewardModel | Any) -> Scorer:
    if hasattr(model, "predict_processed"):
        return scorer(lambda *ticks: model.predict_processed(*ticks, update_stats=False))
    if not callable(model) or isinstance(model, Airl):
        raise InputError(
            "expected a model that scores ticks, (obs, acts, next_obs, dones), "
            f"got a {type(model).__name__}"
        )

    def score(ticks: Transitions) -> Array:
        parts = (checked_rewards(model(*c), len(c[0]), "the reward model") for c in chunks(*ticks))
        return np.concatenate(list(parts))

    return score
