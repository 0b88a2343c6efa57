import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from discriminators.audit import gather_evidence
from discriminators.audit.earnings import Earnings
from discriminators.audit.model_adapter import adapt
from experiments.cli import main
from hrl import load_run
from hrl.rewards import TrainingReward

TINY = "report=false train.rounds=1 cloning.steps=2 env.num_envs=2 env.max_ticks=30"
TINY += " audit.search_ticks=1"
DRIVING = f"{TINY} data.synthetic.recordings=3 data.synthetic.seconds=10"
GRID = (
    f"experiment=two_goals {TINY} learner.n_steps=4 "
    "env.demo_episodes=6 env.val_episodes=1 env.test_episodes=6"
)
BRIEF = "discriminator.steps=2 learner.n_steps=4 test=false"
FROZEN = "discriminator=frozen discriminator.run={run}"


def audited(folder="out"):
    return json.loads(Path(folder, "audit.json").read_text())


@pytest.fixture(scope="module")
def smoke_audit(smoke_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("audit") / "out"
    against = f"against=[best,{smoke_run},true]"
    assert (
        main(
            [
                "audit",
                f"run={smoke_run}",
                against,
                "audit.episodes=6",
                "audit.search_ticks=1",
                f"out={out}",
            ]
        )
        == 0
    )
    return out


def test_an_audit_answers_every_question(smoke_audit, smoke_run):
    found = audited(smoke_audit)
    for key in ("auc", "accuracy", "train_auc", "ece", "brier", "action_only_auc"):
        assert 0 <= found["intervals"][key][0] <= found["intervals"][key][1] <= 1
        assert 0 <= found[key] <= 1
    assert 0 <= found["ranking"] <= 1
    assert "Reuse is untested" in (smoke_audit / "audit.html").read_text("utf-8")
    assert isinstance(found["prefers_finishing"], bool)
    distances = found["epic_by_reward"]
    assert (
        distances["its best checkpoint"] == distances[str(smoke_run)] == pytest.approx(0, abs=1e-6)
    )
    assert distances["the true reward"] > 0.3


def test_the_returns_of_airl_add_up_to_what_its_learner_was_paid(smoke_run, hrl):
    hrl(f"audit run={smoke_run} audit.search_ticks=0 audit.episodes=6")
    for one in (one for ways in audited()["returns"].values() for one in ways.values()):
        assert one["learned"] + one["env"] + one["per_tick"] == pytest.approx(one["training"])
    run = load_run(smoke_run)
    evidence = gather_evidence(run.make_env(), "expert", run.policy, run.planner, episodes=3)
    earnings = Earnings(adapt(run.discriminator), evidence, 0.99, 0.2, -0.6)
    reward = TrainingReward(run.discriminator, 0.2, -0.6)
    paid = [reward(e.decisions, 0.99) @ 0.99**e.decisions.first_tick for e in evidence.policy]
    assert earnings.returns(evidence.policy).training == pytest.approx(paid, abs=1e-3)


def test_the_audit_in_a_browser(smoke_audit, opened):
    with opened(smoke_audit / "audit.html") as page:
        titles = page.locator("h2").all_inner_texts()
        assert (titles[0], titles[-1]) == ("Findings", "What has it learned?")
        assert audited(smoke_audit)["findings"][0]["text"] in page.inner_text(".findings li")
        assert page.locator("section").last.locator("img").count() == 3


def test_an_airl_reward_is_compared_only_with_one_for_the_same_options(hrl):
    others = {"targets": "planner.changes_mps2=[-1,0,1]", "ticks": "planner.ticks=4"}
    for name, other in {"run": "", "of_ticks": "discriminator=gail", **others}.items():
        hrl(f"train experiment=smoke {DRIVING} {other} {BRIEF}", out=name)
    hrl("audit run=run against=[run/checkpoints/best.pt,targets,ticks] audit.episodes=2")
    assert list(audited()["epic_by_reward"].values()) == [pytest.approx(0, abs=1e-6), None, None]
    assert 0 < audited()["brier"] < 1
    hrl("audit run=of_ticks against=run audit.episodes=2", out="mixed")
    assert audited("mixed")["epic_by_reward"] == {"run": None}


def test_without_an_expert_only_held_out_demonstrations_give_an_auc(hrl):
    record = "demos experiment=two_goals env.num_envs=2 env.max_ticks=30"
    hrl(f"{record} env.demo_episodes=6", out="shown")
    hrl(f"{record} env.demo_episodes=3 policy=random", out="others")
    hrl(f"train {GRID.replace('env.demo_episodes=6', '')} env.expert=null demos=shown", out="run")
    hrl("audit run=run audit.episodes=4")
    assert (audited()["auc"], audited()["train_auc"] > 0) == (None, True)
    assert "no_held_out_expert" in [finding["key"] for finding in audited()["findings"]]
    hrl("audit run=run audit.demos=others audit.episodes=4", out="again")
    assert audited("again")["auc"] > 0


def test_retraining_starts_from_nothing_on_the_frozen_reward_and_on_a_constant(hrl):
    original = hrl(f"train {GRID} reward.env_weight=1 reward.per_tick=-1", out="run")
    hrl("audit run=run audit.episodes=2 audit.retrain=true audit.retrain_rounds=2")
    found, folders = audited(), ("retrained", "retrained_control")
    assert found["original_score"] == original["normalized_score"]
    for folder in folders:
        run, metrics = load_run(f"out/{folder}"), Path(f"out/{folder}/metrics.json").read_text()
        assert found[f"{folder}_score"] == json.loads(metrics)["normalized_score"]
        assert (run.round, run.config["seed"], run.config["cloning"]["steps"]) == (2, 1, 0)
        assert run.config["reward"] == {"env_weight": 0, "per_tick": 0}
    frozen, constant = (load_run(f"out/{folder}").discriminator for folder in folders)
    torch.testing.assert_close(frozen.state_dict(), load_run("run").discriminator.state_dict())
    assert constant.value < 0  # since the expert's episodes terminate
    assert "Reuse is untested" not in Path("out/audit.html").read_text("utf-8")


def test_a_frozen_discriminator_stays_as_it_was_and_outlives_its_run(hrl, smoke_run):
    shutil.copytree(smoke_run, "source")
    hrl(f"train {DRIVING} seed=5 discriminator=frozen discriminator.run=source")
    shutil.rmtree("source")
    ours = load_run("out", checkpoint="last").discriminator.state_dict()
    torch.testing.assert_close(ours, load_run(smoke_run).discriminator.state_dict(), rtol=0, atol=0)
    assert "discriminator/loss" not in pd.read_csv("out/logs/progress.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit", "run=DIR"),
        ("audit run={run} against=nowhere", "against: nowhere is not a run"),
        ("audit run={run} audit.retrain=true audit.retrain_rounds=0", "audit.retrain_rounds must"),
        ("audit run={run} checkpoint=first", "has no checkpoint first.pt"),
        (
            f"train {DRIVING} planner.changes_mps2=[-1,0,1] {FROZEN}",
            "its reward is for the options",
        ),
        (f"train {GRID} {FROZEN}", "the run has learned on"),
    ],
)
def test_bad_audits_are_refused(hrl, smoke_run, line, message, capsys):
    assert main([*line.format(run=smoke_run).split(), "out=out"]) == 1
    assert message in capsys.readouterr().err
