"""`to_arrays` and `from_arrays`: a recording with its map as plain arrays, which need no pickle."""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from hrl.driving.recordings.recording import Recording
from hrl.driving.roads.road_map import LaneletRules, Light, RoadMap
from hrl.driving.roads.signals import Signals
from hrl.protocols import Array

_PARTS = ("road_map", "signals")


def to_arrays(recording: Recording) -> dict[str, Array]:
    """Each array under its part's name and its own, and all else as JSON under `rest`."""
    found: dict[str, Any] = {}
    for part, owner in [("recording", recording), *((n, getattr(recording, n)) for n in _PARTS)]:
        own = () if owner is None else (one.name for one in fields(owner))
        found |= {f"{part}.{name}": getattr(owner, name) for name in own if name not in _PARTS}
    arrays = {key: value for key, value in found.items() if isinstance(value, np.ndarray)}
    rest = {key: value for key, value in found.items() if key not in arrays}
    return arrays | {"rest": np.array(json.dumps(rest, default=np.generic.item).encode())}


def from_arrays(arrays: Mapping[str, Array]) -> Recording:
    """The recording of `to_arrays`. Its tracks are checked as `Recording.from_rows` checks them."""
    parts: dict[str, dict[str, Any]] = {}
    for key, value in (dict(arrays) | _fixed(json.loads(arrays["rest"].item()))).items():
        part, _, name = key.partition(".")
        parts.setdefault(part, {})[name] = value
    recording = Recording(**parts["recording"])
    track = np.arange(len(recording)).repeat(np.diff(recording.offsets))
    rows = {name: getattr(recording, name) for name in ("x", "y", "heading", "speed")}
    rows |= {name: getattr(recording, name)[track] for name in ("length", "width")}
    frames = np.arange(len(track)) + (recording.first_frame - recording.offsets[:-1])[track]
    Recording.from_rows(0, rows | {"track_id": recording.track_ids[track], "frame": frames})
    if lines := parts.get("road_map"):
        lines["rules"] = tuple(LaneletRules(*one) for one in lines["rules"])
        lines["lights"] = tuple(Light(*one) for one in lines["lights"])
        recording = replace(recording, road_map=RoadMap(**lines))
    return replace(recording, signals=Signals(**own) if (own := parts.get("signals")) else None)


def _fixed(value: Any) -> Any:
    """JSON's lists as tuples."""
    if isinstance(value, dict):
        return {key: _fixed(one) for key, one in value.items()}
    return tuple(map(_fixed, value)) if isinstance(value, list) else value
