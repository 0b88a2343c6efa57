"""The recordings that the `data` keys name, by location and number."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from experiments import console
from hrl._checks import check_count
from hrl.driving import recordings
from hrl.driving.recordings import Recording, RoadMap, TableFormat
from hrl.driving.recordings.files import companions, is_scenario
from hrl.driving.recordings.tables import has_cases, location_of, open_table
from hrl.errors import InputError


class Source(NamedTuple):
    """A function that loads a recording, and the files that it comes from."""

    load: Callable[[], Recording]
    files: tuple[Path, ...] = ()


class Place(NamedTuple):
    """The track files of a folder by number, or one file that has its recordings as cases."""

    name: str
    files: dict[int, Path]
    has_cases: bool
    map_file: Path | None = None


def find_locations(data: Mapping[str, Any]) -> dict[str, dict[int, Source]]:
    if data["path"] is None:
        synthetic = data["synthetic"]
        check_count("data.synthetic.recordings", synthetic["recordings"])
        generate = partial(recordings.synthetic_roundabout, synthetic["seed"], synthetic["seconds"])
        numbers = range(synthetic["recordings"])
        return {"synthetic": {n: Source(partial(generate, n)) for n in numbers}}
    return {place.name: dict(_sources(place, data)) for place in find_places(data)}


def column_map(data: Mapping[str, Any]) -> TableFormat | None:
    return None if data["columns"] is None else recordings.read_column_map(data["columns"])


def find_places(data: Mapping[str, Any]) -> list[Place]:
    paths, columns = _as_list(data["path"]), column_map(data)
    if not paths or None in paths:
        raise InputError(f"data.path must name folders or files, got {paths}")
    places: dict[Path, Place] = {}
    seen: set[Path] = set()
    for path in map(Path, paths):
        for number, file in recordings.find_track_files(path).items():
            if file.resolve() in seen:  # or it could be both trained and tested on
                raise InputError(f"data.path names {file} twice")
            seen.add(file.resolve())
            cases = not is_scenario(file) and has_cases(*open_table(file, columns))
            home = file if cases else path if path.is_dir() else file.parent
            name = location_of(file, True) if cases else home.absolute().name
            files = places.setdefault(home, Place(name, {}, cases)).files
            if (other := files.setdefault(number, file)) != file:
                raise InputError(f"{other} and {file} are both recording {number}")
    maps = _as_list(data["map"]) if data["map"] is not None else [None] * len(places)
    if len(maps) != len(places):
        raise InputError(
            f"data.map must name one map for each of the {len(places)} locations of data.path, "
            f"with null for the one beside the data; got {len(maps)}"
        )
    names = [place.name for place in places.values()]
    return [
        place._replace(
            name=place.name if names.count(place.name) == 1 else str(home),
            map_file=Path(named) if named else recordings.find_map(home),
        )
        for (home, place), named in zip(places.items(), maps, strict=True)
    ]


def _sources(place: Place, data: Mapping[str, Any]) -> Iterator[tuple[int, Source]]:
    road_map = recordings.read_map(place.map_file) if place.map_file else None
    shared = [Path(file) for file in (place.map_file, data["columns"]) if file]
    for number, file in place.files.items():
        read = partial(_read, file, road_map, column_map(data), place.name)
        files = (file, *companions(file).values(), *shared)
        if place.has_cases:
            yield from ((one.number, Source(partial(replace, one), files)) for one in read())
        else:
            yield number, Source(lambda read=read, n=number: replace(read()[0], number=n), files)  # type: ignore[misc]


def _read(
    file: Path, road_map: RoadMap | None, columns: TableFormat | None, name: str
) -> list[Recording]:
    table = recordings.read_table(file, road_map, columns)
    for warning in table.notes.warnings():
        console.say(f"{file.name}: {warning}")
    return [one if is_scenario(file) else replace(one, location=name) for one in table.recordings]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
