"""The one reader of track tables, whatever their format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import levelx, limits
from hrl.driving.recordings.cleaning import recording_of
from hrl.driving.recordings.file_names import companions, location_of, number_of
from hrl.driving.recordings.formats import (
    HIGHD,
    LEVELX,
    PEDESTRIANS,
    TableFormat,
    has_cases,
    open_table,
)
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.plausibility import check_motion
from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.driving.recordings.table_file import Sheet, labels
from hrl.driving.roads.georeference import check_map, placed
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_range

_LABELS = ("case", "track", "kind")
_PERIODS_APART_S = 5.0


@dataclass(frozen=True)
class TrackTable:
    """A track file, with its pedestrians' file.

    Attributes:
        recordings: one, or one for each case.
        rows, tracks, mean_speed_mps: of the rows as read, before any is left out or resampled.
        notes: what was irregular.
    """

    format: str
    recordings: Sequence[Recording]
    rows: int
    tracks: int
    mean_speed_mps: float
    notes: Notes


def read_table(
    file: str | Path, road_map: RoadMap | None = None, columns: TableFormat | None = None
) -> TrackTable:
    """Read a file of a known format, or of the one that `columns` describes.

    A recording's number is that of its case, or else the last one in the file's name. Its
    `road_map` is the one given, which is moved into the tracks' coordinates if it is georeferenced.
    """
    file, notes = Path(file), Notes()
    sheet, form = open_table(file, columns)
    rows = _completed_rows(sheet, form, notes, is_known=columns is None)
    known = rows[(rows.track != "") & np.isfinite(rows.tick)]  # not a line of totals, say
    recordings, motions = [], []
    for number, own in zip(_numbers(rows.case, file), rows.groupby("case"), strict=True):
        if found := recording_of(own[1], form, notes):
            recordings.append(replace(found[0], number=number))
            motions.append(found[1])
    if not recordings:
        raise InputError(f"{file} has no row with a finite id, time and position")
    check_motion(motions, form, notes)
    location = location_of(file, has_cases(form))
    if columns is None and (site := levelx.site_of(file)) is not None:
        location = levelx.site_name(
            location, site if levelx.has_several_sites(file.parent) else None
        )
    if road_map is not None:
        if road_map.utm_zone is not None:
            road_map = placed(road_map, levelx.utm_origin(file), recordings[0])
        check_map(road_map, recordings, notes)
    recordings = [replace(one, road_map=road_map, location=location) for one in recordings]
    speeds = known.speed[np.isfinite(known.speed)].abs()
    speed = (speeds if len(speeds) else np.concatenate([one.speed for one in recordings])).mean()
    recordings.sort(key=lambda one: one.number)
    tracks = len(known[["case", "track"]].drop_duplicates())
    return TrackTable(form.name, recordings, len(rows), tracks, float(speed), notes)


def read_tracks(
    file: str | Path, road_map: RoadMap | None = None, columns: TableFormat | None = None
) -> Recording:
    """The recording of a file that holds just one."""
    recording, *more = read_table(file, road_map, columns).recordings
    if more:
        raise InputError(f"{file} holds {1 + len(more)} recordings; use read_table")
    return recording


def _completed_rows(
    sheet: Sheet, form: TableFormat, notes: Notes, *, is_known: bool
) -> pd.DataFrame:
    """The rows of a file, with what its data set keeps in other files or leaves unsaid."""
    file = sheet.file
    if form is LEVELX or form is HIGHD:
        rows = _rows(sheet, replace(form, frame_rate_hz=levelx.frame_rate(file, notes)))
        rows = levelx.with_kinds(rows, file, form, notes)
        return levelx.highd_centred(rows, file, form) if form is HIGHD else rows
    rows = _rows(sheet, form)
    if form.name == "ngsim":
        rows["case"] = _periods(rows, notes)
    if is_known and form.name == "interaction" and (beside := companions(file).get("pedestrians")):
        walkers = _rows(*open_table(beside, PEDESTRIANS))
        rows = pd.concat([rows, walkers.assign(track="P" + walkers.track)], ignore_index=True)
    return rows


def _rows(sheet: Sheet, form: TableFormat) -> pd.DataFrame:
    """A column for every role, in SI units, with `tick`, `period`, `sheet` and `line`."""
    table = sheet.read(form.columns)
    numeric = {
        role: name for role, name in form.columns.items() if role in table and role not in _LABELS
    }
    with np.errstate(all="ignore"):
        values = {role: v * form.to_si(role) for role, v in sheet.numbers(table, numeric).items()}
        if "vx" in values:
            values.setdefault("speed", np.hypot(values["vx"], values["vy"]))
        values["tick"], period = _ticks(sheet, form, values, table.index.to_numpy())
    texts = {role: labels(table[role]) if role in table else "" for role in _LABELS}
    if form is PEDESTRIANS:
        texts["kind"] = "pedestrian"
    absent = dict.fromkeys(("time", "vx", "vy", "speed", "heading", "length", "width"), np.nan)
    rows = pd.DataFrame(
        absent | values | texts | {"line": table.index.to_numpy(), "period": period}
    )
    rows["sheet"] = sheet
    if "case" in form.required:
        rows["track"] = rows.track.where(rows.case != "", "")
    return rows


def _ticks(
    sheet: Sheet, form: TableFormat, values: dict[str, Array], lines: Array
) -> tuple[Array, float]:
    """Each row's time in ticks, and how many lie between two frames, if that is known."""
    if "frame" not in values or form.frame_rate_hz is None:
        return np.round(values["time"] / TICK_S, 4), np.nan
    frames, rate = values["frame"], form.frame_rate_hz
    if (broken := np.isfinite(frames) & (frames != np.round(frames))).any():
        raise InputError(
            f"{sheet.place(lines[broken][0])}: {form.columns['frame']} must be a whole number, "
            f"got {frames[broken][0]}"
        )
    if form.name.startswith("interaction") and "time" in values:  # other rates borrow this layout
        timed = np.isfinite(frames + values["time"])
        if timed.any() and (span := np.ptp(frames[timed])):
            rate = round(float(span / np.ptp(values["time"][timed])), 2)
            check_range(
                f"{sheet.file}: the frame rate by timestamp_ms", rate, *limits.FRAME_RATES_HZ
            )
    return np.round(frames * (10 / rate), 4), 10 / rate


def _numbers(cases: pd.Series, file: Path) -> list[int]:
    """Of the cases in their order as text: their own numbers if all have one, else their places."""
    names = sorted(set(cases))
    if names == [""]:
        return [number_of(file)]
    if all(re.fullmatch(r"|0|[1-9]\d{0,14}", name, re.ASCII) for name in names):
        return [int(name or -1) for name in names]
    return list(range(len(names)))


def _periods(rows: pd.DataFrame, notes: Notes) -> pd.Series:
    """NGSIM's ids and frames start again in each period, which the time of frame 0 tells apart."""
    times = rows.time[np.isfinite(rows.time)]
    if len(times) < len(rows) or (np.round(times, 3) % 100 == 0).all():
        notes.add("rounded_times", 1)
        return rows.case
    origins = (rows.time - rows.tick * TICK_S).fillna(0.0)
    distinct = np.unique(origins.round())
    starts = distinct[np.diff(distinct, prepend=-np.inf) > _PERIODS_APART_S]
    if len(starts) == 1:
        return rows.case
    periods = pd.Series(np.searchsorted(starts, origins.round(), "right") - 1, rows.index)
    return rows.case + " " + periods.astype(str).str.zfill(9)
