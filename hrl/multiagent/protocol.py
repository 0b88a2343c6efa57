"""The seam between a world of several agents and the options layer."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym

from hrl.protocols import Array, Tick


class Seats(NamedTuple):
    """The places of one kind of agent. An agent keeps its row from its entry to its end.

    Attributes:
        observation_space: a space of arrays, such as a `TreeBox`.
        rows: how many places there are.
        usual: about how many of them are taken at a time.
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    rows: int
    usual: int


@runtime_checkable
class JointEnv(Protocol):
    """Worlds side by side, in which agents come and go, and all that are present move at once."""

    @property
    def agents(self) -> Mapping[Any, Seats]:
        """By the name under which they get a planner and a policy. `admit` may add to them."""

    def reset(self, seed: int | None, plays: int | None) -> None:
        """Empty the worlds. They will be played so many times in all, or for ever with `None`."""

    def admit(self) -> Mapping[Any, tuple[Array, Array]] | None:
        """Start over in worlds that have ended, and give the rows and observations of the agents
        that have entered since the last call. `None` when all plays are over."""

    def step(self, moves: Mapping[Any, tuple[Array, Array]]) -> Mapping[Any, Tick]:
        """Advance every world by a tick, with the rows and the actions of all that are present."""

    def snapshot(self, agent: Any, rows: Array) -> Any:
        """What a planner may know of these rows, those that have just ended included."""


@runtime_checkable
class MaskedJointEnv(Protocol):
    """A `JointEnv` that rules some low-level actions out."""

    def action_masks(self, agent: Any, rows: Array) -> Array | None:
        """Which actions these rows may take now, `(rows, actions)`, or None for all."""
