"""When a command's options are smooth, and what the learned reward then judges."""

import numpy as np
import pytest
import yaml

from discriminators.audit.model_adapter import adapt
from experiments.cli import main
from experiments.loading import load_run
from hrl.driving import Observer, record_driving
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError

TINY = "experiment=smoke report=false train.rounds=0 cloning.steps=1 test=false"


@pytest.fixture
def printed(capsys):
    def config(line):
        capsys.readouterr()
        assert main([*line.split(), "--cfg", "job", "--resolve"]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return config


@pytest.mark.parametrize(
    ("line", "smooth", "deterministic"),
    [
        ("train", True, False),
        ("train experiment=steering", True, False),
        ("train learner=dqn", True, True),
        ("train policy.ordered=true", True, True),
        ("train experiment=shail_paper", False, True),
        ("train planner.targets_mps=[-1,0,1]", False, True),
        ("train planner.fallback=0", False, True),
        ("evaluate model=flat.zip", False, True),
        ("evaluate model=flat.zip smooth=true", True, True),
    ],
)
def test_the_open_defaults_follow_what_is_given(printed, line, smooth, deterministic):
    config = printed(line)
    assert (config["planner"]["smooth"], config["env"]["observer"]["motion"]) == (smooth, smooth)
    assert config["deterministic"] is deterministic


def test_a_users_planner_hears_of_ramps_only_if_asked(printed):
    line = "train planner._target_=mine.Planner"
    assert not {"smooth", "changes_mps2"} & printed(line)["planner"].keys()
    assert printed(f"{line} smooth=true")["planner"]["smooth"]


def test_what_was_made_without_ramps_is_used_without_them(hrl, printed):
    hrl(f"train {TINY} smooth=false", "old")
    hrl("demos experiment=smoke smooth=false", "demos")
    for line in (
        "evaluate run=old planner=guaranteed",
        "train experiment=shail init=old",
        "train discriminator=frozen discriminator.run=old",
        "train demos=demos",
    ):
        assert printed(line)["planner"]["smooth"] is False
    hrl("demos experiment=smoke", "new_demos")
    assert printed("train demos=new_demos")["planner"]["smooth"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("experiment=shail_gail planner.smooth=true", "give smooth=true"),
        ("experiment=two_goals smooth=true", "it is for driving"),
    ],
)
def test_half_a_request_for_ramps_is_refused(capsys, tmp_path, line, message):
    assert main(["train", *line.split(), f"out={tmp_path / 'out'}"])
    assert message in capsys.readouterr().err


def test_a_sampled_test_can_be_repeated_and_another_seed_draws_anew(hrl):
    tested = hrl("train experiment=smoke report=false cloning.steps=1 train.rounds=1", "run")
    assert hrl("evaluate run=run report=false", "again") == tested
    assert hrl("evaluate run=run report=false seed=1", "other") != tested


@pytest.fixture(scope="module")
def judged(smoke_run):
    episode = record_driving([synthetic_roundabout(seconds=10)], observer=Observer(motion=True))[0]
    return load_run(smoke_run).discriminator, episode


def test_the_reward_judges_the_motion_and_not_its_label(judged):
    airl, episode = judged
    obs, after, ticks = episode.obs[:50], episode.obs[5:55], np.full(50, 5)
    rewards = airl.unshaped_rewards(obs, np.full(50, 7), after, ticks)
    assert np.array_equal(rewards, airl.unshaped_rewards(obs, np.full(50, 0), after, ticks))
    jolted = after.copy()
    jolted[:, Observer(motion=True).space.features.index("own_accel")] += 3
    assert not np.isclose(rewards, airl.unshaped_rewards(obs, ticks, jolted, ticks)).any()
    twice_as_far = airl.unshaped_rewards(obs, ticks, 2 * after - obs, 2 * ticks)
    assert twice_as_far == pytest.approx(rewards, abs=1e-3)
    with pytest.raises(InputError, match="durations"):
        airl.unshaped_rewards(obs, ticks, after)


def test_in_an_audit_the_motion_is_the_action(judged):
    model = adapt(judged[0])
    obs, acts, after, dones = model.samples(judged[1]).transitions
    rewards = model.reward(obs, acts, after, dones)
    assert model.reward(obs, acts, after[::-1], dones) == pytest.approx(rewards, abs=1e-4)
    assert model.reward(obs, acts[::-1], after, dones) != pytest.approx(rewards, abs=1e-3)
