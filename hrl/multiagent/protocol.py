"""`JointEnv`, the protocol of an env with several agents."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import gymnasium as gym

from hrl.protocols import Array, Tick


class Seats(NamedTuple):
    """The spaces and the number of rows of one kind of agent in a `JointEnv`.

    An agent of that kind keeps one row from its entry to its end. Another may then take the row.

    Attributes:
        observation_space: one agent's. It is a space of arrays, such as a `TreeBox`.
        action_space: one agent's low-level actions, also as arrays.
        rows: how many such agents can be present at once, in all worlds together.
        usual: about how many are present at a time. A learner takes it for its number of envs.
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    rows: int
    usual: int


@runtime_checkable
class JointEnv(Protocol):
    """Worlds side by side, in which agents come and go, and all that are present move at once.

    To rule some low-level actions out, add a method `action_masks(agent, rows)`. It gives the
    actions that those rows may take now, `(rows, actions)`, or `None` for all.
    """

    @property
    def agents(self) -> Mapping[Any, Seats]:
        """The kinds of agent, by the name that gives them a planner and a policy.

        `admit` may add to them.
        """

    def reset(self, seed: int | None, plays: int | None) -> None:
        """Empty the worlds.

        Args:
            seed: seeds the plays that follow. A play is one episode of a whole world.
            plays: how many there will be in all worlds together, or `None` for no end.
        """

    def admit(self) -> Mapping[Any, tuple[Array, Array]] | None:
        """Start a new play in the worlds that have ended, and let new agents enter.

        Returns:
            By name, the rows `(rows,)` and observations `(rows, ...)` of the agents that have
            entered since the last call. It is `None` when all plays are over.
        """

    def step(self, moves: Mapping[Any, tuple[Array, Array]]) -> Mapping[Any, Tick]:
        """Advance every world by one tick.

        Args:
            moves: by name, the rows `(rows,)` and actions `(rows, ...)` of all present agents.

        Returns:
            By name, the `Tick` of those rows.
        """

    def snapshot(self, agent: Any, rows: Array) -> Any:
        """What a planner may know of some agents.

        Args:
            agent: their name in `agents`.
            rows: (rows,) their rows, which may include those that have just ended.
        """
