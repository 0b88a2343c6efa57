"""`RoadTables`: the lanes of some maps, as the flat arrays that kernels read.

A place in a lane is an arc length `s` on its driving line and an offset from that line, in m.
Offsets are positive to the left. A field with two values has the left one first.
"""

import hashlib
import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely
from scipy.spatial import KDTree

from hrl.driving.kinematics.geometry import (
    WAYPOINT_SPACING,
    Pose,
    arc_length,
    pose_at,
    resample_path,
    to_frame,
    waypoint,
)
from hrl.driving.navigation.edges import (
    CELL_M,
    EdgeGrid,
    cell_centres,
    group_by_cell,
    segments_of,
)
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.lanes import Lane, find_lanes
from hrl.driving.roads.road_map import LEFT, RIGHT, RoadMap
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_NEAR_M = 6.0  # a lane is listed for the cells within this distance
BRANCH_M = (25, 50, 100)  # lanes that are in one lanelet so far ahead count as the same choice
_WIDEST_M = 12.0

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
        ("lanelet", "i4"),  # in its map's graph
        ("neighbours", "i4", 2),
        ("may_change", "u1", 2),
        ("must_stop", "?"),  # at that line
    ],
    align=True,
)
"""What there is to know of a lane, at one whole metre of its driving line."""

_NEARBY = np.dtype(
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
        yields: `(lanes, lanes)` whether the first must somewhere give way to the second.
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


class Road:
    """A map's lane graph and lanes. Two are equal if their maps have the same content."""

    def __init__(self, road_map: RoadMap) -> None:
        arrays = road_map.points, road_map.offsets, road_map.lanelets, road_map.crossings
        content = b"".join(one.tobytes() for one in arrays if one is not None)
        self._map, self._digest = road_map, hashlib.sha256(content + repr(road_map.rules).encode())

    def __hash__(self) -> int:
        return hash(self._digest.digest())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Road) and self._digest.digest() == other._digest.digest()

    @cached_property
    def graph(self) -> LaneGraph:
        return LaneGraph(self._map)

    @cached_property
    def lanes(self) -> list[Lane]:
        return find_lanes(self.graph)


def road_of(road_map: RoadMap) -> Road:
    """The `Road` of a map. What it has worked out is kept for the last few maps."""
    return _shared(Road(road_map))


@lru_cache(maxsize=32)
def _shared(road: Road) -> Road:
    return road


@lru_cache(maxsize=4)
def road_tables(roads: tuple[Road, ...]) -> RoadTables:
    """Build the tables of some maps."""
    from scipy.interpolate import CubicSpline  # half a second, which only steering need spend

    edges = EdgeGrid.of([road.graph.road for road in roads])
    found = [(number, road.graph, lane) for number, road in enumerate(roads) for lane in road.lanes]
    paths, stations, cells, nearby = [], [], [], []
    for index, (number, graph, lane) in enumerate(found):
        s = arc_length(*lane.line.T)
        spline, fine = CubicSpline(s, lane.line), np.linspace(0, s[-1], 4 * len(s))
        (x, y), (dx, dy) = spline(fine).T, spline(fine, 1).T
        paths.append(resample_path(x, y, np.arctan2(dy, dx)))
        poses = paths[-1][:: round(1 / WAYPOINT_SPACING)]
        stations.append(_stations(graph, lane, poses))
        near, station = _cells_near(edges.grids[number], poses[:, :2])
        branch = stations[-1]["lanelet"][np.minimum(station[:, None] + BRANCH_M, len(poses) - 1)]
        there = *poses[station].T, stations[-1]["curvature"][station], station
        cells.append(near)
        nearby.append(np.rec.fromarrays([np.full(len(near), index), branch, *there], _NEARBY))
    lanes = np.zeros(len(found), LANE)
    lanes["map"] = [number for number, _, _ in found]
    for first, count, parts in ("start", "points", paths), ("first_station", "stations", stations):
        lanes[count] = list(map(len, parts))
        lanes[first] = np.cumsum(lanes[count]) - lanes[count]
    owed = [{(n, b) for a in lane.lanelets for b in graph.yields_to[a]} for n, graph, lane in found]
    held = [{(n, a) for a in lane.lanelets} for n, _, lane in found]
    yields = np.array([[not first.isdisjoint(second) for second in held] for first in owed])
    offsets, order = group_by_cell(np.concatenate(cells), len(edges.on_road))
    by_cell = offsets, np.asarray(np.concatenate(nearby), _NEARBY)[order]
    every_station = np.concatenate(stations).astype(STATION)
    return RoadTables(np.concatenate(paths), lanes, every_station, yields, edges, *by_cell)


