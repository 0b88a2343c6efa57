"""Conflict zones: the stretches of the ego's path on which it could touch another vehicle.

Both paths are cut into cells of 0.5 m. A touch is one of the ego's cells with a stretch of the
other's path on which the other's box overlaps the ego's, enlarged by a margin. A zone is a run of
touches, one for each cell, whose stretches join up. So a crossing, a merge and a shared lane are
all zones, and a path that comes back to the same cells makes another. Zones depend on paths and
sizes alone, so a `ZoneTable` keeps those that have been found.
"""

import math
import threading
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, Pose, boxes_overlap, to_frame
from hrl.driving.kinematics.motion import pose_of, waypoint_ahead
from hrl.driving.kinematics.traffic import PARKED_PATH_M, TICK_S, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

CELL_M = 2 * WAYPOINT_SPACING
_OVERSHOOT_M = 10.0  # the ego's last tick may take it so far beyond the end of its path
_UNKNOWN_PATH_M = 1000.0  # so far an ego without a path is taken to go straight on
_BLOCK = 16  # so many of the ego's cells share one search for the other's that are near
_STRETCH = 1.25  # waypoints may lie so many times further apart than they should
_BRIDGED_M = 5.0  # a zone spans a gap in the other's path of this, or of the other's length
LANE_M, LANE_COS = 1.7, math.cos(math.radians(27.0))
_PAIRS, _ROWS, _MOST_CELLS = 2**17, 2**22, 2**19

ZONE = np.dtype([("first_cell", "i4"), ("cells", "i4"), ("first_row", "i4")])
"""A zone: the ego's first cell in it, how many it has, and where they start in `ZoneTable.rows`."""

_ROW = np.dtype(
    [(name, "f4") for name in ("entry", "own_exit", "exit", "sure_exit")] + [("in_lane", "i4")]
)
_TOUCH = np.dtype(  # `next` is the zone's touch in the ego's next cell, or −1
    [(name, "i4") for name in ("cell", "first", "last", "next", "starts_zone", "in_lane")]
)
_PAIR = np.dtype([("key", "f8", 8), ("age", "i8"), ("first_zone", "i4"), ("last_zone", "i4")])
_FILL = np.dtype([("age", "i8"), ("pairs", "i8"), ("zones", "i8"), ("rows", "i8")])

Zone: TypeAlias = Any  # one record of dtype ZONE, inside a kernel


class ZoneTable(NamedTuple):
    """The zones of pairs of paths of one table of waypoints. Each thread needs its own.

    Attributes:
        margin: the m by which the ego's box is enlarged on every side.
        pairs: a hash table that says where in `zones` a pair's are.
        zones: records of dtype `ZONE`.
        rows: for each of the ego's cells in a zone, four arc lengths of the other's path, in m.
            Before `entry` the other has yet to reach this cell and the zone's later ones. From
            `own_exit` on it has passed this cell, and from `exit` on the earlier ones too. Before
            `sure_exit` it certainly has not passed them all, even without the margin and the
            rounding to cells. `in_lane` says whether the ego is on the other's path there and
            heads its way, so that the other would follow it.
        fill: `(1,)` how often the table has been emptied, and how much of each array is in use.
        boxes: `(cells, 6)` scratch space for poses with a length and a width.
        touches: scratch space for the touches of one pair.
    """

    margin: float
    pairs: Array
    zones: Array
    rows: Array
    fill: Array
    boxes: Array
    touches: Array

    @classmethod
    def empty(cls, margin_m: float) -> "ZoneTable":
        """A table that takes up memory only as it fills, and at most 110 MB."""
        arrays = np.zeros(_PAIRS, _PAIR), np.empty(2 * _MOST_CELLS, ZONE), np.empty(_ROWS, _ROW)
        scratch = np.empty((_MOST_CELLS, 6)), np.empty(_MOST_CELLS, _TOUCH)
        return cls(float(margin_m), *arrays, np.array([(1, 0, 0, 0)], _FILL), *scratch)

    @classmethod
    def unused(cls) -> "ZoneTable":
        """A table without room, for a kernel that takes one and does not use it."""
        pairs, zones, rows, fill = (np.empty(0, one) for one in (_PAIR, ZONE, _ROW, _FILL))
        return cls(0.0, pairs, zones, rows, fill, np.empty((0, 6)), np.empty(0, _TOUCH))


class _LastTables(threading.local):
    def __init__(self) -> None:
        self.tables: dict[tuple[int, float], tuple[Array, ZoneTable]] = {}  # the latest come last


_LAST = _LastTables()
_MOST_TABLES = 4


