"""An experiment's chosen bytes of the RAM are refused where they would mean nothing."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from stable_baselines3 import PPO

from experiments.cli import main
from experiments.tasks.atari_bytes import CHOSEN_FOR
from hrl.atari import make_atari

ROOT = Path(__file__).parents[2]
FEW = "env.num_envs=1 env.workers=0 env.max_frames=100 env.test_episodes=1"


def test_every_experiments_choice_is_known():
    chosen = []
    for file in (ROOT / "conf/experiment").glob("*.yaml"):
        env = (yaml.safe_load(file.read_text("utf-8")) or {}).get("env", {})
        chosen += [(env["game"], key, env[key]) for key in ("ram_bytes", "ram_bits") if key in env]
    assert sorted(chosen, key=str) == sorted(CHOSEN_FOR, key=str)


def save_games(name, shape, value):
    obs = np.full((2, *shape), value, np.uint8)
    np.savez(name, obs=obs, acts=[0, 0], next_obs=obs, timeouts=[False, True])


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("pong env.game=breakout", "env.game=breakout env.observation=ram env.hide_score=false"),
        ("pong env.game=freeway env.ram_bytes=null", "env.game=freeway env.observation=ram"),
        ("freeway env.game=Pong", "env.game=pong env.observation=ram"),
        ("pong env.observation=screen", "env.game=pong env.observation=screen"),
        ("pong demos=whole.npz", "env.game=pong env.observation=ram env.stack=3"),
        ("pong demos=all_bits.npz", "env.game=pong env.observation=ram env.stack=2 and the"),
        ("pong discriminator=frozen discriminator.run=run", "env.game=pong env.observation=ram"),
    ],
)
def test_the_message_names_overrides_that_fit(hrl, capsys, line, advice):
    save_games("whole", (3, 128), 0)
    save_games("all_bits", (2, 7), 200)
    shutil.unpack_archive(ROOT / "tests/fixtures/runs_1/pong.zip")
    assert main(f"train experiment={line} {FEW} out=out".split()) == 1
    assert f"use experiment=atari {advice}" in capsys.readouterr().err


def test_demonstrations_of_those_bytes_are_taken(hrl):
    save_games("seven", (2, 7), 1)
    brief = "train.rounds=0 cloning.steps=1 env.val_episodes=1 report=false"
    assert hrl(f"train experiment=pong demos=seven.npz {FEW} {brief}")["episodes"] == 1


def test_the_overrides_that_are_named_run_a_model_of_the_whole_ram(hrl, capsys):
    PPO("MlpPolicy", make_atari("Pong-ram-v4"), n_steps=64, device="cpu").save("model")
    assert main(f"evaluate experiment=pong model=model.zip {FEW} out=out".split()) == 1
    advice = re.search("use (experiment=.*), and .* add (.*)", capsys.readouterr().err).groups()
    assert hrl(f"evaluate {' '.join(advice)} model=model.zip {FEW} report=false")["episodes"] == 1
