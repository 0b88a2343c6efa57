"""`RoadTables`: the lanes of some maps, as the flat arrays that kernels read.

A place in a lane is an arc length `s` on its driving line and an offset from that line, in m.
Offsets are positive to the left. A field with two values has the left one first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, Pose, pose_at, to_frame, waypoint
from hrl.driving.navigation.edges import EdgeGrid, joined_offsets
from hrl.driving.roads.polylines import last_up_to, offsets_of
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

BRANCH_M = (25, 50, 100)  # lanes that are in one lanelet so far ahead count as the same choice
NO_BRANCH = -2  # near the end of a lane that stops where the road goes on
LANE_BITS = 32

LANE = np.dtype([(name, "i8") for name in ("start", "points", "first_station", "stations", "map")])
"""A lane: its rows in `RoadTables.waypoints` and in `stations`, and the index of its map."""

STATION = np.dtype(
    [
        ("curvature", "f8"),  # of the driving line, per metre
        ("borders", "f8", 2),  # the offsets of the lane's borders
        ("edges", "f8", 2),  # and of the road's edges
        ("beside", "f8", 2),  # and of the neighbours' centres, or 0 where there is none
        ("speed_limit", "f8"),  # m/s
        ("stop_s", "f8"),  # of the next line at which to yield or stop; infinite if there is none
        ("along", "f8"),  # m since the lanelet began
        ("light_s", "f4"),  # of the next traffic light's line; infinite if there is none
        ("light", "i4"),  # that light's index in its map
        ("lanelet", "i4"),  # in its map's graph
        ("neighbours", "i4", 2),
        ("may_change", "u1", 2),
        ("must_stop", "?"),  # at that line
    ],
    align=True,
)
"""What there is to know of a lane, at one whole metre of its driving line."""

NEARBY = np.dtype(
    [
        ("lane", "i4"),
        ("branch", "i4", len(BRANCH_M)),
        ("x", "f8"),
        ("y", "f8"),
        *[(n, "f4") for n in ("cos", "sin", "curvature", "s")],
    ]
)
Station: TypeAlias = Any  # one record of dtype STATION, inside a kernel


class RoadTables(NamedTuple):
    """The lanes of some maps. They are numbered through all of them.

    Attributes:
        waypoints: `(points, 4)` the driving lines, as paths.
        lanes: `(lanes,)` records of dtype `LANE`.
        stations: `(stations,)` records of dtype `STATION`.
        yields: the pairs of lanes of which the first must somewhere give way to the second, in
            ascending order, and after a −1. A pair is one number, with the first in its high bits.
        edges: the roads' edges.
        offsets: `(cells + 1,)` where each cell of `edges` starts in `nearby`.
        nearby: the `lane`s near each cell, each with the pose, curvature and `s` of its nearest
            station, and the lanelet that it is in after each of `BRANCH_M`, its `branch`.
    """

    waypoints: Array
    lanes: Array
    stations: Array
    yields: Array
    edges: EdgeGrid
    offsets: Array
    nearby: Array

    @classmethod
    def joined(cls, parts: Sequence["RoadTables"]) -> "RoadTables":
        """The tables of several maps as one."""
        if len(parts) == 1:
            return parts[0]
        waypoints, lanes, stations, nearby = (
            np.concatenate([getattr(part, name) for part in parts], dtype=dtype)
            for name, dtype in (
                ("waypoints", float),
                ("lanes", LANE),
                ("stations", STATION),
                ("nearby", NEARBY),
            )
        )
        counts = [len(part.lanes) for part in parts]
        firsts, lanes["map"] = offsets_of(counts)[:-1], np.arange(len(parts)).repeat(counts)
        for first, count in ("start", "points"), ("first_station", "stations"):
            lanes[first] = offsets_of(lanes[count])[:-1]
        nearby["lane"] += firsts.repeat([len(part.nearby) for part in parts])
        yields = [p.yields[1:] + (n << LANE_BITS | n) for p, n in zip(parts, firsts, strict=True)]
        edges = EdgeGrid.joined([part.edges for part in parts])
        offsets = joined_offsets([part.offsets for part in parts])
        return cls(
            waypoints, lanes, stations, np.concatenate([[-1], *yields]), edges, offsets, nearby
        )


@kernel
def must_yield(roads: RoadTables, lane: int, other: int) -> bool:
    """Whether the first lane must somewhere give way to the second."""
    pair = lane << LANE_BITS | other
    return roads.yields[last_up_to(roads.yields, 0, len(roads.yields) - 1, pair)] == pair


@kernel
def station_at(roads: RoadTables, lane: int, s: float) -> Station:
    """The station at or before `s` ≥ 0. The last one goes on for ever."""
    own = roads.lanes[lane]
    return roads.stations[np.uint64(own.first_station + min(int(s), own.stations - 1))]


@kernel
def lane_pose(roads: RoadTables, lane: int, s: float) -> Pose:
    """The pose at `s` ≥ 0 of a lane's driving line."""
    return pose_at(roads.waypoints, roads.lanes[lane].start, roads.lanes[lane].points, s)


@kernel
def _newton_step(own: Pose, curvature: float, s: float, pose: Pose) -> Pose:
    ahead, offset = to_frame(own, pose[0] - own[0], pose[1] - own[1])
    cos, sin = to_frame(own, pose[2], pose[3])
    step = ahead / max(1.0 - curvature * offset, 0.5)
    turn = min(max(curvature * step, -0.3), 0.3)
    return max(s + step, 0.0), offset - 0.5 * turn * ahead, cos + turn * sin, sin - turn * cos


@kernel
def project(roads: RoadTables, lane: int, near_s: float, pose: Pose) -> Pose:
    """A pose in a lane's terms: s, offset, and the cosine and sine of the heading error.

    This is one step of Newton's method from `near_s`, which should be within a metre or two.
    """
    own, index = roads.lanes[lane], int(near_s / WAYPOINT_SPACING)
    there, s = waypoint(roads.waypoints, own.start, own.points, index), index * WAYPOINT_SPACING
    return _newton_step(there, station_at(roads, lane, s).curvature, s, pose)


@kernel
def project_nearby(near: Any, pose: Pose) -> Pose:
    """`project` on a lane of `RoadTables.nearby`, for a pose in that cell."""
    there = near.x, near.y, np.float64(near.cos), np.float64(near.sin)
    return _newton_step(there, np.float64(near.curvature), np.float64(near.s), pose)
