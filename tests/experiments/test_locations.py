from pathlib import Path

import pandas as pd
import pytest
import yaml

from experiments.cli import main
from experiments.config.schema.envs import DataConfig
from experiments.tasks.data.locations import find_locations
from hrl.errors import InputError
from tests.hrl.driving.test_levelx import write_sites

TINY = "report=false train.rounds=1 cloning.steps=2 env.num_envs=2 env.max_ticks=12"


@pytest.fixture(autouse=True)
def places(hrl):
    """Three recordings of one car in `north`, and of two in `south` and `other/south`."""
    for folder, cars, y in (("north", 1, 0), ("south", 2, 20), ("other/south", 2, 40)):
        Path(folder).mkdir(parents=True)
        rows = [(c, f, f / 2, y + 9 * c, 5, 0, 0, 4, 2) for c in range(cars) for f in range(20)]
        columns = ["track_id", "frame_id", "x", "y", "vx", "vy", "psi_rad", "length", "width"]
        for number in range(3):
            table = pd.DataFrame(rows, columns=columns).eval(f"x = x + {number}")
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


def sites(**data):
    return find_locations(DataConfig(**{"path": "inD/data"} | data))


def test_each_site_of_a_folder_is_a_location_with_its_own_map(hrl, capsys):
    write_sites(Path("inD"), [2, 2, 1, 1, 2])
    hrl("evaluate report=false policy=cruise data.path=inD/data")
    assert driven("out") == {("data/location1", 3): 1, ("data/location2", 4): 1}
    assert "map" not in capsys.readouterr().err
    assert [own[max(own)].files[-1].name for own in sites().values()] == [
        "location1.osm",
        "location2.osm",
    ]
    assert list(sites(path="inD/data/02_tracks.csv")) == ["data/location1"]
    write_sites(Path("uniD"), [1, 1])
    assert list(sites(path="uniD/data")) == ["data"]
    assert len(sites(path=["inD/data", "uniD/data"], map=[None, None])) == 3


def test_a_broken_map_of_a_site_is_refused_only_if_it_is_named(capsys):
    write_sites(Path("inD"), [1, 2])
    broken = Path("inD/maps/lanelets/01_town/location1.osm")
    broken.write_text("<osm>")
    first, second = sites().values()
    assert (first[0].load().road_map, len(second[1].load().road_map.lanelets)) == (None, 1)
    assert "cannot read the map" in capsys.readouterr().err
    with pytest.raises(InputError, match="cannot read the map"):
        sites(map=str(broken))


def test_one_map_and_flat_splits_serve_a_folder_of_several_sites(hrl, capsys):
    write_sites(Path("inD"), [2, 2, 1, 1])
    named = "data.map=inD/maps/lanelets/01_town/location1.osm"
    command = f"evaluate report=false policy=cruise data.path=inD/data data.test=[0,2] {named}"
    assert main([*command.split(), "out=out"]) == 1
    assert "00_tracks.csv: the map does not lie under the tracks" in capsys.readouterr().err
    hrl(f"{command} data.strict=false")
    assert driven("out") == {("data/location1", 2): 1, ("data/location2", 0): 1}
    warnings = [line for line in capsys.readouterr().err.splitlines() if "the map" in line]
    assert [line.partition(":")[0] for line in warnings] == ["00_tracks.csv"]


@pytest.mark.parametrize("data", [{"by_site": False}, {"test": [[0, 2]]}])
def test_a_folder_of_several_sites_can_stay_one_location(data):
    write_sites(Path("inD"), [2, 1, 2])
    ((name, sources),) = sites(**data).items()
    assert (name, list(sources), sources[1].load().location) == ("data", [0, 1, 2], "data")
    names = ["01_tracks.csv", "01_tracksMeta.csv", "01_recordingMeta.csv"]
    assert [file.name for file in sources[1].files] == names


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.path=[]", "must name folders or files"),
        ("data.path=[north,west]", "there is no file or folder"),
        ("data.path=[north,south/../north]", "vehicle_tracks_000.csv twice"),
        ("data.path=[north,south] data.map=a.osm", "one map for each of the 2 locations"),
        ("data.path=[north,south] data.map=[null,a.osm]", "cannot read the map"),
        ("data.synthetic.seconds=1e12", "data.synthetic.seconds=1"),
        ("data.synthetic.recordings=1000000000000", "data.synthetic.recordings=1000000000000"),
    ],
)
def test_bad_lists_are_refused(overrides, message, capsys):
    assert main(["evaluate", "policy=cruise", "out=out", *overrides.split()]) == 1
    assert message in capsys.readouterr().err
