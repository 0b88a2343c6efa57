"""A feature and a safety rule as a user would write them, for `hrl bench` to time."""

import numpy as np

from hrl.driving import TrafficSnapshot
from hrl.protocols import Array


def crowd(snapshot: TrafficSnapshot) -> Array:
    ego, (others, present) = snapshot.ego[:, None], snapshot.others()
    distance = np.hypot(others["x"] - ego["x"], others["y"] - ego["y"])
    return (present & (distance < 15)).sum(axis=1)


def speed_limit(snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
    final_speed = snapshot.ego_speed[:, None] + accel * ticks * 0.1
    return (accel <= 0) | (final_speed <= 7)
