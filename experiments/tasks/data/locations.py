"""Finding the track files and maps that `data.path` names, by location and recording number."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.schema.envs import DataConfig
from experiments.console import say
from experiments.runs.files import DataFile
from experiments.tasks.data.copies import Outline
from experiments.tasks.data.scenario_cache import Converted, convert_scenarios
from hrl.driving import recordings
from hrl.driving.recordings import Recording, TableFormat, levelx
from hrl.driving.recordings.discovery import classify_tables, find_named_map, find_site_map
from hrl.driving.recordings.file_names import companions, is_scenario, is_tfrecord, location_of
from hrl.driving.recordings.formats import has_cases, open_table
from hrl.driving.recordings.light_states import signals_file
from hrl.driving.recordings.loading import read_with_found_map
from hrl.driving.recordings.scenarios import Scenario, find_scenarios
from hrl.driving.recordings.synthetic import check_synthetic_size
from hrl.errors import InputError, errors_about
from hrl.runtime.checks import check_choice

Synthesize = Callable[[int, float, int], Recording]  # from a seed, seconds and a number
_ROADS: dict[str, Synthesize] = {
    "roundabout": recordings.synthetic_roundabout,
    "highway": recordings.synthetic_highway,
    "town": recordings.synthetic_town,
}


@dataclass(frozen=True, eq=False)
class Source:
    """A recording that is ready to be loaded.

    Attributes:
        load: loads it. Unless it is a scenario, that is done only once.
        files: those that it comes from, the tracks' first.
        converted: its entry in the cache, if it is a scenario.
    """

    load: Callable[[], Recording]
    files: tuple[DataFile, ...] = ()
    converted: Converted | None = None

    @property
    def lane_km(self) -> float:
        """What it takes up of a window. That is 0 unless it is a scenario."""
        return self.converted.lane_km if self.converted else 0.0

    def outline(self) -> Outline:
        return self.converted.outline if self.converted else Outline.of(self.load())


class Place(NamedTuple):
    """A location: the track files of a folder or of one of its sites, or one file of cases.

    A file of cases has a column `case_id`, and each case in it is a recording. All scenarios of
    a path are one location, though each has a road of its own.

    Attributes:
        files: the track files, by recording number.
        scenarios: under the same numbers, those that are read with their own maps.
        warnings: about the folder, as opposed to one of its track files.
        site_map: the map that levelX's release keeps for this site.
        is_map_named: whether `map_file` is one of `data.map`.
    """

    name: str
    files: dict[int, Path]
    scenarios: dict[int, Scenario]
    has_cases: bool
    map_file: Path | None = None
    warnings: tuple[str, ...] = ()
    site_map: Path | None = None
    is_map_named: bool = False

    def track_files(self) -> list[DataFile]:
        """The files of its tracks, as a run's header has them."""
        if not self.scenarios:
            return list(self.files.values())
        return [one.files[0] for one in convert_scenarios(list(self.scenarios.values()), say)[0]]


def find_locations(
    data: DataConfig,
    synthesize: Synthesize = recordings.synthetic_roundabout,
    tell: Callable[[str], None] = say,
) -> dict[str, dict[int, Source]]:
    """A `Source` for every recording, by location name and recording number.

    `tell` gets a sentence on each thing that is irregular.
    """
    if data.path is None:
        synthetic = data.synthetic
        check_synthetic_size(synthetic.seconds, synthetic.recordings, "data.synthetic.")
        if data.map is not None:
            return _filled_map(data)
        if synthetic.road is not None:
            check_choice("data.synthetic.road", synthetic.road, tuple(_ROADS))
            synthesize = _ROADS[synthetic.road]

        def generate(number: int) -> Recording:
            return as_set(synthesize(synthetic.seed, synthetic.seconds, number), data)

        numbers = range(synthetic.recordings)
        return {"synthetic": {n: Source(cache(partial(generate, n))) for n in numbers}}
    return {place.name: dict(_sources(place, data, tell)) for place in find_places(data)}


