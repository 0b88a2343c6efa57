"""The weights of a run, as tensors that load without unpickling anything else."""

import pickle
from pathlib import Path
from typing import Any

import torch

from hrl.errors import InputError, check_format_version

FORMAT_VERSION = 1
CHECKPOINTS = ("best", "last")


def save_checkpoint(folder: Path, name: str, parts: dict[str, Any], **facts: Any) -> None:
    """Store the `state_dict` of each part that has one. The old file stays until this is whole."""
    file = folder / "checkpoints" / f"{name}.pt"
    file.parent.mkdir(exist_ok=True)
    states = {key: part.state_dict() for key, part in parts.items() if hasattr(part, "state_dict")}
    partial = file.with_suffix(".partial")
    torch.save({"format_version": FORMAT_VERSION, **facts, **states}, partial)
    partial.replace(file)


def read_checkpoint(folder: Path, name: str) -> dict[str, Any]:
    file = folder / "checkpoints" / f"{name}.pt"
    if not file.is_file():
        raise InputError(f"the run {folder} has no checkpoint {file.name}")
    try:
        checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        stored_version = checkpoint["format_version"]
    except (
        OSError,
        RuntimeError,
        EOFError,
        LookupError,
        TypeError,
        pickle.UnpicklingError,
    ) as error:
        raise InputError(f"{file} is damaged or holds more than tensors") from error
    check_format_version("a checkpoint", stored_version, FORMAT_VERSION)
    return checkpoint


def restore(part: Any, checkpoint: dict[str, Any], key: str) -> None:
    if not hasattr(part, "load_state_dict"):
        return
    try:
        part.load_state_dict(checkpoint[key])
    except (KeyError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"the run's {key} does not fit these settings: {detail}") from None
