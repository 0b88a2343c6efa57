"""`TrafficSnapshot` and the record `VEHICLE`: the state of traffic as plain arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeAlias

import gymnasium as gym
import numpy as np

from hrl.driving.kinematics.origins import Origins
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.runtime.compiling import kernel

TICK_S = 0.1
MAX_ACCEL_MPS2 = 10.0
PARKED_PATH_M = 0.5  # a vehicle whose whole path is shorter counts as parked
FORECASTS = ("route", "heading")
_MOST_TICKS = 10**15  # sums of a few of these still fit in 64 bits

_REALS = (
    *("x", "y", "cos", "sin", "s", "speed", "accel", "length", "width", "path_length"),
    *("jerk", "curvature"),
)
_INTEGERS = [("path_start", "i8"), ("path_points", "i8"), ("track_id", "i8"), ("track", "i4")]
_FLAGS = ("controlled", "taken_over", "leaving", "obstacle")

VEHICLE = np.dtype(
    [(name, "f8") for name in _REALS]
    + _INTEGERS
    + [(name, "?") for name in _FLAGS]
    + [("light_m", "f4"), ("light", "u1")],
    align=True,
)
"""The NumPy dtype of one vehicle in a `TrafficSnapshot`.

| field | meaning |
| --- | --- |
| `x`, `y` | the centre, in m |
| `cos`, `sin` | of the heading |
| `s` | the distance driven along its path, in m |
| `speed` | in m/s, never negative |
| `accel` | over the last tick, in m/s² |
| `length`, `width`, `path_length` | in m |
| `jerk` | if it is controlled, a moving mean in m/s³: each tick's jerk, within ±4, counts 0.3 |
| `curvature` | if it is steered, that of its last tick, per metre to the left |
| `path_start` | the first row of its path in `waypoints` |
| `path_points` | the number of rows; 0 if the path is unknown, and then it goes straight on |
| `track_id` | its id in its recording |
| `track` | the simulator's own index of it, or −1 if that is withheld |
| `controlled` | whether it is driven from outside the simulator |
| `taken_over` | whether the intelligent driver model (IDM) drives it instead of its record |
| `leaving` | whether it is gone after the next tick |
| `obstacle` | whether it is no vehicle but, say, a pedestrian. IDM never takes those over |
| `light` | an ego's next traffic light: 0 none or off, 1 green, 2 amber, 3 red, 4 flashing red |
| `light_m` | unless `light` is 0, the metres from its front to that light's line |
"""

Vehicle: TypeAlias = Any  # one record of dtype VEHICLE, inside a kernel
SnapshotArrays: TypeAlias = tuple[Array, Array, Array, Array, Array]  # `TrafficSnapshot.arrays`


def check_ticks(name: str, ticks: int, least: int = 1) -> None:
    """Raise an `InputError` unless `ticks` is a whole number that the kernels can hold."""
    check_count(name, ticks, least)
    if ticks > _MOST_TICKS:
        raise InputError(f"{name} must be at most {_MOST_TICKS:,}, got {ticks}")


def action_space() -> gym.spaces.Box:
    """The action space of the driving envs: one acceleration in m/s²."""
    return gym.spaces.Box(-MAX_ACCEL_MPS2, MAX_ACCEL_MPS2, (1,))


@dataclass(frozen=True)
class TrafficSnapshot:
    """The present traffic around some egos, from which planners and observers work.

    An ego is a vehicle that a policy drives. The snapshot has a row for each, and several egos may
    share a scene. It holds no future speed.

    Args:
        vehicles: `(scenes, slots)` records of dtype `VEHICLE`.
        counts: `(scenes,)` how many slots of each scene are in use.
        waypoints: `(points, 4)` x and y in m, and the cosine and sine of the heading. A vehicle's
            path is consecutive rows of it, 0.25 m apart. When a path changes, give a new array:
            foresight and the guarantee keep what they have worked out from this one.
        scene: `(rows,)` the scene of each ego.
        slot: `(rows,)` the slot of each ego in its scene.
        origins: what `location`, `recording` and `frame` are read from. The driving envs give it.
    """

    vehicles: Array
    counts: Array
    waypoints: Array
    scene: Array
    slot: Array
    origins: Origins | None = field(default=None, kw_only=True)

    _BY_ROW: ClassVar[tuple[str, ...]] = ("scene", "slot")  # the fields that `take` selects from

    def __len__(self) -> int:
        return len(self.scene)

    @property
    def ego_speed(self) -> Array:
        """The speed of each ego in m/s, `(rows,)`."""
        return self.vehicles["speed"][self.scene, self.slot]

    @property
    def ego_accel(self) -> Array:
        """The acceleration of each ego over its last tick in m/s², `(rows,)`."""
        return self.vehicles["accel"][self.scene, self.slot]

    @property
    def ego(self) -> Array:
        """A copy of each ego's record, `(rows,)` of dtype `VEHICLE`."""
        return self._copy_of((self.scene, self.slot))

    @property
    def location(self) -> Array:
        """The name of the place of each ego's recording, `(rows,)` strings."""
        return self._source("location")

    @property
    def recording(self) -> Array:
        """The number of each ego's recording, `(rows,)`. It is unique within a location."""
        return self._source("recording")

    @property
    def frame(self) -> Array:
        """The present tick on the clock of each ego's recording, `(rows,)`."""
        shift = self._source("shift")
        assert self.origins is not None
        return self.origins.clocks[self.scene] + shift

    def _source(self, name: str) -> Array:
        if self.origins is None:
            raise InputError("this snapshot does not come from a recording")
        return self.origins.sources[name][self.origins.tracks[self.scene]]

    @property
    def _origins_by_row(self) -> Origins | None:
        return self.origins and self.origins.take(self.scene)

    def others(self) -> tuple[Array, Array]:
        """The vehicles around each ego.

        Returns:
            A copy of its scene, `(rows, slots)` of dtype `VEHICLE`, and `(rows, slots)` booleans
                that are true where a slot holds another vehicle. Ignore the other slots.
        """
        counts = self.counts[self.scene]
        slots = np.arange(counts.max(initial=1))
        present = (slots < counts[:, None]) & (slots != self.slot[:, None])
        return self._copy_of((self.scene, slice(len(slots)))), present

    def _copy_of(self, index: tuple[Array, Array | slice]) -> Array:
        """`vehicles[index]`. NumPy copies records field by field, and plain bytes much faster."""
        dtype = self.vehicles.dtype
        return self.vehicles.view((np.void, dtype.itemsize))[index].view(dtype)

    @property
    def arrays(self) -> SnapshotArrays:
        """The first five fields in their order, as kernels take them."""
        return self.vehicles, self.counts, self.waypoints, self.scene, self.slot

    def take(self, rows: Array | slice) -> Self:
        """Select some of the egos.

        Args:
            rows: the indices of the egos to keep, or a slice.

        Returns:
            A snapshot that shares its vehicles and waypoints with this one.
        """
        return replace(self, **{name: vars(self)[name][rows] for name in self._BY_ROW})

    def without_routes(self) -> TrafficSnapshot:
        """Keep only what each ego's own sensors could tell.

        Returns:
            A copy with a scene for each ego. Its `waypoints` hold only the egos' own paths. Of the
            other vehicles, `s`, `path_length`, `path_start`, `path_points`, `taken_over` and
            `leaving` are 0. Every `track` is −1, and unused slots are zeros.
        """
        counts = self.counts[self.scene]
        vehicles = np.zeros((len(self), counts.max(initial=1)), VEHICLE)
        waypoints = np.empty((self.vehicles["path_points"][self.scene, self.slot].sum(), 4))
        _copy_sensed(self.arrays, vehicles, waypoints)
        rows = np.arange(len(self)), self.slot.copy()
        return TrafficSnapshot(vehicles, counts, waypoints, *rows, origins=self._origins_by_row)

    @classmethod
    def concatenate(cls, parts: Sequence[TrafficSnapshot]) -> TrafficSnapshot:
        """Join several snapshots.

        Args:
            parts: the snapshots.

        Returns:
            One snapshot with the egos of all parts, in their order.
        """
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
        origins = Origins.joined([part.origins for part in parts])
        return cls(vehicles, counts, waypoints, np.concatenate(scene), slot, origins=origins)


