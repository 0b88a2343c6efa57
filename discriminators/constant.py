"""The control that shows what a discriminator earns."""

from dataclasses import dataclass

import numpy as np

from hrl.protocols import Array
from hrl.runtime.checks import check_range


@dataclass(frozen=True)
class Constant:
    """A `RewardModel` that gives every tick the same reward."""

    value: float = -0.1

    def __post_init__(self) -> None:
        check_range("value", self.value)

    def __call__(self, obs: Array, acts: Array, next_obs: Array, dones: Array) -> Array:
        return np.full(len(obs), self.value)
