"""A flat policy's graph gives the env's own action, also where actions do not count from 0."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from experiments.export.graph import write_graph
from experiments.export.runtime import load_export, open_session
from hrl.learners import OptionsPPO
from tests.hrl.learners.helpers import Noise, single

OBS = np.zeros((1, 3), np.float32)


def graphs_choice(file, options):
    given = {"obs": OBS, "mask": np.ones((1, options), bool)}
    return open_session(Path(file)).run(["choice"], given)[0].tolist()


def test_each_entry_of_a_multi_discrete_gets_its_start(tmp_path):
    actions = gym.spaces.MultiDiscrete([2, 3], start=[-5, 7])
    policy = OptionsPPO(env=single(actions=actions), seed=0).policy
    policy.actor.head.bias.data = torch.tensor([0.0, 9, 0, 0, 9])
    write_graph(policy, tmp_path / "graph.onnx", actions)
    assert graphs_choice(tmp_path / "graph.onnx", 1) == [[-4, 9]]


@pytest.fixture
def only_action_is_7():
    gym.register("Seven-v0", lambda: Noise(actions=gym.spaces.Discrete(1, start=7)))
    yield "Seven-v0"
    del gym.registry["Seven-v0"]


def test_graph_and_controller_agree_and_an_older_export_still_acts(hrl, only_action_is_7):
    hrl(
        f"train experiment=gym env.id={only_action_is_7} planner=flat discriminator=none "
        "reward.env_weight=1 env.num_envs=1 env.val_episodes=1 train.rounds=0 test=false",
        out="run",
    )
    hrl("export run=run")

    def action():
        controller = load_export("out").controller()
        controller.reset()
        return controller(OBS[0])

    assert (graphs_choice("out/policy.onnx", 1), action()) == ([7], 7)

    counts_from_0 = OptionsPPO(env=single(actions=gym.spaces.Discrete(1)), seed=0).policy
    write_graph(counts_from_0, Path("out/policy.onnx"))
    description = json.loads(Path("out/policy.json").read_text()) | {"format_version": 1}
    del description["outputs"]["choice"]["start"]
    Path("out/policy.json").write_text(json.dumps(description))
    assert (graphs_choice("out/policy.onnx", 1), action()) == ([0], 7)
