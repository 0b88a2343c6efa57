"""`SurveyLines`: many lines with heights, worked on all at once, and a `RoadMap` made of such."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from hrl.driving.roads.road_map import MAX_COORDINATE_M, RoadMap
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

TOLERANCE_M = 0.04  # by which a simplified line may differ
_APART_M = 1.0  # between the stations of two lines
_TANGENT_M = 0.5  # to each side
_ALL_LINES_M = 2e6


class SurveyLines:
    """Lines whose places are named by *stations*: arc lengths in m that count on through all.

    Args:
        lines: `(points, 3)` m each, with at least one point.

    Attributes:
        stations: `(points,)` of the points of one line after another.
        offsets: `(lines + 1,)` where each line starts in `stations`, and then their number.
        begins: `(lines,)` the station of each line's first point, like `ends` of its last.
    """

    def __init__(self, lines: Sequence[Array]) -> None:
        self._columns = np.ascontiguousarray(checked(np.concatenate(lines)).T)
        self.offsets = np.cumsum([0, *map(len, lines)])
        steps = np.hypot(*np.diff(self._columns[:2]))
        steps[self.offsets[1:-1] - 1] = _APART_M
        self.stations = np.append(0.0, steps.cumsum())
        if self.stations[-1] > _ALL_LINES_M:
            raise InputError(f"its lines add up to more than {_ALL_LINES_M / 1e3:,.0f} km")
        self.begins = self.stations[self.offsets[:-1]]
        self.ends = self.stations[self.offsets[1:] - 1]

    def at(self, stations: Array) -> Array:
        """The `(stations, 3)` m at some stations."""
        return np.column_stack([np.interp(stations, self.stations, one) for one in self._columns])

    def to_left(self, stations: Array) -> Array:
        """`(stations, 3)` level unit vectors that point to the left of the lines."""
        line = np.searchsorted(self.begins, stations, "right") - 1
        ahead = self.at(np.minimum(stations + _TANGENT_M, self.ends[line]))
        dx, dy, _ = (ahead - self.at(np.maximum(stations - _TANGENT_M, self.begins[line]))).T
        return np.column_stack([-dy, dx, 0 * dx]) / np.maximum(np.hypot(dx, dy), 1e-9)[:, None]

    def nearest(self, line: int, point: Array) -> float:
        """The station on a line that is nearest to a point's x and y."""
        own = self._columns[:2, self.offsets[line] : self.offsets[line + 1]].T
        return self.begins[line] + shapely.LineString(own).project(shapely.Point(point))

    def corners(self) -> Array:
        """The stations without which a line would change by more than `TOLERANCE_M`."""
        counts = np.diff(self.offsets)
        line = np.arange(len(counts)).repeat(counts)
        kept = counts[line] > 1
        numbers = np.cumsum(counts > 1)[line[kept]] - 1
        # The stations ride along as the third coordinate, which Shapely keeps and ignores.
        lines = shapely.linestrings(*self._columns[:2, kept], self.stations[kept], indices=numbers)
        simple = shapely.simplify(lines, TOLERANCE_M, preserve_topology=False)
        return shapely.get_coordinates(simple, include_z=True)[:, 2]


def spaced(begins: Array, ends: Array, corners: Array, step_m: float) -> tuple[Array, Array]:
    """Stations for ascending stretches: their ends, the corners within, and more where needed.

    Returns:
        The stations, at most `step_m` apart, and `(stretches + 1,)` where each stretch's start.
    """
    inside = np.searchsorted(begins, corners, "right") - 1
    is_inside = (corners > begins[inside] + TOLERANCE_M) & (corners < ends[inside] - TOLERANCE_M)
    given = np.concatenate([begins, corners[is_inside], ends])
    owner = np.concatenate([np.arange(len(begins)), inside[is_inside], np.arange(len(ends))])
    order = np.lexsort((given, owner))
    given, owner = given[order], owner[order]
    gaps = np.append(np.diff(given) * (np.diff(owner) == 0), 0.0)
    parts = np.maximum(np.ceil(gaps / step_m), 1).astype(np.int64)
    stations = given.repeat(parts) + index_ranges(0 * parts, parts) * (gaps / parts).repeat(parts)
    return stations, np.searchsorted(owner.repeat(parts), np.arange(len(begins) + 1))


def divided(points: Array, offsets: Array) -> list[Array]:
    """The lines that start at `offsets` in `points`. The last offset is the end."""
    return list(map(points.__getitem__, map(slice, offsets[:-1].tolist(), offsets[1:].tolist())))


def checked(points: Array) -> Array:
    """Return `points`, or raise an `InputError` if one is no real position."""
    if not (np.abs(points) <= MAX_COORDINATE_M).all():
        raise InputError(f"its map has a point that is not within {MAX_COORDINATE_M:g} m")
    return points


def map_of(
    borders: Sequence[Array],
    border_kinds: Sequence[str],
    may_cross: Array,
    areas: Sequence[Array],
    others: Sequence[tuple[Array, str]],
    **more: Any,
) -> RoadMap:
    """A map in which each lanelet has borders of its own. All lines are `(points, 3)` m.

    Args:
        borders: the left and the right one of each lanelet, in the direction of travel.
        border_kinds: Lanelet2's type of each.
        may_cross: `(lanelets, 2)` whether a car may leave each to the left, and to the right.
        areas: rings around more road.
        others: more lines, each with its type. Their indices follow those of the borders.
        **more: the other attributes of `RoadMap`.
    """
    lines = [*borders, *(line for line, _ in others), *areas]
    kinds = [*border_kinds, *(kind for _, kind in others), *["virtual"] * len(areas)]
    points, lanelets = checked(np.concatenate(lines)), np.arange(len(borders)).reshape(-1, 2)
    crossings = np.zeros((len(lines), 2), bool)
    crossings[lanelets, [0, 1]] = may_cross
    return RoadMap(
        points[:, :2],
        np.cumsum([0, *map(len, lines)]),
        np.array(kinds),
        lanelets,
        crossings=crossings,
        areas=np.arange(len(lines) - len(areas), len(lines)),
        heights=points[:, 2],
        **more,
    )
