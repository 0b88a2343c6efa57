"""`survey`, which measures the lanes of one map, metre by metre, into `RoadTables`."""

import math
from collections import defaultdict
from itertools import pairwise

import numpy as np
import shapely

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, arc_length, resample_path
from hrl.driving.navigation.edges import EdgeGrid
from hrl.driving.navigation.tables import (
    BRANCH_M,
    LANE,
    LANE_BITS,
    NEARBY,
    NO_BRANCH,
    STATION,
    RoadTables,
)
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.lanes import Lanes
from hrl.driving.roads.polylines import offsets_of
from hrl.driving.roads.road_map import LEFT, RIGHT, RoadMap
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

_NEAR_M = 6.0  # a lane is listed for the cells within this distance
_WIDEST_M = 12.0
_POINTS_PER_STATION = round(1 / WAYPOINT_SPACING)


def survey(
    road_map: RoadMap, graph: LaneGraph, chains: list[list[int]], reach_m: float
) -> RoadTables:
    """The tables of one map, with a lane for each of the chains that `find_chains` gives."""
    lanes, edges = Lanes.along(graph, chains), EdgeGrid.of(graph.road)
    table, waypoints = _paths(lanes)
    lane = np.arange(len(table)).repeat(table["stations"])
    s = index_ranges(0 * table["stations"], table["stations"])
    poses = waypoints[table["start"][lane] + _POINTS_PER_STATION * s]
    stations = _stations(graph, lanes, lane, s)
    _add_room(stations, graph, lanes, edges, lane, poses)
    _add_lines(stations, road_map, graph, lanes, table)
    for first, end in pairwise(offsets_of(table["stations"]).tolist()):
        if end - first > 1:
            headings = np.unwrap(np.arctan2(poses[first:end, 3], poses[first:end, 2]))
            stations["curvature"][first:end] = np.gradient(headings)
    del lanes  # the cells' lists are the largest table
    places = np.empty(len(lane), NEARBY)
    places["lane"], places["s"], places["curvature"] = lane, s, stations["curvature"]
    places["x"], places["y"], places["cos"], places["sin"] = poses.T
    left_m = table["stations"][lane] - 1 - s
    for column, metres in enumerate(BRANCH_M):
        ahead = np.arange(len(s)) + np.minimum(left_m, metres)
        places["branch"][:, column] = stations["lanelet"][ahead]
    if reach_m < math.inf:  # another lane shows where the road leads from there
        is_cut = np.array([bool(graph.successors[chain[-1]]) for chain in chains])
        places["branch"][is_cut[lane] & (left_m < reach_m / 2)] = NO_BRANCH
    offsets, found = edges.by_cell(poses[:, :2], lane, _NEAR_M)
    del poses, lane, s, left_m, ahead
    yields = _yields(graph, chains)
    return RoadTables(waypoints, table, stations, yields, edges, offsets, places[found])


