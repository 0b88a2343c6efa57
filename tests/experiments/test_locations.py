from pathlib import Path

import pandas as pd
import pytest
import yaml

from experiments.cli import main

TINY = "report=false train.rounds=1 cloning.steps=2 env.num_envs=2 env.max_ticks=12"


@pytest.fixture(autouse=True)
def places(hrl):
    """Three recordings of one car in `north`, and of two in `south` and `other/south`."""
    for folder, cars in (("north", 1), ("south", 2), ("other/south", 2)):
        Path(folder).mkdir(parents=True)
        rows = [(car, f, f / 2, 9 * car, 5, 0, 0, 4, 2) for car in range(cars) for f in range(20)]
        columns = ["track_id", "frame_id", "x", "y", "vx", "vy", "psi_rad", "length", "width"]
        for number in range(3):
            table = pd.DataFrame(rows, columns=columns)
            table.to_csv(f"{folder}/vehicle_tracks_00{number}.csv", index=False)


def driven(out):
    return pd.read_csv(f"{out}/episodes.csv").value_counts(["location", "recording"]).to_dict()


def test_one_training_takes_several_locations(hrl, capsys):
    metrics = hrl(f"train {TINY} data.path=[north,south]")
    assert "from 3 demonstrations" in capsys.readouterr().err
    assert driven("out") == {("north", 2): 1, ("south", 2): 2}
    assert yaml.safe_load(Path("out/config.yaml").read_text())["data"]["train"] == [[0], [0]]
    assert hrl("evaluate report=false run=out", out="again") == metrics
    hrl("evaluate report=false run=out data.path=other/south data.test=[0]", out="elsewhere")
    assert driven("elsewhere") == {("south", 0): 2}


def test_files_of_one_folder_are_one_location(hrl):
    files = ",".join(f"north/vehicle_tracks_00{number}.csv" for number in (0, 1))
    hrl(f"evaluate report=false policy=cruise data.path=[{files}]")
    assert driven("out") == {("north", 1): 1}


def test_folders_of_one_name_stay_apart(hrl, tmp_path):
    hrl("evaluate report=false policy=cruise data.path=[south,other/south] data.test=[0]")
    assert driven("out") == {(str(tmp_path / name), 0): 2 for name in ("south", "other/south")}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.path=[]", "must name folders or files"),
        ("data.path=[north,west]", "there is no file or folder"),
        ("data.path=[north,south/../north]", "vehicle_tracks_000.csv twice"),
        ("data.path=[north,south] data.map=a.osm", "one map for each of the 2 locations"),
        ("data.path=[north,south] data.map=[null,a.osm]", "cannot read the map"),
    ],
)
def test_bad_lists_are_refused(overrides, message, capsys):
    assert main(["evaluate", "policy=cruise", "out=out", *overrides.split()]) == 1
    assert message in capsys.readouterr().err
