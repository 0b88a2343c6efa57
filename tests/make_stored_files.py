"""Writes with the installed release each kind of stored file that a tiny run does not hold.

python -m tests.make_stored_files tests/fixtures/files_N
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

from experiments.cli import main
from experiments.runs.checkpoints import save_checkpoint
from hrl import learners
from hrl.runtime.state import capture
from tests.hrl.learners.helpers import single
from tests.hrl.learners.test_saving import EXPECTED, from_release_1

EXPORTED = Path(__file__).parent / "fixtures/runs_2/vocabulary.zip"
LARGE = np.arange(2**19, dtype=np.float32) % 7  # enough to be compressed
SAC_SEES = {"obs": np.float32([[0.5, -1, 0], [0, 0.25, 1]]), "mask": np.ones((2, 1), np.float32)}


def sac_env():
    return single(actions=gym.spaces.Box(-2, 2, (2,)))


def write_files():
    for name, expected in EXPECTED.items():
        getattr(learners, expected["learner"]).load(from_release_1(name)).save(name)
    settings = {"learning_starts": 0, "buffer_size": 100, "policy_kwargs": {"hidden": [4]}}
    sac = learners.OptionsSAC(env=sac_env(), gamma=0.8, seed=0, **settings).learn(16)
    sac.save("sac")
    sac.save_replay_buffer("sac_buffer")
    Path("sac.json").write_text(json.dumps(sac.predict(SAC_SEES, deterministic=True)[0].tolist()))
    Path("checkpoints").mkdir()
    save_checkpoint(Path(), "large", {"buffer": capture({"obs": LARGE})})
    with tempfile.TemporaryDirectory() as source:
        shutil.unpack_archive(EXPORTED, source)
        assert main(["export", f"run={source}/run", "out=export"]) == 0


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_files()
        shutil.make_archive(str(archive), "zip")
