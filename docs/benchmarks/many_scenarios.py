"""Makes a large data set of scenarios from a few, by moving and renaming them.

It is for measuring memory and speed. The copies are no new traffic, so figures of driving on them
mean nothing.
"""

import argparse
import json
import re
import struct
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.recordings import Scenario, find_scenarios
from hrl.driving.recordings.tfrecord import checksum, read_record
from hrl.driving.recordings.waymo_messages import parse_scenario

_IN_A_FILE = 500
_STEP_M = 7.3  # from each copy to the next, along x
Writer = Callable[[Path, int], None]  # writes the copy with a number into a folder


def _waymo_writer(source: Scenario) -> Writer:
    """Each x is a double of its own, which is found by its bytes."""
    data = read_record(source.file, source.offset or 0)
    scenario = parse_scenario(data)
    xs = {state.x for track in scenario.tracks for state in track.states if state.valid}
    for step in scenario.dynamic_map_states:
        xs.update(x for light in step.lane_states for x in light.stop_point.x)
    for one in scenario.map_features:
        for part in one.lane, one.road_line, one.road_edge, one.crosswalk, one.driveway:
            xs.update(part.points.x)
    doubles = np.ndarray(len(data) - 7, "<f8", data, strides=1)
    starts = np.flatnonzero(np.isin(doubles.view("<u8"), np.array(list(xs - {0.0})).view("<u8")))

    def write(folder: Path, number: int) -> None:
        name = f"{number:0{len(scenario.scenario_id)}x}".encode()
        copy = bytearray(data.replace(scenario.scenario_id, name))
        np.ndarray(len(data) - 7, "<f8", copy, strides=1)[starts] += number * _STEP_M
        length = struct.pack("<Q", len(copy))
        with (folder / f"{number // _IN_A_FILE:05}.tfrecord").open("ab") as stream:
            for part in length, bytes(copy):
                stream.write(part + struct.pack("<I", checksum(part)))

    return write


def _argoverse_writer(source: Scenario) -> Writer:
    tracks = pd.read_parquet(source.file)
    parts = re.split(r'(?<="x": )([^,}]+)', json.dumps(json.loads(source.files[1].read_bytes())))
    xs = np.array(parts[1::2], float)

    def write(folder: Path, number: int) -> None:
        name, shift = str(uuid.UUID(int=number)), number * _STEP_M
        (own := folder / name).mkdir()
        moved = tracks.assign(position_x=tracks.position_x + shift, scenario_id=name)
        moved.to_parquet(own / f"scenario_{name}.parquet")
        parts[1::2] = map(str, (xs + shift).round(2).tolist())
        (own / f"log_map_archive_{name}.json").write_text("".join(parts))

    return write


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, nargs="+", help="scenarios of one data set")
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--count", type=int, default=10_000)
    given = parser.parse_args(argv)
    sources = [one for path in given.samples for one in find_scenarios(path)]
    writers = [(_argoverse_writer if s.offset is None else _waymo_writer)(s) for s in sources]
    given.out.mkdir(parents=True)
    for number in range(given.count):
        writers[number % len(writers)](given.out, number)


if __name__ == "__main__":
    main()
