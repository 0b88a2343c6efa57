"""What Gymnasium's users expect of the registered envs that are not driving on recordings."""

import gymnasium as gym
import numpy as np
import pytest

from hrl.errors import InputError

ENVS = {
    "Atari": {"game": "pong", "observation": "ram", "max_frames": 60, "noops": 2},
    "Doors": {},
    "Highway": {"max_ticks": 3},
    "MiniGrid": {"max_episode_steps": 3},
    "Rooms": {"max_episode_steps": 3},
    "TwoGoals": {"max_episode_steps": 3},
}


@pytest.mark.parametrize("name", ENVS)
def test_it_runs_in_a_vector_env_and_refuses_unknown_reset_options(name):
    envs = gym.make_vec(f"hrl/{name}-v0", 2, **ENVS[name])
    envs.reset(seed=0, options={})
    envs.action_space.seed(0)
    ended = np.zeros(2, int)
    for _ in range(32 if name in ("Atari", "Doors") else 5):
        obs, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        assert obs in envs.observation_space
        ended += terminated | truncated
    assert ended.all()
    with pytest.raises(InputError, match=r"no reset options, got \{'goal': 1\}"):
        envs.reset(options={"goal": 1})
