"""How data sets name their files: recording numbers, locations, and the companions of a file."""

import re
from pathlib import Path

_TABLE = re.compile(r"(?P<stem>[^.].*?)(\.(csv|tsv)(\.gz)?|\.parquet)", re.IGNORECASE)
_NUMBERED = re.compile(r"vehicle_tracks_\d+|\d+_tracks", re.IGNORECASE)
_COMPANION = re.compile(
    r"(pedestrian_tracks|signals)_\d+|\d+_(tracks|recording)Meta|.+_signals", re.IGNORECASE
)
_TFRECORD = re.compile(r"[^.].*\.tfrecords?(-\d+-of-\d+)?", re.IGNORECASE)
_UNREADABLE = re.compile(r"(\.csv)?(\.(txt|dat|xlsx?|ods|zip|gz|bz2|xz|zst))?", re.IGNORECASE)


def tables_in(folder: Path) -> list[Path]:
    """The CSV, TSV and Parquet files of a folder, sorted by name. Hidden files are left out."""
    return sorted(one for one in folder.iterdir() if _TABLE.fullmatch(one.name) and one.is_file())


def stem_of(file: Path) -> str:
    """A file's name without its suffixes, such as `.csv.gz`."""
    return match["stem"] if (match := _TABLE.fullmatch(file.name)) else file.stem


def is_numbered_tracks(file: Path) -> bool:
    """Whether a file is named like INTERACTION's `vehicle_tracks_N` or levelX's `N_tracks`."""
    return bool(_NUMBERED.fullmatch(stem_of(file)))


def unreadable_number(file: Path) -> int | None:
    """The number of a file that is named as numbered tracks, with a suffix that is not read."""
    stem = _NUMBERED.match(file.name)
    if stem is None or _TABLE.fullmatch(file.name) or not file.is_file():
        return None
    return recording_number(Path(stem[0])) if _UNREADABLE.fullmatch(file.name, stem.end()) else None


def is_companion(file: Path) -> bool:
    """Whether a file is named like one of the `companions` of a track file."""
    return bool(_COMPANION.fullmatch(stem_of(file)))


def is_scenario(file: Path) -> bool:
    """Whether a file is an Argoverse scenario. Each is named by a hash, and has its own road."""
    return bool(re.fullmatch(r"scenario_[0-9a-f-]{36}", stem_of(file)))


def scenario_map(file: Path) -> Path | None:
    """The map beside an Argoverse scenario, if it is there."""
    beside = file.with_name(f"log_map_archive_{stem_of(file).removeprefix('scenario_')}.json")
    return beside if beside.is_file() else None


def is_tfrecord(file: Path) -> bool:
    """Whether a file is named like Waymo's, such as `training.tfrecord-00000-of-01000`."""
    return bool(_TFRECORD.fullmatch(file.name))


def recording_number(file: Path) -> int:
    """The last number in a file's name. It is 0 if there is none, and for a scenario."""
    numbers = re.findall(r"\d+", stem_of(file))
    return int(numbers[-1]) if numbers and not is_scenario(file) else 0


def location_of(file: Path, has_cases: bool) -> str:
    """The name of a file's folder or, for a scenario or a file of cases, of the file itself."""
    if has_cases or is_scenario(file):
        return re.sub(r"_(train|val|test)$", "", stem_of(file))
    return file.absolute().parent.name


def companions(file: Path) -> dict[str, Path]:
    """Find the files beside a track file that complete it.

    Returns:
        Those that exist, under the keys `pedestrians` (INTERACTION), and `tracks` and `recording`
        (levelX's meta files).
    """
    if not is_numbered_tracks(file):
        return {}
    stem = stem_of(file).lower()
    wanted = {
        stem.replace("vehicle_", "pedestrian_"): "pedestrians",
        f"{stem}meta": "tracks",
        stem.replace("_tracks", "_recordingmeta"): "recording",
    }
    beside = sorted(one for one in file.parent.iterdir() if _TABLE.fullmatch(one.name))
    names = {stem_of(one).lower(): one for one in beside}
    return {role: names[name] for name, role in wanted.items() if name in names and name != stem}
