"""Finding runs, and grouping them by what differs in their settings and their data."""

import copy
import glob
import hashlib
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.keys import ABSENT, INCIDENTAL, put
from experiments.runs.files import StoredRun, read_run
from experiments.runs.trust import OWN_TARGETS
from hrl.errors import InputError

_RUN_FILES = ("run.json", "config.yaml", "metrics.json", "checkpoints")
_IGNORED = (*INCIDENTAL, "seed", "data.map", "data.by_site")  # the splits show what by_site does
_KNOWN_BY_CONTENT = ("data.path", "data.columns", "demos")
_TRAINING_DATA = ("data.path", "data.train", "data.val")


class Finished(NamedTuple):
    """A run or an evaluation that has its metrics.

    Attributes:
        folder: where it lies.
        settings: as text, by dotted key. Those under `run.` are of the run that it evaluated.
        data: a hash of its data files, and under `run.` of that run's. Empty if there are none.
        seed: that of the run that it evaluated, or else its own.
        metrics: the content of `metrics.json`.
    """

    folder: Path
    settings: dict[str, str]
    data: dict[str, str]
    seed: int | None
    metrics: dict[str, float | None]


def find_runs(patterns: Sequence[str]) -> tuple[list[Finished], dict[Path, str]]:
    """Return the finished runs in and below the matches, and why each other run is left out."""
    folders: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        # Path.glob takes no absolute pattern.
        matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (matched := sorted(match for match in matches if match.is_dir())):
            raise InputError(f"runs={pattern} matches no folder")
        for match in matched:
            folders |= {one.resolve(): one for one in _runs_below(match)}
    readable, left_out = [], {}
    for folder in folders.values():
        try:
            readable.append(_read(folder))
        except InputError as error:
            left_out[folder] = str(error)
    finished: list[Finished] = []
    for run in _unify_data_paths(readable):
        if twin := next((other for other in finished if _repeats(run, other)), None):
            left_out[run.folder] = f"it repeats {twin.folder}, with the same seed and figures"
        else:
            finished.append(run)
    return finished, left_out


def group_runs(runs: Sequence[Finished]) -> dict[str, list[Finished]]:
    """Group the runs that differ only in their seed.

    A group's name lists the settings in which a run of the same components differs from it.
    """

    def sets_apart(run: Finished, key: str) -> bool:
        parts = key.split(".")
        parents = [".".join(parts[:depth]) for depth in range(1, len(parts))]
        return any(
            other.settings.get(key) != run.settings[key]
            and all(other.settings.get(parent) == run.settings.get(parent) for parent in parents)
            for other in distinct
        )

    distinct = list({frozenset(run.settings.items()): run for run in runs}.values())
    named: dict[str, dict[str, list[Finished]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        name = " ".join(f"{k}={v}" for k, v in run.settings.items() if sets_apart(run, k))
        name = name or ("all runs" if len(distinct) == 1 else "the others")
        named[name]["+".join(filter(None, run.data.values()))].append(run)
    return {
        name if len(by_data) == 1 else f"{name} on the data {data}": members
        for name, by_data in named.items()
        for data, members in by_data.items()
    }


def shared_seeds(runs: Sequence[Finished]) -> Iterator[tuple[Path, Path]]:
    """Yield the pairs in a group that have the same seed, and so are not independent samples."""
    first: dict[int | None, Path] = {}
    for run in runs:
        if (other := first.setdefault(run.seed, run.folder)) != run.folder:
            yield other, run.folder


def _repeats(run: Finished, other: Finished) -> bool:
    """Whether two runs are the same. Only shared metrics count: a later release may have more."""
    shared = run.metrics.keys() & other.metrics.keys()
    is_alike = (run.settings, run.data, run.seed) == (other.settings, other.data, other.seed)
    return is_alike and all(run.metrics[name] == other.metrics[name] for name in shared)


def _runs_below(folder: Path) -> Iterator[Path]:
    if any((folder / mark).exists() for mark in _RUN_FILES):
        yield folder
    else:
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.is_symlink():
                yield from _runs_below(inner)


def _read(folder: Path) -> Finished:
    run, file = read_run(folder), folder / "metrics.json"
    if not file.exists():
        raise InputError("it is unfinished: it has no metrics.json")
    try:
        metrics = dict(json.loads(file.read_text("utf-8")))
        if wrong := [k for k, v in metrics.items() if v is not None and not math.isfinite(v)]:
            raise ValueError(f"{wrong[0]} is not finite")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"its metrics.json is damaged: {error}") from None
    settings, data = _settings(run.config), {"": _data_hash(run.header["data"])}
    if (origin := _origin(run)) is not None:
        # Evaluations of several seeds' runs belong together, if those were trained alike.
        theirs = _settings(origin.config)
        for key in ("data.train", "data.val"):
            settings.pop(key, None)
        settings["run"] = "given"
        for key, value in theirs.items():
            is_overridden = key not in ("run", "data.test") and settings.get(key) != value
            if is_overridden or key in _TRAINING_DATA:
                settings[f"run.{key}"] = value
        data["run."] = _data_hash(origin.header["data"])
    return Finished(folder, settings, data, (origin or run).config.get("seed"), metrics)


def _origin(run: StoredRun) -> StoredRun | None:
    """The run that an evaluation has tested. Release 1.0.0 noted only where it was."""
    if run.origin is not None or not run.config.get("run"):
        return run.origin
    try:
        return read_run(Path(run.config["run"]))
    except InputError:
        return None  # so its path sets the evaluation apart


def _settings(config: dict[str, Any]) -> dict[str, str]:
    config = copy.deepcopy(config)
    for key in _IGNORED:
        put(config, key, ABSENT)
    return dict(_flatten(config))


def _data_hash(data: Mapping[str, list[dict[str, str]]]) -> str:
    """Hash the data files of `run.json`. A map is only drawn, so it does not count."""
    digests = [
        (part, one["sha256"])
        for part, files in sorted(data.items())
        for one in files
        if not Path(one["file"]).suffix.startswith(".osm")
    ]
    return hashlib.sha256(repr(digests).encode()).hexdigest()[:8] if digests else ""


def _unify_data_paths(runs: Sequence[Finished]) -> Iterator[Finished]:
    """Give equal data the path that it has in the first run that used it."""
    paths: dict[tuple[str, str], str] = {}
    for run in runs:
        settings = dict(run.settings)
        for prefix, digest in run.data.items():
            for key in (prefix + key for key in _KNOWN_BY_CONTENT):
                if digest and settings.get(key, "null") != "null":
                    settings[key] = paths.setdefault((key, digest), settings[key])
        yield run._replace(settings=settings)


def _flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting as text. A component is its class's name, so a swap is one difference."""
    for key, value in node.items():
        if isinstance(value, dict):
            target = str(value.get("_target_", "default") or "null")
            yield f"{prefix}{key}", target.rpartition(".")[2] if target in OWN_TARGETS else target
            inner = {name: part for name, part in value.items() if name != "_target_"}
            yield from _flatten(inner, f"{prefix}{key}.")
        else:
            as_json = partial(json.dumps, separators=(",", ":"), default=str)
            yield f"{prefix}{key}", value if isinstance(value, str) else as_json(value)
