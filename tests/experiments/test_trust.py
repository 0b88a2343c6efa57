"""What a stranger's run can make the commands import, open or unpickle."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml

from experiments import load_run
from experiments.cli import main
from hrl.errors import InputError

GYM = {"_target_": "experiments.tasks.GymTask", "id": "highway-v0"}


@pytest.mark.parametrize(
    "change",
    [
        {"planner": {"_target_": "stranger.Planner"}},
        {
            "planner": {
                "_target_": "experiments.config.instantiate.locate",
                "path": "stranger",
                "key": "",
            }
        },
        {"planner": "${oc.create:'{_target_: stranger.Planner}'}"},
        {"policy": {"encoder": "stranger.Model"}},
        {"env": {"_target_": "experiments.tasks.GymTask", "id": "stranger:Env"}},
        {"discriminator": {"_target_": "discriminators.FrozenRewardNet", "net": "net.pt"}},
        {"planner": {"_target_": "stranger.Planner"}, "trust": True},
        {"env": GYM | {"kwargs": {"config": {"other_vehicles_type": "stranger.Vehicle"}}}},
        {"env": GYM | {"kwargs": {"config": {"other_vehicles_type": "stranger.1"}}}},
        {"env": GYM | {"kwargs": {"xml_file": "/somewhere/model"}}},
        {"env": GYM | {"id": "hrl/Atari-v0", "kwargs": {"save_frames": "here"}}},
        {"learner": {"_target_": "hrl.learners.OptionsPPO", "env": "stranger:Env-v0"}},
    ],
)
def test_a_strangers_code_is_not_imported_without_trust(hrl, smoke_run, change, capsys):
    Path("stranger.py").write_text("")
    sys.path.append(str(Path.cwd()))
    config = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | change))
    with pytest.raises(InputError, match="trust=true"):
        load_run("theirs")
    frozen = "train experiment=smoke discriminator=frozen discriminator.run=theirs"
    resume = "train experiment=smoke out=theirs resume=true"
    for line in ("evaluate run=theirs", f"audit run={smoke_run} against=theirs", frozen, resume):
        assert main(line.split()) == 1
        assert "trust=true" in capsys.readouterr().err
    assert "stranger" not in sys.modules


def test_with_trust_it_is(hrl, smoke_run):
    Path("friend.py").write_text("from planners import VelocityPlanner")
    config = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    config.write_text(config.read_text().replace("planners.Velocity", "friend.Velocity"))
    expected = json.loads((smoke_run / "metrics.json").read_text())
    assert hrl("evaluate run=theirs trust=true report=false") == expected


def test_plain_arguments_of_an_env_need_no_trust(hrl):
    lake = "experiment=gym env.id=FrozenLake-v1 +env.kwargs.map_name=8x8 env.test_episodes=2"
    first = hrl(f"evaluate {lake} policy=random report=false")
    assert hrl("evaluate run=out report=false", out="again") == first


@pytest.mark.parametrize(
    ("where", "more", "is_searched"),
    [
        ("theirs", "", False),
        ("theirs/logs", "", False),
        (".", "", False),
        ("theirs", "planner._target_=planners.driving.velocity.VelocityPlanner", False),
        (".", "planner._target_=planners.driving.velocity.VelocityPlanner", True),
        ("theirs", "trust=true", True),
    ],
)
def test_the_working_directory_is_searched_only_for_code_that_was_asked_for(
    hrl, smoke_run, monkeypatch, where, more, is_searched
):
    run = shutil.copytree(smoke_run, Path("theirs")).absolute()
    monkeypatch.chdir(where)
    hrl(f"evaluate run={run} report=false env.max_ticks=1 {more}")
    assert (str(Path.cwd()) in sys.path) == is_searched


class Payload:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_a_checkpoint_is_never_unpickled(hrl, smoke_run):
    shutil.copytree(smoke_run, "theirs")
    torch.save({"format_version": 1, "policy": Payload()}, "theirs/checkpoints/best.pt")
    with pytest.raises(InputError, match="more than tensors"):
        load_run("theirs", trust=True)
    assert not Path("unpickled").exists()
