"""From a table's rows, as irregular as they come, to whole tracks at the simulator's tick."""

import re

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import PARKED_PATH_M, TICK_S
from hrl.driving.recordings import limits
from hrl.driving.recordings.formats import TableFormat
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.plausibility import Motion, steady_motion
from hrl.driving.recordings.recording import Recording
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.arrays import index_ranges

_LONGEST_BRIDGE_TICKS = 10.0
_HEADING_TICKS, _HEADING_M = 5, 0.5  # to each side, and the least move within them that counts
_REVERSING_MPS = 0.1
_MEASURES = ["x", "y", "speed", "heading", "length", "width"]
# A kind that also names what tows it, such as `truck_trailer`, is the whole vehicle.
_TRAILER = "^(?!.*(car(?!go|av)|truck|lorry|tractor|bus|with)).*trailer"
# Not `personal_car`, `Personenwagen` or `people carrier`.
_PERSON = "person(?!al.?car|en)|people(?!.?(carrier|mover))"
_KINDS = (  # the first pattern found in a kind gives its size, and whether it is a vehicle
    (_TRAILER, 4.5, 1.8, False),
    ("motor", 2.2, 0.8, True),
    (f"{_PERSON}|pedestrian|^ped$|walker|animal|stroller|wheelchair", 0.6, 0.6, False),
    ("cycl|bike|scooter", 1.8, 0.6, False),
    ("static|background|^construction(?!.?vehicle)|unknown|barrier|cone", 0.6, 0.6, False),
    ("bus|truck", 12.0, 2.5, True),
    ("", 4.5, 1.8, True),
)


def recording_of(
    rows: pd.DataFrame, form: TableFormat, notes: Notes
) -> tuple[Recording, Motion] | None:
    """The recording of one case, and samples by which to check it. None if no row can be used."""
    if (rows := _usable(rows, notes)).empty:
        return None
    starts = _piece_starts(rows, notes)
    firsts, counts = rows.iloc[starts], np.diff(starts, append=len(rows))
    piece, ticks = _on_ticks(rows, starts, counts)
    length, width, is_vehicle = _bodies(rows, firsts, form, notes)
    motion = steady_motion(ticks, piece, is_vehicle)
    _derive(ticks, piece)
    notes.add("derived_speeds", ~np.isfinite(rows.speed))
    notes.add("derived_headings", ~np.isfinite(rows.heading))
    if form.position == "front":
        ticks["x"] -= np.cos(ticks["heading"]) * length[piece] / 2
        ticks["y"] -= np.sin(ticks["heading"]) * length[piece] / 2
    steps = np.hypot(np.diff(ticks["x"]), np.diff(ticks["y"])) * (np.diff(piece) == 0)
    driven = np.bincount(piece, np.append(steps, 0.0))
    _refuse(firsts, driven > limits.TRACK_M, f"this track is beyond {limits.TRACK_M / 1e3:,.0f} km")
    _refuse(firsts, driven.cumsum() > limits.ALL_TRACKS_M, "the tracks add up to too long a way")
    backwards = -(rows.vx * np.cos(rows.heading) + rows.vy * np.sin(rows.heading)).to_numpy()
    one_frame = np.bincount(piece) == 1
    notes.add("one_frame_tracks", one_frame)
    notes.add("parked_vehicles", is_vehicle & ~one_frame & (driven < PARKED_PATH_M))
    reverses = np.logical_or.reduceat(backwards > _REVERSING_MPS, starts)
    notes.add("reversing_vehicles", is_vehicle & reverses)
    notes.add("obstacles", ~is_vehicle)
    by_track = {"length": length, "width": width, "is_vehicle": is_vehicle}
    by_track["track_id"] = _ids(firsts.track, notes)
    ticks |= {name: one[piece] for name, one in by_track.items()}
    return Recording.from_rows(0, ticks), motion


def _refuse(rows: pd.DataFrame, wrong: Array, reason: str) -> None:
    if np.any(wrong):
        row = rows[np.asarray(wrong)].iloc[0]
        raise InputError(f"{row.sheet.place(row.line)}: {reason}")


