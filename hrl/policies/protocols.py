"""Protocols for objects that supply a policy: networks, learners and trainers.

The learners are built on the options layer, so that layer knows them by these protocols alone.
"""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

from hrl.protocols import Policy


@runtime_checkable
class PolicyNetwork(Protocol):
    """A network that can act as a `Policy`, such as `OptionsPolicy`."""

    def acting(self, deterministic: bool = True) -> Policy:
        """The network as a `Policy`, with a memory of its own for each row."""


@runtime_checkable
class HasPolicy(Protocol):
    """An object that holds a network, such as a learner or a loaded run."""

    policy: Any


@runtime_checkable
class Learner(Protocol):
    """A learner of the options layer, which collects in `env` with the policy `explorer`."""

    env: Any
    explorer: Policy


@runtime_checkable
class Trainer(Protocol):
    """An object that drives a learner round by round, such as `AdversarialTrainer`."""

    learner: Any

    def rounds(self, rounds: int) -> Iterator[Any]:
        """Train for so many rounds, and yield after each."""
