"""`find_scenarios` and `read_scenario`: data sets of short recordings, each with its own map."""

from pathlib import Path
from typing import NamedTuple

from hrl.driving.recordings import file_names
from hrl.driving.recordings.argoverse import read_argoverse
from hrl.driving.recordings.discovery import classify_tables
from hrl.driving.recordings.reader import TrackTable
from hrl.driving.recordings.tfrecord import record_offsets
from hrl.driving.recordings.waymo import read_waymo


class Scenario(NamedTuple):
    """Where a scenario is stored.

    Attributes:
        file: Waymo's TFRecord file, or Argoverse's Parquet file.
        offset: the byte at which its record starts in a TFRecord file, and else `None`.
        map_file: Argoverse's map, if that lies beside the scenario.
    """

    file: Path
    offset: int | None = None
    map_file: Path | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        """All that it is read from, the tracks' file first."""
        return (self.file,) if self.map_file is None else (self.file, self.map_file)


def find_scenarios(path: str | Path) -> list[Scenario]:
    """List the scenarios of Waymo Open Motion or Argoverse 2 that a path holds, if any.

    Args:
        path: a file, a folder of files, or a folder of Argoverse's folders.

    Returns:
        The scenarios in the alphabetical order of their files, and then as a file has them.

    Raises:
        InputError: if a TFRecord file is cut off, or the length of a record is damaged.
    """
    path = Path(path)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if records := [one for one in files if file_names.is_tfrecord(one) and one.is_file()]:
        return [Scenario(file, offset) for file in records for offset in record_offsets(file)]
    if not any(map(_is_argoverse, files)) and not any(path.glob("*/scenario_*.parquet")):
        return []
    files = list(classify_tables(path, None)[0].values())
    if not all(map(_is_argoverse, files)):
        return []
    return [Scenario(file, map_file=file_names.scenario_map(file)) for file in files]


def read_scenario(scenario: Scenario) -> TrackTable:
    """Read a scenario with its map.

    Args:
        scenario: one of those that `find_scenarios` gives.

    Returns:
        One recording, with the number 0 and the scenario's id as its `location`, and notes on it.

    Raises:
        InputError: if a file is damaged, or holds something else.
    """
    if scenario.offset is None:
        return read_argoverse(scenario.file, scenario.map_file)
    return read_waymo(scenario.file, scenario.offset)


def _is_argoverse(file: Path) -> bool:
    return file.suffix == ".parquet" and file_names.is_scenario(file)