def table_for(waypoints: Array, margin_m: float) -> ZoneTable:
    """This thread's table for that very array. It takes over the room of the least recent one."""
    tables, key = _LAST.tables, (id(waypoints), margin_m)
    if key in tables:
        _, table = tables.pop(key)
    elif len(tables) < _MOST_TABLES:
        table = ZoneTable.empty(margin_m)
    else:
        table = tables.pop(next(iter(tables)))[1]._replace(margin=float(margin_m))
        table.fill[0] = table.fill["age"][0] + 1, 0, 0, 0
    tables[key] = waypoints, table  # while the array is held, no other can get its id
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
def _cover(waypoints: Array, vehicle: Vehicle, cell: int, margin: float, box: Array) -> None:
    """Fill in a box that covers the vehicle, and its margin, anywhere in a cell."""
    middle = _pose(waypoints, vehicle, cell + 0.5)
    along = across = turn = 0.0
    for end in range(2):
        x, y, cos, sin = _pose(waypoints, vehicle, cell + end)
        forward, left = to_frame(middle, x - middle[0], y - middle[1])
        cos, sin = to_frame(middle, cos, sin)
        along, across = max(along, abs(forward)), max(across, abs(left))
        turn = max(turn, abs(sin) if cos > 0.0 else 1.0)
    box[0], box[1], box[2], box[3] = middle
    box[4] = vehicle.length + 2.0 * (along + margin) + vehicle.width * turn
    box[5] = vehicle.width + 2.0 * (across + margin) + vehicle.length * turn


@kernel
def _overlap(a: Array, b: Array) -> bool:
    return boxes_overlap((a[0], a[1], a[2], a[3]), a[4], a[5], (b[0], b[1], b[2], b[3]), b[4], b[5])


@kernel
def _nearby_cells(
    waypoints: Array, ego: Vehicle, block: int, other: Vehicle, cells: range, margin: float
) -> range:
    """A part of the other's `cells` that holds all those near the ego's block of cells."""
    x, y, _, _ = _pose(waypoints, ego, block + _BLOCK / 2)
    reach = (math.hypot(ego.length, ego.width) + math.hypot(other.length, other.width)) / 2.0
    reach += 2.0 * margin + _STRETCH * CELL_M * (_BLOCK / 2 + 1)
    if other.path_points == 0:
        ahead, aside = to_frame(pose_of(other), x - other.x, y - other.y)
        half = math.sqrt(max(reach**2 - aside**2, 0.0))
        start = max(math.floor((other.s + ahead - half) / CELL_M), cells.start)
        return range(
            start, min(math.ceil((other.s + ahead + half) / CELL_M), cells.stop) if half else start
        )
    first, last, cell = 0, -1, cells.start
    while cell < cells.stop:
        pose = _pose(waypoints, other, cell + 0.5)
        room = math.sqrt((pose[0] - x) ** 2 + (pose[1] - y) ** 2) - reach
        if room <= 0.0:
            first, last = first if last >= 0 else cell, cell
        cell += 1 + int(max(room, 0.0) / (_STRETCH * CELL_M))
    return range(first, last + 1)


@kernel
def _touched_cells(ours: Array, theirs: Array) -> tuple[int, int]:
    """The first and the last of the boxes `theirs` that overlap the box `ours`, or last < first."""
    first, last = 0, len(theirs) - 1
    while first <= last and not _overlap(ours, theirs[first]):
        first += 1
    while first < last and not _overlap(ours, theirs[last]):
        last -= 1
    return first, last


