"""Other people's envs and demonstrations, through the commands."""

import gymnasium as gym
import numpy as np
import pytest

from experiments.cli import main
from hrl import load_run
from hrl.errors import InputError
from tests.foreign_envs import Fenced

FEW = (
    "env.num_envs=2 env.val_episodes=1 env.test_episodes=2 train.rounds=1 "
    "learner.n_steps=4 discriminator.steps=1 report=false"
)


class Strict(Fenced):
    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


class Wide(Strict):
    """Its action has two entries, of which the first is fenced."""

    def __init__(self):
        super().__init__()
        self.action_space = gym.spaces.MultiDiscrete([5, 2])

    def action_masks(self):
        return np.append(super().action_masks(), [True, True])

    def step(self, action):
        return super().step(action[0])


def test_every_command_keeps_to_an_envs_mask(hrl):
    expert = "env.expert={_target_:planners.RandomPolicy,seed:0}"
    hrl(f"train experiment=gym env.id={__name__}:Strict {expert} env.demo_episodes=2 {FEW}")
    hrl("audit run=out trust=true audit.episodes=2 audit.search_ticks=1", out="audit")
    run = load_run("out", trust=True)
    controller = run.controller(env := run.make_env())
    obs = env.reset(seed=0)[0]
    for allowed in range(3):
        assert controller(obs) == allowed
        obs = env.step(allowed)[0]
    with pytest.raises(InputError, match="give the env"):
        run.controller()
    line = f"evaluate experiment=gym env.id={__name__}:Wide planner=flat policy=random report=false"
    assert hrl(f"{line} env.test_episodes=2", out="wide")["episodes"] == 2


@pytest.mark.parametrize(
    ("ticks", "more", "expected"),
    [(200, "env.max_ticks=20", -20), (150, "strict_demos=false", None)],
)
def test_the_envs_time_limit_is_applied_to_demonstrations(hrl, capsys, ticks, more, expected):
    tick = np.tile(np.arange(ticks), 2)
    obs = np.float32([tick / 1000, tick * 0]).T
    ends = {"dones": tick == ticks - 1, "next_obs": obs + np.float32([0.001, 0])}
    ends["next_obs"][:-1][tick[1:] > 0] = obs[1:][tick[1:] > 0]
    np.savez("demos", obs=obs, acts=tick * 0, rews=-np.ones(len(tick)), **ends)
    line = f"train experiment=gym env.id=MountainCar-v0 demos=demos.npz {FEW}"
    if ticks < 200:
        assert main([*line.split(), "out=refused"]) == 1
        assert "terminal after exactly 150 ticks" in capsys.readouterr().err
    assert hrl(f"{line} {more}")["expert_return_mean"] == expected