def _filled_map(data: DataConfig) -> dict[str, dict[int, Source]]:
    """Random trips on the map of `data.map`."""
    if not isinstance(data.map, str):
        raise InputError(f"without data.path, data.map must name one map, got {data.map}")
    road_map, synthetic = recordings.read_map(file := Path(data.map)), data.synthetic

    def generate(number: int) -> Recording:
        with errors_about("data.synthetic"):
            given = synthetic.per_minute, synthetic.seconds, synthetic.seed, number
            return as_set(recordings.random_trips(road_map, *given), data, location=file.stem)

    numbers = range(synthetic.recordings)
    return {file.stem: {n: Source(cache(partial(generate, n)), (file,)) for n in numbers}}


def column_map(data: DataConfig) -> TableFormat | None:
    """Read the file of `data.columns`, if there is one."""
    return None if data.columns is None else recordings.read_column_map(data.columns)


def find_places(data: DataConfig) -> list[Place]:
    """List the locations of `data.path` in its order, and a folder's sites by `locationId`."""
    folders = _whole_folders(data)
    by_site = data.by_site and data.columns is None
    groups = [_sites(home, place) if by_site else [place] for home, place in folders.items()]
    if any(_is_by_folder(split, groups) for split in data.splits.values()):
        groups = [[place] for place in folders.values()]
    places = [place for group in groups for place in group]
    maps = [None] * len(places) if data.map is None else _as_list(data.map)
    if len(maps) == len(groups):
        maps = [named for named, group in zip(maps, groups, strict=True) for _ in group]
    if len(maps) != len(places):
        raise InputError(
            f"data.map must name one map for each of the {len(places)} locations of data.path "
            f"({', '.join(place.name for place in places)}), with null for the one beside the "
            f"data; got {len(maps)}"
        )
    return [
        _with_named_map(place, Path(named)) if named else _with_site_map(place)
        for place, named in zip(places, maps, strict=True)
    ]


def _whole_folders(data: DataConfig) -> dict[Path, Place]:
    """A place for each folder and each file of cases, under its path."""
    paths, columns = _as_list(data.path), column_map(data)
    if not paths or None in paths:
        raise InputError(f"data.path must name folders or files, got {paths}")
    places: dict[Path, Place] = {}
    seen, resolve = set[tuple[Path, int | None]](), cache(Path.resolve)
    for path in map(Path, paths):
        scenarios = dict(enumerate(find_scenarios(path) if columns is None else ()))
        scenarios = {n: s for n, s in scenarios.items() if data.scenarios or s.offset is not None}
        tracks, others = {n: one.file for n, one in scenarios.items()}, list[Path]()
        if not scenarios:
            tracks, others = classify_tables(path, columns, other_names=data.strict)
        is_folder = path.is_dir()
        for number, file in tracks.items():
            key = resolve(file), scenarios[number].offset if scenarios else None
            if key in seen:  # or it could be both trained and tested on
                raise InputError(f"data.path names {file} twice")
            seen.add(key)
            is_table = not (scenarios or is_scenario(file))
            cases = is_table and has_cases(open_table(file, columns)[1])
            home = file if cases else path if is_folder or is_tfrecord(file) else file.parent
            name = location_of(file, True) if cases else home.absolute().name
            files = places.setdefault(home, Place(name, {}, {}, cases)).files
            if (other := files.setdefault(number, file)) != file:
                raise InputError(f"{other} and {file} are both recording {number}")
        places[home].scenarios.update(scenarios)
        passed = (
            f"{one.name}: passed over, since it lacks the columns of tracks" for one in others
        )
        places[home] = places[home]._replace(warnings=(*places[home].warnings, *passed))
    names = [place.name for place in places.values()]
    return {
        home: place._replace(
            name=place.name if names.count(place.name) == 1 else str(home),
            map_file=None if place.scenarios else find_named_map(home),
        )
        for home, place in places.items()
    }


