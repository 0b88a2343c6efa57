"""Against the real `imitation` package, which `make test` installs in a second environment."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv

from discriminators import FrozenRewardNet, Gail
from experiments.cli import main
from hrl import load_run
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsPPO
from hrl.options import OptionsWrapper
from hrl.policies.random import RandomPolicy
from hrl.rollouts import rollout
from planners import ActionRepeat
from tests.toys import Corridor, always, vec_env

REASON = "needs the extra `imitation`"
nets = pytest.importorskip("imitation.rewards.reward_nets", reason=REASON)
serialize = pytest.importorskip("imitation.data.serialize", reason=REASON)
types = pytest.importorskip("imitation.data.types", reason=REASON)
recorder = pytest.importorskip("imitation.data.rollout", reason=REASON)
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


@pytest.mark.filterwarnings("ignore:.*terminal after exactly")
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


def recorded_by_them(make_env, **settings):
    env = DummyVecEnv([make_env])
    env.seed(0)
    env.action_space.seed(0)
    until, rng = recorder.make_min_episodes(12), np.random.default_rng(0)
    theirs = recorder.rollout(None, env, until, rng, unwrap=False, verbose=False, **settings)
    return theirs, (env.observation_space, env.action_space)


@pytest.mark.filterwarnings("error:.*demonstrations")
def test_their_recorders_time_limits_are_no_terminations(tmp_path):
    theirs, spaces = recorded_by_them(
        lambda: gym.make("CartPole-v1", max_episode_steps=18), exclude_infos=False
    )
    fell = [abs(one.obs[-1, 2]) > np.radians(12) for one in theirs]
    assert all(one.terminal for one in theirs)
    assert 0 < sum(fell) < len(fell) - 1
    serialize.save(tmp_path / "theirs", theirs)
    Demonstrations(theirs, *spaces).save(tmp_path / "ours")
    read = serialize.load(tmp_path / "ours")
    assert recorder.flatten_trajectories(read).dones.sum() == sum(fell)
    serialize.save(tmp_path / "copy", read)
    for shown in (
        *(Demonstrations(t, *spaces) for t in (theirs, read, serialize.load(tmp_path / "theirs"))),
        *(Demonstrations.load(tmp_path / name, *spaces) for name in ("theirs", "ours", "copy")),
    ):
        assert [one.terminal for one in shown.trajectories] == fell


def test_their_recorder_drops_the_infos_by_default_and_doubtful_endings_are_refused(tmp_path):
    theirs, spaces = recorded_by_them(lambda: gym.make("Pendulum-v1", max_episode_steps=5))
    serialize.save(tmp_path, theirs)
    with pytest.raises(InputError, match=r"12 of 12 .* 5 ticks.*exclude_infos=False"):
        Demonstrations.load(tmp_path, *spaces)


def test_their_dict_observations_become_rows():
    space = gym.spaces.Dict({"a": gym.spaces.Discrete(3), "b": gym.spaces.Box(0, 9, (1,))})
    obs = types.DictObs({"a": np.array([0, 2]), "b": np.array([[3.0], [4.0]])})
    shown = Demonstrations([types.Trajectory(obs, np.array([0]), None, False)], space, SPACES[1])
    assert shown.trajectories[0].obs.tolist() == [[0, 3], [2, 4]]


def test_their_nets_are_pickled_with_their_statistics_and_hold_still_outside_updates():
    net = nets.BasicRewardNet(*SPACES, normalize_input_layer=networks.RunningNorm, dropout_prob=0.5)
    ticks = rollout(Corridor(), always(0))[0].trajectory.transitions()
    for model in (Gail(*SPACES, net, seed=0), FrozenRewardNet(net)):
        expected = model(*ticks)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model.train()))(*ticks), expected)
    assert net.mlp.normalize_input.count == 0


def test_their_nets_are_chosen_on_the_command_line(tmp_path):
    quick = ["train", "experiment=mountain_car", "train.rounds=1", "env.max_ticks=20"]
    assert main([*quick, "discriminator=imitation", f"out={tmp_path}/a"]) == 0
    net = load_run(tmp_path / "a", trust=True).discriminator.net
    assert isinstance(net, nets.BasicRewardNet)
    torch.save(net, tmp_path / "net.pt")
    frozen = ["discriminator=imitation_frozen", f"discriminator.net={tmp_path}/net.pt"]
    assert main([*quick, *frozen, f"out={tmp_path}/b"]) == 0
    assert json.loads((tmp_path / "b/metrics.json").read_text())["episodes"] == 100
