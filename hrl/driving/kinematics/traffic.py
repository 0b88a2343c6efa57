"""The state of traffic as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.runtime.compiling import kernel

TICK_S = 0.1
MAX_ACCEL_MPS2 = 10.0
PARKED_PATH_M = 0.5
FORECASTS = ("route", "heading")
_MOST_TICKS = 10**15  # sums of a few of these still fit in 64 bits

VEHICLE = np.dtype(
    [
        ("x", "f8"),  # m, of the centre
        ("y", "f8"),
        ("cos", "f8"),  # of the heading
        ("sin", "f8"),
        ("s", "f8"),  # m along its path
        ("speed", "f8"),  # m/s, never negative
        ("accel", "f8"),  # m/s², over the last tick
        ("length", "f8"),  # m
        ("width", "f8"),
        ("path_length", "f8"),  # m
        ("path_start", "i8"),  # the first row of its path in the waypoint table
        ("path_points", "i8"),  # how many rows; 0 if unknown, and then it goes straight on
        ("track_id", "i8"),  # as its recording names it
        ("track", "i4"),  # the simulator's own index of it; -1 if that is withheld
        ("controlled", "?"),  # driven from outside the simulator
        ("taken_over", "?"),  # driven by IDM instead of its record
        ("leaving", "?"),  # it is gone after the next tick
        ("obstacle", "?"),  # no vehicle, so IDM never takes it over
    ],
    align=True,
)
Vehicle: TypeAlias = Any  # one record of dtype VEHICLE, inside a kernel


def check_ticks(name: str, ticks: int, least: int = 1) -> None:
    """Refuse a duration that is no whole number of ticks, or too large for the kernels."""
    check_count(name, ticks, least)
    if ticks > _MOST_TICKS:
        raise InputError(f"{name} must be at most {_MOST_TICKS:,}, got {ticks}")


def action_space() -> gym.spaces.Box:
    """One acceleration in m/s²."""
    return gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))


@dataclass(frozen=True)
class TrafficSnapshot:
    """The present state of some egos' surroundings. It holds no future speed.

    Attributes:
        vehicles: (scenes, slots) records of dtype `VEHICLE`.
        counts: (scenes,) how many slots of each scene are in use.
        waypoints: (points, 4) x, y, cos and sin, in which the vehicles' paths are runs of rows.
        scene: (rows,) the scene of each ego.
        slot: (rows,) its slot there.
    """

    vehicles: Array
    counts: Array
    waypoints: Array
    scene: Array
    slot: Array

    def __len__(self) -> int:
        return len(self.scene)

    @property
    def ego_speed(self) -> Array:
        """(rows,) m/s."""
        return self.vehicles["speed"][self.scene, self.slot]

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """The fields in their order, as kernels take them."""
        return self.vehicles, self.counts, self.waypoints, self.scene, self.slot

    def take(self, rows: Array) -> TrafficSnapshot:
        """The snapshot of some of the egos."""
        return replace(self, scene=self.scene[rows], slot=self.slot[rows])

    def without_routes(self) -> TrafficSnapshot:
        """A copy with what each ego's sensors could tell, and a scene for each ego.

        `waypoints` holds the egos' own paths alone. Of the other vehicles `s`, `path_length`,
        `path_start`, `path_points`, `taken_over` and `leaving` are 0. Every `track` is -1, and
        unused slots are zeros.
        """
        counts = self.counts[self.scene]
        vehicles = np.zeros((len(self), counts.max(initial=1)), VEHICLE)
        waypoints = np.empty((self.vehicles["path_points"][self.scene, self.slot].sum(), 4))
        _copy_sensed(*self.arrays, vehicles, waypoints)
        return TrafficSnapshot(vehicles, counts, waypoints, np.arange(len(self)), self.slot.copy())

    @classmethod
    def concatenate(cls, parts: Sequence[TrafficSnapshot]) -> TrafficSnapshot:
        """One snapshot of the egos of several."""
        counts = np.concatenate([part.counts for part in parts])
        vehicles = np.zeros((len(counts), max(part.vehicles.shape[1] for part in parts)), VEHICLE)
        scene, scenes, points = [], 0, 0
        for part in parts:
            block = vehicles[scenes : scenes + len(part.counts), : part.vehicles.shape[1]]
            block[...] = part.vehicles
            block["path_start"] += points
            scene.append(part.scene + scenes)
            scenes, points = scenes + len(part.counts), points + len(part.waypoints)
        waypoints = np.concatenate([part.waypoints for part in parts])
        slot = np.concatenate([part.slot for part in parts])
        return cls(vehicles, counts, waypoints, np.concatenate(scene), slot)


def as_traffic(snapshot: object) -> TrafficSnapshot:
    if not isinstance(snapshot, TrafficSnapshot):
        raise InputError(
            f"expected a TrafficSnapshot from a driving env, got {type(snapshot).__name__}"
        )
    return snapshot


@kernel(inline=False)
def copy_without_routes(present: Array, ego: int, copies: Array) -> None:
    """Copy a scene's vehicles, less all that tells of the others' routes or futures."""
    for slot in range(len(present)):
        copies[slot] = present[slot]
        copies[slot].track = -1  # it counts vehicles that are yet to enter
        if slot != ego:
            other = copies[slot]
            other.s, other.path_length, other.path_start, other.path_points = 0.0, 0.0, 0, 0
            other.taken_over = other.leaving = False


@kernel
def _move_path(vehicle: Vehicle, source: Array, target: Array, start: int) -> int:
    """Copy a vehicle's path into `target` from row `start` on. Gives the next free row."""
    old, new = source[vehicle.path_start :], target[start:]
    for point in range(vehicle.path_points):
        for column in range(4):
            new[point, column] = old[point, column]
    vehicle.path_start = start
    return start + vehicle.path_points


@kernel
def _copy_sensed(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    egos: Array,
    copies: Array,
    paths: Array,
) -> None:
    start = 0
    for row in range(len(scenes)):
        copy_without_routes(vehicles[scenes[row]][: counts[scenes[row]]], egos[row], copies[row])
        start = _move_path(copies[row, egos[row]], waypoints, paths, start)
