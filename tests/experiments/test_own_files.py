"""No command deletes or overwrites a file that it has not made."""

import os
import shutil
from pathlib import Path

import pytest

from experiments.cli import main
from experiments.runs.safe_writing import locked_folder, write_whole
from hrl.errors import InputError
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


def test_links_in_a_strangers_run_lead_no_write_outside(hrl):
    plant("home/notes", "out/run.json")
    Path("out/.hrl-partial.config.yaml").symlink_to("../home/notes")
    write_whole(Path("out/config.yaml"), b"new")
    Path("out/logs").symlink_to("../home")
    Path("out/.hrl-ready/logs").mkdir(parents=True)
    Path("out/.hrl-ready/logs/notes").write_text("theirs")
    with pytest.raises(InputError, match="a link to another folder"), locked_folder(Path("out")):
        pass
    assert contents("home") == {"home/notes": b"mine"}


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
