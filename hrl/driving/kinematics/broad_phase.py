"""`SpatialIndex`: a quick search for the vehicles of a scene that may be near a given one.

This is the broad phase of collision detection, by sweep and prune (Cohen, Lin, Manocha and
Ponamgi, 1995) on one axis. The vehicles are sorted along the scene's longer axis, and a search
gives those in an interval of it. Sorting pays only in a crowded scene in which many vehicles
search. In any other case a search gives every vehicle.

In all driving kernels, `present` is the `(vehicles,)` records of one scene, of dtype `VEHICLE`,
and a slot is a position in it.
"""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import SnapshotArrays, Vehicle
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_MOST_UNSORTED = 12  # so many vehicles are quicker to look through than to sort
_SUMMARY = np.dtype([("count", "i8"), ("along_x", "i8"), ("top_speed", "f8"), ("top_size", "f8")])


class SpatialIndex(NamedTuple):
    """Some vehicles of one scene, sorted along an axis. Each thread needs its own index.

    A kernel cannot return an array, so a search returns a slice: `index.slots[near(index, ...)]`.

    Attributes:
        slots: `(2 × slots,)` the indexed slots in the first half, and 0, 1, 2, ... in the second.
        positions: `(slots,)` m, where each indexed vehicle is along the axis.
        summary: `(1,)` how many are indexed, whether the axis is x, their highest speed in m/s,
            and their largest length plus width in m.
    """

    slots: Array
    positions: Array
    summary: Array

    @classmethod
    def empty(cls, vehicles: Array) -> "SpatialIndex":
        """An index with room for any one scene of `vehicles`, `(scenes, slots)`."""
        size = vehicles.shape[1]
        return cls(np.arange(2 * size) % size, np.empty(size), np.zeros(1, _SUMMARY))


@kernel
def _shell_sort(positions: Array, slots: Array, count: int) -> None:
    """Sort the first `count` of both by position. Numba's own sorts allocate memory."""
    for gap in (364, 121, 40, 13, 4, 1):
        for end in range(gap, count):
            position, slot, hole = positions[end], slots[end], end
            while hole >= gap and positions[hole - gap] > position:
                positions[hole], slots[hole] = positions[hole - gap], slots[hole - gap]
                hole -= gap
            positions[hole], slots[hole] = position, slot


@kernel(inline=False)
def _sort_along_longer_axis(present: Array, index: SpatialIndex) -> None:
    summary = index.summary[0]
    summary.top_speed = summary.top_size = 0.0
    west, east, south, north = math.inf, -math.inf, math.inf, -math.inf
    for slot in index.slots[: summary.count]:
        vehicle = present[slot]
        west, east = min(west, vehicle.x), max(east, vehicle.x)
        south, north = min(south, vehicle.y), max(north, vehicle.y)
        summary.top_speed = max(summary.top_speed, vehicle.speed)
        summary.top_size = max(summary.top_size, vehicle.length + vehicle.width)
    summary.along_x = east - west >= north - south
    for entry in range(summary.count):
        vehicle = present[index.slots[entry]]
        index.positions[entry] = vehicle.x if summary.along_x else vehicle.y
    _shell_sort(index.positions, index.slots, summary.count)


@kernel
def index_slots(present: Array, count: int, index: SpatialIndex) -> None:
    """Index the vehicles whose slots the caller has written into `index.slots[:count]`."""
    index.summary[0].count = count
    if count > _MOST_UNSORTED:
        _sort_along_longer_axis(present, index)


@kernel
def index_all(present: Array, index: SpatialIndex) -> None:
    """Index every vehicle of a scene."""
    for slot in range(len(present)):
        index.slots[slot] = slot
    index_slots(present, len(present), index)


@kernel
def all_slots(index: SpatialIndex, count: int) -> slice:
    """The slice of `index.slots` that holds 0 to `count` − 1, whatever has been indexed."""
    return slice(len(index.positions), len(index.positions) + count)


@kernel
def near(index: SpatialIndex, vehicle: Vehicle, metres: float, seconds: float) -> slice:
    """The slice of `index.slots` that holds the indexed vehicles near `vehicle`, in any order.

    It holds all that could come within `metres` of touching `vehicle` where it stands, if they
    kept their speed for `seconds`. It may hold others too.
    """
    summary = index.summary[0]
    first, last = 0, summary.count
    if summary.count > _MOST_UNSORTED:
        reach = metres + seconds * summary.top_speed
        reach += (vehicle.length + vehicle.width + summary.top_size) / 2
        centre = vehicle.x if summary.along_x else vehicle.y
        first = np.searchsorted(index.positions[: summary.count], centre - reach)
        last = np.searchsorted(index.positions[: summary.count], centre + reach)
    return slice(first, last)


@kernel
def near_ego(
    index: SpatialIndex, snapshot: SnapshotArrays, row: int, metres: float, seconds: float
) -> slice:
    """`near` for the ego of `row`, inside a loop over all rows of a snapshot in their order.

    It builds the index as needed. Consecutive rows of one scene share one sorting.
    """
    vehicles, counts, _, scenes, slots = snapshot
    present = vehicles[scenes[row]][: counts[scenes[row]]]
    if row == 0 or scenes[row - 1] != scenes[row]:
        if row + 1 == len(scenes) or scenes[row + 1] != scenes[row]:
            return all_slots(index, len(present))
        index_all(present, index)
    return near(index, present[slots[row]], metres, seconds)
