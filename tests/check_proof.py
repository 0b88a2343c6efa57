"""Takes each step of the guarantee's proof out of a copy of the code, and expects a fault.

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
RULE, ORDER = "planners/driving/shields/guarantee.py", "hrl/driving/safety/order.py"

# What each one overlooks, with its edits: the file, its text, and what takes the place of that.
MUTANTS = {
    "that a path may come back": [
        (ZONES, "if count < full:", "if False:"),
        (ROOM, "rows[zone.first_row + at].own_exit", "rows[zone.first_row + at].exit"),
        (ROOM, "row.entry + row.own_exit", "row.entry + row.exit"),
    ],
    "in which of a pair's zones a duty is owed": [
        (ORDER, "return record.end_cell == end and record.last_exit == last_exit", "return True"),
        (ORDER, "|= not _was_verified(", "|= len(records) == 1 and not _was_verified("),
    ],
    "later parts of a zone": [(ZONES, "rows[at + 1].entry)", "math.inf)")],
    "earlier parts of a zone": [(ROOM, "at -= 1", "break")],
    "movement within a cell": [(ZONES, "length + 2.0 * (along + margin)", "length + 2.0 * margin")],
    "that a commitment may be uncertain": [(RULE, "slowest, True)", "slowest, False)")],
    "the tick in which the ego commits": [(RULE, "bounds, commits))", "bounds, 0))")],
    "that the ego may brake": [(ROOM, "speed, -MAX_ACCEL_MPS2)", "speed, 0.0)")],
    "the ticks before the stop": [
        (ROOM, "if other_s < _exit", "if speed == 0 and other_s < _exit")
    ],
}
SEARCH = """
from tests.planners.hostile import FAULTS, trial
for seed in range(1, 101):
    counts = trial(seed, 100)
    if found := {name: counts[name] for name in FAULTS if counts[name]}:
        print(f"caught within {100 * seed} episodes by {found}")
        break
"""


def search(edits):
    """How it was caught, or "" if it survives 10,000 episodes."""
    with tempfile.TemporaryDirectory() as folder:
        for package in "hrl", "planners", "tests/planners":
            shutil.copytree(PROJECT / package, Path(folder, package))
        for file, old, new in edits:
            text = Path(folder, file).read_text("utf-8")
            assert text.count(old) == 1, old
            Path(folder, file).write_text(text.replace(old, new), "utf-8")
        command, environment = [sys.executable, "-c", SEARCH], os.environ | {"PYTHONPATH": folder}
        return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


if __name__ == "__main__":
    survivors = 0
    for name, edits in MUTANTS.items():
        caught = search(edits)
        print(f"overlooking {name}:", caught or "SURVIVES", flush=True)
        survivors += not caught
    sys.exit(survivors > 0)
