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
from experiments.runs.files import StoredRun, file_digest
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
    files: Mapping[str, Sequence[Path]],
    warnings: Sequence[str],
    origin: StoredRun | None,
    options_origin: StoredRun | None,
) -> dict[str, Any]:
    """Return all of `run.json` but its version. The caller fills in what is empty.

    Args:
        command: the command that is running, such as `train`.
        config: its settings.
        files: the data files of each split. Their hashes are stored.
        warnings: those about the splits.
        origin: the stored run that is being evaluated or trained on from, if there is one.
        options_origin: the one that `planner.from` names.
    """
    if config.demos is not None and (demos := Path(config.demos)).exists():
        files = {**files, "demos": files_of(demos)}
    line = command_line_of(config)
    return {
        "command": command,
        "options": None,
        "links": dict(line.links) if line else {},
        "origin": origin and _copy_of(origin),
        "options_origin": options_origin and _copy_of(options_origin),
        "init": None,
        "code": {},
        "tracker": None,
        "validation": None,
        "seed": config.seed,
        "threads": torch.get_num_threads(),
        "job": scheduler_job(),
        "data": {
            part: [{"file": file.name, "sha256": file_digest(file)} for file in own]
            for part, own in files.items()
        },
        "warnings": list(warnings),
        "videos": [],
        "python": platform.python_version(),
        "packages": dict(_installed_packages()),
    }


@cache  # reading them takes a third of a second
def _installed_packages() -> list[tuple[str, str]]:
    about = (one.metadata for one in distributions())
    return sorted((str(one["Name"]).lower(), one["Version"]) for one in about)


def _copy_of(run: StoredRun) -> dict[str, Any]:
    return {"header": {k: run.header.get(k) for k in _KEPT_OF_THE_ORIGIN}, "config": run.config}


def scheduler_job() -> str | None:
    """Return this submitit job's id, which stays the same when the job is queued again."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")
