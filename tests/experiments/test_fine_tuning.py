"""`init=`, and what a run records of the runs and the code that it comes from."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from experiments.cli import main
from experiments.runs.files import read_run
from hrl import load_run

QUICK = "report=false data.synthetic.seed=1"


def test_with_no_rounds_it_is_the_first_run_on_the_new_data(hrl, smoke_run):
    tuned = hrl(f"train init={smoke_run} train.rounds=0 {QUICK}", out="tuned")
    assert tuned == hrl(f"evaluate run={smoke_run} {QUICK}")
    first, second = load_run(smoke_run), load_run("tuned")
    for ours, theirs in zip(
        *(run.discriminator.parameters() for run in (first, second)), strict=True
    ):
        assert torch.equal(ours, theirs)
    assert second.config["planner"]["shield"]["tail_ticks"] == 12


def test_it_resumes_without_its_origin_and_groups_over_seeds(hrl, smoke_run, capsys):
    for seed in (0, 1):
        shutil.copytree(smoke_run, f"first_{seed}")
        hrl(f"train init=first_{seed} seed={seed} train.rounds=1 {QUICK}", out=f"tuned/{seed}")
    assert main(["train", "init=tuned/1", "seed=0", "resume=true", "out=tuned/0"]) == 1
    assert "did not start from the weights" in capsys.readouterr().err
    shutil.rmtree("first_0")
    hrl("train resume=true", out="tuned/0")
    assert json.loads(Path("tuned/0/run.json").read_text())["origin"]["config"]["seed"] == 0
    hrl("report runs=tuned")
    assert pd.read_csv("out/methods.csv").runs.tolist() == [2]


def test_a_test_that_the_first_run_has_learned_from_gets_a_warning(hrl, smoke_run, capsys):
    splits = "data.train=[2] data.val=[1] data.test=[0]"
    hrl(f"train init={smoke_run} {splits} discriminator=constant train.rounds=0 report=false")
    said = capsys.readouterr().err
    assert "trained on the recordings [0]" in said
    assert "only its policy is taken" in said
    hrl("evaluate run=out report=false trajectories=false", out="again")
    assert "trained on the recordings [0]" in capsys.readouterr().err
    assert [Path(one, "trajectories.parquet").exists() for one in ("out", "again")] == [True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train planner.changes_mps2=[-1,1]", "its policy is for the options"),
        ("train policy.hidden=[3]", "policy does not fit"),
        ("train env.observer.neighbours=2", "the run has learned on"),
        ("evaluate", "init= is for hrl train"),
    ],
)
def test_a_run_that_does_not_fit_is_refused(hrl, smoke_run, capsys, line, message):
    assert main([*line.split(), f"init={smoke_run}", "out=out"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_change_to_the_users_code_stops_a_resume(hrl, recwarn, capsys):
    Path("my_bound.py").write_text("MPS2 = -3\n")
    Path("my_rule.py").write_text(
        "from my_bound import MPS2\ndef gentle(snapshot, accel, ticks): return accel > MPS2\n"
    )
    hrl("train experiment=smoke planner.rules=[my_rule.gentle] train.rounds=0 report=false")
    assert json.loads(Path("out/run.json").read_text())["code"].keys() == {"my_bound", "my_rule"}
    load_run("out", trust=True)
    assert not [one for one in recwarn if "has changed" in str(one.message)]
    Path("my_bound.py").write_text("MPS2 = -10\n")
    with pytest.warns(UserWarning, match=r"my_bound\.py has changed since out"):
        load_run("out", trust=True)
    assert main(["train", "resume=true", "trust=true", "train.rounds=1", "out=out"]) == 1
    assert "my_bound.py has changed since it was trained" in capsys.readouterr().err
    del sys.modules["my_bound"], sys.modules["my_rule"]


def test_the_expert_follows_a_new_goal_and_stored_demonstrations_do_not_pass_for_it(hrl, capsys):
    def goals(line, out):
        hrl(f"{line} report=false", out=out)
        env = read_run(Path(out)).config["env"]
        return env["kwargs"]["goal"], env["expert"]["goal"]

    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/runs_1/two_goals.zip")
    tune = "train train.rounds=0 test=false"
    assert goals(f"{tune} init=run env.kwargs.goal=blue", "blue") == ("blue", "blue")
    assert goals("evaluate run=blue env.kwargs.goal=red", "again") == ("red", "red")
    hrl("demos run=run policy=expert", out="shown")
    assert goals(f"{tune} init=blue env.expert.goal=red demos=shown", "odd") == ("blue", "red")
    assert goals("evaluate run=odd", "kept") == ("blue", "red")
    assert main(f"{tune} init=odd env.kwargs.goal=red out=out".split()) == 1
    assert "would still be those of the first run" in capsys.readouterr().err


def whole(snapshot):
    return snapshot.ego_speed


def halved(snapshot):
    return snapshot.ego_speed / 2


def test_weights_are_refused_where_columns_or_options_are_in_another_order(hrl, capsys):
    one, two = f"{__name__}.whole", f"{__name__}.halved"
    small = (
        "experiment=smoke cloning.steps=0 train.rounds=0 test=false planner.targets_mps=[-5,0,1]"
    )
    hrl(f"train {small} env.observer.features=[{one},{two}]", out="run")
    swapped = f"env.observer.features=[{two},{one}]"
    hrl(f"train {small} {swapped}", out="swapped")
    for line, message in (
        (f"train init=run {swapped}", "for the same columns"),
        (f"train {small} {swapped} discriminator=frozen discriminator.run=run", "same columns"),
        (f"evaluate run=run {swapped}", "for the same columns"),
        ("audit run=swapped against=run trust=true", "for the same columns"),
        ("evaluate run=run trust=true planner.targets_mps=[-5,1,0]", "in the order [-5"),
    ):
        assert main([*line.split(), "out=out"]) == 1
        assert message in capsys.readouterr().err
