"""`TrafficReport`: a `SteeringReport` of whole scenes."""

from collections.abc import Iterator
from functools import cached_property

from experiments.report.driving.player import TRAFFIC_LEGEND
from experiments.report.driving.report import LIKENESS_REMARK
from experiments.report.driving.steering import SteeringReport
from experiments.report.page import Section, section_or_note
from experiments.tasks import TrafficTask
from experiments.tasks.task import Agent, Metrics
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.scoring.likeness import LIKENESS_METRICS
from planners import LaneFollower, TrafficPlanner


class TrafficReport(SteeringReport):
    """The `DomainReport` of a `TrafficTask`."""

    remark = (
        f"{LIKENESS_REMARK} The trip time ratio compares the time from each human's entry to the "
        "vehicle's end with the humans' own. Same order is how often the vehicle that went first "
        "at a crossing or a merge in the recording goes first here."
    )
    legend = TRAFFIC_LEGEND
    shown = (
        *("collision_rate", "offroad_rate", "arrival_rate", "trip_time_ratio", "same_order_rate"),
        *(*LIKENESS_METRICS, "energy_score_10s_m", "rwse_10s_all_m", "hard_brake_rate"),
        "red_light_rate",
    )
    _task: TrafficTask

    @property
    def _has_humans(self) -> bool:
        return bool(self._egos[0][0].has_humans)

    def baselines(self) -> dict[str, Metrics]:
        return super().baselines() if self._has_humans else {}

    def sections(self) -> list[Section]:
        return (
            super().sections()
            if self._has_humans
            else [section_or_note("Failures", self._failures)]
        )

    def _scripted(self) -> dict[str, Agent]:
        return {"lane follower": Agent.of_rule(LaneFollower(TrafficPlanner()))}

    def _snapshots(self, number: int) -> Iterator[TrafficSnapshot]:
        if number not in self._kept:
            self._kept |= self._task.snapshots_of(self._agent, self._test.episodes, [number])
        return iter(self._kept[number])

    @cached_property
    def _kept(self) -> dict[int, list[TrafficSnapshot]]:
        """Those of the player's episodes, since one replay serves for them all."""
        return self._task.snapshots_of(self._agent, self._test.episodes, self.played)
