"""`signals_for`: what a map's traffic lights show during a recording.

A table beside the track file may say so. It has a row for each change, with the columns `light`,
`state`, and either `frame` or `time_s` on the track file's clock.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import levelx
from hrl.driving.recordings.file_names import stem_of, tables_in
from hrl.driving.recordings.formats import HIGHD, LEVELX, TableFormat, open_table
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.table_file import TableFile, as_labels, normalize_name
from hrl.driving.roads.light_cycle import default_cycle
from hrl.driving.roads.signals import OFF, STATE_NAMES, Signals
from hrl.errors import InputError

_COLUMNS = {name: name for name in ("light", "state", "frame", "time_s")}
_STATES = {normalize_name(name): state for state, name in enumerate(STATE_NAMES)}
_MOST_TICKS_AFTER = 6000  # for which changes after a recording's end are kept


def signals_file(file: Path) -> Path | None:
    """The table of light states beside a track file, if there is one.

    Its name has `signals` in place of `vehicle_tracks` or `tracks`, or else ends in `_signals`.
    """
    stem = stem_of(file).lower()
    name, replaced = re.subn("(vehicle_)?tracks", "signals", stem, count=1)
    name = name if replaced else f"{stem}_signals"
    return next((one for one in tables_in(file.parent) if stem_of(one).lower() == name), None)


def signals_for(
    file: Path | None, recording: Recording, columns: TableFormat | None = None
) -> Signals | None:
    """The states of a recording's lights, from its table or else from `default_cycle`.

    By a table, a light is off until its first row. It keeps its last state until both the
    recording and the table have ended.

    Args:
        file: the track file, if the recording comes from one.
        recording: the recording, with its map.
        columns: the track file's format, if it is not a built-in one.

    Returns:
        The states, or `None` if there is no map or it has no lights.

    Raises:
        InputError: if the table cannot be read, or does not fit the map or the track file.
    """
    if (road_map := recording.road_map) is None or not road_map.lights:
        return None
    if file is None or (table := signals_file(file)) is None:
        return default_cycle(road_map)
    ids = [light.id for light in road_map.lights]
    changes = _read_changes(table, ids, file, columns)
    first = int(recording.first_frame.min())
    rows = np.ceil(changes.tick - first - 1e-3)
    if rows.min() >= recording.ticks:
        raise InputError(f"{table} begins after the end of {file.name}; check its clock")
    count = np.clip(rows.max() + 1, recording.ticks, recording.ticks + _MOST_TICKS_AFTER)
    ticks = np.arange(int(count))
    shown = {light: np.full(len(ticks), OFF, np.uint8) for light in ids}
    for light, own in changes.assign(row=rows).groupby("light"):
        shown[light][:] = np.append(OFF, own.state)[own.row.searchsorted(ticks, "right")]
    return Signals(np.column_stack([shown[light] for light in ids]), first)


def _read_changes(
    table: Path, ids: list[str], file: Path, columns: TableFormat | None
) -> pd.DataFrame:
    """The columns `light`, `state` and `tick` of a table, in the order of time."""
    wanted = set(map(normalize_name, _COLUMNS))
    source = TableFile(table, lambda header: len(wanted - set(map(normalize_name, header))))
    if wanted - set(map(normalize_name, source.header)) not in ({"frame"}, {"times"}):
        raise InputError(
            f"{table} must have the columns light, state, and either frame or time_s; its header "
            f"has {', '.join(source.header)[:300]!r}"
        )
    cells = source.read(_COLUMNS)
    clock = "frame" if "frame" in cells else "time_s"
    times = source.numbers(cells, {clock: clock})[clock]
    states = cells.state.map(normalize_name).map(_STATES)
    changes = pd.DataFrame({"light": as_labels(cells.light), "state": states, "time": times})
    is_other = changes.duplicated(["light", "time"]) & ~changes.duplicated()
    for column, wrong, reason in (
        (clock, ~np.isfinite(changes.time), f"{clock} must be a finite number"),
        ("state", states.isna(), f"state must be one of {', '.join(STATE_NAMES)}"),
        (
            "light",
            ~changes.light.isin(ids),
            f"light must be the id of a traffic_light element for cars, such as {ids[0]}",
        ),
        ("state", is_other, "an earlier line gives this light another state at this time"),
    ):
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(
                f"{source.locate(line)}: {reason}, got {str(cells[column][line])[:40]!r}"
            )
    rate_hz, origin_s = _clock_of(file, columns, table)
    if clock == "frame" and rate_hz is None:
        raise InputError(f"{table} must give time_s, since {file.name} does not count frames")
    seconds = times / rate_hz if rate_hz and clock == "frame" else times - origin_s
    return changes.assign(tick=seconds / TICK_S).sort_values("tick")


def _clock_of(file: Path, columns: TableFormat | None, table: Path) -> tuple[float | None, float]:
    """A track file's frame rate in Hz, if it counts frames, and its time in s at tick 0."""
    source, form = open_table(file, columns)
    if form is LEVELX or form is HIGHD:
        return levelx.frame_rate(file, Notes()), 0.0
    names = {role: form.columns[role] for role in ("frame", "time", "case") if role in form.columns}
    cells = source.read(names)
    if "case" in cells and len(set(as_labels(cells.pop("case"))) - {""}) > 1:
        raise InputError(f"{table} cannot serve the several cases of {file.name}; give each a file")
    rate_hz = form.frame_rate_hz if "frame" in cells else None
    if rate_hz is None or "time" not in cells:
        return rate_hz, 0.0
    values = source.numbers(cells, {role: names[role] for role in cells})
    is_timed = np.isfinite(values["frame"] + values["time"])
    if not is_timed.any():
        return rate_hz, 0.0
    frames, seconds = values["frame"][is_timed], values["time"][is_timed] * form.to_si("time")
    if form.name.startswith("interaction") and np.ptp(frames):  # others borrow its layout
        rate_hz = round(float(np.ptp(frames) / np.ptp(seconds)), 2)
    return rate_hz, float(np.median(seconds - frames / rate_hz))
