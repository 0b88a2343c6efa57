"""Which recordings a stored run is tested on, and what the commands say of a poor test."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml

from experiments.cli import main

TINY = "report=false train.rounds=0 cloning.steps=0 env.num_envs=2 env.max_ticks=3"
COLUMNS = ["track_id", "frame_id", "x", "y", "vx", "vy", "psi_rad", "length", "width"]
MAP = (
    "<osm><node id='1' lat='0' lon='0'/><node id='2' lat='0' lon='0.001'/>"
    "<node id='3' lat='0.001' lon='0'/><node id='4' lat='0.001' lon='0.001'/>"
    "<way id='5'><nd ref='1'/><nd ref='2'/></way><way id='6'><nd ref='3'/><nd ref='4'/></way>"
    "<relation id='7'><member type='way' ref='5' role='right'/>"
    "<member type='way' ref='6' role='left'/><tag k='type' v='lanelet'/></relation></osm>"
)


def tracks(start_m, cars=1):
    rows = [(c, f, start_m + f / 2, 9 * c, 5, 0, 0, 4, 2) for c in range(cars) for f in range(20)]
    return pd.DataFrame(rows, columns=COLUMNS)


def location(name, start_m, cars):
    Path(name).mkdir()
    for number, count in enumerate(cars):
        tracks(start_m + number, count).to_csv(f"{name}/vehicle_tracks_00{number}.csv", index=False)


def driven(out="out"):
    return sorted(set(pd.read_csv(f"{out}/episodes.csv")[["location", "recording"]].itertuples(0)))


@pytest.fixture
def run(hrl, capsys):
    location("north", 0, [1] * 4)
    location("south", 10, [1] * 3)
    Path("north.osm").write_text(MAP)
    hrl(f"train {TINY} data.path=north data.map=north.osm data.val=[3] data.test=[1]", out="run")
    capsys.readouterr()
    return "evaluate run=run report=false"


def stored_map():
    return yaml.safe_load(Path("out/config.yaml").read_text())["data"]["map"]


def test_another_location_is_tested_whole_and_without_the_runs_map(hrl, run, capsys):
    hrl(f"{run} data.path=south")
    assert (driven(), stored_map()) == ([("south", 0), ("south", 1), ("south", 2)], None)
    assert "Warning" not in capsys.readouterr().err


def test_data_that_has_moved_keeps_its_split_and_its_map(hrl, run, capsys):
    shutil.move("north", "moved")
    hrl(f"{run} data.path=moved")
    assert (driven(), stored_map()) == ([("moved", 1)], str(Path("north.osm").absolute()))
    assert "Warning" not in capsys.readouterr().err


def test_each_of_several_locations_is_judged_by_itself(hrl, run):
    hrl(f"{run} data.path=[south,north]")
    assert driven() == [("north", 1), ("south", 0), ("south", 1), ("south", 2)]


def test_an_audit_splits_a_new_location_by_the_usual_rule(hrl, run):
    hrl("audit run=run data.path=south audit.episodes=1 audit.search_ticks=0")
    assert Path("out/audit.json").exists()


@pytest.mark.parametrize(
    ("overrides", "warning"),
    [
        ("data.test=[0,1]", "trained on the recordings [0] of north"),
        ("data.test=[3]", "validated on the recordings [3] of north"),
        ("data.path=north/vehicle_tracks_002.csv", "trained on the recordings [2] of north"),
        ("data.path=south data.test=[7]", "trained on the recordings [7] of south"),
    ],
)
def test_a_test_on_what_the_run_has_seen_gets_a_warning(hrl, run, capsys, overrides, warning):
    shutil.copy("north/vehicle_tracks_000.csv", "south/vehicle_tracks_007.csv")
    hrl(f"{run} {overrides}")
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(("seed", "warns"), [(0, True), (1, False)])
def test_so_does_one_on_its_synthetic_recordings(hrl, smoke_run, capsys, seed, warns):
    hrl(f"evaluate run={smoke_run} env.max_ticks=3 data.test=[0] data.synthetic.seed={seed}")
    files = [Path("out", name).read_text("utf-8") for name in ("report.html", "run.json")]
    for text in (capsys.readouterr().err, *files):
        assert ("trained on the recordings [0] of synthetic" in text) == warns


def test_so_does_a_test_file_that_has_changed(hrl, run, capsys):
    tracks(77).to_csv("north/vehicle_tracks_001.csv", index=False)
    hrl(run)
    assert "vehicle_tracks_001.csv has changed" in capsys.readouterr().err


def refusal(capsys, command):
    assert main([*command.split(), "out=refused"]) == 1
    return " ".join(capsys.readouterr().err.split())


def save_again(file, name):
    """With other line ends, columns and ids, without the last car, and rounded."""
    table = pd.read_csv(file).eval("track_id = track_id + 7\nx = x + 0.003").iloc[:, ::-1]
    table = table[table.track_id < max(table.track_id.max(), 8)]
    table.to_csv(name, sep=";", lineterminator="\r\n")


def test_training_files_that_were_saved_again_are_left_out_of_a_default_test(hrl, run, capsys):
    Path("again").mkdir()
    for number in range(4):
        save_again(f"north/vehicle_tracks_00{number}.csv", f"again/day{number + 5}.csv")
    hrl(f"{run} data.path=again")
    assert driven() == [("again", 6)]
    assert "only traffic that the run has" in refusal(capsys, f"{run} data.path=again/day5.csv")
    assert "day8.csv, which the default data.test would take" in refusal(
        capsys, "train init=run data.path=again"
    )
    for file in Path("north").iterdir():
        save_again(file, file)
    assert "named like a file that the run has learned" in refusal(capsys, f"{run} data.path=north")


def test_a_chosen_test_on_training_files_that_were_saved_again_is_marked(hrl, run, capsys):
    save_again("north/vehicle_tracks_000.csv", "south/vehicle_tracks_007.csv")
    shutil.copy("north/vehicle_tracks_001.csv", "south/vehicle_tracks_008.csv")
    for name, test in ("seen", "[7,8]"), ("unseen", "[0,8]"):
        hrl(f"{run} data.path=south data.test={test}", out=name)
        hrl(f"report runs={name}", out=f"{name}_tables")
        said = capsys.readouterr().err
        assert ("007.csv holds traffic that the run has learned from" in said) == (name == "seen")
        tables = "".join(file.read_text("utf-8") for file in Path(f"{name}_tables").glob("*.md"))
        assert ("(seen in training)" in tables) == (name == "seen")
    assert "007.csv, which the default data.val would take" in refusal(
        capsys, "train init=run data.path=south"
    )


def test_fine_tuning_does_not_test_by_default_on_what_the_first_run_has_seen(run, capsys):
    said = refusal(capsys, "train init=run data.path=north")
    assert "validated on the recordings [3] of north, which data.test takes by default" in said


@pytest.mark.parametrize(
    ("original", "splits", "pair"),
    [
        (0, "", ("test", "train")),
        (2, "", ("test", "val")),
        (0, "data.val=[3] data.test=[2]", ("val", "train")),
    ],
)
def test_a_copy_in_another_split_stops_a_training(hrl, capsys, original, splits, pair):
    location("north", 0, [3] * 3)
    save_again(f"north/vehicle_tracks_00{original}.csv", "north/vehicle_tracks_003.csv")
    assert (
        f"(vehicle_tracks_003.csv) in data.{pair[0]} is a copy of recording {original} of north "
        f"(vehicle_tracks_00{original}.csv) in data.{pair[1]}"
    ) in refusal(capsys, f"train {TINY} data.path=north {splits}")


def test_a_run_with_the_rules_of_release_1_keeps_them_for_its_own_data(hrl, capsys):
    for name, start_m in ("north", 0), ("south", 10):
        location(name, start_m, [1] * 2)
        parked = tracks(0).assign(track_id=5, x=0, y=9, vx=0)
        table = pd.concat([tracks(start_m).assign(vx=18), parked])
        table.to_csv(f"{name}/vehicle_tracks_002.csv")
    assert "look like km/h" in refusal(capsys, f"train {TINY} data.path=north")
    old = f"train {TINY} data.path=north data.strict=false data.parked_egos=true"
    assert hrl(old, out="run")["episodes"] == 2
    assert "in data.test is a copy of" in capsys.readouterr().err
    shutil.move("north", "moved")
    hrl("evaluate run=run report=false data.path=moved")
    assert driven() == [("moved", 2)]
    assert "not a test on unseen data" in capsys.readouterr().err
    assert "look like km/h" in refusal(capsys, "evaluate run=run data.path=south")


def test_files_of_cases_keep_their_splits_in_any_order(hrl, capsys):
    for name, start_m in (("a", 0), ("b", 10)):
        cases = [tracks(start_m + case).assign(case_id=case) for case in (1, 2, 3)]
        pd.concat(cases).to_csv(f"{name}.csv", index=False)
    splits = "data.train=[[1],[3]] data.val=[[2],[2]] data.test=[[3],[1]]"
    hrl(f"train {TINY} data.path=[a.csv,b.csv] {splits}", out="run")
    hrl("evaluate run=run report=false data.path=[b.csv,a.csv]")
    assert driven() == [("a", 3), ("b", 1)]
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cars", "more", "warns"),
    [([30, 30, 2], "", True), ([30, 30, 2], "data.test=[2]", False), ([3, 3, 2], "", False)],
)
def test_a_small_default_test_split_gets_a_warning(hrl, capsys, cars, more, warns):
    location("north", 0, cars)
    hrl(f"evaluate policy=cruise {TINY} data.path=north {more}")
    assert ("It has only 2 vehicles" in capsys.readouterr().err) == warns


def test_a_report_keeps_apart_evaluations_of_runs_from_two_locations(hrl, run):
    location("west", 20, [1] * 2)
    hrl(f"train {TINY} data.path=south", out="other")
    for name in ("run", "other"):
        hrl(f"evaluate run={name} report=false data.path=west", out=f"tests/{name}")
        shutil.rmtree(name)
    hrl("report runs=tests")
    table = pd.read_csv("out/summary.csv").query("metric == 'episodes'")
    assert list(table.runs) == [1, 1]
    assert ["south" in name for name in table.group] == [True, False]
