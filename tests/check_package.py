"""Installs the committed project from a wheel and from a git URL, and runs each.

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
PACKAGES = ("hrl", "planners", "discriminators", "experiments")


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
    if kind == "wheel":
        subprocess.run([hrl, "train", "experiment=smoke"], cwd=empty, check=True)
        (metrics,) = empty.glob("runs/*/metrics.json")
        assert json.loads(metrics.read_text())["episodes"] > 0
    subprocess.run([hrl, "inspect", "--cfg", "job"], cwd=empty, check=True, capture_output=True)
    for package in PACKAGES:
        assert (site / package / "py.typed").is_file()
        for source in (PROJECT / package).rglob("__init__.py"):
            assert (site / source.relative_to(PROJECT)).is_file(), f"{source} is not installed"
    assert (site / "hrl/conf/experiment/smoke.yaml").is_file()
    assert not (site / "conf").exists()
    print(f"installed from a {kind}, hrl is whole and runs")


if __name__ == "__main__":
    for kind in ("wheel", "git URL"):
        with tempfile.TemporaryDirectory() as folder:
            check(kind, Path(folder))
