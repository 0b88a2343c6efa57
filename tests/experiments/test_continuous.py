"""`experiment=continuous`: off-policy imitation from a file of an outside expert's ticks."""

import json
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from experiments.cli import main
from experiments.tasks import GymTask
from hrl import load_run

SMALL = (
    "experiment=continuous env.num_envs=5 env.test_episodes=5 learner.n_steps=10 report=false "
    "learner.learning_starts=100 learner.batch_size=64 policy.hidden=[32,32] "
    "learner.gradient_steps=25 discriminator.steps=8 discriminator.batch_size=64"
)
ON_A_LINE = f"{SMALL} env.id={__name__}:Line env.max_ticks=20 demos=line.npz demo_stride=2"


class Line(gym.Env):
    """A point on a line, which is paid for being near 1. `lies` turns the reward around."""

    observation_space = gym.spaces.Box(-9, 9, (1,))
    action_space = gym.spaces.Box(-0.3, 0.3, (1,))

    def __init__(self, lies=False):
        self.sign = 1 if lies else -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 0, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        self.x = self.x + action
        return self.x, self.sign * abs(self.x[0] - 1.0), False, False, {}


def write_expert(lies=False):
    """Its actions lie beyond the space, as those of the usual MuJoCo experts do."""
    env, rows = Line(lies), []
    for seed in range(5):
        obs, _ = env.reset(seed=seed)
        for tick in range(20):
            after, reward, *_ = env.step(np.clip(1 - obs, -0.3, 0.3))
            rows.append((obs, 1 - obs, reward, after, False, tick == 19))
            obs = after
    names = ["observations", "actions", "rewards", "next_observations", "terminals", "timeouts"]
    np.savez("line.npz", **dict(zip(names, zip(*rows, strict=True), strict=True)))


@pytest.mark.filterwarnings("ignore:.*which are clipped")
def test_it_learns_from_fifty_ticks(hrl, capsys):
    write_expert()
    assert hrl(f"train {ON_A_LINE} train.rounds=24 learner.gamma=0.8")["normalized_score"] > 0.8
    assert "Learning from 50 ticks" in capsys.readouterr().err
    assert json.loads(Path("out/run.json").read_text())["data"]["demos"][0]["file"] == "line.npz"


@pytest.mark.parametrize(
    ("more", "finishes"), [("", True), ("discriminator.absorbing_ticks=0", False)]
)
def test_it_finishes_where_the_expert_does(hrl, more, finishes):
    task = "env.id=tests.toys:Rail env.expert={_target_:tests.toys.RailExpert} env.max_ticks=20"
    found = hrl(f"train {SMALL} {task} train.rounds=30 env.test_episodes=20 {more}")["success_rate"]
    assert found > 0.8 if finishes else found < 0.5


@pytest.mark.filterwarnings("ignore:.*which are clipped")
def test_the_envs_reward_changes_neither_the_training_nor_the_checkpoint(hrl):
    runs = []
    for lies in False, True:
        write_expert(lies)
        often = f"train.rounds=4 train.validate_every=1 +env.kwargs.lies={lies}"
        hrl(f"train {ON_A_LINE} {often}", out=str(lies))
        runs.append(load_run(str(lies), trust=True))
    assert [run.round for run in runs] == [4, 4]
    torch.testing.assert_close(*(run.policy.state_dict() for run in runs), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*which are clipped")
@pytest.mark.parametrize(("share", "kept"), [(0, 1), (0.5, 2), (1, 4)])
def test_the_best_checkpoint_is_kept_from_a_share_of_the_rounds_on(hrl, monkeypatch, share, kept):
    returns = iter([0, 9, 3, 2, 1])
    monkeypatch.setattr(GymTask, "validate", lambda *_: {"return_mean": next(returns)})
    write_expert()
    choosing = f"env.select_by_return=true train.keep_best_from={share} train.validate_every=1"
    hrl(f"train {ON_A_LINE} {choosing} train.rounds=4 learner.gradient_steps=0")
    assert load_run("out", trust=True).round == kept


@pytest.mark.filterwarnings("ignore:.*which are clipped", "ignore:.*out of date")
def test_the_hopper_expert_is_read_and_a_training_on_it_resumes(hrl):
    pytest.importorskip("mujoco", reason="needs the extra `mujoco`")
    if not (file := Path(os.environ.get("HRL_DATA", ""), "experts/Hopper-v4.npz")).exists():
        pytest.skip("needs experts/Hopper-v4.npz in the folder HRL_DATA")
    line = f"train {SMALL} env.id=Hopper-v4 demos={file} demo_stride=20 env.max_ticks=30"
    in_30_ticks = np.load(file)["rewards"].reshape(2, 1000)[:, :30].sum(axis=1).mean()
    assert hrl(f"{line} train.rounds=2")["expert_return_mean"] == pytest.approx(in_30_ticks)
    hrl(f"{line} train.rounds=3 resume=true")
    assert load_run("out").round == 3
    hrl(
        "audit run=out audit.retrain=true audit.retrain_rounds=1 "
        "audit.episodes=2 audit.search_ticks=0",
        out="audit",
    )
    assert load_run("audit/retrained_control").discriminator.value > 0  # this expert never falls


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("demo_stride=0", "demo_stride must be a whole number"),
        ("train.expert_share=0.1", "needs a learner with a replay buffer"),
        ("train.keep_best_from=2", "keep_best_from must be between 0 and 1"),
        ("train.past_share=0.9", "past_share must be between 0 and 0.8"),
        ("demos=nowhere.npz", "no such folder of demonstrations or .npz"),
    ],
)
def test_bad_settings_are_refused(hrl, capsys, setting, message):
    assert main(["train", "experiment=smoke", setting, "out=out"]) == 1
    assert message in capsys.readouterr().err
