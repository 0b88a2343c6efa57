"""Runs and demonstrations from elsewhere: earlier releases, and strangers."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml

from experiments import load_run
from experiments.cli import main
from experiments.run_files import FORMAT_VERSION
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError

FIXTURES = sorted(Path(__file__).parents[1].glob("fixtures/format_*.zip"))


@pytest.mark.parametrize("archive", FIXTURES, ids=lambda file: file.stem)
def test_what_a_release_has_stored_opens_and_trains_on(hrl, archive):
    shutil.unpack_archive(archive)
    run, stored = load_run("run"), json.loads(Path("run/metrics.json").read_text())
    assert run.discriminator.state_dict()
    again = hrl("evaluate run=run report=false")
    known = {key: value for key, value in stored.items() if value is not None}
    assert {key: again[key] for key in known} == pytest.approx(known, rel=1e-3)
    env = run.make_env()
    shown = Demonstrations.load("demos", env.observation_space, env.action_space)
    assert (len(shown), len(shown.transitions.obs)) == (4, 80)
    hrl(f"{Path('command.txt').read_text()} resume=true train.rounds=2", out="run")
    assert load_run("run", checkpoint="last").round == 2


def test_there_is_a_fixture_for_the_present_format():
    assert FIXTURES[-1].stem == f"format_{FORMAT_VERSION}"


@pytest.mark.parametrize(
    "change",
    [
        {"planner": {"_target_": "stranger.Planner"}},
        {"planner": {"_target_": "experiments.components.locate", "path": "stranger", "key": ""}},
        {"planner": "${oc.create:'{_target_: stranger.Planner}'}"},
        {"policy": {"encoder": "stranger.Model"}},
        {"env": {"_target_": "experiments.tasks.GymTask", "id": "stranger:Env"}},
        {"discriminator": {"_target_": "discriminators.FrozenRewardNet", "net": "net.pt"}},
        {"planner": {"_target_": "stranger.Planner"}, "trust": True},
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
    for line in ("evaluate run=theirs", f"audit run={smoke_run} against=theirs", frozen):
        assert main(line.split()) == 1
        assert "trust=true" in capsys.readouterr().err
    assert "stranger" not in sys.modules


def test_with_trust_it_is(hrl, smoke_run):
    Path("friend.py").write_text("from planners import VelocityPlanner")
    config = shutil.copytree(smoke_run, Path("theirs")) / "config.yaml"
    config.write_text(config.read_text().replace("planners.Velocity", "friend.Velocity"))
    expected = json.loads((smoke_run / "metrics.json").read_text())
    assert hrl("evaluate run=theirs trust=true report=false") == expected


class Payload:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_a_checkpoint_is_never_unpickled(hrl, smoke_run):
    shutil.copytree(smoke_run, "theirs")
    torch.save({"format_version": 1, "policy": Payload()}, "theirs/checkpoints/best.pt")
    with pytest.raises(InputError, match="more than tensors"):
        load_run("theirs", trust=True)
    assert not Path("unpickled").exists()
