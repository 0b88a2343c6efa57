"""`build_recording`: cleans the rows of a track file and resamples them to the simulator's tick.

Unusable and repeated rows are dropped, short gaps are bridged, and missing speeds, headings and
sizes are filled in. A track is cut into segments at long gaps and jumps, and each segment becomes a
track of the recording. Every such step is counted in the `Notes`.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import limits
from hrl.driving.recordings.formats import TableFormat
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.plausibility import MotionSamples, segment_bounds, steady_motion
from hrl.driving.recordings.recording import Recording
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

_LONGEST_BRIDGE_TICKS = 10.0
_HEADING_TICKS, _HEADING_M = 5, 0.5  # to each side, and the least move within them that counts
_REVERSING_MPS = 0.1
_MOTION = ["x", "y", "speed", "heading"]
_MEASURES = [*_MOTION, "length", "width"]
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")
# A kind that also names what tows it, such as `truck_trailer`, is the whole vehicle.
_TRAILER = "^(?!.*(car(?!go|av)|truck|lorry|tractor|bus|with)).*trailer"
# Not `personal_car`, `Personenwagen` or `people carrier`.
_PERSON = "person(?!al.?car|en)|people(?!.?(carrier|mover))"
# A pattern, the default length and width in m, and whether it is a vehicle. The first match counts.
_KINDS = (
    (_TRAILER, 4.5, 1.8, False),
    ("motor", 2.2, 0.8, True),
    (f"{_PERSON}|pedestrian|^ped$|walker|animal|stroller|wheelchair", 0.6, 0.6, False),
    ("cycl|bike|scooter", 1.8, 0.6, False),
    ("static|background|^construction(?!.?vehicle)|unknown|barrier|cone", 0.6, 0.6, False),
    ("bus|truck", 12.0, 2.5, True),
    ("", 4.5, 1.8, True),
)


def build_recording(
    rows: pd.DataFrame, form: TableFormat, notes: Notes
) -> tuple[Recording, MotionSamples] | None:
    """Build the recording of one case.

    Args:
        rows: the case's rows in SI units, with the columns that `reader._read_rows` lists.
        form: the file's format.
        notes: receives the counts of what was irregular.

    Returns:
        The recording, with the number 0, and samples for `plausibility.check_motion`. It is `None`
        if no row can be used.
    """
    if (rows := _usable_rows(rows, notes)).empty:
        return None
    columns = {name: rows[name].to_numpy(float) for name in ("tick", *_MOTION)}
    period = rows.period.iloc[0] if rows.period.notna().all() else None
    lines = rows.line.to_numpy()
    starts = segment_starts(columns | {"track": rows.track.to_numpy()}, period, lines, notes)
    firsts, counts = rows.iloc[starts], np.diff(starts, append=len(rows))
    first, lengths = tick_ranges(columns["tick"], starts, counts)
    _refuse(firsts, lengths.cumsum() > limits.ROWS, "there are too many ticks in all")
    segment, ticks = resample(columns, _MOTION, starts, counts, first, lengths)
    length, width, is_vehicle = _sizes_and_kinds(rows, firsts, form, notes)
    motion = steady_motion(ticks, segment, is_vehicle)
    _derive_missing(ticks, segment)
    notes.add("derived_speeds", ~np.isfinite(rows.speed))
    notes.add("derived_headings", ~np.isfinite(rows.heading))
    if form.position == "front":
        ticks["x"] -= np.cos(ticks["heading"]) * length[segment] / 2
        ticks["y"] -= np.sin(ticks["heading"]) * length[segment] / 2
    steps = np.hypot(np.diff(ticks["x"]), np.diff(ticks["y"])) * (np.diff(segment) == 0)
    driven = np.bincount(segment, np.append(steps, 0.0))
    _refuse(firsts, driven > limits.TRACK_M, f"this track is beyond {limits.TRACK_M / 1e3:,.0f} km")
    _refuse(firsts, driven.cumsum() > limits.ALL_TRACKS_M, "the tracks add up to too long a way")
    backwards = -(rows.vx * np.cos(rows.heading) + rows.vy * np.sin(rows.heading)).to_numpy()
    reverses = np.logical_or.reduceat(backwards > _REVERSING_MPS, starts)
    notes.add("reversing_vehicles", is_vehicle & reverses)
    by_track = {"length": length, "width": width, "is_vehicle": is_vehicle}
    by_track["track_id"] = track_ids(firsts.track.tolist(), notes)
    return assemble(ticks, segment, by_track, notes), motion


def assemble(
    ticks: Mapping[str, Array], segment: Array, by_track: Mapping[str, Array], notes: Notes
) -> Recording:
    """The recording of resampled rows, with the `(segments,)` columns `by_track`."""
    notes.add("one_frame_tracks", np.bincount(segment) == 1)
    notes.add("obstacles", ~by_track["is_vehicle"])
    recording = Recording.from_rows(0, {**ticks, **{k: v[segment] for k, v in by_track.items()}})
    parked = np.setdiff1d(recording.vehicles, recording.egos)
    notes.add("parked_vehicles", np.diff(recording.offsets)[parked] > 1)
    return recording


def _refuse(rows: pd.DataFrame, wrong: Array, reason: str) -> None:
    """Raise an error that names the line of the first row that `wrong` marks, if there is one."""
    if np.any(wrong):
        row = rows[np.asarray(wrong)].iloc[0]
        raise InputError(f"{row.source.locate(row.line)}: {reason}")


def _usable_rows(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Sort by track and time, drop non-finite and repeated rows, and enforce the limits."""
    finite = np.isfinite(rows[["tick", "x", "y"]]).all(axis=1) & (rows.track != "")
    notes.add("non_finite_rows", ~finite.to_numpy(), rows.line.to_numpy())
    rows = rows[finite].replace([np.inf, -np.inf], np.nan)
    rows = rows.assign(speed=rows.speed.abs()).sort_values(["track", "tick"], kind="stable")
    repeats = rows.duplicated(["track", "tick", *_MEASURES]).to_numpy()
    notes.add("duplicate_rows", repeats, rows.line.to_numpy())
    rows = rows[~repeats]
    if (clash := rows.duplicated(["track", "tick"]).to_numpy()).any():
        other = rows.iloc[clash.argmax() - 1]
        reason = f"track {other.track} has other values for this time at line {other.line}"
        _refuse(rows, clash, f"{reason}; give each recording a file or a case of its own")
    for names, limit, unit, declared in (
        (["x", "y"], limits.COORDINATE_M, "m", "length: mm"),
        (["length", "width"], limits.SIZE_M, "m", "length: cm"),
        (["speed"], limits.SPEED_MPS, "m/s", "speed: km/h"),
        (["heading"], 1e4, "rad", "angle: deg"),
        (["tick"], 1e12, "ticks", "time: ms"),
    ):
        reason = (
            f"{' or '.join(names)} is beyond {limit:g} {unit}; check the units. A column map "
            f"(data.columns) can name others, such as units: {{{declared}}}"
        )
        _refuse(rows, (rows[names].abs() > limit).any(axis=1), reason)
    late = (rows.tick - rows.tick.min()) * TICK_S > limits.RECORDING_S
    _refuse(rows, late, "this is more than 24 hours after the recording's start")
    return rows


