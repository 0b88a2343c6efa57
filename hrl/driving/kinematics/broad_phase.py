"""The broad phase: which vehicles of a crowded scene are near enough to matter.

The vehicles are sorted along the scene's longer axis, and a search gives those in a stretch of
it. That pays only where many of a scene's vehicles ask, so a few are simply handed everyone.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_FEW = 12  # so many are quicker to look through than to sort
_FACTS = np.dtype([("count", "i8"), ("along_x", "i8"), ("top_speed", "f8"), ("top_size", "f8")])


class Sweep(NamedTuple):
    """Scratch space for one thread.

    Attributes:
        slots: (2 × slots,) those last indexed, and in its second half 0, 1, 2 and so on. A search
            gives a slice of it, since a kernel cannot return an array.
        places: (slots,) where each indexed one is along the axis.
        facts: (1,) about those.
    """

    slots: Array
    places: Array
    facts: Array

    @classmethod
    def of(cls, vehicles: Array) -> "Sweep":
        size = vehicles.shape[1]
        return cls(np.arange(2 * size) % size, np.empty(size), np.zeros(1, _FACTS))


@kernel
def _sift(places: Array, slots: Array, root: int, end: int) -> None:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and places[child] < places[child + 1]:
            child += 1
        if places[root] >= places[child]:
            return
        places[root], places[child] = places[child], places[root]
        slots[root], slots[child] = slots[child], slots[root]
        root = child


@kernel(inline=False)
def _heapsort(places: Array, slots: Array, count: int) -> None:
    """Numba's own sorts allocate, which a kernel may not."""
    for root in range(count // 2 - 1, -1, -1):
        _sift(places, slots, root, count)
    for end in range(count - 1, 0, -1):
        places[0], places[end] = places[end], places[0]
        slots[0], slots[end] = slots[end], slots[0]
        _sift(places, slots, 0, end)


@kernel(inline=False)
def _sort(present: Array, sweep: Sweep) -> None:
    facts = sweep.facts[0]
    facts.top_speed = facts.top_size = 0.0
    west, east, south, north = math.inf, -math.inf, math.inf, -math.inf
    for slot in sweep.slots[: facts.count]:
        one = present[slot]
        west, east = min(west, one.x), max(east, one.x)
        south, north = min(south, one.y), max(north, one.y)
        facts.top_speed = max(facts.top_speed, one.speed)
        facts.top_size = max(facts.top_size, one.length + one.width)
    facts.along_x = east - west >= north - south
    for index in range(facts.count):
        one = present[sweep.slots[index]]
        sweep.places[index] = one.x if facts.along_x else one.y
    _heapsort(sweep.places, sweep.slots, facts.count)


@kernel
def index_slots(present: Array, count: int, sweep: Sweep) -> None:
    """Make the first `count` of `sweep.slots` those that `near` searches."""
    sweep.facts[0].count = count
    if count > _FEW:
        _sort(present, sweep)


@kernel
def index_all(present: Array, sweep: Sweep) -> None:
    for slot in range(len(present)):
        sweep.slots[slot] = slot
    index_slots(present, len(present), sweep)


@kernel
def _rank(places: Array, count: int, place: float) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if places[middle] < place else (low, middle)
    return low


@kernel
def everyone(sweep: Sweep, count: int) -> slice:
    return slice(len(sweep.places), len(sweep.places) + count)


@kernel
def near(sweep: Sweep, vehicle: Vehicle, metres: float, seconds: float) -> slice:
    """The indexed slots, in any order, but for some that cannot come within `metres` of touching
    `vehicle` where it stands, even if they keep their speed for `seconds`."""
    facts = sweep.facts[0]
    first, last = 0, facts.count
    if facts.count > _FEW:
        reach = metres + seconds * facts.top_speed
        reach += (vehicle.length + vehicle.width + facts.top_size) / 2
        place = vehicle.x if facts.along_x else vehicle.y
        first = _rank(sweep.places, facts.count, place - reach)
        last = _rank(sweep.places, facts.count, place + reach)
    return slice(first, last)


@kernel
def near_ego(
    present: Array, scenes: Array, row: int, ego: int, sweep: Sweep, metres: float, seconds: float
) -> slice:
    """`near`, for a loop over the rows of a snapshot. Rows of one scene that stand together
    share one sorting."""
    follows = row > 0 and scenes[row - 1] == scenes[row]
    if not follows and not (row + 1 < len(scenes) and scenes[row + 1] == scenes[row]):
        return everyone(sweep, len(present))
    if not follows:
        index_all(present, sweep)
    return near(sweep, present[ego], metres, seconds)
