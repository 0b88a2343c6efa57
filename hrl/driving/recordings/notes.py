"""`Notes`: counts of the irregularities in a track file, and the warnings that describe them."""

from collections import Counter
from pathlib import Path

import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array

TREATMENTS = {
    "non_finite_rows": "rows without a finite id, time or position, left out",
    "duplicate_rows": "rows that repeat another, left out",
    "derived_speeds": "rows without a finite speed, which is derived from the positions",
    "derived_headings": "rows without a finite heading, which is derived from the positions",
    "default_sizes": "tracks without a size, given the default of their kind",
    "short_gaps": "gaps of up to 1 s, bridged by interpolation",
    "long_gaps": "longer gaps, after which the track goes on as a new one",
    "jumps": "jumps faster than any vehicle, after which the track goes on as a new one",
    "renumbered_tracks": "tracks without a whole number of their own, numbered after the others",
    "resampled_tracks": "tracks at another frame rate, interpolated to 10 Hz",
    "one_frame_tracks": "tracks of one frame, present for one tick",
    "parked_vehicles": "parked vehicles, which stay as traffic",
    "steadied_tracks": "tracks that stand and only jitter, held at one place",
    "ghost_tracks": "tracks that double a vehicle, or stand where one drives through, left out",
    "reversing_vehicles": "vehicles that reverse, and follow their path as recorded",
    "obstacles": "pedestrians, cyclists, trailers and objects, which are obstacles and never egos",
    "no_lanes": "scenarios without a map or without a lane for cars, in which none can steer",
    "no_kinds": "files without their tracksMeta: a track without a size counts as a pedestrian",
    "no_rate": "files without their recordingMeta: 25 frames a second are assumed",
    "rounded_times": "files whose Global_Time is rounded or absent, taken as a single period",
}


class Notes:
    """What was irregular in a track file, and what the reader did about it.

    Attributes:
        counts: how often each kind of irregularity occurred.
        contradictions: by key, a sentence on each thing that makes the recordings unfit to drive.
        remarks: sentences on what is amiss and does no harm.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self.contradictions: dict[str, str] = {}
        self.remarks: list[str] = []

    def add(self, key: str, which: Array | int, lines: Array | None = None) -> None:
        """Count an irregularity that the reader has dealt with.

        Args:
            key: a key of `TREATMENTS`.
            which: a count, or a boolean array that marks the affected rows or tracks.
            lines: the line in the file of each entry of `which`, to report the first one.
        """
        if count := int(np.sum(which)):
            self.counts[key] += count
            if lines is not None:
                self._first_lines.setdefault(key, int(lines[which].min()))

    def contradict(self, key: str, message: str) -> None:
        """Note a problem that the user must mend."""
        self.counts[key] += 1
        self.contradictions[key] = message

    def refuse_contradictions(self, file: Path) -> None:
        """Raise an `InputError` if there are any."""
        if self.contradictions:
            raise InputError(f"{file}: {'. Also, '.join(self.contradictions.values())}")

    def warnings(self) -> list[str]:
        """One sentence for each problem, and then one for each kind of irregularity."""
        where = {key: f" (first at line {line})" for key, line in self._first_lines.items()}
        return [*self.contradictions.values(), *self.remarks] + [
            f"{self.counts[key]:,} × {text}{where.get(key, '')}"
            for key, text in TREATMENTS.items()
            if self.counts[key]
        ]
