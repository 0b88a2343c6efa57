"""Plane geometry for driving: paths, poses, and tests of whether two vehicles overlap.

A pose is `(x, y, cos, sin)`: a position in metres, and the cosine and sine of a heading.
`waypoints` is a `(points, 4)` table of poses. A path is `points` consecutive rows of it from row
`start` on, one every `WAYPOINT_SPACING` metres of arc length.
"""

import math
from typing import TypeAlias

import numpy as np

from hrl.protocols import Array
from hrl.runtime.compiling import kernel

WAYPOINT_SPACING = 0.25  # m
_ARCTANGENT = (
    *(0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400, 0.1065626393),
    *(-0.1420889944, 0.1999355085, -0.3333314528, 1.0),
)

Pose: TypeAlias = tuple[float, float, float, float]


def arc_length(x: Array, y: Array) -> Array:
    """The distance in m along a polyline to each of its points, `(points,)`."""
    return np.concatenate([[0.0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])


def resample_path(x: Array, y: Array, heading: Array) -> Array:
    """The `(points, 4)` waypoints of a polyline that has a heading in radians at each point."""
    s = arc_length(x, y)
    grid = np.arange(math.ceil(s[-1] / WAYPOINT_SPACING) + 1) * WAYPOINT_SPACING
    angle = np.interp(grid, s, np.unwrap(heading))
    cos, sin = np.cos(angle), np.sin(angle)
    beyond = np.maximum(grid - s[-1], 0.0)
    return np.column_stack(
        [np.interp(grid, s, x) + beyond * cos, np.interp(grid, s, y) + beyond * sin, cos, sin]
    )


@kernel
def _row(waypoints: Array, number: int) -> Pose:
    row = np.uint64(number)  # unsigned, so that no wrap-around is checked
    return waypoints[row, 0], waypoints[row, 1], waypoints[row, 2], waypoints[row, 3]


@kernel
def waypoint(waypoints: Array, start: int, points: int, index: int) -> Pose:
    """The pose of point number `index` ≥ 0 of a path. A path goes straight on past its end."""
    if index < points:
        return _row(waypoints, start + index)
    x, y, cos, sin = _row(waypoints, start + points - 1)
    beyond = (index - points + 1) * WAYPOINT_SPACING
    return x + beyond * cos, y + beyond * sin, cos, sin


@kernel
def pose_at(waypoints: Array, start: int, points: int, s: float) -> Pose:
    """The pose at arc length `s` ≥ 0 m of a path, interpolated between two waypoints."""
    index = int(s / WAYPOINT_SPACING)
    share = s / WAYPOINT_SPACING - index
    if index + 1 < points:
        a, b = _row(waypoints, start + index), _row(waypoints, start + index + 1)
    else:
        a = waypoint(waypoints, start, points, index)
        b = waypoint(waypoints, start, points, index + 1)
    cos, sin = a[2] + share * (b[2] - a[2]), a[3] + share * (b[3] - a[3])
    scale = 1.0 / max(math.sqrt(cos * cos + sin * sin), 1e-12)
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), cos * scale, sin * scale


@kernel
def to_frame(pose: Pose, dx: float, dy: float) -> tuple[float, float]:
    """Rotate the vector `(dx, dy)` from the world's axes to those of `pose`: (forward, left)."""
    return dx * pose[2] + dy * pose[3], dy * pose[2] - dx * pose[3]


@kernel
def angle_of(x: float, y: float) -> float:
    """atan2(y, x) within 2·10⁻⁸, which is finer than a float32 feature, in a quarter of the time.

    The polynomial is formula 4.4.49 of Abramowitz and Stegun (1964).
    """
    tangent, series = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-300), 0.0
    for coefficient in _ARCTANGENT:
        series = series * tangent**2 + coefficient
    angle = math.pi / 2 - series * tangent if abs(y) > abs(x) else series * tangent
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)


@kernel
def boxes_overlap(
    a: Pose, a_length: float, a_width: float, b: Pose, b_length: float, b_width: float
) -> bool:
    """Whether two rectangles, centred on their poses, overlap. Sizes are in m.

    This is the separating-axis test (Gottschalk, Lin and Manocha, 1996). Two rectangles are apart
    if and only if their projections are apart on one of their four axes. With d the vector between
    the centres and θ the angle between the headings, the forward axis u of `a` separates them if

        2·|d·u| ≥ a_length + b_length·|cos θ| + b_width·|sin θ|

    and likewise for the other three axes. Rectangles that only touch do not overlap.
    """
    dx, dy = 2.0 * (b[0] - a[0]), 2.0 * (b[1] - a[1])
    cos, sin = to_frame(a, b[2], b[3])
    cos, sin = abs(cos), abs(sin)
    forward, left = to_frame(a, dx, dy)
    if abs(forward) >= a_length + b_length * cos + b_width * sin:
        return False
    if abs(left) >= a_width + b_length * sin + b_width * cos:
        return False
    forward, left = to_frame(b, dx, dy)
    if abs(forward) >= b_length + a_length * cos + a_width * sin:
        return False
    return abs(left) < b_width + a_length * sin + a_width * cos


@kernel
def covering_radius(length: float, width: float, circles: int) -> float:
    """The least radius in m at which n = `circles` circles in a row cover a rectangle.

    Each covers an nth of the length, so r = ½·√((length / n)² + width²).
    """
    return 0.5 * math.sqrt((length / circles) ** 2 + width * width)


@kernel
def circles_overlap(
    a: Pose, a_length: float, a_width: float, b: Pose, b_length: float, b_width: float, circles: int
) -> bool:
    """Whether two rectangles overlap when each is covered by a row of `circles` circles."""
    reach = covering_radius(a_length, a_width, circles)
    reach += covering_radius(b_length, b_width, circles)
    for i in range(circles):
        along_a = a_length * ((i + 0.5) / circles - 0.5)
        for j in range(circles):
            along_b = b_length * ((j + 0.5) / circles - 0.5)
            dx = b[0] + along_b * b[2] - a[0] - along_a * a[2]
            dy = b[1] + along_b * b[3] - a[1] - along_a * a[3]
            if dx * dx + dy * dy < reach * reach:
                return True
    return False
