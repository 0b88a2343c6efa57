"""`directed_lanelets`: a map's lanelet in each direction of travel, with its centre line."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from hrl.driving.roads.road_map import LEFT, RIGHT, LaneletRules, RoadMap
from hrl.errors import InputError
from hrl.protocols import Array

Border = tuple[int, bool]  # the index of a line, and whether it runs against the traffic


class Lanelet(NamedTuple):
    """A stretch of one lane. Its lines are `(points, 2)` m, and run in the direction of travel.

    Attributes:
        index: its index in the map. A two-way lanelet of the map is two of these.
        stop_line: the line at which it yields or stops, if the map draws one.
    """

    index: int  # type: ignore[assignment]
    left: Array
    right: Array
    centre: Array
    rules: LaneletRules
    stop_line: Array | None


def directed_lanelets(road_map: RoadMap, index: int) -> Iterator[tuple[Lanelet, list[Border]]]:
    """A map's lanelet in each direction of travel, with its left and right border."""
    rules = road_map.rules[index] if road_map.rules else LaneletRules(str(index))
    lines = road_map.lanelets[index].tolist()
    left, right = map(road_map.line, lines)
    if not rules.is_for_cars or min(len(left), len(right)) < 2:
        return
    if not rules.speed_limit_mps > 0:
        raise InputError(
            f"the map's lanelet {rules.id} has a speed limit that cannot be read; "
            "write it like 50 km/h or 25 mph"
        )
    outline = road_map.outline(index)
    is_opposed = not np.array_equal(outline[-1], right[0])
    is_reversed = shapely.is_ccw(shapely.LinearRing(outline))  # so the left border is on the right
    borders = [(lines[LEFT], bool(is_reversed)), (lines[RIGHT], bool(is_reversed ^ is_opposed))]
    if road_map.links is not None:
        borders = [(line, False) for line in lines]
    for _ in range(1 if rules.one_way else 2):
        left, right = (road_map.line(line)[:: -1 if back else 1] for line, back in borders)
        centre = _centre_line(left, right)
        if np.ptp(centre, axis=0).any():
            stop_lines, end = map(road_map.line, rules.stop_lines), shapely.Point(centre[-1])
            nearest = min(stop_lines, key=lambda one: _as_line(one).distance(end), default=None)
            yield Lanelet(index, left, right, centre, rules, nearest), borders
        borders = [(line, not back) for line, back in reversed(borders)]


def _as_line(points: Array) -> shapely.LineString:
    return shapely.LineString(points.repeat(2, axis=0))  # Shapely refuses a line of one point


def _centre_line(left: Array, right: Array) -> Array:
    """The midpoints of rungs between the borders, as in Lanelet2.

    Each rung keeps one end of the last, and moves the other to the nearest point that lies ahead.
    """
    distances = np.linalg.norm(left[:, None] - right, axis=-1)
    rungs, last = [(0, 0)], (len(left) - 1, len(right) - 1)
    while (rung := rungs[-1]) != last:
        i, j = rung
        on_left, on_right = distances[i + 1 :, j], distances[i, j + 1 :]
        if on_left.min(initial=math.inf) <= on_right.min(initial=math.inf):
            rungs.append((i + 1 + int(on_left.argmin()), j))
        else:
            rungs.append((i, j + 1 + int(on_right.argmin())))
    return np.array([(left[i] + right[j]) / 2 for i, j in rungs])