def _sites(home: Path, place: Place) -> list[Place]:
    """Divide a levelX folder into its sites, each with its map. Any other place stays whole."""
    if place.scenarios:
        return [place]
    sites: dict[str | None, dict[int, Path]] = {}
    for number, file in place.files.items():
        sites.setdefault(levelx.site_of(file), {})[number] = file
    if place.has_cases or set(sites) == {None}:
        return [place]
    is_shared = levelx.has_several_sites(home) or len(sites) > 1
    return [
        place._replace(
            name=levelx.site_name(place.name, site) if is_shared else place.name,
            files=sites[site],
            site_map=find_site_map(home, site),
        )
        for site in sorted(sites, key=lambda site: (len(site or ""), site))
    ]


def _with_named_map(place: Place, file: Path) -> Place:
    """Use a map of `data.map`. With it, Argoverse's scenarios are tables like any other."""
    if any(one.offset is not None for one in place.scenarios.values()):
        raise InputError(
            f"data.map names {file} for {place.name}, but Waymo's scenarios bring their own maps"
        )
    return place._replace(map_file=file, is_map_named=True, scenarios={})


def _with_site_map(place: Place) -> Place:
    """Use the site's map. The user has not named it, so an unreadable one is only a warning."""
    if place.site_map is None:
        return place
    try:
        recordings.read_map(place.site_map)
    except InputError as error:
        return place._replace(warnings=(*place.warnings, f"{error}; it is left out"))
    return place._replace(map_file=place.site_map)


def _is_by_folder(split: Any, groups: list[list[Place]]) -> bool:
    """Whether a split has a list for each folder, though some folder has several sites."""
    is_nested = isinstance(split, list) and all(isinstance(one, list) for one in split)
    return is_nested and len(split) == len(groups) < sum(map(len, groups))


def _sources(
    place: Place, data: DataConfig, tell: Callable[[str], None]
) -> Iterator[tuple[int, Source]]:
    for warning in place.warnings:
        tell(warning)
    if place.scenarios:
        converted, notes = convert_scenarios(list(place.scenarios.values()), tell)
        for warning in notes.warnings():
            tell(f"{place.name}: {warning}")
        for number, one in zip(place.scenarios, converted, strict=True):
            yield number, Source(partial(_load_scenario, one, number, data), one.files, one)
        return
    road_map = recordings.read_map(place.map_file) if place.map_file else None
    shared, columns = [Path(one) for one in (place.map_file, data.columns) if one], column_map(data)

    def read(file: Path) -> list[Recording]:
        if data.strict and not place.is_map_named:
            table = read_with_found_map(file, road_map, columns)
        else:
            table = recordings.read_table(file, road_map, columns, strict=data.strict)
        for warning in table.notes.warnings():
            tell(f"{file.name}: {warning}")
        given: dict[str, Any] = {} if is_scenario(file) else {"location": place.name}
        return [as_set(one, data, **given) for one in table.recordings]

    def read_one(file: Path, number: int) -> Recording:
        return replace(read(file)[0], number=number)

    for number, file in place.files.items():
        states = signals_file(file) if data.lights and road_map and road_map.lights else None
        files = (file, *companions(file).values(), *filter(None, [states]), *shared)
        if place.has_cases:
            yield from ((o.number, Source(cache(partial(replace, o)), files)) for o in read(file))
        else:
            yield number, Source(cache(partial(read_one, file, number)), files)


def _load_scenario(converted: Converted, number: int, data: DataConfig) -> Recording:
    return as_set(converted.load(), data, number=number)


def as_set(recording: Recording, data: DataConfig, **more: Any) -> Recording:
    """A recording under the settings of `data`."""
    more |= {} if data.lights else {"signals": None}
    return replace(recording, parked_egos=data.parked_egos, whole_tracks=data.whole_tracks, **more)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
