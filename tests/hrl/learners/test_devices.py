"""The choice of a device, and whole trainings on each. `pytest -m cuda` repeats them on a GPU."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from discriminators import Airl, Gail
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.learners import OptionsPPO, OptionsSAC
from hrl.networks.devices import choose_device
from hrl.rollouts import rollout
from tests.hrl.learners.helpers import Noise, batch, expert, single, weights
from tests.toys import always


@pytest.fixture
def seeming_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


@pytest.mark.parametrize(
    ("asked", "network", "chosen"),
    [
        ("auto", nn.Linear(400, 500, bias=False), "cpu"),
        ("auto", nn.Linear(400, 500), "cuda"),
        ("auto", nn.Conv2d(1, 1, 1), "cuda"),
        ("cpu", nn.Conv2d(1, 1, 1), "cpu"),
        ("cuda", nn.Linear(1, 1), "cuda"),
    ],
)
def test_auto_takes_a_gpu_for_large_networks_alone(seeming_gpu, asked, network, chosen):
    assert choose_device(asked, network).type == chosen


def test_small_networks_stay_on_the_cpu(make, seeming_gpu, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # for Stable-Baselines3 2.2
    learner = make(batch(), verbose=1)
    assert capsys.readouterr().out.splitlines()[-1] == "Using cpu device"
    learner.save(tmp_path / "learner.zip")
    learner.policy.save(tmp_path / "policy.pt")
    loaded = type(learner).load(tmp_path / "learner.zip")
    policy = type(learner.policy).load(tmp_path / "policy.pt")
    discriminator = Gail(Noise().observation_space, Noise().action_space)
    assert {weights(one).device.type for one in (learner, loaded, policy, discriminator)} == {"cpu"}
    assert learner.device.type == loaded.device.type == "cpu"


def check_it_trains_and_moves(learner, device, file):
    before = weights(learner)
    learner.learn(16).save(file)
    assert before.device.type == device
    assert not torch.equal(before, weights(learner))
    seen, on_cpu = learner.env.reset(), type(learner).load(file, device="cpu")
    ours, theirs = (one.predict(seen, deterministic=True)[0] for one in (learner, on_cpu))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    type(learner).load(file, learner.env, device=device).learn(8)


def test_each_learner_is_cloned_trained_and_loaded(make, device, tmp_path):
    learner = make(batch(), device=device)
    learner.clone(expert(), 2, lasting_weight=0.0, prioritized=True)
    check_it_trains_and_moves(learner, device, tmp_path / "learner.zip")


@pytest.mark.parametrize(
    ("kind", "spaces", "settings"),
    [
        (OptionsPPO, {}, {"policy_kwargs": {"memory": 4}}),
        (OptionsPPO, {"observations": gym.spaces.Box(0, 255, (10, 12, 3), np.uint8)}, {}),
        (OptionsPPO, {"actions": gym.spaces.Box(-1, 1, (2,))}, {}),
        (OptionsSAC, {"actions": gym.spaces.Box(-1, 1, (2,))}, {"learning_starts": 0}),
    ],
    ids=["memory", "image", "Gaussian", "squashed"],
)
def test_so_is_each_kind_of_network(kind, spaces, settings, device, tmp_path):
    learner = kind(env=single(**spaces), n_steps=8, batch_size=8, seed=0, device=device, **settings)
    check_it_trains_and_moves(learner, device, tmp_path / "learner.zip")


def test_an_lstm_gets_its_state_in_one_piece():
    """cuDNN refuses any other, and the CPU does not mind."""
    learner, given = OptionsPPO(env=batch(n=3), n_steps=4, policy_kwargs={"memory": 4}, seed=0), []
    for lstm in (one for one in learner.policy.modules() if isinstance(one, nn.LSTM)):
        lstm.register_forward_pre_hook(lambda _, inputs: given.extend(inputs[1] or ()))
    learner.learn(24)
    assert {state.is_contiguous() for state in given} == {True}


@pytest.mark.parametrize("kind", [Gail, Airl])
def test_a_discriminator_trains_beside_a_policy_on_the_cpu(kind, device):
    env, learner = Noise(), OptionsPPO(env=batch(), n_steps=8, seed=0, device="cpu")
    spaces = env.observation_space, env.action_space
    arguments = spaces if kind is Gail else (learner.policy, None, learner.gamma)
    discriminator = kind(*arguments, gradient_penalty=1, steps=2, seed=0, device=device)
    shown = [one.trajectory for one in rollout(env, always(1), episodes=2, seed=0)]
    before = weights(discriminator.net)
    list(AdversarialTrainer(learner, discriminator, Demonstrations(shown, *spaces)).rounds(2))
    assert before.device.type == device
    assert not torch.equal(before, weights(discriminator.net))
