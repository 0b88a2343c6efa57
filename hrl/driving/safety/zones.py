"""Conflict zones: the stretches of the ego's path on which it could touch another vehicle.

Both paths are cut into cells of 0.5 m. A zone is a run of the ego's cells in each of which its box,
enlarged by a margin, touches the other's box in some cell of the other's path. So a crossing, a
merge and a shared lane are all zones. Zones depend on paths and sizes alone, so a `ZoneTable`
keeps those that have been found.
"""

import math
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, Pose, boxes_overlap, to_frame
from hrl.driving.kinematics.motion import waypoint_ahead
from hrl.driving.kinematics.traffic import PARKED_PATH_M, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

CELL_M = 2 * WAYPOINT_SPACING
_OVERSHOOT_M = 10.0  # the ego's last tick may take it so far beyond the end of its path
_UNKNOWN_PATH_M = 1000.0  # so far an ego without a path is taken to go straight on
_LANE_M, _LANE_COS = 1.7, math.cos(math.radians(27.0))
_PAIRS, _ROWS, _MOST_CELLS = 2**17, 2**22, 2**19

ZONE = np.dtype([("first_cell", "i4"), ("cells", "i4"), ("first_row", "i4")])
"""A zone: the ego's first cell in it, how many it has, and where they start in `ZoneTable.rows`."""

_ROW = np.dtype([("entry", "f4"), ("exit", "f4"), ("sure_exit", "f4"), ("in_lane", "i4")])
_PAIR = np.dtype([("key", "f8", 8), ("age", "i8"), ("first_zone", "i4"), ("last_zone", "i4")])
_FILL = np.dtype([("age", "i8"), ("pairs", "i8"), ("zones", "i8"), ("rows", "i8")])

Zone: TypeAlias = Any  # one record of dtype ZONE, inside a kernel


class ZoneTable(NamedTuple):
    """The zones of pairs of paths of one table of waypoints. Each thread needs its own.

    Attributes:
        margin: the m by which the ego's box is enlarged on every side.
        pairs: a hash table that says where in `zones` a pair's are.
        zones: records of dtype `ZONE`.
        rows: for each of the ego's cells in a zone, three arc lengths of the other's path, in m.
            Before `entry` the other is clear of this cell and the zone's later ones. From `exit`
            on it is clear of this cell and the earlier ones. Before `sure_exit` it is certainly
            not, even without the margin and the rounding to cells. `in_lane` says whether the
            ego is on the other's path there and heads its way, so that the other would follow it.
        fill: `(1,)` how often the table has been emptied, and how much of each array is in use.
    """

    margin: float
    pairs: Array
    zones: Array
    rows: Array
    fill: Array

    @classmethod
    def empty(cls, margin_m: float) -> "ZoneTable":
        """A table that takes up memory only as it fills, and at most 90 MB."""
        arrays = np.zeros(_PAIRS, _PAIR), np.empty(2 * _MOST_CELLS, ZONE), np.empty(_ROWS, _ROW)
        return cls(float(margin_m), *arrays, np.array([(1, 0, 0, 0)], _FILL))


class _LastTables(threading.local):
    def __init__(self) -> None:
        self.by_margin: dict[float, tuple[Array, ZoneTable]] = {}


_LAST = _LastTables()
_MOST_TABLES = 4


def table_for(waypoints: Array, margin_m: float) -> ZoneTable:
    """This thread's table. It is emptied whenever `waypoints` is another array than last time."""
    last, table = _LAST.by_margin.pop(margin_m, None) or (None, ZoneTable.empty(margin_m))
    if last is not waypoints:
        table.fill[0] = table.fill["age"][0] + 1, 0, 0, 0
    _LAST.by_margin[margin_m] = waypoints, table
    if len(_LAST.by_margin) > _MOST_TABLES:
        del _LAST.by_margin[next(iter(_LAST.by_margin))]
    return table


@kernel
def row_of(zone: Zone, s: float) -> int:
    """The ego's cell at `s` m, counted from the zone's first. It may lie before or beyond it."""
    return int(s / CELL_M) - zone.first_cell


