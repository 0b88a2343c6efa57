"""What the commands need of a domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import gymnasium as gym

from experiments.runs.files import StoredRun
from hrl.multiagent import JointEnv
from hrl.protocols import BatchedEnv, Planner, Policy
from hrl.rollouts import Episode, Evaluation
from hrl.transitions import Trajectory

Metrics = dict[str, float | None]
Item = TypeVar("Item")


class Agent(NamedTuple):
    """A policy with the options that it chooses among. `"expert"` is the recorded human."""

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
    has_expert: bool
    warnings: Sequence[str]  # from `prepare`, about splits that make a poor test

    def prepare(self, splits: Sequence[str], run: StoredRun | None = None) -> dict[str, Any]:
        """Load and check what these splits need. Gives the `data` keys that this has settled.

        With the `run` that is to be used on them, unset splits follow that run's.
        """

    def files(self) -> dict[str, list[Path]]:
        """By split, those that `prepare` has read."""

    def training_env(self) -> BatchedEnv | JointEnv: ...

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """One low-level env, as it is tested."""

    def drawing_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """The same, whose `render` gives RGB images."""

    def expert(self) -> Agent: ...

    def probes(self) -> dict[str, Policy]:
        """Flat policies that try to stall or to crash."""

    def episodes(self, agent: Agent, split: str, *, most: int, noise: float = 0.0) -> list[Episode]:
        """Some of a split's episodes, with the share `noise` of the choices left to chance."""

    def record(self, agent: Agent) -> list[Trajectory]:
        """Demonstrations: the episodes of the training split."""

    def validate(self, agent: Agent) -> Metrics:
        """Figures on the validation split."""

    def score(self, metrics: Metrics) -> float:
        """From those figures. The checkpoint with the highest score is kept."""

    def test(self, agent: Agent, out: Path | None = None) -> Evaluation:
        """The test split. It may write more into `out`."""


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many, spread from the first to the last."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
