"""What a report needs of a domain."""

from collections.abc import Iterator
from typing import Any, Protocol

from experiments.report.driving.report import DrivingExhibits
from experiments.report.gym.report import GymExhibits
from experiments.report.page import Section
from experiments.tasks import DrivingTask, GymTask
from experiments.tasks.task import Agent, Metrics, Task
from hrl.protocols import Array
from hrl.rollouts import Evaluation


class Exhibits(Protocol):
    """The pictures and comparisons of one test. Episodes are named by their place in it.

    Attributes:
        columns: the headline metrics, with their titles.
        remark: how to read them.
        legend: how to read the player's scene.
        notes: why `playback` has left something out.
    """

    columns: dict[str, str]
    remark: str
    legend: str
    notes: list[str]
    ticks_per_second: float

    def baselines(self) -> dict[str, Metrics]:
        """Other drivers on the same episodes."""

    def sections(self) -> list[Section]: ...

    def notable(self) -> dict[int, str]:
        """The worst episodes and some typical ones, with their titles."""

    def playback(self, number: int, ticks: int) -> dict[str, Any]:
        """What the player needs to show so many ticks of an episode: see `playback_of`."""

    def shared_playback(self) -> dict[str, Any]:
        """What the episodes given to `playback` so far have in common."""

    def frames(self, number: int, every: int = 1) -> Iterator[Array]:
        """An episode again, as RGB images: at tick 0, at every so many, and at its end."""


def exhibits_of(task: Task, agent: Agent, test: Evaluation) -> Exhibits:
    if isinstance(task, DrivingTask):
        return DrivingExhibits(task, agent, test)
    assert isinstance(task, GymTask)
    return GymExhibits(task, test)
