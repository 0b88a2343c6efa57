"""`Constant`: the same reward for every tick, as a baseline for learned rewards."""

from dataclasses import dataclass

import numpy as np

from hrl.protocols import Array
from hrl.runtime.checks import check_range
from hrl.settings import takes
from hrl.settings.discriminators import ConstantSettings


@takes(ConstantSettings)
@dataclass(frozen=True)
class Constant(ConstantSettings):
    """A `RewardModel` that gives every tick the same reward.

    Training with it in place of a discriminator shows how much the discriminator adds.
    """

    def __post_init__(self) -> None:
        check_range("value", self.value)

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        """`value` for each tick, with shape `(ticks,)`."""
        return np.full(len(obs), self.value)
