"""The content of `run.json`: the data, the packages and the machine that a run was made with."""

import os
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from experiments.config.command_line import command_line_of
from experiments.config.schema import Config
from experiments.runs.files import DataFile, StoredRun, file_digest
from experiments.runs.sources import Sources
from experiments.runs.user_code import code_digests
from hrl.demonstrations.formats import files_of

_KEPT_OF_THE_ORIGIN = (
    "format_version",
    "command",
    "options",
    "origin",
    "options_origin",
    "data",
    "code",
)


def run_header(
    command: str,
    config: Config,
    files: Mapping[str, Sequence[DataFile]],
    warnings: Sequence[str],
    sources: Sources,
) -> dict[str, Any]:
    """Return all of `run.json` but its version. The caller fills in what is empty.

    Args:
        command: the command that is running, such as `train`.
        config: its settings.
        files: the data files of each split. Their hashes are stored.
        warnings: those about the splits.
        sources: the stored runs on which it builds.
    """
    line = command_line_of(config)
    return {
        "command": command,
        "options": None,
        "links": dict(line.links) if line else {},
        "origin": _copy_of(sources.origin),
        "options_origin": _copy_of(sources.options_origin),
        "init": None,
        "code": code_digests(config),
        "tracker": None,
        "validation": None,
        "seed": config.seed,
        "threads": torch.get_num_threads(),
        "job": scheduler_job(),
        "data": data_digests(files, config.demos),
        "warnings": list(warnings),
        "videos": [],
        "python": platform.python_version(),
        "packages": dict(_installed_packages()),
    }


def data_digests(
    files: Mapping[str, Sequence[DataFile]], demos: str | None
) -> dict[str, list[dict[str, str]]]:
    """The name and the hash of each data file, by split, and of each file of `demos`."""
    if demos is not None and Path(demos).exists():
        files = {**files, "demos": files_of(Path(demos))}
    return {
        part: [{"file": file.name, "sha256": file_digest(file)} for file in own]
        for part, own in files.items()
    }


@cache  # reading them takes a third of a second
def _installed_packages() -> list[tuple[str, str]]:
    about = (one.metadata for one in distributions())
    return sorted((str(one["Name"]).lower(), one["Version"]) for one in about)


def _copy_of(run: StoredRun | None) -> dict[str, Any] | None:
    if run is None:
        return None
    return {"header": {k: run.header.get(k) for k in _KEPT_OF_THE_ORIGIN}, "config": run.config}


def scheduler_job() -> str | None:
    """Return this submitit job's id, which stays the same when the job is queued again."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")
