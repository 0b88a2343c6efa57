"""`ReplayTables`: recordings rearranged into the flat arrays that the simulator's kernels read."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.geometry import arc_length, resample_path
from hrl.driving.kinematics.traffic import VEHICLE
from hrl.driving.recordings import Recording
from hrl.driving.simulator.levels import pairs_apart
from hrl.driving.simulator.trailers import towing_tracks
from hrl.protocols import Array

_COMMON_PERIOD = 2520  # a multiple of 1 to 10 ticks, and of 12, 14, 15, 18 and 20

TRACK = np.dtype(
    [
        ("first_frame", "i8"),  # on one clock, on which the recordings follow one another
        ("start_frame", "i8"),  # at which its recording starts
        ("end_frame", "i8"),  # at which its recording has ended
        ("first_row", "i8"),  # in `ReplayTables.log`
        ("rows", "i8"),  # how many it has there, one a frame
        ("skipped", "i8"),  # how many of those come before an agent takes its place
        ("driven", "i8"),  # and before that agent's goal is reached
        ("heading", "f8"),  # with which an agent enters, in radians
        ("towed_by", "i8"),  # the track that tows it, or −1
    ]
)


class ReplayTables(NamedTuple):
    """What every vehicle of some recordings did. Only the simulator may read a track's future.

    A track is one recorded vehicle, and a frame is one tick of a recording.

    Attributes:
        tracks: `(tracks,)` records of dtype `TRACK`.
        entrants: `(tracks,)` records of dtype `VEHICLE`, with the fields that never change.
        log: `(rows, 2)` the recorded arc length in m and speed in m/s, track after track.
        frame_offsets: `(frames + 1,)` where each frame starts in `frame_tracks`.
        frame_tracks: `(rows,)` the tracks that are present, frame after frame.
        entry_offsets: `(frames + 1,)` where each frame starts in `entry_tracks`.
        entry_tracks: `(tracks,)` the tracks in the order in which they appear.
        waypoints: `(points, 4)` the paths of all tracks.
        apart: `(pairs,)` the tracks that pass over each other, as `are_apart` takes them.
    """

    tracks: Array
    entrants: Array
    log: Array
    frame_offsets: Array
    frame_tracks: Array
    entry_offsets: Array
    entry_tracks: Array
    waypoints: Array
    apart: Array


@lru_cache(maxsize=2)  # a training validates on the same recordings again and again
def replay_tables(recordings: tuple[Recording, ...], in_step: bool = False) -> ReplayTables:
    """Build the tables of some recordings. Tracks are numbered through all of them."""
    tracks = np.zeros(sum(map(len, recordings)), TRACK)
    entrants = np.zeros(len(tracks), VEHICLE)
    logs, paths, start = [], [], 0
    for recording, clock in zip(recordings, start_frames(recordings, in_step), strict=True):
        block = slice(start, start + len(recording))
        rows = np.diff(recording.offsets)
        first_frame = recording.first_frame - recording.first_frame.min() + clock
        tracks["start_frame"][block] = clock
        start, clock = block.stop, (first_frame + rows).max()
        tracks["rows"][block] = rows
        tracks["first_frame"][block], tracks["end_frame"][block] = first_frame, clock
        spans = recording.spans
        spans = recording.offsets[:-1, None] + np.c_[0 * rows, rows] if spans is None else spans
        tracks["skipped"][block], tracks["driven"][block] = spans.T - recording.offsets[:-1]
        tracks["heading"][block] = recording.heading[spans[:, 0]]
        entrants["track_id"][block] = recording.track_ids
        entrants["length"][block], entrants["width"][block] = recording.length, recording.width
        entrants["obstacle"][block] = ~np.isin(np.arange(len(recording)), recording.vehicles)
        log, own_paths = _log_and_paths(recording)
        logs.append(log)
        paths += own_paths

    tracks["first_row"] = np.cumsum(tracks["rows"]) - tracks["rows"]
    tracks["towed_by"] = towing_tracks(recordings)
    entrants["track"] = np.arange(len(tracks))
    log = np.concatenate(logs)
    entrants["path_length"] = log[tracks["first_row"] + tracks["rows"] - 1, 0]
    entrants["path_points"] = [len(path) for path in paths]
    entrants["path_start"] = np.cumsum(entrants["path_points"]) - entrants["path_points"]

    row_track = np.repeat(np.arange(len(tracks)), tracks["rows"])
    row_frame = np.arange(len(row_track)) + (tracks["first_frame"] - tracks["first_row"])[row_track]
    present = _group_by_frame(row_track, row_frame, clock)
    entering = _group_by_frame(np.arange(len(tracks)), tracks["first_frame"], clock)
    waypoints, apart = np.concatenate(paths), pairs_apart(recordings)
    return ReplayTables(tracks, entrants, log, *present, *entering, waypoints, apart)


def start_frames(recordings: Sequence[Recording], in_step: bool) -> Iterator[int]:
    """The time on the simulator's clock at which each recording starts.

    Learned traffic decides at multiples of a period. `in_step` leaves gaps such that those are the
    same frames of a recording, whichever others come before it.
    """
    clock = 0
    for one in recordings:
        clock += in_step * ((int(one.first_frame.min()) - clock) % _COMMON_PERIOD)
        yield clock
        clock += one.ticks


def _log_and_paths(recording: Recording) -> tuple[Array, list[Array]]:
    """Its part of the `log`, and each track's waypoints. One that never stirs has only one."""
    x, y, heading, starts = recording.x, recording.y, recording.heading, recording.offsets[:-1]
    log = np.column_stack([np.zeros(len(x)), recording.speed])
    first = np.column_stack(
        [x[starts], y[starts], np.cos(heading[starts]), np.sin(heading[starts])]
    )
    paths, poses = list(first[:, None]), np.column_stack([x, y, heading])
    stirs = (np.maximum.reduceat(poses, starts) != np.minimum.reduceat(poses, starts)).any(axis=1)
    for track in np.flatnonzero(stirs).tolist():
        rows = recording.rows(track)
        log[rows, 0] = arc_length(x[rows], y[rows])
        paths[track] = resample_path(x[rows], y[rows], heading[rows])
    return log, paths


def most_vehicles(replay: ReplayTables, ticks: int) -> int:
    """How many vehicles a scene can hold within `ticks` of its start, if none of them leaves."""
    entered = replay.entry_offsets[1:]  # by the end of each frame
    ticks = min(ticks, len(entered))
    later = entered[np.minimum(np.arange(len(entered)) + ticks, len(entered) - 1)] - entered
    return int((np.diff(replay.frame_offsets) + later).max()) + 1  # an ego with a shifted start


def _group_by_frame(tracks: Array, frames: Array, count: int) -> tuple[Array, Array]:
    offsets = np.concatenate([[0], np.cumsum(np.bincount(frames, minlength=count))])
    return offsets, tracks[np.argsort(frames, kind="stable")]
