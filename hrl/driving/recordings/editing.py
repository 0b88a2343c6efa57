"""`edit_recording`: a copy of a recording in which some road users do something else."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hrl.driving.recordings.recording import Recording
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count, check_range

_MOST_TICKS = 100_000  # of a delay. The simulator's tables have a row for every frame
_SLOWEST, _FASTEST = 0.1, 10.0


class _Track(NamedTuple):
    """A track of the copy: the original's index, and the time in that of each of its rows."""

    source: int
    first_frame: int
    times: Array
    pace: float = 1.0


def edit_recording(
    recording: Recording,
    *,
    start: Mapping[int, int] | None = None,
    delay: Mapping[int, int] | None = None,
    speed: Mapping[int, float] | None = None,
    remove: Iterable[int] = (),
    add: Mapping[int, int] | None = None,
) -> Recording:
    """Make a copy of a recording with some changes. Road users are named by their track ids.

    Args:
        recording: the original.
        start: the ticks to cut from the beginning of a track. It then appears so much later, where
            it was at that time.
        delay: the ticks by which a track is moved in time. A negative number makes it earlier.
        speed: the factor, from 0.1 to 10, by which a track goes faster along the same path.
        remove: the tracks to leave out.
        add: tracks to copy as they were recorded, each with the delay of its copy in ticks. The
            copies get the ids after the recording's highest, in this order.

    Returns:
        A recording with the same number, location and map, which any driving env takes.

    Raises:
        InputError: if the recording has no such track, or a change leaves too little of one.
    """
    counts = np.diff(recording.offsets)
    recorded = {
        track_id: _Track(index, recording.first_frame[index], np.arange(counts[index], dtype=float))
        for index, track_id in enumerate(recording.track_ids.tolist())
    }
    tracks = dict(recorded)

    def find(track_id: int, among: Mapping[int, _Track]) -> _Track:
        if track_id not in among:
            raise InputError(f"recording {recording.number} has no vehicle {track_id!r}")
        return among[track_id]

    def delayed(one: _Track, ticks: int) -> _Track:
        check_count("a delay in ticks", ticks, least=-_MOST_TICKS)
        check_range("a delay in ticks", ticks, -_MOST_TICKS, _MOST_TICKS)
        return one._replace(first_frame=one.first_frame + ticks)

    for new_id, (track_id, ticks) in enumerate((add or {}).items(), max(recorded) + 1):
        tracks[new_id] = delayed(find(track_id, recorded), ticks)
    for track_id, ticks in (start or {}).items():
        one, name = find(track_id, tracks), f"the start of vehicle {track_id}"
        check_count(name, ticks, least=0)
        check_range(name, ticks, 0, len(one.times) - 2)
        tracks[track_id] = delayed(one, ticks)._replace(times=one.times[ticks:])
    for track_id, ticks in (delay or {}).items():
        tracks[track_id] = delayed(find(track_id, tracks), ticks)
    for track_id, pace in (speed or {}).items():
        one = find(track_id, tracks)
        check_range(f"the speed factor of vehicle {track_id}", pace, _SLOWEST, _FASTEST)
        steps = np.arange(int((len(one.times) - 1) / pace) + 1)
        times = np.minimum(one.times[0] + pace * steps, one.times[-1])  # rounding may overshoot
        tracks[track_id] = one._replace(times=times, pace=pace)
    for track_id in dict.fromkeys(remove):
        find(track_id, tracks)
        del tracks[track_id]
    if not tracks:
        raise InputError("remove would leave no track")
    return _assembled(recording, tracks)


def _assembled(recording: Recording, tracks: Mapping[int, _Track]) -> Recording:
    own = list(tracks.values())
    indices, counts = [one.source for one in own], [len(one.times) for one in own]
    places = np.concatenate([recording.offsets[one.source] + one.times for one in own])
    before, after = np.floor(places).astype(int), np.ceil(places).astype(int)

    def between(values: Array, is_angle: bool = False) -> Array:
        change = values[after] - values[before]
        change = (change + np.pi) % (2 * np.pi) - np.pi if is_angle else change
        return values[before] + (places - before) * change

    def of_tracks(values: Array | None, rows: Array | list[int]) -> Array | None:
        return None if values is None else values[rows]

    return replace(
        recording,
        track_ids=np.array(list(tracks)),
        first_frame=np.array([one.first_frame for one in own]),
        offsets=np.cumsum([0, *counts]),
        length=recording.length[indices],
        width=recording.width[indices],
        x=between(recording.x),
        y=between(recording.y),
        z=None if recording.z is None else between(recording.z),
        heading=between(recording.heading, is_angle=True),
        speed=between(recording.speed) * np.repeat([one.pace for one in own], counts),
        is_vehicle=of_tracks(recording.is_vehicle, indices),
        speed_is_derived=of_tracks(recording.speed_is_derived, before),
        spans=None,
    )
