"""Learners that `save` has written, today and in earlier releases."""

import base64
import io
import json
import re
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Sequence, Tuple
from stable_baselines3 import PPO
from stable_baselines3.common.save_util import load_from_zip_file

from hrl import learners
from hrl.errors import InputError
from hrl.learners import OptionsDQN, OptionsPolicy, OptionsPPO
from hrl.learners.storage.pickling import from_pickle, to_pickle
from hrl.learners.storage.zip_file import is_saved_learner, load_policy, read_learner
from hrl.spaces import OneHot, SetBox
from hrl.trees import Repeated, TreeBox, bounded
from planners import ActionRepeat
from tests.hrl.learners.helpers import THREE, batch, expert, single, weights

# Written by release 1.0.0, with each learner's settings and its predictions at that time.
RELEASE_1 = zipfile.Path(Path(__file__).parents[2] / "fixtures/learners_1.zip")
EXPECTED = json.loads((RELEASE_1 / "expected.json").read_text())
TWICE = ActionRepeat(THREE, 2)
NESTED = Dict(lock=THREE, keys=Repeated(Tuple((Discrete(2), Box(-1, 1, (2,)))), 3))
ENVS = {
    "nested": lambda: single(TWICE, observations=NESTED),
    "set": lambda: single(TWICE, observations=SetBox(["a"], ["present", "b"], 2, 1.0)),
    "continuous": lambda: single(actions=Box(-2, 2, (2,))),
}


def saved(model, **arguments):
    model.save(file := io.BytesIO(), **arguments)
    return file


def rewritten(file, **changes):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, json.dumps(json.loads(data) | changes) if name == "data" else data)
    return copy


def from_release_1(name):
    return io.BytesIO((RELEASE_1 / f"{name}.zip").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_learner_of_release_1_predicts_the_same_and_learns_on(name, monkeypatch):
    for module in "actor_critic", "q_policy", "steps":  # as if they had moved
        monkeypatch.setitem(sys.modules, f"hrl.learners.{module}", None)
    monkeypatch.setitem(sys.modules, "hrl.trees.layout", None)
    monkeypatch.setitem(OptionsPolicy.__init__.__kwdefaults__, "item_hidden", (9,))
    expected, env = EXPECTED[name], ENVS.get(name, lambda: single(TWICE))()
    model = getattr(learners, expected["learner"]).load(from_release_1(name), env)
    assert {key: getattr(model, key) for key in expected["settings"]} == expected["settings"]
    seen = {key: np.array(expected[key], np.float32) for key in ("obs", "mask")}
    for policy in model.policy, load_policy(from_release_1(name)), load_policy(saved(model)):
        choices = policy.predict(seen, deterministic=True)[0]
        np.testing.assert_allclose(choices, expected["choices"], atol=1e-5)
        if expected["probabilities"]:
            found = policy.probabilities(**seen)
            np.testing.assert_allclose(found, expected["probabilities"], atol=1e-5)
    if name == "cloned":
        model.clone(expert(planner=TWICE), 0, lasting_weight=model.lasting_weight)
    before = weights(model)
    assert model.learn(8, reset_num_timesteps=False).num_timesteps == 40
    assert not torch.equal(weights(model), before)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_a_migrated_file_has_every_setting_of_a_new_one(name):
    kind, settings = getattr(learners, EXPECTED[name]["learner"]), EXPECTED[name]["settings"]
    old = read_learner(from_release_1(name)).attributes
    new = read_learner(saved(kind(env=single(), **settings))).attributes
    assert old.keys() == new.keys()
    assert old["_policy_settings"].keys() == {*new["_policy_settings"], *new["policy_kwargs"]}


def test_the_file_names_no_module_and_no_private_attribute(make):
    file = saved(model := make(ENVS["nested"]()).learn(8))
    data = json.loads(zipfile.ZipFile(file).read("data"))
    assert not [name for name in data if name.startswith("_")]
    pickles = [one[":serialized:"] for one in data.values() if ":serialized:" in str(one)]
    assert set(re.findall(rb"hrl[\w.]*", b"".join(map(base64.b64decode, pickles)))) == {
        b"hrl.learners"
    }
    stock, parameters, _ = load_from_zip_file(file)
    assert stock["observation_space"] == model.observation_space
    assert stock["policy_class"] is type(model.policy)
    torch.testing.assert_close(parameters["policy"], model.policy.state_dict())


def test_spaces_come_back_as_their_own_kind():
    stacked = bounded(Sequence(Box(0, 1, (2,)), stack=True), 3)
    for space in OneHot(3), SetBox(["a"], ["b", "c"], 2, 5.0), TreeBox(NESTED), stacked:
        again = from_pickle(to_pickle(space))
        assert (type(again), again) == (type(space), space)


def test_stored_settings_outlive_a_changed_default(make, monkeypatch):
    model = make(single(), learning_rate=lambda left: left / 8, policy_kwargs={"hidden": (4,)})
    model.note = "mine"
    file = saved(model)
    monkeypatch.setitem(OptionsPolicy.__init__.__kwdefaults__, "ordered", True)
    loaded = type(model).load(file)
    assert (loaded.policy.ordered, loaded.lr_schedule(0.5), loaded.note) == (False, 1 / 16, "mine")
    assert loaded.policy_kwargs == {"hidden": (4,)}


def test_load_replaces_and_checks_settings():
    file = saved(OptionsDQN(env=single(), train_freq=(2, "episode")))
    broken = rewritten(file, learning_rate={":serialized:": "AAAA"})
    with pytest.raises(InputError, match="saved learning_rate, so give one in custom_objects"):
        OptionsDQN.load(broken)
    model = OptionsDQN.load(broken, batch(n=3), custom_objects={"learning_rate": 0.5}, gamma=0.25)
    assert (model.lr_schedule(1), model.gamma, model.n_envs) == (0.5, 0.25, 3)
    assert model.train_freq.unit.value == "episode"
    assert OptionsDQN.load(file, train_freq=5).n_steps == 5
    for settings, reason in [
        ({"gamma": 2}, "gamma must be"),
        ({"use_sde": True}, "gSDE"),
        ({"policy_kwargs": {"hidden": [1]}}, "differ from the stored"),
        ({"env": single(actions=Discrete(2))}, "spaces do not match"),
    ]:
        with pytest.raises(InputError, match=reason):
            OptionsDQN.load(file, **settings)


def test_a_model_can_be_loaded_with_schedules_of_zero(make):
    model = make(single())
    zeros = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0, "clip_range": 0.0}
    loaded = type(model).load(saved(model), custom_objects=zeros)
    again = type(model).load(saved(loaded), single())
    assert again.learn(4).policy.optimizer.param_groups[0]["lr"] == 0


