"""Saving and reading checkpoints. They hold only tensors and plain data, so they run no code."""

import io
import pickle
import textwrap
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from experiments.runs.migrations import CHECKPOINT
from experiments.runs.safe_writing import write_whole
from hrl.errors import InputError
from hrl.runtime.state import revive

CHECKPOINTS = ("best", "last")
_PACKED_BYTES = 2**16  # a larger array is compressed. That more than halves the buffers


class DamagedCheckpoint(InputError):
    """A checkpoint file that cannot be read."""


def save_checkpoint(folder: Path, name: str, content: dict[str, Any]) -> None:
    """Write `checkpoints/NAME.pt` in a run's folder."""
    file, stream = folder / "checkpoints" / f"{name}.pt", io.BytesIO()
    torch.save({"format_version": CHECKPOINT.version, **_each_array(_pack, content)}, stream)
    with stream.getbuffer() as content_view:
        write_whole(file, content_view)


def checkpoint_file(folder: Path, name: str) -> Path:
    """The file `checkpoints/NAME.pt` of a run's folder, which must exist."""
    file = folder / "checkpoints" / f"{name}.pt"
    if not file.is_file():
        raise InputError(f"the run {folder} has no checkpoint {file.name}")
    return file


def read_checkpoint(folder: Path, name: str) -> dict[str, Any]:
    """Read a run's `checkpoint_file`, and migrate it to today's format."""
    file = checkpoint_file(folder, name)
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.testzip() is not None:  # torch itself does not look at the checksums
                raise zipfile.BadZipFile
        checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        stored_version, checkpoint = checkpoint["format_version"], _each_array(_unpack, checkpoint)
    except (
        *(OSError, RuntimeError, EOFError, LookupError, TypeError, ValueError),
        *(OverflowError, pickle.UnpicklingError, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise DamagedCheckpoint(f"{file} is damaged or holds more than tensors") from error
    return CHECKPOINT.upgrade(checkpoint, stored_version)


def _each_array(change: Callable[[dict[str, Any]], dict[str, Any]], node: Any) -> Any:
    """A copy of nested dicts in which each array that `capture` has made is changed."""
    if type(node) is not dict:
        return node
    if node.get("__kind__") == "array":
        return change(node)
    return {key: _each_array(change, part) for key, part in node.items()}


def _pack(array: dict[str, Any]) -> dict[str, Any]:
    if len(array["data"]) < _PACKED_BYTES:
        return array
    packed = pa.compress(array["data"].numpy(), "zstd")
    return array | {"data": _as_tensor(packed), "bytes_before_zstd": len(array["data"])}


def _unpack(array: dict[str, Any]) -> dict[str, Any]:
    if (size := array.pop("bytes_before_zstd", None)) is None:
        return array
    return array | {"data": _as_tensor(pa.decompress(array["data"].numpy(), size, "zstd"))}


def _as_tensor(buffer: pa.Buffer) -> torch.Tensor:
    return torch.from_numpy(np.frombuffer(buffer, np.uint8))


def restore(part: Any, checkpoint: dict[str, Any], key: str) -> None:
    """Load the checkpoint's `policy` or `discriminator` into `part`, if that has a state."""
    if not hasattr(part, "load_state_dict"):
        return
    try:
        part.load_state_dict(revive(checkpoint[key]))
    except (KeyError, RuntimeError) as error:
        detail = textwrap.shorten(str(error), 300)
        raise InputError(f"the run's {key} does not fit these settings: {detail}") from None


def restore_options(options: Any, checkpoint: dict[str, Any]) -> None:
    """Set learned options to those of a checkpoint, if they went on learning in its training."""
    if "options" in checkpoint:
        restore(options, checkpoint, "options")
