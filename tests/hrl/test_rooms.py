"""The two tasks in which options are found, and their experts."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sklearn.tree import DecisionTreeClassifier

from hrl.errors import InputError
from hrl.rollouts import rollout
from planners import RoomsExpert, UnlockExpert


@pytest.fixture(scope="module")
def episodes():
    expert = RoomsExpert()
    return rollout(gym.make("hrl/Rooms-v0"), expert, planner=expert.planner, episodes=150, seed=0)


def test_rooms_is_a_gymnasium_env():
    check_env(gym.make("hrl/Rooms-v0", render_mode="rgb_array").unwrapped)
    with pytest.raises(InputError, match=r"from 0 to 4, got \[5, 0\]"):
        gym.make("hrl/Rooms-v0", goal=[5, 0])


def test_a_wall_lets_the_agent_through_only_at_its_door():
    env, rng, passed = gym.make("hrl/Rooms-v0").unwrapped, np.random.default_rng(0), 0
    obs, _ = env.reset(seed=0)
    for action in rng.integers(4, size=3000):
        after = env.step(action)[0]
        place, step = 5 * obs[8:] + obs[:2], np.array([(1, 0), (-1, 0), (0, 1), (0, -1)][action])
        at_wall = np.any((place + step) // 5 != obs[8:])
        is_inside = np.all((place + step >= 0) & (place + step < 25))
        moves = is_inside and (not at_wall or obs[2 + action] == 0)
        assert (5 * after[8:] + after[:2]).tolist() == (place + step * moves).tolist()
        obs, passed = after, passed + (at_wall and moves)
    assert passed > 20


def test_the_expert_reaches_the_goal_and_each_of_its_skills_its_own_end(episodes):
    assert np.mean([one.statistics["return"] for one in episodes]) > 0.9
    moves = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])
    for own in (one.decisions for one in episodes if one.trajectory.terminal):
        np.testing.assert_array_equal(own.next_obs[:, 8:] - own.obs[:, 8:], moves[own.option])
        assert not own.next_obs[own.option == 4, 6:8].any()


def test_the_observation_does_not_give_the_skill_away(episodes):
    obs = np.concatenate([one.decisions.tick_obs for one in episodes])
    skill = np.concatenate(
        [one.decisions.option.repeat(one.decisions.duration) for one in episodes]
    )
    tree = DecisionTreeClassifier(min_samples_leaf=20, random_state=0)
    half = len(obs) // 2
    assert tree.fit(obs[:half], skill[:half]).score(obs[half:], skill[half:]) < 0.6


def test_minigrid_keeps_its_own_rewards_and_its_expert_unlocks():
    pytest.importorskip("minigrid", reason="needs the extra `minigrid`")
    ours, theirs = gym.make("hrl/MiniGrid-v0"), gym.make("MiniGrid-Unlock-v0")
    episodes = rollout(gym.make("hrl/MiniGrid-v0"), UnlockExpert(), episodes=50, seed=0)
    assert all(one.statistics["return"] > 0.8 for one in episodes)
    rng, paid = np.random.default_rng(0), 0
    for seed in range(30):
        ours.reset(seed=seed), theirs.reset(seed=seed)
        for action in rng.integers(5, size=288):
            result = ours.step(action)[1:4]
            assert result == theirs.step([0, 1, 2, 3, 5][action])[1:4]
            paid += result[0]
            if result[1]:
                break
    assert paid > 0
