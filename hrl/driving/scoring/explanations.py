"""Explaining each collision of an evaluation by an assumption of the planner's guarantee."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.safety.assumptions import Guarantee, GuaranteedPlanner
from hrl.driving.safety.monitor import Monitor
from hrl.driving.scoring.playing import replay_egos
from hrl.protocols import Array, Planner
from hrl.rollouts import Episode

UNEXPLAINED = "unexplained"

Ticks = Iterable[tuple[TrafficSnapshot, Array]]  # each tick's snapshot, and whose rows it has


def guarantee_of(planner: Planner | None) -> Guarantee | None:
    """The guarantee of a planner that keeps one."""
    guarantee = planner.guarantee if isinstance(planner, GuaranteedPlanner) else None
    return guarantee if isinstance(guarantee, Guarantee) else None


def replay(
    recordings: Sequence[Recording],
    egos: Sequence[int],
    episodes: Sequence[Episode],
    batch: type[DrivingBatch] = DrivingBatch,
    **env_settings: Any,
) -> Iterator[tuple[TrafficSnapshot, Array]]:
    """Drive the episodes of `egos` again, side by side, and yield their `Ticks` from the start."""
    env = batch(recordings, len(egos), **env_settings)
    return ((env.snapshot(rows), rows) for rows in replay_egos(env, egos, episodes))


def explain_collisions(
    guarantee: Guarantee, rows: Sequence[dict[str, Any]], ticks_of: Callable[[int], Ticks]
) -> None:
    """Add the monitor's columns to the `rows` of `episodes.csv`.

    `ticks_of` replays one episode, given its number.
    """
    for number, row in enumerate(rows):
        row |= dict.fromkeys(("broken_assumption", "broken_by", "broken_at_tick"))
        if row["outcome"] == "collision":
            monitor = Monitor(guarantee, 1)
            for snapshot, only_row in ticks_of(number):
                monitor.watch(snapshot, only_row)
            assumption, row["broken_at_tick"] = monitor.explain(0, row["other_track_id"])
            row["broken_assumption"] = assumption or UNEXPLAINED
            row["broken_by"] = row["other_track_id"] if assumption else None


def unexplained_rate(rows: Sequence[dict[str, Any]]) -> dict[str, float | None]:
    """The monitor's metric, from the columns of `explain_collisions`."""
    unexplained = [row["broken_assumption"] == UNEXPLAINED for row in rows]
    return {"unexplained_collision_rate": float(np.mean(unexplained))}
