"""What a run was made with: its data, its packages and its machine."""

import os
import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from experiments.experiment import Wiring
from experiments.runs.files import file_digest

_DEMONSTRATIONS = ("*.arrow", "dataset_info.json", "hrl.json", "state.json")
_OF_THE_ORIGIN = ("format_version", "command", "options", "origin", "data")


def facts_of(wiring: Wiring, command: str) -> dict[str, Any]:
    """What `run.json` says beside its format version."""
    files, demos = dict(wiring.task.files()), wiring.config["demos"]
    if demos is not None and Path(demos).is_dir():
        own = (file for pattern in _DEMONSTRATIONS for file in Path(demos).glob(pattern))
        files["demos"] = sorted(own)
    origin = wiring.origin and {
        "header": {key: wiring.origin.header[key] for key in _OF_THE_ORIGIN},
        "config": wiring.origin.config,
    }
    return {
        "command": command,
        "options": None,
        "origin": origin,
        "seed": wiring.config["seed"],
        "threads": torch.get_num_threads(),
        "job": scheduler_job(),
        "data": {
            part: [{"file": file.name, "sha256": file_digest(file)} for file in own]
            for part, own in files.items()
        },
        "warnings": list(wiring.task.warnings),
        "videos": [],
        "python": platform.python_version(),
        "packages": dict(sorted((str(one.name).lower(), one.version) for one in distributions())),
    }


def scheduler_job() -> str | None:
    """The id of the submitit job that this is, which stays the same when it is queued again."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")