def segment_starts(
    rows: Mapping[str, Array], period: float | None, lines: Array | None, notes: Notes
) -> Array:
    """The rows at which a track begins, or goes on after a long gap or a jump.

    Args:
        rows: the columns `track`, `tick`, `x` and `y`, sorted by track and time.
        period: the ticks between two frames, if that is known.
        lines: each row's line in the file, if it has lines.
        notes: receives the counts of gaps and jumps.
    """
    same, lines = rows["track"][1:] == rows["track"][:-1], None if lines is None else lines[1:]
    apart, moved = np.diff(rows["tick"]), np.hypot(np.diff(rows["x"]), np.diff(rows["y"]))
    usual = min(np.median(apart[same]), 1 / limits.FRAME_RATES_HZ[0] / TICK_S) if same.any() else 1
    if period is not None:
        usual = period
    gap = same & (apart > 1.5 * usual)
    long = gap & (apart > _LONGEST_BRIDGE_TICKS + usual)
    jump = same & ~long & (moved > limits.SPEED_MPS * TICK_S * np.maximum(apart, 1))
    for key, which in {"short_gaps": gap & ~long & ~jump, "long_gaps": long, "jumps": jump}.items():
        notes.add(key, which, lines)
    starts = np.flatnonzero(np.append(True, ~same | long | jump))
    notes.add("resampled_tracks", len(starts) * (abs(usual - 1) > 0.01))
    return starts


def tick_ranges(times: Array, starts: Array, counts: Array) -> tuple[Array, Array]:
    """The first and the number of the whole ticks within each segment, or else the nearest one."""
    first, last = np.ceil(times[starts] - 1e-3), np.floor(times[starts + counts - 1] + 1e-3)
    first = np.where(last < first, np.round(times[starts]), first).astype(np.int64)
    return first, np.maximum(last - first + 1, 1).astype(np.int64)


