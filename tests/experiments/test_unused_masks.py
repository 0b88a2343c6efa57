"""Runs of release 1 were made without the env's mask of actions, and stay so."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import yaml

from hrl import load_export, load_run


class Stubborn(gym.Env):
    """Its mask allows only action 0, and it pays 1 for any other."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(50)

    def reset(self, *, seed=None, options=None):
        return self.observe(), {}

    def step(self, action):
        return self.observe(), float(np.any(action)), True, False, {}

    def observe(self):
        return np.ones(1, np.float32)


class ByMethod(Stubborn):
    def action_masks(self):
        return np.arange(50) == 0


class Wide(ByMethod):
    action_space = gym.spaces.MultiDiscrete([50])


class ByKey(Stubborn):
    observation_space = gym.spaces.Dict({"action_mask": gym.spaces.MultiBinary(50)})

    def observe(self):
        return {"action_mask": np.int8(np.arange(50) == 0)}


def as_in_release_1(folder):
    header = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(header | {"format_version": 6}))
    config = yaml.safe_load((folder / "config.yaml").read_text())
    del config["env"]["use_masks"]
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("env", ["ByMethod", "Wide", "ByKey"])
def test_an_old_run_goes_on_ignoring_the_envs_mask(hrl, env):
    line = (
        f"train experiment=gym planner=flat env.id={__name__}:{env} env.use_masks=false "
        "env.num_envs=2 env.val_episodes=1 env.test_episodes=2 train.rounds=0 learner.n_steps=4 "
        "discriminator=none reward.env_weight=1 report=false"
    )
    assert hrl(line, out="run")["return_mean"] == 1
    as_in_release_1(Path("run"))
    evaluate = "evaluate run=run trust=true report=false"
    assert hrl(evaluate)["return_mean"] == 1
    if env != "Wide":
        assert hrl(f"{evaluate} env.use_masks=true", out="masked")["return_mean"] == 0
    own = globals()[env]()
    assert np.any(load_run("run", trust=True).controller(own)(own.observe()))
    if env == "ByMethod":
        pytest.importorskip("onnxruntime", reason="needs the extra `export`")
        hrl("export run=run trust=true", out="export")
        assert load_export("export").controller(own)(own.observe())
        stored = json.loads((file := Path("export/policy.json")).read_text())
        file.write_text(json.dumps(stored | {"use_masks": True}))
        assert not load_export("export").controller(own)(own.observe())
        del stored["use_masks"]
        file.write_text(json.dumps(stored | {"format_version": 1}))
        assert load_export("export").controller(own)(own.observe())
