"""What a comparison rests on: one change at a time, sampled episodes, and no hidden reward."""

from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

from experiments.cli import main
from experiments.config.keys import leaves
from experiments.runs.files import read_run
from experiments.tasks import GymTask
from hrl import load_export, load_run
from hrl.driving import evaluate_driving
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError

CAR = (
    "experiment=mountain_car env.demo_episodes=1 env.val_episodes=1 env.test_episodes=4 "
    "env.num_envs=4 report=false"
)


def changed_keys(capsys, base, line):
    def composed(words):
        assert main(["train", *words.split(), "out=out", "--cfg", "job"]) == 0
        return dict(leaves(yaml.safe_load(capsys.readouterr().out)))

    before, after = composed(base), composed(line)
    return {key for key in before | after if before.get(key, ...) != after.get(key, ...)}


@pytest.mark.parametrize(
    ("base", "line", "changes"),
    [
        ("", "planner=unshielded", "planner.shield planner.foresight"),
        ("", "experiment=learned_reward_only", "cloning reward"),
        (
            "discriminator=constant",
            "experiment=constant_reward",
            "cloning.lasting_weight reward learner search.space",
        ),
    ],
)
def test_a_baseline_differs_in_what_it_says_and_nothing_else(capsys, base, line, changes):
    changed = changed_keys(capsys, base, line)
    assert changed
    assert [key for key in changed if not key.startswith(tuple(changes.split()))] == []


def test_samples_add_figures_and_change_neither_the_training_nor_the_others(hrl, smoke_run):
    line = "train experiment=smoke planner.shield.tail_ticks=12 report=false samples=3"
    metrics = hrl(f"{line} deterministic=true")
    weights = (load_run(one).policy.parameters() for one in ("out", smoke_run))
    assert all(map(torch.equal, *weights))
    rows, plain = (pd.read_csv(Path(one, "episodes.csv")) for one in ("out", smoke_run))
    pd.testing.assert_frame_equal(rows[plain.columns], plain)
    assert metrics["energy_score_10s_m"] == pytest.approx(rows.energy_score_10s_m.mean())
    assert (rows.energy_score_10s_m - rows.error_10s_all_m).abs().max() > 0.1  # so it has drawn
    assert pd.read_csv("out/logs/progress.csv")["val/energy_score_10s_m"].count() == 3
    assert hrl(f"evaluate run={smoke_run} samples=3 report=false", out="again") == metrics


@pytest.mark.parametrize("experiment", ["steering", "multi_vehicle"])
def test_the_other_driving_envs_are_sampled_too(hrl, experiment):
    small = "data.synthetic.recordings=3 data.synthetic.seconds=14 env.max_ticks=30 report=false"
    metrics = hrl(f"evaluate experiment={experiment} policy=random samples=2 {small}")
    assert metrics["min_ade_5s_m"] > 0
    assert "energy_score_10s_m" in metrics


def test_dqn_and_its_export_sample_as_they_did_in_its_training(hrl):
    pytest.importorskip("onnxscript", reason="needs the extra `export`")
    line = "experiment=smoke learner=dqn discriminator=constant train.rounds=1"
    trained = hrl(f"train {line} learner.buffer_size=1000 samples=2 report=false")
    assert hrl("evaluate run=out report=false", out="again") == trained
    hrl("export run=out", out="export")
    export = load_export("export")
    given = [synthetic_roundabout(0, 20)], export.acting(), export.planner
    with pytest.raises(InputError, match=r"Observer\(motion=True\)"):
        evaluate_driving(*given)
    rows = evaluate_driving(*given, samples=2, max_ticks=100, observer=export.observer).rows
    pairs = [(one["energy_score_10s_m"], one["error_10s_all_m"]) for one in rows]
    assert max(abs(sampled - plain) for sampled, plain in pairs if plain) > 0.1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CAR} samples=8", "for driving"),
        ("experiment=smoke samples=1", "samples"),
        ("experiment=smoke +env.select.told_apart=-1", "nothing may be chosen by it"),
        ("experiment=smoke +env.select.energy_score_10s_m=-1", "samples=8"),
    ],
)
def test_a_measure_is_refused_where_it_would_mislead(hrl, capsys, line, message):
    assert main(["train", *line.split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "kept", "score"),
    [("", 2, None), ("env.select_by_return=true", 1, 9), ("reward.env_weight=1", 1, 9)],
)
def test_the_envs_reward_chooses_only_where_it_is_asked_for(hrl, monkeypatch, setting, kept, score):
    returns = iter([0, 9, 3])
    monkeypatch.setattr(GymTask, "validate", lambda *_: {"return_mean": next(returns)})
    hrl(f"train {CAR} train.rounds=2 train.validate_every=1 learner.n_steps=4 test=false {setting}")
    assert read_run(Path("out")).header["validation"] == {"round": kept, "score": score}


def test_the_random_policy_keeps_to_the_planner(hrl):
    line = "evaluate experiment=smoke policy=random report=false"
    hrl(line)
    hrl(f"{line} planner=flat", out="flat")
    options, flat = (pd.read_csv(f"{one}/episodes.csv") for one in ("out", "flat"))
    assert (flat.decisions == flat.ticks).all()
    assert options.decisions.sum() < options.ticks.sum() / 3


def test_a_score_stands_beside_that_of_random_options(hrl):
    """Pushing one way for long rocks the car up the hill, which single random pushes never do."""
    metrics = hrl(f"train {CAR} train.rounds=0 env.test_episodes=24 planner.ticks=[30]")
    assert metrics["random_return_mean"] == -200
    gain = metrics["random_options_return_mean"] + 200
    assert gain > 0
    expected = gain / (metrics["expert_return_mean"] + 200)
    assert metrics["random_options_score"] == pytest.approx(expected)