def test_a_subclass_keeps_the_tensors_that_it_names():
    class Tempered(OptionsPPO):
        def _setup_model(self):
            super()._setup_model()
            self.log_alpha = torch.zeros(1, requires_grad=True)

        def _get_torch_save_params(self):
            return super()._get_torch_save_params()[0], ["log_alpha"]

    model = Tempered(env=single())
    model.log_alpha.data += 3
    assert Tempered.load(saved(model)).log_alpha.tolist() == [3]


def test_other_files_are_refused():
    ours, stock = saved(OptionsPPO(env=single())), saved(PPO("MlpPolicy", gym.make("CartPole-v1")))
    assert (is_saved_learner(ours), is_saved_learner(stock)) == (True, False)
    for kind, file, reason in [
        (OptionsDQN, ours, "got ActorCritic"),
        (OptionsPPO, stock, "its own algorithm"),
        (OptionsPPO, io.BytesIO(b"text"), "not the zip file"),
        (OptionsPPO, rewritten(ours, format_version=99), "upgrade hrl"),
    ]:
        with pytest.raises(InputError, match=reason):
            kind.load(file)


def test_a_lasting_cloning_loss_needs_its_demonstrations_again(make):
    model = make(single())
    model.clone(expert(), 1, lasting_weight=0.5)
    loaded = type(model).load(saved(model), single())
    with pytest.raises(InputError, match=r"clone\(expert, 0, lasting_weight=0.5\)"):
        loaded.learn(4)
    assert loaded.num_timesteps == 0
    assert type(model).load(saved(model), single(), lasting_weight=0).learn(4).num_timesteps == 4


def test_set_parameters_takes_a_file_or_a_dict(make, tmp_path):
    model = make(single()).learn(4)
    model.save(tmp_path / "model")
    for source in tmp_path / "model", str(tmp_path / "model.zip"), model.get_parameters():
        (other := make(single(), seed=1)).set_parameters(source)
        assert torch.equal(weights(other), weights(model))


def test_the_replay_buffer_can_be_included():
    model = OptionsDQN(env=single()).learn(8)
    assert len(OptionsDQN.load(saved(model)).replay_buffer) == 0
    assert len(OptionsDQN.load(saved(model, include=["replay_buffer"])).replay_buffer) == 8


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    model = OptionsPPO(env=single())
    model.save(file := tmp_path / "model.zip")
    before, model.stream = file.read_bytes(), (number for number in range(3))
    with pytest.raises(InputError, match="cannot save stream"):
        model.save(file)
    assert file.read_bytes() == before
