"""Driving envs that a checkpoint of version 4 holds in mid-episode go on as they would have.

With the code of that version, `python -m tests.experiments.test_simulator_migration` wrote the
fixture: the state of each env, and what it observed afterwards.
"""

import copy
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from experiments.runs.migrations import CHECKPOINT
from hrl.driving import DrivingBatch, SharedDriving, SteeringBatch
from hrl.driving.recordings import synthetic_roundabout
from hrl.runtime.state import capture, revive

FILE = Path(__file__).parents[1] / "fixtures/driving_envs_4.zip"
SETTINGS = {"max_ticks": 150, "start_jitter_ticks": 20}
ENVS = {
    "speed": lambda data: DrivingBatch(data, 4, **SETTINGS),
    "steering": lambda data: SteeringBatch(data, 4, **SETTINGS),
    "shared": lambda data: SharedDriving(
        data, 3, controlled_share=0.7, window_ticks=150, **SETTINGS
    ),
}


def made(name):
    return ENVS[name]([synthetic_roundabout(seed=seed, seconds=30) for seed in (0, 1)])


def drive(env, rows, ticks):
    """Speed up gently. Give the rows that go on, and a line for each tick."""
    lines = []
    for _ in range(ticks):
        if isinstance(env, SharedDriving):
            rows = np.union1d(rows, env.admit().get("vehicle", [rows])[0])
            moved = env.step({"vehicle": (rows, np.full((len(rows), 1), 0.2))})
            if (tick := moved.get("vehicle")) is None:
                continue
            rows = rows[~(tick.terminated | tick.truncated)]
        else:
            tick = env.step(rows, np.tile([0.2, 0.002][: env.action_space.shape[0]], (4, 1)))
            if ended := list(tick.infos):
                env.reset(np.array(ended), [None] * len(ended), [None] * len(ended))
        waits = sum(info.get("wait_ticks", 0) for info in tick.infos.values())
        lines.append([tick.obs.sum(), tick.terminated.sum(), tick.truncated.sum(), waits])
    return rows, np.array(lines, float)


@pytest.mark.parametrize("name", ENVS)
def test_a_migrated_env_goes_on_as_the_old_one_did(name):
    stored = torch.load(io.BytesIO(zipfile.ZipFile(FILE).read(name)), weights_only=True)
    env = revive(CHECKPOINT.upgrade({"env": stored["env"]}, 4)["env"], made(name))
    _, lines = drive(env, stored["rows"].numpy(), 200)
    assert stored["lines"][:, 1:3].sum() > 3  # episodes have ended, and others begun
    np.testing.assert_allclose(lines, stored["lines"], atol=0.01)
    fresh = made(name).simulator
    assert env.simulator.agents.dtype == fresh.agents.dtype
    assert env.simulator.scenes.dtype == fresh.scenes.dtype


if __name__ == "__main__":
    with zipfile.ZipFile(FILE, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ENVS:
            env, rows = made(name), np.arange(0 if name == "shared" else 4)
            env.reset(*((0, None) if name == "shared" else (rows, range(4), [None] * 4)))
            rows, _ = drive(env, rows, 90)
            state = copy.deepcopy(capture(env))
            lines, stream = torch.tensor(drive(env, rows, 200)[1]), io.BytesIO()
            torch.save({"env": state, "rows": torch.tensor(rows), "lines": lines}, stream)
            archive.writestr(name, stream.getvalue())
