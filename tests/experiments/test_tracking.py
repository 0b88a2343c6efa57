"""Trackers, offline and against local stores. tests/test_docs.py reads MLflow's store back."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from experiments import tracking
from experiments.cli import main
from tests.experiments.test_search import TINY


def test_wandb_gets_config_curves_and_figures_but_no_report(hrl, monkeypatch, tmp_path, capsys):
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path / "store"))
    Path("store").mkdir()
    hrl(f"train {TINY} report=true tracker=wandb name=offline-try")
    pytest.importorskip("wandb").teardown()
    assert "has failed" not in capsys.readouterr().err
    (log,) = Path("store/wandb").glob("offline-run-*/*.wandb")
    for text in ("offline-try", "demo_episodes", "val/return_mean", "test/normalized_score"):
        assert text.encode() in log.read_bytes()
    sent = {file.read_bytes() for file in Path("store").rglob("*") if file.is_file()}
    written = [file for file in Path("out").rglob("*") if file.is_file()]
    assert Path("out/report.html") in written
    names = {file.name for file in written if file.read_bytes() in sent}
    assert names == {"config.yaml", "metrics.json"}


JOBS = """
import os, signal
import mlflow.store.tracking.sqlalchemy_store
from alembic import command
from experiments.tracking import _Mlflow

def job(is_killed):
    if pid := os.fork():
        return pid
    if is_killed:  # when the first tables are there, and the others are not
        command.upgrade = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    _Mlflow("job", {}, None).close(failed=False)
    os._exit(0)

os.waitpid(job(True), 0)
assert not os.path.exists("mlflow.db")
for pid in [job(False) for _ in range(3)]:
    os.waitpid(pid, 0)
"""


def test_jobs_that_start_together_or_are_killed_leave_a_sound_mlflow_store(tmp_path):
    (folder := tmp_path / "a b").mkdir()
    environment = {key: text for key, text in os.environ.items() if not key.startswith("MLFLOW_")}
    environment |= {"MLFLOW_EXPERIMENT_NAME": "new", "MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([sys.executable, "-c", JOBS], cwd=folder, env=environment, check=True)
    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        runs = "select e.name, status from runs join experiments e using (experiment_id)"
        assert store.execute(runs).fetchall() == [("new", "FINISHED")] * 3


@pytest.mark.parametrize("failing", ["__init__", "log_round", "log_test", "close"])
def test_a_tracker_that_fails_costs_one_warning(hrl, monkeypatch, capsys, failing):
    def fail(*_):
        raise ConnectionError("the server is away")

    methods = dict.fromkeys(("__init__", "log_round", "log_test", "close"), lambda *_: None)
    client = type("Client", (), methods | {"id": "1", failing: fail})
    monkeypatch.setitem(tracking._CLIENTS, "mlflow", client)
    assert hrl(f"train {TINY} tracker=mlflow")["episodes"] == 2
    assert capsys.readouterr().err.count("the server is away") == 1


@pytest.mark.parametrize(
    ("name", "message"), [("mlfow", "one of mlflow, wandb"), ("wandb", "wandb is not installed")]
)
def test_an_unknown_or_missing_tracker_is_refused(hrl, monkeypatch, capsys, name, message):
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert main(f"train {TINY} tracker={name} out=out".split()) == 1
    assert message in capsys.readouterr().err
