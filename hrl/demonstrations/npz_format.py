"""Reads demonstrations from a NumPy `.npz` file with the names of D4RL or of `imitation`.

D4RL has a row for each tick. `imitation` has that too, for its `Transitions`, and an older format
of whole trajectories, in which `indices` says where each begins.
"""

import json
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hrl.demonstrations.imitation_format import StoredTrajectory
from hrl.demonstrations.time_limits import TRUNCATED
from hrl.errors import InputError
from hrl.protocols import Array

# From the name that is used here, which is D4RL's, to those of `imitation` and of Gymnasium.
_NAMES = {
    "observations": ("obs",),
    "actions": ("acts",),
    "rewards": ("rews",),
    "next_observations": ("next_obs",),
    "terminals": ("dones", "terminal", "terminated", "terminations"),
    "timeouts": ("truncated", "truncations"),
    "indices": (),
}

Columns = Mapping[str, Array]


def read(file: Path) -> list[StoredTrajectory]:
    """Read a file's trajectories. Nothing in it is unpickled."""
    columns = _columns(file)
    return _from_trajectories(columns) if "indices" in columns else _from_ticks(columns)


def _columns(file: Path) -> Columns:
    """The arrays that are needed, under D4RL's names."""
    try:
        with file.open("rb") as opened, np.lib.npyio.NpzFile(opened) as archive:
            held = archive.files
            found = {ours: {ours, *theirs} & {*held} for ours, theirs in _NAMES.items()}
            columns = {name: np.atleast_1d(archive[min(k)]) for name, k in found.items() if k}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"expected an .npz file with arrays of numbers: {error}") from error
    if twice := next((names for names in found.values() if len(names) > 1), None):
        raise InputError(f"it holds both {' and '.join(sorted(twice))}; keep one of them")
    if not {"observations", "actions"} <= columns.keys():
        raise InputError(f"expected observations and actions, or obs and acts, got {held}")
    if odd := next((name for name, one in columns.items() if one.dtype.kind not in "biuf"), None):
        raise InputError(f"expected {odd} to be numbers, got an array of {columns[odd].dtype}")
    return columns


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
    terminal = _flags(columns, "terminals", count)
    rewards = np.split(_rewards(columns), starts) if "rewards" in columns else [None] * count
    parts = np.split(obs, starts + np.arange(1, count)), np.split(acts, starts), terminal, rewards
    return [StoredTrajectory(*one, [], False) for one in zip(*parts, strict=True)]


def _from_ticks(columns: Columns) -> list[StoredTrajectory]:
    """An episode ends at a flag, and also where a next observation is not the following row's."""
    obs, acts = columns["observations"], columns["actions"]
    after = columns.get("next_observations")
    if not len(acts) or len(obs) != len(acts) or (after is not None and after.shape != obs.shape):
        shapes = ", ".join(f"{name} {one.shape}" for name, one in columns.items())
        raise InputError(f"expected a row for each tick in every array, got {shapes}")
    if not columns.keys() & {"terminals", "timeouts", "next_observations"}:
        raise InputError(
            "nothing says where an episode ends; add terminals and timeouts, or next_observations"
        )
    terminals, timeouts = (_flags(columns, name, len(acts)) for name in ("terminals", "timeouts"))
    ends = terminals | timeouts
    if after is not None:
        differs = after[:-1].astype(np.float32) != obs[1:].astype(np.float32)
        ends[:-1] |= differs.any(axis=tuple(range(1, obs.ndim)))
    elif terminals.any():
        _warn(", so each termination's last observation is taken to equal the one before")
    stops = np.append(np.flatnonzero(ends[:-1]) + 1, len(acts))
    rewards = _rewards(columns) if "rewards" in columns else None
    has_return = _are_whole(columns, (terminals | timeouts)[stops - 1], np.diff(stops, prepend=0))

    trajectories = []
    for start, stop, is_whole in zip(np.append(0, stops[:-1]), stops, has_return, strict=True):
        last, seen = stop - 1, obs[start:stop]
        terminal = bool(terminals[last] and not timeouts[last])
        if after is not None or terminal:
            seen = np.concatenate([seen, (obs if after is None else after)[last:stop]])
        ticks = slice(start, start + len(seen) - 1)
        own = rewards[ticks] if rewards is not None and is_whole else None
        infos = [json.dumps({TRUNCATED: False})] if "timeouts" in columns else []
        if len(seen) > 1:
            trajectories.append(StoredTrajectory(seen, acts[ticks], terminal, own, infos, False))
    return trajectories


def _are_whole(columns: Columns, is_flagged: Array, lengths: Array) -> Array:
    """Which pieces are whole episodes. Only their rewards may stand for the expert's return."""
    if np.median(lengths) == 1 and not is_flagged.all():  # the ticks are shuffled
        return np.zeros(len(lengths), bool)
    if "timeouts" in columns and is_flagged.any():
        return is_flagged
    if not columns.keys() & {"timeouts", "next_observations"} and not is_flagged[-1]:
        _warn(" or timeouts, so episodes that hit a time limit run together, and have no return")
        return np.zeros(len(lengths), bool)
    is_unfinished = not is_flagged[-1] and lengths[-1] < lengths.max()
    return np.append(np.ones(len(lengths) - 1, bool), not is_unfinished)


def _warn(consequence: str) -> None:
    warnings.warn(f"the demonstrations have no next_observations{consequence}", stacklevel=2)


def _flags(columns: Columns, name: str, rows: int) -> Array:
    """`(rows,)` booleans. A column that the file lacks is false throughout."""
    values = columns.get(name, np.zeros(rows, bool))
    if values.size != rows or not np.isin(values, (0, 1)).all():
        raise InputError(f"expected {name} to be {rows} values of true or false, got {values}")
    return values.reshape(rows).astype(bool)


def _rewards(columns: Columns) -> Array:
    rewards, ticks = columns["rewards"], len(columns["actions"])
    if rewards.size != ticks:
        raise InputError(f"expected {ticks} rewards, one for each action, got {rewards.shape}")
    return rewards.reshape(ticks)
