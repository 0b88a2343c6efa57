"""`split_ticks`: cuts arrays with a row for each tick into episodes.

An episode ends at a flag, and also at a *break*, where a row's next observation is not that of the
following row. A break without a flag is a time limit that the file does not mark, or a gap.
"""

import math
import warnings
from collections.abc import Mapping

import numpy as np

from hrl.demonstrations.resets import shows_other_resets, ticks_since
from hrl.demonstrations.stored import StoredTrajectory
from hrl.demonstrations.time_limits import may_be_time_limit, usual_limit
from hrl.errors import InputError
from hrl.protocols import Array

Columns = Mapping[str, Array]

_RUN_TOGETHER = (
    "its last row ends no episode, and it has no timeouts or next_observations, so episodes that "
    "hit a time limit would run together; add either, or load it with time_limit=TICKS"
)
_OTHER_RESETS = (
    "it has no timeouts or next_observations, and the jumps in its observations do not fit its "
    "terminals and the env's time limit. It may have been recorded under another limit, so that "
    "episodes would run together; add either array, or load it with that time_limit=TICKS"
)
_STAY_SET = (
    "most of its terminals are followed by more of the same episode, or by another terminal, and "
    "nothing else shows where episodes end; set terminals only on an episode's last tick, or add "
    "timeouts and next_observations"
)


def split_ticks(
    columns: Columns, time_limit: float | None, is_gymnasiums: bool
) -> list[StoredTrajectory]:
    """Cut the rows into episodes and pieces of episodes. Only a whole episode keeps its rewards.

    Args:
        columns: the arrays, by D4RL's names.
        time_limit: as for `Demonstrations`.
        is_gymnasiums: the file calls its terminals as Gymnasium does, so each is a termination.
    """
    obs, acts, breaks = columns["observations"], columns["actions"], _breaks(columns)
    after, rewards = columns.get("next_observations"), rewards_of(columns)
    terminals, timeouts, doubt = _endings(columns, breaks, time_limit)
    stops = np.append(np.flatnonzero((terminals | timeouts | breaks)[:-1]) + 1, len(acts))
    lengths, is_flagged = np.diff(stops, prepend=0), (terminals | timeouts)[stops - 1]
    is_shuffled = np.median(lengths) == 1 and not is_flagged.all()

    is_terminal = (terminals if is_gymnasiums else terminals & ~timeouts)[stops - 1]
    is_explained = "timeouts" in columns or is_gymnasiums or is_shuffled
    if not is_explained:
        is_terminal &= lengths != time_limit
    is_whole = _are_whole(columns, is_flagged, stops, time_limit)
    if "episode_starts" in columns and "terminals" not in columns and not is_shuffled:
        is_terminal &= is_whole  # a piece does not show how long its episode was
        if is_explained or not may_be_time_limit(
            lengths[is_terminal].tolist(), lengths.tolist(), time_limit
        ):
            is_explained = True
        elif _are_cut_off(stops, time_limit, rewards):
            is_terminal &= lengths < lengths.max()
            is_explained = True
    if after is None and is_terminal.any():
        warnings.warn(
            "the demonstrations have no next_observations, so each termination's last observation "
            "is taken to equal the one before",
            stacklevel=2,
        )

    is_whole &= doubt is None and not is_shuffled
    is_whole &= is_terminal | (lengths >= usual_limit(lengths[is_whole & ~is_terminal]))
    trajectories = []
    for stop, length, terminal, whole in zip(stops, lengths, is_terminal, is_whole, strict=True):
        start, seen, paid = stop - length, obs[stop - length : stop], rewards if whole else None
        if after is not None or terminal:
            seen = np.concatenate([seen, (obs if after is None else after)[stop - 1 : stop]])
        if len(seen) == 1:
            continue
        ticks = slice(start, start + len(seen) - 1)
        trajectories.append(
            StoredTrajectory(
                seen,
                acts[ticks],
                bool(terminal),
                None if paid is None else paid[ticks],
                may_be_cut_off=bool(terminal and not is_explained),
                lacks_final_obs=bool(terminal and after is None),
                last_reward=float(paid[stop - 1])
                if paid is not None and ticks.stop < stop
                else None,
                doubt=doubt,
            )
        )
    return trajectories


def flags(columns: Columns, name: str, rows: int) -> Array:
    """`(rows,)` booleans. A column that the file lacks is false throughout."""
    values = columns.get(name, np.zeros(rows, bool))
    if values.size != rows or not np.isin(values, (0, 1)).all():
        raise InputError(f"expected {name} to be {rows} values of true or false, got {values}")
    return values.reshape(rows).astype(bool)


def rewards_of(columns: Columns) -> Array | None:
    """`(ticks,)` the rewards, if the file has any."""
    rewards, ticks = columns.get("rewards"), len(columns["actions"])
    if rewards is not None and rewards.size != ticks:
        raise InputError(f"expected {ticks} rewards, one for each action, got {rewards.shape}")
    return None if rewards is None else rewards.reshape(ticks)


