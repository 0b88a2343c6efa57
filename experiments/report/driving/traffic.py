"""`TrafficReport`: a `SteeringReport` of whole scenes, with the reservations in its player."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from experiments.report.driving.report import LIKENESS_REMARK
from experiments.report.driving.steering import SteeringReport
from experiments.report.page import Section, section_or_note
from experiments.tasks import TrafficTask
from experiments.tasks.task import Agent, Metrics
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.driving.scoring.likeness import LIKENESS_METRICS
from planners import LaneFollower, TrafficPlanner

_EVERY_TICKS = 5  # of a reservation, a box is drawn


class TrafficReport(SteeringReport):
    """The `DomainReport` of a `TrafficTask`."""

    remark = (
        f"{LIKENESS_REMARK} The trip time ratio compares the time from each human's entry to the "
        "vehicle's end with the humans' own. Same order is how often the vehicle that went first "
        "at a crossing or a merge in the recording goes first here."
    )
    legend = (
        "The policy drives every vehicle that moves, and the table is about the blue one. The "
        "orange outline is its human. The green boxes are a reservation, half a second apart, and "
        "end where the vehicle would stand. Click on any vehicle to see its own. A red vehicle "
        "causes an option to be masked."
    )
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

    def player_episode(self, number: int, ticks: int) -> dict[str, Any]:
        data, snapshots = super().player_episode(number, ticks), list(self._snapshots(number))
        ends = np.cumsum(self._test.episodes[number].decisions.duration).tolist()
        for explained, end in zip(data["explained"], ends, strict=False):
            explained.pop("plans", None)
            explained["reserved"] = _reserved(snapshots[end])
        return data

    def _snapshots(self, number: int) -> Iterator[TrafficSnapshot]:
        if number not in self._kept:
            self._kept |= self._task.snapshots_of(self._agent, self._test.episodes, [number])
        return iter(self._kept[number])

    @cached_property
    def _kept(self) -> dict[int, list[TrafficSnapshot]]:
        """Those of the notable episodes, since one replay serves for them all."""
        return self._task.snapshots_of(self._agent, self._test.episodes, self.notable())


def _reserved(snapshot: TrafficSnapshot) -> dict[int, Any]:
    """By track id, some poses (x, y, heading) of each reservation, and last that of its stop."""
    assert isinstance(snapshot, ReservedSnapshot)
    found = {}
    for held in snapshot.ledger.held[snapshot.ledger.held["is_kept"]]:
        x, y, cos, sin = held["path"][[*range(0, held["ticks"], _EVERY_TICKS), held["ticks"]], :4].T
        found[int(held["track_id"])] = np.round(np.c_[x, y, np.arctan2(sin, cos)], 2).tolist()
    return found
