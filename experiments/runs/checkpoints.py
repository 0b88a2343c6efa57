"""Checkpoint files: tensors and plain data, which load without unpickling anything else."""

import io
import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import torch

from experiments.runs.migrations import CHECKPOINT
from experiments.runs.safe_writing import write_whole
from hrl.errors import InputError
from hrl.runtime.state import revive

CHECKPOINTS = ("best", "last")


class DamagedCheckpoint(InputError):
    pass


def save_checkpoint(folder: Path, name: str, content: dict[str, Any]) -> None:
    file, stream = folder / "checkpoints" / f"{name}.pt", io.BytesIO()
    torch.save({"format_version": CHECKPOINT.version, **content}, stream)
    with stream.getbuffer() as content_view:
        write_whole(file, content_view)


def read_checkpoint(folder: Path, name: str) -> dict[str, Any]:
    file = folder / "checkpoints" / f"{name}.pt"
    if not file.is_file():
        raise InputError(f"the run {folder} has no checkpoint {file.name}")
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.testzip() is not None:  # torch itself does not look at the checksums
                raise zipfile.BadZipFile
        checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        stored_version = checkpoint["format_version"]
    except (
        *(OSError, RuntimeError, EOFError, LookupError, TypeError, ValueError),
        *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise DamagedCheckpoint(f"{file} is damaged or holds more than tensors") from error
    return CHECKPOINT.upgrade(checkpoint, stored_version)


def restore(part: Any, checkpoint: dict[str, Any], key: str) -> None:
    if not hasattr(part, "load_state_dict"):
        return
    try:
        part.load_state_dict(revive(checkpoint[key]))
    except (KeyError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"the run's {key} does not fit these settings: {detail}") from None
