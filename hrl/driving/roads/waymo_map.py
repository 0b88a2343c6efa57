"""`waymo_map`: the map and the signals of a Waymo Open Motion `Scenario` message."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from hrl.driving.roads.pavement import EDGE_STEP_M, paved_areas
from hrl.driving.roads.road_map import Light, RoadMap
from hrl.driving.roads.signals import AMBER, FLASHING_RED, GREEN, OFF, RED, Signals
from hrl.driving.roads.survey_lines import SurveyLines, checked, divided, map_of, spaced
from hrl.driving.roads.waymo_lanes import HEIGHT_STEP_M, WaymoLanes, has_length
from hrl.errors import InputError
from hrl.protocols import Array

_SHOWN = {1: RED, 2: AMBER, 3: GREEN, 4: RED, 5: AMBER, 6: GREEN, 7: FLASHING_RED}  # 1–3 are arrows
_LINES = ("lane", "road_line", "road_edge")
_POLYGONS = ("crosswalk", "driveway")


def waymo_map(scenario: Any) -> tuple[RoadMap | None, Signals | None]:
    """The map, unless it has no lanes, and what its lights show, if it has any."""
    features, stopped = defaultdict[str, dict[int, tuple[Any, Array]]](dict), set()
    for feature in scenario.map_features:
        for name in filter(feature.HasField, (*_LINES, *_POLYGONS)):
            message = getattr(feature, name)
            features[name][feature.id] = message, _points(message.points)
        stopped.update(feature.stop_sign.lane)
    if not any(has_length(points) for _, points in features["lane"].values()):
        return None, None
    lanes = WaymoLanes(features["lane"], stopped)
    markings, edges, crosswalks, areas = (
        [points for _, points in features[name].values() if has_length(points)]
        for name in (*_LINES[1:], *_POLYGONS)
    )
    drawn = [(np.vstack([one, one[0]]), "pedestrian_marking") for one in crosswalks]
    areas, edge_points = [one for one in areas if len(one) > 2], np.empty((0, 3))
    if markings:
        drawn += [(one, "line_thin") for one in divided(*_simplified(markings, HEIGHT_STEP_M)[0])]
    if edges:
        sparse, (edge_points, offsets) = _simplified(edges, HEIGHT_STEP_M, EDGE_STEP_M)
        drawn += [(one, "road_border") for one in divided(*sparse)]
        areas += paved_areas(edge_points, offsets, lanes.loose_ends())
    widths = lanes.widths(edge_points)
    borders, (lit, states) = lanes.borders(widths), _lights(scenario.dynamic_map_states, lanes)
    stopping = np.array([*lanes.stops, *(own for own, _ in lit.values())], np.int64)
    stations = np.array([*lanes.ends[lanes.stops], *(station for _, station in lit.values())])
    stop_lines = [(one, "stop_line") for one in lanes.lines_across(stations, widths[stopping])]
    first = len(borders) + len(lanes.stops)
    road_map = map_of(
        borders,
        ["virtual"] * len(borders),
        lanes.may_change,
        areas,
        stop_lines + drawn,
        rules=lanes.rules(len(borders)),
        lights=tuple(Light(str(key), (lit[key][0],), first + n) for n, key in enumerate(lit)),
        links=lanes.links,
        beside=lanes.beside,
    )
    return road_map, Signals(states) if lit else None


def _points(columns: Any) -> Array:
    if not len(columns.x) == len(columns.y) == len(columns.z):
        raise InputError("its map has a point without x, y or z")
    return checked(np.array([columns.x[:], columns.y[:], columns.z[:]]).T)


def _simplified(lines: list[Array], *steps_m: float) -> list[tuple[Array, Array]]:
    """For each longest step, the points of the simplified lines, and where each line starts."""
    joined = SurveyLines(lines)
    corners = joined.corners()
    found = (spaced(joined.begins, joined.ends, corners, step) for step in steps_m)
    return [(joined.at(stations), offsets) for stations, offsets in found]


def _lights(steps: Sequence[Any], lanes: WaymoLanes) -> tuple[dict[int, tuple[int, float]], Array]:
    """The lanelet and the station of each lane's light, and their `(steps, lights)` states."""
    places, shown = {}, defaultdict[int, list[int]](lambda: [OFF] * len(steps))
    for tick, step in enumerate(steps):
        for one in step.lane_states:
            if (lane := one.lane) not in places:
                point = _points(one.stop_point)
                places[lane] = lanes.locate(lane, point[0, :2] if len(point) else None)
            shown[lane][tick] = _SHOWN.get(one.state, OFF)
    lit = {lane: place for lane, place in sorted(places.items()) if place is not None}
    return lit, np.array([shown[lane] for lane in lit], np.uint8).T
