import json
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.config.schema.envs import DataConfig
from experiments.tasks.data.locations import find_locations
from hrl.errors import InputError
from tests.scenario_files import (
    drive,
    scenario,
    segment,
    track,
    two_lanes,
    write_argoverse,
    write_waymo,
)

pytest.importorskip("google_crc32c")
FIRST, SECOND = (f"training/training.tfrecord-0000{n}-of-00002" for n in range(2))


@pytest.fixture(autouse=True)
def scenarios(hrl):
    walker = track(3, drive((0, 20), (1, 0)), kind=2)
    records = [two_lanes(f"id{n}", 5 + n, walker) for n in range(5)]
    write_waymo(FIRST, *records[:3])
    write_waymo(SECOND, *records[3:])


def located(tell=lambda _: None, **keys):
    return find_locations(DataConfig(**keys), tell=tell)


def test_the_scenarios_of_a_path_are_one_location_and_load_lazily():
    assert {name: list(own) for name, own in located(path=[FIRST, SECOND]).items()} == {
        Path(FIRST).name: [0, 1, 2],
        Path(SECOND).name: [0, 1],
    }
    data, told = bytearray(Path(FIRST).read_bytes()), []
    data[100] ^= 1
    Path(FIRST).write_bytes(data)
    sources = located(told.append, path="training")["training"]
    loaded = [sources[n].load() for n in range(1, 5)]
    assert [(one.number, one.location) for one in loaded] == [(n, f"id{n}") for n in range(1, 5)]
    assert [one.split(":")[0] for one in told] == ["id1", "id2", "id3", "training"]
    with pytest.raises(InputError, match="damaged"):
        sources[0].load()


def test_the_default_test_is_the_last_fifth_of_the_scenarios(hrl):
    hrl("evaluate report=false policy=expert data.path=training")
    episodes = pd.read_csv("out/episodes.csv")
    assert episodes.value_counts(["location", "recording"]).to_dict() == {("id4", 4): 2}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"path": ["training", FIRST]}, "twice"),
        ({"path": "training", "map": "town.osm"}, "bring their own maps"),
        ({"path": "."}, "name one location, such as training"),
    ],
)
def test_a_wrong_choice_of_data_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        located(**keys)


def test_argoverse_is_located_by_its_folder_and_its_map_is_among_the_files():
    car, lanes = {1: ("vehicle", drive((5, 0), (8, 0)))}, [segment(1, (0, 0), (90, 0))]
    files = [write_argoverse("val", number, car, lanes) for number in (4, 7)]
    source = located(path="val")["val"][1]
    assert (source.load().number, source.load().location) == (1, files[1].stem)
    assert source.files == (files[1], *files[1].parent.glob("*.json"))
    assert list(located(path=str(files[1]))[files[1].parent.name]) == [0]


def test_inspect_sums_up_the_scenarios_and_draws_a_few(hrl, capsys):
    write_waymo("training/more.tfrecord", scenario("unmapped", track(1, drive((0, 0), (8, 0)))))
    assert main(["inspect", "data.path=training", "output=json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts[key] for key in ("files", "recordings", "egos", "steering_egos")] == [
        3,
        6,
        11,
        10,
    ]
    assert (facts["irregular"], len(facts["warnings"])) == ({"obstacles": 5, "no_lanes": 1}, 2)
    hrl("inspect data.path=training")
    page = Path("out/report.html").read_text()
    assert [f">id{n}<" in page for n in range(5)] == [True] * 3 + [False] * 2
