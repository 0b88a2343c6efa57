"""`AimSnapshot`: how a user's rules and shield see the lateral aims of steering egos.

Those judge accelerations along a path. So each aim of an ego becomes a row of its own.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.navigation.tables import RoadTables
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.steering.controller import AIMS, Tracking, roll_out_curve

# A curve covers so much room, then the speed held for so long, and then a stop with this braking.
_LEAST_M, _HELD_S, _BRAKE_MPS2, _MOST_M = 15.0, 3.0, 2.0, 500.0


@dataclass(frozen=True)
class AimSnapshot(SteeringSnapshot):
    """A `SteeringSnapshot` in which `aim`, `(rows,)`, names the lateral aim of each row's ego."""

    aim: Array

    _BY_ROW: ClassVar = (*SteeringSnapshot._BY_ROW, "aim")


def with_aims(snapshot: SteeringSnapshot, trackings: Array, as_paths: bool) -> AimSnapshot:
    """Give each ego one of `trackings`, `(rows,)`, and with `as_paths` its curve as its path."""
    aimed = AimSnapshot(**vars(snapshot), aim=np.array(AIMS)[trackings["aim"]])
    if not as_paths:
        return aimed
    (vehicles, _), rows, speed = snapshot.others(), np.arange(len(snapshot)), snapshot.ego_speed
    metres = np.minimum(_LEAST_M + _HELD_S * speed + speed**2 / (2 * _BRAKE_MPS2), _MOST_M)
    points, egos = np.ceil(metres / WAYPOINT_SPACING).astype(np.int64), snapshot.ego
    egos["path_start"], egos["path_points"] = points.cumsum() - points, points
    egos["s"], egos["path_length"] = 0.0, egos["path_length"] - egos["s"]
    vehicles[rows, snapshot.slot], curves = egos, np.empty((points.sum(), 4))
    _roll_out_all(snapshot.roads, snapshot.route, egos, np.ascontiguousarray(trackings), curves)
    return replace(
        aimed,
        vehicles=vehicles,
        counts=snapshot.counts[snapshot.scene],
        waypoints=curves,
        scene=rows,
        routes=snapshot.route,
        forecasts=snapshot.forecasts[snapshot.scene, : vehicles.shape[1]],
        agent=rows,
    )


@kernel
def _roll_out_all(
    roads: RoadTables, routes: Array, egos: Array, trackings: Array, curves: Array
) -> None:
    for row, ego in enumerate(egos):
        one, curve = trackings[row], curves[ego.path_start : ego.path_start + ego.path_points]
        tracking = Tracking(one.aim, one.offset, one.response)
        roll_out_curve(roads, routes[row], ego, tracking, WAYPOINT_SPACING, curve)
