"""No command deletes or overwrites a file that it has not made."""

import os
import shutil
from pathlib import Path

import pytest

from experiments.cli import main
from experiments.runs.safe_writing import locked_folder, write_whole
from hrl.runtime.checks import check_vacant
from tests.experiments.test_search import TINY


def plant(*names):
    for file in map(Path, names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")


def contents(folder="out"):
    return {str(file): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("train", ".lock"),
        ("train resume=true", ".hrl-draft/notes"),
        ("evaluate policy=random", ".hrl-ready/notes"),
        ("search seed=0,1", ".lock"),
        ("search seed=0,1 resume=true", "study.log"),
        ("train -m seed=0,1 resume=true", "multirun.yaml"),
    ],
)
def test_a_command_leaves_a_folder_that_it_refuses_as_it_was(hrl, capsys, line, name):
    plant(f"out/{name}")
    assert main(f"{line} {TINY} out=out".split()) == 1
    assert "hrl: " in capsys.readouterr().err
    assert contents() == {f"out/{name}": b"mine"}


def test_a_sweep_refuses_an_occupied_folder_under_hydras_own_key(hrl):
    plant("out/multirun.yaml")
    assert main(f"train -m seed=0,1 {TINY} hydra.sweep.dir=out".split()) == 1
    assert contents() == {"out/multirun.yaml": b"mine"}


@pytest.mark.parametrize("lock", [".hrl-lock", ".lock"])
def test_what_a_killed_command_has_left_is_no_obstacle(hrl, lock):
    plant("out/.hrl-draft/config.yaml")
    Path("out", lock).touch()
    with locked_folder(Path("out")):
        check_vacant(Path("out"))
    assert list(contents()) == ["out/.lock"] * (lock == ".lock")


def test_a_link_of_a_temporary_name_is_not_written_through(hrl):
    plant("home/notes", "out/run.json")
    Path("out/.hrl-partial.config.yaml").symlink_to("../home/notes")
    write_whole(Path("out/config.yaml"), b"new")
    assert contents("home") == {"home/notes": b"mine"}


@pytest.mark.parametrize(
    ("line", "name", "target"),
    [
        *(("train", name, "home") for name in ("logs", "checkpoints", "videos", "notes")),
        ("train", "report.html", "home/new"),
        ("train trust=true", ".hrl-lock", "home/notes"),
        ("train trust=true", ".hrl-ready/logs", "home/new"),
        ("train -m seed=0,1", "0", "home"),
        ("search seed=0,1", "0", "home"),
        ("search seed=0,1", "study.log", "home/new"),
        ("search seed=0,1 trust=true", ".hrl-lock.study.log", "home/notes"),
    ],
)
def test_links_in_a_strangers_folder_lead_no_write_outside(hrl, capsys, line, name, target):
    plant("home/notes", "out/run.json", "out/.hrl-ready/notes")
    Path("out", name).symlink_to(Path(target).absolute())
    assert main(f"{line} {TINY} resume=true out=out".split()) == 1
    assert f"out/{name} is a link" in capsys.readouterr().err
    assert contents("home") == {"home/notes": b"mine"}


def test_a_users_own_link_is_followed_with_trust(hrl):
    plant("scratch/old", "out/run.json", "out/.hrl-ready/checkpoints/new")
    Path("out/checkpoints").symlink_to("../scratch")
    with locked_folder(Path("out"), trust=True):
        assert contents("scratch").keys() == {"scratch/old", "scratch/new"}


def test_resuming_spares_files_that_are_named_like_results(hrl, capsys):
    def refuses(name, more=""):
        plant(f"out/{name}")
        assert main(f"train resume=true test=true {more} out=out".split()) == 1
        assert f"{name} is not the run's own" in capsys.readouterr().err
        assert Path("out", name).read_text() == "mine"
        Path("out", name).unlink()

    hrl(f"train {TINY} test=false")
    refuses("metrics.json")
    refuses("videos/episode_1.gif", "video.format=gif")
    plant("out/trajectories.parquet", "out/.lock")
    shutil.copytree("out", "backup", copy_function=os.link)
    before = contents("backup")
    hrl("train resume=true train.rounds=2")
    assert contents("backup") == before
    refuses("report.html", "report=true")
    refuses("videos/episode_1.gif", "video.format=gif video.episodes=[1]")
    hrl("train resume=true")
    assert contents()["out/trajectories.parquet"] == contents()["out/.lock"] == b"mine"
