"""Options that go on learning or take parameters, through the commands."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch

from experiments.cli import main
from hrl import load_export, load_run
from hrl.rollouts import rollout

FEW = "env.num_envs=2 env.val_episodes=2 env.test_episodes=3 learner.n_steps=4"
FOUR = f"experiment=four_rooms {FEW} env.max_ticks=40 env.first_rounds=2 train.validate_every=1"
FIT = "planner.iterations=3 planner.restarts=1 env.demo_episodes=6 cloning.steps=3"
ROOMS = f"experiment=rooms {FEW} {FIT} env.max_ticks=30 train.rounds=2 report=false"
LEARNS = "option_critic.enabled=true"

pytestmark = pytest.mark.filterwarnings("ignore:one of the options")


def heads(source):
    return source.planner.networks.weights.head


def test_options_learn_from_nothing_and_every_command_has_them_as_they_became(hrl, monkeypatch):
    metrics = hrl(f"train {FOUR} train.rounds=4")
    assert heads(run := load_run("out")).any()
    assert metrics["option_ticks_mean"] > 2
    page = Path("out/report.html").read_text("utf-8")
    assert "How long each option lasts" in page
    assert "no demonstrations" in page
    assert hrl("evaluate run=out report=false", out="again") == metrics
    with np.load("out/options.npz") as stored:
        assert np.array_equal(stored["head"], heads(run))

    def fail(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("experiments.training.turning.derive_seed", fail)  # as the goal moves
        assert main(f"train {FOUR} train.rounds=4 train.save_every=1 out=stopped".split()) == 1
    assert hrl("train resume=true", out="stopped") == metrics
    # Resuming draws a seed for the envs, so a batch is summed in another order.
    assert heads(load_run("stopped")) == pytest.approx(heads(run), abs=1e-5)


def test_each_checkpoint_has_its_own_options(hrl, monkeypatch):
    scores = iter([0, 0, 0, 1, 1, 0, 0, 0, 0, 0] + [0] * 99)
    monkeypatch.setattr(
        "experiments.tasks.gym.GymTask.validate", lambda *_: {"return_mean": next(scores)}
    )
    hrl(f"train {FOUR} train.rounds=6 env.select_by_return=true report=false")
    best, last = (load_run("out", checkpoint=name) for name in ("best", "last"))
    assert (best.round, last.round) == (4, 6)
    with np.load("out/options.npz") as stored:
        assert np.array_equal(stored["head"], heads(best))
        assert not np.array_equal(stored["head"], heads(last))


def test_the_env_changes_after_its_first_rounds(hrl):
    limits = "+env.kwargs.max_episode_steps=7 +env.first_kwargs.max_episode_steps=1"
    hrl(f"train {FOUR} {limits} train.rounds=4 report=false")
    log = pd.read_csv("out/logs/progress.csv")
    assert (log["val/ticks_mean"] > 1).tolist() == [False] * 3 + [True] * 2
    assert (log["rollout/option_ticks"][1:] > 1).tolist() == [False, False, True, True]


def test_the_expert_is_recorded_anew_in_the_changed_env(hrl, monkeypatch):
    lengths = []

    def update(_, shown, experience):
        lengths.append(len(shown.trajectories[0]))
        return {}

    monkeypatch.setattr("discriminators.Gail.update", update)
    env = "experiment=gym env.id=Pendulum-v1 env.expert={_target_:planners.RandomPolicy}"
    changes = "+env.first_kwargs.max_episode_steps=4 +env.kwargs.max_episode_steps=9"
    hrl(f"train {env} {changes} {FEW} planner=flat env.first_rounds=1 train.rounds=2")
    assert lengths == [4, 9]


def test_how_options_are_tested_does_not_change_a_training_on_them(hrl):
    hrl(f"train {FOUR} train.rounds=3 report=false", out="first")
    line = f"train {FOUR} train.rounds=3 planner.from=first option_critic.enabled=false"
    for name in "true", "false":
        hrl(f"{line} deterministic={name}", out=f"is_{name}")
    policies = (load_run(name).policy.state_dict() for name in ("is_true", "is_false"))
    torch.testing.assert_close(*policies, rtol=0, atol=0)
    assert "How the options have changed" not in Path("is_true/report.html").read_text("utf-8")


def test_option_gail_changes_the_options_that_were_found(hrl, capsys):
    hrl(f"train {ROOMS} discriminator.steps=1", out="frozen")
    hrl(f"train {ROOMS} discriminator=option_gail discriminator.steps=1 {LEARNS}")
    moved = abs(heads(load_run("out")) - heads(load_run("frozen"))).max()
    assert 0 < moved < 0.1
    hrl("audit run=out audit.episodes=4 audit.search_ticks=1", out="audit")
    assert main(f"train {ROOMS} seed=5 discriminator=frozen discriminator.run=out".split()) == 1
    assert "for other options" in capsys.readouterr().err
    hrl(
        f"train experiment=rooms_transfer {FEW} env.max_ticks=30 train.rounds=1 planner.from=out",
        out="on",
    )
    assert np.array_equal(heads(load_run("on")), heads(load_run("out")))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"experiment=two_goals {LEARNS}", "planner=latent"),
        (f"{ROOMS} {LEARNS} discriminator=airl", "option_gail"),
        (f"{ROOMS} option_critic.anchor=1", "enabled is false"),
        (f"{ROOMS} planner.servo_features=1", "makes the options linear"),
        (f"{FOUR} train.rounds=2", "first_rounds"),
        (f"{FOUR} planner.restarts=2", "no options are fitted"),
        (
            f"experiment=smoke planner=latent planner.iterations=3 planner.restarts=1 {LEARNS}",
            "behind",
        ),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, capsys, line, words):
    assert main(f"train {line} out={tmp_path}/out".split()) == 1
    assert words in capsys.readouterr().err


def test_options_with_parameters_are_cloned_trained_and_exported(hrl):
    pytest.importorskip("onnxscript")
    env = "experiment=gym env.id=tests.toys:Rail env.expert={_target_:tests.toys.RailExpert}"
    planner = "planner=custom planner._target_=tests.toys.rail_options"
    short = "env.max_ticks=20 cloning.steps=400 train.rounds=1 learner.learning_rate=1e-4"
    assert hrl(f"train {env} {planner} {short} {FEW}")["success_rate"] == 1
    assert "could not be made" not in Path("out/report.html").read_text("utf-8")
    hrl("export run=out trust=true", out="export")
    run, export = load_run("out", trust=True), load_export("export", trust=True)
    ours, theirs = (
        rollout(run.make_env(), policy, planner=run.planner, seed=1)[0].decisions
        for policy in (run.policy, export.acting())
    )
    assert theirs.option == pytest.approx(ours.option, abs=1e-4)
    assert json.loads(Path("export/policy.json").read_text())["options"] == ["go", "press"]


def test_four_rooms_is_that_of_the_paper():
    env, seen = gym.make("hrl/FourRooms-v0").unwrapped, []
    assert env.observation_space.n == 104
    env.reset(seed=0)
    for _ in range(9000):
        env._cell = 11  # the second cell of the second row, with four free neighbours
        seen.append(env.step(0)[0])
    shares = {cell: seen.count(cell) / 9000 for cell in set(seen)}
    assert shares == pytest.approx({1: 3 / 4, 10: 1 / 12, 12: 1 / 12, 21: 1 / 12}, abs=0.015)


def test_ogbenchs_oracle_brings_both_cubes_to_their_goals():
    pytest.importorskip("ogbench")
    from planners import CubesExpert

    (episode,) = rollout(gym.make("hrl/Cubes-v0", tasks=[5]), CubesExpert(), seed=0)
    offsets = episode.trajectory.obs[[0, -1], 6:].reshape(2, 2, -1)[..., 3:6]
    assert (np.linalg.norm(offsets, axis=2) < 0.04).tolist() == [[False] * 2, [True] * 2]
    assert episode.trajectory.terminal


def test_servos_go_on_learning_within_their_sets_and_are_exported(hrl):
    pytest.importorskip("onnxscript")
    env = "experiment=gym env.id=Pendulum-v1 env.expert={_target_:planners.RandomPolicy}"
    fit = "planner=latent planner.servo_features=1 planner.size=3 planner.restarts=1"
    short = "env.demo_episodes=2 env.max_ticks=30 train.rounds=2 discriminator.steps=1"
    hrl(f"train {env} {fit} {short} {FEW} {LEARNS}")
    assert "could not be made" not in Path("out/report.html").read_text("utf-8")
    hrl("export run=out", out="export")
    run, export = load_run("out"), load_export("export")
    (episode,) = rollout(run.make_env(), export.acting(), planner=export.planner, seed=1)
    decisions = episode.decisions
    inside = run.planner.networks.may_run(decisions.tick_obs)
    assert inside[np.arange(30), decisions.option.repeat(decisions.duration)].all()
    assert not inside.all()
