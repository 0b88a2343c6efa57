"""`passages`: where a vehicle's front crosses the lines of traffic lights, from its path alone."""

from typing import NamedTuple

import numpy as np
import shapely

from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.protocols import Array

_AROUND_M = np.arange(-4.0, 16.0, 2.0)  # of a line: where a path is compared with the lanelets
_MOST_ASIDE_M = 2.5  # on average there. A path that is farther follows another lanelet
_SAME_LINE_M = 3.0
_LEAST_COS = 0.5


class Passage(NamedTuple):
    """The metres along a path after which the front is at a line, and that line's light."""

    metres: float
    light: int


def passages(
    graph: LaneGraph, places: Array, heading: float, length: float, beyond_m: float = 0.0
) -> list[Passage]:
    """The lights that a path passes, in order.

    Where the lanes that fan out from one line have lights of their own, that of the lane counts
    which the path follows best.

    Args:
        graph: the lanes.
        places: `(points, 2)` m, of the vehicle's centre.
        heading: its last one, in radians.
        length: its length in m.
        beyond_m: for how much farther it counts as going straight on.
    """
    ahead = (length / 2 + beyond_m) * np.array([np.cos(heading), np.sin(heading)])
    path = np.vstack([places, places[-1] + ahead])
    arc, line, found = arc_length(*path.T), shapely.linestrings(path), []
    for index in graph.light_lines.query(line, "intersects").tolist():
        (lanelet, light), drawn = graph.lights[index], graph.light_lines.geometries[index]
        met = shapely.points(shapely.get_coordinates(line.intersection(drawn)))
        for metres in shapely.line_locate_point(line, met).tolist():
            aside = _aside_m(graph, lanelet, path, arc, metres)
            if metres >= length / 2 and aside <= _MOST_ASIDE_M:
                found.append((aside, Passage(metres - length / 2, light)))
    kept: list[Passage] = []
    for _, one in sorted(found):
        if all(abs(one.metres - other.metres) > _SAME_LINE_M for other in kept):
            kept.append(one)
    return sorted(kept)


def _aside_m(graph: LaneGraph, lanelet: int, path: Array, arc: Array, metres: float) -> float:
    """How far a path is from a lanelet's centre around a place; infinite if it runs another way."""
    around = (metres + _AROUND_M).clip(0, arc[-1])
    points = np.column_stack([np.interp(around, arc, column) for column in path.T])
    _, along, offset = graph.project(points, own := np.full(len(points), lanelet))
    is_abreast = (along > 0) & (along < graph.lengths[lanelet])
    step, there = points[3] - points[1], graph.directions(own[:1], along[2:3])[0]
    if step @ there < _LEAST_COS * np.hypot(*step):
        return np.inf
    return float(np.abs(offset[is_abreast] if is_abreast.any() else offset[2]).mean())
