"""The interface between `OptionsExecutor` and a compiled kernel that runs options to their end.

A `FusedPlanner` offers such a kernel, an `OptionRunner`. It takes an `OptionBatch` and gives the
same `OptionResults` as the general loop, which is in `hrl.options.running_options`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

from hrl.protocols import Array, BatchedEnv

__all__: list[str] = []


class OptionBatch(NamedTuple):
    """Options that have been chosen and are about to run, one in each of some rows of an env.

    Attributes:
        rows: (rows,) the numbers of the env's rows, as int64.
        obs: (rows, ...) the observation before the first tick.
        plans: (rows, ...) what the planner's `start` returned.
        forced: (rows,) whether the option is a fallback that runs because nothing was feasible.
            Such an option is not aborted.
        ticks_left: (rows,) after how many more ticks the caller wants the episode truncated, as
            floats that may be infinite. The env's own time limit applies as well.
    """

    rows: Array
    obs: Array
    plans: Array
    forced: Array
    ticks_left: Array


class OptionResults(NamedTuple):
    """What running an `OptionBatch` to its end has given, in the order of its rows.

    The `tick_` fields hold the first row's ticks, then the second's, and so on: `duration.sum()`
    in all.

    Attributes:
        duration: (rows,) how many ticks each option ran, at least 1.
        terminated: (rows,) whether its last tick terminated the episode.
        truncated: (rows,) whether the episode was cut off there, and did not terminate.
        aborted: (rows,) whether the option stopped early because its rest was infeasible.
        next_obs: (rows, ...) the observation after the last tick.
        tick_obs: (ticks, ...) the observation before each tick.
        tick_acts: (ticks, ...) the low-level actions.
        tick_rewards: (ticks,) the env's rewards, undiscounted.
        infos: by the env's row, the latest info of each row that has had one.
        feasible: (rows, options) the planner's `feasible` for the new states, which may have empty
            rows. With `None` the executor asks the planner.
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

    def _fused_runner(
        self, env: BatchedEnv, *, redecide_forced: bool, threads: int
    ) -> OptionRunner | None:
        """The kernel for `env`, or `None` if the executor must use its general loop.

        Args:
            env: the env that the kernel will advance.
            redecide_forced: whether a forced option stops after one tick.
            threads: how many threads may share the rows. The results must not depend on it.
        """


JointRunner = Callable[[Array, Array], tuple[Array, OptionResults]]
"""Advances a `JointEnv` with one kind of agent until some options have ended.

It gets the rows that are present, and their plans. It gives the rows whose options have ended, and
their results without `tick_obs`.
"""


@runtime_checkable
class JointPlanner(Protocol):
    """A planner whose options some `JointEnv` can run from one decision to the next."""

    def _joint_runner(self, env: object) -> JointRunner | None:
        """The runner for `env`, or `None` if the executor must go tick by tick."""


@runtime_checkable
class TrustedEnv(Protocol):
    """A `BatchedEnv` that can vouch for its results, so that the executor need not check them."""

    @property
    def _needs_checks(self) -> bool:
        """False if `reset` and `step` always give fresh, finite arrays of the right shapes."""
