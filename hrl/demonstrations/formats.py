"""Telling the formats of stored demonstrations apart, and reading any of them."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from hrl.demonstrations import array_files, imitation_format, minari_format
from hrl.demonstrations.stored import StoredTrajectory
from hrl.errors import InputError

_IMITATION_FILES = ("*.arrow", "dataset_info.json", "hrl.json", "state.json")


def format_of(path: Path) -> str:
    """`npz`, `hdf5`, `minari` or `imitation`."""
    if not path.exists():
        raise InputError("there is no such folder of demonstrations or .npz or .hdf5 file")
    if path.is_file():
        return "hdf5" if array_files.is_hdf5(path) else "npz"
    is_minari = (path / minari_format.METADATA).is_file() and not (path / "state.json").exists()
    return "minari" if is_minari else "imitation"


def files_of(path: Path) -> list[Path]:
    """The files that hold the demonstrations, and no others of their folder."""
    if (kind := format_of(path)) in ("npz", "hdf5"):
        return [path]
    patterns = ["data/**/*"] if kind == "minari" else _IMITATION_FILES
    return sorted(file for pattern in patterns for file in path.glob(pattern) if file.is_file())


def read(
    path: Path, *spaces: gym.Space[Any], time_limit: float | None = None
) -> list[StoredTrajectory]:
    """Read trajectories, unchecked. One of our folders is compared with any `spaces` given.

    `time_limit` is as for `Demonstrations`.
    """
    match format_of(path):
        case "npz" | "hdf5":
            return array_files.read(path, time_limit)
        case "minari":
            return minari_format.read(path)
    return imitation_format.read(path, *spaces)
