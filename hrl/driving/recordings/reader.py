"""`read_table` and `read_tracks`: read a track file of any format into `Recording`s."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import formats, levelx, limits
from hrl.driving.recordings.cleaning import build_recording
from hrl.driving.recordings.file_names import companions, location_of, recording_number
from hrl.driving.recordings.formats import HIGHD, LEVELX, PEDESTRIANS, TableFormat
from hrl.driving.recordings.light_states import signals_file, signals_for
from hrl.driving.recordings.marked_road import counts_from_first_marking, marked_road
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.plausibility import check_map, check_motion
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.table_file import TableFile, as_labels
from hrl.driving.roads.georeference import move_to_origin
from hrl.driving.roads.road_map import RoadMap
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_range

_LABELS = ("case", "track", "kind")
_PERIODS_APART_S = 5.0


@dataclass(frozen=True)
class TrackTable:
    """What `read_table` found in a track file and in its file of pedestrians, if it has one.

    `rows`, `tracks` and `mean_speed_mps` describe the rows as read, before cleaning and resampling.

    Attributes:
        format: the name of the file's format.
        recordings: one recording, or one for each case, ordered by number.
        rows: the number of rows.
        tracks: the number of tracks.
        mean_speed_mps: the mean over the rows. If the file gives no speeds, it is the mean of
            those derived for the recordings.
        notes: what was irregular. `notes.counts` has the counts, and `notes.warnings()` sentences.
    """

    format: str
    recordings: Sequence[Recording]
    rows: int
    tracks: int
    mean_speed_mps: float
    notes: Notes


def read_table(
    file: str | Path,
    road_map: RoadMap | None = None,
    columns: TableFormat | None = None,
    *,
    strict: bool = True,
) -> TrackTable:
    """Read a track file, which may hold several recordings.

    A recording's number is that of its case, or else the last number in the file's name.

    Args:
        file: a CSV file, which may be compressed with gzip, or a Parquet file.
        road_map: the map to give the recordings. If it is georeferenced, it is moved into the
            tracks' coordinates.
        columns: the file's format. By default a built-in one is recognised by the header.
        strict: whether to refuse a file whose speeds, headings or map contradict its positions.
            Otherwise it is read as it stands, and `notes` says what is wrong.

    Returns:
        The recordings at 10 Hz and in SI units, with notes on what was irregular.

    Raises:
        InputError: if the file is damaged, ambiguous, contradictory or beyond the limits. The
            message names the line where there is one.
    """
    file, notes = Path(file), Notes()
    source, form = formats.open_table(file, columns)
    rows = _read_with_companions(source, form, notes)
    known = rows[(rows.track != "") & np.isfinite(rows.tick)]  # not a line of totals, say
    recordings, motions = [], []
    for number, (_, case) in zip(_case_numbers(rows.case, file), rows.groupby("case"), strict=True):
        if found := build_recording(case, form, notes):
            recordings.append(replace(found[0], number=number))
            motions.append(found[1])
    if not recordings:
        raise InputError(f"{file} has no row with a finite id, time and position")
    check_motion(motions, form, notes)
    location = location_of(file, formats.has_cases(form))
    if columns is None and (site := levelx.site_of(file)) and levelx.has_several_sites(file.parent):
        location = levelx.site_name(location, site)
    is_unmapped = road_map is None or counts_from_first_marking(road_map)
    if form is HIGHD and is_unmapped and (marked := marked_road(file, recordings)):
        if road_map is not None:
            notes.remarks.append("its map lies beside the tracks, so its lane markings are used")
        road_map = marked
    if road_map is not None:
        if road_map.utm_zone is not None:
            centre = np.median([recordings[0].x, recordings[0].y], axis=1)
            road_map = move_to_origin(road_map, levelx.utm_origin(file), near=centre)
        check_map(road_map, recordings, notes)
    if strict:
        notes.refuse_contradictions(file)
    recordings = [replace(one, road_map=road_map, location=location) for one in recordings]
    if road_map is not None and road_map.lights:
        recordings = [replace(one, signals=signals_for(file, one, columns)) for one in recordings]
        if signals_file(file) is None:
            notes.remarks.append(
                "no table gives the states of the map's lights, so they follow a default cycle, "
                "which the recorded traffic does not heed; data.lights=false turns them off"
            )
    speeds = known.speed[np.isfinite(known.speed)].abs()
    speed = (speeds if len(speeds) else np.concatenate([one.speed for one in recordings])).mean()
    recordings.sort(key=lambda one: one.number)
    tracks = len(known[["case", "track"]].drop_duplicates())
    return TrackTable(form.name, recordings, len(rows), tracks, float(speed), notes)


def read_tracks(
    file: str | Path, road_map: RoadMap | None = None, columns: TableFormat | None = None
) -> Recording:
    """Read a track file that holds one recording.

    Args:
        file: a CSV or Parquet file, as for `read_table`.
        road_map: the map to give the recording.
        columns: the file's format. By default a built-in one is recognised by the header.

    Raises:
        InputError: if the file holds several recordings, or `read_table` refuses it.
    """
    recording, *more = read_table(file, road_map, columns).recordings
    if more:
        raise InputError(f"{file} holds {1 + len(more)} recordings; use read_table")
    return recording


def _read_with_companions(source: TableFile, form: TableFormat, notes: Notes) -> pd.DataFrame:
    """Read a file's rows, and add what its data set keeps in other files or leaves unsaid."""
    file = source.file
    if form is LEVELX or form is HIGHD:
        rows = _read_rows(source, replace(form, frame_rate_hz=levelx.frame_rate(file, notes)))
        rows = levelx.with_kinds(rows, file, form, notes)
        return levelx.convert_highd(rows, file, form) if form is HIGHD else rows
    rows = _read_rows(source, form)
    if form.name == "ngsim":
        rows["case"] = _ngsim_periods(rows, notes)
    if form is formats.INTERACTION and (beside := companions(file).get("pedestrians")):
        walkers = _read_rows(*formats.open_table(beside, PEDESTRIANS))
        rows = pd.concat([rows, walkers.assign(track="P" + walkers.track)], ignore_index=True)
    return rows


