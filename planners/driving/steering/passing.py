"""`passing_risk`: by how much a motion of the ego fails to get through one conflict zone."""

import math
from typing import Any

from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from planners.driving.shields.foresight import BLOCKING_RISK, FOLLOWER_WEIGHT, shortfall
from planners.driving.steering.swept_zones import LENGTH_MARGIN_M

_FOLLOWER_WEIGHT = 2 * FOLLOWER_WEIGHT  # here a follower's lane is only a guess
_MOST_SHORTFALL, _CONTACT_FADE_M = 7.0, 0.25


@kernel
def _risk(possible_m: float, expected_m: float, seconds: float, contact_risk: float) -> float:
    """A `shortfall` that levels off, and the `contact_risk` if a contact is expected, and soon."""
    if possible_m <= 0.0 and expected_m <= 0.0:
        return 0.0
    risk = shortfall(possible_m, expected_m, seconds)
    contact = min(max((expected_m - LENGTH_MARGIN_M) / _CONTACT_FADE_M, 0.0), 1.0)
    return risk / (1.0 + risk / _MOST_SHORTFALL) + contact_risk * contact / (1.0 + seconds**2)


@kernel
def _row_at(zone: Any, rows: Array, place: float) -> tuple[float, float, float]:
    """The `entry`, `exit` and `so_far` at a place between the points of a zone, or beyond them."""
    point = int(min(place, zone.last))
    row, share = rows[max(point, zone.first)], min(place - point, 1.0)
    if point < zone.first:
        return row.entry, row.exit, share * row.so_far
    later = rows[min(point + 1, zone.last)]
    return (
        row.entry + share * (later.entry - row.entry),
        row.exit + share * (later.exit - row.exit),
        row.so_far + share * (later.so_far - row.so_far),
    )


@kernel
def _when_at(point: int, places: Array, motion: Array, sample: int) -> tuple[float, float]:
    """The other's greatest and expected metres when the ego passed a point, before this sample."""
    late = (places[sample] - point) / (places[sample] - places[sample - 1])
    most, expected = motion[2, sample], motion[1, sample]
    return most - late * (most - motion[2, sample - 1]), expected - late * (
        expected - motion[1, sample - 1]
    )


@kernel
def passing_risk(
    zone: Any,
    rows: Array,
    places: Array,
    motion: Array,
    seconds: Array,
    queue: float,
    contact_risk: float,
    enough: float,
) -> float:
    """The lesser of the risks of passing after the other vehicle, and before it.

    Args:
        zone: a record of dtype `ZONE`.
        rows: `(points,)` records of dtype `ROW`, for the zone's way.
        places: `(samples,)` where the ego is at each sample, in points of its curve.
        motion: `(4, samples)` the other's `ForesightParams.forecast`.
        seconds: `(samples,)` the times of the samples.
        queue: the point at which the ego would reach a standing vehicle.
        contact_risk: as for `rate_plans`.
        enough: once the risk is known to be greater, some greater number is returned.
    """
    is_followed = zone.first == 0 and rows[0].in_lane > 0 and rows[0].entry + rows[0].exit > 0.0
    gets_there = motion[2, -1] > rows[zone.first].entry
    after, before = 0.0 if gets_there else math.inf, 0.0
    for sample in range(len(places) if gets_there else 0):
        place, then = places[sample], seconds[sample]
        if place <= zone.first - 1:
            continue
        row = rows[max(int(min(place, zone.last)), zone.first)]
        entry, exit_m, so_far = _row_at(zone, rows, place)
        least, expected, most = motion[0, sample], motion[1, sample], motion[2, sample]
        if after <= enough:
            risk = _risk(exit_m - least, exit_m - expected, then, contact_risk)
            after = max(after, so_far * risk)
        if sample and places[sample - 1] < zone.first < place:  # it came in since the last sample
            first, (far, near) = rows[zone.first], _when_at(zone.first, places, motion, sample)
            risk = _risk(far - first.entry, near - first.entry, then, contact_risk)
            before = max(before, first.from_here * risk)
        has_left = place > zone.last + 1 and zone.last + 1 < len(rows)
        if has_left and sample:
            most, expected = _when_at(zone.last + 1, places, motion, sample)
        if is_followed:
            missing = _FOLLOWER_WEIGHT * (motion[3, sample] - entry)
            if missing > 0.0:
                before = max(before, row.from_here * shortfall(missing, 0.0, then))
        elif before <= enough:
            before = max(
                before, row.from_here * _risk(most - entry, expected - entry, then, contact_risk)
            )
            is_followed = row.in_lane > 0
        if has_left or min(after, before) > enough:
            return min(after, before)
    stop = places[-1] if places[-1] == places[-2] else queue
    if not is_followed and zone.first <= stop <= zone.last and not rows[int(stop)].in_lane:
        before += BLOCKING_RISK * rows[int(stop)].from_here
    return min(after, before)
