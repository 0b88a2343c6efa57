"""`Polylines`: many lines in one array, and searches on them that skip what is far away."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges
from hrl.runtime.compiling import kernel

_APART_M = 1.0  # of two lines on the common scale of arc lengths


class Polylines(NamedTuple):
    """Lines, one after another. A method's `which` holds the index of a line for each query.

    Attributes:
        points: `(points, 2)` m.
        arc: `(points,)` m. It rises through all lines, so that one search serves them all.
        offsets: `(lines + 1,)` where each line starts, and then the number of points.
    """

    points: Array
    arc: Array
    offsets: Array

    @classmethod
    def of(cls, lines: Sequence[Array]) -> "Polylines":
        return cls.divided(np.concatenate(lines, dtype=float), np.array(list(map(len, lines))))

    @classmethod
    def divided(cls, points: Array, counts: Array) -> "Polylines":
        """Lines of so many of the `points` each."""
        offsets, steps = offsets_of(counts), np.hypot(*np.diff(points, axis=0).T)
        steps[offsets[1:-1] - 1] = _APART_M
        return cls(np.ascontiguousarray(points), np.append(0.0, steps.cumsum()), offsets)

    @property
    def starts(self) -> Array:
        """`(lines,)` the `arc` at which each begins."""
        return self.arc[self.offsets[:-1]]

    @property
    def lengths(self) -> Array:
        """`(lines,)` m."""
        return self.arc[self.offsets[1:] - 1] - self.starts

    def line(self, index: int) -> Array:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def joined(self, parts: Array, offsets: Array) -> tuple["Polylines", Array]:
        """New lines, each of the `parts` from one of `offsets` on, and each part's last `arc`."""
        counts = np.diff(self.offsets)[parts]
        points, ends = self.points[index_ranges(self.offsets[parts], counts)], offsets_of(counts)
        lines = Polylines.divided(points, np.diff(ends[offsets]))
        return lines, lines.arc[ends[1:] - 1]

    def at(self, which: Array, along_m: Array) -> Array:
        """The `(queries, 2)` m at these arc lengths, and not beyond a line's ends."""
        first, last = self.arc[self.offsets[which]], self.arc[self.offsets[which + 1] - 1]
        _interpolate(self, which, (first + along_m).clip(first, last), found := _pairs(which))
        return found

    def nearest(self, which: Array, positions: Array) -> tuple[Array, Array]:
        """The arc length of each position's nearest point, and its m from there to the left."""
        _find_nearest(self, which, np.array(positions, float, order="C"), found := _pairs(which))
        return found[:, 0], found[:, 1]

    def across(self, which: Array, rays: Array, most_m: float) -> Array:
        """The m after which each ray, a pose, first meets its line, and at most `most_m`."""
        _cast_rays(self, which, rays, found := np.full(len(which), most_m))
        return found


def offsets_of(counts: Array | Sequence[int]) -> Array:
    """Where each of some consecutive groups starts, and then their total size."""
    return np.append(0, np.cumsum(counts, dtype=np.int64))


def smoothed(values: Array, weights: Array, line: Array, stiffness: float) -> Array:
    """Whittaker's smoother, on many lines at once. It gives the `(points, columns)` p that minimise

        stiffness·Σ |p[i−1] − 2·p[i] + p[i+1]|² + Σ weights[i]·|p[i] − values[i]|²

    `line` is the number of each point's line, in ascending order.
    """
    from scipy.linalg import solveh_banded  # only where it is needed

    bends = stiffness * ((np.diff(line, prepend=-1) == 0) & (np.diff(line, append=-1) == 0))
    before, after = np.roll(bends, 1), np.roll(bends, -1)
    bands = [before + 4 * bends + after + weights, -2 * (bends + after), after]
    origins = values[np.searchsorted(line, line)]
    return origins + solveh_banded(bands, weights[:, None] * (values - origins), lower=True)


def _pairs(which: Array) -> Array:
    return np.empty((len(which), 2))


@kernel
def last_up_to(values: Array, low: int, high: int, value: float) -> int:
    """The last index from `low` to `high` with at most `value`, or `low`. The values rise."""
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if values[middle] <= value else (low, middle - 1)
    return low


