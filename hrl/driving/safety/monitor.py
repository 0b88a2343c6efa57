"""`Monitor`, which watches whether the others keep a guarantee's assumptions towards each ego.

At every tick a pair is in order or not. It is in order while, in each of its zones, the ego can
yield, or the other was given room and has kept it. The assumption that explains a collision is the
one that was broken at the tick at which its pair last fell out of order. There is none if the
ego's own action at that tick was not verified, whatever the other did.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.motion import follows, move, pose_ahead
from hrl.driving.kinematics.traffic import (
    TICK_S,
    VEHICLE,
    SnapshotArrays,
    TrafficSnapshot,
    Vehicle,
)
from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.room import Motion, bounds_of, braking, can_yield, has_room, reacting
from hrl.driving.safety.zones import CELL_M, ZoneTable, path_cells, row_of, table_for, zones_of
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

ASSUMPTIONS = ("start", "entry", "path", "braking", "acceleration", "following", "giving_way")
_START, _ENTRY, _PATH, _BRAKING, _ACCELERATION, _FOLLOWING, _GIVING_WAY = range(len(ASSUMPTIONS))
# The state of a pair, from the best to the worst. It is that of its worst zone.
_APART, _EGO_CAN_YIELD, _HAS_ROOM_TO_REACT, _HAS_ROOM, _NO_ROOM = range(5)
_ROUNDING = 1e-4  # in m and m/s²
_PATH_PROBE_M = 20.0

_PAIR = np.dtype(
    [
        ("other", VEHICLE),  # as it was at the last tick
        ("ego", VEHICLE),  # likewise
        ("owes", "?"),  # whether the ego has committed, and gave it room
        ("in_order", "?"),
        ("cause", "i8"),  # the assumption by which it fell out of order, or −1
        ("since", "i8"),  # the tick at which it did
        ("met", "?"),  # whether the two have ever had a zone ahead
        ("broken", "i8"),  # a bit for each assumption that it has broken meanwhile
    ],
    align=True,
)


class Breach(NamedTuple):
    """An entry of `ASSUMPTIONS` that was broken, or None if none was, and the tick."""

    assumption: str | None
    tick: int


class _Watch(NamedTuple):
    assumed: Assumptions
    table: ZoneTable
    waypoints: Array
    tick: int


class Monitor:
    """Watches one episode in each of `rows` rows. They all start with the first `watch`.

    A vehicle must keep its path's place in the waypoints, as in a `DrivingBatch`, or have no path.

    Attributes:
        encounters: `(rows,)` how many other vehicles have shared a conflict zone with the ego.
        breaches: `(rows, assumptions)` how many of those have broken each assumption meanwhile.
    """

    def __init__(self, guarantee: Guarantee, rows: int) -> None:
        self._guarantee, self._tick = guarantee, 0
        self._pairs, self._counts = np.zeros((rows, 0), _PAIR), np.zeros(rows, np.int64)
        self.encounters = np.zeros(rows, np.int64)
        self.breaches = np.zeros((rows, len(ASSUMPTIONS)), np.int64)

    def watch(self, snapshot: TrafficSnapshot, rows: Array) -> None:
        """Take in the next tick of the `(rows,)` episodes that are still running."""
        if (lacking := snapshot.counts.max() - self._pairs.shape[1]) > 0:
            room = np.zeros((len(self._pairs), self._pairs.shape[1] + lacking), _PAIR)
            room[:, :-lacking], self._pairs = self._pairs, room
        table = table_for(snapshot.waypoints, self._guarantee.margin_m)
        watch = _Watch(Assumptions.of(self._guarantee), table, snapshot.waypoints, self._tick)
        state = self._pairs, self._counts, self.encounters, self.breaches
        _watch_all(snapshot.arrays, rows, watch, state, np.empty_like(self._pairs[0]))
        self._tick += 1

    def explain(self, row: int, track_id: int) -> Breach:
        """Why the ego of `row` and a vehicle that is present have fallen out of order."""
        pairs = self._pairs[row, : self._counts[row]]
        pair = pairs[pairs["other"]["track_id"] == track_id][0]
        is_explained = not pair["in_order"] and pair["cause"] >= 0
        return Breach(ASSUMPTIONS[pair["cause"]] if is_explained else None, int(pair["since"]))


@kernel
def _outlives_path(other: Vehicle) -> bool:
    return other.path_points > 0 and other.s > path_cells(other) * CELL_M


@kernel
def _state_of(ego: Vehicle, other: Vehicle, watch: _Watch) -> int:
    table, bounds, state = watch.table, bounds_of(other, watch.assumed), _APART
    backup, slowest = braking(ego, watch.assumed.ego_brake), braking(other, bounds.max_brake)
    for zone in table.zones[zones_of(watch.waypoints, ego, other, table, math.inf)]:
        if row_of(zone, ego.s) >= zone.cells:
            continue
        if _outlives_path(other):
            return _NO_ROOM
        if can_yield(table.rows, zone, backup, slowest, False):
            is_past = other.s >= table.rows[zone.first_row + zone.cells - 1].exit
            state = max(state, _APART if is_past else _EGO_CAN_YIELD)
        elif has_room(table.rows, zone, ego, reacting(other, bounds, 0)):
            state = max(state, _HAS_ROOM_TO_REACT)
        elif has_room(table.rows, zone, ego, braking(other, bounds.min_brake + _ROUNDING)):
            state = max(state, _HAS_ROOM)
        else:
            state = _NO_ROOM
    return state


@kernel
def _broken_alone(last: Vehicle, other: Vehicle, watch: _Watch) -> int:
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
def _was_verified(last_ego: Vehicle, ego: Vehicle, last: Vehicle, watch: _Watch) -> bool:
    """Whether the ego's last action was safe against all that the other might then have done."""
    table, bounds, brake = watch.table, bounds_of(last, watch.assumed), watch.assumed.ego_brake
    s, speed = move(last.s, last.speed, -bounds.max_brake)
    slowest = Motion(s, speed, 0.0, 0, bounds.max_brake)
    s, speed = move(last.s, last.speed, bounds.max_accel)
    fastest = Motion(s, speed, bounds.max_accel, bounds.reaction_ticks, bounds.min_brake)
    backup, before = braking(last_ego, brake), braking(last, bounds.max_brake)
    for zone in table.zones[zones_of(watch.waypoints, ego, last, table, math.inf)]:
        if (
            can_yield(table.rows, zone, backup, before, False)
            and not can_yield(table.rows, zone, braking(ego, brake), slowest, False)
            and not has_room(table.rows, zone, ego, fastest)
        ):
            return False
    return True


