"""`SamplingPolicy`: the base class of policies that report the probability of their choices."""

from abc import ABC, abstractmethod

from hrl.protocols import Array, Policy, Situation


class SamplingPolicy(ABC):
    """A `Policy` that can also give the log-probability of each choice."""

    @abstractmethod
    def sample(self, situation: Situation) -> tuple[Array, Array | None]:
        """The choices, and their log-probabilities `(rows,)`, or `None` if they were not drawn."""

    def __call__(self, situation: Situation) -> Array:
        return self.sample(situation)[0]


def sample_choices(policy: Policy, situation: Situation) -> tuple[Array, Array | None]:
    """Any policy's choices, and their log-probabilities if it reports them."""
    if isinstance(policy, SamplingPolicy):
        return policy.sample(situation)
    return policy(situation), None
