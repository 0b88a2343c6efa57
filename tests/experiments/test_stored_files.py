"""The saved learners, exports and large checkpoints of earlier releases open."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments.runs.checkpoints import read_checkpoint
from hrl import learners, load_export, load_run
from hrl.runtime.state import revive
from tests.hrl.learners.test_saving import EXPECTED
from tests.make_stored_files import EXPORTED, LARGE, SAC_SEES, sac_env

ARCHIVES = sorted(Path(__file__).parents[1].glob("fixtures/files_*.zip"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda file: file.stem)
def stored(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("stored"))
    return folder


@pytest.mark.parametrize("name", EXPECTED)
def test_a_learner_has_its_settings_and_predicts_the_same(stored, name):
    expected = EXPECTED[name]
    model = getattr(learners, expected["learner"]).load(stored / name)
    assert {key: getattr(model, key) for key in expected["settings"]} == expected["settings"]
    seen = {key: np.array(expected[key], np.float32) for key in ("obs", "mask")}
    choices = model.predict(seen, deterministic=True)[0]
    np.testing.assert_allclose(choices, expected["choices"], atol=1e-5)


def test_sac_predicts_the_same_and_learns_on_from_its_buffer(stored):
    model = learners.OptionsSAC.load(stored / "sac", sac_env())
    actions = model.predict(SAC_SEES, deterministic=True)[0]
    np.testing.assert_allclose(actions, json.loads((stored / "sac.json").read_text()), atol=1e-5)
    model.load_replay_buffer(stored / "sac_buffer")
    model.learn(8, reset_num_timesteps=False)
    assert (model.gamma, model.replay_buffer.num_decisions) == (0.8, 16 + 8)


def test_a_compressed_checkpoint_has_its_values(stored):
    assert np.array_equal(revive(read_checkpoint(stored, "large"))["buffer"]["obs"], LARGE)


def test_an_export_drives_as_its_run(stored, tmp_path):
    pytest.importorskip("onnxruntime", reason="needs the extra `export`")
    shutil.unpack_archive(EXPORTED, tmp_path)
    env = (run := load_run(tmp_path / "run")).make_env()
    exported, original = load_export(stored / "export").controller(env), run.controller(env)
    obs, _ = env.reset(seed=0)
    for _ in range(10):
        action = exported(obs)
        assert action == pytest.approx(original(obs))
        obs = env.step(action)[0]
