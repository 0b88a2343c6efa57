"""How often an ego that stops dead or crawls is hit, in learned and in replayed traffic.

python -m docs.benchmarks.stopping_egos TRAFFIC_RUN TRACK_FILE...
"""

import sys
from collections import Counter

import numpy as np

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


if __name__ == "__main__":
    run, *files = sys.argv[1:]
    for name, manner in _EGOS.items():
        for traffic in run, "reactive":
            rows = evaluate_driving(files, braking(*manner), traffic=traffic, max_ticks=_TICKS).rows
            causes = Counter(row["cause"] for row in rows if row["cause"])
            print(f"{name}, among {traffic}: {len(rows)} episodes, {dict(causes)}", flush=True)
