"""What the player shows of a driving decision: why options are masked, and where they lead."""

from typing import Any

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.navigation.controller import AIMS
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.protocols import Array, Planner
from planners import LanePlanner, VelocityPlanner

_PLAN_M, _PLAN_S = 12.0, 3.0  # a plan's curve is shown for the longer of these
_EVERY_TICKS = 5  # of a reservation, a box is drawn


def explain(planner: Planner | None, snapshot: TrafficSnapshot, mask: Array) -> dict[str, Any]:
    """The keys that the player reads of one decision, which was made on `snapshot`."""
    if isinstance(snapshot, SteeringSnapshot):
        return _of_steering(planner, snapshot)
    return {"conflicts": _conflicts_on_path(planner, snapshot, mask)}


def reservations(snapshot: ReservedSnapshot) -> dict[int, Any]:
    """By track id, some poses (x, y, heading) of each reservation, and last that of its stop."""
    found = {}
    for held in snapshot.ledger.held[snapshot.ledger.held["is_kept"]]:
        x, y, cos, sin = held["path"][[*range(0, held["ticks"], _EVERY_TICKS), held["ticks"]], :4].T
        found[int(held["track_id"])] = np.round(np.c_[x, y, np.arctan2(sin, cos)], 2).tolist()
    return found


def _conflicts_on_path(planner: Planner | None, snapshot: Any, mask: Array) -> list[Any]:
    """For each masked option, the `vehicle` that rules it out, if any, and `why` it is masked."""
    if not isinstance(planner, VelocityPlanner):
        return []

    if mask[: (targets := len(planner._ticks))].all():
        return [None] * targets

    def words(conflict: Any, rules: list[str]) -> dict[str, Any]:
        hit = [f"vehicle {conflict.track_id} in {conflict.seconds:g} s"] if conflict else []
        return {"vehicle": conflict and conflict.track_id, "why": ", ".join(hit + rules)}

    return [None if mask[n] else words(*one) for n, one in enumerate(planner._reasons(snapshot))]


def _of_steering(planner: Planner | None, seen: SteeringSnapshot) -> dict[str, Any]:
    route = seen.route[0]
    start, points = seen.roads.lanes[route["lane"]][["start", "points"]].tolist()
    first, last = (route["s"] + np.array([0, max(route["remaining_m"], 0)])) / WAYPOINT_SPACING
    line = seen.waypoints[start : start + points][int(first) : int(last) + 1 : 8, :2]
    shown: dict[str, Any] = {"route": np.round(line, 1).tolist()}
    if not isinstance(planner, LanePlanner):
        return shown
    if not isinstance(seen, ReservedSnapshot):  # whose reservations are shown instead
        curves = planner.curves(seen, max(_PLAN_M, _PLAN_S * seen.ego_speed[0]))
        shown["plans"] = [
            np.round(curves[a][::2], 2).tolist() if a in curves else None for a in AIMS
        ]
    return shown | {"conflicts": [_conflict(reason) for reason in planner.reasons(seen)]}


def _conflict(reason: int | str | None) -> dict[str, Any] | None:
    if isinstance(reason, int):
        return {"vehicle": reason, "why": f"vehicle {reason}"}
    return None if reason is None else {"why": reason}
