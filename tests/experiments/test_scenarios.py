import json
import shutil
from dataclasses import fields, is_dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from experiments.cli import main
from experiments.config.schema.envs import DataConfig
from experiments.experiment import Experiment
from experiments.runs.checkpoints import read_checkpoint
from experiments.tasks.data import scenario_cache
from experiments.tasks.data.locations import find_locations
from experiments.tasks.data.selection import choose_recordings
from experiments.tasks.data.splits import SPLITS
from experiments.tasks.data.windows import Windows
from hrl.driving.recordings import find_scenarios, read_scenario
from hrl.errors import InputError
from tests.scenario_files import (
    drive,
    scenario,
    segment,
    signals,
    track,
    two_lanes,
    write_argoverse,
    write_waymo,
)

pytest.importorskip("google_crc32c")
FIRST, SECOND = (f"training/training.tfrecord-0000{n}-of-00002" for n in range(2))


@pytest.fixture(autouse=True)
def scenarios(hrl, monkeypatch):
    monkeypatch.setenv("HRL_CACHE", str(Path("cache").absolute()))
    walker = track(3, drive((0, 20), (1, 0)), kind=2)
    records = [two_lanes(f"id{n}", 5 + n, walker) for n in range(5)]
    write_waymo(FIRST, *records[:3])
    write_waymo(SECOND, *records[3:])


def located(tell=lambda _: None, **keys):
    return find_locations(DataConfig(**keys), tell=tell)


def test_the_scenarios_of_a_path_are_one_location():
    assert {name: list(own) for name, own in located(path=[FIRST, SECOND]).items()} == {
        Path(FIRST).name: [0, 1, 2],
        Path(SECOND).name: [0, 1],
    }
    told = []
    loaded = [one.load() for one in located(told.append, path="training")["training"].values()]
    assert [(one.number, one.location) for one in loaded] == [(n, f"id{n}") for n in range(5)]
    assert [one.split(" ×")[0] for one in told] == ["training: 5"]


def test_a_damaged_scenario_is_refused_though_it_was_sound_when_it_was_converted():
    located(path="training")
    data = bytearray(Path(FIRST).read_bytes())
    data[100] ^= 1
    Path(FIRST).write_bytes(data)
    with pytest.raises(InputError, match="record at byte 0 is damaged"):
        located(path="training")


def entries():
    return sorted(Path("cache").glob("scenarios/*/??/*.npz"))


def same(one, other):
    if is_dataclass(one):
        return all(same(getattr(one, own.name), getattr(other, own.name)) for own in fields(one))
    return np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other


def test_the_cache_gives_what_the_readers_give(data):
    for name in "waymo", "argoverse2_scenarios":
        cached = located(path=str(data / "formats" / name))[name].values()
        for source, one in zip(cached, find_scenarios(data / "formats" / name), strict=True):
            assert same(replace(source.load(), number=0), read_scenario(one).recordings[0])


def test_a_scenario_is_converted_once_wherever_it_lies_and_again_when_it_changes(monkeypatch):
    located(path="training")
    read = []
    monkeypatch.setattr(
        scenario_cache, "read_scenario", lambda one: read.append(one) or read_scenario(one)
    )
    shutil.copytree("training", "elsewhere")
    assert located(path="elsewhere")["elsewhere"][3].load().speed.max() == 8
    assert not read
    write_waymo(SECOND, two_lanes("id3", 12))
    assert located(path="training")["training"][3].load().speed.max() == 12
    assert [one.file.name for one in read] == [Path(SECOND).name]


def test_the_cache_holds_no_pickle_and_no_path():
    located(path="training")
    assert len(entries()) == 5
    for file in Path("cache").rglob("*.npz"):
        with np.load(file, allow_pickle=False) as arrays:
            assert not any(b"training" in arrays[name].tobytes() for name in arrays)


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
def test_a_damaged_cache_is_made_again(kept):
    located(path="training")
    for file in Path("cache").rglob("*.npz"):
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    sources = located(path="training")["training"]
    entries()[0].write_bytes(b"no longer sound")
    assert [one.load().speed.max() for one in sources.values()] == [5, 6, 7, 8, 9]


