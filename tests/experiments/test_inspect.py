import json
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from hrl.driving.recordings import synthetic_roundabout
from tests.toys import scene, straight, table_of


def test_it_prints_one_json_object_of_the_rows_as_read_and_writes_nothing(hrl, capsys):
    Path("town").mkdir()
    cars = table_of(scene(straight(speed=6, frames=10)))
    pd.concat([cars, cars[:2]]).to_csv("town/vehicle_tracks_000.csv")
    table_of(scene(straight(y=9, speed=1, frames=8))).iloc[:, :6].to_csv(
        "town/pedestrian_tracks_000.csv"
    )
    assert main(["inspect", "data.path=town", "output=json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts[key] for key in ("format", "rows", "tracks", "vehicles")] == [
        "interaction",
        20,
        2,
        1,
    ]
    assert facts["mean_speed_mps"] == pytest.approx(4)
    assert main(["inspect", "data.path=town/vehicle_tracks_000.csv"]) == 0
    assert "2 × rows that repeat another, left out (first at line 12)" in capsys.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["town"]


def test_a_mapped_table_with_cases_and_walkers_trains_and_reports_without_a_road_map(hrl, capsys):
    cases = [table_of(synthetic_roundabout(n, 15)).assign(day=n) for n in range(3)]
    table = pd.concat(cases).assign(what=lambda t: t.track_id.map({1: "Pedestrian"}).fillna("car"))
    table.to_parquet("mine.parquet")
    Path("mine.yaml").write_text(
        "columns: {case: day, track: track_id, frame: frame_id, x: x, y: y, kind: what}\n"
        "frame_rate_hz: 10\n"
    )
    metrics = hrl("train experiment=smoke data.path=mine.parquet data.columns=mine.yaml")
    assert metrics["episodes"] == cases[2].track_id.nunique() - 1
    assert 1 not in set(pd.read_csv("out/episodes.csv").track_id)
    assert "obstacles and never egos" in capsys.readouterr().err
    assert Path("out/report.html").exists()