def single_scene(present: Array, waypoints: Array) -> TrafficSnapshot:
    """The snapshot of one scene, `(vehicles,)`, whose ego is in slot 0."""
    first = np.zeros(1, np.int64)
    return TrafficSnapshot(present[None], np.array([len(present)]), waypoints, first, first)


def as_traffic(snapshot: object) -> TrafficSnapshot:
    """Return `snapshot`, or raise an `InputError` if it does not come from a driving env."""
    if not isinstance(snapshot, TrafficSnapshot):
        raise InputError(
            f"expected a TrafficSnapshot from a driving env, got {type(snapshot).__name__}; "
            "for another env start from experiment=gym, or choose planner=flat"
        )
    return snapshot


@kernel(inline=False)
def copy_without_routes(present: Array, ego: int, copies: Array) -> None:
    """Copy a scene into `copies`, `(slots,)`, without the routes of any but the slot `ego`."""
    for slot in range(len(present)):
        copies[slot] = present[slot]
        copies[slot].track = -1  # the index would reveal vehicles that are yet to enter
        if slot != ego:
            other = copies[slot]
            other.s, other.path_length, other.path_start, other.path_points = 0.0, 0.0, 0, 0
            other.taken_over = other.leaving = False
            other.light, other.light_m = 0, 0.0


@kernel
def _copy_sensed(snapshot: SnapshotArrays, copies: Array, paths: Array) -> None:
    """Fill `copies`, `(rows, slots)`, with each ego's scene, and `paths` with the egos' paths."""
    vehicles, counts, waypoints, scenes, egos = snapshot
    start = 0
    for row in range(len(scenes)):
        copy_without_routes(vehicles[scenes[row]][: counts[scenes[row]]], egos[row], copies[row])
        ego = copies[row, egos[row]]
        source, target = waypoints[ego.path_start :], paths[start:]
        for point in range(ego.path_points):
            for column in range(4):
                target[point, column] = source[point, column]
        ego.path_start = start
        start += ego.path_points
