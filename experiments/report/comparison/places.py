"""`Place`: the data and the conditions in which a run was trained or tested."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from experiments.config.keys import is_under, leaves
from experiments.runs.files import StoredRun

OF_FILES = ("data.parked_egos", "data.whole_tracks", "data.lights")  # they change nothing synthetic
# The settings that make a test another test, and not a method another method.
CONDITIONS = (
    *("env._target_", "env.traffic", "env.max_ticks", "env.controlled_share"),
    *("env.kwargs", "env.sticky", "env.test_episodes", "data.synthetic", *OF_FILES),
)
SEEN = "(seen in training)"  # marks a test on data that the policy had learned from


class Place(NamedTuple):
    """The data or the env that a run was trained or tested on.

    Attributes:
        name: that of its folder, or of the env.
        details: pairs of a key and its value as text: the split's recordings and the `CONDITIONS`.
        digest: a hash of its files, or empty if there are none.
        is_seen: for a test, whether the policy had learned from some of it. That makes it another
            test, which is not compared with those of other policies on the same data.
    """

    name: str
    details: tuple[tuple[str, str], ...]
    digest: str
    is_seen: bool = False


def place_of(run: StoredRun, split: str) -> Place:
    """The place of a run's `test`, or of `train`, with its validation and its demonstrations."""
    data, env = run.config["data"], run.config["env"]
    paths = [paths] if isinstance(paths := data.get("path") or [], str) else paths
    name = env.get("id") or env.get("game") or "+".join(Path(one).name for one in paths)
    unused = ["data.synthetic"] * bool(name) + ["env.test_episodes"] * (split == "train")
    unused += OF_FILES * (not paths)
    details = {"recordings": data.get(split)} | {
        key: value
        for key, value in leaves({"env": env, "data": data})
        if is_under(key, CONDITIONS) and not is_under(key, unused)
    }
    parts = [split]
    if split == "train":
        parts += ["val", "demos"]
        details |= {
            "data.val": data.get("val"),
            "demos": Path(run.config.get("demos") or "none").name,
        }
    texts = ((key, as_text(value)) for key, value in sorted(details.items()))
    return Place(str(name or "synthetic"), tuple(texts), data_hash(run, parts))


def place_names(places: Sequence[Place]) -> dict[Place, str]:
    """A name for each distinct place. What sets it apart from a namesake follows its own."""
    distinct, names = list(dict.fromkeys(places)), {}
    for place in distinct:
        namesakes = [one for one in distinct if one.name == place.name]
        marks = [
            f"{key}={value.rpartition('.')[2] if key == 'env._target_' else value}"
            for key, value in place.details
            if any((key, value) not in one.details for one in namesakes)
        ]
        has_twin = any(
            one.details == place.details and one.digest != place.digest for one in namesakes
        )
        words = [place.name, *marks, *[place.digest] * has_twin, *[SEEN] * place.is_seen]
        names[place] = " ".join(words)
    return names


def data_hash(run: StoredRun, parts: Sequence[str] | None = None) -> str:
    """Hash a run's data files, or some parts'. A map counts only in steering: else it is drawn."""
    steers = str(run.config["env"].get("_target_")).endswith((".SteeringTask", ".TrafficTask"))
    digests = [
        (part, one["sha256"])
        for part, files in sorted(run.header["data"].items())
        for one in files
        if (parts is None or part in parts)
        and (steers or not Path(one["file"]).suffix.startswith(".osm"))
    ]
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:8] if digests else ""


def as_text(value: object) -> str:
    """A setting as it would be typed."""
    return (
        value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
    )
