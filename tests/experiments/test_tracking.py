"""Trackers, offline and against local stores. tests/test_docs.py reads MLflow's store back."""

from pathlib import Path

import pytest

from experiments import tracking
from experiments.cli import main
from tests.experiments.test_search import TINY


def test_wandb_gets_config_curves_figures_and_report(hrl, monkeypatch, tmp_path, capsys):
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    hrl(f"train {TINY} report=true tracker=wandb name=offline-try")
    pytest.importorskip("wandb").teardown()
    assert "has failed" not in capsys.readouterr().err
    (log,) = Path("wandb").glob("offline-run-*/*.wandb")
    for text in ("offline-try", "demo_episodes", "val/return_mean", "test/normalized_score"):
        assert text.encode() in log.read_bytes()
    (page,) = log.parent.glob("files/media/html/*.html")
    assert page.read_text("utf-8") == Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("failing", ["__init__", "log_round", "log_test", "close"])
def test_a_tracker_that_fails_costs_one_warning(hrl, monkeypatch, capsys, failing):
    def fail(*_):
        raise ConnectionError("the server is away")

    methods = dict.fromkeys(("__init__", "log_round", "log_test", "close"), lambda *_: None)
    client = type("Client", (), methods | {"id": "1", failing: fail})
    monkeypatch.setitem(tracking._CLIENTS, "mlflow", client)
    assert hrl(f"train {TINY} tracker=mlflow")["episodes"] == 2
    assert capsys.readouterr().err.count("the server is away") == 1


def test_an_unknown_tracker_is_refused(hrl, capsys):
    assert main(f"train {TINY} tracker=mlfow out=out".split()) == 1
    assert "one of mlflow, wandb" in capsys.readouterr().err