def _read_rows(source: TableFile, form: TableFormat) -> pd.DataFrame:
    """Read a file's rows in SI units.

    Returns:
        A column for each of `formats.ROLES`. One that the file lacks is NaN or "", except `frame`.
        `tick` is the time in ticks, and `period` the ticks between two frames, or NaN. `source`
        and `line` say where the row came from.
    """
    table = source.read(form.columns)
    lines = table.index.to_numpy()
    numeric = {role: form.columns[role] for role in table if role not in _LABELS}
    with np.errstate(all="ignore"):
        values = {key: v * form.to_si(key) for key, v in source.numbers(table, numeric).items()}
        if "vx" in values:
            values.setdefault("speed", np.hypot(values["vx"], values["vy"]))
        values["tick"], period = _time_in_ticks(source, form, values, lines)
    texts = {role: as_labels(table[role]) if role in table else "" for role in _LABELS}
    if form is PEDESTRIANS:
        texts["kind"] = "pedestrian"
    absent = dict.fromkeys(("time", "vx", "vy", "speed", "heading", "length", "width"), np.nan)
    rows = pd.DataFrame(absent | values | texts | {"line": lines, "period": period})
    rows["source"] = source
    if "case" in form.required:
        rows["track"] = rows.track.where(rows.case != "", "")
    return rows


def _time_in_ticks(
    source: TableFile, form: TableFormat, values: dict[str, Array], lines: Array
) -> tuple[Array, float]:
    """Each row's time in ticks, and the ticks between two frames, or NaN if that is unknown."""
    if "frame" not in values or form.frame_rate_hz is None:
        return np.round(values["time"] / TICK_S, 4), np.nan
    frames, rate = values["frame"], form.frame_rate_hz
    if (broken := np.isfinite(frames) & (frames != np.round(frames))).any():
        raise InputError(
            f"{source.locate(lines[broken][0])}: {form.columns['frame']} must be a whole number, "
            f"got {frames[broken][0]}"
        )
    # Data sets with other frame rates borrow INTERACTION's layout.
    if form.name.startswith("interaction") and "time" in values:
        timed = np.isfinite(frames + values["time"])
        if timed.any() and (span := np.ptp(frames[timed])):
            rate = round(float(span / np.ptp(values["time"][timed])), 2)
            what = f"{source.file}: the frame rate by timestamp_ms"
            check_range(what, rate, *limits.FRAME_RATES_HZ)
    return np.round(frames * (10 / rate), 4), 10 / rate


def _case_numbers(cases: pd.Series, file: Path) -> list[int]:
    """Number the cases, sorted as text: by their names if all are numbers, else from 0."""
    names = sorted(set(cases))
    if names == [""]:
        return [recording_number(file)]
    if all(re.fullmatch(r"|0|[1-9]\d{0,14}", name, re.ASCII) for name in names):
        return [int(name or -1) for name in names]
    return list(range(len(names)))


def _ngsim_periods(rows: pd.DataFrame, notes: Notes) -> pd.Series:
    """Give each of NGSIM's recording periods a `case` of its own.

    Ids and frames start again in each period, so periods are told apart by the time of frame 0.
    """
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
