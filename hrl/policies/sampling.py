"""Policies that can draw their choices, and those that report each choice's probability."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array, Policy, Situation


@runtime_checkable
class CanDraw(Protocol):
    """A policy that has a distribution, even where it takes only its likeliest choices."""

    def drawing(self, rng: np.random.Generator) -> Policy:
        """The policy that draws from that distribution."""


class SamplingPolicy(ABC):
    """A `Policy` that can also give the log-probability of each choice."""

    @abstractmethod
    def sample(self, situation: Situation) -> tuple[Array, Array | None]:
        """The choices, and their log-probabilities `(rows,)`, or `None` if they were not drawn."""

    def __call__(self, situation: Situation) -> Array:
        return self.sample(situation)[0]


def check_obs_shape(obs: Array, shape: tuple[int, ...] | None) -> None:
    """Refuse a batch of observations that are not those of a network's env."""
    if obs.shape[1:] != shape:
        raise InputError(
            f"the policy expected observations of shape {shape}, got {obs.shape[1:]}; in driving, "
            "give the env the policy's observer, such as Observer(motion=True)"
        )


def sample_choices(policy: Policy, situation: Situation) -> tuple[Array, Array | None]:
    """Any policy's choices, and their log-probabilities if it reports them."""
    if isinstance(policy, SamplingPolicy):
        return policy.sample(situation)
    return policy(situation), None
