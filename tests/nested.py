"""Nested spaces, an env that sends random values of one, and a model that notes what it gets."""

from functools import partial

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from hrl.trees import Repeated, unbatch

SPACES = {
    "dict": Dict(
        sensors=Dict(
            position=Box(-100, 100, (3,), np.float64),
            camera=Box(0, 255, (6, 6, 3), np.uint8),
            state=Dict(charge=Discrete(100, start=-5), done=Box(0, 1, ())),
        ),
        switches=MultiBinary(3),
    ),
    "tuple": Tuple([Box(-1, 1, (2, 2)), Tuple([Discrete(5), MultiDiscrete([3, 4])])]),
    "lists": Dict(
        players=Repeated(Dict(position=Box(1, 9, (2,)), items=Repeated(Discrete(5, start=1), 7)), 4)
    ),
}


def plain(value):
    """A tree as text that is equal only for the same structure and the very same numbers."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{plain(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({','.join(map(plain, value))})"
    array = value.detach().numpy() if isinstance(value, torch.Tensor) else np.asarray(value)
    return f"{array.dtype}{array.tolist()!r}"


def values_of(name, seed, count=6):
    space = gym.spaces.Tuple([SPACES[name]])
    space.seed(seed)
    return [space.sample()[0] for _ in range(count)]


class Sender(gym.Env):
    """Sends `values_of(name, seed)`, in every episode, and ends with the last."""

    action_space = Discrete(2)

    def __init__(self, name, seed=0):
        self.observation_space, self.values = SPACES[name], values_of(name, seed)

    def reset(self, *, seed=None, options=None):
        self.tick = 0
        return self.values[0], {}

    def step(self, action):
        self.tick += 1
        return self.values[self.tick], float(action), self.tick == len(self.values) - 1, False, {}


class Spy(torch.nn.Module):
    def __init__(self, seen, space):
        super().__init__()
        self.seen, self.weight = seen, torch.nn.Parameter(torch.ones(1, 2))

    def forward(self, tree):
        rows = unbatch(tree)
        self.seen += map(plain, rows)
        return self.weight.expand(len(rows), 2)


def spy():
    """An encoder, and the list in which all its copies note the observations."""
    return partial(Spy, seen := []), seen
