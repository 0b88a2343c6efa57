import json
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from hrl.driving.recordings import find_track_files, read_column_map, synthetic_roundabout
from tests.hrl.driving.test_levelx import write_sites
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
    assert facts["steering"] == "needs a Lanelet2 map of town; name it with data.map"
    assert main(["inspect", "data.path=town/vehicle_tracks_000.csv"]) == 0
    assert "2 × rows that repeat another, left out (first at line 12)" in capsys.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["town"]


def inspected(capsys, *words):
    assert main(["inspect", "output=json", *words]) == 0
    return json.loads(capsys.readouterr().out)


def test_it_lists_the_sites_and_says_which_tracks_a_map_is_not_under(hrl, capsys):
    write_sites(Path(), [1, 2])
    facts = inspected(capsys, "data.path=data")
    assert facts["locations"] == ["data/location1", "data/location2"]
    assert facts["map"] == "location1.osm (1 lanelets), location2.osm (1 lanelets)"
    assert "map_off_tracks" not in facts["irregular"]
    facts = inspected(capsys, "data.path=data", "data.map=maps/lanelets/01_town/location1.osm")
    (warning,) = [one for one in facts["warnings"] if "the map does not lie under" in one]
    assert warning.startswith("01_tracks.csv")


@pytest.mark.parametrize(
    ("name", "header", "is_passed_over"),
    [
        ("phases_7.csv", "second,phase", True),
        ("a_weather.csv", "when,rain,wind,sun,fog", True),
        ("lights.csv", "light,east,north", True),
        ("vans.csv", "who,when,east,nroth", False),
        ("vans.csv", "who,when,east", False),
        ("vans.csv", "who,when,x,y", False),
        ("cars_8.csv", "1,0.0,0.0,0.0", False),
    ],
)
def test_a_table_of_something_else_is_passed_over(hrl, capsys, name, header, is_passed_over):
    Path("site").mkdir()
    for number in (3, 7):
        Path(f"site/cars_{number}.csv").write_text("who,when,east,north\n1,0,0,0\n1,0.1,1,0")
    Path("site", name).write_text(f"{header}\n1,2\n")
    Path("map.yaml").write_text("columns: {track: who, time: when, x: east, y: north}")
    words = ["data.path=site", "data.columns=map.yaml"]
    if not is_passed_over:
        assert main(["inspect", *words]) == 1
        assert f"{name} lacks the column" in capsys.readouterr().err
        return
    facts = inspected(capsys, *words)
    assert (facts["files"], facts["warnings"][0].split(",")[0]) == (2, f"{name}: passed over")
    assert list(find_track_files("site", read_column_map("map.yaml"))) == [3, 7]


@pytest.mark.parametrize(
    ("name", "beside", "refusal"),
    [
        ("vehicle_track_002.csv", None, None),
        ("vehicle_tracks_002 fixed.csv", "signals.csv", None),
        ("vehicle_tracks_001_fixed.csv", None, "would both be recording 1"),
        ("vehicle_track_002.csv", "pedestrian_tracks_002.csv", "which pedestrians"),
        ("vehicle_tracks_002.csv.txt", None, "is named as recording 2"),
    ],
)
def test_tracks_with_an_odd_name_are_not_dropped(hrl, capsys, name, beside, refusal):
    Path("site").mkdir()
    for file in "vehicle_tracks_001.csv", name:
        table_of(scene(straight())).to_csv(Path("site", file))
    if beside:
        Path("site", beside).write_text("second,phase\n1,2\n")
    if refusal is None:
        assert find_track_files("site")[2].name == name
    else:
        assert main(["inspect", "data.path=site"]) == 1
        assert refusal in capsys.readouterr().err
    assert inspected(capsys, "data.path=site", "data.strict=false")["files"] == 1


def test_a_mapped_table_with_cases_and_walkers_trains_and_reports_without_a_road_map(hrl, capsys):
    cases = [table_of(synthetic_roundabout(n, 15)).assign(day=n) for n in range(3)]
    table = pd.concat(cases).assign(what=lambda t: t.track_id.map({1: "Pedestrian"}).fillna("car"))
    table.to_parquet("mine.parquet")
    Path("mine.yaml").write_text(
        "columns: {case: day, track: track_id, frame: frame_id, x: x, y: y, kind: what}\n"
        "frame_rate_hz: 10\n"
    )
    brief = "train.rounds=1 cloning.steps=2 env.max_ticks=40"
    metrics = hrl(f"train experiment=smoke {brief} data.path=mine.parquet data.columns=mine.yaml")
    assert metrics["episodes"] == cases[2].track_id.nunique() - 1
    assert 1 not in set(pd.read_csv("out/episodes.csv").track_id)
    assert "obstacles and never egos" in capsys.readouterr().err
    assert Path("out/report.html").exists()
