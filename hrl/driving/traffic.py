"""The state of traffic as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from hrl._jit import kernel
from hrl.errors import InputError
from hrl.protocols import Array

TICK_S = 0.1
MAX_ACCEL_MPS2 = 10.0
PARKED_PATH_M = 0.5
FORECASTS = ("route", "heading")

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
        ("track", "i4"),  # the simulator's own index of it
        ("controlled", "?"),  # driven from outside the simulator
        ("taken_over", "?"),  # driven by IDM instead of its record
        ("leaving", "?"),  # it is gone after the next tick
        ("obstacle", "?"),  # no vehicle, so IDM never takes it over
    ],
    align=True,
)
Vehicle: TypeAlias = Any  # one record of dtype VEHICLE, inside a kernel


def action_space() -> gym.spaces.Box:
    """One acceleration in m/s²."""
    return gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))


@dataclass(frozen=True)
class TrafficSnapshot:
    """The present state of some egos' surroundings, with no future speed and no later vehicle.

    Attributes:
        vehicles: (scenes, slots) records of dtype `VEHICLE`.
        counts: (scenes,) how many slots of each scene are in use.
        waypoints: (points, 4) poses that the vehicles' paths index.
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
        """A copy with what each ego's sensors could tell: the others' paths are taken out."""
        counts = self.counts[self.scene]
        vehicles = np.zeros((len(self), counts.max(initial=1)), VEHICLE)
        _copy_scenes(self.vehicles, counts, self.scene, self.slot, vehicles)
        return TrafficSnapshot(vehicles, counts, self.waypoints, np.arange(len(self)), self.slot)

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
    for slot in range(len(present)):
        copies[slot] = present[slot]
        if slot != ego:
            other = copies[slot]
            other.s, other.path_length, other.path_start, other.path_points = 0.0, 0.0, 0, 0


@kernel
def _copy_scenes(vehicles: Array, counts: Array, scenes: Array, egos: Array, copies: Array) -> None:
    for row in range(len(scenes)):
        copy_without_routes(vehicles[scenes[row]][: counts[row]], egos[row], copies[row])
