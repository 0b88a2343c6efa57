"""What an env returns is checked and copied where it enters the options layer."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from hrl.errors import InputError
from hrl.options import GymBatch, OptionsWrapper
from planners import ActionRepeat
from tests.foreign_envs import Thrifty

ENDLESS = Box(-np.inf, np.inf, (2,))


class Scripted(gym.Env):
    action_space = Discrete(2)

    def __init__(self, space, result):
        self.observation_space, self.result = space, result
        space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.result


def stepped(space, *result):
    env = OptionsWrapper(Scripted(space, result), None)
    env.reset()
    return env.step(0)


@pytest.mark.parametrize(
    ("space", "obs", "message"),
    [
        (ENDLESS, np.float32([1]), r"got shape \(1,\)"),
        (ENDLESS, 1.0, r"got shape \(\)"),
        (ENDLESS, np.ones((2, 1)), r"got shape \(2, 1\)"),
        (ENDLESS, np.float32([0, np.inf]), r"got inf at \[1\]"),
        (ENDLESS, [np.nan, 0], r"got nan at \[0\]"),
        (ENDLESS, [1e300, 0], "finite float32"),
        (ENDLESS, None, "got None"),
        (ENDLESS, [[1], 2], "ragged"),
        (Box(0, 255, (1,), np.uint8), [0.5], "uint8 can hold"),
        (Discrete(3, start=1), 0, "got 0"),
        (Discrete(3), 3, "got 3"),
        (Dict(a=ENDLESS), {"a": [0, -np.inf]}, "at a: expected a finite value"),
    ],
)
def test_a_wrong_observation_is_refused_with_the_envs_name(space, obs, message):
    with pytest.raises(InputError, match=f"the env Scripted: .*{message}"):
        stepped(space, obs, 0.0, False, False, {})


def test_the_env_that_is_named_is_the_one_at_fault():
    class Faulty(Scripted):
        pass

    rest = 0.0, False, False, {}
    batch = GymBatch([Scripted(ENDLESS, ([0, 0], *rest)), Faulty(ENDLESS, ([0, np.nan], *rest))])
    with pytest.raises(InputError, match=r"the env Faulty: .*got nan at \[1\]"):
        batch.step(np.arange(2), np.zeros(2, int))


@given(st.integers(-600, 600))
def test_a_whole_number_is_kept_exactly_or_refused(number):
    result = np.array([number]), 0.0, False, False, {}
    if 0 <= number <= 255:
        assert stepped(Box(0, 9, (1,), np.uint8), *result)[0]["obs"][0] == number
    else:
        with pytest.raises(InputError, match=f"got {number}"):
            stepped(Box(0, 9, (1,), np.uint8), *result)


def test_harmless_liberties_are_allowed():
    obs, *rest, _ = stepped(Box(0, 1, (1,)), 7, np.array([2]), 1, np.False_, {})
    assert (obs["obs"].tolist(), *rest) == ([7], 2, True, False)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ((0, 0.0, False, {}), "got 4 values"),
        ((0, None, False, False, {}), "a number as reward"),
        ((0, [1, 2], False, False, {}), "one reward"),
        ((0, 0.0, "no", False, {}), "terminated"),
        ((0, 0.0, False, 0.5, {}), "True or False as truncated"),
        ((0, 0.0, False, False, None), "a dict as info"),
    ],
)
def test_a_malformed_step_is_refused(result, message):
    with pytest.raises(InputError, match=f"the env Scripted: .*{message}"):
        stepped(Discrete(2), *result)


def test_a_reset_without_an_info_is_refused():
    env = Scripted(ENDLESS, None)
    env.reset = lambda seed, options: np.zeros(2)
    with pytest.raises(InputError, match=r"reset\(\) to return \(obs, info\), got a ndarray"):
        OptionsWrapper(env, None).reset()


def test_frames_are_copied():
    env = OptionsWrapper(Thrifty(), ActionRepeat(Thrifty.action_space, 3), render_ticks=True)
    env.reset()
    frames = [env.render(), *env.step(0)[-1]["frames"]]
    assert [frame[0, 0, 0] for frame in frames] == [0, 1, 2, 3]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("ticks", [None, 2])
@pytest.mark.parametrize("name", ["Thrifty", "CartPole-v1", "hrl/Doors-v0"])
def test_the_wrapper_passes_gymnasiums_checker(name, ticks):
    env = Thrifty() if name == "Thrifty" else gym.make(name)
    planner = ticks and ActionRepeat(env.action_space, ticks)
    check_env(OptionsWrapper(env, planner, render_ticks=name == "Thrifty"))