@kernel
def path_cells(vehicle: Vehicle) -> int:
    """How many cells the path of a vehicle has."""
    return (vehicle.path_points + 1) // 2


@kernel
def _pose(waypoints: Array, vehicle: Vehicle, cell: float) -> Pose:
    """The pose at the start of a cell, or with half a cell more, at its middle."""
    return waypoint_ahead(waypoints, vehicle, cell * CELL_M - vehicle.s)


@kernel
def _cover(waypoints: Array, vehicle: Vehicle, cell: int, middle: Pose) -> tuple[float, float]:
    """The length and width of a box at `middle` that covers the vehicle anywhere in that cell."""
    along = across = turn = 0.0
    for end in range(2):
        x, y, cos, sin = _pose(waypoints, vehicle, cell + end)
        forward, left = to_frame(middle, x - middle[0], y - middle[1])
        cos, sin = to_frame(middle, cos, sin)
        along, across = max(along, abs(forward)), max(across, abs(left))
        turn = max(turn, abs(sin) if cos > 0.0 else 1.0)
    length, width = vehicle.length, vehicle.width
    return length + 2.0 * along + width * turn, width + 2.0 * across + length * turn


@kernel
def _touched_cells(
    waypoints: Array, ego: Vehicle, cell: int, other: Vehicle, cells: range, margin: float
) -> tuple[int, int, float]:
    """The first and the last of the other's `cells` that touch one of the ego's, or (0, −1).

    The third result is how many metres the ego may move on without touching any.
    """
    middle = _pose(waypoints, ego, cell + 0.5)
    length, width = _cover(waypoints, ego, cell, middle)
    length, width = length + 2.0 * margin, width + 2.0 * margin
    reach = math.sqrt(ego.length**2 + ego.width**2) / 2.0 + 1.5 * margin + 2.0 * CELL_M
    reach += math.sqrt(other.length**2 + other.width**2) / 2.0
    first, last, free, theirs = 0, -1, math.inf, cells.start
    while theirs < cells.stop:
        pose = _pose(waypoints, other, theirs + 0.5)
        # A third of the distance for each of the two leaves room for unevenly spaced waypoints.
        room = (math.sqrt((pose[0] - middle[0]) ** 2 + (pose[1] - middle[1]) ** 2) - reach) / 3.0
        free = min(free, room)
        if room > 0.0:
            theirs += 1 + int(room / CELL_M)
            continue
        other_length, other_width = _cover(waypoints, other, theirs, pose)
        if boxes_overlap(middle, length, width, pose, other_length, other_width):
            first, last = first if last >= 0 else theirs, theirs
        theirs += 1
    return first, last, free


@kernel
def _sure_exit(
    waypoints: Array, ego: Vehicle, cell: int, other: Vehicle, first: int, last: int
) -> float:
    """The start in m of the last of the other's cells at which the exact boxes overlap, or −∞."""
    pose = _pose(waypoints, ego, cell)
    for theirs in range(last, first - 1, -1):
        other_pose = _pose(waypoints, other, theirs)
        if boxes_overlap(pose, ego.length, ego.width, other_pose, other.length, other.width):
            return theirs * CELL_M
    return -math.inf


@kernel
def _in_lane(
    waypoints: Array, ego: Vehicle, cell: int, other: Vehicle, first: int, last: int
) -> bool:
    x, y, cos, sin = _pose(waypoints, ego, cell + 0.5)
    for theirs in range(first, last + 1):
        pose = _pose(waypoints, other, theirs + 0.5)
        is_near = (pose[0] - x) ** 2 + (pose[1] - y) ** 2 < _LANE_M**2
        if is_near and cos * pose[2] + sin * pose[3] > _LANE_COS:
            return True
    return False


@kernel
def _cells_ahead(vehicle: Vehicle, metres: float) -> range:
    """The cells of a vehicle without a path, which goes straight on for `metres`."""
    return range(int(vehicle.s / CELL_M), int((vehicle.s + metres) / CELL_M) + 1)


