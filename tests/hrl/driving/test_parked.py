"""Parked cars in tables that give no speeds."""

import numpy as np
import pandas as pd
import pytest

from hrl.driving.recordings import read_table
from tests.toys import scene, straight, table_of


@pytest.mark.parametrize("share_without", [1.0, 0.5])
def test_speeds_that_are_derived_from_jitter_make_no_ego(tmp_path, share_without):
    rng = np.random.default_rng(0)
    parked, moving = straight(y=9, speed=0, frames=110), straight(speed=1, frames=60)
    parked["x"] = parked["x"] + 1.5 * np.sin(np.arange(110) / 9) + rng.normal(0, 0.05, 110)
    table = table_of(scene(parked, moving))
    table.loc[rng.random(len(table)) < share_without, ["vx", "vy"]] = pd.NA
    table.to_csv(tmp_path / "tracks.csv", index=False)
    (recording,) = read_table(tmp_path / "tracks.csv").recordings
    assert (recording.vehicles.tolist(), recording.egos.tolist()) == ([0, 1], [1])
