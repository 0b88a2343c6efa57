"""The simulator against the reference, on real recordings."""

import pandas as pd
import pytest

TRAFFIC = pytest.mark.parametrize("traffic", ["replay", "reactive"])


@TRAFFIC
def test_cruise_agrees_with_the_reference(hrl, data, ft, traffic):
    hrl(f"evaluate policy=cruise data.path={ft} data.test=[0] env.traffic={traffic} report=false")
    ours = pd.read_csv("out/episodes.csv", index_col="track_id")
    theirs = pd.read_csv(data / f"reference/cruise_FT_000_{traffic}.csv", index_col="track_id")
    assert len(ours) == len(theirs) == 151
    assert (ours.outcome == theirs.outcome).mean() >= 0.98
    assert ((ours.ticks - theirs.ticks).abs() <= 3).mean() >= 0.98
    assert (ours.other_track_id.fillna(0) == theirs.other_track_id.fillna(0)).mean() >= 0.98


@TRAFFIC
@pytest.mark.parametrize("number", ["000", "004"])
def test_the_expert_always_arrives(hrl, ft, number, traffic):
    file = ft / f"vehicle_tracks_{number}.csv"
    metrics = hrl(f"evaluate policy=expert data.path={file} env.traffic={traffic} report=false")
    assert metrics["arrival_rate"] == 1
    assert metrics["rwse_10s_m"] < 0.05
