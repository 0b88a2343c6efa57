"""`Simulator`, which holds a batch of traffic scenes and advances them tick by tick."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.traffic import VEHICLE, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.simulator.collisions import find_hits
from hrl.driving.simulator.replay import most_vehicles, replay_tables
from hrl.driving.simulator.stepping import SceneState, advance_scenes, recorded_accels, start_scenes
from hrl.driving.simulator.trailers import towing_tracks
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_fits_memory

_LOGGED = 5  # the columns of `ego_log`
_OVERHEAD_BYTES = 1000  # of a scene: its counters, and its env's random generator


def check_ego_log_fits(scenes: int, max_ticks: int) -> None:
    """Raise an `InputError` if `Simulator.start_logging` would not find the memory."""
    check_fits_memory(f"max_ticks={max_ticks}", scenes * (int(max_ticks) + 1) * _LOGGED * 8)


class Simulator:
    """Scenes in which recorded vehicles move along their paths, and some are driven from outside.

    A vehicle is addressed by its scene and its slot, and methods take `(rows,)` arrays of both.
    `start` gives control of slot 0; `SharedSimulator` gives control of many vehicles. A controlled
    vehicle drives without its trailer, which would replay its record and run into it.

    Args:
        recordings: the traffic to replay.
        scenes: how many scenes run side by side.
        traffic: `replay` has the other vehicles track their records. With `reactive`, the
            intelligent driver model takes over those that would run into a controlled vehicle.
        max_ticks: how often a scene may be advanced. It has a slot for every vehicle that can
            appear in that time, so none is ever dropped.

    Attributes:
        replay: the recordings as `ReplayTables`.
        vehicles: `(scenes, slots)` records of dtype `VEHICLE`.
        counts: `(scenes,)` how many slots are in use.
        ticks: `(scenes,)` the ticks since each scene's start.
        frames: `(scenes,)` the present time on the clock of `replay`.
        ego_log: see `SceneState`. It is empty until `start_logging`.
        overlapped: likewise.
        index: scratch space for the kernels.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "vehicles": "vehicles",
        "counts": "counts",
        "ticks": "ticks",
        "frames": "frames",
        "end_frames": "_end_frames",
    }

    def __init__(
        self, recordings: Sequence[Recording], scenes: int, *, traffic: str, max_ticks: int
    ) -> None:
        if not recordings:
            raise InputError("the simulator needs at least one recording")
        check_count("the number of scenes", scenes)
        check_count("max_ticks", max_ticks)
        check_choice("traffic", traffic, ("reactive", "replay"))
        self.replay = replay_tables(tuple(recordings))
        self._towing = towing_tracks(recordings)
        self._has_trailers = bool((self._towing >= 0).any())
        self.max_ticks = min(max_ticks, np.iinfo(np.int64).max)
        slots = self._most_vehicles(recordings)
        check_fits_memory(f"num_envs={scenes}", int(scenes) * self._scene_bytes(slots))
        self.vehicles = np.zeros((scenes, slots), VEHICLE)
        self.counts = np.zeros(scenes, np.int64)
        self.ticks = np.full(scenes, self.max_ticks)
        self.frames = np.zeros(scenes, np.int64)
        self._end_frames = np.zeros(scenes, np.int64)
        self._replayed = np.zeros((scenes, len(self._towing) * self._has_trailers), bool)
        self._replayed_egos = np.full(scenes, -1)  # the ego that each row of `_replayed` is for
        self._reactive = traffic == "reactive"
        self._curvatures = np.zeros(0)
        self.ego_log, self.overlapped = np.zeros((0, 0, _LOGGED)), np.zeros(0, bool)
        self.index = SpatialIndex.empty(self.vehicles)

    @property
    def state(self) -> SceneState:
        """The state as kernels take it. It shares its arrays with the simulator."""
        return SceneState(
            vehicles=self.vehicles,
            counts=self.counts,
            ticks=self.ticks,
            frames=self.frames,
            end_frames=self._end_frames,
            replayed=self._replayed_tracks(),
            reactive=self._reactive,
            curvatures=self._curvatures,
            ego_log=self.ego_log,
            overlapped=self.overlapped,
        )

    def start_logging(self) -> None:
        """Fill in `ego_log` and `overlapped`, for the metrics, from each scene's next start on."""
        check_ego_log_fits(len(self.counts), self.max_ticks)
        self.ego_log = np.zeros((len(self.counts), self.max_ticks + 1, _LOGGED))
        self.overlapped = np.zeros(len(self.counts), bool)

    def start(self, scenes: Array, tracks: Array, shift_ticks: Array | None = None) -> None:
        """Start each scene at the first frame of a track, and take control of that track.

        With `shift_ticks` that vehicle sets out so much later, as far as the recording allows,
        unless its spot is taken then.
        """
        shifts = np.zeros_like(scenes) if shift_ticks is None else shift_ticks
        start_scenes(self.replay, self.state, scenes, tracks, shifts)
        for scene, ego in zip(scenes, tracks, strict=True) if self._has_trailers else ():
            present = self.vehicles[scene, : self.counts[scene]]
            kept = present[self._towing[present["track"]] != ego]
            self.vehicles[scene, : len(kept)], self.counts[scene] = kept, len(kept)

    def command(self, scenes: Array, slots: Array, accel_mps2: Array) -> None:
        """Give controlled vehicles their acceleration for the next tick."""
        if not np.isfinite(accel_mps2).all():
            raise InputError(f"expected finite accelerations, got {accel_mps2}")
        self.vehicles["accel"][scenes, slots] = accel_mps2

    def let_egos_steer(self) -> None:
        """Move slot 0 of each scene as a bicycle, not along its path. Call `place_egos` next."""
        self._curvatures = np.zeros(len(self.counts))

    def place_egos(self, scenes: Array, x: Array, y: Array, heading: Array) -> None:
        """Give the egos of scenes that have just started a pose, in m and radians, and no path."""
        fields = {"x": x, "y": y, "cos": np.cos(heading), "sin": np.sin(heading)}
        for name, value in (fields | {"path_points": 0, "path_length": np.inf}).items():
            self.vehicles[name][scenes, 0] = value
        if len(self.ego_log):
            self.ego_log[scenes, 0, 3] = heading

    def steer(self, scenes: Array, curvatures: Array) -> None:
        """Give the egos their curvature per metre for the next tick."""
        if not np.isfinite(curvatures).all():
            raise InputError(f"expected finite curvatures, got {curvatures}")
        self._curvatures[scenes] = curvatures

    def advance(self, scenes: Array) -> None:
        """Advance `scenes` by one tick."""
        if (self.ticks[scenes] >= self.max_ticks).any():
            raise InputError("expected a running scene, got one that is not started or out of time")
        advance_scenes(self.replay, self.state, scenes, 1, self.index)

    def hits(self, scenes: Array, slots: Array) -> Array:
        """For each of these vehicles, the slot of one that it overlaps, or −1."""
        hits = np.empty(len(scenes), np.int64)
        find_hits(self.snapshot(scenes, slots).arrays, self.index, hits)
        return hits

    def recorded_accel(self, scenes: Array, slots: Array) -> Array:
        """The m/s² that track these vehicles' records. It reads the future: for the expert only."""
        accels, frames = np.empty(len(scenes)), self._record_frames(scenes, slots)
        recorded_accels(self.replay, self.vehicles, frames, scenes, slots, accels)
        return accels

    def snapshot(self, scenes: Array, slots: Array) -> TrafficSnapshot:
        """The traffic around these vehicles. It shares its arrays with the simulator."""
        return TrafficSnapshot(self.vehicles, self.counts, self.replay.waypoints, scenes, slots)

    def _replayed_tracks(self) -> Array:
        """`SceneState.replayed`. It follows from the egos, so checkpoints need not hold it."""
        if self._has_trailers:
            egos = self.vehicles["track"][:, 0]
            for scene in np.flatnonzero(egos != self._replayed_egos):
                self._replayed[scene] = self._towing != egos[scene]
                self._replayed[scene, egos[scene]] = False
            self._replayed_egos[:] = egos
        return self._replayed

    def _most_vehicles(self, recordings: Sequence[Recording]) -> int:
        return most_vehicles(self.replay, self.max_ticks)

    def _scene_bytes(self, slots: int) -> int:
        replayed_bytes = len(self._towing) * self._has_trailers
        return slots * VEHICLE.itemsize + replayed_bytes + _OVERHEAD_BYTES

    def _record_frames(self, scenes: Array, slots: Array) -> Array:
        """How far each of these vehicles is in its record, as a frame."""
        return self.frames[scenes]
