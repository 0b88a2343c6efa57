import json
import shlex
import sys

import pytest

from experiments.cli import main


@pytest.fixture
def hrl(tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives the metrics that it wrote."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line, out="out"):
        assert main([*shlex.split(line), f"out={out}"]) == 0
        metrics = tmp_path / out / "metrics.json"
        return json.loads(metrics.read_text()) if metrics.exists() else None

    return run


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke") / "run"
    line = "train experiment=smoke planner.shield.tail_ticks=12 deterministic=true"
    assert main([*line.split(), f"out={out}"]) == 0
    return out
