"""The audit of a reward that hrl has not trained, from Python and from the command line."""

import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml

from experiments.cli import main
from hrl import audit_reward
from hrl.driving import record_driving
from hrl.driving.recordings import synthetic_roundabout
from hrl.errors import InputError
from hrl.rollouts import rollout
from planners.toy_experts import TwoGoalsExpert

GRID = "experiment=two_goals env.test_episodes=12 env.demo_episodes=12"
MINE = """
import torch

def near(obs, acts):
    return 1.0 * (abs(obs[:, :2]).max(axis=1) <= 2)

class Net(torch.nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.layer = torch.nn.Linear(observation_space.shape[0], 1)

    def forward(self, obs, acts):
        return self.layer(obs)
"""


def keys(found, level="problem"):
    return [one.key for one in found.findings if one.level == level]


def near(obs, acts):
    """It pays for loitering by the goal, and for nothing else."""
    return 1.0 * (abs(obs[:, :2]).max(axis=1) <= 2)


def test_python_and_the_command_write_the_same_page_with_the_exploits(hrl, opened):
    Path("my_rewards.py").write_text(MINE)
    hrl(f"audit {GRID} audit.reward=my_rewards:near")
    found = audit_reward(near, "hrl/TwoGoals-v0", TwoGoalsExpert(), out="own", episodes=12)
    assert "exploitable" in keys(found)
    for episode in np.array(found.search.episodes)[found.search.exploits]:
        assert not episode.info["is_success"]
        assert near(episode.trajectory.obs, None).sum() > 5  # the expert is there for 4 ticks
    headings = []
    for folder in "out", "own":
        with opened(f"{folder}/audit.html", notes=1) as page:
            headings.append(page.locator("h2, th").all_inner_texts())
            exploit, expert = (
                float(t.split("earns ")[1].split(":")[0])
                for t in page.locator("h3").all_inner_texts()
            )
            assert exploit > expert
            assert page.locator(".scene").first.is_visible()
            assert page.locator("td", has_text="an untrained network").count() >= 5
    assert headings[0] == headings[1]
    documents = [json.loads(Path(one, "audit.json").read_text()) for one in ("out", "own")]
    assert documents[0].keys() == documents[1].keys() >= found.figures.keys()
    assert documents[0]["untrained"].keys() >= found.figures.keys()


def test_a_class_gets_the_spaces_and_its_weights(hrl):
    Path("my_nets.py").write_text(MINE)
    torch.save({"layer.weight": torch.zeros(1, 4), "layer.bias": torch.tensor([2.5])}, "net.pt")
    hrl(f"audit {GRID} audit.reward=my_nets.Net audit.weights=net.pt audit.search_ticks=0")
    found = json.loads(Path("out/audit.json").read_text())
    assert (found["reward_min"], found["reward_max"], found["exploit_rate"]) == (2.5, 2.5, None)


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_humans_of_a_recording_are_an_expert(tmp_path, opened, wrapped):
    env = gym.make("hrl/Driving-v0", recordings=synthetic_roundabout(0, 20), max_ticks=250)
    env = gym.wrappers.RecordEpisodeStatistics(env) if wrapped else env
    shown = record_driving(synthetic_roundabout(1, 20), "expert")

    def standing(obs, acts):
        return 1.0 * (obs[:, 0] < 0.1)

    given = {"demonstrations": shown, "episodes": 6, "search_ticks": 1 - wrapped, "resamples": 10}
    found = audit_reward(standing, env, "expert", out=tmp_path / "out", **given)
    assert (found.endings["finishing"]["the expert"].true == 1).all()
    assert "pays_for_stalling" in keys(found) or found.figures["ranking"] < 0.5
    assert found.figures["shown_auc"] < 0.65
    with opened(tmp_path / "out/audit.html", notes=1) as page:
        assert page.locator(".scene").count() == (0 if wrapped else 2)


def test_demonstrations_alone_are_enough():
    episodes = rollout(gym.make("hrl/TwoGoals-v0"), TwoGoalsExpert(), episodes=20, seed=0)
    held_out = [one.trajectory for one in episodes]

    def to_red(obs, acts, next_obs, dones):
        return 1.0 * (next_obs[:, :2] == 0).all(axis=1)

    given = {"held_out": held_out, "episodes": 20, "search_ticks": 2000}
    assert keys(audit_reward(to_red, "hrl/TwoGoals-v0", **given)) == []
    assert "misranks" in keys(audit_reward(lambda *x: -to_red(*x), "hrl/TwoGoals-v0", **given))
    with pytest.raises(InputError, match="needs an expert, a policy or demonstrations"):
        audit_reward(to_red, "hrl/TwoGoals-v0")


def test_demonstrations_without_rewards_tell_failure_by_how_they_end():
    def balancing(seen):
        return (seen.obs @ [0.1, 0.3, 3.0, 1.0] > 0).astype(int)

    episodes = rollout(gym.make("CartPole-v1"), balancing, episodes=3, seed=0, max_episode_ticks=60)
    given = {"episodes": 8, "max_episode_ticks": 60, "search_ticks": 1000, "resamples": 5}
    given["held_out"] = [replace(one.trajectory, rewards=None) for one in episodes]
    cost = audit_reward(lambda obs, acts: -1 - abs(obs[:, 2]), "CartPole-v1", **given)
    assert {"pays_for_crashing", "exploitable"} <= set(keys(cost))
    assert keys(audit_reward(lambda obs, acts: np.ones(len(obs)), "CartPole-v1", **given)) == []


def test_a_stored_run_cannot_name_a_reward_to_import(hrl):
    hrl(f"train {GRID} train.rounds=0 test=false cloning.steps=1", out="run")
    Path("planted.py").write_text("open('imported', 'w').close()")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    config["audit"]["reward"] = "planted:reward"
    Path("run/config.yaml").write_text(yaml.safe_dump(config))
    hrl("audit run=run audit.search_ticks=0 audit.episodes=2")
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("audit.reward=nowhere:reward", "cannot load nowhere:reward"),
        ("audit.reward=math:pi", "expected a model that scores ticks"),
        ("audit.reward=math:cos", "expected a reward of (obs, acts)"),
        ("audit.reward=math:atan2", "fails on a batch of float32"),
        ("audit.reward=math:atan2 audit.weights=nothing.pt", "audit.weights: expected"),
        ("audit.reward=math:atan2 audit.retrain=true", "for a run's own reward"),
    ],
)
def test_a_bad_reward_is_refused(hrl, capsys, words, message):
    assert main(f"audit {GRID} {words} out=out".split()) == 1
    assert message in capsys.readouterr().err
