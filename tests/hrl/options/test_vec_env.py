from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPPO
from hrl.options import GymBatch, OptionsVecEnv, OptionsWrapper
from planners import ActionRepeat, VelocityPlanner


def test_a_batch_of_n_equals_n_batches_of_one(roundabout):
    planner, rng, n = VelocityPlanner([-1, 0, 1, 2], [3, 5, 8, 10]), np.random.default_rng(0), 6
    batched = OptionsVecEnv(DrivingBatch([roundabout], n, max_ticks=130, traffic="replay"), planner)
    singles = DummyVecEnv(
        [lambda: OptionsWrapper(DrivingEnv([roundabout], max_ticks=130, traffic="replay"), planner)]
        * n
    )
    batched.seed(5)
    singles.seed(5)
    obs, seen = batched.reset(), set()
    np.testing.assert_equal(obs, dict(singles.reset()))
    for _ in range(200):
        options = (obs["mask"] * rng.uniform(0.01, [0.3, 1, 1, 1, 1], (n, 5))).argmax(axis=1)
        (obs, *ours, infos), (their_obs, *theirs, their_infos) = (
            env.step(options) for env in (batched, singles)
        )
        np.testing.assert_equal((obs, ours), (dict(their_obs), theirs))
        for info, their_info in zip(infos, their_infos, strict=True):
            record, their_record = info.pop("decision"), their_info.pop("decision")
            np.testing.assert_equal(tuple(record.transitions()), tuple(their_record.transitions()))
            np.testing.assert_equal({key: info[key] for key in their_info}, their_info)
            assert record.mask[0, record.option[0]]
            seen |= {key for key, value in info.items() if value is True}
    assert {"aborted", "fallback", "TimeLimit.truncated", "is_success"} <= seen


def test_one_env_cannot_fill_two_rows():
    with pytest.raises(InputError, match="the same one twice"):
        GymBatch([gym.make("CartPole-v1")] * 2)


def towards_the_lean(obs):
    """Holding a push for three ticks is allowed only towards where the pole leans."""
    return np.column_stack([np.ones((len(obs), 2)), obs[:, 2] < 0, obs[:, 2] >= 0])


def cart_planner():
    return ActionRepeat(gym.spaces.Discrete(2), [1, 3], feasible=towards_the_lean)


def cart(on_infeasible):
    return OptionsWrapper(gym.make("CartPole-v1"), cart_planner(), on_infeasible=on_infeasible)


ON_POLICY = {"n_steps": 32, "batch_size": 32, "n_epochs": 2}


@pytest.mark.parametrize(
    ("algorithm", "settings", "on_infeasible"),
    [
        (PPO, ON_POLICY, "fallback"),
        (DQN, {"learning_starts": 32, "buffer_size": 500}, "fallback"),
        (MaskablePPO, ON_POLICY, "raise"),
        (OptionsPPO, ON_POLICY, "raise"),
        (OptionsDQN, {"learning_starts": 32, "buffer_size": 500}, "raise"),
    ],
)
def test_equal_seeds_give_equal_trainings_in_every_vector_env(algorithm, settings, on_infeasible):
    def train(env):
        model, log = algorithm("MultiInputPolicy", env, seed=0, device="cpu", **settings), []
        before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()

        def note(local, _):
            log.append((local["new_obs"]["obs"].copy(), np.array(local["actions"])))
            return True

        model.learn(192, callback=note)
        env.close()
        after = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()
        assert not torch.equal(before, after)
        return log, after.numpy()

    makers = [partial(cart, on_infeasible)] * 2
    expected = train(DummyVecEnv(makers))
    batch = GymBatch([gym.make("CartPole-v1") for _ in makers])
    np.testing.assert_equal(train(SubprocVecEnv(makers)), expected)
    np.testing.assert_equal(
        train(OptionsVecEnv(batch, cart_planner(), on_infeasible=on_infeasible)), expected
    )