def _stations(graph: LaneGraph, lane: Lane, poses: Array) -> Array:
    stations, s = np.zeros(len(poses), STATION), np.arange(len(poses))
    chain, lanelets = np.array(lane.lanelets), [graph.lanelets[n] for n in lane.lanelets]
    line_m, ends = arc_length(*lane.line.T), np.cumsum(graph.lengths[chain])
    centre_m = np.interp(s, line_m, lane.centre_m)
    place = np.minimum(np.searchsorted(ends, centre_m, "right"), len(chain) - 1)
    stations["lanelet"] = own = chain[place]
    stations["along"] = centre_m - ends[place] + graph.lengths[own]
    stations["speed_limit"] = np.array([one.rules.speed_limit_mps for one in lanelets])[place]
    stations["neighbours"], stations["may_change"] = graph.neighbours[own], graph.may_change[own]
    if len(poses) > 1:
        stations["curvature"] = np.gradient(np.unwrap(np.arctan2(poses[:, 3], poses[:, 2])))
    edges = _crossings(poses, graph.road.boundary)
    for side, sign, name in (LEFT, 1.0, "left"), (RIGHT, -1.0, "right"):
        border = shapely.LineString(np.concatenate([getattr(one, name) for one in lanelets]))
        across = _nearest(sign * _crossings(poses, border))
        direct = shapely.distance(border, shapely.points(poses[:, :2]))
        room = np.where(across < _WIDEST_M, across, direct)
        stations["borders"][:, side] = sign * room
        stations["edges"][:, side] = sign * np.maximum(_nearest(sign * edges), room)
        has = graph.neighbours[own, side] >= 0
        theirs = graph.project(poses[has, :2], graph.neighbours[own[has], side])
        stations["beside"][has, side] = sign * np.abs(theirs.offset_m)
    stations["stop_s"], line = math.inf, shapely.LineString(lane.line)
    for one, end in reversed(list(zip(lanelets, ends, strict=True))):
        if one.rules.must_stop or one.rules.yields_to or one.stop_line is not None:
            stop_s = np.interp(end, lane.centre_m, line_m)
            if one.stop_line is not None and len(one.stop_line) > 1:
                met = shapely.get_coordinates(line.intersection(shapely.LineString(one.stop_line)))
                found = shapely.line_locate_point(line, shapely.points(met))
                stop_s = min(found, key=lambda at: abs(at - stop_s), default=stop_s)
            stations["stop_s"][s <= stop_s] = stop_s
            stations["must_stop"][s <= stop_s] = one.rules.must_stop
    return stations


def _crossings(poses: Array, lines: shapely.Geometry) -> Array:
    """`(poses, segments)` the offset at which each pose's normal meets each segment, or NaN."""
    away = segments_of(lines) - poses[:, None, None, :2]
    cos, sin = poses[:, 2, None, None], poses[:, 3, None, None]
    ahead, left = away[..., 0] * cos + away[..., 1] * sin, away[..., 1] * cos - away[..., 0] * sin
    with np.errstate(all="ignore"):
        share = ahead[..., 0] / (ahead[..., 0] - ahead[..., 1])
        offsets = left[..., 0] + share * (left[..., 1] - left[..., 0])
    return np.where((share >= 0) & (share <= 1), offsets, np.nan)


def _nearest(offsets: Array) -> Array:
    """Each row's least positive offset, and at most `_WIDEST_M`."""
    return np.where(offsets > 0, offsets, _WIDEST_M).min(axis=1, initial=_WIDEST_M)


def _cells_near(grid: Any, points: Array) -> tuple[Array, Array]:
    """The cells near a line of `(points, 2)` m, and the index of the point nearest to each."""
    column, row = ((points - (grid["x"], grid["y"])) // CELL_M).astype(int).T
    steps = np.arange(-math.ceil(_NEAR_M / CELL_M), math.ceil(_NEAR_M / CELL_M) + 1)
    around = (steps[:, None] * grid["columns"] + steps).ravel()
    cells = np.unique((row * grid["columns"] + column)[:, None] + around)
    distances, nearest = KDTree(points).query(cell_centres(grid, cells))
    return cells[distances <= _NEAR_M] + grid["first"], nearest[distances <= _NEAR_M]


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
