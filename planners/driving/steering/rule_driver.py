"""`LaneFollower`, the rule that a learned steering policy has to beat."""

from dataclasses import dataclass

import numpy as np

from hrl.driving.navigation.controller import AIMS, KEEP
from hrl.driving.perception.lane_features import LANE_FEATURES
from hrl.driving.perception.neighbours import AHEAD_M, FAR_M, TURNS
from hrl.errors import InputError
from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_positive
from hrl.settings import takes
from hrl.settings.rule_drivers import LaneFollowerSettings
from planners.driving.steering.planner import LanePlanner

_BRAKE_MPS2 = 1.5  # with which it slows for a bend or a line
_ON_LINE_M = 0.3
_LEAST_GAP_M = 2.0
_MPS2_PER_AIM = 1.0  # the error in acceleration that is as bad as the next aim


@dataclass(frozen=True)
class _WithPlanner:
    """The last base of `LaneFollower`, so that `planner` is its first argument."""

    planner: LanePlanner


@takes(LaneFollowerSettings)
@dataclass(frozen=True)
class LaneFollower(LaneFollowerSettings, _WithPlanner):
    """A policy that follows its lane's driving line, and changes lanes only as its route needs.

    It wants the least of its own speed and those for the limit, the bends, the next stop or yield
    line or light, and its leader. It takes the feasible option that is nearest to reaching that
    in 1 s.

    Args:
        planner: the planner whose options it chooses.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.planner, LanePlanner):
            raise InputError("the lane follower needs lane options; start from experiment=steering")
        for name, value in vars(self).items():
            if name != "planner":
                check_positive(name, value)

    def __call__(self, situation: Situation) -> Array:
        seen = dict(zip(LANE_FEATURES, situation.obs.T, strict=False))
        wanted = np.minimum(self._speed(seen) - seen["speed"], self.accel_mps2)
        misses = np.abs(self.planner.final_accelerations(situation.snapshot) - wanted[:, None])
        side = np.sign(seen["route_changes"])
        may_change = np.where(side > 0, seen["rule_change_left"], seen["rule_change_right"]) > 0
        to_line = -np.sign(seen["lane_offset"]) * (np.abs(seen["lane_offset"]) > _ON_LINE_M)
        aim = KEEP + np.where(may_change & (side != 0), 2 * side, to_line)
        costs = (
            _MPS2_PER_AIM * np.abs(np.arange(len(AIMS)) - aim[:, None])[..., None] + misses[:, None]
        )
        allowed = situation.mask[:, :-1]
        nearest = np.where(allowed, costs.reshape(allowed.shape), np.inf).argmin(axis=1)
        return np.where(allowed.any(axis=1), nearest, self.planner.fallback)

    def _speed(self, seen: dict[str, Array]) -> Array:
        spacing, turns = AHEAD_M[0], np.array([seen[name] for name in TURNS])
        curvatures = np.abs(np.diff(np.unwrap(turns, axis=0), axis=0, prepend=0)) / spacing
        to_bends = (np.array(AHEAD_M) - spacing)[:, None]
        squares = self.lateral_mps2 / np.maximum(curvatures, 1e-6) + 2 * _BRAKE_MPS2 * to_bends
        to_line = np.maximum(seen["rule_line"] - seen["length"] / 2 - seen["speed"], 0.0)
        there = np.where(seen["rule_stop"] > 1, 0.0, self.line_mps)  # it stops at amber and red
        has_line = (seen["rule_line"] < FAR_M) & (seen["rule_stop"] >= 0)
        at_line = np.where(has_line, there**2 + 2 * _BRAKE_MPS2 * to_line, np.inf)
        behind = np.maximum(seen["leader_gap"] - _LEAST_GAP_M, 0.0) / self.headway_s
        free = np.minimum(self.speed_mps, self.limit_share * seen["rule_speed_limit"])
        return np.min([np.sqrt(squares.min(axis=0)), np.sqrt(at_line), behind, free], axis=0)
