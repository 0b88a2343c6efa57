import gymnasium as gym
import numpy as np
import pytest
from PIL import ImageColor

from hrl.driving.envs.speed import DrivingEnv
from hrl.driving.rendering import COLOURS
from hrl.errors import InputError
from tests.toys import scene, straight


def centre(frame, name):
    """The mean (row, column) of the pixels of a colour."""
    return np.argwhere((frame == ImageColor.getrgb(COLOURS[name])).all(axis=2)).mean(axis=0)


def test_the_ego_falls_behind_its_human_and_north_is_up():
    env = DrivingEnv([scene(straight(), straight(y=20))], render_mode="rgb_array")
    env.reset(options={"ego": 0})
    for _ in range(30):
        env.step([-2.0])
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((480, 640, 3), np.uint8)
    ego, human, other = (centre(frame, name) for name in ("ego", "human", "other"))
    assert ego[1] < human[1] == pytest.approx(other[1], abs=4)
    assert other[0] < ego[0] == pytest.approx(human[0], abs=2)


def test_the_registered_env_draws_only_when_asked_and_started():
    env = gym.make("hrl/Driving-v0", render_mode="rgb_array").unwrapped
    with pytest.raises(InputError, match="reset"):
        env.render()
    env.reset(seed=0)
    assert np.isfinite(centre(env.render(), "road")).all()
    assert DrivingEnv([scene(straight())]).render() is None
