"""Reads demonstrations from a file of named arrays: NumPy's `.npz`, or HDF5.

D4RL, Stable Baselines 2 and `imitation`'s transitions have a row for each tick, which `tick_rows`
cuts into episodes. `imitation` also has an older layout of whole trajectories, in which `indices`
says where each begins.
"""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hrl.demonstrations.stored import StoredTrajectory
from hrl.demonstrations.tick_rows import Columns, flags, rewards_of, split_ticks
from hrl.demonstrations.time_limits import with_ending
from hrl.errors import InputError
from hrl.runtime.checks import import_extra

_GYMNASIUMS_TERMINALS = ("terminated", "terminations")
# From the name that is used here, which is D4RL's if it has one, to those of other libraries.
_NAMES = {
    "observations": ("obs",),
    "actions": ("acts",),
    "rewards": ("rews",),
    "next_observations": ("next_obs",),
    "terminals": ("dones", "terminal", *_GYMNASIUMS_TERMINALS),
    "timeouts": ("truncated", "truncations"),
    "episode_starts": (),
    "episode_returns": (),
    "indices": (),
}
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def read(file: Path, time_limit: float | None) -> list[StoredTrajectory]:
    """Read a file's trajectories. Nothing in it is unpickled."""
    try:
        if is_hdf5(file):
            with import_extra("h5py", "hdf5").File(file, "r") as arrays:
                held, columns = _columns(arrays)
        else:
            with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as arrays:
                held, columns = _columns(arrays)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"expected an .npz or HDF5 file with arrays of numbers: {error}"
        ) from error
    if "indices" in columns:
        return _from_trajectories(columns)
    return split_ticks(
        columns, time_limit, is_gymnasiums=not held.isdisjoint(_GYMNASIUMS_TERMINALS)
    )


def _columns(arrays: Mapping[str, Any]) -> tuple[set[str], Columns]:
    """The names that a file holds, and the arrays that are needed under the names of `_NAMES`."""
    held = set(arrays)
    found = {ours: {ours, *theirs} & held for ours, theirs in _NAMES.items()}
    if twice := next((names for names in found.values() if len(names) > 1), None):
        raise InputError(f"it holds both {' and '.join(sorted(twice))}; keep one of them")
    unknown = [name for name in held if name.lower().startswith("act")]
    if not found["observations"] or (unknown and not found["actions"]):
        advice = "; of a Minari data set, give the folder" * ("episode_0" in held)
        raise InputError(
            f"expected observations and actions, or obs and acts, got {sorted(held)[:12]}{advice}"
        )
    columns = {name: np.atleast_1d(arrays[min(keys)]) for name, keys in found.items() if keys}
    if odd := next((name for name, one in columns.items() if one.dtype.kind not in "biuf"), None):
        raise InputError(f"expected {odd} to be numbers, got an array of {columns[odd].dtype}")
    if "actions" not in columns:
        ends = columns["indices"].size + 1 if "indices" in columns else 0
        columns["actions"] = np.zeros((max(len(columns["observations"]) - ends, 0), 0))
    return held, columns


def _from_trajectories(columns: Columns) -> list[StoredTrajectory]:
    """`obs` has one more row for each trajectory than `acts`, and `terminal` has one for each."""
    obs, acts, given = columns["observations"], columns["actions"], columns["indices"].ravel()
    if not np.isin(given, np.arange(1, len(acts))).all() or (np.diff(given) <= 0).any():
        raise InputError(f"expected indices to be rising numbers of ticks, got {given}")
    starts = given.astype(int)
    count = len(starts) + 1
    if len(obs) != len(acts) + count:
        raise InputError(
            f"expected {len(acts) + count} rows of obs for {count} trajectories of {len(acts)} "
            f"ticks in all, got {len(obs)}"
        )
    terminal, rewards = flags(columns, "terminals", count).tolist(), rewards_of(columns)
    paid = [None] * count if rewards is None else np.split(rewards, starts)
    parts = np.split(obs, starts + np.arange(1, count)), np.split(acts, starts), terminal, paid
    return [with_ending(StoredTrajectory(*one), None) for one in zip(*parts, strict=True)]
