"""What the names of track files say, and which other files belong to them."""

import re
from pathlib import Path

_TABLE = re.compile(r"(?P<stem>[^.].*?)(\.(csv|tsv)(\.gz)?|\.parquet)", re.IGNORECASE)
_NUMBERED = re.compile(r"vehicle_tracks_\d+|\d+_tracks", re.IGNORECASE)
_COMPANION = re.compile(r"pedestrian_tracks_\d+|\d+_(tracks|recording)Meta", re.IGNORECASE)


def tables_in(folder: Path) -> list[Path]:
    return sorted(one for one in folder.iterdir() if _TABLE.fullmatch(one.name) and one.is_file())


def stem_of(file: Path) -> str:
    return match["stem"] if (match := _TABLE.fullmatch(file.name)) else file.stem


def is_numbered(file: Path) -> bool:
    """Whether it is named as INTERACTION or levelX name a track file."""
    return bool(_NUMBERED.fullmatch(stem_of(file)))


def is_companion(file: Path) -> bool:
    return bool(_COMPANION.fullmatch(stem_of(file)))


def is_scenario(file: Path) -> bool:
    """Argoverse names its files by a hash, and each lies on another road."""
    return bool(re.fullmatch(r"scenario_[0-9a-f-]{36}", stem_of(file)))


def number_of(file: Path) -> int:
    numbers = re.findall(r"\d+", stem_of(file))
    return int(numbers[-1]) if numbers and not is_scenario(file) else 0


def location_of(file: Path, has_cases: bool) -> str:
    if has_cases or is_scenario(file):
        return re.sub(r"_(train|val|test)$", "", stem_of(file))
    return file.absolute().parent.name


def companions(file: Path) -> dict[str, Path]:
    """The files beside a track file that say more of it.

    They are INTERACTION's `pedestrians`, and levelX's metadata of the `tracks` and the `recording`.
    """
    if not is_numbered(file):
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


def recording_metas(folder: Path) -> list[Path]:
    """levelX's `NN_recordingMeta.csv` files."""
    return [one for one in tables_in(folder) if stem_of(one).lower().endswith("_recordingmeta")]