@kernel
def _end_of_stretch(ours: Array, theirs: Array, first: int, final: int, gap: int) -> int:
    """The last of the boxes `theirs` up to `final` that overlap `ours` and join up with `first`."""
    last, probe = first, first + gap
    while last < probe < final:
        if _overlap(ours, theirs[probe]):
            last, probe = probe, probe + gap
        else:
            probe -= 1
    return final if probe >= final else last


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
def _in_lane(ours: Array, theirs: Array) -> bool:
    for turn in range(len(theirs)):
        box = theirs[(turn + len(theirs) // 2) % len(theirs)]  # the middle is the likeliest
        is_near = (box[0] - ours[0]) ** 2 + (box[1] - ours[1]) ** 2 < LANE_M**2
        if is_near and box[2] * ours[2] + box[3] * ours[3] > LANE_COS:
            return True
    return False


@kernel
def _cells_of(vehicle: Vehicle, path_m: float, straight_m: float) -> range:
    """The cells of the first `path_m` of a path. Without one, those of the next `straight_m`."""
    first = 0 if vehicle.path_points else int(vehicle.s / CELL_M)
    metres = path_m if vehicle.path_points else straight_m + CELL_M
    return range(first, first + math.ceil(min(metres / CELL_M, _MOST_CELLS - _BLOCK)))


@kernel
def _link(touches: Array, at: int, gap: int) -> None:
    """Let a touch carry on the first zone of the ego's previous cell that it meets, if any."""
    touch, start = touches[at], at
    while start and touches[start - 1].cell >= touch.cell - 1:
        start -= 1
    touch.next, touch.starts_zone = -1, True
    for before in touches[start:at]:
        meets = max(touch.first - before.last, before.first - touch.last) <= gap
        if meets and before.cell < touch.cell and before.next < 0:
            before.next, touch.starts_zone = at, False
            return


@kernel
def _find_touches(
    waypoints: Array, ego: Vehicle, other: Vehicle, table: ZoneTable, from_m: float, until_m: float
) -> int:
    """Fill in `table.touches` for the zones that `_add_zones` wants, and return their number."""
    end = max(ego.path_length, ego.path_points * WAYPOINT_SPACING) + _OVERSHOOT_M
    ours = _cells_of(ego, end, _UNKNOWN_PATH_M)
    apart = math.hypot(ego.x - other.x, ego.y - other.y)
    sizes = ego.length + ego.width + other.length + other.width
    theirs = _cells_of(other, path_cells(other) * CELL_M, apart + len(ours) * CELL_M + sizes)
    touches, box, count = table.touches, table.boxes[-1], 0
    gap = int(max(_BRIDGED_M, other.length) / CELL_M)  # in a bend only its corners may touch
    most = len(touches) // (len(ours) + _BLOCK)  # a cell's last touch takes in any further ones
    for block in range(max(ours.start, int(from_m / CELL_M)), ours.stop, _BLOCK):
        if block * CELL_M > until_m and (count == 0 or touches[count - 1].cell < block - 1):
            break
        near = _nearby_cells(waypoints, ego, block, other, theirs, table.margin)
        for cell in near:
            _cover(waypoints, other, cell, 0.0, table.boxes[cell - near.start])
        for cell in range(block, block + _BLOCK if len(near) else block):
            _cover(waypoints, ego, cell, table.margin, box)
            first, final = _touched_cells(box, table.boxes[: len(near)])
            full = count + most - 1
            while first <= final:
                last = final
                if count < full:
                    last = _end_of_stretch(box, table.boxes, first, final, gap)
                touch = touches[count]
                touch.cell, touch.first, touch.last = cell, first + near.start, last + near.start
                touch.in_lane = _in_lane(box, table.boxes[first : last + 1])
                _link(touches, count, gap)
                count, first = count + 1, last + 1
                while first < final and not _overlap(box, table.boxes[first]):
                    first += 1
    return count


@kernel(inline=False)
def _add_zones(
    waypoints: Array, ego: Vehicle, other: Vehicle, table: ZoneTable, from_m: float, until_m: float
) -> None:
    """Append a pair's zones from `from_m` of the ego's path on, if they start by `until_m`."""
    fill, rows = table.fill[0], table.rows
    for start in range(_find_touches(waypoints, ego, other, table, from_m, until_m)):
        if not table.touches[start].starts_zone:
            continue
        zone, at, exit_m, sure_m = table.zones[fill.zones], start, -math.inf, -math.inf
        zone.first_cell, zone.first_row = table.touches[start].cell, fill.rows
        while at >= 0:
            touch, row = table.touches[at], rows[fill.rows]
            cell, first, last = touch.cell, touch.first, touch.last
            stays = other.path_length < PARKED_PATH_M and last + 1 == path_cells(other)
            row.entry, row.own_exit = first * CELL_M, math.inf if stays else (last + 1) * CELL_M
            exit_m = max(exit_m, row.own_exit)
            sure_m = max(sure_m, _sure_exit(waypoints, ego, cell, other, first, last))
            row.exit, row.sure_exit, row.in_lane = exit_m, sure_m, touch.in_lane
            at, fill.rows = touch.next, fill.rows + 1
        zone.cells, fill.zones = fill.rows - zone.first_row, fill.zones + 1
        for at in range(fill.rows - 2, zone.first_row - 1, -1):
            rows[at].entry = min(rows[at].entry, rows[at + 1].entry)


@kernel
def _key(vehicle: Vehicle) -> tuple[float, float, float, float]:
    return float(vehicle.path_start), vehicle.path_length, vehicle.length, vehicle.width


@kernel
def zones_of(
    waypoints: Array, ego: Vehicle, other: Vehicle, table: ZoneTable, until_m: float
) -> slice:
    """The slice of `table.zones` that holds a pair's zones. It is valid until the next call.

    It may lack what lies behind the ego, and zones that start beyond `until_m` of the ego's path.
    """
    fill = table.fill[0]
    if fill.pairs > _PAIRS // 2 or fill.rows > _ROWS - _MOST_CELLS or fill.zones > _MOST_CELLS:
        fill.age, fill.pairs, fill.zones, fill.rows = fill.age + 1, 0, 0, 0
    if ego.path_points == 0 or other.path_points == 0:  # a straight line changes with every tick
        first, rows = fill.zones, fill.rows
        _add_zones(waypoints, ego, other, table, ego.s - ego.speed * TICK_S - CELL_M, until_m)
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
    _add_zones(waypoints, ego, other, table, 0.0, math.inf)
    pair.last_zone = fill.zones
    for index in range(len(key)):
        pair.key[index] = key[index]
    return slice(pair.first_zone, pair.last_zone)
