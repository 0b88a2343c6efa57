"""`as_recordings`: the recordings that an argument names, read from files and folders as needed."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from hrl.driving.recordings.discovery import classify_tables, find_map
from hrl.driving.recordings.formats import TableFormat
from hrl.driving.recordings.reader import TrackTable, read_table
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.scenarios import find_scenarios, read_scenario
from hrl.driving.roads.lanelet2 import read_map
from hrl.driving.roads.road_map import RoadMap
from hrl.errors import InputError

Recordings = Recording | str | os.PathLike[str] | Sequence[Recording | str | os.PathLike[str]]


def as_recordings(given: Recordings) -> list[Recording]:
    """Turn a recording, a track file, a folder of those, or a list of any of them into a list.

    A folder gives all its recordings, in the order of their numbers. Each file gets the map that
    `find_map` finds for it, and each scenario of Waymo or Argoverse its own.
    """
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    recordings, map_of = list[Recording](), cache(read_map)
    for one in [given] if is_one else given:  # type: ignore[union-attr]
        if isinstance(one, Recording):
            recordings.append(one)
            continue
        if not isinstance(one, str | os.PathLike):
            raise InputError(
                "recordings must be a Recording, a track file, a folder, or a list of these, "
                f"got {type(one).__name__}"
            )
        if scenarios := find_scenarios(path := Path(one).expanduser()):
            tables = map(read_scenario, scenarios)
            recordings += [replace(table.recordings[0], number=n) for n, table in enumerate(tables)]
            continue
        for number, file in classify_tables(path, None)[0].items():
            road_map = map_of(found) if (found := find_map(file)) else None
            own = (table := read_with_found_map(file, road_map)).recordings
            if road_map is not None and own[0].road_map is None:
                warnings.warn(f"{file}: {table.notes.warnings()[0]}", stacklevel=2)
            recordings += own if len(own) > 1 else [replace(own[0], number=number)]
    return recordings


def read_with_found_map(
    file: Path, road_map: RoadMap | None, columns: TableFormat | None = None
) -> TrackTable:
    """`read_table` with a map that the user has not named. If it does not fit, it is left out."""
    table = read_table(file, road_map, columns, strict=False)
    misfit = table.notes.contradictions.pop("map_off_tracks", None)
    table.notes.refuse_contradictions(file)
    if misfit is None:
        return table
    table.notes.remarks.append(f"{misfit}. The map is left out")
    unmapped = [replace(one, road_map=None, signals=None) for one in table.recordings]
    return replace(table, recordings=unmapped)
