"""Against the real `imitation` package, which `make test` installs in a second environment."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch

from discriminators import FrozenRewardNet, Gail
from experiments import load_run
from experiments.cli import main
from hrl._random_policies import RandomPolicy
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsPPO
from hrl.options import OptionsWrapper
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.toys import Corridor, always, vec_env

REASON = "needs the extra `imitation`"
nets = pytest.importorskip("imitation.rewards.reward_nets", reason=REASON)
serialize = pytest.importorskip("imitation.data.serialize", reason=REASON)
types = pytest.importorskip("imitation.data.types", reason=REASON)
networks = pytest.importorskip("imitation.util.networks", reason=REASON)

SPACES = Corridor.observation_space, Corridor.action_space
PLANNER = ActionRepeat(Corridor.action_space, 2)


def solves_the_corridor(discriminator):
    learner = OptionsPPO(env=vec_env(Corridor, PLANNER, limit=30), n_steps=16, seed=0)
    shown = Demonstrations([rollout(Corridor(), always(0))[0].trajectory], *SPACES)
    AdversarialTrainer(learner, discriminator, shown).train(25)
    return rollout(Corridor(), learner, PLANNER, max_episode_ticks=30)[0].statistics["success"]


def test_our_loop_trains_their_net_and_it_then_teaches_frozen():
    torch.manual_seed(0)
    net = nets.BasicRewardNet(*SPACES, normalize_input_layer=networks.RunningNorm)
    assert solves_the_corridor(Gail(*SPACES, net, absorbing_ticks=0, learning_rate=3e-3, seed=0))
    before = {key: value.clone() for key, value in net.state_dict().items()}
    assert solves_the_corridor(FrozenRewardNet(net))
    assert all(torch.equal(value, before[key]) for key, value in net.state_dict().items())


def test_their_shaped_net_takes_a_gradient_penalty():
    torch.manual_seed(0)
    net = nets.BasicShapedRewardNet(*SPACES)
    assert solves_the_corridor(Gail(*SPACES, net, gradient_penalty=0.1, seed=0))


def test_a_frozen_net_gives_their_rewards_and_keeps_its_output_statistics():
    net = nets.NormalizedRewardNet(nets.BasicRewardNet(*SPACES), networks.RunningNorm)
    env = OptionsWrapper(Corridor(), PLANNER, FrozenRewardNet(net), gamma=1.0)
    env.reset()
    _, reward, *_, info = env.step(0)
    assert net.normalize_output_layer.count == 0
    assert reward == pytest.approx(net.predict_processed(*info["decision"].transitions()).sum())
    with pytest.raises(InputError, match=r"for Discrete\(9\), got one for Discrete\(3\)"):
        FrozenRewardNet(net, action_space=gym.spaces.Discrete(9))


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_demonstrations_go_both_ways(name, tmp_path):
    env = gym.make(name)
    spaces = env.observation_space, env.action_space
    ours = [
        e.trajectory for e in rollout(env, RandomPolicy(env.action_space, 0), episodes=3, seed=0)
    ]
    Demonstrations(ours, *spaces).save(tmp_path / "ours")
    for mine, read in zip(ours, serialize.load_with_rewards(tmp_path / "ours"), strict=True):
        np.testing.assert_equal(
            (read.obs, read.acts, read.terminal, read.rews), tuple(vars(mine).values())
        )

    theirs = [types.TrajectoryWithRew(t.obs, t.acts, None, t.terminal, t.rewards) for t in ours]
    serialize.save(tmp_path / "theirs", theirs)
    for loaded in (
        Demonstrations.load(tmp_path / "theirs", *spaces),
        Demonstrations(theirs, *spaces),
    ):
        np.testing.assert_equal([vars(t) for t in loaded.trajectories], [vars(t) for t in ours])


def test_their_nets_are_chosen_on_the_command_line(tmp_path):
    quick = ["train", "experiment=mountain_car", "train.rounds=1", "env.max_ticks=20"]
    assert main([*quick, "discriminator=imitation", f"out={tmp_path}/a"]) == 0
    net = load_run(tmp_path / "a", trust=True).discriminator.net
    assert isinstance(net, nets.BasicRewardNet)
    torch.save(net, tmp_path / "net.pt")
    frozen = ["discriminator=imitation_frozen", f"discriminator.net={tmp_path}/net.pt"]
    assert main([*quick, *frozen, f"out={tmp_path}/b"]) == 0
    assert json.loads((tmp_path / "b/metrics.json").read_text())["episodes"] == 100
