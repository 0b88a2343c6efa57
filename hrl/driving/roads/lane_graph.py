"""`LaneGraph`: a map's lanelets in their direction of travel, and how they are connected."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from hrl.driving.roads.lanelets import as_line, directed_lanelets, successors_of
from hrl.driving.roads.polylines import Polylines
from hrl.driving.roads.road_map import STOREY_M, RoadMap
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

_SEAM_M = 0.05  # a narrower gap between two lanelets is road
_SAMPLE_M = 0.25
_METRES_PER_RADIAN = 5.0  # what a difference in heading counts for when a pose is matched


class Projection(NamedTuple):
    """Where some poses are in the lanes. Each field is `(poses,)`.

    Attributes:
        lanelet: the index of each one's lanelet in the graph.
        along_m: the arc length of its nearest point on that lanelet's centre line.
        offset_m: its distance from there, positive to the left.
    """

    lanelet: Array
    along_m: Array
    offset_m: Array


class LaneGraph:
    """The lanelets of a map on which cars may drive. They are numbered anew, in the map's order.

    Args:
        road_map: the map.

    Attributes:
        lanelets: each with its `left` and `right` border, its `centre` line and its `rules`.
        lengths: `(lanelets,)` m, of the centre lines.
        centres: those lines, like the left and right `borders`, in the form that searches take.
        one_way: `(lanelets,)` whether it has no oncoming traffic.
        successors: for each lanelet, those that begin where it ends.
        neighbours: `(lanelets, 2)` the lanelet to the left and to the right that runs the same way,
            or −1.
        may_change: `(lanelets, 2)` whether the marking allows a change to that neighbour.
        yields_to: for each lanelet, those that have the right of way over it.
        lights: pairs of a lanelet, and the index of a light of the map that controls it.
        areas: `(lanelets,)` Shapely polygons.

    Raises:
        InputError: if the map has no lanelet for cars, or a speed limit that cannot be read.
    """

    def __init__(self, road_map: RoadMap) -> None:
        found = [
            one for n in range(len(road_map.lanelets)) for one in directed_lanelets(road_map, n)
        ]
        if not found:
            raise InputError("the map has no lanelets on which a car may drive")
        self.lanelets = [lanelet for lanelet, _ in found]
        left, right, self.centres = (
            Polylines.of([getattr(one, name) for one in self.lanelets])
            for name in ("left", "right", "centre")
        )
        self.lengths, self.borders, self._map = self.centres.lengths, (left, right), road_map
        self.one_way = np.array([one.rules.one_way for one in self.lanelets])

        by_border, copies = dict[tuple, int](), defaultdict(list)
        for number, (one, borders) in enumerate(found):
            by_border |= {(side, *border): number for side, border in enumerate(borders)}
            copies[one.index].append(number)
        self.successors = successors_of(road_map, found)
        self.lights = [
            (number, light)
            for light, (_, indices, line) in enumerate(road_map.lights)
            for index in indices
            for number in self._ending_nearest(copies[index], road_map.line(line))
        ]
        self.yields_to = [
            [n for index in one.rules.yields_to for n in copies[index]] for one in self.lanelets
        ]
        self.neighbours = np.full((len(found), 2), -1)
        self.may_change = np.zeros((len(found), 2), bool)
        for number, (one, borders) in enumerate(found):
            for side, (line, is_reversed) in enumerate(borders):
                self.neighbours[number, side] = by_border.get((1 - side, line, is_reversed), -1)
                if road_map.beside is not None:
                    self.neighbours[number, side] = [*copies[road_map.beside[one.index, side]], -1][
                        0
                    ]
                if self.neighbours[number, side] >= 0 and road_map.crossings is not None:
                    self.may_change[number, side] = road_map.crossings[line, side ^ is_reversed]

        outlines = Polylines.of([np.vstack([one.left, one.right[::-1]]) for one in self.lanelets])
        self.areas = _polygons(outlines)

    @cached_property
    def road(self) -> shapely.Geometry:
        """The union of the `areas`, and of any other road. Its boundary is the road's edges."""
        more = [
            self._map.line(line) for line in (() if self._map.areas is None else self._map.areas)
        ]
        areas = np.append(self.areas, _polygons(Polylines.of(more))) if more else self.areas
        widened = shapely.union_all(shapely.buffer(areas, _SEAM_M, join_style="mitre"))
        shapely.prepare(road := widened.buffer(-_SEAM_M, join_style="mitre"))
        return road

    def __len__(self) -> int:
        return len(self.lanelets)

    def outside_m(self, positions: Array) -> Array:
        """How far some positions lie outside the road.

        Args:
            positions: `(positions, 2)` m.

        Returns:
            `(positions,)` m, which is 0 on the road.
        """
        metres, is_off = np.zeros(len(positions)), ~shapely.contains_xy(self.road, positions)
        off = shapely.points(positions[is_off])
        metres[is_off] = self._edges.query_nearest(off, return_distance=True, all_matches=False)[1]
        return metres

    def near(self, positions: Array, reach_m: float, heights: Array | None = None) -> Array:
        """Find the lanelets that hold some positions, or nearly so.

        Args:
            positions: `(positions, 2)` m.
            reach_m: how far outside a lanelet a position may be.
            heights: `(positions,)` m. A lanelet that passes over or under one is then left out.

        Returns:
            `(2, pairs)` the index of a position and that of a lanelet, in ascending order.
        """
        pairs = self._area_tree.query(shapely.points(positions), "dwithin", reach_m)
        if heights is not None and self._map.heights is not None:
            indices = [self.lanelets[number].index for number in pairs[1]]
            lines, own = self._lines, self._map.lanelets[indices, 0]
            arc = lines.starts[own] + lines.nearest(own, positions[pairs[0]])[0]
            above = heights[pairs[0]] - np.interp(arc, lines.arc, self._map.heights)
            pairs = pairs[:, np.abs(above) <= STOREY_M]
        return pairs[:, np.lexsort(pairs[::-1])]

    def project(self, positions: Array, lanelets: Array) -> Projection:
        """Project each position onto the centre line of a given lanelet.

        Args:
            positions: `(positions, 2)` m.
            lanelets: `(positions,)` the index of a lanelet for each.
        """
        return Projection(lanelets, *self.centres.nearest(lanelets, positions))

    def locate(self, positions: Array, headings: Array) -> Projection:
        """Project each pose onto the nearest centre line that runs its way.

        Args:
            positions: `(poses, 2)` m.
            headings: `(poses,)` radians.
        """
        tree, lanelets = self._samples
        facing = _METRES_PER_RADIAN * np.column_stack([np.cos(headings), np.sin(headings)])
        return self.project(positions, lanelets[tree.query(np.hstack([positions, facing]))[1]])

    def directions(self, lanelets: Array, along_m: Array) -> Array:
        """The direction of travel at some points of the centre lines.

        Args:
            lanelets: `(points,)` the index of each point's lanelet.
            along_m: `(points,)` its arc length there.

        Returns:
            Unit vectors, `(points, 2)`.
        """
        step = self.centres.at(lanelets, along_m + 0.01) - self.centres.at(lanelets, along_m - 0.01)
        return step / np.hypot(*step.T)[:, None]

    @cached_property
    def light_lines(self) -> shapely.STRtree:
        """The stop line of each of `lights`."""
        lines = (self._map.line(self._map.lights[light].line) for _, light in self.lights)
        return shapely.STRtree(list(map(as_line, lines)))

    def _ending_nearest(self, numbers: list[int], line: Array) -> list[int]:
        """Of the two directions of a lanelet, only that one has a line which ends at it."""
        ends = {n: np.hypot(*(self.lanelets[n].centre[-1] - line.mean(axis=0))) for n in numbers}
        return sorted(numbers, key=ends.__getitem__)[:1]

    @cached_property
    def _area_tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.areas)

    @cached_property
    def _edges(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.linestrings(segments_of(self.road.boundary)))

    @cached_property
    def _lines(self) -> Polylines:
        return Polylines.divided(self._map.points.copy(), np.diff(self._map.offsets))

    @cached_property
    def _samples(self) -> tuple[KDTree, Array]:
        """Poses along all centre lines, and the lanelet of each."""
        counts = np.ceil(self.lengths / _SAMPLE_M).astype(np.int64)
        lanelets, s = (
            np.arange(len(self)).repeat(counts),
            index_ranges(0 * counts, counts) * _SAMPLE_M,
        )
        facing = _METRES_PER_RADIAN * self.directions(lanelets, s)
        return KDTree(np.hstack([self.centres.at(lanelets, s), facing])), lanelets


def segments_of(lines: shapely.Geometry) -> Array:
    """The straight pieces of some lines, `(pieces, 2 ends, 2)` m."""
    points, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    return np.stack([points[:-1], points[1:]], axis=1)[line[:-1] == line[1:]]


def _polygons(outlines: Polylines) -> Array:
    line_of = np.arange(len(outlines.offsets) - 1).repeat(np.diff(outlines.offsets))
    return shapely.make_valid(
        shapely.polygons(shapely.linearrings(outlines.points, indices=line_of))
    )
