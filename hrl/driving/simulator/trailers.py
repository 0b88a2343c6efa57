"""Finding the vehicle that tows each trailer. Data sets record a trailer as its own track."""

from collections.abc import Sequence

import numpy as np

from hrl.driving.recordings import Recording
from hrl.protocols import Array

_LEAST_WIDTH_M = 1.2  # pedestrians and cyclists are narrower
_LONGEST_COUPLING_M = 3.0
_MOVING_MPS = 1.0


def towing_tracks(recordings: Sequence[Recording]) -> Array:
    """For each track, the track that tows it, or −1. Tracks are numbered through all recordings.

    A trailer is a wide obstacle whose front, while it moves, stays near a vehicle's rear.
    """
    towing, first = np.full(sum(map(len, recordings)), -1), 0
    for one in recordings:
        vehicles, starts, ends = (
            one.vehicles,
            one.first_frame,
            one.first_frame + np.diff(one.offsets),
        )
        for trailer in np.setdiff1d(np.flatnonzero(one.width >= _LEAST_WIDTH_M), vehicles):
            trucks = vehicles[
                (starts[vehicles] < ends[trailer]) & (ends[vehicles] > starts[trailer])
            ]
            gaps = [_coupling_m(one, truck, trailer) for truck in trucks]
            if min(gaps, default=np.inf) <= _LONGEST_COUPLING_M:
                towing[first + trailer] = first + trucks[np.argmin(gaps)]
        first += len(one)
    return towing


def _coupling_m(recording: Recording, truck: int, trailer: int) -> float:
    """The median distance from a truck's rear to a trailer's front, while that moves."""
    rows = recording.rows(trailer)
    trailer_rows = np.arange(rows.start, rows.stop)
    frames = recording.first_frame[trailer] + np.arange(len(trailer_rows))
    truck_rows = recording.offsets[truck] + frames - recording.first_frame[truck]
    both = (truck_rows >= recording.offsets[truck]) & (truck_rows < recording.offsets[truck + 1])
    both &= recording.speed[trailer_rows] > _MOVING_MPS
    if not both.any():
        return np.inf

    def points(rows: Array, forward_m: float) -> Array:
        centres = recording.x[rows] + 1j * recording.y[rows]
        return centres + forward_m * np.exp(1j * recording.heading[rows])

    rear = points(truck_rows[both], -recording.length[truck] / 2)
    front = points(trailer_rows[both], recording.length[trailer] / 2)
    return float(np.median(np.abs(rear - front)))
