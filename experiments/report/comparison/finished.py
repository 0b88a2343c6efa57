"""Finding finished runs, and reading the settings and the data by which they are compared."""

import copy
import glob
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config.allowed import OWN_TARGETS
from experiments.config.instantiate import OPTIONAL
from experiments.config.keys import ABSENT, INCIDENTAL, get, is_under, put
from experiments.report.comparison.code_versions import code_settings, without_shared_code
from experiments.report.comparison.places import OF_FILES, Place, as_text, data_hash, place_of
from experiments.report.comparison.seen_tests import was_tested_on_seen_data
from experiments.runs.files import StoredRun, read_run
from hrl.errors import InputError

_RUN_FILES = ("run.json", "config.yaml", "metrics.json", "checkpoints")
# The splits and the files' hashes show what `by_site` and `strict` have done.
_IGNORED = (*INCIDENTAL, "seed", "data.map", "data.by_site", "data.strict")
_KNOWN_BY_CONTENT = ("data.path", "data.columns", "demos")
_TRAINING_DATA = ("data.path", "data.train", "data.val")
_SHAPE_THE_OPTIONS = ("env", "data", "demos", "code")


class Finished(NamedTuple):
    """A run or an evaluation that has its metrics.

    Attributes:
        folder: where it lies.
        settings: as text, by dotted key. Those under `run.` are of the run that it evaluated,
            and those under `init.` of the run from which the training started. Those under
            `code.` are versions of the user's own code.
        data: a hash of its data files, and under those prefixes of those runs' files.
        seeds: those of the trainings that made its policy, or a rule's own.
        metrics: the content of `metrics.json`.
        name: its `name=`.
        trained_on: where its policy was trained; None for a rule or a saved model.
        tested_on: where it was tested.
        is_learned: whether a training made its policy or its options.
    """

    folder: Path
    settings: dict[str, str]
    data: dict[str, str]
    seeds: tuple[int | None, ...]
    metrics: dict[str, float | None]
    name: str | None
    trained_on: Place | None
    tested_on: Place
    is_learned: bool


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
    settings = without_shared_code([run.settings for run in readable])
    readable = [run._replace(settings=own) for run, own in zip(readable, settings, strict=True)]
    for run in _unify_data_paths(readable):
        alike = (one for one in finished if _method(one) == _method(run))
        if twin := next((one for one in alike if is_same_sample(run, one)), None):
            same = "seed" if run.seeds == twin.seeds else "figures"
            left_out[run.folder] = f"it repeats {twin.folder}, with the same settings and {same}"
        else:
            finished.append(run)
    return finished, left_out


def is_same_sample(run: Finished, other: Finished) -> bool:
    """Whether two runs of one method on one test must count as one.

    They must if they have the same seeds, or are of a rule that has given the same figures. Only
    shared metrics count, since a later release may have more.
    """
    shared = run.metrics.keys() & other.metrics.keys()
    is_equal = all(run.metrics[name] == other.metrics[name] for name in shared)
    return run.seeds == other.seeds or (is_equal and not run.is_learned)


def _method(run: Finished) -> tuple[Any, ...]:
    return run.settings, run.data, run.name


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
    is_learned = run.has_learned
    trained = run.origin if run.origin is not None and run.is_evaluation else run
    has_network = "_target_" not in run.config.get("policy", {}) and not run.config.get("model")
    tested_on = place_of(run, "test")._replace(is_seen=is_learned and was_tested_on_seen_data(run))
    places = place_of(trained, "train") if has_network else None, tested_on
    seeds = _training_seeds(run) if is_learned else (run.config.get("seed"),)
    name = run.config.get("name")
    name = None if name is None else str(name)  # it may have been typed into config.yaml
    return Finished(folder, *_settings_and_data(run), seeds, metrics, name, *places, is_learned)


def _training_seeds(run: StoredRun) -> tuple[int | None, ...]:
    """An evaluation's own seed is none of them: it draws episodes of a policy that is given."""
    seeds = [one.config.get("seed") for one in run.lineage() if not one.is_evaluation]
    return tuple(dict.fromkeys(reversed(seeds)))


def _settings_and_data(run: StoredRun) -> tuple[dict[str, str], dict[str, str]]:
    """The fields `settings` and `data` of a `Finished`.

    Runs that come from several seeds' runs belong together, if those were trained alike.
    """
    settings, data = _settings(run) | code_settings(run), {"": data_hash(run)}
    if (source := run.options_origin) is not None:
        found_with = _settings(source) | code_settings(source)
        for key, value in found_with.items():
            if is_under(key, _SHAPE_THE_OPTIONS) and settings.get(key) != value:
                settings[f"planner.from.{key}"] = value
        settings["planner.from"], data["planner.from."] = "given", data_hash(source)
    if (origin := run.origin) is None:
        return settings, data
    theirs, their_data = _settings_and_data(origin)
    role = "run" if run.config.get("run") else "init"
    if role == "run":
        for key in ("data.train", "data.val"):
            settings.pop(key, None)
        settings |= {key: value for key, value in theirs.items() if is_under(key, ["init"])}
        data |= {key: value for key, value in their_data.items() if key}
    # A module that only the earlier run imported belongs to this one's method as well.
    settings |= {k: v for k, v in theirs.items() if is_under(k, ["code"]) and k not in settings}
    settings[role] = "given"
    for key, value in theirs.items():
        is_overridden = key not in ("run", "data.test") and settings.get(key) != value
        if is_overridden or key in _TRAINING_DATA:
            settings[f"{role}.{key}"] = value
    return settings, data | {f"{role}.": their_data[""]}


def _settings(run: StoredRun) -> dict[str, str]:
    config = copy.deepcopy(run.config)
    for key in *_IGNORED, *OF_FILES * (not get(config, "data.path")):
        put(config, key, ABSENT)
    return dict(_flatten(config))


def _unify_data_paths(runs: Sequence[Finished]) -> Iterator[Finished]:
    """Give equal data the path that it has in the first run that used it."""
    paths: dict[tuple[str, str], str] = {}
    places: dict[object, Place] = {}

    def unified(place: Place) -> Place:
        details = dict(place.details) | {"demos": None}
        if details["recordings"] == "null":  # its name is an env's, and not a folder's
            details["env"] = place.name
        content = repr(details), place.digest, place.is_seen
        return places.setdefault(content, place) if place.digest else place

    for run in runs:
        settings = dict(run.settings)
        for prefix, digest in run.data.items():
            for key in (prefix + key for key in _KNOWN_BY_CONTENT):
                if digest and settings.get(key, "null") != "null":
                    settings[key] = paths.setdefault((key, digest), settings[key])
        trained_on, tested_on = run.trained_on and unified(run.trained_on), unified(run.tested_on)
        yield run._replace(settings=settings, trained_on=trained_on, tested_on=tested_on)


def _flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each setting as text. A component is its class's name, so a swap is one difference."""
    for key, value in node.items():
        if key == OPTIONAL:
            continue
        if isinstance(value, dict):
            target = str(value.get("_target_", "default") or "null")
            yield f"{prefix}{key}", target.rpartition(".")[2] if target in OWN_TARGETS else target
            inner = {name: part for name, part in value.items() if name != "_target_"}
            yield from _flatten(inner, f"{prefix}{key}.")
        else:
            is_whole_noise = key == "action_noise" and isinstance(value, int)  # 2 is 2.0
            yield f"{prefix}{key}", as_text(float(value) if is_whole_noise else value)
