"""Small envs and models for the learners' tests."""

import gymnasium as gym
import numpy as np
import torch

from hrl.demonstrations import Demonstrations
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from tests.toys import always, vec_env

THREE = gym.spaces.Discrete(3)


class Noise(gym.Env):
    """Random observations. Each tick pays the sum of its action, and the sixth terminates."""

    def __init__(self, observations=None, actions=THREE):
        self.observation_space = observations or gym.spaces.Box(-1, 1, (3,))
        self.action_space, self.seeds = actions, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tick = 0
        self.seeds += [] if seed is None else [seed]
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.tick += 1
        return self.observation_space.sample(), float(np.sum(action)), self.tick == 6, False, {}


class Regularised(torch.nn.Sequential):
    def __init__(self, space):
        nn = torch.nn
        super().__init__(nn.Linear(space.shape[0], 8), nn.BatchNorm1d(8), nn.Dropout(0.5))


def single(planner=None, **spaces):
    return OptionsWrapper(Noise(**spaces), planner)


def batch(planner=None, n=2):
    return vec_env(Noise, planner, n)


def expert(env=None, planner=None, action=1):
    env = env or Noise()
    shown = [one.trajectory for one in rollout(env, always(action), episodes=2, seed=0)]
    return Demonstrations(shown, env.observation_space, env.action_space).decisions(planner)


def weights(module):
    module = getattr(module, "policy", module)
    return torch.cat([one.detach().flatten() for one in module.parameters()])


def logged(learner, name):
    return learner.logger.name_to_value[name]
