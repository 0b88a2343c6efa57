"""Which files of a folder hold tracks, and which others belong to them."""

import re
from pathlib import Path

from hrl.errors import InputError

_TABLE = re.compile(r"(?P<stem>[^.].*?)(\.(csv|tsv)(\.gz)?|\.parquet)", re.IGNORECASE)
_NUMBERED = re.compile(r"vehicle_tracks_\d+|\d+_tracks", re.IGNORECASE)
_COMPANION = re.compile(r"pedestrian_tracks_\d+|\d+_(tracks|recording)Meta", re.IGNORECASE)


def find_track_files(path: str | Path) -> dict[int, Path]:
    """The track files of a folder, or the one file named, by recording number.

    That is the last number in a file's name, or where those clash its place in the alphabet.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if not path.is_dir():
        return {number_of(path): path}
    tables = [
        file for file in sorted(path.iterdir()) if file.is_file() and _TABLE.fullmatch(file.name)
    ]
    if named := [file for file in tables if _NUMBERED.fullmatch(stem_of(file))]:
        files: dict[int, Path] = {}
        for file in named:
            if (other := files.setdefault(number_of(file), file)) != file:
                raise InputError(f"{other} and {file} are both recording {number_of(file)}")
        return dict(sorted(files.items()))
    tables = [file for file in tables if not _COMPANION.fullmatch(stem_of(file))]
    if not (tables := tables or sorted(path.glob("*/scenario_*.parquet"))):
        locations = sorted({str(file.parent) for file in path.glob("*/*.csv*")})
        hint = f"; name one location, such as {locations[0]}" if locations else ""
        raise InputError(f"{path} holds no CSV or Parquet file of tracks{hint}")
    numbers = list(map(number_of, tables))
    if len(set(numbers)) < len(tables) or is_scenario(tables[0]):
        return dict(enumerate(tables))
    return dict(sorted(zip(numbers, tables, strict=True)))


def stem_of(file: Path) -> str:
    return match["stem"] if (match := _TABLE.fullmatch(file.name)) else file.stem


def is_scenario(file: Path) -> bool:
    """Argoverse names its files by a hash, and each lies on another road."""
    return bool(re.fullmatch(r"scenario_[0-9a-f-]{36}", stem_of(file)))


def number_of(file: Path) -> int:
    numbers = re.findall(r"\d+", stem_of(file))
    return int(numbers[-1]) if numbers and not is_scenario(file) else 0


def companions(file: Path) -> dict[str, Path]:
    """The files beside a track file that say more of it: `pedestrians`, `kinds` and `rate`."""
    stem = stem_of(file).lower()
    wanted = {}
    if _NUMBERED.fullmatch(stem):
        wanted = {
            stem.replace("vehicle_", "pedestrian_"): "pedestrians",
            f"{stem}meta": "kinds",
            stem.replace("_tracks", "_recordingmeta"): "rate",
        }
    tables = (
        (one for one in sorted(file.parent.iterdir()) if _TABLE.fullmatch(one.name))
        if wanted
        else ()
    )
    names = {stem_of(one).lower(): one for one in tables}
    return {role: names[name] for name, role in wanted.items() if name in names and name != stem}
