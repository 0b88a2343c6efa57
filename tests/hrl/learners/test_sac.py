"""What is particular to `OptionsSAC`. test_learners.py has the toy tasks that it must solve."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsSAC
from hrl.learners.distributions import SquashedGaussian
from hrl.rewards import TrainingReward
from hrl.transitions import Decisions, Trajectory
from planners import ActionRepeat
from tests.hrl.learners.helpers import THREE, Noise, single, weights
from tests.toys import Payer, decisions_of, vec_env

BOX = gym.spaces.Box(np.float32([0, -4]), np.float32([2, 4]))


def constant(network, outputs):
    network.head.weight.data.zero_()
    network.head.bias.data.copy_(torch.as_tensor(outputs))


def test_the_target_by_hand():
    model = OptionsSAC(env=vec_env(lambda: Payer([0, 0, 0]), None), gamma=0.5, ent_coef=2.0)
    constant(model.policy.actor, [0.0, 0.0, 9.0])
    model.policy.targets.weight_2.zero_()
    model.policy.targets.bias_2[:, 0] = torch.tensor([[8.0, 16, 99], [20.0, 12, 99]])
    batch = decisions_of(
        [2, 1, 1],
        tick_rewards=[1.0, 2, 3, 4],
        next_mask=np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1]], bool),
        truncated=[False, True, False],
        terminated=[False, False, True],
    )
    expected = [2 + (12 + 2 * math.log(2)) / 4, 3 + 12 / 2, 4]
    assert model._targets(batch, TrainingReward()(batch, 0.5)).tolist() == pytest.approx(expected)


def test_the_squashed_gaussian_has_torchs_density_and_fills_the_box():
    output = torch.tensor([[0.3, -1.0, -0.5, -1.0]]).expand(500, 4)
    ours = SquashedGaussian(BOX)
    theirs = TransformedDistribution(Normal(output[:, :2], output[:, 2:].exp()), TanhTransform())
    actions, log_density = ours.sample(output, None, np.random.default_rng(0))
    squashed = ours.squashed_sample(output, np.random.default_rng(0))[0]
    torch.testing.assert_close(actions, squashed * torch.tensor([1, 4]) + torch.tensor([1, 0]))
    for found in log_density, ours.log_prob(output, None, actions):
        torch.testing.assert_close(found, theirs.log_prob(squashed).sum(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize("actions", [BOX, THREE])
def test_the_actors_loss_trains_the_actor_and_leaves_the_critics(actions):
    model = OptionsSAC(env=single(actions=actions), ent_coef=0.0, seed=0)
    mask = torch.ones(4, model.observation_space["mask"].shape[0], dtype=bool)
    model._actor_loss(torch.rand(4, 3), mask)[0].backward()
    assert model.policy.actor.head.weight.grad.abs().sum() > 0
    assert all(one.grad is None for one in model.policy.critics.parameters())


@pytest.mark.parametrize(("target_entropy", "rises"), [(1.0, True), (0.0, False)])
def test_the_temperature_moves_towards_the_target_entropy(target_entropy, rises):
    env = vec_env(lambda: Payer([0, 0, 0]), None)
    model = OptionsSAC(env=env, ent_coef="auto_0.5", target_entropy=target_entropy, seed=0)
    constant(model.policy.actor, [0.0, 0.0, 2.0])  # an entropy of 0.67
    model.learning_starts = 0
    assert (model.learn(64).policy.log_alpha.item() > math.log(0.5)) == rises


def test_a_share_of_each_batch_is_the_experts_with_its_ticks():
    planner, obs = ActionRepeat(THREE, 2), np.full((5, 3), 7, np.float32)
    space = gym.spaces.Box(-9, 9, (3,))
    shown = Demonstrations([Trajectory(obs, np.full(4, 2), True, np.arange(4.0))], space, THREE)
    model, batches = OptionsSAC(env=single(planner), batch_size=8, learning_starts=0, seed=0), []
    model.replay_expert(shown, planner, 0.25)
    (decisions,) = model.rounds(8)
    model.update(decisions, lambda batch, _: batches.append(batch) or np.zeros(len(batch)))
    scored = Decisions.concatenate(batches)
    theirs = np.flatnonzero(scored.obs[:, 0] == 7)
    assert (len(scored), scored.option[theirs].tolist()) == (8 * 8, [2] * 16)
    seen = {(*scored.take([row]).tick_rewards, scored.terminated[row]) for row in theirs}
    assert seen == {(0, 1, False), (1, 2, False), (2, 3, True), (3, True)}


def test_a_saved_learner_keeps_its_temperature_and_its_buffer_comes_back(tmp_path):
    model = OptionsSAC(env=single(actions=BOX), learning_starts=0, seed=0).learn(16)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "buffer")
    loaded = OptionsSAC.load(tmp_path / "model", env=single(actions=BOX))
    loaded.load_replay_buffer(tmp_path / "buffer")
    assert torch.equal(weights(loaded), weights(model))
    assert loaded.replay_buffer.num_decisions == 16


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": vec_env(lambda: Noise(actions=gym.spaces.Box(0, np.inf)), None)}, "finite bounds"),
        ({"ent_coef": "automatic"}, "ent_coef must be a number, auto"),
        ({"ent_coef": "auto_-1"}, "ent_coef must be a number, auto"),
        ({"target_entropy": "high"}, "target_entropy"),
        ({"action_noise": object()}, "explores by the entropy"),
        ({"policy_kwargs": {"memory": 8}}, "no memory"),
        ({"policy_kwargs": {"net_arch": {"pi": [4], "vf": [4]}}}, "pi and qf for SAC"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        OptionsSAC(**{"env": single()} | settings)
