"""`hrl inspect`: summarise demonstrations, or track files with their faults and their lanes."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.config.schema import Config
from experiments.config.schema.envs import DataConfig
from experiments.console import say, show_table
from experiments.report.driving.lane_graph import lane_graph_section
from experiments.report.page import Section, noting_failure, write_page
from experiments.runs.safe_writing import locked_folder
from experiments.tasks.data.locations import Place, as_set, column_map, find_places
from experiments.tasks.task import evenly
from hrl.demonstrations.summary import summarize_stored
from hrl.driving.envs.journeys import check_drivable, count_journeys, road_under
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording, TrackTable, read_map, read_table
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.scenarios import read_scenario
from hrl.errors import InputError, errors_about
from hrl.runtime.checks import check_choice, check_vacant

_SCENARIOS_READ, _SCENARIOS_DRAWN = 100, 3  # of a location. Each takes about a tenth of a second


def main(config: Config) -> None:
    """Print the summary of the files of `data.path`, or else of `demos`, as a table or as JSON."""
    check_choice("output", config.output, ("text", "json"))
    if config.demos is None and config.data.path is None:
        raise InputError("say what to inspect: data.path=FILE, data.path=FOLDER or demos=PATH")
    if config.demos is None or config.data.path is not None:
        _inspect_tracks(config)
    else:
        _inspect_demonstrations(Path(config.demos), config.output)


def _inspect_demonstrations(path: Path, output: str) -> None:
    with errors_about(path):
        facts: dict[str, Any] = summarize_stored(path)
    if output == "json":
        print(json.dumps(facts, indent=2))
    else:
        show_table(facts)


class _Scenarios:
    """Sums over the scenarios of a location. Only the first few are kept, to be drawn."""

    def __init__(self) -> None:
        self.notes, self.journeys, self.with_lanes = Notes(), Counter[str](), 0
        self.drawn: dict[str, list[Recording]] = {}

    def add(self, table: TrackTable) -> None:
        self.notes.counts.update(table.notes.counts)
        self.journeys.update(count_journeys(table.recordings))
        try:
            road_under(table.recordings[0])
        except InputError:
            self.notes.add("no_lanes", 1)
            return
        self.with_lanes += 1
        if len(self.drawn) < _SCENARIOS_DRAWN:
            self.drawn[table.recordings[0].location] = list(table.recordings)


def _sampled(place: Place) -> Place:
    """A location with no more scenarios than can be read in a few seconds."""
    if len(place.scenarios) <= _SCENARIOS_READ:
        return place
    files = {n: place.files[n] for n in evenly(list(place.scenarios), _SCENARIOS_READ)}
    said = (
        f"{place.name}: these figures are of {len(files)} of its {len(place.scenarios):,} "
        "scenarios, spread evenly. Every other command reads and checks them all"
    )
    return place._replace(files=files, warnings=(*place.warnings, said))


def _tables(place: Place, data: DataConfig) -> Iterator[tuple[int, TrackTable]]:
    road_map = read_map(place.map_file) if place.map_file else None
    for number, file in place.files.items():
        if number in place.scenarios:
            table = read_scenario(place.scenarios[number])
        else:
            table = read_table(file, road_map, column_map(data), strict=False)
        yield number, replace(table, recordings=[as_set(one, data) for one in table.recordings])


def _inspect_tracks(config: Config) -> None:
    formats, maps, warnings = dict[str, None](), [], list[str]()
    sums, irregular, journeys = Counter[str](), Counter[str](), Counter[str]()
    speed_sum, mapped, drawn = 0.0, dict[str, list[Recording]](), dict[str, list[Recording]]()
    places = list(map(_sampled, find_places(config.data)))
    for place in places:
        warnings += place.warnings
        sums.update(files=len(set(place.files.values())))
        scenarios = _Scenarios()
        for number, table in _tables(place, config.data):
            formats[table.format] = None
            speed_sum += table.mean_speed_mps * table.rows
            sums.update(recordings=len(table.recordings), rows=table.rows, tracks=table.tracks)
            for one in table.recordings:
                sums.update(vehicles=len(one.vehicles), egos=len(one.egos), ticks=one.ticks)
            if number in place.scenarios:
                scenarios.add(table)
                continue
            if table.recordings[0].road_map is not None:
                mapped.setdefault(place.name, []).extend(table.recordings)
            irregular += table.notes.counts
            warnings += [f"{place.files[number].name}: {one}" for one in table.notes.warnings()]
        if place.map_file is not None and (road_map := mapped[place.name][0].road_map):
            maps.append(f"{place.map_file.name} ({len(road_map.lanelets)} lanelets)")
        elif place.name in mapped:
            maps.append(f"the lane markings of {place.name}")
        if scenarios.with_lanes:
            maps.append(f"{scenarios.with_lanes:,} of {place.name}, one for each scenario")
        irregular += scenarios.notes.counts
        warnings += [f"{place.name}: {one}" for one in scenarios.notes.warnings()]
        journeys.update(scenarios.journeys)
        drawn |= scenarios.drawn
    seconds = round(sums.pop("ticks") * TICK_S, 1)
    facts = {"format": ", ".join(formats), **sums, "seconds": seconds}
    facts |= {"mean_speed_mps": speed_sum / sums["rows"], "map": ", ".join(maps) or None}
    if unmapped := ", ".join(
        one.name for one in places if not (one.name in mapped or one.scenarios)
    ):
        facts["steering"] = f"needs a Lanelet2 map of {unmapped}; name it with data.map"
    more_warnings = [] if irregular["map_off_tracks"] else warnings  # that has been said
    mapped = {name: own for name, own in mapped.items() if _has_lanes(own, more_warnings)}
    if mapped:
        journeys.update(count_journeys([one for own in mapped.values() for one in own]))
    facts |= journeys
    drawn = mapped | dict(list(drawn.items())[:_SCENARIOS_DRAWN])
    if drawn and config.report and config.output == "text":
        _draw_lane_graphs(drawn, warnings, Path(config.out))
    if config.output == "json":
        more = {"locations": [place.name for place in places], "irregular": irregular}
        print(json.dumps(facts | more | {"warnings": warnings}, indent=2))
        return
    show_table(facts | {"locations": ", ".join(place.name for place in places)})
    for warning in warnings:
        print(warning)


def _has_lanes(recordings: list[Recording], warnings: list[str]) -> bool:
    """Whether their map has a lane graph. What would stop steering there is added to `warnings`."""
    try:
        check_drivable(recordings)
    except InputError as error:
        warnings.append(f"for steering: {error}")
    try:
        count_journeys(recordings)
    except InputError:
        return False
    return True


def _draw_lane_graphs(
    recordings: dict[str, list[Recording]], warnings: list[str], out: Path
) -> None:
    with noting_failure("The picture of the lanes", []), locked_folder(out):
        check_vacant(out)
        sections = [lane_graph_section(name, own) for name, own in recordings.items()]
        sections += [Section("Warnings", notes=warnings)] * bool(warnings)
        write_page(out / "report.html", "Lanes and routes", ", ".join(recordings), sections)
        say(f"The lanes are drawn in {out / 'report.html'}")
