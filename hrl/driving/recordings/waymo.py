"""`read_waymo`: one scenario of the Waymo Open Motion Dataset (Ettinger et al., 2021)."""

from dataclasses import replace
from itertools import chain, compress
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings.reader import TrackTable
from hrl.driving.recordings.scenario_tracks import scenario_table
from hrl.driving.recordings.tfrecord import read_record
from hrl.driving.recordings.waymo_messages import parse_scenario
from hrl.driving.roads.waymo_map import waymo_map
from hrl.errors import InputError, errors_about
from hrl.protocols import Array

_KINDS = {1: "vehicle", 2: "pedestrian", 3: "cyclist"}
_STATE = ("x", "y", "z", "length", "width", "heading", "vx", "vy")
_STEP_TOLERANCE_S = 0.02


def read_waymo(file: Path, offset: int) -> TrackTable:
    """Read the scenario that starts at this byte of a TFRecord file, with its map and signals."""
    data = read_record(file, offset)
    with errors_about(f"{file}, the record at byte {offset:,}"):
        scenario = parse_scenario(data)
        if len(times := scenario.timestamps_seconds) > 1:
            step = (times[-1] - times[0]) / (len(times) - 1)
            if not abs(step - TICK_S) <= _STEP_TOLERANCE_S:
                raise InputError(f"its steps are {step:.3g} s apart, and not {TICK_S} s")
        names = [str(track.id) for track in scenario.tracks]
        kinds = [_KINDS.get(track.object_type, "unknown") for track in scenario.tracks]
        table = scenario_table("waymo", _valid_states(scenario.tracks), names, kinds)
        road_map, signals = waymo_map(scenario)
    location = scenario.scenario_id.decode(errors="replace")
    recording = replace(table.recordings[0], road_map=road_map, signals=signals, location=location)
    return replace(table, recordings=[recording])


def _valid_states(tracks: Any) -> dict[str, Array]:
    values, ticks, counts = list[float](), list[int](), []
    fields, is_valid = attrgetter(*_STATE), attrgetter("valid")
    for track in tracks:
        states = track.states[:]
        valid = list(map(is_valid, states))
        values += chain.from_iterable(map(fields, compress(states, valid)))
        ticks += compress(range(len(valid)), valid)
        counts.append(sum(valid))
    columns = dict(zip(_STATE, np.array(values).reshape(-1, len(_STATE)).T, strict=True))
    return columns | {
        "tick": np.array(ticks, float),
        "track": np.arange(len(counts)).repeat(counts),
    }
