"""`scenario_table`: the recording of a short scenario, whose tracks a car's sensors have seen.

Such tracks come at 10 Hz and in SI units. They have gaps, their sizes vary from step to step, and
the positions of what stands still jitter or drift. Their speeds are so noisy that the accelerations
between them have a standard deviation of 5 m/s².
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import cleaning, limits
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.reader import TrackTable
from hrl.driving.roads.polylines import smoothed
from hrl.errors import InputError
from hrl.protocols import Array

_SIZES = ("length", "width")
_LIMITS = {
    **dict.fromkeys(("x", "y", "z"), limits.COORDINATE_M),
    **dict.fromkeys(_SIZES, limits.SIZE_M),
    **dict.fromkeys(("vx", "vy"), limits.SPEED_MPS),
    **{"heading": 1e4, "tick": limits.RECORDING_S / TICK_S},
}
_STANDING_M, _STANDING_MPS = 1.0, 0.5  # what its velocities may add up to, and their mean
_DRIFT_M = 5.0
_STIFFNESS = 60.0  # it halves a wave of 1.7 s
_REWEIGHTINGS, _FAR_OFF_MPS = 5, 1.0


def scenario_table(
    name: str, rows: Mapping[str, Array], names: Sequence[str], kinds: Sequence[str]
) -> TrackTable:
    """Build a table of one recording, with the number 0.

    Args:
        name: that of the format.
        rows: `(rows,)` arrays under the keys `tick`, `x`, `y`, `heading`, `vx`, `vy`, optionally
            `z`, `length` and `width`, and `track`, which is an index into `names` or −1.
        names: the id of each track.
        kinds: what each track is, such as `vehicle` or `pedestrian`.
    """
    notes, count = Notes(), len(rows["track"])
    rows = _usable_rows(rows, notes)
    starts = cleaning.segment_starts(rows, 1.0, None, notes)
    counts, tracks = np.diff(starts, append=len(rows["track"])), rows["track"][starts]
    ranges = cleaning.tick_ranges(rows["tick"], starts, counts)
    measures = ["x", "y", "speed", "heading", *["z"] * ("z" in rows)]
    segment, ticks = cleaning.resample(rows, measures, starts, counts, *ranges)
    ticks["speed"] = _smoothed(ticks["speed"], segment)
    is_standing = _stand_still(rows, starts, counts)
    notes.add("steadied_tracks", is_standing & (np.add.reduceat(rows["speed"], starts) > 0))
    for key, held in _at_rest(rows, starts, counts).items():
        ticks[key] = np.where(is_standing[segment], held[segment], ticks[key])
    defaults = cleaning.kind_defaults([kinds[track] for track in tracks])
    sizes = pd.DataFrame({key: rows.get(key, np.nan) for key in _SIZES}, rows["track"])
    given = sizes.where(sizes > 0).groupby(level=0).median().loc[tracks].to_numpy()
    notes.add("default_sizes", np.isnan(given).any(axis=1))
    by_track = dict(zip(_SIZES, np.where(np.isnan(given), defaults[:, :2], given).T, strict=True))
    by_track["is_vehicle"] = defaults[:, 2] > 0
    by_track["track_id"] = cleaning.track_ids([names[track] for track in tracks], notes)
    recording = replace(cleaning.assemble(ticks, segment, by_track, notes), is_scenario=True)
    return TrackTable(name, [recording], count, len(names), float(rows["speed"].mean()), notes)


def _usable_rows(rows: Mapping[str, Array], notes: Notes) -> dict[str, Array]:
    """Sort by track and time, drop non-finite rows, enforce the limits, and add the `speed`."""
    usable = np.isfinite(list(rows.values())).all(axis=0) & (rows["track"] >= 0)
    notes.add("non_finite_rows", ~usable)
    if not usable.any():
        raise InputError("it has no track with a valid state")
    order = np.flatnonzero(usable)[np.lexsort((rows["tick"][usable], rows["track"][usable]))]
    rows = {key: values[order] for key, values in rows.items()}
    for key in _LIMITS:
        if key in rows and np.abs(rows[key]).max() > _LIMITS[key]:
            raise InputError(f"a track's {key} is beyond {_LIMITS[key]:g}")
    if ((np.diff(rows["track"]) == 0) & (np.diff(rows["tick"]) == 0)).any():
        raise InputError("a track has two rows for one step")
    return rows | {"speed": np.hypot(rows["vx"], rows["vy"])}


def _smoothed(speeds: Array, segment: Array) -> Array:
    """Each segment's smooth speeds, with less weight on a speed that is far off."""
    weights = np.ones(len(speeds))
    for _ in range(_REWEIGHTINGS):
        smooth = smoothed(speeds[:, None], weights, segment, _STIFFNESS)[:, 0]
        weights = 1 / (1 + ((speeds - smooth) / _FAR_OFF_MPS) ** 2)
    return np.maximum(smooth.round(9), 0.0)


def _stand_still(rows: Mapping[str, Array], starts: Array, counts: Array) -> Array:
    """`(segments,)` whether the velocities lead nowhere, and the positions only drift."""
    velocity, places = rows["vx"] + 1j * rows["vy"], rows["x"] + 1j * rows["y"]
    moved = np.cumsum(velocity) * TICK_S
    moved -= (moved - velocity * TICK_S)[starts].repeat(counts)
    farthest = np.maximum.reduceat(np.abs(moved), starts)
    drift = np.maximum.reduceat(np.abs(places - places[starts].repeat(counts)), starts)
    return (farthest < np.minimum(_STANDING_M, _STANDING_MPS * TICK_S * counts)) & (
        drift < _DRIFT_M
    )


def _at_rest(rows: Mapping[str, Array], starts: Array, counts: Array) -> dict[str, Array]:
    """The `(segments,)` state in which each would stand: that of its most central row."""
    places, segment = rows["x"] + 1j * rows["y"], np.arange(len(starts)).repeat(counts)
    off_centre = np.abs(places - (np.add.reduceat(places, starts) / counts)[segment])
    central = np.lexsort((off_centre, segment))[starts]
    pose = {key: rows[key][central] for key in ("x", "y", "z", "heading") if key in rows}
    return pose | {"speed": np.zeros(len(starts))}
