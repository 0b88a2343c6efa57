"""The migration of checkpoints from version 4 to 5, in which the driving envs got one simulator.

Version 4 has an array for each figure of a scene, and the env holds what concerns its rows. Version
5 has records for the scenes and the agents, which are repeated here as they were then. Its
vehicles and plans have the fields that ramps and lights need.
"""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from hrl.protocols import Array
from hrl.runtime.state import capture, revive

_REPLAYED, _ABSENT, _WAITING, _DRIVING, _ENDED = range(5)
_NEVER = 2**62
_OF_SCENE = ("frame", "end_frame", "first_track", "next_due", "last_entry", "unfinished")
_SCENE = np.dtype([(name, "i8") for name in _OF_SCENE])
_AGENT = np.dtype(
    [(name, "i8") for name in ("status", "slot", "due", "waited", "ticks", "hit", "hit_ticks")]
    + [(name, "f8") for name in ("accel", "curvature")]
    + [(name, "?") for name in ("steers", "hit_follows", "overlapped")],
    align=True,
)
_OF_STEERING = ("routes", "sensed", "forecasts")
_OF_SHARED_ROWS = ("slots", "entered", "waits", "first_of_scene")
_VEHICLE = np.dtype(
    [(name, "f8") for name in ("x", "y", "cos", "sin", "s", "speed", "accel", "length", "width")]
    + [(name, "f8") for name in ("path_length", "jerk", "curvature")]
    + [("path_start", "i8"), ("path_points", "i8"), ("track_id", "i8"), ("track", "i4")]
    + [(name, "?") for name in ("controlled", "taken_over", "leaving", "obstacle")]
    + [("light_m", "f4"), ("light", "u1")],
    align=True,
)
_ROUTE = np.dtype(
    [("goal_x", "f8"), ("goal_y", "f8"), ("lane", "i8")]
    + [(name, "f8") for name in ("s", "offset", "cos", "sin", "goal_s", "goal_offset")]
    + [(name, "f8") for name in ("driven_m", "remaining_m", "due_m", "until_s")]
    + [("changes", "i8"), ("may_change", "u1", 2)],
    align=True,
)
_PLAN = [("accel", "f8"), ("ticks", "i8"), ("jerk", "f8")]
_TRACKING = [("aim", "i8"), ("offset", "f8"), ("response", "f8"), ("lag", "f8")]
_PLANS: dict[tuple[str, ...], list[Any]] = {  # by the fields of version 4
    ("accel", "ticks"): _PLAN,
    ("option", "accel", "ticks"): [("option", "i8"), *_PLAN],
    ("accel", "ticks", "lane", "tracking"): [*_PLAN, ("lane", "i8"), ("tracking", _TRACKING)],
}


def with_ramps(node: Any) -> Any:
    """A copy of a checkpoint, or of a part of one, whose vehicles and plans have the new fields."""
    if type(node) in (list, tuple):
        return type(node)(map(with_ramps, node))
    if not isinstance(node, dict):
        return node
    if node.get("__kind__") != "array" or not isinstance(node["dtype"], list):
        return {key: with_ramps(part) for key, part in node.items()}
    names = (old := revive(node)).dtype.names
    if "path_start" in names:
        return capture(require_fields(old, _VEHICLE))
    if "goal_offset" in names:
        routes = require_fields(old, _ROUTE)
        routes["until_s"] = np.inf
        return capture(routes)
    if names in _PLANS:
        plans = require_fields(old, np.dtype(_PLANS[names]))
        plans["jerk"] = np.inf
        return capture(plans)
    return node


def with_one_simulator(node: Any) -> Any:
    """A copy of a checkpoint, or of a part of one, in which every driving env is migrated."""
    if type(node) in (list, tuple):
        return type(node)(map(with_one_simulator, node))
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("simulator"), dict) and "end_frames" in node["simulator"]:
        return _migrated_env(node)
    return {key: with_one_simulator(part) for key, part in node.items()}


def _migrated_env(env: dict[str, Any]) -> dict[str, Any]:
    old = {name: revive(part) for name, part in env["simulator"].items()}
    scenes = np.zeros(len(old["counts"]), _SCENE)
    scenes["frame"], scenes["end_frame"] = old["frames"], old["end_frames"]
    scenes["next_due"] = scenes["last_entry"] = _NEVER
    is_shared = "due_frames" in old
    agents = (_shared_agents if is_shared else _single_egos)(env, old, scenes)
    agents["hit"], agents["steers"] = -1, "routes" in env
    simulator = {name: env["simulator"][name] for name in ("__kind__", "vehicles", "counts")}
    moved = (*_OF_STEERING, *(_OF_SHARED_ROWS if is_shared else ["running"]))
    return {key: part for key, part in env.items() if key not in moved} | {
        "simulator": simulator | capture({"scenes": scenes, "agents": agents.ravel()}),
        "control": {"__kind__": "object"} | {key: env[key] for key in _OF_STEERING if key in env},
    }


def _single_egos(env: dict[str, Any], old: dict[str, Array], scenes: Array) -> Array:
    """Each scene's ego was in slot 0."""
    scenes["first_track"], scenes["unfinished"] = old["vehicles"]["track"][:, 0], 1
    agents = np.zeros(len(scenes), _AGENT)
    agents["status"] = np.where(revive(env["running"]), _DRIVING, _ENDED)
    agents["ticks"], agents["due"] = old["ticks"], old["frames"] - old["ticks"]
    return agents


def _shared_agents(env: dict[str, Any], old: dict[str, Array], scenes: Array) -> Array:
    """A scene had a row for each slot, and tables with a column for every track."""
    vehicles = old["vehicles"]
    scenes["first_track"], scenes["unfinished"] = revive(env["first_of_scene"]), old["unfinished"]
    agents = np.zeros(vehicles.shape, _AGENT)
    agents["status"], agents["slot"] = _ABSENT, revive(env["slots"]).reshape(vehicles.shape)
    for number, (scene, own) in enumerate(zip(scenes, agents, strict=True)):
        tracks = slice(scene["first_track"], scene["first_track"] + len(own))
        replayed, due, entry = (
            old[name][number, tracks] for name in ("replayed", "due_frames", "entry_frames")
        )
        own, is_waiting, has_entered = own[: len(due)], (due >= 0) & (entry < 0), entry >= 0
        own["status"] = np.select(
            [replayed, is_waiting, has_entered], [_REPLAYED, _WAITING, _ENDED], _ABSENT
        )
        present = vehicles[number, : old["counts"][number]]
        driving = present["track"][present["controlled"] & ~present["leaving"]]
        own["status"][driving - scene["first_track"]] = _DRIVING
        own["due"], own["waited"] = due, has_entered * (entry - due)
        own["ticks"] = has_entered * (scene["frame"] - entry)
        scene["next_due"] = due[is_waiting].min(initial=_NEVER)
    return agents
