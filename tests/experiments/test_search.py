"""`hrl search`, and the score that a job returns to Hydra's sweepers."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main
from experiments.cli.launch import launch, run_composed
from experiments.commands import train

TINY = (
    "experiment=two_goals env.demo_episodes=3 env.val_episodes=3 env.test_episodes=2 "
    "env.max_ticks=10 env.num_envs=2 learner.n_steps=8 train.rounds=1 report=false"
)


def trials():
    return pd.read_csv("out/trials.csv")


def test_a_job_returns_its_validation_score(hrl):
    scores = []
    words = f"{TINY} test=false out=out".split()
    assert launch("train", words, lambda config: scores.append(run_composed("train", config)))
    assert scores == [pd.read_csv("out/logs/progress.csv")["val/return_mean"].max()]
    assert not Path("out/metrics.json").exists()


def test_it_survives_failed_trials_and_resumes_a_stopped_one(hrl, monkeypatch, capsys):
    real, seen = train._clone, []

    def clone(experiment, *arguments, **named):
        seen.append(experiment.config.learner.node["gae_lambda"])
        if len(seen) < 3:
            raise (ZeroDivisionError, KeyboardInterrupt)[len(seen) - 1]
        real(experiment, *arguments, **named)

    monkeypatch.setattr(train, "_clone", clone)
    line = f"search {TINY} learner.gae_lambda=interval(0.5,1) search.trials=3 out=out"
    assert main(line.split()) == 130
    assert main(line.split()) == 1
    assert main([*line.split(), "resume=true", "seed=4"]) == 1
    assert re.search(r"(?s)say resume=true.*seed was 0 and is 4", capsys.readouterr().err)
    assert main([*line.split(), "resume=true"]) == 0
    assert trials().state.tolist() == ["fail", "complete", "complete"]
    assert seen[1] == seen[2] != seen[3]
    assert trials()["learner.gae_lambda"].tolist() == [seen[0], *seen[2:4]]


def test_it_runs_on_a_launcher_with_groups_and_whole_numbers(hrl):
    space = "discriminator=gail,constant cloning.steps=int(interval(1,4))"
    hrl(f"search {TINY} {space} search.trials=1 hydra/launcher=joblib")
    assert trials().state.tolist() == ["complete"]
    assert set(trials()["cloning.steps"]) <= {1, 2, 3, 4}
    options = json.loads(Path("out/0/run.json").read_text())["options"]
    assert [options["discriminator"]] == trials().discriminator.tolist()


@pytest.mark.parametrize("sweep", ["0.8,0.9,0.95", "interval(0.99995,0.99999)"])
def test_no_trial_repeats_another_or_leaves_its_interval(hrl, monkeypatch, sweep):
    monkeypatch.setattr("experiments.cli.search.run_composed", lambda *_: 1 / 0)
    is_finite = "interval" not in sweep
    assert main(f"search learner.gamma={sweep} search.trials=4 out=out".split()) == 1
    gammas = trials()["learner.gamma"]
    assert gammas.nunique() == len(gammas) == (3 if is_finite else 4)
    assert is_finite or gammas.between(0.99995, 0.99999).all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "say what to search"),
        ("learner.gama=0.9,0.99", "gama"),
        ("learner.gamma=tag(log,interval(0,1))", "above 0"),
        ("experiment=control search.trials=0", "search.trials must be"),
    ],
)
def test_a_wrong_search_is_refused_before_any_trial(hrl, capsys, line, message):
    assert main(["search", *line.split(), "out=out"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
