"""`SteeringReport`: a `DrivingReport` with the lateral figures, and the plans in its player."""

from typing import Any

import numpy as np

from experiments.report.charts import EXPERT, POLICY, chart
from experiments.report.driving.report import FAILURES, LIKENESS_REMARK, DrivingReport, histogram
from experiments.report.page import Section
from experiments.tasks.task import Agent
from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.navigation.controller import AIMS
from hrl.driving.navigation.snapshot import as_steering
from hrl.driving.scoring.likeness import LIKENESS_METRICS
from hrl.driving.scoring.manner import BIN_WIDTHS, FAR_NEIGHBOUR_M, human_manner
from hrl.protocols import Array
from planners import LaneFollower, LanePlanner

_MANNERS = {  # each with its chart's title and axis, and the range that is shown
    "lateral_accel": ("Lateral acceleration", "m/s² to the left", -4, 4),
    "lane_offset": ("Offset from the lane's centre", "m to the left", -5, 5),
    "nearest_distance": ("Distance to the nearest vehicle", "m", 0, FAR_NEIGHBOUR_M),
}
_PLAN_M, _PLAN_S = 12.0, 3.0  # a plan's curve is shown for the longer of these


class SteeringReport(DrivingReport):
    """The `DomainReport` of a `SteeringTask`."""

    remark = (
        f"{LIKENESS_REMARK} ADE is the mean distance from the human over the first 5 s. Lane "
        "changes are counted for each episode."
    )
    legend = (
        f"{DrivingReport.legend.replace(' has broken an assumption,', '')} "
        "The dashed line is the route's lane, and the ring the goal. Each "
        "curve from the ego is where a lateral aim would lead: blue for the chosen one, green for "
        "one that is open, and red for one that is masked at every speed."
    )
    failures = FAILURES | {"offroad": "off the road"}
    shown: tuple[str, ...] = (
        *("collision_rate", "at_fault_collision_rate", "blocking_collision_rate", "offroad_rate"),
        *("arrival_rate", *LIKENESS_METRICS, "lateral_accel_w1_mps2", "energy_score_10s_m"),
        *("ade_5s_m", "hard_brake_rate", "red_light_rate", "lane_changes"),
    )

    def _scripted(self) -> dict[str, Agent]:
        return {"lane follower": Agent.of_rule(LaneFollower(LanePlanner(smooth=self._is_smooth)))}

    def player_shared(self) -> dict[str, Any]:
        has_grid = isinstance(self._agent.planner, LanePlanner)
        return super().player_shared() | {"aims": AIMS if has_grid else None}

    def _explain(self, snapshot: TrafficSnapshot, mask: Array) -> dict[str, Any]:
        seen, planner = as_steering(snapshot), self._agent.planner
        route = seen.route[0]
        start, points = seen.roads.lanes[route["lane"]][["start", "points"]].tolist()
        first, last = (route["s"] + np.array([0, max(route["remaining_m"], 0)])) / WAYPOINT_SPACING
        line = seen.waypoints[start : start + points][int(first) : int(last) + 1 : 8, :2]
        shown: dict[str, Any] = {"route": np.round(line, 1).tolist()}
        if isinstance(planner, LanePlanner):
            curves = planner.curves(seen, max(_PLAN_M, _PLAN_S * seen.ego_speed[0]))
            shown["plans"] = [
                np.round(curves[a][::2], 2).tolist() if a in curves else None for a in AIMS
            ]
            shown["conflicts"] = [_conflict(reason) for reason in planner.reasons(seen)]
        return shown

    def _comparison_with_humans(self, title: str) -> Section:
        pictures = list(super()._comparison_with_humans(title).pictures)
        sides = {
            "humans": ([human_manner(*ego) for ego in self._egos], EXPERT),
            "policy": ([one.info["manner"] for one in self._test.episodes], POLICY),
        }
        for name, (heading, unit, low, high) in _MANNERS.items():
            width, caption = BIN_WIDTHS[name], "The outermost bars include all values beyond them."
            with chart(
                pictures, heading, caption=caption, xlabel=unit, ylabel="share of ticks"
            ) as axes:
                for side, (manners, colour) in sides.items():
                    values = np.concatenate([getattr(one, name) for one in manners]).clip(low, high)
                    histogram(
                        axes, values, np.arange(low - width / 2, high + width, width), side, colour
                    )
        left_out = self._test.metrics["egos_left_out"]
        text = (
            f"{left_out} vehicles are left out of the test, because their humans have no legal "
            "route, leave the road or start within 5 m of their goal."
        )
        return Section(title, text if left_out else "", pictures=pictures)


def _conflict(reason: int | str | None) -> dict[str, Any] | None:
    if isinstance(reason, int):
        return {"vehicle": reason, "why": f"vehicle {reason}"}
    return None if reason is None else {"why": reason}
