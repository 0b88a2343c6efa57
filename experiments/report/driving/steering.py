"""`SteeringReport`: a `DrivingReport` with the lateral figures."""

import numpy as np

from experiments.report.charts import EXPERT, POLICY, chart
from experiments.report.driving.player import STEERING_LEGEND
from experiments.report.driving.report import LIKENESS_REMARK, DrivingReport, histogram
from experiments.report.failures import CAUSES
from experiments.report.page import Section
from experiments.tasks.task import Agent
from hrl.driving.scoring.likeness import LIKENESS_METRICS
from hrl.driving.scoring.manner import BIN_WIDTHS, FAR_NEIGHBOUR_M, human_manner
from planners import LaneFollower, LanePlanner

_MANNERS = {  # each with its chart's title and axis, and the range that is shown
    "lateral_accel": ("Lateral acceleration", "m/s² to the left", -4, 4),
    "lane_offset": ("Offset from the lane's centre", "m to the left", -5, 5),
    "nearest_distance": ("Distance to the nearest vehicle", "m", 0, FAR_NEIGHBOUR_M),
}


class SteeringReport(DrivingReport):
    """The `DomainReport` of a `SteeringTask`."""

    remark = (
        f"{LIKENESS_REMARK} ADE is the mean distance from the human over the first 5 s. Lane "
        "changes are counted for each episode."
    )
    legend, failures = STEERING_LEGEND, tuple(CAUSES)
    shown: tuple[str, ...] = (
        *("collision_rate", "at_fault_collision_rate", "blocking_collision_rate", "offroad_rate"),
        *("arrival_rate", *LIKENESS_METRICS, "lateral_accel_w1_mps2", "energy_score_10s_m"),
        *("ade_5s_m", "hard_brake_rate", "red_light_rate", "lane_changes"),
    )

    def _scripted(self) -> dict[str, Agent]:
        return {"lane follower": Agent.of_rule(LaneFollower(LanePlanner(smooth=self._is_smooth)))}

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
