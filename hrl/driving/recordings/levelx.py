"""The meta files and conventions of levelX's data sets: inD, rounD, exiD, uniD and highD.

A recording is `NN_tracks.csv`. `NN_tracksMeta.csv` has a row for each track, and
`NN_recordingMeta.csv` one row for the recording. A site is a place at which levelX has recorded,
and one folder may hold the recordings of several.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.recordings import limits
from hrl.driving.recordings.file_names import companions, stem_of, tables_in
from hrl.driving.recordings.formats import TableFormat
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.table_file import TableFile, as_labels, normalize_name
from hrl.errors import InputError
from hrl.runtime.checks import check_range

_LEFTWARDS = "1"  # highD's drivingDirection
_STANDING_MPS, _CRAWLING_MPS = 0.1, 2.0


def frame_rate(file: Path, notes: Notes) -> float:
    """The frame rate of a track file in Hz. Without a meta file it is 25."""
    meta = companions(file).get("recording")
    notes.add("no_rate", meta is None)
    if meta is None:
        return 25.0
    source, table = _read_meta(meta, "frameRate")
    rate = float(source.numbers(table, {"frameRate": "frameRate"})["frameRate"][0])
    check_range(f"{meta}: frameRate", rate, *limits.FRAME_RATES_HZ)
    return rate


def utm_origin(file: Path) -> tuple[float, float]:
    """The UTM easting and northing in m from which a track file counts; zero if it has none."""
    if (meta := companions(file).get("recording")) is None:
        return 0.0, 0.0
    names = ("xUtmOrigin", "yUtmOrigin")
    source, table = _read_meta(meta, optional=names)
    if not all(name in table for name in names):
        return 0.0, 0.0
    values = source.numbers(table, {name: name for name in names})
    east, north = (float(values[name][0]) for name in names)
    if np.isnan([east, north]).any():
        return 0.0, 0.0
    for name, value in zip(names, (east, north), strict=True):
        check_range(f"{meta}: {name}", value, -limits.COORDINATE_M, limits.COORDINATE_M)
    return east, north


def lane_markings(file: Path) -> list[tuple[float, ...]] | None:
    """The y in m, pointing down and ascending, of highD's upper and of its lower lane markings."""
    if (meta := companions(file).get("recording")) is None:
        return None
    names = ("upperLaneMarkings", "lowerLaneMarkings")
    source, table = _read_meta(meta, optional=names)
    if not all(name in table for name in names):
        return None
    markings = []
    for name, text in table[list(names)].astype("string").fillna("").iloc[0].items():
        cells = pd.Series([cell for cell in text.split(";") if cell.strip()], dtype=object)
        ys = np.unique(pd.to_numeric(cells, errors="coerce").to_numpy(float))
        if len(ys) == 1 or not (np.abs(ys) <= limits.COORDINATE_M).all():
            raise InputError(
                f"{source.locate(table.index[0])}: {name} must be two or more positions like "
                f"8.51;12.59;16.43, got {text[:40]!r}"
            )
        markings.append(tuple(ys.tolist()))
    return markings if any(markings) else None


def speed_limit(file: Path) -> float | None:
    """The `speedLimit` of a track file in m/s, if it has one. highD writes -1 for none."""
    if (meta := companions(file).get("recording")) is None:
        return None
    source, table = _read_meta(meta, optional=("speedLimit",))
    if "speedLimit" not in table:
        return None
    limit = float(source.numbers(table, {"speedLimit": "speedLimit"})["speedLimit"][0])
    return limit if 0 < limit < np.inf else None


def site_of(file: Path) -> str | None:
    """The `locationId` of a track file, if it has one."""
    meta = companions(file).get("recording")
    return None if meta is None else _site_in(meta)


def has_several_sites(folder: Path) -> bool:
    """Whether the meta files of a folder name more than one `locationId`."""
    sites = set()
    for file in tables_in(folder):
        if stem_of(file).lower().endswith("_recordingmeta"):
            with suppress(InputError):  # it is refused when its own recording is read
                sites.add(_site_in(file))
        if len(sites - {None}) > 1:
            return True
    return False


def site_name(folder: str, site: str | None) -> str:
    """The name of a location that shares its folder with others."""
    return folder if site is None else f"{folder}/location{site}"


def with_kinds(rows: pd.DataFrame, file: Path, form: TableFormat, notes: Notes) -> pd.DataFrame:
    """Add each track's class as the column `kind`. Without one, a track with a length is a car."""
    notes.add("no_kinds", "tracks" not in companions(file))
    classes = _track_meta(rows, file, form, "class", required=True)
    guesses = np.where(rows.length > 0, "car", "pedestrian")
    return rows.assign(kind=classes.where(classes != "", guesses))


def convert_highd(rows: pd.DataFrame, file: Path, form: TableFormat) -> pd.DataFrame:
    """Convert highD's rows to box centres with y pointing up, and add headings.

    highD gives the upper-left corner of a box that is aligned with the axes, and its y points
    down. The heading is the velocity's, and turns to the road's direction below 2 m/s, where the
    lateral velocity is mostly noise.
    """
    rows = rows.replace([np.inf, -np.inf], np.nan)
    sizes = rows[["length", "width"]].where(lambda size: size > 0)
    sizes = sizes.fillna(sizes.groupby(rows.track).transform("first")).fillna(0.0)
    usual_vx = rows.vx.groupby(rows.track).transform("median")
    stated = _track_meta(rows, file, form, "drivingDirection", required=False) == _LEFTWARDS
    leftwards = np.where(usual_vx.abs() > _STANDING_MPS, usual_vx < 0, stated)
    along = np.where(leftwards, -1.0, 1.0) * np.maximum(rows.vx.abs(), _CRAWLING_MPS)
    vy = 0.0 - rows.vy  # -rows.vy would make -0.0 of 0.0, and a heading of -π
    return rows.assign(
        x=rows.x + sizes.length / 2,
        y=-(rows.y + sizes.width / 2),
        vy=vy,
        heading=np.arctan2(vy, along),
    )


def _site_in(meta: Path) -> str | None:
    table = _read_meta(meta, optional=("locationId",))[1]
    return (as_labels(table.locationId)[0] or None) if "locationId" in table else None


def _track_meta(
    rows: pd.DataFrame, file: Path, form: TableFormat, column: str, *, required: bool
) -> pd.Series:
    """A column of `NN_tracksMeta.csv` as text, for each of `rows`; empty where it says nothing."""
    values, key = {}, form.columns["track"]
    if (meta := companions(file).get("tracks")) is not None:
        table = _read_meta(meta, key, *[column] * required, optional=(column,))[1]
        if column in table:
            values = dict(zip(as_labels(table[key]), as_labels(table[column]), strict=True))
    return rows.track.map(values).astype(object).where(rows.track.isin(values), "")


def _read_meta(
    file: Path, *required: str, optional: tuple[str, ...] = ()
) -> tuple[TableFile, pd.DataFrame]:
    """Open a meta file and read those of the named columns that it has."""
    names = {name: name for name in (*required, *optional)}
    wanted = set(map(normalize_name, names))
    source = TableFile(file, lambda header: len(wanted - set(map(normalize_name, header))))
    present = set(map(normalize_name, source.header))
    if not set(map(normalize_name, required)) <= present:
        raise InputError(f"{file} must have the columns {', '.join(required)}")
    return source, source.read(names) if wanted & present else pd.DataFrame()
