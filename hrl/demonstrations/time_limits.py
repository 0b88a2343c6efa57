"""Tells time limits from terminations in trajectories of the `imitation` library.

Its recorder sets `terminal` for both. Only the last tick's info keeps them apart, under the key
that Stable-Baselines3's vector envs add.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hrl.errors import InputError

TRUNCATED = "TimeLimit.truncated"


def hit_time_limit(infos: Sequence[Any] | None) -> bool | None:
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


def time_limit_warning(unexplained: Sequence[int], lengths: Sequence[int]) -> str | None:
    """Return a warning if `terminal` trajectories look as if a time limit had cut them off.

    They do if two or more, or the only one, are exactly as long as the longest trajectory.

    Args:
        unexplained: the ticks of each `terminal` trajectory whose infos do not say why it ended.
        lengths: the ticks of every trajectory.
    """
    longest = max(lengths)
    if (count := unexplained.count(longest)) < min(2, len(lengths)):
        return None
    return (
        f"{count} of {len(lengths)} demonstrations are terminal after exactly {longest} ticks and "
        f"have no {TRUNCATED} in their infos. They are taken to have terminated, but `imitation` "
        "sets terminal at time limits too. Record them with exclude_infos=False, or give "
        f"Demonstrations [dataclasses.replace(one, terminal=len(one) < {longest}) for one in "
        "demonstrations.trajectories] and save that. If they did terminate, save them as they are."
    )
