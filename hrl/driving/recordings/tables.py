"""The one reader of track tables, whatever their format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hrl._checks import check_range
from hrl.driving.recordings import limits
from hrl.driving.recordings.cells import Sheet, labels
from hrl.driving.recordings.files import companions, is_scenario, number_of, stem_of
from hrl.driving.recordings.formats import FORMATS, PEDESTRIANS, TableFormat, plain
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.recording import Recording, RoadMap
from hrl.driving.recordings.tracks import recording_of
from hrl.driving.traffic import TICK_S
from hrl.errors import InputError
from hrl.protocols import Array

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

    A recording's number is that of its case, or else the last one in the file's name.
    """
    file, notes = Path(file), Notes()
    sheet, form = open_table(file, columns)
    beside = companions(file) if columns is None else {}
    if form.name == "levelx":
        form = replace(form, frame_rate_hz=_frame_rate(beside.get("rate"), notes))
    rows = _rows(sheet, form)
    if form.name == "levelx":
        rows["kind"] = _kinds(rows, beside.get("kinds"), notes)
    if form.name == "ngsim":
        rows["case"] = _periods(rows, notes)
    if form.name == "interaction" and "pedestrians" in beside:
        walkers = _rows(*open_table(beside["pedestrians"], PEDESTRIANS))
        rows = pd.concat([rows, walkers.assign(track="P" + walkers.track)], ignore_index=True)
    known = rows[(rows.track != "") & np.isfinite(rows.tick)]  # not a line of totals, say
    recordings = []
    for number, own in zip(_numbers(rows.case, file), rows.groupby("case"), strict=True):
        if recording := recording_of(own[1], form, notes):
            place = location_of(file, has_cases=has_cases(sheet, form))
            recordings.append(replace(recording, number=number, road_map=road_map, location=place))
    if not recordings:
        raise InputError(f"{file} has no row with a finite id, time and position")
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


def open_table(file: Path, columns: TableFormat | None) -> tuple[Sheet, TableFormat]:
    """A file's header and format. Only its start is read."""
    known = (PEDESTRIANS,) if stem_of(file).lower().startswith("pedestrian") else ()
    forms = (*FORMATS, *known) if columns is None else (columns,)

    def misfit(form: TableFormat, header: Sequence[str]) -> float:
        return len(form.lacking(header)) / len(form.required)

    sheet = Sheet(file, lambda header: min(misfit(form, header) for form in forms))
    form = min(forms, key=lambda form: misfit(form, sheet.header))
    if lacking := form.lacking(sheet.header):
        hint = "; describe another format with data.columns=MAP.yaml" * (columns is None)
        raise InputError(
            f"{file} lacks the column {', '.join(lacking)} of the format {form.name}; "
            f"its header has {', '.join(sheet.header)[:300]!r}{hint}"
        )
    return sheet, form


def has_cases(sheet: Sheet, form: TableFormat) -> bool:
    """Whether it may hold several recordings."""
    return form.name == "ngsim" or "case" in form.required


def location_of(file: Path, has_cases: bool) -> str:
    if has_cases or is_scenario(file):
        return re.sub(r"_(train|val|test)$", "", stem_of(file))
    return file.absolute().parent.name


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


def _meta(file: Path, **columns: str) -> tuple[Sheet, pd.DataFrame]:
    wanted = set(map(plain, columns.values()))
    sheet = Sheet(file, lambda header: len(wanted - set(map(plain, header))))
    if not wanted <= set(map(plain, sheet.header)):
        raise InputError(f"{file} must have the columns {', '.join(columns.values())}")
    return sheet, sheet.read(columns)


def _frame_rate(file: Path | None, notes: Notes) -> float:
    notes.add("no_rate", file is None)
    if file is None:
        return 25.0
    sheet, table = _meta(file, rate="frameRate")
    rate = float(sheet.numbers(table, {"rate": "frameRate"})["rate"][0])
    check_range(f"{file}: frameRate", rate, *limits.FRAME_RATES_HZ)
    return rate


def _kinds(rows: pd.DataFrame, file: Path | None, notes: Notes) -> pd.Series:
    notes.add("no_kinds", file is None)
    by_size = pd.Series(np.where(rows.length > 0, "car", "pedestrian"), rows.index)
    if file is None:
        return by_size
    _, table = _meta(file, track="trackId", kind="class")
    kinds = dict(zip(labels(table.track), labels(table.kind), strict=True))
    return rows.track.map(kinds).fillna(by_size)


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
