"""What the commands need of a domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import gymnasium as gym

from hrl.protocols import BatchedEnv, Planner, Policy
from hrl.transitions import Trajectory

Metrics = dict[str, float | None]


class Agent(NamedTuple):
    """A policy with the options that it chooses among. `"expert"` is the task's own, and flat."""

    policy: Policy | Literal["expert"]
    planner: Planner | None = None
    redecide_forced: bool = False

    @classmethod
    def of_rule(cls, rule: Policy, redecide_forced: bool = False) -> "Agent":
        """A rule with an attribute `planner` chooses among its options; any other is flat."""
        return cls(rule, getattr(rule, "planner", None), redecide_forced)


class Task(Protocol):
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]

    def prepare(self, splits: Sequence[str]) -> dict[str, Any]:
        """Load and check what these splits need. Gives the `data` keys that this has settled."""

    def training_env(self) -> BatchedEnv: ...

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """One low-level env, as it is tested."""

    def record(self, agent: Agent) -> list[Trajectory]:
        """Episodes of the training split."""

    def validate(self, agent: Agent) -> tuple[Metrics, float]:
        """Figures on the validation split, and the score by which checkpoints are chosen."""

    def test(self, agent: Agent, out: Path) -> tuple[Metrics, list[dict[str, Any]]]:
        """Figures on the test split and a row an episode. It may write more into `out`."""
