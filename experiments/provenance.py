"""What a run was made with, and whether a command is the same training again."""

import hashlib
import os
import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import torch

from experiments.keys import INCIDENTAL, PATHS
from experiments.run_files import read_config, read_header
from experiments.wiring import Wiring
from hrl.errors import InputError

_FREE_ON_RESUME = (*INCIDENTAL, *PATHS, "train.rounds")  # files are compared by their hashes


def facts_of(wiring: Wiring, command: str) -> dict[str, Any]:
    """What `run.json` says beside its format version."""
    files, demos = dict(wiring.task.files()), wiring.config["demos"]
    if demos is not None and Path(demos).is_dir():
        files["demos"] = sorted(file for file in Path(demos).iterdir() if file.is_file())
    return {
        "command": command,
        "seed": wiring.config["seed"],
        "threads": torch.get_num_threads(),
        "job": scheduler_job(),
        "data": {
            part: [{"file": file.name, "sha256": _digest(file)} for file in own]
            for part, own in files.items()
        },
        "python": platform.python_version(),
        "packages": dict(sorted((str(one.name).lower(), one.version) for one in distributions())),
    }


def scheduler_job() -> str | None:
    """The id of the submitit job that this is, which stays the same when it is queued again."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    return os.environ.get("SUBMITIT_LOCAL_JOB_ID") or os.environ.get("SLURM_JOB_ID")


def check_same_training(folder: Path, config: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    header, before, now = (
        read_header(folder),
        dict(_leaves(read_config(folder))),
        dict(_leaves(config)),
    )
    if header.get("command") != "train":
        raise InputError(f"cannot resume {folder}: it holds no training")
    if changed := [key for key in before | now if before.get(key) != now.get(key)]:
        shown = (f"{key} was {before.get(key)} and is {now.get(key)}" for key in changed[:5])
        raise InputError(f"cannot resume {folder} with other settings: {'; '.join(shown)}")
    for part in header["data"] | facts["data"]:
        then, here = (side["data"].get(part, []) for side in (header, facts))
        if [one["sha256"] for one in then] != [one["sha256"] for one in here]:
            names = {one["file"] for one in then + here if one not in then or one not in here}
            raise InputError(
                f"cannot resume {folder}: its {part} data has changed ({', '.join(sorted(names))})"
            )


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        if (key := f"{prefix}{name}") not in _FREE_ON_RESUME:
            yield from _leaves(value, f"{key}.") if isinstance(value, dict) else [(key, value)]


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
