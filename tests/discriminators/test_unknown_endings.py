"""A stand-in for the expert's final observation does not make the real one look bad."""

import gymnasium as gym
import numpy as np
import pytest

from discriminators import Gail
from hrl.demonstrations import Demonstrations
from hrl.options import DecisionBuffer
from hrl.rollouts import rollout
from tests.toys import always


class TwoSteps(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 2, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.tick = 0
        return np.float32([0]), {}

    def step(self, action):
        self.tick += 1
        return np.float32([self.tick]), 0.0, self.tick == 2, False, {}


def test_a_policy_that_equals_the_expert_is_not_fined_for_its_ending(tmp_path):
    spaces, flags = (TwoSteps.observation_space, TwoSteps.action_space), [False, True]
    np.savez(tmp_path / "x", obs=[[0], [1]], acts=[0, 0], terminated=flags)
    with pytest.warns(UserWarning, match="no next_observations"):
        shown = Demonstrations.load(tmp_path / "x.npz", *spaces)
    experience = DecisionBuffer(200, seed=0)
    for episode in rollout(TwoSteps(), always(0), episodes=100):
        experience.add(episode.decisions)
    gail = Gail(*spaces, absorbing_ticks=1, steps=60, learning_rate=0.01, seed=0, device="cpu")
    gail.update(shown, experience)
    assert abs(gail(*episode.trajectory.transitions())[-1]) < 0.5
