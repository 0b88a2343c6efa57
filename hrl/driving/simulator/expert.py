"""The steering expert, which tracks a human's record with feedback.

Replaying the record's accelerations and curvatures would drift by a metre or so, because a real
car's centre does not move quite along its heading.
"""

from itertools import pairwise

import numpy as np

from hrl.driving.kinematics.bicycle import clip_curvature, inverse
from hrl.driving.kinematics.geometry import to_frame
from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, Vehicle
from hrl.driving.recordings import Recording
from hrl.driving.simulator.stepping import leaving_accel, tracking_accel
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_LOOK_AHEAD_M, _LOOK_AHEAD_S = 1.5, 0.2


@kernel
def _pursuit_curvature(ego: Vehicle, record: Array) -> float:
    """Pure pursuit (Coulter, 1992): the arc through the first position that is far enough ahead."""
    reach, ahead, left = _LOOK_AHEAD_M + _LOOK_AHEAD_S * ego.speed, 0.0, 0.0
    for row in range(len(record)):
        ahead, left = to_frame(pose_of(ego), record[row, 0] - ego.x, record[row, 1] - ego.y)
        if ahead >= reach:
            break
    return clip_curvature(2.0 * left / max(ahead**2 + left**2, _LOOK_AHEAD_M**2))


@kernel
def tracking_actions(egos: Array, records: Array, spans: Array, actions: Array) -> None:
    """Fill `actions`, `(rows, 2)`, with the acceleration and the curvature that track each record.

    Args:
        egos: `(rows,)` records of dtype `VEHICLE`.
        records: `(recorded rows, 3)` x and y in m, and the speed in m/s.
        spans: `(rows, 2)` each ego's recorded row for the next tick, and the end of its rows.
        actions: the output.
    """
    for row, ego in enumerate(egos):
        first, end = spans[row, 0], spans[row, 1]
        accel = leaving_accel(ego.speed)
        if first < end:
            x, y, speed = records[first, 0], records[first, 1], records[first, 2]
            accel = tracking_accel(
                to_frame(pose_of(ego), x - ego.x, y - ego.y)[0], ego.speed, speed
            )
        actions[row, 0] = min(max(accel, -MAX_ACCEL_MPS2, -ego.speed / TICK_S), MAX_ACCEL_MPS2)
        actions[row, 1] = _pursuit_curvature(ego, records[min(first, end - 1) : end])


def recorded_actions(recording: Recording, track: int) -> Array:
    """The steering env's actions that give a track's recorded speeds and headings, unclipped.

    They invert its dynamics tick by tick. Played blindly they drift from the recorded positions.

    Args:
        recording: the traffic.
        track: the index of one of its tracks.

    Returns:
        `(ticks, 2)` accelerations in m/s² and curvatures per metre.
    """
    rows = recording.rows(track)
    x, y, heading = recording.x[rows], recording.y[rows], recording.heading[rows]
    poses = zip(x, y, np.cos(heading), np.sin(heading), strict=True)
    states = zip(poses, recording.speed[rows], strict=True)
    return np.reshape([inverse(*now, *then) for now, then in pairwise(states)], (-1, 2))
