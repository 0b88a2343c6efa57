"""`hrl export`: the graph equals the policy, and its controller drives as the run did."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from experiments.export.graph import write_graph
from experiments.export.runtime import load_export, open_session
from experiments.export.spaces import space_from_json, space_to_json
from experiments.runs.files import read_run
from hrl import load_run
from hrl.errors import InputError
from hrl.learners.actor_critic import ActorCritic
from hrl.learners.sac_policy import SacPolicy
from hrl.spaces import OneHot, SetBox
from hrl.trees import Repeated, TreeBox
from planners import Shield
from tests.make_stored_runs import command

SET = SetBox(["a"], ["present", "x"], 3, 2.0)
IMAGE = Box(0, 255, (12, 10, 3), np.uint8)
KEY = Dict(colour=Discrete(3, start=1), place=Box(-1, 1, (2,)), flags=MultiBinary(2))
NESTED = TreeBox(Dict(keys=Repeated(KEY, 3), pair=Tuple([MultiDiscrete([2, 3]), IMAGE])))

DRIVE = """
import json, pickle, sys
import hrl, planners.atari
from hrl.driving import DrivingEnv

env = DrivingEnv(pickle.load(open("test.pkl", "rb")), max_ticks=300)
controller, ends = hrl.load_export("out").controller(), []
for ego in range(int(sys.argv[1])):
    env.reset(options={"ego": ego})
    controller.reset()
    ticks, info = 0, {}
    while "outcome" not in info:
        ticks, info = ticks + 1, env.step(controller(snapshot=env.snapshot()))[4]
    ends.append([info["track_id"], info["outcome"], ticks])
heavy = {"torch", "stable_baselines3", "hydra", "omegaconf"} & sys.modules.keys()
print(json.dumps([ends, sorted(heavy)]))
"""


class Gru(torch.nn.Module):
    state_size = 5

    def __init__(self, space, outputs):
        super().__init__()
        self.cell, self.head = torch.nn.GRUCell(7, 5), torch.nn.Linear(5, outputs + 1)

    def forward(self, obs, state):
        output = self.head(state := self.cell(obs, state))
        return output[:, 1:], output[:, 0], state


class Counting(torch.nn.Module):
    def __init__(self, space):
        super().__init__()

    def forward(self, obs):
        return obs * len(obs)


def trained(space, kind=ActorCritic, choices=None, **settings):
    """A policy with standardisation and outputs that are far from their initial ones."""
    torch.manual_seed(0)
    space.seed(1)
    seen = Dict(obs=space, mask=MultiBinary(1 if choices else 4))
    policy = kind(seen, choices or Discrete(4), lambda _: 0.0, hidden=[8], **settings)
    obs = np.array([space.sample() for _ in range(23)])
    policy.inputs.fit(obs)
    with torch.no_grad():
        for weights in policy.parameters():
            weights.add_(0.1 * torch.randn_like(weights))
    mask = np.random.default_rng(0).random((23, *seen["mask"].shape)) < 0.6
    mask[:, -1] = True
    return policy, obs, mask


@pytest.mark.parametrize(
    ("space", "settings"),
    [(IMAGE, {}), (NESTED, {}), (SET, {"memory": 4, "ordered": True}), (SET, {"model": Gru})],
    ids=["image", "nested", "set with memory", "own model"],
)
def test_the_graph_gives_the_policys_probabilities_on_other_batches(tmp_path, space, settings):
    policy, obs, mask = trained(space, **settings)
    described = write_graph(policy, tmp_path / "graph.onnx")
    assert b"graph.py" not in (tmp_path / "graph.onnx").read_bytes()  # nor any other path
    session, expected = open_session(tmp_path / "graph.onnx"), policy.probabilities(obs, mask)
    if policy.memory:  # the rows are one episode
        state, found = np.zeros((1, described["inputs"]["state"]["shape"][1]), np.float32), []
        for row in range(len(obs)):
            given = {"obs": obs[[row]], "mask": mask[[row]], "state": state}
            (chances,), state = session.run(["probabilities", "next_state"], given)
            found.append(chances)
    else:
        choices, found = session.run(None, {"obs": obs, "mask": mask})
        assert choices.tolist() == expected.argmax(axis=1).tolist()
    assert np.ptp(expected[mask.all(axis=1)], axis=0).max() > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_continuous_policy_gives_its_action(tmp_path):
    policy, obs, mask = trained(Box(-1, 1, (3,), np.float64), SacPolicy, Box(0, 5, (2,)))
    write_graph(policy, tmp_path / "graph.onnx")
    given = {"obs": obs.astype(np.float32), "mask": mask}
    (found,) = open_session(tmp_path / "graph.onnx").run(None, given)
    np.testing.assert_allclose(found, policy.predict(given, deterministic=True)[0], atol=1e-5)


def test_a_model_that_bakes_in_its_batch_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"cannot export|another batch"):
        write_graph(trained(SET, encoder=Counting)[0], tmp_path / "graph.onnx")


def test_the_controller_drives_the_test_split_as_the_run_did_without_torch(hrl, smoke_run):
    hrl(f"export run={smoke_run}")
    task = load_run(smoke_run)._experiment.task
    task.prepare(["test"])
    Path("test.pkl").write_bytes(pickle.dumps(task.recordings("test")))
    episodes = pd.read_csv(smoke_run / "episodes.csv")[["track_id", "outcome", "ticks"]]
    printed = subprocess.check_output([sys.executable, "-c", DRIVE, str(len(episodes))])
    assert json.loads(printed) == [episodes.to_numpy().tolist(), []]

    description = json.loads((file := Path("out/policy.json")).read_text())
    assert (description["options"][-1], description["inputs"]["mask"]["shape"]) == (
        "evade",
        ["rows", 16],
    )
    description["planner"]["rules"] = ["os.getcwd"]
    file.write_text(json.dumps(description))
    with pytest.raises(InputError, match="trust=True"):
        load_export("out")
    file.write_text("{")
    with pytest.raises(InputError, match="no sound export"):
        load_export("out")


class Limited(Shield):
    def __init__(self, limit_mps):
        super().__init__()


def test_a_run_with_an_infinite_setting_is_evaluated_and_exported(hrl):
    own = f"planner.shield=null planner.shield={{_target_:{__name__}.Limited,limit_mps:inf}}"
    hrl(f"{command('smoke')} {own}", out="run")
    hrl("evaluate run=run report=false trust=true", out="tested")
    hrl("export run=run trust=true")
    exported = json.loads(Path("out/policy.json").read_text())
    for kept in read_run(Path("tested")).origin.config, exported:
        assert kept["planner"]["shield"]["limit_mps"] == np.inf


def test_an_atari_export_plays_as_its_run(hrl):
    pytest.importorskip("ale_py")
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/runs_1/freeway.zip")
    hrl("export run=run")
    env = (run := load_run("run")).make_env()
    ours, theirs, obs = (
        load_export("out").controller(env),
        run.controller(env),
        env.reset(seed=0)[0],
    )
    for _ in range(5):
        action = ours(obs)
        assert action == theirs(obs)
        obs = env.step(action)[0]


@pytest.mark.parametrize(
    "space", [SET, NESTED, OneHot(3), Box(np.float32([-np.inf, 0.1]), np.float32([1, np.inf]))]
)
def test_a_space_survives_json(space):
    again = space_from_json(json.loads(json.dumps(space_to_json(space), allow_nan=False)))
    assert (type(again), again, again.dtype) == (type(space), space, space.dtype)
