"""Installs the committed project from its git URL, for which pip builds the wheel, and runs it.

`make test-package` runs it. The dependencies come from the running environment, so that torch
is not installed twice more; this project's editable install there is out of reach. Before a
release, `python -m tests.check_package --every-experiment` also trains each at a tiny size.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from tests.make_stored_runs import TINY, command
from tests.read_only import read_only, run_with_home

PROJECT = Path(__file__).resolve().parents[1]
PACKAGES = ("hrl", "planners", "discriminators", "experiments")


def install(scratch):
    """Gives the new environment's `site-packages`."""
    venv.create(scratch / "venv", symlinks=True)
    pip = [sys.executable, "-m", "pip", "-q", "--python", scratch / "venv/bin/python"]
    source = f"git+{PROJECT.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", source], check=True)
    (site,) = (scratch / "venv").glob("lib/*/site-packages")
    return site


def check_files(site):
    """The install holds every committed file of the packages and of `conf`, and no other."""
    listing = ["git", "ls-tree", "-rz", "--name-only", "HEAD", "conf", *PACKAGES]
    names = subprocess.check_output(listing, cwd=PROJECT, text=True).split("\0")[:-1]
    committed = {f"hrl/{name}" if name.startswith("conf/") else name for name in names}
    files = [file.relative_to(site) for file in site.rglob("*") if file.is_file()]
    installed = {file.as_posix() for file in files if not file.parts[0].endswith(".dist-info")}
    assert installed == committed, (
        f"missing: {committed - installed}, extra: {installed - committed}"
    )
    assert {f"{package}/py.typed" for package in PACKAGES} <= installed


def check(scratch):
    site = install(scratch)
    check_files(site)
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    hrl, home, work = scratch / "venv/bin/hrl", scratch / "home", scratch / "work"
    home.mkdir()
    work.mkdir()
    with read_only(scratch / "venv"), read_only(home):
        run_with_home([hrl, "inspect", "--cfg", "job"], home, work)
        # Not driving, which would spend a minute on compiling.
        done = run_with_home([hrl, *command("mountain_car").split(), "report=true"], home, work)
        assert "set NUMBA_CACHE_DIR" in done.stderr, "Numba has found a folder to write to"
        (metrics,) = work.glob("runs/*/metrics.json")
        assert json.loads(metrics.read_text())["episodes"] > 0
        for name in TINY if "--every-experiment" in sys.argv else ():
            cache = {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
            run_with_home([hrl, *command(name).split(), f"out={name}"], home, work, **cache)
            assert json.loads((work / name / "metrics.json").read_text())["episodes"] > 0
    print("the installed hrl is whole and runs read-only")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
