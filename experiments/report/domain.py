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
        notes: what `player_episode` has had to leave out, and why.
        ticks_per_second: the speed at which episodes are played.
    """

    columns: dict[str, str]
    remark: str
    legend: str
    notes: list[str]
    ticks_per_second: float

    def baselines(self) -> dict[str, Metrics]:
        """The metrics of other policies on the same episodes, by name."""

    def sections(self) -> list[Section]:
        """The sections that only this domain has."""

    def notable(self) -> dict[int, str]:
        """The titles of the worst episodes and of some typical ones, by number."""

    def player_episode(self, number: int, ticks: int) -> dict[str, Any]:
        """The domain's data for playing the first `ticks` ticks of an episode.

        `states` holds a line of text for each tick and one for the end. The scene, if any, is
        either `traffic` to draw or a `film` of images. `explained`, if present, has more keys for
        each decision, such as the `conflicts` that say why each option is masked.
        """

    def player_shared(self) -> dict[str, Any]:
        """The data that the episodes given to `player_episode` so far have in common."""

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
