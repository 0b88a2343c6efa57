"""Takes each step of the guarantee's proof out of a copy of the code, and expects a collision.

python -m tests.check_proof

Each copy compiles its kernels anew, so this takes a few minutes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
ZONES, ROOM = "hrl/driving/safety/zones.py", "hrl/driving/safety/room.py"
RULE = "planners/driving/shields/guarantee.py"

# What each one overlooks, with the file, its text, and what takes the place of that.
MUTANTS = {
    "later parts of a zone": (ZONES, "table.rows[at + 1].entry)", "math.inf)"),
    "earlier parts of a zone": (ZONES, "max(row.exit, before.exit)", "row.exit"),
    "movement within a cell": (ZONES, "length + 2.0 * (along + margin)", "length + 2.0 * margin"),
    "that a commitment may be uncertain": (RULE, "slowest, True)", "slowest, False)"),
    "the tick in which the ego commits": (RULE, "bounds, commits))", "bounds, 0))"),
    "that the ego may brake": (ROOM, "speed, -MAX_ACCEL_MPS2)", "speed, 0.0)"),
    "the ticks before the stop": (ROOM, "if other_s < _exit", "if speed == 0 and other_s < _exit"),
}
SEARCH = """
from tests.planners.hostile import trial
print(next((250 * (seed + 1) for seed in range(40) if trial(seed, 250)["collisions"]), 0))
"""


def episodes_until_caught(file, old, new):
    """0 if it survives 10,000."""
    with tempfile.TemporaryDirectory() as folder:
        for package in "hrl", "planners", "tests/planners":
            shutil.copytree(PROJECT / package, Path(folder, package))
        text = Path(folder, file).read_text("utf-8")
        assert text.count(old) == 1, old
        Path(folder, file).write_text(text.replace(old, new), "utf-8")
        environment = os.environ | {"PYTHONPATH": folder}
        return int(
            subprocess.check_output([sys.executable, "-c", SEARCH], cwd=folder, env=environment)
        )


if __name__ == "__main__":
    survivors = 0
    for name, change in MUTANTS.items():
        episodes = episodes_until_caught(*change)
        print(
            f"overlooking {name}:", f"caught within {episodes} episodes" if episodes else "SURVIVES"
        )
        survivors += not episodes
    sys.exit(survivors > 0)
