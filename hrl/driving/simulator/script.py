"""Recordings rearranged into the flat tables that the simulator's kernels read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.geometry import arc_length, resample_path
from hrl.driving.kinematics.traffic import VEHICLE
from hrl.driving.recordings import Recording
from hrl.protocols import Array

TRACK = np.dtype(
    [
        ("first_frame", "i8"),  # on one clock for all recordings
        ("start_frame", "i8"),  # of its recording
        ("end_frame", "i8"),  # at which its recording has ended
        ("first_row", "i8"),  # in the log
        ("rows", "i8"),
    ]
)


class Script(NamedTuple):
    """What every vehicle of some recordings did. Only the simulator reads its future.

    Attributes:
        tracks: (tracks,) records of dtype `TRACK`.
        entrants: (tracks,) each vehicle's constant fields, of dtype `VEHICLE`.
        log: (rows, 2) recorded arc length in m and speed in m/s.
        frame_offsets: (frames + 1,) where each frame starts in `frame_tracks`.
        frame_tracks: (rows,) the tracks present in each frame.
        entry_offsets, entry_tracks: likewise, the tracks that appear in each frame.
        waypoints: (points, 4) every path.
    """

    tracks: Array
    entrants: Array
    log: Array
    frame_offsets: Array
    frame_tracks: Array
    entry_offsets: Array
    entry_tracks: Array
    waypoints: Array


@lru_cache(maxsize=2)  # a training comes back to those of its validation
def write_script(recordings: tuple[Recording, ...]) -> Script:
    tracks = np.zeros(sum(map(len, recordings)), TRACK)
    entrants = np.zeros(len(tracks), VEHICLE)
    logs, paths, start, clock = [], [], 0, 0
    for recording in recordings:
        block = slice(start, start + len(recording))
        rows = np.diff(recording.offsets)
        first_frame = recording.first_frame - recording.first_frame.min() + clock
        tracks["start_frame"][block] = clock
        start, clock = block.stop, (first_frame + rows).max()
        tracks["rows"][block] = rows
        tracks["first_frame"][block], tracks["end_frame"][block] = first_frame, clock
        entrants["track_id"][block] = recording.track_ids
        entrants["length"][block], entrants["width"][block] = recording.length, recording.width
        entrants["obstacle"][block] = ~np.isin(np.arange(len(recording)), recording.egos)
        for track in map(recording.rows, range(len(recording))):
            x, y = recording.x[track], recording.y[track]
            logs.append(np.column_stack([arc_length(x, y), recording.speed[track]]))
            paths.append(resample_path(x, y, recording.heading[track]))

    tracks["first_row"] = np.cumsum(tracks["rows"]) - tracks["rows"]
    entrants["track"] = np.arange(len(tracks))
    entrants["path_length"] = [log[-1, 0] for log in logs]
    entrants["path_points"] = [len(path) for path in paths]
    entrants["path_start"] = np.cumsum(entrants["path_points"]) - entrants["path_points"]

    row_track = np.repeat(np.arange(len(tracks)), tracks["rows"])
    row_frame = np.arange(len(row_track)) + (tracks["first_frame"] - tracks["first_row"])[row_track]
    present = _by_frame(row_track, row_frame, clock)
    entering = _by_frame(np.arange(len(tracks)), tracks["first_frame"], clock)
    return Script(
        tracks, entrants, np.concatenate(logs), *present, *entering, np.concatenate(paths)
    )


def most_vehicles(script: Script, ticks: int) -> int:
    """How many vehicles a scene can hold within `ticks` of its start, if none of them leaves."""
    entered = script.entry_offsets[1:]  # by the end of each frame
    ticks = min(ticks, len(entered))
    later = entered[np.minimum(np.arange(len(entered)) + ticks, len(entered) - 1)] - entered
    out_of_its_time = 1  # an ego whose start is shifted
    return int((np.diff(script.frame_offsets) + later).max()) + out_of_its_time


def _by_frame(tracks: Array, frames: Array, count: int) -> tuple[Array, Array]:
    offsets = np.concatenate([[0], np.cumsum(np.bincount(frames, minlength=count))])
    return offsets, tracks[np.argsort(frames, kind="stable")]
