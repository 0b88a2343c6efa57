"""Lanes: the ways through a map that need no lane change, each with a line to drive along.

A map's centre lines zigzag, and in a wide lane nobody follows them. A lane's driving line is its
centre line made smooth, the more so the more room the lane has. It comes from the map alone.
"""

from typing import NamedTuple

import numpy as np

from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.polylines import Polylines, offsets_of, smoothed
from hrl.driving.roads.road_map import RIGHT
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

_STIFFNESS = 2500.0  # of a driving line, against its pull towards the centre line
_CLEARANCE_M = 1.0  # that it keeps from the lane's borders, where the lane is wide enough
_LEAST_ROOM_M = 0.4
_MOST_ROUNDS = 12


class Lanes(NamedTuple):
    """Chains of lanelets, with a line of each kind for each.

    Attributes:
        lanelets: `(parts,)` the indices in the graph of one lane's lanelets after another's.
        offsets: `(lanes + 1,)` where each lane starts in `lanelets`.
        ends: `(parts,)` where each lanelet ends, on the scale `centres.arc`.
        centres: the centre lines.
        borders: the left ones, and the right ones.
        lines: the driving lines, whose points are about 1 m apart.
        sources: `(points,)` where on the scale `centres.arc` each of those points comes from.
    """

    lanelets: Array
    offsets: Array
    ends: Array
    centres: Polylines
    borders: tuple[Polylines, Polylines]
    lines: Polylines
    sources: Array

    @classmethod
    def along(cls, graph: LaneGraph, chains: list[list[int]]) -> "Lanes":
        lanelets, offsets = np.concatenate(chains), offsets_of(list(map(len, chains)))
        centres, ends = graph.centres.joined(lanelets, offsets)
        left, right = (side.joined(lanelets, offsets)[0] for side in graph.borders)
        counts = np.maximum(centres.lengths.round(), 2).astype(np.int64) + 1
        lane = np.arange(len(chains)).repeat(counts)
        s = index_ranges(0 * counts, counts) * (centres.lengths / (counts - 1))[lane]
        middle, sources = centres.at(lane, s), centres.starts[lane] + s
        lanes = cls(lanelets, offsets, ends, centres, (left, right), centres, sources)
        is_shared = ~graph.one_way[lanelets[lanes.part_at(lane, sources - 1e-6)]]
        own = lane[is_shared]  # in a two-way lanelet, the middle is that of its right half
        on_right = right.at(own, right.nearest(own, middle[is_shared])[0])
        middle[is_shared] = (middle[is_shared] + on_right) / 2
        return lanes._replace(lines=Polylines.divided(_smooth(graph, lanes, lane, middle), counts))

    def part_at(self, lane: Array, sources: Array) -> Array:
        """The index in `lanelets` at some places of the scale `centres.arc`, in these lanes."""
        found = np.searchsorted(self.ends, sources, "right")
        return found.clip(self.offsets[lane], self.offsets[lane + 1] - 1)


def _smooth(graph: LaneGraph, lanes: Lanes, lane: Array, middle: Array) -> Array:
    """The smooth lines. The pull towards `middle` falls with the room that the lane has.

    It is raised where the line comes near a border.
    """
    half_width = np.abs(_to_borders(lanes, lane, middle))
    weights = np.maximum(half_width - _CLEARANCE_M, _LEAST_ROOM_M) ** -2.0
    is_inner = (np.diff(lane, prepend=-1) == 0) & (np.diff(lane, append=-1) == 0)
    parts = np.arange(lane[-1] + 1).repeat(np.diff(lanes.offsets)) * len(graph) + lanes.lanelets
    line, rows = np.empty_like(middle), np.arange(len(lane))
    for _ in range(_MOST_ROUNDS):
        line[rows] = smoothed(middle[rows], weights[rows], lane[rows], _STIFFNESS)
        clearance = _to_borders(lanes, lane[rows], line[rows])
        is_near = np.abs(clearance) < np.minimum(_CLEARANCE_M, half_width[rows] / 2)
        beyond = rows[~is_near & (clearance < 0)]  # a border with a spike may only make it seem so
        point, lanelet = graph.near(line[beyond], _CLEARANCE_M / 2)
        is_own = np.isin(lane[beyond][point] * len(graph) + lanelet, parts)
        too_near = np.append(rows[is_near], np.delete(beyond, point[is_own]))
        weights[too_near] *= 2.0
        if not len(rows := rows[np.isin(lane[rows], lane[too_near[is_inner[too_near]]])]):
            break
    return line


def _to_borders(lanes: Lanes, lane: Array, points: Array) -> Array:
    """The m from each point to the nearer border of its lane; negative if it lies beyond that."""
    inside = np.array([-side.nearest(lane, points)[1] for side in lanes.borders])
    inside[RIGHT] *= -1
    return inside[np.abs(inside).argmin(axis=0), np.arange(len(lane))]
