"""Lanes: the ways through a map that need no lane change, each with a line to drive along.

A map's centre lines zigzag, and in a wide lane nobody follows them. A lane's driving line is its
centre line made smooth, the more so the more room the lane has. It comes from the map alone.
"""

from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from hrl.driving.roads.lane_graph import LaneGraph, points_along
from hrl.protocols import Array

_STIFFNESS = 2500.0  # of a driving line, against its pull towards the centre line
_CLEARANCE_M = 1.0  # that it keeps from the lane's borders, where the lane is wide enough
_LEAST_ROOM_M = 0.4
_MOST_ROUNDS = 12


class Lane(NamedTuple):
    """Lanelets that follow one another, and their driving line.

    Attributes:
        lanelets: their indices in the graph.
        line: `(points, 2)` m, about 1 m apart.
        centre_m: `(points,)` the arc length on the centre line from which each point comes.
    """

    lanelets: list[int]
    line: Array
    centre_m: Array


def find_lanes(graph: LaneGraph) -> list[Lane]:
    """Lanes enough that one leads from each lanelet to each that can be reached from it."""
    return [Lane(chain, *_driving_line(graph, chain)) for chain in _chains(graph)]


def link_matrix(graph: LaneGraph, change_m: float | None = None) -> sparse.csr_matrix:
    """The metres from each lanelet's start to its successors', and with `change_m` neighbours'."""
    links = sparse.lil_matrix((len(graph), len(graph)))
    for lanelet, successors in enumerate(graph.successors):
        links[lanelet, successors] = graph.lengths[lanelet]
        if change_m is not None:
            links[lanelet, graph.neighbours[lanelet, graph.may_change[lanelet]]] = change_m
    return links.tocsr()


def _chains(graph: LaneGraph) -> list[list[int]]:
    metres, before = dijkstra(link_matrix(graph), return_predecessors=True)
    predecessor = {after: one for one, nexts in enumerate(graph.successors) for after in nexts}

    def priority(pair: tuple[int, ...]) -> tuple[bool, bool, float]:
        """From the map's entries to its exits first. Only a ring needs any more."""
        return bool(graph.successors[pair[1]]), pair[0] in predecessor, -metres[pair]

    chains, served = [], set[tuple[int, int]]()
    for start, end in sorted(map(tuple, np.argwhere(np.isfinite(metres)).tolist()), key=priority):
        if (start, end) not in served:
            chain = [end]
            while chain[0] != start:
                chain.insert(0, int(before[start, chain[0]]))
            if predecessor.get(start, start) not in chain:  # so that its line starts smoothly
                chain.insert(0, predecessor[start])
            while onward := [one for one in graph.successors[chain[-1]] if one not in chain]:
                chain.append(onward[0])
            served.update(combinations_with_replacement(chain, 2))
            chains.append(chain)
    linked = {link for chain in chains for link in pairwise(chain)}
    for one, successors in enumerate(graph.successors):  # the longer of two ways to the same end
        for after in successors:
            if (one, after) not in linked:
                head = next(c[: c.index(one) + 1] for c in chains if one in c)
                tail = next(c[c.index(after) :] for c in chains if after in c)
                if not set(head) & set(tail):
                    chains.append(head + tail)
                    linked |= set(pairwise(chains[-1]))
    return chains


def _driving_line(graph: LaneGraph, chain: list[int]) -> tuple[Array, Array]:
    """The points p that minimise  k·Σ |p[i−1] − 2·p[i] + p[i+1]|² + Σ w[i]·|p[i] − centre[i]|².

    w falls with the room that the lane has, and is raised where the line comes near a border.
    In a two-way lanelet, `centre` is that of its right half.
    """
    lanelets = [graph.lanelets[index] for index in chain]
    left, right, middle = (
        shapely.LineString(np.concatenate([getattr(one, name) for one in lanelets]))
        for name in ("left", "right", "centre")
    )
    s = np.linspace(0, middle.length, max(round(middle.length), 2) + 1)
    centre, borders = points_along(middle, s), shapely.union(left, right)
    ends = np.cumsum(graph.lengths[chain])[:-1]
    is_shared = np.array([not one.rules.one_way for one in lanelets])[np.searchsorted(ends, s)]
    on_right = points_along(right, shapely.line_locate_point(right, shapely.points(centre)))
    centre[is_shared] = (centre + on_right)[is_shared] / 2
    half_width = shapely.distance(borders, shapely.points(centre))
    weights = np.maximum(half_width - _CLEARANCE_M, _LEAST_ROOM_M) ** -2.0
    area = shapely.union_all(shapely.buffer(graph.areas[chain], _CLEARANCE_M / 2))
    bends = sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], (len(s) - 2, len(s)))
    for _ in range(_MOST_ROUNDS):
        system = (_STIFFNESS * bends.T @ bends + sparse.diags(weights)).tocsc()
        line = centre[0] + spsolve(system, weights[:, None] * (centre - centre[0]))
        clearance = shapely.distance(borders, shapely.points(line))
        too_near = clearance < np.minimum(_CLEARANCE_M, half_width / 2)
        too_near |= ~shapely.contains_xy(area, line)
        if not too_near[1:-1].any():
            break
        weights[too_near] *= 2.0
    return line, s
