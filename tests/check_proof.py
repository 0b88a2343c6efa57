"""Takes each step of a proof out of a copy of the code, and expects a fault.

python -m tests.check_proof guarantee
python -m tests.check_proof traffic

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
RECORDS, CLEARANCE = "hrl/driving/reserving/records.py", "hrl/driving/reserving/clearance.py"
ENTERING = "hrl/driving/reserving/stepping.py"
TRYING, COMMITTING, UNJAMMING = (
    f"planners/driving/steering/reserving/{name}.py"
    for name in ("trying", "committing", "unjamming")
)
TRAFFIC_MUTANTS = {
    "that a reservation must end in a stop": [
        (
            RECORDS,
            "    return speed == 0.0\n\n\n@kernel\ndef _points",
            "    return True\n\n\n@kernel\ndef _points",
        ),
        (
            RECORDS,
            "        if tick < course.ticks or driven",
            "        if tick >= course.ticks + 5:\n            break\n"
            "        if tick < course.ticks or driven",
        ),
    ],
    "that a vehicle stands there for ever": [
        (CLEARANCE, "last = max(a.start + a.ticks,", "last = min(a.start + a.ticks,"),
        (CLEARANCE, "b.start + b.ticks, frame)", "b.start + b.ticks)"),
    ],
    "the ticks before the stop": [
        (CLEARANCE, "    while frame <= last:", "    frame = last\n    while frame <= last:")
    ],
    "that the gap may close in skipped ticks": [
        (CLEARANCE, "= 1.0 / (a.step_m + b.step_m", "= 9.0 / (a.step_m + b.step_m")
    ],
    "how far a reservation reaches": [(CLEARANCE, " + a.swept[2] + b.swept[2]", "")],
    "that a retraced way is checked": [
        (COMMITTING, "stops and objection(ledger, ego, own) == FREE", "stops")
    ],
    "who is near": [(CLEARANCE, "other.swept[2] + other.way_points * WAY_STEP_M", "0.0")],
    "that a choice is checked again": [
        (TRYING, "    return objection(ledger, ego, own)", "    return FREE")
    ],
    "that the loser keeps its reservation": [
        (
            COMMITTING,
            "    _brake(roads, ledger, ego, own)",
            "    adopt(own.scratch.made[0], ledger.held[ego.holder])",
        )
    ],
    "that an emergency stop is checked": [(COMMITTING, "is_free or not held.is_kept", "True")],
    "that a way out of a wedge is checked": [(UNJAMMING, "if found == FREE or", "if True or")],
    "that a newcomer must reserve": [(ENTERING, "if found == FREE:", "if True:")],
    "that a vehicle drives as it has reserved": [
        (RECORDS, "held.path[row, CURVATURE]", "0.8 * held.path[row, CURVATURE]")
    ],
}
TRAFFIC_SEARCH = """
from tests.planners.hostile_traffic import synthetic, trial, trial_with_outsider
places, trips = synthetic(), 0
for seed in range(48):
    counts = trial(places[seed % 3], seed // 3 * 2)  # these heed their masks
    counts.update(trial_with_outsider(places[seed % 3], seed))
    trips += counts["trips"] + counts["beside_outsiders"]
    if counts["overlaps"]:
        print(f"caught within {trips} trips")
        break
"""


def search(script, edits):
    """How it was caught, or "" if it survives the search."""
    with tempfile.TemporaryDirectory() as folder:
        for package in "hrl", "planners", "tests/planners":
            shutil.copytree(PROJECT / package, Path(folder, package))
        for file, old, new in edits:
            text = Path(folder, file).read_text("utf-8")
            assert text.count(old) == 1, old
            Path(folder, file).write_text(text.replace(old, new), "utf-8")
        command, environment = [sys.executable, "-c", script], os.environ | {"PYTHONPATH": folder}
        return subprocess.check_output(command, cwd=folder, env=environment, text=True).strip()


if __name__ == "__main__":
    proofs = {"guarantee": (SEARCH, MUTANTS), "traffic": (TRAFFIC_SEARCH, TRAFFIC_MUTANTS)}
    (script, mutants), survivors = proofs[sys.argv[1]], 0
    for name, edits in mutants.items():
        caught = search(script, edits)
        print(f"overlooking {name}:", caught or "SURVIVES", flush=True)
        survivors += not caught
    sys.exit(survivors > 0)