@kernel(inline=False)
def _add_zones(waypoints: Array, ego: Vehicle, other: Vehicle, table: ZoneTable) -> None:
    """Append the zones of a pair to the table."""
    end = max(ego.path_length, ego.path_points * WAYPOINT_SPACING) + _OVERSHOOT_M
    ours = range(int(min(end / CELL_M, _MOST_CELLS)))
    if ego.path_points == 0:
        ours = _cells_ahead(ego, _UNKNOWN_PATH_M)
    theirs, stays = range(path_cells(other)), other.path_length < PARKED_PATH_M
    if other.path_points == 0:
        apart = math.sqrt((ego.x - other.x) ** 2 + (ego.y - other.y) ** 2)
        sizes = ego.length + ego.width + other.length + other.width
        theirs = _cells_ahead(other, apart + len(ours) * CELL_M + sizes)
    fill, rows = table.fill[0], table.rows
    before, cell, inside = fill.zones, ours.start, False
    while cell < ours.stop:
        first, last, free = _touched_cells(waypoints, ego, cell, other, theirs, table.margin)
        if last >= 0:
            row = rows[fill.rows]
            row.entry, row.exit = first * CELL_M, (last + 1) * CELL_M
            if stays and last + 1 == theirs.stop:
                row.exit = math.inf
            row.sure_exit = _sure_exit(waypoints, ego, cell, other, first, last)
            row.in_lane = _in_lane(waypoints, ego, cell, other, first, last)
            if inside:
                row.exit = max(row.exit, rows[fill.rows - 1].exit)
                row.sure_exit = max(row.sure_exit, rows[fill.rows - 1].sure_exit)
                table.zones[fill.zones - 1].cells += 1
            else:
                zone = table.zones[fill.zones]
                zone.first_cell, zone.cells, zone.first_row = cell, 1, fill.rows
                fill.zones += 1
            fill.rows += 1
        inside = last >= 0
        cell += 1 + int(min(max(free, 0.0) / CELL_M, _MOST_CELLS))
    for zone in table.zones[before : fill.zones]:
        for at in range(zone.first_row + zone.cells - 2, zone.first_row - 1, -1):
            rows[at].entry = min(rows[at].entry, rows[at + 1].entry)


@kernel
def _key(vehicle: Vehicle) -> tuple[float, float, float, float]:
    return float(vehicle.path_start), vehicle.path_length, vehicle.length, vehicle.width


@kernel
def zones_of(waypoints: Array, ego: Vehicle, other: Vehicle, table: ZoneTable) -> slice:
    """The slice of `table.zones` that holds a pair's zones. It is valid until the next call."""
    fill = table.fill[0]
    if fill.pairs > _PAIRS // 2 or fill.rows > _ROWS - _MOST_CELLS or fill.zones > _MOST_CELLS:
        fill.age, fill.pairs, fill.zones, fill.rows = fill.age + 1, 0, 0, 0
    if ego.path_points == 0 or other.path_points == 0:  # a straight line changes with every tick
        first, rows = fill.zones, fill.rows
        _add_zones(waypoints, ego, other, table)
        last, fill.zones, fill.rows = fill.zones, first, rows
        return slice(first, last)
    key = _key(ego) + _key(other)
    place = ((ego.path_start * 40503 + other.path_start) * 2654435761 >> 9) % _PAIRS
    while table.pairs[place].age == fill.age:
        pair, is_same = table.pairs[place], True
        for index in range(len(key)):
            is_same &= pair.key[index] == key[index]
        if is_same:
            return slice(pair.first_zone, pair.last_zone)
        place = (place + 1) % _PAIRS
    pair = table.pairs[place]
    pair.age, pair.first_zone, fill.pairs = fill.age, fill.zones, fill.pairs + 1
    _add_zones(waypoints, ego, other, table)
    pair.last_zone = fill.zones
    for index in range(len(key)):
        pair.key[index] = key[index]
    return slice(pair.first_zone, pair.last_zone)
