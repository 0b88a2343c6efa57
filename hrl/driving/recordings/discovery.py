"""Finding the track files of a folder, and the map that belongs to them."""

import re
from pathlib import Path

from hrl.driving.recordings import levelx
from hrl.driving.recordings.file_names import (
    is_companion,
    is_numbered,
    is_scenario,
    location_of,
    number_of,
    stem_of,
    tables_in,
)
from hrl.driving.recordings.formats import TableFormat, nearest_format, resembles
from hrl.errors import InputError

_MAP_SUFFIXES = (".osm", ".osm_xy")
_MAP_FOLDERS = ("maps", "lanelets", "lanelet2")


def find_track_files(path: str | Path, columns: TableFormat | None = None) -> dict[int, Path]:
    """The track files of a folder, or the one file named, by recording number.

    That is the last number in a file's name, or where those clash its place in the alphabet.
    Tables of something else are passed over, if one beside them has a known format, or the one
    that `columns` describes.
    """
    return survey(Path(path), columns)[0]


def survey(path: Path, columns: TableFormat | None) -> tuple[dict[int, Path], list[Path]]:
    """What `find_track_files` gives, and the tables that it passes over for their header."""
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if not path.is_dir():
        return {number_of(path): path}, []
    tables = tables_in(path)
    if named := list(filter(is_numbered, tables)):
        files: dict[int, Path] = {}
        for file in named:
            if (other := files.setdefault(number_of(file), file)) != file:
                raise InputError(f"{other} and {file} are both recording {number_of(file)}")
        return dict(sorted(files.items())), []
    tables = [file for file in tables if not is_companion(file)]
    tables, others = _tracks_and_others(tables, sorted(path.glob("*/scenario_*.parquet")), columns)
    if not tables:
        locations = sorted({str(file.parent) for file in path.glob("*/*.csv*")})
        hint = f"; name one location, such as {locations[0]}" if locations else ""
        raise InputError(f"{path} holds no CSV or Parquet file of tracks{hint}")
    numbers = list(map(number_of, tables))
    if len(set(numbers)) < len(tables) or is_scenario(tables[0]):
        return dict(enumerate(tables)), others
    return dict(sorted(zip(numbers, tables, strict=True))), others


def _tracks_and_others(
    tables: list[Path], scenarios_below: list[Path], columns: TableFormat | None
) -> tuple[list[Path], list[Path]]:
    """A table that is in doubt counts as tracks, so that reading it says what is wrong."""
    if not tables:
        return scenarios_below, []
    headers, formats = {}, {}
    scenarios = list(filter(is_scenario, tables))
    for file in [*sorted(set(tables) - set(scenarios)), *(scenarios or scenarios_below)[:1]]:
        try:
            sheet, form = nearest_format(file, columns)
        except InputError:
            continue
        if form.lacking(sheet.header):
            headers[file] = sheet.header
        else:
            formats[re.sub(r"\d+", "", stem_of(file)), form.name] = form
    others = [
        file
        for file, header in headers.items()
        if formats
        and not is_scenario(file)
        and not any(
            series == re.sub(r"\d+", "", stem_of(file)) or resembles(header, form)
            for (series, _), form in formats.items()
        )
    ]
    return [file for file in tables if file not in others] or scenarios_below, others


def find_map(data_path: str | Path) -> Path | None:
    """The Lanelet2 map of a track file, or of a folder that holds one location.

    It is named after levelX's `locationId`, after the folder, or after a file of cases. It lies in
    that folder, or in a `maps` folder up to two above.
    """
    path = Path(data_path).absolute()
    folder = path if path.is_dir() else path.parent
    files = filter(is_numbered, tables_in(path)) if path.is_dir() else [path] * path.exists()
    site, *more = set(map(levelx.site_of, files)) or {None}
    return (None if more else find_site_map(folder, site)) or find_named_map(path)


def find_named_map(path: Path) -> Path | None:
    """The map named after a folder of track files, or after a file of cases."""
    path = path.absolute()
    location = path if path.is_dir() else path.parent
    folders = [location, *(parent / "maps" for parent in _upwards(location))]
    names = [location.name, location_of(path, has_cases=True)]
    candidates = (
        folder / f"{name}{suffix}"
        for folder in folders
        for name in names
        for suffix in _MAP_SUFFIXES
    )
    return next((file for file in candidates if file.is_file()), None)


def find_site_map(folder: Path, site: str | None) -> Path | None:
    """The map of a levelX site, for track files in `folder`.

    The releases keep it as `lanelets/location1.osm`, `maps/lanelets/01_name/location1.osm` or
    `maps/lanelet2/1_name.osm`, beside the folder of the tracks.
    """
    if site is None:
        return None
    folder, number = folder.resolve(), "0*" + re.escape(site.lstrip("0") or "0")
    for parent in _upwards(folder):
        files = sorted(folder.glob("*.osm*")) if parent == folder else []
        for below in sorted(parent.glob("*/")):
            if below.name.lower() in _MAP_FOLDERS:
                files += sorted(below.rglob("*.osm*"))
        for name in (rf"location_?{number}", rf"(location)?{number}_.+"):
            for file in files:
                if file.suffix in _MAP_SUFFIXES and re.fullmatch(name, file.stem, re.IGNORECASE):
                    return file
    return None


def _upwards(folder: Path) -> list[Path]:
    return [folder, *folder.parents][:3]
