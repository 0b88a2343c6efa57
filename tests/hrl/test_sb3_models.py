"""A Stable-Baselines3 model acts in a rollout as it does in its own loop."""

from functools import partial

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from hrl.errors import InputError
from hrl.external import Controller
from hrl.options import GymBatch
from hrl.rollouts import as_policy, rollout
from tests.foreign_envs import Fenced, Noisy


def sensitive(model):
    """So that an untrained model's actions show what it was given."""
    with torch.no_grad():
        model.policy.action_net.weight *= 100
    return model


def own_actions(model, shown, prepare=lambda obs: obs):
    state, actions = None, []
    for tick, obs in enumerate(shown):
        action, state = model.predict(prepare(obs), state, np.array([tick == 0]), True)
        actions.append(action)
    return actions


def test_a_recurrent_model_has_a_state_for_each_row_and_episode(device):
    settings = {"lstm_hidden_size": 8, "n_lstm_layers": 2}
    model = sensitive(RecurrentPPO("MlpLstmPolicy", Noisy(), seed=0, policy_kwargs=settings))
    model.policy.to(device)
    given = []
    model.policy.lstm_actor.register_forward_pre_hook(lambda _, inputs: given.extend(inputs[1]))
    episodes = rollout(GymBatch([Noisy() for _ in range(3)]), model, episodes=8, seed=0)
    assert {state.is_contiguous() for state in given} == {True}  # cuDNN refuses any other
    assert len({len(episode.trajectory) for episode in episodes}) > 1
    controller = Controller(model, None, Noisy().observation_space, model.action_space)
    for episode in episodes:
        expected = own_actions(model, episode.info["shown"])
        np.testing.assert_allclose(episode.trajectory.acts, expected, atol=1e-4)
        controller.reset()
        np.testing.assert_allclose([*map(controller, episode.info["shown"])], expected, atol=1e-4)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize(
    ("kind", "policy"),
    [("vector", "MlpPolicy"), ("image", "MlpPolicy"), ("dict", "MultiInputPolicy")],
)
def test_a_model_is_shown_what_it_saw_in_training(kind, policy, normalized):
    envs, prepare = DummyVecEnv([partial(Noisy, kind)]), lambda obs: obs
    if normalized:
        envs = VecNormalize(envs, norm_obs_keys=["speed"] if kind == "dict" else None)
        envs.seed(0)
        for _ in range(3):
            envs.reset()
        prepare = envs.normalize_obs
    model = sensitive(PPO(policy, envs, n_steps=2, batch_size=2, seed=0, device="cpu"))
    (episode,) = rollout(Noisy(kind), as_policy(model), seed=1)
    expected = own_actions(model, episode.info["shown"], prepare)
    np.testing.assert_allclose(episode.trajectory.acts, expected, atol=1e-4)


def test_a_flat_maskable_model_gets_the_envs_masks():
    model = MaskablePPO("MlpPolicy", Fenced(), seed=0, device="cpu")
    assert rollout(Fenced(), model, seed=0)[0].trajectory.acts[:3].tolist() == [0, 1, 2]


def test_a_model_that_has_lost_its_statistics_is_refused(tmp_path):
    model = PPO("MlpPolicy", VecNormalize(DummyVecEnv([Noisy])), n_steps=2, batch_size=2, seed=0)
    model.learn(0).save(tmp_path / "model")
    for env in None, VecNormalize(DummyVecEnv([Noisy])):
        with pytest.raises(InputError, match="trained under VecNormalize"):
            rollout(Noisy(), PPO.load(tmp_path / "model", env, device="cpu"))


def test_a_model_of_other_observations_is_refused():
    model = PPO("MlpPolicy", VecFrameStack(DummyVecEnv([Noisy]), 2), device="cpu")
    with pytest.raises(InputError, match=r"the env gives shape \(3,\).*frame stack"):
        rollout(Noisy(), model)
