"""How often an ego that stops dead or crawls is hit, in learned and in replayed traffic.

python -m docs.benchmarks.stopping_egos TRAFFIC_RUN TRACK_FILE...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from hrl.driving import evaluate_driving
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S
from hrl.protocols import Array, Policy, Situation

_TICKS = 300
# The metres for which each keeps its speed, and the m/s to which it then brakes fully.
_EGOS = {"stops at once": (0, 0), "stops after 15 m": (15, 0), "stops after 35 m": (35, 0)}
_EGOS |= {"crawls": (0, 1)}


def braking(after_m: float, speed: float) -> Policy:
    """An ego that looks at nobody."""

    def drive(seen: Situation) -> Array:
        ego = seen.snapshot.ego
        accel = np.clip((speed - ego["speed"]) / TICK_S, -MAX_ACCEL_MPS2, 1.0)
        return np.where(ego["s"] >= after_m, accel, 0.0)[:, None]

    return drive


def count(files: list[str], policy: Policy, traffic: str) -> dict[str, int]:
    """An ego was *hit* unless it was the faster of the two, and so ran into the other."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trajectories.parquet")
        test = evaluate_driving(files, policy, traffic=traffic, max_ticks=_TICKS, trajectories=file)
        speeds = pd.read_parquet(file).groupby(["episode", "track_id"]).speed.last()
    hits = [
        speeds[number, row["track_id"]] <= speeds[number, row["other_track_id"]]
        for number, row in enumerate(test.rows)
        if row["outcome"] == "collision"
    ]
    return {"episodes": len(test.rows), "collided": len(hits), "hit": int(sum(hits))}


if __name__ == "__main__":
    run, *files = sys.argv[1:]
    for name, manner in _EGOS.items():
        for traffic in run, "reactive":
            print(f"{name}, among {traffic}:", count(files, braking(*manner), traffic), flush=True)
