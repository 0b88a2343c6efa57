"""`traffic_data` and `scenery_data`: a driving episode as the JSON that the player draws."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.rendering import LIGHT_COLOURS, Box, Scenery
from hrl.protocols import Array, Planner
from hrl.transitions import Decisions
from planners import VelocityPlanner


def traffic_data(
    snapshots: Iterable[TrafficSnapshot],
    recording: Recording,
    track: int,
    decisions: Decisions,
    ticks: int,
    explain: Callable[[TrafficSnapshot, Array], dict[str, Any]],
) -> dict[str, Any]:
    """The `states`, `traffic` and `explained` that `DomainReport.player_episode` describes.

    Args:
        snapshots: the episode's, one for each tick and one for its end.
        recording: the recording in which the episode took place.
        track: the index in that recording of the human whom the ego replaced.
        decisions: the episode's decisions.
        ticks: how many ticks to show.
        explain: gives what there is to show of a decision, from its snapshot and its mask.
    """
    vehicles, explained, speeds = dict[int, dict[str, Any]](), [], []
    masks = dict(zip(decisions.first_tick.tolist(), decisions.mask, strict=True))
    for tick, snapshot in enumerate(islice(snapshots, ticks + 1)):
        speeds.append(float(snapshot.ego_speed[0]))
        for one in snapshot.vehicles[0, : snapshot.counts[0]]:
            _add_pose(vehicles, int(one["track_id"]), Box.of(one), tick)
        if tick in masks and tick < ticks:
            explained.append(explain(snapshot, masks[tick]))

    ego_id, recorded = int(recording.track_ids[track]), recording.driven(track)
    humans: dict[int, Any] = {}
    for tick in range(recorded.stop - recorded.start):
        _add_pose(humans, ego_id, Box.recorded(recording, track, tick), tick)
    human_texts = [f"the human at {speed:.1f} m/s" for speed in recording.speed[recorded]]
    human_texts += ["the human has left"] * (len(speeds) - len(human_texts))
    states = [f"{t * TICK_S:.1f} s: {v:.1f} m/s, {human_texts[t]}" for t, v in enumerate(speeds)]
    location, human = recording.location, humans[ego_id]
    traffic = {"scenery": location, "vehicles": list(vehicles.values()), "human": human}
    return {"states": states, "traffic": traffic, "explained": explained}


def lights_data(recording: Recording, first_frame: int, ticks: int) -> list[dict[str, Any]]:
    """Each traffic light's `line`, and its `changes`: pairs of a tick and a colour, or None."""
    if recording.signals is None or (road := recording.road_map) is None:
        return []
    lights = []
    for number, light in enumerate(road.lights):
        states = recording.signals.at(first_frame + np.arange(ticks + 1), number).astype(int)
        changed = np.flatnonzero(np.diff(states, prepend=-1)).tolist()
        changes = [(tick, LIGHT_COLOURS[states[tick]]) for tick in changed]
        lights.append({"line": np.round(road.line(light.line), 2).tolist(), "changes": changes})
    return lights


def scenery_data(scenery: Scenery) -> dict[str, list[Any]]:
    """The scenery's shapes as lists, rounded to centimetres."""
    return {
        name: [np.round(shape, 2).tolist() for shape in shapes]
        for name, shapes in scenery._asdict().items()
    }


def conflicts_of(planner: Planner | None, snapshot: Any, mask: Array) -> list[Any]:
    """For each masked option, the `vehicle` that rules it out, if any, and `why` it is masked."""
    if not isinstance(planner, VelocityPlanner):
        return []

    def reasons(option: int) -> dict[str, Any]:
        conflict = planner.explain(snapshot, option)
        hit = [f"vehicle {conflict.track_id} in {conflict.seconds:g} s"] if conflict else []
        why = ", ".join(hit + planner.broken_rules(snapshot, option))
        return {"vehicle": conflict and conflict.track_id, "why": why}

    targets = planner.accelerations(snapshot.ego_speed).shape[1]
    return [None if mask[option] else reasons(option) for option in range(targets)]


def _add_pose(vehicles: dict[int, Any], track_id: int, box: Any, tick: int) -> None:
    """Append a pose (x, y, heading) to a vehicle's entry, which is made on its first tick."""
    *pose, length, width = (round(value, 2) for value in box)
    new_entry = {"id": track_id, "length": length, "width": width, "first": tick, "poses": []}
    vehicles.setdefault(track_id, new_entry)["poses"].append(pose)
