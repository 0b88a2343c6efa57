"""`find_track_files` and `find_map`: which files of a folder are tracks, and where their map is."""

import re
from contextlib import suppress
from itertools import product
from pathlib import Path

from hrl.driving.recordings import file_names, levelx
from hrl.driving.recordings.formats import TableFormat, nearest_format, open_table, resembles
from hrl.errors import InputError

_MAP_SUFFIXES = (".osm", ".osm_xy")
_MAP_FOLDERS = ("maps", "lanelets", "lanelet2")


def find_track_files(path: str | Path, columns: TableFormat | None = None) -> dict[int, Path]:
    """Find the track files of one location.

    Tables of something else are passed over, provided that a table beside them has a known
    format, or the one that `columns` describes.

    Args:
        path: a folder, or a single file.
        columns: the files' format, if it is not a built-in one.

    Returns:
        The files by recording number. That is the last number in a file's name or, if two files
        have the same, the file's place in alphabetical order.

    Raises:
        InputError: if there is no track file, or two of INTERACTION or levelX share a number, or a
            file beside those seems to hold tracks and cannot be taken as one more of them.
    """
    return classify_tables(Path(path), columns)[0]


def classify_tables(
    path: Path, columns: TableFormat | None, *, other_names: bool = True
) -> tuple[dict[int, Path], list[Path]]:
    """Return what `find_track_files` does, and the tables that it passes over for their header.

    Without `other_names`, a folder with files named as INTERACTION's or levelX's has only those.
    """
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if not path.is_dir():
        return {file_names.recording_number(path): path}, []
    tables = file_names.tables_in(path)
    if named := list(filter(file_names.is_numbered_tracks, tables)):
        files: dict[int, Path] = {}
        for file in named:
            number = file_names.recording_number(file)
            if (other := files.setdefault(number, file)) != file:
                raise InputError(f"{other} and {file} are both recording {number}")
        others = _add_other_names(files, tables, columns) if other_names else []
        return dict(sorted(files.items())), others
    tables = [file for file in tables if not file_names.is_companion(file)]
    tables, others = _tracks_and_others(tables, sorted(path.glob("*/scenario_*.parquet")), columns)
    if not tables:
        below = [*path.glob("*/*.csv*"), *path.glob("*/*.tfrecord*")]
        locations = sorted({str(file.parent) for file in below})
        hint = f"; name one location, such as {locations[0]}" if locations else ""
        raise InputError(f"{path} holds no CSV or Parquet file of tracks{hint}")
    numbers = list(map(file_names.recording_number, tables))
    if len(set(numbers)) < len(tables) or file_names.is_scenario(tables[0]):
        return dict(enumerate(tables)), others
    return dict(sorted(zip(numbers, tables, strict=True))), others


def _add_other_names(
    files: dict[int, Path], tables: list[Path], columns: TableFormat | None
) -> list[Path]:
    """Add to the numbered `files` the tracks among their folder's `tables`, and return the rest."""
    numbered = list(files.values())
    for file in numbered[0].parent.iterdir():
        if (number := file_names.unreadable_number(file)) is not None and number not in files:
            raise InputError(
                f"{file} is named as recording {number}, but only .csv, .tsv, .csv.gz and .parquet "
                "files are read; save it as one of those, or move it out of the folder"
            )
    odd = [one for one in tables if one not in numbered and not file_names.is_companion(one)]
    others = _tracks_and_others([*numbered, *odd], [], columns)[1] if odd else []
    for file in (one for one in odd if one not in others):
        form, number = open_table(file, columns)[1], file_names.recording_number(file)
        if form.name != nearest_format(numbered[0], columns)[1].name:
            doubt = f"its format, {form.name}, is not that of {numbered[0].name}"
        elif number in files:
            doubt = f"it and {files[number].name} would both be recording {number}"
        elif any(map(file_names.is_companion, tables)):
            doubt = "its name does not show which pedestrians or meta files belong to it"
        else:
            files[number] = file
            continue
        raise InputError(
            f"{file} holds tracks, but {doubt}; name it as the others are named, or move it out "
            "of the folder"
        )
    return [one for one in others if one in odd]


def _tracks_and_others(
    tables: list[Path], scenarios_below: list[Path], columns: TableFormat | None
) -> tuple[list[Path], list[Path]]:
    """A table that is in doubt counts as tracks, so that reading it says what is wrong."""
    if not tables:
        return scenarios_below, []
    unfit_headers, formats, series = {}, {}, set()
    scenarios = list(filter(file_names.is_scenario, tables))  # all alike, so one is enough to open
    for file in [*sorted(set(tables) - set(scenarios)), *(scenarios or scenarios_below)[:1]]:
        with suppress(InputError):
            source, form = nearest_format(file, columns)
            if not form.lacking(source.header):
                formats[form.name] = form
                series.add(_series(file))
            elif not file_names.is_scenario(file):
                unfit_headers[file] = source.header
    others = [
        file
        for file, header in unfit_headers.items()
        if formats and _series(file) not in series
        if not any(resembles(header, form) for form in formats.values())
    ]
    return [file for file in tables if file not in others] or scenarios_below, others


def _series(file: Path) -> str:
    """What the names of files have in common if they differ only in their numbers."""
    return re.sub(r"\d+", "", file_names.stem_of(file))


def find_map(data_path: str | Path) -> Path | None:
    """Find the Lanelet2 map that belongs to some tracks.

    The map is named after levelX's `locationId`, after the folder, or after a file of cases. It
    lies in the tracks' folder, or in a `maps` folder there or up to two levels above.

    Args:
        data_path: a track file, or a folder that holds one location.

    Returns:
        The map's file, or `None` if there is none.
    """
    path = Path(data_path).absolute()
    folder = path if path.is_dir() else path.parent
    files = [path] * path.exists()
    if path.is_dir():
        files = list(filter(file_names.is_numbered_tracks, file_names.tables_in(path)))
    site, *more = set(map(levelx.site_of, files)) or {None}
    return (None if more else find_site_map(folder, site)) or find_named_map(path)


def find_named_map(path: Path) -> Path | None:
    """The map named after a folder of track files, or after a file of cases."""
    path = path.absolute()
    location = path if path.is_dir() else path.parent
    folders = [location, *(parent / "maps" for parent in _with_two_parents(location))]
    names = [location.name, file_names.location_of(path, has_cases=True)]
    for folder, name, suffix in product(folders, names, _MAP_SUFFIXES):
        if (file := folder / f"{name}{suffix}").is_file():
            return file
    return None


def find_site_map(folder: Path, site: str | None) -> Path | None:
    """The map of a levelX site, for track files in `folder`.

    The releases keep it as `lanelets/location1.osm`, `maps/lanelets/01_name/location1.osm` or
    `maps/lanelet2/1_name.osm`, beside the folder of the tracks.
    """
    if site is None:
        return None
    folder, number = folder.resolve(), "0*" + re.escape(site.lstrip("0") or "0")
    for parent in _with_two_parents(folder):
        files = sorted(folder.glob("*.osm*")) if parent == folder else []
        for below in sorted(parent.glob("*/")):
            if below.name.lower() in _MAP_FOLDERS:
                files += sorted(below.rglob("*.osm*"))
        for name in (rf"location_?{number}", rf"(location)?{number}_.+"):
            for file in files:
                if file.suffix in _MAP_SUFFIXES and re.fullmatch(name, file.stem, re.IGNORECASE):
                    return file
    return None


def _with_two_parents(folder: Path) -> list[Path]:
    return [folder, *folder.parents][:3]
