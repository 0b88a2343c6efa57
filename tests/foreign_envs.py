"""Envs with the habits of other people's: reused buffers, nested actions, pictures, own masks."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple


class Thrifty(gym.Env):
    """Five ticks. It gives the same observation, info and frame every time, changed in place."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 7}  # noqa: RUF012
    observation_space = Box(0, 5, (1,))
    action_space = Discrete(2)
    level = 0

    def __init__(self, render_mode="rgb_array"):
        self.render_mode, self.tick = render_mode, 0
        self.obs, self.frame = np.zeros(1, np.float32), np.zeros((2, 2, 3), np.uint8)
        self.info = {"seen": {"ticks": np.zeros(1)}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tick, self.began_with = 0, (seed, options)
        return self._show(), self.info

    def step(self, action):
        self.tick += 1
        return self._show(), 1.0, self.tick == 5, False, self.info

    def render(self):
        self.frame[:] = self.tick
        return self.frame

    def promote(self, by=1):
        self.level += by
        return self.level

    def snapshot(self):
        return np.array([[self.tick, self.level]])

    def get_normalized_score(self, total):
        return total / 10

    def _show(self):
        self.obs[:] = self.info["seen"]["ticks"][:] = self.tick
        return self.obs


ACTIONS = {
    "dict": (
        Dict(gear=Discrete(3, start=1), pedal=Box(-1, 1, (1,))),
        [{"gear": 3, "pedal": [0.5]}, {"gear": 1, "pedal": [-1.0]}],
    ),
    "tuple": (Tuple([Discrete(2), Box(-1, 1, (2,))]), [(1, [0.5, 0.0]), (0, [-1.0, 1.0])]),
    "pair": (Tuple([Discrete(9), Discrete(9)]), [(8, 0), (1, 2)]),
    "nested": (
        Dict(arm=Tuple([MultiBinary(2), Dict(x=Discrete(4))]), go=Discrete(2)),
        [{"arm": ([0, 1], {"x": 3}), "go": 1}, {"arm": ([1, 1], {"x": 0}), "go": 0}],
    ),
    "several": (MultiDiscrete([2, 3], start=[-1, 5]), [[0, 7], [-1, 5]]),
    "switches": (MultiBinary(2), [[0, 1], [1, 0]]),
    "shifted": (Discrete(3, start=-1), [1, -1]),
    "number": (Box(-1, 1, ()), [0.5, -1.0]),
}


def listed(value):
    """Nested values as dicts, lists and numbers, which compare with `==`."""
    if isinstance(value, dict):
        return {key: listed(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [listed(part) for part in value]
    return np.asarray(value).tolist()


class Obedient(gym.Env):
    """Four ticks. Its info lists the actions so far, which must lie in its space."""

    observation_space = Box(0, 4, (1,))

    def __init__(self, kind="dict"):
        self.action_space = ACTIONS[kind][0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.got = []
        return np.zeros(1, np.float32), {}

    def step(self, action):
        is_number = self.action_space.shape == () and isinstance(self.action_space, Box)
        assert (np.array(action, np.float32) if is_number else action) in self.action_space
        self.got.append(listed(action))
        return np.float32([len(self.got)]), 0.0, len(self.got) == 4, False, {"got": list(self.got)}


class Steady:
    """The expert of `Obedient("dict")`."""

    def __call__(self, situation):
        return [ACTIONS["dict"][1][0]] * len(situation.rows)


OBSERVATIONS = {
    "vector": Box(90, 110, (3,)),
    "image": Box(0, 255, (36, 40, 3), np.uint8),
    "dict": Dict(view=Box(0, 255, (36, 40, 3), np.uint8), speed=Box(90, 110, (2,))),
}


class Noisy(gym.Env):
    """Seeded random observations, for three to six ticks. Its info holds them all."""

    def __init__(self, kind="vector", discrete=False):
        self.observation_space = deepcopy(OBSERVATIONS[kind])
        self.action_space = Discrete(5) if discrete else Box(-3, 5, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.shown, self.ticks = [self.observation_space.sample()], self.np_random.integers(3, 7)
        return self.shown[-1], {}

    def step(self, action):
        self.shown.append(self.observation_space.sample())
        ended = bool(len(self.shown) > self.ticks)
        return self.shown[-1], 0.0, ended, False, {"shown": self.shown[:-1]} if ended else {}


class Fenced(Noisy):
    """Allows one action at each tick, in turn, and says so as sb3-contrib expects."""

    def __init__(self):
        super().__init__(discrete=True)

    def action_masks(self):
        return np.arange(5) == (len(self.shown) - 1) % 5
