"""`DomainReport`: the protocol for the parts of `report.html` that depend on the kind of env."""

from collections.abc import Iterator
from typing import Any, Protocol

from experiments.report.driving.report import DrivingReport
from experiments.report.driving.steering import SteeringReport
from experiments.report.driving.traffic import TrafficReport
from experiments.report.gym.report import GymReport
from experiments.report.page import Section
from experiments.tasks import DrivingTask, GymTask, SteeringTask, TrafficTask
from experiments.tasks.task import Agent, Metrics, Task
from hrl.protocols import Array
from hrl.rollouts import Evaluation


class DomainReport(Protocol):
    """The pictures and comparisons for one test. An episode's `number` is its index in the test.

    Attributes:
        columns: the names of the headline metrics, each with its column title.
        remark: a paragraph that explains those columns.
        legend: a paragraph that explains the player's scene.
        notes: what `scene` has had to leave out, and why.
        ticks_per_second: the speed at which episodes are played.
        played: the titles of the episodes for the player, by number.
    """

    columns: dict[str, str]
    remark: str
    legend: str
    notes: list[str]
    ticks_per_second: float
    played: dict[int, str]

    def baselines(self) -> dict[str, Metrics]:
        """The metrics of other policies on the same episodes, by name."""

    def sections(self) -> list[Section]:
        """The sections that only this domain has."""

    def scene(self, number: int, ticks: int) -> dict[str, Any]:
        """With `number` given, the player's `Scene` of that episode."""

    def frames(self, number: int, every: int = 1) -> Iterator[Array]:
        """Replay an episode as RGB images: its start, every so many ticks, and its end."""


def domain_report(task: Task, agent: Agent, test: Evaluation) -> DomainReport:
    """The report for the task's domain, of the `test` that `agent` has driven."""
    if isinstance(task, TrafficTask):
        return TrafficReport(task, agent, test)
    if isinstance(task, SteeringTask):
        return SteeringReport(task, agent, test)
    if isinstance(task, DrivingTask):
        return DrivingReport(task, agent, test)
    assert isinstance(task, GymTask)
    return GymReport(task, test)
