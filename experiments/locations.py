"""The recordings that the `data` keys name, by location and number."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hrl.driving import recordings
from hrl.errors import InputError, check_count

Location = dict[int, Callable[[], recordings.Recording]]


def find_locations(data: Mapping[str, Any]) -> dict[str, Location]:
    """A function that loads each recording. The files of one folder are one location."""
    if data["path"] is None:
        synthetic = data["synthetic"]
        check_count("data.synthetic.recordings", synthetic["recordings"])
        generate = partial(recordings.synthetic_roundabout, synthetic["seed"], synthetic["seconds"])
        return {"synthetic": {n: partial(generate, n) for n in range(synthetic["recordings"])}}
    folders = _files_by_folder(_as_list(data["path"]))
    maps = _as_list(data["map"]) if data["map"] is not None else [None] * len(folders)
    if len(maps) != len(folders):
        raise InputError(
            f"data.map must name one map for each of the {len(folders)} locations of data.path, "
            f"with null for the one beside the data; got {len(maps)}"
        )
    names, locations = [folder.name for folder in folders], {}
    for (folder, files), named_map in zip(folders.items(), maps, strict=True):
        name = folder.name if names.count(folder.name) == 1 else str(folder)
        map_file = named_map or recordings.find_map(folder)
        road_map = recordings.read_map(map_file) if map_file else None
        loaders: Location = {n: partial(_read, file, road_map, name) for n, file in files.items()}
        locations[name] = loaders
    return locations


def _files_by_folder(paths: list[str]) -> dict[Path, dict[int, Path]]:
    if not paths or None in paths:
        raise InputError(f"data.path must name folders or files, got {paths}")
    folders: dict[Path, dict[int, Path]] = {}
    seen: set[Path] = set()
    for path in paths:
        for number, file in recordings.find_track_files(path).items():
            if file.resolve() in seen:  # or it could be both trained and tested on
                raise InputError(f"data.path names {file} twice")
            seen.add(file.resolve())
            if (other := folders.setdefault(file.parent, {}).setdefault(number, file)) != file:
                raise InputError(f"{other} and {file} are both recording {number}")
    return folders


def _read(file: Path, road_map: recordings.RoadMap | None, name: str) -> recordings.Recording:
    return replace(recordings.read_tracks(file, road_map), location=name)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