def _paths(lanes: Lanes) -> tuple[Array, Array]:
    """The records of dtype `LANE`, and the waypoints."""
    from scipy.interpolate import CubicSpline  # half a second, which only steering need spend

    counts, waypoints = [], bytearray()  # it grows in place, where a list would be held twice
    for line in map(lanes.lines.line, range(len(lanes.offsets) - 1)):
        s = arc_length(*line.T)
        spline, fine = CubicSpline(s, line), np.linspace(0, s[-1], 4 * len(s))
        (x, y), (dx, dy) = spline(fine).T, spline(fine, 1).T
        counts.append(len(path := resample_path(x, y, np.arctan2(dy, dx))))
        waypoints += path.tobytes()
    table = np.zeros(len(counts), LANE)
    table["points"] = counts
    table["stations"] = -(-table["points"] // _POINTS_PER_STATION)
    for first, count in ("start", "points"), ("first_station", "stations"):
        table[first] = offsets_of(table[count])[:-1]
    return table, np.frombuffer(waypoints).reshape(-1, 4)


def _stations(graph: LaneGraph, lanes: Lanes, lane: Array, s: Array) -> Array:
    """Stations with what they take from their lanelets."""
    stations, lines = np.zeros(len(lane), STATION), lanes.lines
    arc = lines.starts[lane] + np.minimum(s, lines.lengths[lane])
    sources = np.interp(arc, lines.arc, lanes.sources)
    part = lanes.part_at(lane, sources)
    stations["lanelet"] = own = lanes.lanelets[part]
    stations["along"] = sources - lanes.ends[part] + graph.lengths[own]
    stations["speed_limit"] = np.array([one.rules.speed_limit_mps for one in graph.lanelets])[own]
    stations["neighbours"], stations["may_change"] = graph.neighbours[own], graph.may_change[own]
    return stations


def _add_room(
    stations: Array, graph: LaneGraph, lanes: Lanes, edges: EdgeGrid, lane: Array, poses: Array
) -> None:
    """Fill in how far the lane's borders, the road's edges and the neighbours' centres are."""
    for side, sign in (LEFT, 1.0), (RIGHT, -1.0):
        rays = np.column_stack([poses[:, :2], -sign * poses[:, 3], sign * poses[:, 2]])
        room = lanes.borders[side].across(lane, rays, _WIDEST_M)
        missed = room >= _WIDEST_M
        room[missed] = np.abs(lanes.borders[side].nearest(lane[missed], poses[missed, :2])[1])
        stations["borders"][:, side] = sign * room
        stations["edges"][:, side] = sign * np.maximum(edges.across(rays, _WIDEST_M), room)
        beside = graph.neighbours[stations["lanelet"], side]
        theirs = graph.project(poses[beside >= 0, :2], beside[beside >= 0])
        stations["beside"][beside >= 0, side] = sign * np.abs(theirs.offset_m)


def _add_lines(
    stations: Array, road_map: RoadMap, graph: LaneGraph, lanes: Lanes, table: Array
) -> None:
    """Fill in the next line at which to yield or stop, and that of the next light."""
    stations["stop_s"] = stations["light_s"] = math.inf
    lights = defaultdict(list)
    for number, light in graph.lights:
        lights[number].append(light)
    lane_of = np.arange(len(table)).repeat(np.diff(lanes.offsets))
    ends = np.interp(lanes.ends, lanes.sources, lanes.lines.arc) - lanes.lines.starts[lane_of]
    for lane, number, end in reversed(list(zip(lane_of, lanes.lanelets, ends, strict=True))):
        one, line = graph.lanelets[number], lanes.lines.line(lane)
        own = stations[table["first_station"][lane] :][: table["stations"][lane]]
        if one.rules.must_stop or one.rules.yields_to or one.stop_line is not None:
            stop_s = min(_crossings(line, one.stop_line), key=lambda s: abs(s - end), default=end)
            before = own[: math.floor(stop_s) + 1]
            before["stop_s"], before["must_stop"] = stop_s, one.rules.must_stop
        for light in lights.get(number, ()):
            drawn = road_map.line(road_map.lights[light].line)
            found = _crossings(line, drawn) or [lanes.lines.nearest(lane[None], drawn[:1])[0][0]]
            light_s = min(found, key=lambda s: abs(s - end + graph.lengths[number] / 2))
            before = own[: math.floor(light_s) + 1]
            is_first = light_s < before["light_s"]
            before["light_s"][is_first], before["light"][is_first] = light_s, light


def _crossings(line: Array, other: Array | None) -> list[float]:
    """The arc lengths at which a line crosses another."""
    if other is None or len(other) < 2:
        return []
    own = shapely.linestrings(line)
    met = shapely.get_coordinates(own.intersection(shapely.linestrings(other)))
    return shapely.line_locate_point(own, shapely.points(met)).tolist()


def _yields(graph: LaneGraph, chains: list[list[int]]) -> Array:
    through = defaultdict(list)
    for lane, chain in enumerate(chains):
        for lanelet in chain:
            through[lanelet].append(lane)
    pairs = {
        lane << LANE_BITS | theirs
        for lanelet, others in enumerate(graph.yields_to)
        for other in others
        for lane in through[lanelet]
        for theirs in through[other]
    }
    return np.array([-1, *sorted(pairs)])
