import json
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from experiments.cli import main

TINY = (
    "train --multirun experiment=mountain_car report=false env.num_envs=2 env.max_ticks=12 "
    "env.demo_episodes=2 env.val_episodes=1 env.test_episodes=2 learner.n_steps=4 train.rounds=3"
)
FRAGILE = '''
import os
import signal
from pathlib import Path

from discriminators import Constant


class Fragile(Constant):
    """Sends itself the signal `value` at its second update, once."""

    def update(self, demonstrations, experience):
        if self.value and experience.num_decisions == 16 and not Path("sent").exists():
            Path("sent").touch()
            os.kill(os.getpid(), int(self.value))
        return {}
'''
WITH_FRAGILE = "discriminator=constant discriminator._target_=fragile.Fragile"


def sweep(line):
    Path("fragile.py").write_text(FRAGILE)
    command = [sys.executable, "-m", "experiments", *f"{TINY} {line} out=out".split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def finished():
    return sorted(file.parent.name for file in Path("out").glob("*/metrics.json"))


def test_a_failed_job_costs_no_other_and_a_sweep_keeps_its_folder(hrl, capsys):
    line = [*TINY.split(), "learner.gamma=0.9,7,0.8", "out=out"]
    assert main(line) == 1
    assert finished() == ["0", "2"]
    assert main(line) == 1
    assert "out exists" in capsys.readouterr().err
    hrl(f"{TINY} learner.gamma=0.9,0.7,0.8 resume=true")
    hrl("report runs=out", out="report")
    assert pd.read_csv("report/summary.csv").group.nunique() == 3


def test_joblib_shares_the_cores_and_outlives_a_killed_job(hrl, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")  # or each job would have one thread in any case
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher", reason="needs the extra `joblib`")
    result = sweep(f"hydra/launcher=joblib {WITH_FRAGILE} discriminator.value={signal.SIGKILL:d},0")
    assert (result.returncode, finished()) == (1, ["1"]), result.stderr
    assert "ended by signal 9" in result.stderr
    assert "Traceback" not in result.stderr
    assert json.loads(Path("out/1/run.json").read_text())["threads"] == 1


def test_submitit_resumes_a_job_that_is_queued_again(hrl):
    pytest.importorskip(
        "hydra_plugins.hydra_submitit_launcher", reason="needs the extra `submitit`"
    )
    result = sweep(
        f"hydra/launcher=submitit_local {WITH_FRAGILE} discriminator.value={signal.SIGUSR2:d}"
    )
    assert (result.returncode, finished()) == (0, ["0"]), result.stderr
    logs = "".join(file.read_text() for file in Path("out/.submitit").rglob("*.err"))
    assert "Going on after round 2" in logs
