"""Conflict zones between a plan's curve and the lanes that the other vehicles could take.

A zone is a run of the curve's points at which the ego could touch a vehicle on one of its ways. A
way is a few straight pieces, and for each piece the separating axes give the exact stretch on which
the two would overlap. A vehicle may stray to the side of its way, the more so the farther it has
driven, so each point also has the chance that the vehicle's track reaches the ego at all.
"""

import math
from typing import Any

import numpy as np

from hrl.driving.kinematics.geometry import Pose, to_frame
from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.navigation.controller import response_m
from hrl.driving.navigation.forecasts import STRAIGHT_ON
from hrl.driving.navigation.tables import RoadTables, lane_pose, station_at
from hrl.driving.safety.zones import LANE_COS, LANE_M
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from hrl.runtime.vectors import WIDTH, Numbers, load, store, where

MOST_PIECES = 16
WAY = np.dtype(
    [("slot", "i8"), ("pieces", "i8"), ("weight", "f8"), ("ends", "f8", (MOST_PIECES + 1, 5))]
)
"""Where a vehicle would drive if it took one lane, and the weight of a risk on it.

Each of `ends` is a position, the direction from there to the next, and the metres driven so far.
"""

ROW = np.dtype([(name, "f8") for name in ("entry", "exit", "so_far", "from_here", "in_lane")])
"""What holds at one point of a curve, for one way. Distances are along the way, in m.

Before `entry` the other is clear of this point and the zone's later ones, and from `exit` on of
this and the earlier ones. `so_far` is the chance that it passes through this or an earlier one, and
`from_here` through this or a later one. `in_lane` is 1 if it would follow the ego there.
"""

ZONE = np.dtype([(name, "i8") for name in ("first", "last", "way")])
"""A zone's first and last point, and the number of its way."""

SWEEP_ROWS = 8
"""Scratch space, by point: the curve's x, y, cosine and sine, and then the following.

Positions count from the ego's, so that float32 holds them well.
"""
_ENTRY, _EXIT, _SHARE, _IN_LANE = range(4, SWEEP_ROWS)

Box = tuple[float, float, float, float]

_PIECE_M = 3.0
_MOST_KEPT_OFFSET_M, _KEPT_SHARE = 2.0, 0.8  # of its offset, where a vehicle is expected to settle
_STRAY_M, _STRAY_PER_M, _MOST_STRAY_M = 0.3, 0.07, 1.6  # by how much it may leave its way
_CERTAIN_STRAYS = 1.6  # an ego that reaches so far into the widened track is touched for certain
LENGTH_MARGIN_M = 0.6


@kernel(inline=False)
def trace_way(roads: RoadTables, other: Vehicle, forecast: Any, metres: float, way: Any) -> None:
    """Fill in `metres` of a way. The vehicle joins the lane as our controller would."""
    ends, is_straight = way.ends, forecast.lane == STRAIGHT_ON
    way.pieces = min(math.ceil(metres / _PIECE_M), MOST_PIECES)
    step, response = metres / way.pieces, response_m(other.speed)
    s, offset, sin = float(forecast.s), float(forecast.offset), float(forecast.sin)
    settled = _KEPT_SHARE * min(max(offset, -_MOST_KEPT_OFFSET_M), _MOST_KEPT_OFFSET_M)
    away, slope = offset - settled, sin + (offset - settled) / response
    decay, faded = math.exp(-step / response), 1.0
    ends[0, 0], ends[0, 1], ends[0, 4] = other.x, other.y, 0.0
    for piece in range(way.pieces):
        driven = (piece + 1) * step
        if is_straight:
            x, y, cos, sin = pose_of(other)
            x, y = x + driven * cos, y + driven * sin
        else:
            s += step / max(1.0 - station_at(roads, forecast.lane, s).curvature * offset, 0.5)
            faded *= decay
            offset = settled + (away + slope * driven) * faded
            x, y, cos, sin = lane_pose(roads, forecast.lane, s)
            x, y = x - offset * sin, y + offset * cos
        dx, dy = x - ends[piece, 0], y - ends[piece, 1]
        length = max(math.sqrt(dx * dx + dy * dy), 1e-9)
        ends[piece, 2], ends[piece, 3] = dx / length, dy / length
        ends[piece + 1, 0], ends[piece + 1, 1], ends[piece + 1, 4] = x, y, ends[piece, 4] + length


@kernel
def _narrow(
    low: Numbers, high: Numbers, at: Numbers, rate: Numbers, reach: Numbers
) -> tuple[Numbers, Numbers]:
    """The part of [low, high] on which |at + rate·u| < reach."""
    per_rate = 1.0 / where(abs(rate) > 1e-12, rate, 1e-12)
    middle, half = -1.0 * at * per_rate, reach * abs(per_rate)
    return max(low, middle - half), min(high, middle + half)


