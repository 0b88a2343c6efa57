"""`read_argoverse`: one scenario of Argoverse 2's motion forecasting (Wilson et al., 2021)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving.recordings.file_names import location_of
from hrl.driving.recordings.formats import ARGOVERSE, open_table
from hrl.driving.recordings.ghosts import without_ghosts
from hrl.driving.recordings.reader import TrackTable
from hrl.driving.recordings.scenario_tracks import scenario_table
from hrl.driving.roads.argoverse_map import read_argoverse_map
from hrl.errors import errors_about

_NUMBERS = ("frame", "x", "y", "heading", "vx", "vy")
_AXLE_TO_CENTRE_M = 1.4  # the recording car's track, `AV`, is that of its rear axle


def read_argoverse(file: Path, map_file: Path | None) -> TrackTable:
    """Read a scenario's Parquet file, and its map if it has one."""
    source = open_table(file, ARGOVERSE)[0]
    cells = source.read(ARGOVERSE.columns)
    rows = source.numbers(cells, {role: ARGOVERSE.columns[role] for role in _NUMBERS})
    rows["tick"], (rows["track"], names) = rows.pop("frame"), pd.factorize(cells.track, sort=True)
    ahead_m = np.where(cells.track.isin(["AV"]), _AXLE_TO_CENTRE_M, 0.0)
    with np.errstate(invalid="ignore"):  # a row that is not finite is left out later
        rows["x"] = rows["x"] + ahead_m * np.cos(rows["heading"])
        rows["y"] = rows["y"] + ahead_m * np.sin(rows["heading"])
    codes, firsts = np.unique(rows["track"], return_index=True)
    kinds = list(map(str, cells.kind.iloc[firsts[codes >= 0]].tolist()))
    with errors_about(file):
        table = scenario_table(ARGOVERSE.name, rows, list(map(str, names.tolist())), kinds)
    recording = replace(
        without_ghosts(table.recordings[0], table.notes),
        road_map=read_argoverse_map(map_file) if map_file else None,
        location=location_of(file, has_cases=False),
    )
    return replace(table, recordings=[recording])
