"""How a user's rules and shield see the lateral aims of steering egos.

Those judge accelerations along a path. So each aim of an ego becomes a row of its own, and for a
shield the ego's path in that row is the curve which the aim will drive.
"""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, cast

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.navigation.controller import AIMS, as_tracking, roll_out_curve
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.navigation.tables import RoadTables
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.plans import held
from planners.driving.shields.constant_speed import conflicts_of
from planners.driving.shields.protocol import TakesPlans, VelocityShield, check_shield

# A curve covers so much room, then the speed held for so long, and then a stop with this braking.
_LEAST_M, _HELD_S, _BRAKE_MPS2, _MOST_M = 15.0, 3.0, 2.0, 500.0


@dataclass(frozen=True)
class AimSnapshot(SteeringSnapshot):
    """A `SteeringSnapshot` in which each row's ego has one of the `(rows,)` `trackings`."""

    trackings: Array

    _BY_ROW: ClassVar = (*SteeringSnapshot._BY_ROW, "trackings")

    @classmethod
    def of(cls, snapshot: SteeringSnapshot, trackings: Array) -> "AimSnapshot":
        own = {one.name: getattr(snapshot, one.name) for one in fields(SteeringSnapshot)}
        return cls(**own, trackings=trackings)

    @property
    def aim(self) -> Array:
        """The name of each row's lateral aim, `(rows,)`."""
        return np.array(AIMS)[self.trackings["aim"]]


class AlongCurves(TakesPlans):
    """A `VelocityShield` that asks `shield` about the curves of an `AimSnapshot`."""

    def __init__(self, shield: VelocityShield) -> None:
        check_shield(shield)
        self._shield = shield

    def conflicts(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, *, earliest: bool = False
    ) -> tuple[Array, Array]:
        return self.conflicts_of_plans(snapshot, held(snapshot, accel, ticks), earliest)

    def conflicts_of_plans(
        self, snapshot: TrafficSnapshot, plans: Array, earliest: bool
    ) -> tuple[Array, Array]:
        seen, egos = cast(AimSnapshot, snapshot)._scene_for_each_ego(), snapshot.ego
        metres = _LEAST_M + _HELD_S * egos["speed"] + egos["speed"] ** 2 / (2 * _BRAKE_MPS2)
        points = np.ceil(np.minimum(metres, _MOST_M) / WAYPOINT_SPACING).astype(np.int64)
        egos["path_start"], egos["path_points"] = points.cumsum() - points, points
        egos["s"], egos["path_length"] = 0.0, egos["path_length"] - egos["s"]
        seen.vehicles[seen.scene, seen.slot], curves = egos, np.empty((points.sum(), 4))
        _roll_out_all(seen.roads, seen.routes, egos, np.ascontiguousarray(seen.trackings), curves)
        return conflicts_of(self._shield, replace(seen, waypoints=curves), plans, earliest)


@kernel
def _roll_out_all(
    roads: RoadTables, routes: Array, egos: Array, trackings: Array, curves: Array
) -> None:
    for row, ego in enumerate(egos):
        one, curve = trackings[row], curves[ego.path_start : ego.path_start + ego.path_points]
        roll_out_curve(roads, routes[row], ego, as_tracking(one), WAYPOINT_SPACING, curve)