def resample(
    rows: Mapping[str, Array],
    names: Sequence[str],
    starts: Array,
    counts: Array,
    first: Array,
    lengths: Array,
) -> tuple[Array, dict[str, Array]]:
    """Interpolate each segment at whole ticks.

    Args:
        rows: columns that are sorted by track and `tick`.
        names: those to interpolate.
        starts: `(segments,)` the first row of each segment.
        counts: `(segments,)` its number of rows.
        first: `(segments,)` its first tick, as `tick_ranges` gives it.
        lengths: `(segments,)` its number of ticks.

    Returns:
        The segment of each new row, and the columns `frame` and `names`.
    """
    times, lasts = rows["tick"], starts + counts - 1
    segment, frames = np.arange(len(starts)).repeat(lengths), index_ranges(first, lengths)
    # Complex numbers sort by their real part first, so this searches within each segment.
    keys = np.repeat(np.arange(len(starts)), counts) + 1j * times
    before = np.searchsorted(keys, segment + 1j * frames, "right") - 1
    before = np.clip(before, starts[segment], lasts[segment])
    after = np.minimum(before + 1, lasts[segment])
    share = np.clip((frames - times[before]) / np.maximum(times[after] - times[before], 1e-9), 0, 1)
    ticks = {"frame": frames}
    for name in names:
        values = rows[name]
        change = values[after] - values[before]
        if name == "heading":
            change = (change + np.pi) % (2 * np.pi) - np.pi
        ticks[name] = values[before] + np.where(share > 0, share * change, 0.0)
    return segment, ticks


def _derive_missing(ticks: dict[str, Array], segment: Array) -> None:
    """Fill in missing speeds and headings from the positions. Standing keeps the heading."""
    first, last = segment_bounds(segment)
    here, positions = np.arange(len(segment)), ticks["x"] + 1j * ticks["y"]

    def moves(reach: int) -> tuple[Array, Array]:
        start, end = np.maximum(here - reach, first), np.minimum(here + reach, last)
        return positions[end] - positions[start], np.maximum(end - start, 1) * TICK_S

    if (missing := np.isnan(ticks["speed"])).any():
        move, seconds = moves(1)
        ticks["speed"][missing] = (np.abs(move) / seconds)[missing]
        ticks["speed_is_derived"] = missing
    if (missing := np.isnan(ticks["heading"])).any():
        move = moves(_HEADING_TICKS)[0]
        derived = np.where(np.abs(move) > _HEADING_M, np.angle(move), np.nan)
        known = pd.Series(np.where(missing, derived, ticks["heading"])).groupby(segment).ffill()
        overall = np.angle(moves(len(segment))[0])
        filled = known.groupby(segment).bfill().to_numpy()
        ticks["heading"] = np.where(np.isnan(filled), overall, filled)


def _sizes_and_kinds(
    rows: pd.DataFrame, firsts: pd.DataFrame, form: TableFormat, notes: Notes
) -> tuple[Array, Array, Array]:
    """Each segment's length and width in m, its track's first, and whether it is a vehicle."""
    kinds = firsts.kind.str.casefold()
    defaults = kind_defaults(kinds.tolist())
    sizes = rows[["length", "width"]]
    given = sizes.where(sizes > 0).groupby(rows.track).first().loc[firsts.track].to_numpy()
    notes.add("default_sizes", np.isnan(given).any(axis=1))
    length, width = np.where(np.isnan(given), defaults[:, :2], given).T
    if form.obstacles is None:
        return length, width, defaults[:, 2] > 0
    return length, width, ~kinds.isin([str(kind).casefold() for kind in form.obstacles]).to_numpy()


def kind_defaults(kinds: Sequence[str]) -> Array:
    """`(kinds, 3)` the usual length and width in m of each, and 1 for a vehicle or else 0."""
    by_kind = {
        kind: next(k[1:] for k in _KINDS if re.search(k[0], kind.casefold())) for kind in set(kinds)
    }
    return np.array([by_kind[kind] for kind in kinds], float)


def track_ids(names: Sequence[str], notes: Notes) -> Array:
    """An integer id for each segment: its name if that is an unused integer, else a new one."""
    firsts = {name: n for n, name in reversed(list(enumerate(names)))}
    own = np.array(
        [firsts[k] == n and bool(_WHOLE_NUMBER.fullmatch(k)) for n, k in enumerate(names)]
    )
    ids = np.zeros(len(names), np.int64)
    ids[own] = [int(names[n]) for n in np.flatnonzero(own).tolist()]
    ids[~own] = ids.max() + 1 + np.arange((~own).sum())
    notes.add("renumbered_tracks", ~own)
    return ids
