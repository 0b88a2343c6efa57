"""`RoadMap`: the lines and lanelets of a road, as immutable arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from hrl.driving.roads.borders import run_backwards
from hrl.protocols import Array

MAX_COORDINATE_M = 1e8  # no real position lies farther from the origin
LEFT, RIGHT = 0, 1  # the columns of whatever has a value for each side
STOREY_M = 3.0  # of two things at one place whose heights differ by more, one passes over the other

Border = tuple[int, bool]  # the index of a line, and whether it runs against the traffic


def freeze_arrays(owner: object) -> None:
    """Replace the arrays of a frozen dataclass by read-only copies."""
    for name, value in vars(owner).items():
        if isinstance(value, np.ndarray):
            value = value.copy()
            value.flags.writeable = False
            object.__setattr__(owner, name, value)


class LaneletRules(NamedTuple):
    """The traffic rules of one lanelet of a map.

    Attributes:
        id: its id in the map's file.
        must_stop: whether it ends at a stop sign.
        stop_lines: the indices of the lines at which it may have to yield. The nearest applies.
        yields_to: the indices of the lanelets that have the right of way over it.
    """

    id: str
    is_for_cars: bool = True
    one_way: bool = True
    speed_limit_mps: float = 50 / 3.6
    must_stop: bool = False
    stop_lines: tuple[int, ...] = ()
    yields_to: tuple[int, ...] = ()


class Light(NamedTuple):
    """One traffic light of a map, or several that always show the same.

    Attributes:
        id: its id in the map's file. A light with several stop lines is one of these for each.
        lanelets: the indices of those that it controls. It applies to a vehicle that crosses its
            line on the way into, through or out of one of them.
        line: the index of its stop line.
    """

    id: str
    lanelets: tuple[int, ...]
    line: int


@dataclass(frozen=True, eq=False)
class RoadMap:
    """The lines of a road, in the coordinates of its recordings.

    A lanelet is a stretch of one lane between a left and a right border, as in Lanelet2
    (Poggenhans et al., 2018). The arrays are read-only copies.

    Attributes:
        points: `(points, 2)` m, the points of one line after another.
        offsets: `(lines + 1,)` where each line starts in `points`, and then the number of points.
        kinds: `(lines,)` Lanelet2's type of each line, such as `curbstone` or `stop_line`.
        lanelets: `(lanelets, 2)` the indices of each lanelet's left and right border. A border
            that the map splits into several lines is joined into one more line, after the others.
            So is the end of a lanelet, where it stands for a stop line that the map does not draw.
        utm_zone: the UTM zone of a georeferenced map, negative in the southern hemisphere.
        utm_origin: the easting and northing in m from which such a map's `points` count.
        crossings: `(lines, 2)` whether a car may cross each line to its left, and to its right.
            With `None` no lane change is allowed.
        rules: the traffic rules of each lanelet. With none, each is a one-way road in a town.
        lights: the traffic lights. A recording's `signals` say what they show.
        links: `(links, 2)` each lanelet with one that follows it. Where a map states these, all its
            borders run in the direction of travel. With `None`, a lanelet follows another if both
            its borders begin at the nodes where the other's end.
        beside: `(lanelets, 2)` the lanelet on the left and on the right that runs the same way, or
            −1. With `None`, those are neighbours that share a border.
        areas: `(areas,)` the indices of lines that enclose more road than the lanelets cover.
        heights: `(points,)` m, if they are known. They tell apart roads that pass over each other.
        nodes: `(points,)` a number that is equal for points that are one node of the map. With
            `None`, all points at one place are.
        utm_points: `(points, 2)` m in `utm_zone`, if a georeferenced map also states metres of its
            own, as Autoware's do. Then `points` are those.
    """

    points: Array
    offsets: Array
    kinds: Array
    lanelets: Array
    utm_zone: int | None = None
    utm_origin: tuple[float, float] = (0.0, 0.0)
    crossings: Array | None = None
    rules: tuple[LaneletRules, ...] = ()
    lights: tuple[Light, ...] = ()
    links: Array | None = None
    beside: Array | None = None
    areas: Array | None = None
    heights: Array | None = None
    nodes: Array | None = None
    utm_points: Array | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @classmethod
    def from_lines(
        cls, lines: list[Array], kinds: list[str], lanelets: list[tuple[int, int]]
    ) -> RoadMap:
        """Build a map from separate lines.

        Args:
            lines: one `(points, 2)` array in m for each line.
            kinds: Lanelet2's type of each line.
            lanelets: the indices in `lines` of each lanelet's left and right border.
        """
        offsets = np.cumsum([0, *map(len, lines)])
        borders = np.array(lanelets, np.int64).reshape(-1, 2)
        return cls(np.concatenate(lines), offsets, np.array(kinds), borders)

    def line(self, index: int) -> Array:
        """Get the points of one line.

        Args:
            index: the line's index.

        Returns:
            Its points, `(points, 2)` m.
        """
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def borders(self, lanelet: int) -> list[Border]:
        """Get a lanelet's borders. It runs the way in which its left border is on the left.

        Args:
            lanelet: the lanelet's index.

        Returns:
            The left and the right one: its line's index, and whether that runs against the traffic.
        """
        left, right = self.lanelets[lanelet].tolist()
        if self.links is not None:
            return [(left, False), (right, False)]
        is_reversed = run_backwards(self.line(left), self.line(right))
        return [(left, is_reversed[LEFT]), (right, is_reversed[RIGHT])]

    def outline(self, lanelet: int) -> Array:
        """Get a lanelet as a polygon, whichever way its borders run.

        Args:
            lanelet: the lanelet's index.

        Returns:
            Its corners, `(corners, 2)` m.
        """
        (left, is_left_reversed), (right, is_right_reversed) = self.borders(lanelet)
        step = -1 if is_left_reversed == is_right_reversed else 1
        return np.concatenate([self.line(left), self.line(right)[::step]])


def distances_to_map(road_map: RoadMap, positions: Array) -> Array:
    """`(positions,)` m from `(positions, 2)` m to the map's road or its nearest line."""
    # Each point is given twice, since Shapely refuses a line of one point or a polygon of two.
    line_of = np.arange(len(road_map.kinds)).repeat(2 * np.diff(road_map.offsets))
    lines = shapely.linestrings(road_map.points.repeat(2, axis=0), indices=line_of)
    rings = [road_map.outline(n) for n in range(len(road_map.lanelets))]
    rings += [road_map.line(n) for n in (() if road_map.areas is None else road_map.areas)]
    tree = shapely.STRtree([*lines, *(shapely.Polygon(one.repeat(2, axis=0)) for one in rings)])
    return tree.query_nearest(shapely.points(positions), return_distance=True, all_matches=False)[1]
