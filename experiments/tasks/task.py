"""The `Task` protocol, through which commands use any domain, and the `Agent` that a task runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

import gymnasium as gym

from experiments.runs.files import DataFile, StoredRun
from hrl.multiagent import JointEnv
from hrl.protocols import BatchedEnv, Planner, Policy
from hrl.rollouts import Episode, Evaluation
from hrl.transitions import Trajectory

Metrics = dict[str, float | None]
Item = TypeVar("Item")


@runtime_checkable
class RuleOnOptions(Protocol):
    """A rule that chooses among the options of its own planner, and not low-level actions."""

    planner: Planner | None


class Agent(NamedTuple):
    """A policy with the options that it chooses among.

    Attributes:
        policy: in driving, `"expert"` stands for the recorded human.
        planner: None for a flat policy.
        redecide_forced: decide again after each tick of a forced fallback.
    """

    policy: Policy | Literal["expert"]
    planner: Planner | None = None
    redecide_forced: bool = False

    @classmethod
    def of_rule(cls, rule: Policy, redecide_forced: bool = False) -> "Agent":
        """Make the agent of a rule, which is flat unless it is a `RuleOnOptions`."""
        return cls(rule, rule.planner if isinstance(rule, RuleOnOptions) else None, redecide_forced)


class Task(Protocol):
    """An env with its expert, its metrics, and the splits `train`, `val` and `test`.

    Attributes:
        observation_space: that of the low-level env.
        action_space: that of the low-level env.
        has_expert: whether `expert` can be called.
        warnings: about splits that make a poor test. `prepare` sets them.
    """

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    has_expert: bool
    warnings: Sequence[str]

    def prepare(self, splits: Sequence[str], run: StoredRun | None = None) -> dict[str, Any]:
        """Load and check what these splits need. Return the `data` keys that this has settled.

        With the `run` that is to be used on them, unset splits follow that run's.
        """

    def files(self) -> Mapping[str, Sequence[DataFile]]:
        """Return the data files that `prepare` has read, by split."""

    def training_env(self) -> BatchedEnv | JointEnv:
        """Make the batch of low-level envs to train on."""

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """Make one low-level env, as it is tested."""

    def drawing_env(self, **settings: Any) -> gym.Env[Any, Any]:
        """Make one low-level env whose `render` gives RGB images."""

    def expert(self) -> Agent:
        """Return the agent that makes the demonstrations."""

    def probes(self) -> dict[str, Policy]:
        """Return flat policies that try to stall or to crash, by name, for the audit."""

    def audit_ground(self, split: str, most: int) -> tuple[BatchedEnv, int, int, int]:
        """Return the arguments of the audit's `Trials`, for at most `most` episodes of a split."""

    def episodes(self, agent: Agent, split: str, *, most: int) -> list[Episode]:
        """Run at most `most` episodes of a split."""

    def record(self, agent: Agent) -> list[Trajectory]:
        """Record demonstrations: the agent's episodes on the training split."""

    def validate(self, agent: Agent) -> Metrics:
        """Measure the agent on the validation split."""

    def score(self, metrics: Metrics) -> float:
        """Sum up validation metrics. The checkpoint with the highest score is kept."""

    def test(self, agent: Agent, out: Path | None = None) -> Evaluation:
        """Measure the agent on the test split. It may write further files into `out`."""


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """Pick at most `most` of the items, evenly spaced."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