@kernel
def _update(pair: Any, ego: Vehicle, other: Vehicle, is_new: bool, watch: _Watch) -> int:
    """Move a pair on by a tick, and return a bit for each assumption that the other broke in it.

    The result is −1 if the two have no zone ahead.
    """
    state = _state_of(ego, other, watch)
    owed = pair.owes and not is_new
    pair.owes = state == _HAS_ROOM_TO_REACT or (owed and state == _HAS_ROOM)
    in_order = pair.owes or state <= _EGO_CAN_YIELD
    if is_new:
        broken = (not in_order) << (_ENTRY if watch.tick else _START)
    else:
        broken = _broken_alone(pair.other, other, watch)
        if owed and not in_order:
            broken |= 1 << (_FOLLOWING if follows(ego, other) else _GIVING_WAY)
    if is_new or pair.in_order:
        pair.cause, pair.since = -1, watch.tick
        for assumption in range(len(ASSUMPTIONS) - 1, -1, -1):
            pair.cause = assumption if broken >> assumption & 1 else pair.cause
        if not (is_new or in_order or _was_verified(pair.ego, ego, pair.other, watch)):
            pair.cause = -1
    pair.in_order = in_order
    return -1 if state == _APART else broken


@kernel
def _watch_all(
    snapshot: SnapshotArrays, rows: Array, watch: _Watch, state: tuple[Array, ...], last: Array
) -> None:
    vehicles, counts, _, scenes, slots = snapshot
    pairs, pair_counts, encounters, breaches = state
    for at, row in enumerate(rows):
        present, count = vehicles[scenes[at]][: counts[scenes[at]]], 0
        for known in range(pair_counts[row]):
            last[known] = pairs[row, known]
        for slot in range(len(present)):
            if slot == slots[at]:
                continue
            other, pair, is_new = present[slot], pairs[row, count], True
            pair.met, pair.broken = False, 0
            for known in range(pair_counts[row]):
                if last[known].other.track_id == other.track_id:
                    pairs[row, count], is_new = last[known], False
            broken = _update(pair, present[slots[at]], other, is_new, watch)
            if broken >= 0:
                encounters[row] += not pair.met
                for assumption in range(len(ASSUMPTIONS)):
                    breaches[row, assumption] += (broken & ~pair.broken) >> assumption & 1
                pair.met, pair.broken = True, pair.broken | broken
            pair.ego, pair.other, count = present[slots[at]], other, count + 1
        pair_counts[row] = count
