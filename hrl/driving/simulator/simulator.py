"""The state of many scenes, and the calls that move them."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hrl.driving.kinematics.broad_phase import Sweep
from hrl.driving.kinematics.traffic import VEHICLE, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.simulator import collisions, kernels
from hrl.driving.simulator.script import most_vehicles, write_script
from hrl.driving.simulator.trailers import towing_tracks
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_fits_memory

_OTHER_SCENE_BYTES = 1000  # its counters, and its env's random generator


def check_courses_fit(scenes: int, max_ticks: int) -> None:
    """Refuse a `max_ticks` for which `Simulator.note_courses` would not find the memory."""
    check_fits_memory(f"max_ticks={max_ticks}", scenes * (int(max_ticks) + 1) * 3 * 8)


class Simulator:
    """Scenes in which recorded vehicles move along their paths and some are driven from outside.

    A vehicle is addressed by its scene and slot. `start` gives control of slot 0, and
    `SharedSimulator` of many. A scene may be advanced `max_ticks` times, and has a
    slot for every vehicle that can appear in that time, so none is ever dropped. A controlled
    vehicle drives without its trailer, which would replay its record and run into it.

    Attributes:
        vehicles: (scenes, slots) records of dtype `VEHICLE`.
        counts: (scenes,) slots in use.
        ticks: (scenes,) since the scene's start.
        frames: (scenes,) the time on the script's clock.
        courses, overlapped: see `kernels.Scenes`. They are empty until `note_courses`.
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
        self.script = write_script(tuple(recordings))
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
        self._replayed_egos = np.full(scenes, -1)  # for whom each row of that was written
        self._reactive = traffic == "reactive"
        self.courses, self.overlapped = np.zeros((0, 0, 3)), np.zeros(0, bool)
        self._sweep = Sweep.of(self.vehicles)

    @property
    def state(self) -> kernels.Scenes:
        return kernels.Scenes(
            vehicles=self.vehicles,
            counts=self.counts,
            ticks=self.ticks,
            frames=self.frames,
            end_frames=self._end_frames,
            replayed=self._replayed_tracks(),
            reactive=self._reactive,
            courses=self.courses,
            overlapped=self.overlapped,
        )

    def note_courses(self) -> None:
        """From each scene's next start on, keep what the metrics need."""
        check_courses_fit(len(self.counts), self.max_ticks)
        self.courses = np.zeros((len(self.counts), self.max_ticks + 1, 3))
        self.overlapped = np.zeros(len(self.counts), bool)

    def start(self, scenes: Array, tracks: Array, shift_ticks: Array | None = None) -> None:
        """Start each scene at the first frame of a track, and take control of that track.

        With `shift_ticks` that vehicle sets out so much later, as far as the recording allows,
        unless its spot is taken then.
        """
        shifts = np.zeros_like(scenes) if shift_ticks is None else shift_ticks
        kernels.start_scenes(self.script, self.state, scenes, tracks, shifts)
        for scene, ego in zip(scenes, tracks, strict=True) if self._has_trailers else ():
            present = self.vehicles[scene, : self.counts[scene]]
            kept = present[self._towing[present["track"]] != ego]
            self.vehicles[scene, : len(kept)], self.counts[scene] = kept, len(kept)

    def command(self, scenes: Array, slots: Array, accel_mps2: Array) -> None:
        """Give controlled vehicles their acceleration for the next tick."""
        if not np.isfinite(accel_mps2).all():
            raise InputError(f"expected finite accelerations, got {accel_mps2}")
        self.vehicles["accel"][scenes, slots] = accel_mps2

    def advance(self, scenes: Array) -> None:
        if (self.ticks[scenes] >= self.max_ticks).any():
            raise InputError("expected a running scene, got one that is not started or out of time")
        kernels.advance_scenes(self.script, self.state, scenes, self._sweep)

    def hits(self, scenes: Array, slots: Array) -> Array:
        """The slot of a vehicle that each of these overlaps, or -1."""
        hits = np.empty(len(scenes), np.int64)
        collisions.find_hits(self.vehicles, self.counts, scenes, slots, self._sweep, hits)
        return hits

    def any_overlap(self, scenes: Array) -> Array:
        """Whether any two vehicles of each scene overlap."""
        overlaps = np.zeros(len(scenes), bool)
        collisions.find_overlaps(self.vehicles, self.counts, scenes, self._sweep, overlaps)
        return overlaps

    def recorded_accel(self, scenes: Array, slots: Array) -> Array:
        """What the humans did. It reads the future, so it is for the expert alone."""
        accels, frames = np.empty(len(scenes)), self._record_frames(scenes, slots)
        kernels.track_records(self.script, self.vehicles, frames, scenes, slots, accels)
        return accels

    def snapshot(self, scenes: Array, slots: Array) -> TrafficSnapshot:
        return TrafficSnapshot(self.vehicles, self.counts, self.script.waypoints, scenes, slots)

    def _replayed_tracks(self) -> Array:
        """`Scenes.replayed`. It follows from the egos, so checkpoints need not hold it."""
        if self._has_trailers:
            egos = self.vehicles["track"][:, 0]
            for scene in np.flatnonzero(egos != self._replayed_egos):
                self._replayed[scene] = self._towing != egos[scene]
                self._replayed[scene, egos[scene]] = False
            self._replayed_egos[:] = egos
        return self._replayed

    def _most_vehicles(self, recordings: Sequence[Recording]) -> int:
        return most_vehicles(self.script, self.max_ticks)

    def _scene_bytes(self, slots: int) -> int:
        return (
            slots * VEHICLE.itemsize + len(self._towing) * self._has_trailers + _OTHER_SCENE_BYTES
        )

    def _record_frames(self, scenes: Array, slots: Array) -> Array:
        """How far each of these vehicles is in its record, as a frame."""
        return self.frames[scenes]
