"""The synthetic town's map: two by two junctions with traffic lights, and the routes through it.

Every lanelet is a straight line or a quarter circle. The first 16 are the approaches, four to a
junction, which head east, north, west and south. Each has the index of the light at its end. Then
come three connectors for each approach, and last the eight lanelets that lead out of town.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.road_map import LaneletRules, Light, RoadMap
from hrl.protocols import Array

JUNCTIONS, LIGHTS = 4, 16
ROUTE_LANELETS = 7  # of a route through three junctions
_BLOCK_M, _ARM_M, _LANE_M = 70.0, 50.0, 3.5
_STOP_M = 9.0  # from a junction's centre to its stop lines
_CENTRES = (0j, _BLOCK_M + 0j, _BLOCK_M * 1j, _BLOCK_M * (1 + 1j))
_TURNS = (1, 0, -1)  # left, straight on and right, in quarters of a circle
_SPEED_LIMIT_MPS = 40 / 3.6

# A lanelet's centre line, in m and 1/m. Its start and its direction there are complex numbers.
_ARC = np.dtype([("start", "c16"), ("direction", "c16"), ("curvature", "f8"), ("length", "f8")])


@cache
def town_arcs() -> Array:
    """`(lanelets,)` each centre line's `start`, `direction`, `curvature` and `length`."""
    approaches, connectors, exits = [], [], []
    for centre, direction in product(_CENTRES, (1, 1j, -1, -1j)):
        line = centre - direction * (_STOP_M + 0.5j * _LANE_M)
        length = _BLOCK_M - 2 * _STOP_M if centre - direction * _BLOCK_M in _CENTRES else _ARM_M
        approaches.append((line - direction * length, direction, 0.0, length))
        for turn in _TURNS:
            radius = _STOP_M + turn * _LANE_M / 2
            connectors.append(
                (line, direction, turn / radius, radius * (math.pi / 2 if turn else 2))
            )
        if centre + direction * _BLOCK_M not in _CENTRES:
            exits.append((line + direction * 2 * _STOP_M, direction, 0.0, _ARM_M))
    return np.array(approaches + connectors + exits, _ARC)


def place_in_town(lanelets: Array | int, along_m: Array) -> tuple[Array, Array]:
    """The positions in m and the directions on some lanelets' centre lines, as complex numbers."""
    arcs = town_arcs()
    direction, angle = arcs["direction"][lanelets], arcs["curvature"][lanelets] * along_m
    chord = along_m * np.sinc(angle / (2 * math.pi)) * np.exp(0.5j * angle)
    return arcs["start"][lanelets] + direction * chord, direction * np.exp(1j * angle)


@cache
def town_map() -> RoadMap:
    """The map. A left turn yields to the oncoming traffic that goes straight on or turns right."""
    lines, kinds, arcs = [], [], town_arcs()
    for lanelet, (_, _, curvature, length) in enumerate(arcs.tolist()):
        points = 17 if curvature else round(length / 2)
        centre, direction = place_in_town(lanelet, np.linspace(0, length, points))
        lines += [centre + side * direction * _LANE_M for side in (0.5j, -0.5j)]
        if LIGHTS <= lanelet < _connector(LIGHTS, 1):
            kinds += ["virtual", "road_border" if curvature < 0 else "virtual"]
        else:
            kinds += ["line_thin", "road_border"]
    lanelets, lights = [(left, left + 1) for left in range(0, len(lines), 2)], []
    rules = [LaneletRules(str(n), speed_limit_mps=_SPEED_LIMIT_MPS) for n in range(len(arcs))]
    for light in range(LIGHTS):
        lights.append(Light(str(light), (light,), len(lines)))
        left, oncoming = _connector(light, 1), tuple(_connector(light ^ 2, n) for n in (0, -1))
        rules[left] = rules[left]._replace(stop_lines=(len(lines),), yields_to=oncoming)
        lines.append(np.array([lines[border][-1] for border in lanelets[light]]))
        kinds.append("stop_line")
    # Rounding makes the ends of the borders equal, which links the lanelets.
    rounded = [np.column_stack([line.real, line.imag]).round(6) for line in lines]
    road_map = RoadMap.from_lines(rounded, kinds, lanelets)
    return replace(road_map, rules=tuple(rules), lights=tuple(lights))


@cache
def town_routes() -> Array:
    """`(routes, ROUTE_LANELETS)` the lanelets from one arm to another, padded with −1.

    A route is the shortest way between its arms. Arms with two such ways have no route, since an
    ego that is given its human's goal might be sent the other way.
    """
    graph, ways = LaneGraph(town_map()), defaultdict(list)
    growing = [[n] for n in range(LIGHTS) if not any(n in after for after in graph.successors)]
    for _ in range(ROUTE_LANELETS - 1):
        growing = [[*way, n] for way in growing for n in graph.successors[way[-1]]]
        for way in growing:
            if not graph.successors[way[-1]]:
                ways[way[0], way[-1]].append((graph.lengths[way].sum(), way))
    routes = []
    for (metres, way), *others in map(sorted, ways.values()):
        if not others or others[0][0] > metres + 1.0:
            routes.append(way + [-1] * (ROUTE_LANELETS - len(way)))
    return np.array(routes)


def _connector(light: int, turn: int) -> int:
    return LIGHTS + len(_TURNS) * light + _TURNS.index(turn)
