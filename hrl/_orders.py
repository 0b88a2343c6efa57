"""What the executor asks of whatever runs its options: its own loop, or a fused kernel.

A planner offers such a kernel through a method `_fused(env, redecide_forced, threads)`, which
gives a `Runner`, or None for an env that it has none for.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hrl.protocols import Array


class Orders(NamedTuple):
    """For each of `rows`: its observation, its plan, whether that is forced, and the ticks that
    are left until its episode is truncated, which may be infinite."""

    rows: Array
    obs: Array
    plans: Array
    forced: Array
    ticks_left: Array


class Outcome(NamedTuple):
    """The fields of `Decisions` that running the plans has settled.

    Attributes:
        infos: the latest of each row that has had one.
        feasible: the planner's answer for the new states, if that is known already.
    """

    duration: Array
    terminated: Array
    truncated: Array
    aborted: Array
    next_obs: Array
    tick_obs: Array
    tick_acts: Array
    tick_rewards: Array
    infos: Mapping[int, dict[str, Any]]
    feasible: Array | None = None


Runner = Callable[[Orders], Outcome]
