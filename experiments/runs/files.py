"""Reading and writing a run's text files: `run.json`, `config.yaml`, metrics and CSV tables.

Reading them is quick, since it does not import torch.
"""

import csv
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from experiments.config.keys import get
from experiments.config.plain import to_plain
from experiments.config.schema import Config, parse_config
from experiments.runs.migrations import RUN
from experiments.runs.safe_writing import atomic_file, write_whole
from hrl.errors import InputError

_DAMAGE = (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError)


class StoredRun(NamedTuple):
    """A run's or an evaluation's description, in today's format whatever it was stored in.

    Attributes:
        folder: where it lies.
        header: the content of `run.json`.
        config: the content of `config.yaml`, only to look at. To make a `Config` of it, use
            `experiments.runs.trust.open_config`.
        origin: the run that an evaluation has tested, or that a training has started from, as that
            was at the time.
        options_origin: likewise the run whose learned options it has taken with `planner.from`.
    """

    folder: Path
    header: dict[str, Any]
    config: dict[str, Any]
    origin: "StoredRun | None" = None
    options_origin: "StoredRun | None" = None

    def typed_config(self) -> Config:
        """Return `config` as dataclasses. This too is only to look at."""
        return parse_config(self.config)

    @property
    def is_evaluation(self) -> bool:
        """Whether it has tested a policy that was given to it, and trained none."""
        is_given = self.config.get("run") or self.config.get("model")
        return self.header.get("command") == "evaluate" or bool(is_given)

    @property
    def has_learned(self) -> bool:
        """Whether a training made the policy that it has tested, or the options of its rule."""
        options = str(get(self.config, "planner._target_")).startswith("planners.learned.")
        return options or "_target_" not in self.config.get("policy", {})

    def lineage(self) -> Iterator["StoredRun"]:
        """The runs on whose weights or options it builds, the oldest first, and then itself."""
        for earlier in filter(None, (self.origin, self.options_origin)):
            yield from earlier.lineage()
        yield self


def write_run(folder: Path, config: Config, header: Mapping[str, Any]) -> None:
    """Write the config as `config.yaml`, and `header` with the versions as `run.json`."""
    write_whole(folder / "config.yaml", yaml.safe_dump(to_plain(config), sort_keys=False).encode())
    versions = {"format_version": RUN.version, "hrl": version("hrl")}
    write_json(folder / "run.json", versions | dict(header), holds_settings=True)


def read_run(folder: Path) -> StoredRun:
    """Read and migrate a run's `run.json` and `config.yaml`. Every reader goes through this."""
    run = _read(folder)
    if run.origin is None and run.config.get("run"):  # format 1 noted only where that run was
        with suppress(InputError):
            return run._replace(origin=_read(Path(str(run.config["run"]))))
    return run


def _read(folder: Path) -> StoredRun:
    if not (folder / "run.json").is_file():
        raise InputError(f"{folder} is not a run: it has no run.json")
    try:
        header = json.loads((folder / "run.json").read_bytes())
        return _upgraded(folder, header, yaml.safe_load((folder / "config.yaml").read_bytes()))
    except InputError:
        raise
    except (*_DAMAGE, yaml.YAMLError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"the run {folder} is damaged: {cause}") from error


def _upgraded(folder: Path, header: dict[str, Any], config: dict[str, Any]) -> StoredRun:
    json.dumps(config, default=str, skipkeys=True)  # refuses a config that holds itself
    stored_version = header.get("format_version")
    run = RUN.upgrade({"header": header, "config": config}, stored_version)
    header, config = run["header"] | {"format_version": RUN.version}, run["config"]
    if not all(isinstance(part, dict) for part in (config["env"], config["data"], header["data"])):
        raise ValueError("env and data must be mappings")
    origin = header["origin"] and _upgraded(
        Path(config["run"] or config["init"]), **header["origin"]
    )
    taken = header.get("options_origin")
    options_origin = taken and _upgraded(Path(config["planner"]["from"] or ""), **taken)
    return StoredRun(folder, header, config, origin, options_origin)


class KnownFile(NamedTuple):
    """A data file whose SHA-256 is known, or the record that starts at a byte `offset` of one."""

    path: Path
    offset: int | None
    sha256: str

    @property
    def name(self) -> str:
        return self.path.name + f" at byte {self.offset}" * (self.offset is not None)

    @property
    def parent(self) -> Path:
        return self.path.parent

    def stat(self) -> os.stat_result:
        return self.path.stat()

    def __str__(self) -> str:
        return str(self.parent / self.name)


DataFile = Path | KnownFile


def file_digest(file: DataFile) -> str:
    """Return a file's SHA-256, which is cached until the file changes."""
    if isinstance(file, KnownFile):
        return file.sha256
    status = file.stat()
    return _digest(file.absolute(), status.st_size, status.st_ctime_ns)


@cache
def _digest(file: Path, size: int, changed: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_json(file: Path, document: Mapping[str, Any], *, holds_settings: bool = False) -> None:
    """Figures must be finite. A setting need not be, and is then spelled as in JavaScript."""
    write_whole(file, (json.dumps(document, indent=2, allow_nan=holds_settings) + "\n").encode())


def write_results(
    folder: Path, metrics: Mapping[str, Any], episodes: Sequence[Mapping[str, Any]]
) -> None:
    write_csv(folder / "episodes.csv", episodes)
    write_json(folder / "metrics.json", metrics)


def write_csv(file: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write the rows. Text that a spreadsheet would take for a formula gets an apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if is_formula else cell

    with (
        atomic_file(file) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as stream,
    ):
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(inert, columns))
        writer.writerows([inert(row.get(name)) for name in columns] for row in rows)