@kernel
def touching_stretch(
    ego: Pose,
    size: tuple[float, float],
    start: Pose,
    other_size: tuple[float, float],
) -> tuple[Numbers, Numbers, Numbers]:
    """Between which metres a box that goes straight on from `start` overlaps the box at `ego`.

    The sizes are half lengths and half widths. The third result is how far the ego's box reaches
    into the other's track from the side. `ego` may hold vectors, and the results then do too.
    """
    cos, sin = to_frame(ego, start[2], start[3])
    c, s, (length, width) = abs(cos), abs(sin), other_size
    ahead, left = to_frame(start, ego[0] - start[0], ego[1] - start[1])
    depth = width + size[0] * s + size[1] * c - abs(left)
    reach = length + size[0] * c + size[1] * s
    x, y = to_frame(ego, start[0] - ego[0], start[1] - ego[1])
    low, high = _narrow(ahead - reach, ahead + reach, x, cos, size[0] + length * c + width * s)
    low, high = _narrow(low, high, y, sin, size[1] + length * s + width * c)
    return where(depth > 0.0, low, math.inf), high, depth


@kernel
def lay_out(curve: Array, ego: Vehicle, sweep: Array) -> Box:
    """Copy a curve into `sweep`. Return the least and the greatest x of its points, and then y."""
    left, right, low, high = math.inf, -math.inf, math.inf, -math.inf
    for point in range(-(-len(curve) // WIDTH) * WIDTH):
        pose = curve[min(point, len(curve) - 1)]
        x, y = pose[0], pose[1]
        sweep[0, point], sweep[1, point] = x - ego.x, y - ego.y
        sweep[2, point], sweep[3, point] = pose[2], pose[3]
        left, right, low, high = min(left, x), max(right, x), min(low, y), max(high, y)
    return left, right, low, high


@kernel
def _raise_to(row: Array, first: int, values: Numbers) -> None:
    store(row, first, max(load(row, first), values))


@kernel
def _touch_piece(
    sweep: Array, points: int, box: Box, ego: Vehicle, other: Vehicle, way: Any, piece: int
) -> None:
    """Widen what `sweep` says of the points that a piece of a way touches."""
    ends = way.ends
    start = ends[piece, 0], ends[piece, 1], ends[piece, 2], ends[piece, 3]
    before, length = ends[piece, 4], ends[piece + 1, 4] - ends[piece, 4]
    stray = min(_STRAY_M + _STRAY_PER_M * before, _MOST_STRAY_M)
    size = ego.length / 2.0, ego.width / 2.0
    theirs = other.length / 2.0 + LENGTH_MARGIN_M, other.width / 2.0 + stray
    reach = math.sqrt(size[0] ** 2 + size[1] ** 2)
    reach += math.sqrt((theirs[0] + length / 2.0) ** 2 + theirs[1] ** 2)
    x, y = start[0] + start[2] * length / 2.0, start[1] + start[3] * length / 2.0
    if max(box[0] - x, x - box[1], box[2] - y, y - box[3]) >= reach:
        return
    # A way goes straight on at both ends.
    first, last = 0.0 if piece else -math.inf, length if piece + 1 < way.pieces else math.inf
    per_stray = 1.0 / (_CERTAIN_STRAYS * stray)
    start = start[0] - ego.x, start[1] - ego.y, start[2], start[3]
    for at in range(0, points, WIDTH):
        pose = load(sweep[0], at), load(sweep[1], at), load(sweep[2], at), load(sweep[3], at)
        low, high, depth = touching_stretch(pose, size, start, theirs)
        touches = (low < high) & (low < length) & (high > 0.0)
        left = to_frame(start, pose[0] - start[0], pose[1] - start[1])[1]
        follows = (abs(left) < LANE_M) & (pose[2] * start[2] + pose[3] * start[3] > LANE_COS)
        entry = where(touches, before + max(low, first), math.inf)
        store(sweep[_ENTRY], at, min(load(sweep[_ENTRY], at), entry))
        _raise_to(sweep[_EXIT], at, where(touches, before + min(high, last), -math.inf))
        _raise_to(sweep[_SHARE], at, where(touches, depth * per_stray, 0.0))
        _raise_to(sweep[_IN_LANE], at, where(touches & follows, 1.0, 0.0))


@kernel(inline=False)
def find_zones(
    sweep: Array, box: Box, ego: Vehicle, other: Vehicle, way: Any, rows: Array, zones: Array
) -> int:
    """Fill in `rows`, `(points,)`, and the ends of the `zones` with a way. Count the zones.

    `sweep` and `box` are from `lay_out`.
    """
    for at in range(0, len(rows), WIDTH):
        store(sweep[_ENTRY], at, math.inf)
        store(sweep[_EXIT], at, -math.inf)
        store(sweep[_SHARE], at, 0.0)
        store(sweep[_IN_LANE], at, 0.0)
    for piece in range(way.pieces):
        _touch_piece(sweep, len(rows), box, ego, other, way, piece)
    count = 0
    for point, row in enumerate(rows):
        row.entry, row.exit = sweep[_ENTRY, point], sweep[_EXIT, point]
        row.in_lane, share = sweep[_IN_LANE, point], min(sweep[_SHARE, point], 1.0)
        row.so_far = row.from_here = share * share * (3.0 - 2.0 * share)
        if row.entry < math.inf:
            if count and zones[count - 1].last == point - 1:
                earlier = rows[point - 1]
                row.exit, row.so_far = max(row.exit, earlier.exit), max(row.so_far, earlier.so_far)
            else:
                zones[count].first, count = point, count + 1
            zones[count - 1].last = point
    for zone in zones[:count]:
        for point in range(zone.last - 1, zone.first - 1, -1):
            row, later = rows[point], rows[point + 1]
            row.entry, row.from_here = (
                min(row.entry, later.entry),
                max(row.from_here, later.from_here),
            )
    return count
