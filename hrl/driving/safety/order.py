"""Whether a conflict zone is in order, and who is to blame if it is not. `Monitor` keeps the state.

A zone is in order while the ego can yield, or the other was given room to react and has kept room.
One in which the ego cannot yield is a commitment, and has a record for as long as that lasts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import follows, move, pose_ahead
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.driving.safety.assumptions import Assumptions
from hrl.driving.safety.room import (
    bounds_of,
    braking,
    can_yield,
    has_room,
    holding,
    leads,
    reacting,
)
from hrl.driving.safety.zones import CELL_M, Zone, ZoneTable, path_cells, row_of, zones_of
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

ASSUMPTIONS = ("start", "entry", "path", "braking", "acceleration", "following", "giving_way")
_START, _ENTRY, _PATH, _BRAKING, _ACCELERATION, _FOLLOWING, _GIVING_WAY = range(len(ASSUMPTIONS))
_ROUNDING = 1e-4  # in m, m/s and m/s²
_PATH_PROBE_M = 20.0

COMMITMENT = np.dtype(
    [
        ("track_id", "i8"),  # of the other
        ("first_cell", "i8"),  # the ego's first cell in the zone
        ("end_cell", "i8"),  # and its first beyond it
        ("last_exit", "f8"),  # where the other has passed the zone's last cell, in m
        ("cause", "i8"),  # the assumption by which the zone fell out of order, or −1
        ("since", "i8"),  # the tick at which it did
        ("owes", "?"),  # whether it is in order
        ("unverified", "?"),  # whether the ego has broken its rule in it
        ("touches", "?"),  # whether the two may be touching in it now
    ],
    align=True,
)


class Watch(NamedTuple):
    """What is the same for all pairs at one tick."""

    assumed: Assumptions
    table: ZoneTable
    waypoints: Array
    tick: int


@kernel
def _outlives_path(other: Vehicle) -> bool:
    return other.path_points > 0 and other.s > path_cells(other) * CELL_M


@kernel
def _broken_alone(last: Vehicle, other: Vehicle, watch: Watch) -> int:
    """A bit for each assumption that the last tick broke, of those that concern no ego."""
    bounds, accel = bounds_of(other, watch.assumed), (other.speed - last.speed) / TICK_S
    broken = (accel > bounds.max_accel + _ROUNDING) << _ACCELERATION
    broken |= (accel < -bounds.max_brake - _ROUNDING) << _BRAKING
    moved, has_left = TICK_S * (last.speed + other.speed) / 2.0, _outlives_path(other)
    for ahead in 0.0, _PATH_PROBE_M:
        shown = pose_ahead(watch.waypoints, last, moved + ahead)
        now = pose_ahead(watch.waypoints, other, ahead)
        has_left |= math.hypot(now[0] - shown[0], now[1] - shown[1]) > _ROUNDING
    return broken | has_left << _PATH


@kernel
def _is_of(record: Any, zone: Zone, ego: Vehicle, other: Vehicle, rows: Array) -> bool:
    """Whether a record is of this zone. Without a path, zones shift from one tick to the next."""
    end = zone.first_cell + zone.cells
    if record.track_id != other.track_id:
        return False
    if ego.path_points and other.path_points:
        last_exit = rows[zone.first_row + zone.cells - 1].own_exit
        return record.end_cell == end and record.last_exit == last_exit
    return record.first_cell < end and zone.first_cell < record.end_cell


@kernel
def _was_verified(zone: Zone, last_ego: Vehicle, ego: Vehicle, last: Vehicle, watch: Watch) -> bool:
    """Whether the ego's last action kept the guarantee's rule in a zone, whatever the other did."""
    rows, bounds, brake = watch.table.rows, bounds_of(last, watch.assumed), watch.assumed.ego_brake
    if ego.speed <= move(last_ego.s, last_ego.speed, -brake)[1] + _ROUNDING:
        return True
    backup, before = braking(last_ego, brake), braking(last, bounds.max_brake)
    if not (
        leads(rows, zone, last_ego, last)
        or can_yield(rows, zone, backup, before, False)
        or can_yield(rows, zone, backup, before, True)
    ):
        return True
    s, speed = move(last.s, last.speed, -bounds.max_brake)
    if can_yield(rows, zone, braking(ego, brake), holding(s, speed, 0.0, 0, before.brake), False):
        return True
    s, speed = move(last.s, last.speed, bounds.max_accel)
    fastest = holding(s, speed, bounds.max_accel, bounds.reaction_ticks, bounds.min_brake)
    return has_room(rows, zone, ego, fastest)


@kernel
def mark_unverified(last: Any, ego: Vehicle, records: Array, watch: Watch) -> None:
    """Mark those of a pair's `records` in which the ego has just broken its rule.

    `last` has the fields `ego` and `other`, as they were a tick ago.
    """
    table = watch.table
    for zone in table.zones[zones_of(watch.waypoints, last.ego, last.other, table, math.inf)]:
        for record in records:
            if _is_of(record, zone, ego, last.other, table.rows):
                record.unverified |= not _was_verified(zone, last.ego, ego, last.other, watch)


@kernel
def _judge(
    record: Any, zone: Zone, ego: Vehicle, other: Vehicle, broken: int, known: Array, watch: Watch
) -> int:
    """Fill in a commitment's record, and return the bit of the duty if that was just broken.

    `broken` has the bits that may explain it otherwise, and `known` the last tick's records.
    """
    rows, bounds = watch.table.rows, bounds_of(other, watch.assumed)
    owed, was_in_order, record.unverified = False, True, False
    record.cause, record.since = -1, watch.tick
    for last in known:
        if _is_of(last, zone, ego, other, rows):
            owed, record.unverified = owed or last.owes, record.unverified or last.unverified
            if not last.owes:
                was_in_order, record.cause, record.since = False, last.cause, last.since
    record.owes = not _outlives_path(other) and (
        has_room(rows, zone, ego, reacting(other, bounds, 0))
        or (owed and has_room(rows, zone, ego, braking(other, bounds.min_brake + _ROUNDING)))
    )
    record.track_id, record.first_cell = other.track_id, zone.first_cell
    record.end_cell = zone.first_cell + zone.cells
    record.last_exit = rows[zone.first_row + zone.cells - 1].own_exit
    at = row_of(zone, ego.s)
    row = rows[zone.first_row + max(at, 0)]
    record.touches = at >= 0 and (row.entry <= other.s <= row.own_exit or _outlives_path(other))
    if record.owes:
        record.cause = -1
        return 0
    duty = owed << (_FOLLOWING if follows(ego, other) else _GIVING_WAY)
    if was_in_order:
        causes = duty | broken & 1 << _PATH if owed else broken  # one who owes may speed up
        for assumption in range(len(ASSUMPTIONS) - 1, -1, -1):
            record.cause = assumption if causes >> assumption & 1 else record.cause
    return duty


@kernel
def judge_pair(
    last: Vehicle,
    ego: Vehicle,
    other: Vehicle,
    is_new: bool,
    records: tuple[Array, Array],
    watch: Watch,
) -> tuple[int, int]:
    """Move a pair's zones on by a tick.

    Args:
        last: the other as it was a tick ago, unless it `is_new`.
        ego: the ego.
        other: the other.
        is_new: whether the other has just appeared.
        records: the ego's commitments of a tick ago, and room for this pair's present ones.
        watch: the rest.

    Returns:
        The number of the pair's commitments, or −1 if there is no room for them. Then a bit for
        each assumption that the other has just broken, or −1 if the two have no zone ahead.
    """
    (known, fresh), table, count, meets = records, watch.table, 0, False
    backup = braking(ego, watch.assumed.ego_brake)
    slowest = braking(other, bounds_of(other, watch.assumed).max_brake)
    arrival = 1 << (_ENTRY if watch.tick else _START)
    alone = broken = 0 if is_new else _broken_alone(last, other, watch)
    for zone in table.zones[zones_of(watch.waypoints, ego, other, table, math.inf)]:
        if row_of(zone, ego.s) >= zone.cells:
            continue
        if not _outlives_path(other) and can_yield(table.rows, zone, backup, slowest, False):
            meets |= other.s < table.rows[zone.first_row + zone.cells - 1].exit
            continue
        if count == len(fresh):
            return -1, -1
        broken |= _judge(fresh[count], zone, ego, other, arrival if is_new else alone, known, watch)
        broken |= arrival if is_new and not fresh[count].owes else 0
        count, meets = count + 1, True
    return count, broken if meets else -1