def test_a_cache_that_cannot_be_written_says_how_to_move_it():
    Path("cache").write_text("a file")
    with pytest.raises(InputError, match="HRL_CACHE"):
        located(path="training")


def test_a_copy_of_a_scenario_in_another_split_is_refused(hrl):
    write_waymo("training/zz.tfrecord", two_lanes("renamed", 5))
    with pytest.raises(InputError, match=r"recording 5 .* is a copy of recording 0"):
        choose_recordings(DataConfig(path="training"), SPLITS, None)


def test_windows_hold_each_scenario_once_and_keep_to_their_size():
    sources = list(located(path="training")["training"].values())
    windows = Windows(sources, 1.0, seed=1)  # each scenario counts as 0.5 km
    numbers = [[one.number for one in own] for own in (windows.held, *windows.others())]
    assert list(map(len, numbers)) == [2, 2, 1]
    assert sorted(chain(*numbers)) == [0, 1, 2, 3, 4] != list(chain(*numbers))
    assert windows.turn_to(1)
    assert not windows.turn_to(4)
    assert [one.number for one in windows.held] == numbers[1]


@pytest.mark.parametrize("driver", ["policy=cruise", "experiment=steering policy=lane_follower"])
def test_a_test_in_windows_has_the_figures_of_one_in_memory(hrl, driver):
    lit = two_lanes("lit", 11, signals((1, 4, (50, 0, 0))))
    write_waymo("training/zz.tfrecord", scenario("unmapped", track(1, drive((0, 0), (8, 0)))), lit)
    command = f"evaluate {driver} data.path=training data.test=[0,1,2,3,4,5,6] samples=2"
    hrl(f"{command} report=false", "whole")
    hrl(f"{command} data.window_km=0.5", "windows")
    whole, windows = (pd.read_csv(f"{name}/episodes.csv") for name in ("whole", "windows"))
    pd.testing.assert_frame_equal(whole, windows, check_like=True)
    assert Path("whole/metrics.json").read_text() == Path("windows/metrics.json").read_text()
    assert "2 episodes of its first window" in Path("windows/report.html").read_text()


def test_a_training_turns_through_the_windows_and_resumes_as_if_it_had_not_stopped(
    hrl, monkeypatch
):
    command = (
        "train experiment=steering data.path=training data.window_km=0.5 data.window_rounds=2 "
        "env.num_envs=4 cloning.steps=2 learner.anneal=false report=false test=false"
    )
    driven, options_env = [], Experiment.options_env

    def noting(experiment):
        driven.extend(one.number for one in experiment.task.recordings("train"))
        return options_env(experiment)

    monkeypatch.setattr(Experiment, "options_env", noting)
    hrl(f"{command} train.rounds=5", "whole")
    assert sorted(driven) == [0, 1, 2]
    for rounds in 2, 3, 5:
        hrl(f"{command} train.rounds={rounds} resume=true", "parts")
    whole, parts = (read_checkpoint(Path(name), "last")["policy"] for name in ("whole", "parts"))
    assert all(torch.equal(whole[key], parts[key]) for key in whole if torch.is_tensor(whole[key]))
    assert len(pd.read_csv("whole/logs/progress.csv")) == 6
    shutil.copy(SECOND, "alone.tfrecord")  # it holds the run's validation and its test
    hrl("evaluate run=whole checkpoint=last data.path=alone.tfrecord report=false", "moved")
    assert set(pd.read_csv("moved/episodes.csv").location) == {"id4"}


def test_demos_are_recorded_in_every_window(hrl, capsys):
    hrl("demos data.path=training data.window_km=0.5")
    assert "Recorded 6 episodes" in "".join(capsys.readouterr())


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
    assert tuple(one.path for one in source.files) == (files[1], *files[1].parent.glob("*.json"))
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


def test_inspect_reads_a_sample_of_many_scenarios_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr("experiments.commands.inspect._SCENARIOS_READ", 2)
    assert main(["inspect", "data.path=training", "output=json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["recordings"] == 2
    assert "of 2 of its 5 scenarios" in facts["warnings"][0]
