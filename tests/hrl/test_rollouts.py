import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

from hrl.errors import InputError
from hrl.monitor import EpisodeMonitor
from hrl.options import GymBatch, OptionsWrapper
from hrl.policies.random import RandomPolicy
from hrl.rollouts import rollout
from planners import ActionRepeat, ClosedLoopOptions, Option
from tests.toys import Counter, Guarded, always, vec_env


class Scored(Counter):
    def get_normalized_score(self, total):
        return total / 100


def test_one_episode_with_its_statistics():
    planner = Guarded([[0, 0, 0], [0, 2]])
    (episode,) = rollout(
        Scored(), lambda seen: (seen.obs[:, 1] >= 3) * 1, planner, drop_info="debug/.*"
    )
    assert episode.statistics.pop("seconds") > 0
    assert episode.statistics == {
        "return": 15,
        "final_reward": 5,
        "ticks": 5,
        "decisions": 2,
        "total_ticks": 5,
        "success": True,
        "normalized_return": 0.15,
    }
    assert episode.info == {"tick": 5, "is_success": True}
    assert episode.trajectory.obs[:, 1].tolist() == [0, 1, 2, 3, 4, 5]
    assert episode.trajectory.terminal


def test_the_monitor_gives_the_same_statistics_as_a_rollout():
    env = OptionsWrapper(Scored(limit=5), Guarded([[0, 0]]))
    monitored = EpisodeMonitor(env, drop_info=["debug/.*", "tick"])
    for episode in rollout(env, always(0), episodes=2):
        monitored.reset()
        info = [monitored.step(0)[-1] for _ in range(3)][-1]
        expected = {key: value for key, value in episode.statistics.items() if key != "seconds"}
        assert {key: info["episode"][key] for key in expected} == expected
    assert info["episode"]["total_ticks"] == 10
    assert "ticks" in info
    assert not {"tick", "debug/action"} & info.keys()


def test_the_monitor_counts_a_flat_env():
    env = EpisodeMonitor(Counter(limit=2))
    env.reset()
    statistics = [env.step(0)[-1] for _ in range(2)][-1]["episode"]
    assert (statistics["return"], statistics["ticks"], statistics["decisions"]) == (3, 2, 2)
    assert "normalized_return" not in statistics


def test_collection_ends_where_neither_the_env_nor_the_option_does():
    endless = Option("wait", act=lambda obs: 0, is_done=lambda obs: False, max_ticks=10**9)
    episodes = rollout(
        Counter(), always(0), ClosedLoopOptions([endless]), min_ticks=20, max_episode_ticks=7
    )
    assert [episode.statistics["total_ticks"] for episode in episodes] == [7, 14, 21]
    assert not any(episode.trajectory.terminal for episode in episodes)


def test_episodes_do_not_depend_on_the_size_of_the_batch():
    def run(n):
        env = GymBatch([gym.make("CartPole-v1") for _ in range(n)])
        policy, planner = (lambda seen: (seen.obs[:, 2] > 0) * 1), ActionRepeat(env.action_space, 3)
        return [vars(one.trajectory) for one in rollout(env, policy, planner, episodes=7, seed=3)]

    assert len(run(3)) == 7
    np.testing.assert_equal(run(3), run(1))


def test_frames_are_kept_for_every_tick():
    env = Counter(limit=4, render_mode="rgb_array")
    (episode,) = rollout(env, always(0), Guarded([[0, 0, 0]]), frames=True)
    assert [frame[0, 0, 0] for frame in episode.frames] == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="render_mode"):
        rollout(Counter(), always(0), frames=True)


def test_a_flat_sb3_model_acts_as_it_would_by_itself():
    model = PPO("MlpPolicy", "Pendulum-v1", seed=0, device="cpu")
    (episode,) = rollout(gym.make("Pendulum-v1"), model, max_episode_ticks=5, seed=0)
    expected, _ = model.predict(episode.trajectory.obs[:-1], deterministic=True)
    np.testing.assert_allclose(episode.trajectory.acts, expected, atol=1e-6)


def test_the_random_policy_keeps_to_the_mask():
    planner = Guarded([[0], [1], [2]], allowed=lambda tick: [True, True, False])
    (episode,) = rollout(Counter(limit=50), RandomPolicy(seed=0), planner)
    assert set(episode.decisions.option) == {0, 1}


def test_a_bad_pattern_is_refused():
    with pytest.raises(InputError, match="regular expression"):
        rollout(Counter(), always(2), drop_info="(")


def test_wrappers_outside_the_options_layer_are_stepped():
    class Tenfold(gym.ObservationWrapper):
        def observation(self, obs):
            return obs | {"obs": obs["obs"] * 10}

    def policy(situation):
        seen.append(situation.obs[0, 1])
        return [0]

    inner, seen = OptionsWrapper(Counter(render_mode="rgb_array"), Guarded([[0, 0]])), []
    env = EpisodeMonitor(gym.wrappers.TimeLimit(Tenfold(inner), 3), drop_info="decision")
    (episode,) = rollout(env, policy, frames=True)
    assert seen == [0, 20, 40]
    assert episode.decisions.truncated.tolist() == [False, False, True]
    assert (episode.info["episode"]["ticks"], len(episode.frames)) == (6, 7)
    assert rollout(env, policy, max_episode_ticks=3)[0].statistics["ticks"] == 3
    assert env.get_episode_lengths() == [3, 2]


def test_what_a_rollout_cannot_honour_is_not_passed_over():
    env = gym.wrappers.TransformReward(OptionsWrapper(Counter(2), None), lambda reward: -reward)
    with pytest.raises(InputError, match="changes the rewards"):
        rollout(env, always(0))
    with pytest.raises(InputError, match="cannot step a VecMonitor"):
        rollout(VecMonitor(vec_env(Counter, None)), always(0))
