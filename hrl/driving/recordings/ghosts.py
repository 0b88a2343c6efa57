"""`without_ghosts`: leaves out tracks that cannot be where they are, since a vehicle is there.

A tracker may follow one car twice, or take its driver for a pedestrian. And what stands at the
roadside, with a guessed size, may reach into the path of a human who passed it unharmed.
"""

from dataclasses import replace

import numpy as np

from hrl.driving.kinematics.geometry import boxes_overlap
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.recording import Recording
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_BY_TRACK = ("track_ids", "first_frame", "length", "width", "is_vehicle")
_BY_ROW = ("x", "y", "heading", "speed")


def without_ghosts(recording: Recording, notes: Notes) -> Recording:
    """Drop what mostly lies within a vehicle, and what stands where a vehicle drives through it.

    Of two tracks, one that moves is kept before one that stands, and then the longer one.
    """
    one, ticks = recording, np.diff(recording.offsets)
    is_vehicle = np.isin(np.arange(len(one)), one.vehicles)
    moves = np.maximum.reduceat(one.speed, one.offsets[:-1]) > 0
    poses = np.column_stack([one.x, one.y, np.cos(one.heading), np.sin(one.heading)])
    order, kept = np.lexsort((-ticks, ~moves, ~is_vehicle)), np.ones(len(one), bool)
    sizes = np.column_stack([one.length, one.width])
    _judge(poses, sizes, one.offsets, one.first_frame, order, len(one.vehicles), moves, kept)
    notes.add("ghost_tracks", ~kept)
    fields = {name: getattr(one, name)[kept] for name in _BY_TRACK}
    fields |= {name: getattr(one, name)[kept.repeat(ticks)] for name in _BY_ROW}
    return replace(one, offsets=np.append(0, ticks[kept].cumsum()), **fields)


@kernel
def _judge(
    poses: Array,
    sizes: Array,
    offsets: Array,
    first_frames: Array,
    order: Array,
    vehicles: int,
    moves: Array,
    kept: Array,
) -> None:
    """Clear `kept` for each track that must give way to one of the `vehicles` before it."""
    for place, b in enumerate(order):
        for a in order[: min(place, vehicles)]:
            shift = offsets[a] - first_frames[a] - offsets[b] + first_frames[b]
            inside, touches, length, width = 0, False, sizes[a, 0], sizes[a, 1]
            for row in range(
                max(offsets[b], offsets[a] - shift), min(offsets[b + 1], offsets[a + 1] - shift)
            ):
                p, q = poses[row + shift], poses[row]
                own, other = (p[0], p[1], p[2], p[3]), (q[0], q[1], q[2], q[3])
                if boxes_overlap(own, length, width, other, sizes[b, 0], sizes[b, 1]):
                    touches = True
                    inside += boxes_overlap(own, length, width, other, 0.0, 0.0)
            is_double = 2 * inside >= offsets[b + 1] - offsets[b]
            if kept[a] and (is_double or (touches and moves[a] and not moves[b])):
                kept[b] = False
