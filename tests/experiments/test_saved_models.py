"""`model=` with the files that Stable-Baselines3 and the RL Zoo write."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from experiments.cli import main
from hrl.demonstrations import Demonstrations
from hrl.learners import OptionsPPO
from hrl.options import OptionsWrapper
from hrl.trees import TreeBox
from tests.foreign_envs import Noisy

DEMOS = "demos experiment=gym env.id=tests.foreign_envs:Noisy env.demo_episodes=1 env.num_envs=1"
SHORT = {"n_steps": 4, "batch_size": 4, "n_epochs": 1}
SMALL = {"buffer_size": 20, "learning_starts": 20}


def shown_by(hrl, env, line):
    """The observations and actions of the one episode that `hrl demos` records."""
    hrl(f"{DEMOS} {line}", out="demos")
    shown = Demonstrations.load("demos", env.observation_space, env.action_space)
    (episode,), space = shown.trajectories, shown.observation_space
    obs = episode.obs[:-1]
    return [space.restore(row) for row in obs] if isinstance(space, TreeBox) else obs, episode.acts


@pytest.mark.parametrize(
    ("algorithm", "policy", "kind", "settings"),
    [
        (PPO, "CnnPolicy", "image", SHORT),
        (A2C, "MultiInputPolicy", "dict", {"use_sde": True}),
        (RecurrentPPO, "MlpLstmPolicy", "vector", SHORT),
        (SAC, "MlpPolicy", "vector", SMALL),
        (TD3, "MlpPolicy", "vector", SMALL),
    ],
)
def test_a_saved_model_acts_as_it_did(hrl, algorithm, policy, kind, settings):
    model = algorithm(policy, env := Noisy(kind), seed=0, device="cpu", **settings)
    model.learn(4).save("model")
    state = None
    for obs, action in zip(
        *shown_by(hrl, env, f"+env.kwargs.kind={kind} model=model"), strict=True
    ):
        expected, state = model.predict(obs, state, deterministic=True)
        np.testing.assert_allclose(action, expected, atol=1e-5)


def test_a_saved_learner_of_ours_acts_as_it_did(hrl):
    learner = OptionsPPO(env=OptionsWrapper(Noisy(), None), n_steps=4, seed=0, device="cpu")
    learner.learn(4).save("model.zip")
    obs, acts = shown_by(hrl, Noisy(), "planner=flat model=model.zip")
    expected, _ = learner.predict({"obs": obs, "mask": np.ones((len(obs), 1))}, deterministic=True)
    np.testing.assert_allclose(acts, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "statistics", "line"),
    [
        (PPO, None, "model=rl_model_4_steps.zip"),
        (PPO, "Noisy/vecnormalize.pkl", "model=Noisy.zip"),
        (PPO, "vec_normalize.pkl", "model=Noisy.zip"),
        (PPO, "Noisy/other.pkl", "model=Noisy.zip vec_normalize=Noisy/other.pkl"),
        (SAC, "vec_normalize.pkl", "model=Noisy.zip"),
    ],
)
def test_a_models_statistics_are_found(hrl, algorithm, statistics, line):
    envs, settings = VecNormalize(DummyVecEnv([Noisy])), SHORT if algorithm is PPO else SMALL
    model = algorithm("MlpPolicy", envs, seed=0, device="cpu", **settings)
    model.learn(4, CheckpointCallback(4, ".", save_vecnormalize=True)).save("Noisy")
    if statistics:
        Path("Noisy").mkdir()
        envs.save(statistics)
    else:
        model = PPO.load("rl_model_4_steps.zip", device="cpu")
    obs, acts = shown_by(hrl, Noisy(), line)
    expected, _ = model.predict(envs.normalize_obs(obs), deterministic=True)
    np.testing.assert_allclose(acts, expected, atol=1e-5)


@pytest.mark.parametrize(("algorithm", "settings"), [(PPO, SHORT), (DQN, SMALL)])
def test_a_model_does_not_run_without_its_statistics_unless_told(hrl, algorithm, settings, capsys):
    envs = VecNormalize(DummyVecEnv([partial(Noisy, discrete=True)]))
    model = algorithm("MlpPolicy", envs, seed=0, device="cpu", **settings)
    model.learn(4).save("model")
    line = "+env.kwargs.discrete=true model=model.zip"
    assert main([*f"{DEMOS} {line}".split(), "out=none"]) == 1
    assert "trained under VecNormalize" in capsys.readouterr().err
    obs, acts = shown_by(hrl, Noisy(discrete=True), f"{line} vec_normalize=false")
    np.testing.assert_array_equal(acts, model.predict(obs, deterministic=True)[0])


def test_nested_actions_are_imitated_under_options(hrl):
    repeat = "planner=repeat +planner.actions=[{gear:3,pedal:[0.5]},{gear:1,pedal:[0]}]"
    metrics = hrl(
        "train experiment=gym env.id=tests.foreign_envs:Obedient env.demo_episodes=2 "
        "+env.expert._target_=tests.foreign_envs.Steady env.val_episodes=1 env.test_episodes=2 "
        f"env.num_envs=2 train.rounds=1 learner.n_steps=4 report=false {repeat} "
        "cloning.steps=2 env.max_ticks=20"
    )
    assert metrics["episodes"] == 2