def _breaks(columns: Columns) -> Array:
    """`(ticks,)` whether there is a break after each row."""
    obs, acts = columns["observations"], columns["actions"]
    after = columns.get("next_observations")
    if not len(acts) or len(obs) != len(acts) or (after is not None and after.shape != obs.shape):
        shapes = ", ".join(f"{name} {one.shape}" for name, one in columns.items())
        raise InputError(f"expected a row for each tick in every array, got {shapes}")
    if after is None:
        return np.zeros(len(acts), bool)
    differs = after[:-1].astype(np.float32) != obs[1:].astype(np.float32)
    return np.append(differs.any(axis=tuple(range(1, obs.ndim))), False)


def _endings(
    columns: Columns, breaks: Array, time_limit: float | None
) -> tuple[Array, Array, str | None]:
    """The rows that may end an episode by termination, those that cut one off, and any doubt."""
    if not columns.keys() & {"terminals", "timeouts", "next_observations", "episode_starts"}:
        raise InputError(
            "nothing says where an episode ends; add terminals and timeouts, or next_observations"
        )
    terminals, timeouts = (flags(columns, name, len(breaks)) for name in ("terminals", "timeouts"))
    if "episode_starts" in columns:
        starts = flags(columns, "episode_starts", len(breaks))
        # Stable Baselines 2 has a return for each finished episode.
        ends = np.append(starts[1:], len(columns.get("episode_returns", ())) == starts.sum())
        if "terminals" not in columns:
            return ends & ~timeouts, timeouts, None
        timeouts |= ends & ~terminals
    if (goes_on := _goes_on_after_terminals(terminals, timeouts, breaks)) is None:
        return terminals, timeouts, _STAY_SET
    if goes_on:
        return np.zeros_like(terminals), timeouts | (terminals & breaks), None
    if not columns.keys() & {"timeouts", "next_observations", "episode_starts"}:
        if time_limit is None and not terminals[-1]:
            return terminals, timeouts, _RUN_TOGETHER
        if time_limit is not None and math.isfinite(time_limit):
            timeouts = (ticks_since(terminals) % time_limit == 0) & ~terminals
        if shows_other_resets(columns["observations"], terminals, timeouts):
            return terminals, timeouts, _OTHER_RESETS
    return terminals, timeouts, None


def _goes_on_after_terminals(terminals: Array, timeouts: Array, breaks: Array) -> bool | None:
    """Whether `terminals` marks the ticks at a goal and ends nothing, or None if that is unclear.

    It is so in D4RL's mazes. The signs are that a terminal is followed by no break although other
    flags are, that terminals come in runs, and that the timeouts alone are evenly spaced.
    """
    inner = np.flatnonzero((terminals & ~timeouts)[:-1])
    if not len(inner) or terminals.all():
        return False
    repeated = terminals[inner + 1].mean()
    spacing = np.diff(np.flatnonzero(timeouts), prepend=-1)
    is_even = len(spacing) > 1 and np.ptp(spacing) <= 1
    if breaks[terminals | timeouts].any():
        if breaks[inner].mean() > 0.5:
            return False
        return True if repeated >= 0.5 or is_even else None
    if repeated <= 0.5:
        return False
    return True if is_even else None


def _are_cut_off(stops: Array, time_limit: float | None, rewards: Array | None) -> bool:
    """Whether the longest episodes, which are equally long and have no flags, hit a time limit.

    They may have terminated if the env's limit is longer, or if their last reward stands out.
    """
    lengths = np.diff(stops, prepend=0)
    if time_limit is not None:
        return bool(lengths.max() > time_limit)
    if rewards is None:
        return True
    last, others = rewards[stops[lengths == lengths.max()] - 1], np.delete(rewards, stops - 1)
    return not ((last > others.max()) | (last < others.min())).all()


def _are_whole(
    columns: Columns, is_flagged: Array, stops: Array, time_limit: float | None
) -> Array:
    """Which pieces are whole episodes. Only their rewards may stand for the expert's return."""
    if "episode_starts" in columns or ("timeouts" in columns and is_flagged.any()):
        begins = bool(columns.get("episode_starts", np.ones(1)).flat[0])
        return is_flagged & np.append(begins, is_flagged[:-1]) & ~_lack_rewards(columns, stops)
    lengths = np.diff(stops, prepend=0)
    full = lengths.max() if time_limit is None or math.isinf(time_limit) else time_limit
    is_short = ~is_flagged & (lengths < full)
    runs_together = "next_observations" not in columns and not is_flagged[-1] and not is_short[-1]
    # After a gap, no break can be told from a time limit. The other episodes are no fair sample.
    return ~is_short & (not is_short[:-1].any() and not runs_together)


def _lack_rewards(columns: Columns, stops: Array) -> Array:
    """Which pieces do not add up to their episode's stored return, although most others do."""
    stated, rewards = columns.get("episode_returns"), rewards_of(columns)
    starts = np.append(0, stops[:-1])
    is_start = flags(columns, "episode_starts", stops[-1])[starts]
    if stated is None or rewards is None or stated.size != is_start.sum() or not is_start[0]:
        return np.zeros(len(stops), bool)
    sums = np.add.reduceat(rewards.astype(float), starts)
    fits = np.isclose(sums, stated.ravel()[is_start.cumsum() - 1], rtol=1e-4, atol=1e-4)
    return ~fits & (fits[is_start].mean() >= 0.5)