def _usable(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Track after track in the order of time, each row once, and within the limits."""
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


def _piece_starts(rows: pd.DataFrame, notes: Notes) -> Array:
    """Where a track begins, or goes on after a long gap or a jump."""
    lines, same = rows.line.to_numpy()[1:], rows.track.to_numpy()[1:] == rows.track.to_numpy()[:-1]
    apart, moved = np.diff(rows.tick), np.hypot(np.diff(rows.x), np.diff(rows.y))
    usual = min(np.median(apart[same]), 1 / limits.FRAME_RATES_HZ[0] / TICK_S) if same.any() else 1
    if rows.period.notna().all():
        usual = rows.period.iloc[0]
    gap = same & (apart > 1.5 * usual)
    long = gap & (apart > _LONGEST_BRIDGE_TICKS + usual)
    jump = same & ~long & (moved > limits.SPEED_MPS * TICK_S * np.maximum(apart, 1))
    for key, which in {"short_gaps": gap & ~long & ~jump, "long_gaps": long, "jumps": jump}.items():
        notes.add(key, which, lines)
    starts = np.flatnonzero(np.append(True, ~same | long | jump))
    notes.add("resampled_tracks", len(starts) * (abs(usual - 1) > 0.01))
    return starts


def _on_ticks(rows: pd.DataFrame, starts: Array, counts: Array) -> tuple[Array, dict[str, Array]]:
    """Each piece at the whole ticks within it, or at the nearest if there is none."""
    times, lasts = rows.tick.to_numpy(), starts + counts - 1
    first, last = np.ceil(times[starts] - 1e-3), np.floor(times[lasts] + 1e-3)
    first = np.where(last < first, np.round(times[starts]), first).astype(np.int64)
    lengths = np.maximum(last - first + 1, 1).astype(np.int64)
    _refuse(rows.iloc[starts], lengths.cumsum() > limits.ROWS, "there are too many ticks in all")
    piece, frames = np.repeat(np.arange(len(starts)), lengths), index_ranges(first, lengths)
    # Complex numbers sort by their real part first, so this searches within each piece.
    keys = np.repeat(np.arange(len(starts)), counts) + 1j * times
    before = np.searchsorted(keys, piece + 1j * frames, "right") - 1
    before = np.clip(before, starts[piece], lasts[piece])
    after = np.minimum(before + 1, lasts[piece])
    share = np.clip((frames - times[before]) / np.maximum(times[after] - times[before], 1e-9), 0, 1)
    ticks = {"frame": frames}
    for name in ("x", "y", "speed", "heading"):
        values = rows[name].to_numpy(float)
        change = values[after] - values[before]
        if name == "heading":
            change = (change + np.pi) % (2 * np.pi) - np.pi
        ticks[name] = values[before] + np.where(share > 0, share * change, 0.0)
    return piece, ticks


def _derive(ticks: dict[str, Array], piece: Array) -> None:
    """Fill in missing speeds and headings. One that stands keeps its heading."""
    first, last = np.searchsorted(piece, piece), np.searchsorted(piece, piece, "right") - 1

    def moves(reach: int) -> tuple[Array, Array]:
        here = np.arange(len(piece))
        start, end = np.maximum(here - reach, first), np.minimum(here + reach, last)
        places = ticks["x"] + 1j * ticks["y"]
        return places[end] - places[start], np.maximum(end - start, 1) * TICK_S

    if (missing := np.isnan(ticks["speed"])).any():
        move, seconds = moves(1)
        ticks["speed"][missing] = (np.abs(move) / seconds)[missing]
    if (missing := np.isnan(ticks["heading"])).any():
        move = moves(_HEADING_TICKS)[0]
        derived = np.where(np.abs(move) > _HEADING_M, np.angle(move), np.nan)
        known = pd.Series(np.where(missing, derived, ticks["heading"])).groupby(piece).ffill()
        overall = np.angle(moves(len(piece))[0])
        filled = known.groupby(piece).bfill().to_numpy()
        ticks["heading"] = np.where(np.isnan(filled), overall, filled)


def _bodies(
    rows: pd.DataFrame, firsts: pd.DataFrame, form: TableFormat, notes: Notes
) -> tuple[Array, Array, Array]:
    """Each piece's length and width, which are its track's first, and whether it is a vehicle."""
    kinds = firsts.kind.str.casefold()
    facts = {kind: next(k[1:] for k in _KINDS if re.search(k[0], kind)) for kind in set(kinds)}
    defaults = np.array([facts[kind] for kind in kinds], float)
    sizes = rows[["length", "width"]]
    given = sizes.where(sizes > 0).groupby(rows.track).first().loc[firsts.track].to_numpy()
    notes.add("default_sizes", np.isnan(given).any(axis=1))
    length, width = np.where(np.isnan(given), defaults[:, :2], given).T
    if form.obstacles is None:
        return length, width, defaults[:, 2] > 0
    return length, width, ~kinds.isin([str(kind).casefold() for kind in form.obstacles]).to_numpy()


def _ids(names: pd.Series, notes: Notes) -> Array:
    own = (names.str.fullmatch(r"0|-?[1-9][0-9]{0,14}") & ~names.duplicated()).to_numpy(bool)
    ids = np.zeros(len(names), np.int64)
    ids[own] = [int(name) for name in names[own]]
    ids[~own] = ids.max() + 1 + np.arange((~own).sum())
    notes.add("renumbered_tracks", ~own)
    return ids
