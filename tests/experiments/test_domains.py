"""Atari, nested observations, memory and learned traffic, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from experiments.cli import main
from hrl import load_run
from hrl.atari.emulator import Emulator

BRIEF = "env.demo_episodes=2 env.val_episodes=1 env.test_episodes=2 env.num_envs=2 train.rounds=1"
ATARI = f"{BRIEF} env.workers=0 env.max_frames=100 learner.n_steps=8 cloning.steps=2"
QUICK = "cloning.steps=5 discriminator.steps=2 learner.n_steps=8 report=false"


def weights(run):
    return torch.nn.utils.parameters_to_vector(load_run(run).policy.parameters())


def test_a_pixel_run_has_its_report_video_frames_and_audit(hrl):
    pictures = "env.size=36 env.save_frames=shots video.format=gif video.episodes=[0]"
    hrl(f"train experiment=pong_pixels {ATARI} {pictures} discriminator.steps=1")
    assert json.dumps("RIGHTFIRE × 4") in Path("out/report.html").read_text()
    assert Image.open("out/videos/episode_0.gif").size == (160, 210)
    assert Image.open("shots/train/env_1/0000003.png").size == (160, 210)
    hrl(
        "audit run=out against=true audit.episodes=2 audit.search_ticks=0 env.save_frames=null",
        out="audit",
    )
    found = json.loads(Path("audit/audit.json").read_text())
    assert 0 <= found["auc"] <= 1
    assert "image rows 0 to 2" in found["importance"]


def test_the_dreamer_preset_trains_behind_the_shield(hrl):
    metrics = hrl(
        f"train experiment=atari env.game=Freeway env.preset=dreamer env.size=16 {ATARI} "
        "planner=look_ahead planner.shield.tail_ticks=1 report=false discriminator.steps=1"
    )
    assert metrics["episodes"] == 2
    assert pd.read_csv("out/logs/progress.csv")["rollout/masked_share"].max() >= 15 / 18


def test_the_games_reward_has_no_part_in_training(hrl, monkeypatch):
    line = f"train experiment=freeway {ATARI} report=false"
    plain, step = hrl(line), Emulator.step

    def bribed(self, action):
        obs, _, *rest = step(self, action)
        return obs, float(action) - self.ale.getFrameNumber(), *rest

    monkeypatch.setattr(Emulator, "step", bribed)
    assert hrl(line, out="bribed")["return_mean"] != plain["return_mean"]
    assert torch.equal(weights("out"), weights("bribed"))


def test_bench_compares_with_the_bare_game(hrl):
    hrl("bench experiment=pong env.num_envs=2 bench.repeats=1 bench.decisions=3")
    assert json.loads(Path("out/bench.json").read_text())["share_of_bare_rate"] > 0


def test_a_nested_run_with_memory_serves_a_simulator_as_it_was_tested(hrl):
    hrl(f"train experiment=doors {BRIEF} env.test_episodes=8 policy.memory=8 {QUICK}")
    run = load_run("out")
    server, env, returns = run.server(), run.make_env(), []
    for number in range(8):
        episode, obs, ended = server.start_episode(), env.reset(seed=3 * 10**9 + number)[0], False
        while not ended:
            obs, reward, *ends, _ = env.step(server.get_action(episode, obs))
            ended = any(ends)
        server.end_episode(episode, obs)
        returns.append(reward)
    assert returns == pd.read_csv("out/episodes.csv")["return"].tolist()
    hrl("audit run=out audit.episodes=4", out="audit")
    assert "part keys" in json.loads(Path("audit/audit.json").read_text())["importance"]


def test_a_single_vehicle_run_drives_everyone_and_the_waits_are_reported(hrl, smoke_run):
    video = "video.format=gif video.episodes=[1] video.every=50"
    metrics = hrl(f"evaluate run={smoke_run} env=shared_driving env.max_ticks=300 {video}")
    episodes = pd.read_csv("out/episodes.csv")
    assert list(episodes.track_id) == list(pd.read_csv(smoke_run / "episodes.csv").track_id)
    assert metrics["wait_max_s"] == pytest.approx(episodes.wait_ticks.max() / 10)
    egos = pd.read_parquet("out/trajectories.parquet").query("is_ego")
    np.testing.assert_array_equal(egos.groupby("episode").tick.max(), episodes.ticks)
    assert "waited to enter" in Path("out/report.html").read_text()
    assert Image.open("out/videos/episode_1.gif").n_frames > 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train experiment=pong env.game=pnog", "nearest are pong"),
        ("train experiment=atari env.game=alien env.hide_score=false env.workers=0", "no expert"),
        ("train experiment=pong planner=shielded env.workers=0", "a driving env"),
        ("train experiment=smoke planner=macros", "action space of an Atari env"),
        ("train experiment=smoke env=shared_driving env.controlled_share=0", "controlled_share"),
        ("train experiment=doors policy.encoder=nowhere.Model", "import path"),
    ],
)
def test_mistakes_get_one_message(line, message, tmp_path, capsys):
    small = ["env.num_envs=1", *(["env.demo_episodes=1", "env.max_ticks=3"] * ("pong" in line))]
    assert main([*line.split(), *small, f"out={tmp_path}"]) == 1
    assert message in capsys.readouterr().err
