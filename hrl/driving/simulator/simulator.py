"""The state of many scenes, and the calls that move them."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hrl.driving.recordings import Recording
from hrl.driving.simulator import kernels
from hrl.driving.simulator.script import most_vehicles, write_script
from hrl.driving.traffic import VEHICLE, TrafficSnapshot
from hrl.errors import InputError, check_choice, check_count
from hrl.protocols import Array


class Simulator:
    """Scenes in which recorded vehicles move along their paths and some are driven from outside.

    A vehicle is addressed by its scene and slot. `start` gives control of slot 0, and
    `SharedSimulator` of many. A scene may be advanced `max_ticks` times, and has a
    slot for every vehicle that can appear in that time, so none is ever dropped.

    Attributes:
        vehicles: (scenes, slots) records of dtype `VEHICLE`.
        counts: (scenes,) slots in use.
        ticks: (scenes,) since the scene's start.
        frames: (scenes,) the time on the script's clock.
    """

    _STATE: ClassVar[tuple[str, ...]] = ("vehicles", "counts", "ticks", "frames", "_end_frames")

    def __init__(
        self, recordings: Sequence[Recording], scenes: int, *, traffic: str, max_ticks: int
    ) -> None:
        if not recordings:
            raise InputError("the simulator needs at least one recording")
        check_count("the number of scenes", scenes)
        check_count("max_ticks", max_ticks)
        check_choice("traffic", traffic, ("reactive", "replay"))
        self.script = write_script(recordings)
        self.max_ticks = max_ticks
        self.vehicles = np.zeros((scenes, self._most_vehicles(recordings)), VEHICLE)
        self.counts = np.zeros(scenes, np.int64)
        self.ticks = np.full(scenes, max_ticks)
        self.frames = np.zeros(scenes, np.int64)
        self._end_frames = np.zeros(scenes, np.int64)
        self._replayed = np.zeros((scenes, 0), bool)
        self._reactive = traffic == "reactive"

    def start(self, scenes: Array, tracks: Array, shift_ticks: Array | int = 0) -> None:
        """Start each scene at the first frame of a track, and take control of that track.

        With `shift_ticks` that vehicle sets out so much later, as far as the recording allows.
        """
        egos = self.script.tracks[tracks]
        frames = egos["first_frame"] + shift_ticks
        self.frames[scenes] = np.clip(frames, egos["start_frame"], egos["end_frame"] - 1)
        self.ticks[scenes], self._end_frames[scenes] = 0, egos["end_frame"]
        kernels.start_scenes(self.script, self.vehicles, self.counts, self.frames, scenes, tracks)

    def command(self, scenes: Array, slots: Array, accel_mps2: Array) -> None:
        """Give controlled vehicles their acceleration for the next tick."""
        if not np.isfinite(accel_mps2).all():
            raise InputError(f"expected finite accelerations, got {accel_mps2}")
        self.vehicles["accel"][scenes, slots] = accel_mps2

    def advance(self, scenes: Array) -> None:
        if (self.ticks[scenes] >= self.max_ticks).any():
            raise InputError("expected a running scene, got one that is not started or out of time")
        self.ticks[scenes] += 1
        scratch = np.empty(self.vehicles.shape[1], np.int64)
        state = self.vehicles, self.counts, self.frames, self._end_frames, self._replayed
        kernels.advance_scenes(self.script, *state, scenes, self._reactive, scratch)

    def hits(self, scenes: Array, slots: Array) -> Array:
        """The slot of a vehicle that each of these overlaps, or -1."""
        hits = np.empty(len(scenes), np.int64)
        kernels.find_hits(self.vehicles, self.counts, scenes, slots, hits)
        return hits

    def any_overlap(self, scenes: Array) -> Array:
        """Whether any two vehicles of each scene overlap."""
        overlaps = np.zeros(len(scenes), bool)
        kernels.find_overlaps(self.vehicles, self.counts, scenes, overlaps)
        return overlaps

    def recorded_accel(self, scenes: Array, slots: Array) -> Array:
        """What the humans did. It reads the future, so it is for the expert alone."""
        accels, frames = np.empty(len(scenes)), self._record_frames(scenes, slots)
        kernels.track_records(self.script, self.vehicles, frames, scenes, slots, accels)
        return accels

    def snapshot(self, scenes: Array, slots: Array) -> TrafficSnapshot:
        return TrafficSnapshot(self.vehicles, self.counts, self.script.waypoints, scenes, slots)

    def _most_vehicles(self, recordings: Sequence[Recording]) -> int:
        return most_vehicles(self.script, self.max_ticks)

    def _record_frames(self, scenes: Array, slots: Array) -> Array:
        """How far each of these vehicles is in its record, as a frame."""
        return self.frames[scenes]
