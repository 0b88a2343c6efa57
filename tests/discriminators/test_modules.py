"""Discriminators as torch modules: their mode, their copies and their device."""

import copy
import io
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from discriminators import Airl, Gail, TickNet
from hrl.demonstrations import Demonstrations
from hrl.learners import OptionsPPO
from hrl.options import DecisionBuffer
from hrl.policies.random import RandomPolicy
from hrl.rewards import TrainingReward
from hrl.rollouts import rollout
from hrl.transitions import Decisions
from planners import ActionRepeat
from tests.toys import Corridor, always, vec_env

SPACES = Corridor.observation_space, Corridor.action_space
PLANNER = ActionRepeat(Corridor.action_space, 2)
SMALL = {"steps": 2, "batch_size": 8, "gradient_penalty": 0.1, "seed": 0}


class Noisy(nn.Sequential):
    def __init__(self, space=None):
        super().__init__(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.Dropout(0.5))


class OwnNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Noisy(), nn.Linear(16, 1))

    def preprocess(self, obs, acts, next_obs, dones):
        return (torch.as_tensor(obs),)

    def forward(self, obs):
        return self.layers(obs)[:, 0]


def airl(net=None, **settings):
    policy = OptionsPPO(env=vec_env(Corridor, PLANNER), policy_kwargs=net, seed=0).policy
    return Airl(policy, PLANNER, 0.9, net, **SMALL | settings)


def gail(net=None, **settings):
    return Gail(*SPACES, net, **SMALL | settings)


NOISY = {
    "encoder": lambda **settings: gail({"encoder": Noisy}, **settings),
    "own net": lambda **settings: gail(OwnNet(), **settings),
    "airl": lambda **settings: airl({"encoder": Noisy}, **settings),
}
EVERY = NOISY | {
    "positive": lambda: gail(reward_form="positive"),
    "negative": lambda: gail(reward_form="negative"),
    "wasserstein": lambda: gail(objective="wasserstein"),
    "spectral norm": lambda: gail({"spectral_norm": True, "encoder": Noisy}),
}


def sides(env=None, planner=PLANNER):
    """Demonstrations, a buffer of a random policy's decisions, and those decisions."""
    env, limits = env or Corridor(), {"seed": 0, "max_episode_ticks": 10}
    shown = [rollout(env, always(0), **limits)[0].trajectory]
    chance = RandomPolicy(None if planner else env.action_space, 0)
    episodes = rollout(env, chance, planner, episodes=8, **limits)
    decisions, buffer = (
        Decisions.concatenate([e.decisions for e in episodes]),
        DecisionBuffer(400, 0),
    )
    buffer.add(decisions)
    return Demonstrations(shown, env.observation_space, env.action_space), buffer, decisions


def rewards(discriminator, decisions):
    return TrainingReward(discriminator, env_weight=0)(decisions, 0.9)


@pytest.mark.parametrize("batch_size", [1, 8])
@pytest.mark.parametrize("kind", NOISY)
def test_a_reward_depends_on_neither_chance_nor_its_batch(kind, batch_size):
    discriminator, (shown, buffer, decisions) = NOISY[kind](batch_size=batch_size), sides()
    discriminator.update(shown, buffer)
    assert not any(layer.training for layer in discriminator.modules())
    counts = [v for k, v in discriminator.state_dict().items() if k.endswith("batches_tracked")]
    assert set(map(int, counts)) == {SMALL["steps"]}
    together = rewards(discriminator, decisions)
    discriminator.train()
    alone = [rewards(discriminator, decisions.take([row]))[0] for row in range(len(decisions))]
    np.testing.assert_allclose(alone, together, atol=1e-4)


def test_airl_reads_its_policy_in_eval_mode():
    policy = OptionsPPO(env=vec_env(Corridor, PLANNER), policy_kwargs={"encoder": Noisy}).policy
    discriminator, decisions = Airl(policy, PLANNER, 0.9), sides()[2]
    before = rewards(discriminator, decisions)
    policy.set_training_mode(True)
    np.testing.assert_array_equal(rewards(discriminator, decisions), before)


