"""`default_cycle`: a fixed programme for a map's traffic lights, made from the map alone."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from shapely.ops import substring

from hrl.driving.roads.lanelets import as_line, directed_lanelets, successors_of
from hrl.driving.roads.road_map import RoadMap
from hrl.driving.roads.signals import AMBER, GREEN, RED, Signals
from hrl.protocols import Array

_CYCLE_TICKS, _LEAST_PHASE_TICKS, _ALL_RED_TICKS = 600, 150, 30  # of 0.1 s
_AMBER_TICKS, _AMBER_UP_TO_KMH = np.array([30, 40, 50]), (51, 61)
_JUNCTION_M = 1.0, 60.0  # from where to where beyond its stop line traffic is in a junction
_SAME_LANE_M = 1.5


@lru_cache(maxsize=4)  # the recordings of one file share their map
def default_cycle(road_map: RoadMap) -> Signals:
    """A cycle in which no two lights are green together whose traffic would cross or merge.

    Lights with one id, or at one place in one lane, show the same. Each junction has as many phases
    as it needs and at least two. They share a cycle of 60 s, or of 15 s for each phase of the
    junction that has most. A phase ends with 3 to 5 s of amber, by the speed limit, and 3 s of red.

    Args:
        road_map: a map with lights.
    """
    groups, conflicts = _conflicts(road_map)
    phases = np.full(conflicts.shape[0], -1)
    for group in np.argsort(-np.diff(conflicts.indptr), kind="stable"):
        others = conflicts.indices[conflicts.indptr[group] : conflicts.indptr[group + 1]]
        taken = set(phases[others].tolist())
        phases[group] = next(phase for phase in count() if phase not in taken)
    junctions = connected_components(conflicts)[1]
    phase_counts = np.full(len(phases), 2)
    np.maximum.at(phase_counts, junctions, phases + 1)
    kmh = np.zeros(len(phases))
    for group, light in zip(groups, road_map.lights if road_map.rules else (), strict=False):
        limits = [3.6 * road_map.rules[index].speed_limit_mps for index in light.lanelets]
        kmh[group] = np.nanmax([kmh[group], *limits])

    ticks = max(_CYCLE_TICKS, _LEAST_PHASE_TICKS * phase_counts.max())
    states = np.full((ticks, len(phases)), RED, np.uint8)
    ambers = _AMBER_TICKS[np.searchsorted(_AMBER_UP_TO_KMH, kmh)]
    for group, length in enumerate(ticks // phase_counts[junctions]):
        start = phases[group] * length
        end = start + length - _ALL_RED_TICKS
        states[start:end, group] = GREEN
        states[end - ambers[group] : end, group] = AMBER
    return Signals(states[:, groups], repeats=True)


def _conflicts(road_map: RoadMap) -> tuple[Array, sparse.csr_matrix]:
    """`(lights,)` the group of those that show the same, and which groups' traffic meets."""
    # A speed limit that cannot be read is no fault until somebody steers on the map.
    rules = tuple(one._replace(speed_limit_mps=1.0) for one in road_map.rules)
    road_map, lights = replace(road_map, rules=rules), road_map.lights
    found = [one for n in range(len(road_map.lanelets)) for one in directed_lanelets(road_map, n)]
    centres = [shapely.LineString(one.centre) for one, _ in found]
    copies = defaultdict(list)
    for number, (one, _) in enumerate(found):
        copies[one.index].append(number)

    stops = []  # a light, a lanelet of `found`, and how far along that its line is
    for light, (_, lanelets, line) in enumerate(lights):
        for number in (number for index in lanelets for number in copies[index]):
            way = shapely.shortest_line(centres[number], as_line(road_map.line(line)))
            stops.append((light, number, centres[number].project(shapely.get_point(way, 0))))
    owners = np.array([light for light, _, _ in stops], int)
    places = shapely.get_coordinates([centres[number].interpolate(s) for _, number, s in stops])
    first_with_id: dict[str, int] = {}
    same_id = [(n, first_with_id.setdefault(one.id, n)) for n, one in enumerate(lights)]
    same_lane = owners[KDTree(places).query_pairs(_SAME_LANE_M, output_type="ndarray")]
    size, groups = connected_components(_graph(np.vstack([same_id, same_lane]), len(lights)))

    lines_on: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for light, number, s in stops:
        lines_on[number].append((groups[light], s))
    successors = successors_of(road_map, found)

    def paths(group: int, first: int, line_m: float) -> Iterator[shapely.Geometry]:
        """The pieces of centre line beyond a stop line, as far as the next light."""
        ahead, seen = [(-line_m, first)], set()  # with the metres from the line to their start
        while ahead:
            start_m, number = heapq.heappop(ahead)
            if number in seen:
                continue
            seen.add(number)
            length, (low, high) = centres[number].length, (m - start_m for m in _JUNCTION_M)
            high = min([high, *(s for other, s in lines_on[number] if other != group and s >= low)])
            if max(low, 0) < min(high, length):
                yield substring(centres[number], max(low, 0), high)
            if high > length:
                for after in successors[number]:
                    heapq.heappush(ahead, (start_m + length, after))

    pieces = [(groups[n], one) for n, number, s in stops for one in paths(groups[n], number, s)]
    group_of = np.array([group for group, _ in pieces], int)
    shapes = np.array([one for _, one in pieces], object)
    pairs = group_of[shapely.STRtree(shapes).query(shapes, "intersects").T]
    return groups, _graph(pairs[pairs[:, 0] != pairs[:, 1]], size)


def _graph(pairs: Array, size: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(pairs)), tuple(pairs.T)), (size, size))
