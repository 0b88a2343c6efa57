"""`Monitor`, which watches whether the others keep a guarantee's assumptions towards each ego.

The assumption that excuses a collision is the one that the other broke at the tick at which the
zone of that collision last fell out of order. Nothing excuses it if the ego has broken its own rule
in that zone since it last could yield there, or if the other is a controlled vehicle too.
"""

from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import VEHICLE, SnapshotArrays, TrafficSnapshot
from hrl.driving.safety.assumptions import Assumptions, Guarantee
from hrl.driving.safety.order import ASSUMPTIONS, COMMITMENT, Watch, judge_pair, mark_unverified
from hrl.driving.safety.zones import table_for
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_PAIR = np.dtype(
    [
        ("other", VEHICLE),  # as it was at the last tick
        ("ego", VEHICLE),  # likewise
        ("met", "?"),  # whether the two have ever had a zone ahead
        ("broken", "i8"),  # a bit for each assumption that it has broken meanwhile
    ],
    align=True,
)


class Breach(NamedTuple):
    """The entry of `ASSUMPTIONS` that excuses a collision, or None if none does, and the tick."""

    assumption: str | None
    tick: int


class _State(NamedTuple):
    """Each row's pairs and commitments, `(rows, 2)` how many are in use, and the tallies."""

    pairs: Array
    commitments: Array
    counts: Array
    encounters: Array
    breaches: Array


def _widened(records: Array, more: int) -> Array:
    return np.hstack([records, np.zeros((len(records), more), records.dtype)], dtype=records.dtype)


class Monitor:
    """Watches one episode in each of `rows` rows. They all start with the first `watch`.

    A vehicle must keep its path's place in the waypoints, as in a `DrivingBatch`, or have no path.

    Attributes:
        encounters: `(rows,)` how many other vehicles have shared a conflict zone with the ego.
        breaches: `(rows, assumptions)` how many of those have broken each assumption meanwhile.
    """

    def __init__(self, guarantee: Guarantee, rows: int) -> None:
        self._assumed, self._margin_m, self._tick = Assumptions.of(guarantee), guarantee.margin_m, 0
        self._pairs, self._commitments = np.zeros((rows, 0), _PAIR), np.zeros((rows, 1), COMMITMENT)
        self._counts = np.zeros((rows, 2), np.int64)
        self.encounters = np.zeros(rows, np.int64)
        self.breaches = np.zeros((rows, len(ASSUMPTIONS)), np.int64)

    def watch(self, snapshot: TrafficSnapshot, rows: Array) -> None:
        """Take in the next tick of the `(rows,)` episodes that are still running."""
        if (lacking := snapshot.counts.max() - self._pairs.shape[1]) > 0:
            self._pairs = _widened(self._pairs, lacking)
        table = table_for(snapshot.waypoints, self._margin_m)
        watch = Watch(self._assumed, table, snapshot.waypoints, self._tick)
        done = 0
        while True:
            kept = self._pairs, self._commitments
            state = _State(*kept, self._counts, self.encounters, self.breaches)
            scratch = np.empty_like(self._pairs[0]), np.empty_like(self._commitments[0])
            if (done := _watch_all(snapshot.arrays, rows, done, watch, state, scratch)) < 0:
                break
            self._commitments = _widened(self._commitments, self._commitments.shape[1])
        self._tick += 1

    def explain(self, row: int, track_id: int) -> Breach:
        """What excuses the ego of `row` for touching a vehicle at the tick that it last showed."""
        others = self._pairs["other"][row, : self._counts[row, 0]]
        zones = self._commitments[row, : self._counts[row, 1]]
        zones = zones[(zones["track_id"] == track_id) & zones["touches"]]
        if not len(zones):
            return Breach(None, self._tick - 1)
        causes = np.where(zones["unverified"], -1, zones["cause"])
        cause, tick = causes.min(), int(zones["since"][causes.argmin()])
        is_controlled = others["controlled"][others["track_id"] == track_id].any()
        return Breach(None if cause < 0 or is_controlled else ASSUMPTIONS[cause], tick)


@kernel
def _find(pairs: Array, track_id: int) -> int:
    for at in range(len(pairs)):
        if pairs[at].other.track_id == track_id:
            return at
    return -1


@kernel
def _watch_row(
    present: Array, slot: int, row: int, watch: Watch, state: _State, scratch: tuple[Array, Array]
) -> bool:
    """Move a row on by a tick. If it lacks room for its commitments, do nothing and say no."""
    (pairs, fresh), ego, count, committed = scratch, present[slot], 0, 0
    last_pairs = state.pairs[row][: state.counts[row, 0]]
    known = state.commitments[row][: state.counts[row, 1]]
    for other_slot in range(len(present)):
        if other_slot == slot:
            continue
        other, pair = present[other_slot], pairs[count]
        at = _find(last_pairs, other.track_id)
        pair.met, pair.broken = False, 0
        if at >= 0:
            pairs[count] = last_pairs[at]
        room = fresh[committed:]
        found, broken = judge_pair(pair.other, ego, other, at < 0, (known, room), watch)
        if found < 0:
            return False
        if found and at >= 0:
            mark_unverified(pair, ego, room[:found], watch)
        if broken >= 0:
            pair.met, pair.broken = True, pair.broken | broken
        pair.ego, pair.other, count, committed = ego, other, count + 1, committed + found
    for pair in pairs[:count]:
        at = _find(last_pairs, pair.other.track_id)
        state.encounters[row] += pair.met and not (at >= 0 and last_pairs[at].met)
        news = pair.broken & ~(last_pairs[at].broken if at >= 0 else 0)
        for assumption in range(len(ASSUMPTIONS)):
            state.breaches[row, assumption] += news >> assumption & 1
    for at in range(count):
        state.pairs[row, at] = pairs[at]
    for at in range(committed):
        state.commitments[row, at] = fresh[at]
    state.counts[row, 0], state.counts[row, 1] = count, committed
    return True


@kernel
def _watch_all(
    snapshot: SnapshotArrays,
    rows: Array,
    first: int,
    watch: Watch,
    state: _State,
    scratch: tuple[Array, Array],
) -> int:
    """Watch `rows` from the place `first` on. Return the place of one that lacks room, or −1."""
    vehicles, counts, _, scenes, slots = snapshot
    for at in range(first, len(rows)):
        present = vehicles[scenes[at]][: counts[scenes[at]]]
        if not _watch_row(present, slots[at], rows[at], watch, state, scratch):
            return at
    return -1
