"""`shows_other_resets`: checks where episodes are thought to end against jumps in observations."""

import math

import numpy as np

from hrl.protocols import Array

_MOST_ENTRIES = 64  # of an observation that are looked at, so that images take no longer
_USUAL_SHARE, _JUMP_FACTOR = 0.9, 2.0


def shows_other_resets(obs: Array, terminals: Array, timeouts: Array) -> bool:
    """Whether the observations fail to jump at the timeouts, or also jump at regular intervals.

    Args:
        obs: `(ticks, ...)` the observations of all episodes, one after another.
        terminals: `(ticks,)` whether an episode terminates at a row.
        timeouts: `(ticks,)` whether one is thought to be cut off there.
    """
    is_inner = ~(terminals | timeouts)
    if not is_inner[:-1].any():
        return False
    steps = _step_sizes(obs)
    jumps = steps > _JUMP_FACTOR * np.quantile(steps[is_inner[:-1]], _USUAL_SHARE)
    if timeouts[:-1].any() and jumps[timeouts[:-1]].mean() <= 0.5:
        return True
    padded = np.pad(steps, 1)
    jumps &= steps > np.maximum(padded[:-2], padded[2:]) * _JUMP_FACTOR  # no spell of fast motion
    is_inner[-1] = not terminals[-1]  # the file's end counts as a jump
    since, jumps = ticks_since(terminals)[is_inner], np.append(jumps, True)[is_inner]
    hits, rows = np.bincount(since, jumps), np.bincount(since)
    limits = np.flatnonzero(hits)
    return any(hits[n::n].sum() > max(1, rows[n::n].sum() / 2) for n in limits)


def ticks_since(ends: Array) -> Array:
    """`(ticks,)` each row's place after the latest of the flags `ends` before it, from 1."""
    done = np.arange(1, len(ends) + 1)
    return done - np.maximum.accumulate(np.append(0, (done * ends)[:-1]))


def _step_sizes(obs: Array) -> Array:
    """`(ticks - 1,)` how far each row lies from the next, in the spreads of the entries."""
    flat = obs.reshape(len(obs), -1)
    flat = np.nan_to_num(flat[:, :: math.ceil(flat.shape[1] / _MOST_ENTRIES) or 1].astype(float))
    spread = flat.std(axis=0)
    return np.linalg.norm(np.diff(flat, axis=0) / np.where(spread > 0, spread, 1), axis=1)
