"""Demonstrations without actions."""

import json
from pathlib import Path

import numpy as np
import pytest

from discriminators import Gail
from experiments.cli import main
from hrl import load_run
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.options import DecisionBuffer
from hrl.policies.random import RandomPolicy
from hrl.rollouts import rollout
from hrl.transitions import Trajectory
from tests.toys import Rail, RailExpert

SPACES = Rail.observation_space, Rail.action_space
RAIL = "env.id=tests.toys:Rail env.max_ticks=20 env.test_episodes=2"
SHORT = f"experiment=continuous {RAIL} train.rounds=2"


@pytest.fixture(scope="module")
def ticks():
    episodes = rollout(Rail(), RailExpert(), episodes=20, seed=0)
    return Demonstrations([one.trajectory for one in episodes], *SPACES).transitions


def saved(file, ticks, **more):
    flags = {"terminals": ticks.dones, "timeouts": 0 * ticks.dones}
    np.savez(file, observations=ticks.obs, next_observations=ticks.next_obs, **flags, **more)
    return file


def test_a_file_of_states_trains_as_if_its_actions_were_left_out(hrl, ticks, capsys):
    hrl(f"train {SHORT} demos={saved('states.npz', ticks)}")
    file = saved("all.npz", ticks, actions=ticks.acts)
    hrl(
        f"train {SHORT} demos={file} demo_actions=false report=false",
        out="left",
    )
    ours, theirs = (load_run(name, trust=True) for name in ("out", "left"))
    assert ours.config["discriminator"]["net"]["inputs"] == "state_next_state"
    assert np.array_equal(ours.discriminator(*ticks), theirs.discriminator(*ticks))
    hrl("train resume=true trust=true train.rounds=3")
    capsys.readouterr()
    assert main(["inspect", "demos=states.npz", "output=json"]) == 0
    assert json.loads(capsys.readouterr().out)["actions"] == "none"


def test_states_audit_a_reward_unless_it_reads_actions(hrl, ticks, capsys):
    held_out = (
        f"audit.demos={saved('other.npz', ticks)} audit.episodes=2 audit.search_ticks=1 trust=true"
    )
    hrl(f"train {SHORT} demos={saved('states.npz', ticks)} report=false", out="states")
    assert main(f"audit run=states {held_out} out=audit".split()) == 0
    assert json.loads(Path("audit/audit.json").read_text())["auc"] > 0.6
    hrl(f"train {SHORT} demos={saved('all.npz', ticks, actions=ticks.acts)} report=false")
    assert main(f"audit run=out {held_out} out=refused".split()) == 1
    assert "reads actions" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line",
    [
        "cloning.steps=5",
        "train.expert_share=0.1",
        "discriminator.net.inputs=state_action",
        "discriminator=airl",
        "planner=vocabulary",
    ],
)
def test_what_needs_actions_is_refused(tmp_path, ticks, capsys, line):
    file = saved(tmp_path / "states.npz", ticks)
    assert main(f"train {SHORT} demos={file} {line} out={tmp_path}/out".split()) == 1
    assert "actions" in capsys.readouterr().err.splitlines()[-1]


def test_actions_under_another_name_are_not_taken_for_none(tmp_path, ticks):
    with pytest.raises(InputError, match="expected observations and actions"):
        Demonstrations.load(saved(tmp_path / "a.npz", ticks, action=ticks.acts), *SPACES)


def test_gail_learns_from_states_which_way_the_expert_goes():
    places = np.linspace(0, 5, 6)
    shown = Demonstrations([Trajectory.of_states(np.c_[places, 0 * places + 3], False)], *SPACES)
    experience, at_random = DecisionBuffer(2000), RandomPolicy(Rail.action_space, 0)
    for one in rollout(Rail(), at_random, episodes=20, seed=0, max_episode_ticks=20):
        experience.add(one.decisions)
    gail = Gail(*SPACES, {"inputs": "state_next_state"}, steps=100, batch_size=64, seed=0)
    gail.update(shown, experience)
    on, back = gail(
        np.float32([[1, 3]] * 2), np.zeros((2, 1)), np.float32([[2, 3], [0, 3]]), [0, 0]
    )
    assert on > back + 2