@kernel
def ray_meets(ray: Array, ax: float, ay: float, bx: float, by: float) -> float:
    """The m after which a ray, given as a pose, meets the piece from a to b; else infinity."""
    ax, ay, bx, by = ax - ray[0], ay - ray[1], bx - ray[0], by - ray[1]
    a_left, b_left = ay * ray[2] - ax * ray[3], by * ray[2] - bx * ray[3]
    share = a_left / (a_left - b_left)
    metres = (ax + share * (bx - ax)) * ray[2] + (ay + share * (by - ay)) * ray[3]
    return metres if 0.0 <= share <= 1.0 and metres > 0.0 else math.inf


@kernel(inline=False)
def _next_near(lines: Polylines, point: int, last: int, place: Array, reach: float) -> int:
    """The first piece from `point` on that may be within `reach` of a place, or `last`.

    A line cannot come nearer by more than the way along it.
    """
    while point < last:
        dx, dy = lines.points[point, 0] - place[0], lines.points[point, 1] - place[1]
        far_until = lines.arc[point] + math.sqrt(dx * dx + dy * dy) - reach - 1e-6
        if far_until <= lines.arc[point + 1]:
            break
        point = last_up_to(lines.arc, point, last, far_until)
    return point


@kernel
def _onto_piece(lines: Polylines, point: int, place: Array) -> tuple[float, float]:
    """The `arc` of a piece's nearest point, and the m to the left. A dot is infinitely far."""
    a, b = lines.points[point], lines.points[point + 1]
    dx, dy, x, y = b[0] - a[0], b[1] - a[1], place[0] - a[0], place[1] - a[1]
    share = min(max((x * dx + y * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    away = math.copysign(math.sqrt((x - share * dx) ** 2 + (y - share * dy) ** 2), dx * y - dy * x)
    arc = lines.arc[point] + share * (lines.arc[point + 1] - lines.arc[point])
    return (arc, away) if dx or dy else (arc, math.inf)


@kernel
def _find_nearest(lines: Polylines, which: Array, places: Array, found: Array) -> None:
    best = -1  # the last query's piece, which is often near this one's too
    for row, place in enumerate(places):
        first, last = lines.offsets[which[row]], lines.offsets[which[row] + 1] - 1
        start = lines.points[first]
        arc, least = lines.arc[first], math.hypot(place[0] - start[0], place[1] - start[1])
        reach, has_piece = least, False
        if first <= best < last:
            reach = min(abs(_onto_piece(lines, best, place)[1]), reach)
        point = _next_near(lines, first, last, place, reach)
        while point < last:
            there, away = _onto_piece(lines, point, place)
            if abs(away) < (abs(least) if has_piece else math.inf):
                arc, least, best, has_piece = there, away, point, True
                reach = min(reach, abs(away))
            point = _next_near(lines, point + 1, last, place, reach)
        found[row, 0], found[row, 1] = arc - lines.arc[first], least


@kernel
def _cast_rays(lines: Polylines, which: Array, rays: Array, found: Array) -> None:
    for row, ray in enumerate(rays):
        last = lines.offsets[which[row] + 1] - 1
        point = _next_near(lines, lines.offsets[which[row]], last, ray, found[row])
        while point < last:
            a, b = lines.points[point], lines.points[point + 1]
            found[row] = min(found[row], ray_meets(ray, a[0], a[1], b[0], b[1]))
            point = _next_near(lines, point + 1, last, ray, found[row])


@kernel
def _interpolate(lines: Polylines, which: Array, arcs: Array, found: Array) -> None:
    for row, arc in enumerate(arcs):
        last = lines.offsets[which[row] + 1] - 1
        point = last_up_to(lines.arc, lines.offsets[which[row]], last, arc)
        after = min(point + 1, last)
        share = (arc - lines.arc[point]) / max(lines.arc[after] - lines.arc[point], 1e-12)
        for axis in range(2):
            start = lines.points[point, axis]
            found[row, axis] = start + share * (lines.points[after, axis] - start)
