"""`LaneGraph`: a map's lanelets in their direction of travel, and how they are connected."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from hrl.driving.roads.lanelets import directed_lanelets
from hrl.driving.roads.road_map import RoadMap
from hrl.errors import InputError
from hrl.protocols import Array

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
        successors: for each lanelet, those that begin where it ends.
        neighbours: `(lanelets, 2)` the lanelet to the left and to the right that runs the same way,
            or −1.
        may_change: `(lanelets, 2)` whether the marking allows a change to that neighbour.
        yields_to: for each lanelet, those that have the right of way over it.
        areas: `(lanelets,)` Shapely polygons.
        road: their union. Its boundary is the road's edges.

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
        self.lengths = shapely.length([shapely.LineString(one.centre) for one in self.lanelets])

        starting_at, by_border, copies = defaultdict(list), dict[tuple, int](), defaultdict(list)
        for number, (one, borders) in enumerate(found):
            starting_at[*one.left[0], *one.right[0]].append(number)
            by_border |= {(side, *border): number for side, border in enumerate(borders)}
            copies[one.index].append(number)
        self.successors = [starting_at[*one.left[-1], *one.right[-1]] for one in self.lanelets]
        if road_map.links is not None:
            self.successors = [[] for _ in found]
            for before, after in road_map.links.tolist():
                for number in copies[before]:
                    self.successors[number] += copies[after]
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

        outlines = [shapely.Polygon([*one.left, *one.right[::-1]]) for one in self.lanelets]
        self.areas = shapely.make_valid(outlines)
        lines = () if road_map.areas is None else road_map.areas
        more = [shapely.make_valid(shapely.Polygon(road_map.line(line))) for line in lines]
        widened = shapely.union_all(
            shapely.buffer([*self.areas, *more], _SEAM_M, join_style="mitre")
        )
        self.road = widened.buffer(-_SEAM_M, join_style="mitre")
        shapely.prepare(self.road)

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
        metres[is_off] = shapely.distance(self.road, shapely.points(positions[is_off]))
        return metres

    def project(self, positions: Array, lanelets: Array) -> Projection:
        """Project each position onto the centre line of a given lanelet.

        Args:
            positions: `(positions, 2)` m.
            lanelets: `(positions,)` the index of a lanelet for each.
        """
        lines = self._centres[lanelets]
        along = shapely.line_locate_point(lines, shapely.points(positions))
        away = positions - points_along(lines, along)
        ahead = self.directions(lanelets, along)
        side = np.sign(ahead[:, 0] * away[:, 1] - ahead[:, 1] * away[:, 0])
        return Projection(lanelets, along, side * np.hypot(*away.T))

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
        lines = self._centres[lanelets]
        step = points_along(lines, along_m + 0.01) - points_along(lines, along_m - 0.01)
        return step / np.hypot(*step.T)[:, None]

    @cached_property
    def _centres(self) -> Array:
        return np.array([shapely.LineString(one.centre) for one in self.lanelets])

    @cached_property
    def _samples(self) -> tuple[KDTree, Array]:
        """Poses along all centre lines, and the lanelet of each."""
        along = [np.arange(0, length, _SAMPLE_M) for length in self.lengths]
        lanelets, s = np.repeat(np.arange(len(self)), list(map(len, along))), np.concatenate(along)
        facing = _METRES_PER_RADIAN * self.directions(lanelets, s)
        return KDTree(np.hstack([points_along(self._centres[lanelets], s), facing])), lanelets


def points_along(lines: Array, along_m: Array) -> Array:
    """The `(points, 2)` m at these arc lengths of Shapely lines, and not beyond their ends."""
    return shapely.get_coordinates(shapely.line_interpolate_point(lines, np.maximum(along_m, 0)))
