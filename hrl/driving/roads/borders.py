"""The geometry of a lanelet's two borders: which way they run, and the line between them."""

import math

import numpy as np

from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_RECEDED_M = 5.0  # a border that comes back after it has moved away by this much is a loop


@kernel
def _middle(line: Array, is_reversed: bool) -> tuple[float, float]:
    """A line's middle point by number, or the middle of its only segment."""
    if len(line) <= 2:
        return (line[0, 0] + line[-1, 0]) / 2, (line[0, 1] + line[-1, 1]) / 2
    index = (len(line) - is_reversed) // 2
    return line[index, 0], line[index, 1]


@kernel(inline=False)
def _side(line: Array, x: float, y: float) -> float:
    """Positive if a place lies to the left of a line's nearest part, and negative to the right."""
    least, side, is_at_corner = math.inf, 0.0, False
    for n in range(len(line) - 1):
        dx, dy = line[n + 1, 0] - line[n, 0], line[n + 1, 1] - line[n, 1]
        length = math.hypot(dx, dy)
        if length == 0:
            continue
        away_x, away_y = x - line[n, 0], y - line[n, 1]
        along, across = (away_x * dx + away_y * dy) / length, (away_y * dx - away_x * dy) / length
        if is_at_corner and along <= 0:  # both segments are as near, and their mean normal decides
            side += across
            is_at_corner = False
            continue
        distance = math.hypot(max(-along, along - length, 0.0), across)
        is_at_corner = (distance < least) & (along >= length)
        if distance < least:
            least, side = distance, across
    return side


@kernel(inline=False)
def run_backwards(left: Array, right: Array) -> tuple[bool, bool]:
    """Whether each of two `(points, 2)` borders is drawn against the direction of travel.

    As in Lanelet2, a border runs so that the other's middle lies on the proper side of it. A border
    of one point has no direction.
    """
    x, y = _middle(right, False)
    is_left_reversed = len(left) > 1 and _side(left, x, y) >= 0
    x, y = _middle(left, is_left_reversed)
    return is_left_reversed, len(right) > 1 and _side(right, x, y) <= 0


def centre_line(left: Array, right: Array) -> Array:
    """The midpoints of rungs between two `(points, 2)` borders that run one way, as in Lanelet2.

    Each rung keeps one end of the last, and moves the other to the nearest point that lies ahead.
    Around a border of one point, there is a rung to each point of the other.
    """
    if min(len(left), len(right)) == 1:
        return (left + right) / 2
    centre = np.empty((len(left) + len(right) - 1, 2))
    return centre[: _fill_centre(np.array(left, float), np.array(right, float), centre)]


@kernel
def _nearest_after(line: Array, index: int, x: float, y: float) -> tuple[int, float]:
    """Of a line's points after `index`, the nearest to a place, and its distance or infinity."""
    nearest, least = index, math.inf
    for n in range(index + 1, len(line)):
        distance = math.sqrt((line[n, 0] - x) ** 2 + (line[n, 1] - y) ** 2)
        if distance < least:
            nearest, least = n, distance
        elif distance > least + _RECEDED_M:
            break
    return nearest, least


@kernel(inline=False)
def _fill_centre(left: Array, right: Array, centre: Array) -> int:
    """Write the rungs' midpoints to the start of `centre`, and return their number."""
    i = j = 0
    for rung in range(len(centre)):
        centre[rung, 0] = (left[i, 0] + right[j, 0]) / 2
        centre[rung, 1] = (left[i, 1] + right[j, 1]) / 2
        if i == len(left) - 1 and j == len(right) - 1:
            return rung + 1
        on_left, left_m = _nearest_after(left, i, right[j, 0], right[j, 1])
        on_right, right_m = _nearest_after(right, j, left[i, 0], left[i, 1])
        i, j = (on_left, j) if left_m <= right_m else (i, on_right)
    return len(centre)
