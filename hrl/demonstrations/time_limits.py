"""Tells time limits from terminations in trajectories that other programs have recorded.

Many, such as the `imitation` library, set `terminal` for both. Then only the trajectory's length
keeps them apart, or its last info, under the key that Stable-Baselines3's vector envs add.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hrl.demonstrations.stored import StoredTrajectory
from hrl.errors import InputError
from hrl.protocols import Array

TRUNCATED = "TimeLimit.truncated"


def checked_terminal(flag: Any) -> bool:
    if np.ndim(flag) or flag not in (True, False):
        raise InputError(f"expected terminal to be True or False, got {flag!r}")
    return bool(flag)


def with_ending(one: StoredTrajectory, infos: Sequence[Any] | None) -> StoredTrajectory:
    """Another library's trajectory, which is `terminal` no longer if its infos say otherwise."""
    if not one.terminal:
        return one
    cut_off = _hit_time_limit(infos)
    return one._replace(terminal=not cut_off, may_be_cut_off=cut_off is None)


def _hit_time_limit(infos: Sequence[Any] | None) -> bool | None:
    """Whether the last of `infos` reports a time limit, or `None` if it does not say.

    An info is a dict, or its jsonpickle text. That is read as plain JSON and never unpickled.
    """
    if infos is None or not len(infos):
        return None
    # Indexing the infos that `imitation` has loaded from a folder would unpickle one.
    last = getattr(infos, "_encoded_list", infos)[-1]
    try:
        last = json.loads(last) if isinstance(last, str) else last
    except ValueError as error:
        raise InputError(f"its last info is damaged: {error}") from None
    if not isinstance(last, Mapping) or (flag := last.get(TRUNCATED)) is None:
        return None
    if isinstance(flag, Mapping):  # a NumPy bool: with its value, or with its byte in base64
        return flag.get("value") is True or '"AQ=="' in json.dumps(flag)
    return bool(flag)


def may_be_time_limit(
    unexplained: Sequence[int], lengths: Sequence[int], time_limit: float | None
) -> bool:
    """Whether `terminal` trajectories look as if an unknown time limit had cut them off.

    They do if two or more, or the only one, are exactly as long as the longest trajectory. Where
    the env's limit is known and is another, it takes more than half of them.

    Args:
        unexplained: the ticks of each `terminal` trajectory whose infos do not say why it ended.
        lengths: the ticks of every trajectory.
        time_limit: the env's, in ticks. It is infinite for none, and None if it is unknown.
    """
    if (longest := max(lengths)) == 1 or time_limit == math.inf:
        return False
    least = min(2, len(lengths)) if time_limit is None else max(2, len(lengths) // 2 + 1)
    return unexplained.count(longest) >= least


def check_endings(
    unexplained: Sequence[int], lengths: Sequence[int], time_limit: float | None
) -> None:
    """Raise an `InputError` if `may_be_time_limit` holds for the same arguments."""
    if may_be_time_limit(unexplained, lengths, time_limit):
        ticks = max(lengths)
        raise InputError(
            f"{unexplained.count(ticks)} of {len(lengths)} demonstrations are terminal after "
            f"exactly {ticks} ticks, and nothing says whether a time limit cut them off. Store "
            "timeouts beside terminals, or record them with imitation's exclude_infos=False. Or "
            f"give Demonstrations time_limit={ticks}, or math.inf if they did terminate, and save "
            "them. In a command, strict_demos=false takes them as terminations"
        )


def usual_limit(cut_off: Array) -> int:
    """The greatest of the lengths of cut-off episodes, if several and most have it, or else 0."""
    count = np.count_nonzero(cut_off == cut_off.max(initial=0))
    return int(cut_off.max()) if count > max(1, len(cut_off) / 2) else 0
