"""Finding runs, and grouping them by what differs in their settings."""

import glob
import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.keys import INCIDENTAL
from experiments.run_files import read_config
from hrl.errors import InputError

_MARKS = ("run.json", "config.yaml", "metrics.json", "checkpoints")


class Finished(NamedTuple):
    folder: Path
    settings: dict[str, str]
    metrics: dict[str, float | None]


def find_runs(patterns: Sequence[str]) -> tuple[list[Finished], dict[Path, str]]:
    """The runs in and below what the patterns match, and why each other folder is left out."""
    folders: dict[Path, Path] = {}
    for pattern in patterns:
        path = Path(pattern).expanduser()
        # Path.glob takes no absolute pattern.
        matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not (matched := sorted(match for match in matches if match.is_dir())):
            raise InputError(f"runs={pattern} matches no folder")
        for match in matched:
            folders |= {one.resolve(): one for one in _runs_below(match)}
    finished, left_out = [], {}
    for folder in folders.values():
        try:
            finished.append(_read(folder))
        except InputError as error:
            left_out[folder] = str(error)
    return finished, left_out


def group_runs(runs: Sequence[Finished]) -> dict[str, list[Finished]]:
    """A group's name lists the settings in which a run of the same components differs from it."""

    def sets_apart(run: Finished, key: str) -> bool:
        parts = key.split(".")
        parents = [".".join(parts[:depth]) for depth in range(1, len(parts))]
        return any(
            other.settings.get(key) != run.settings[key]
            and all(other.settings.get(parent) == run.settings.get(parent) for parent in parents)
            for other in distinct
        )

    distinct = list({frozenset(run.settings.items()): run for run in runs}.values())
    groups = defaultdict(list)
    for run in runs:
        name = " ".join(f"{k}={v}" for k, v in run.settings.items() if sets_apart(run, k))
        groups[name or ("all runs" if len(distinct) == 1 else "the others")].append(run)
    return dict(groups)


def _runs_below(folder: Path) -> Iterator[Path]:
    if any((folder / mark).exists() for mark in _MARKS):
        yield folder
    else:
        for inner in sorted(folder.iterdir()):
            if inner.is_dir() and not inner.is_symlink():
                yield from _runs_below(inner)


def _read(folder: Path) -> Finished:
    config, file = read_config(folder), folder / "metrics.json"
    if not file.exists():
        raise InputError("it is unfinished: it has no metrics.json")
    try:
        metrics = dict(json.loads(file.read_text("utf-8")))
        if wrong := [k for k, v in metrics.items() if v is not None and not math.isfinite(v)]:
            raise ValueError(f"{wrong[0]} is not finite")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"its metrics.json is damaged: {error}") from None
    # Evaluations of several seeds' runs belong together, and apart from the trainings.
    config["run"] = "given" if config.get("run") else None
    for group, _, key in (name.rpartition(".") for name in (*INCIDENTAL, "seed")):
        if isinstance(node := config.get(group) if group else config, dict):
            node.pop(key, None)
    return Finished(folder, dict(_flatten(config)), metrics)


def _flatten(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """A component stands for its class's name, so that swapping it is one difference."""
    for key, value in node.items():
        if isinstance(value, dict):
            target = value.get("_target_", "default") or "null"
            yield f"{prefix}{key}", str(target).rpartition(".")[2]
            inner = {name: part for name, part in value.items() if name != "_target_"}
            yield from _flatten(inner, f"{prefix}{key}.")
        else:
            text = (
                value
                if isinstance(value, str)
                else json.dumps(value, separators=(",", ":"), default=str)
            )
            yield f"{prefix}{key}", text