@pytest.mark.parametrize("kind", NOISY)
def test_a_failed_update_leaves_eval_mode_behind(kind):
    discriminator = NOISY[kind]()
    with pytest.raises(ValueError, match="got 0"):
        discriminator.update(sides()[0], DecisionBuffer(10))
    assert not any(layer.training for layer in discriminator.modules())


def through_torch(module):
    torch.save(module, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("kind", EVERY)
def test_a_copy_gives_the_same_rewards_and_learns_on_alike(kind):
    original, (shown, buffer, decisions) = EVERY[kind](), sides()
    original.update(shown, buffer)
    pickled = pickle.loads(pickle.dumps(original))
    copies = [pickled, through_torch(pickled), through_torch(copy.deepcopy(original))]
    before, after = rewards(original, decisions), []
    for one in [*copies, copy.deepcopy(pickled), original]:
        np.testing.assert_array_equal(rewards(one, decisions), before)
        torch.manual_seed(0)
        one.update(shown, copy.deepcopy(buffer))
        after.append(rewards(one, decisions))
    assert (after[0] != before).any()
    np.testing.assert_array_equal(after[:-1], [after[-1]] * 4)


def test_a_spectrally_normalised_cnn_is_pickled_with_its_norm():
    image = gym.spaces.Box(0, 255, (1, 8, 8), np.uint8)
    net = pickle.loads(pickle.dumps(TickNet(image, SPACES[1], spectral_norm=True)))
    first = next(layer for layer in net.modules() if isinstance(layer, nn.Conv2d))
    first.parametrizations.weight.original.data.mul_(100)
    norm = torch.linalg.matrix_norm(first.weight.flatten(1), 2).item()
    assert norm == pytest.approx(1, abs=0.01)


class NoDoubles(TorchFunctionMode):
    """Stands for `mps`: it refuses a float64 tensor from any call that names a device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if any(isinstance(one, torch.device) for one in (*args, *(kwargs or {}).values())):
            assert getattr(result, "dtype", None) != torch.float64, function
        return result


class Doubles(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (2,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        return np.zeros(2), {}

    def step(self, action):
        return np.full(2, action), 0.0, bool(action[0] > 0.5), False, {}


@pytest.mark.parametrize("kind", ["gail", "airl", "imitation"])
def test_no_float64_goes_to_the_device(kind):
    spaces, net = (Doubles.observation_space, Doubles.action_space), None
    if kind == "imitation":
        net = pytest.importorskip("imitation.rewards.reward_nets").BasicRewardNet(*spaces)
    policy = OptionsPPO(env=vec_env(Doubles, None), seed=0).policy
    shown, buffer, decisions = sides(Doubles(), None)
    with NoDoubles():
        discriminator = (
            Airl(policy, None, 0.9, **SMALL)
            if kind == "airl"
            else Gail(*spaces, net, action_noise=0.1, **SMALL)
        )
        discriminator.update(shown, buffer)
        assert np.isfinite(rewards(discriminator, decisions)).all()


def test_inputs_follow_the_weights_to_another_device():
    discriminator, seen = airl(absorbing_ticks=0).to("meta"), []

    def record(_, inputs):
        seen.extend(tensor.device.type for tensor in inputs)
        raise InterruptedError

    discriminator.net.register_forward_pre_hook(record)
    with pytest.raises(InterruptedError):
        discriminator.option_rewards(sides()[2])
    assert seen == ["meta"] * 5


def test_the_optimisers_moments_follow_the_weights():
    """A change of type stands for one of device: `to` leaves the moments behind in both."""
    discriminator, (shown, buffer, _) = gail(), sides()
    discriminator.update(shown, buffer)
    discriminator.double().optimizer.load_state_dict(discriminator.optimizer.state_dict())
    discriminator.to(torch.float32).update(shown, buffer)
    moments = [state["exp_avg"] for state in discriminator.optimizer.state.values()]
    assert {one.dtype for one in moments} == {torch.float32}
