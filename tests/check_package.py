"""Installs the committed project from a wheel and from a git URL, and trains with each.

`make test-package` runs it. The dependencies come from the running environment, so that torch
is not installed twice more; this project's editable install there is out of reach.
"""

import json
import subprocess
import sysconfig
import tempfile
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]


def check(kind, scratch):
    venv.create(scratch / "venv", with_pip=True)
    python, hrl = scratch / "venv/bin/python", scratch / "venv/bin/hrl"
    (site,) = (scratch / "venv").glob("lib/*/site-packages")
    pip, source = [python, "-m", "pip", "-q"], f"git+{PROJECT.as_uri()}"
    if kind == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, source], check=True)
        (source,) = scratch.glob("hrl-*.whl")
    subprocess.run([*pip, "install", "--no-deps", source], check=True)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    empty = scratch / "empty"
    empty.mkdir()
    subprocess.run([hrl, "train", "experiment=smoke"], cwd=empty, check=True)
    (metrics,) = empty.glob("runs/*/metrics.json")
    assert json.loads(metrics.read_text())["episodes"] > 0
    assert (site / "hrl/conf/experiment/smoke.yaml").is_file()
    assert not (site / "conf").exists()
    print(f"installed from a {kind}, `hrl train experiment=smoke` runs")


if __name__ == "__main__":
    for kind in ("wheel", "git URL"):
        with tempfile.TemporaryDirectory() as folder:
            check(kind, Path(folder))
