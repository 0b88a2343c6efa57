"""`traffic_scene` and `drawing_data`: a driving episode as the JSON that the player draws."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from experiments.report.driving.guarantee import breach_of
from experiments.report.driving.plans import explain, reservations
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot
from hrl.driving.navigation.controller import AIMS
from hrl.driving.recordings import Recording
from hrl.driving.rendering import COLOURS, LIGHT_COLOURS, TRAIL_WIDTH_M, Box, Scenery
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.protocols import Planner
from hrl.rollouts import Episode
from planners import LanePlanner

LEGEND = (
    "The ego is blue, and the orange outline is the human whom it replaces. A red vehicle "
    "causes an option to be masked, has broken an assumption, or is the one that was hit."
)
STEERING_LEGEND = (
    f"{LEGEND.replace(' has broken an assumption,', '')} "
    "The dashed line is the route's lane, and the ring the goal. Each "
    "curve from the ego is where a lateral aim would lead: blue for the chosen one, green for "
    "one that is open, and red for one that is masked at every speed."
)
TRAFFIC_LEGEND = (
    "The policy drives every vehicle that moves, and the table is about the blue one. The "
    "orange outline is its human. The green boxes are a reservation, half a second apart, and "
    "end where the vehicle would stand. Click on any vehicle to see its own. A red vehicle "
    "causes an option to be masked."
)


def traffic_scene(
    episode: Episode,
    snapshots: Iterable[TrafficSnapshot],
    planner: Planner | None,
    row: Mapping[str, Any],
    ticks: int,
) -> dict[str, Any]:
    """With all but `ticks` given, the `Scene` of a driving episode.

    Args:
        episode: its info has the `human` whom the ego replaced.
        snapshots: the episode's, one for each tick and one for its end, with the ego in slot 0.
        planner: the one whose options were chosen.
        row: the episode's columns of `episodes.csv`, as far as it has any.
        ticks: how many ticks to show.
    """
    (recording, track), decisions = episode.info["human"], episode.decisions
    vehicles, explained = dict[int, dict[str, Any]](), list[dict[str, Any]]()
    masks = dict(zip(decisions.first_tick.tolist(), decisions.mask, strict=True))
    speeds, first_frame = [], 0
    for tick, snapshot in enumerate(islice(snapshots, ticks + 1)):
        speeds.append(float(snapshot.ego_speed[0]))
        first_frame = first_frame if tick else int(snapshot.frame[0])
        present = snapshot.vehicles[0, : snapshot.counts[0]]
        headings = np.arctan2(present["sin"], present["cos"])
        boxes = np.c_[present["x"], present["y"], headings, present["length"], present["width"]]
        for track_id, box in zip(
            present["track_id"].tolist(), boxes.round(2).tolist(), strict=True
        ):
            _add_pose(vehicles, track_id, box, tick)
        if isinstance(snapshot, ReservedSnapshot) and tick and (tick in masks or tick == ticks):
            explained[-1]["reserved"] = reservations(snapshot)
        if tick in masks and tick < ticks:
            explained.append(explain(planner, snapshot, masks[tick]))

    ego_id, rows = int(recording.track_ids[track]), recording.driven(track)
    poses = np.c_[recording.x[rows], recording.y[rows], recording.heading[rows]].round(2).tolist()
    human = vehicles[ego_id] | {"poses": poses}
    human_texts = [f"the human at {speed:.1f} m/s" for speed in recording.speed[rows]]
    human_texts += ["the human has left"] * (len(speeds) - len(human_texts))
    states = [f"{t * TICK_S:.1f} s: {v:.1f} m/s, {human_texts[t]}" for t, v in enumerate(speeds)]
    traffic = {"scenery": recording, "vehicles": list(vehicles.values()), "human": human}
    traffic["hit"] = episode.info.get("other_track_id")
    traffic["lights"] = _lights(recording, first_frame, ticks)
    more = {"breach": breach_of(row), "aims": AIMS if isinstance(planner, LanePlanner) else None}
    return {"states": states, "traffic": traffic, "explained": explained} | more


def drawing_data(views: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What the views share. Each one's `scenery` becomes its place in the `sceneries` of this."""
    recordings: dict[tuple[str, int | None], list[Recording]] = {}
    for traffic in (view["traffic"] for view in views if "traffic" in view):
        one = traffic["scenery"]
        key = one.location, None if one.road_map and not one.is_scenario else one.number
        recordings.setdefault(key, []).append(one)
        traffic["scenery"] = list(recordings).index(key)
    sceneries = [Scenery.of(max(own, key=len))._asdict() for own in recordings.values()]
    return {
        "sceneries": [
            {
                name: [np.round(shape, 2).tolist() for shape in shapes]
                for name, shapes in one.items()
            }
            for one in sceneries
        ],
        "outline": Box(0, 0, 0, 1, 1).corners().tolist(),
        "trailWidth": TRAIL_WIDTH_M,
        "colours": COLOURS,
    }


def _lights(recording: Recording, first_frame: int, ticks: int) -> list[dict[str, Any]]:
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


def _add_pose(vehicles: dict[int, Any], track_id: int, box: list[float], tick: int) -> None:
    """Append a pose (x, y, heading) to a vehicle's entry, which is made on its first tick."""
    *pose, length, width = box
    new_entry = {"id": track_id, "length": length, "width": width, "first": tick, "poses": []}
    vehicles.setdefault(track_id, new_entry)["poses"].append(pose)
