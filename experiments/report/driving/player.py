"""A driving episode, from its snapshots, as the data that the player draws."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.rendering import Box, Scenery
from hrl.protocols import Array, Planner
from hrl.transitions import Decisions
from planners import VelocityPlanner


def replay(
    snapshots: Iterable[TrafficSnapshot],
    recording: Recording,
    track: int,
    decisions: Decisions,
    ticks: int,
    planner: Planner | None,
) -> dict[str, Any]:
    vehicles, conflicts, speeds = dict[int, dict[str, Any]](), [], []
    masks = dict(zip(decisions.first_tick.tolist(), decisions.mask, strict=True))
    for tick, snapshot in enumerate(islice(snapshots, ticks + 1)):
        speeds.append(float(snapshot.ego_speed[0]))
        for one in snapshot.vehicles[0, : snapshot.counts[0]]:
            _note(vehicles, int(one["track_id"]), Box.of(one), tick)
        if tick in masks and tick < ticks:
            conflicts.append(_conflicts(planner, snapshot, masks[tick]))

    ego_id, humans, recorded = (
        int(recording.track_ids[track]),
        dict[int, Any](),
        recording.rows(track),
    )
    for tick in range(recorded.stop - recorded.start):
        _note(humans, ego_id, Box.recorded(recording, track, tick), tick)
    theirs = [f"the human at {speed:.1f} m/s" for speed in recording.speed[recorded]]
    theirs += ["the human has left"] * (len(speeds) - len(theirs))
    states = [f"{t * TICK_S:.1f} s: {v:.1f} m/s, {theirs[t]}" for t, v in enumerate(speeds)]
    drawn = {
        "scenery": recording.location,
        "vehicles": list(vehicles.values()),
        "human": humans[ego_id],
    }
    return {"states": states, "traffic": drawn, "conflicts": conflicts}


def plain(scenery: Scenery) -> dict[str, list[Any]]:
    return {
        name: [np.round(shape, 2).tolist() for shape in shapes]
        for name, shapes in scenery._asdict().items()
    }


def _conflicts(planner: Planner | None, snapshot: Any, mask: Array) -> list[Any]:
    """For each option, the vehicle that rules it out and in how many seconds, or None."""
    if not isinstance(planner, VelocityPlanner):
        return []
    targets = planner.accelerations(snapshot.ego_speed).shape[1]
    found = (
        None if mask[option] else planner.explain(snapshot, option) for option in range(targets)
    )
    return [conflict and conflict[:2] for conflict in found]


def _note(vehicles: dict[int, Any], track_id: int, box: Any, tick: int) -> None:
    *pose, length, width = (round(value, 2) for value in box)
    entered = {"id": track_id, "length": length, "width": width, "first": tick, "poses": []}
    vehicles.setdefault(track_id, entered)["poses"].append(pose)
