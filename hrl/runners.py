"""The interface between `OptionsExecutor` and the code that runs options to their end.

There are two such runners: the general loop, and a compiled kernel that a planner may offer.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

from hrl.protocols import Array, BatchedEnv

__all__: list[str] = []


class OptionBatch(NamedTuple):
    """For each of `rows`: its observation, its plan, whether that is forced, and the ticks that
    are left until its episode is truncated, which may be infinite."""

    rows: Array
    obs: Array
    plans: Array
    forced: Array
    ticks_left: Array


class OptionResults(NamedTuple):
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


OptionRunner = Callable[[OptionBatch], OptionResults]


@runtime_checkable
class FusedPlanner(Protocol):
    """A planner that can run whole options on some envs in one compiled kernel."""

    def fused_runner(
        self, env: BatchedEnv, *, redecide_forced: bool, threads: int
    ) -> OptionRunner | None:
        """The kernel for `env`, or None if the executor must use its general loop."""


@runtime_checkable
class TrustedEnv(Protocol):
    """A `BatchedEnv` that can vouch for its results, so that the executor need not check them."""

    @property
    def _needs_checks(self) -> bool:
        """False if `reset` and `step` always give fresh, finite arrays of the right shapes."""
