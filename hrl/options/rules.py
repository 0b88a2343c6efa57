"""What it means to run an option, whoever owns the loop."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl._checks import check_choice, check_range
from hrl.errors import InputError, MaskedOptionError
from hrl.protocols import Array, Planner, PlanStatus

_PLANNER_PARTS = ("option_names", "fallback", "feasible", "start", "act", "status")
_FINISHED, _INFEASIBLE = int(PlanStatus.FINISHED), int(PlanStatus.INFEASIBLE)


class OptionRules:
    """Asks a planner its four questions, checks the answers and applies the semantics of options.

    Without a planner each action is an option of one tick. A continuous action then has a mask
    of one entry, which is always set.
    """

    def __init__(
        self,
        planner: Planner | None,
        action_space: gym.Space[Any],
        *,
        on_infeasible: str = "raise",
        redecide_forced: bool = False,
    ) -> None:
        check_choice("on_infeasible", on_infeasible, ("raise", "fallback"))
        self.planner = _Flat(action_space) if planner is None else planner
        if missing := [part for part in _PLANNER_PARTS if not hasattr(self.planner, part)]:
            raise InputError(
                f"expected a planner with {', '.join(_PLANNER_PARTS)}, "
                f"got a {type(planner).__name__} without {', '.join(missing)}"
            )
        self.names = tuple(self.planner.option_names)
        if not self.names:
            raise InputError("expected a planner with at least one option, got none")
        check_range("the planner's fallback", self.planner.fallback, 0, len(self.names) - 1)
        self._discrete = planner is not None or isinstance(action_space, gym.spaces.Discrete)
        self.option_space = gym.spaces.Discrete(len(self.names)) if self._discrete else action_space
        self._action_space = action_space
        self._substitutes = on_infeasible == "fallback"
        self._redecide_forced = redecide_forced

    def observation_space(self, low_level: gym.Space[Any]) -> gym.spaces.Dict:
        return gym.spaces.Dict({"obs": low_level, "mask": gym.spaces.MultiBinary(len(self.names))})

    def masks(self, snapshot: Any, rows: int) -> tuple[Array, Array]:
        """Masks that are never empty, and which of them hold the fallback for want of better."""
        mask = np.array(self.planner.feasible(snapshot), bool)
        if mask.shape != (rows, len(self.names)):
            raise InputError(
                f"expected a mask of shape {(rows, len(self.names))} (rows, options) "
                f"from the planner, got {mask.shape}"
            )
        return self.with_fallback(mask)

    def with_fallback(self, mask: Array) -> tuple[Array, Array]:
        forced: Array = ~np.logical_or.reduce(mask, axis=1)
        if np.count_nonzero(forced):
            mask[:, self.planner.fallback] |= forced
        return mask, forced

    def admit(self, choices: Any, mask: Array) -> tuple[Array, Array]:
        """The options that will run, and which of them stand in for a masked choice."""
        options = self._as_options(choices, len(mask))
        if not self._discrete:
            return options, np.zeros(len(mask), bool)
        masked = ~mask[np.arange(len(mask)), options]
        if np.count_nonzero(masked):
            if not self._substitutes:
                row = masked.argmax()
                allowed = ", ".join(map(str, np.flatnonzero(mask[row])))
                raise MaskedOptionError(
                    f"option {options[row]} ({self.names[options[row]]}) is masked; expected one "
                    f"of {allowed}. For a learner that knows no masks set on_infeasible='fallback'"
                )
            # The fallback itself may be masked: the allowed option nearest in number then runs.
            distance = np.abs(np.arange(len(self.names)) - options[masked, None])
            distance[:, self.planner.fallback] = 0
            options[masked] = np.where(mask[masked], distance, len(self.names)).argmin(axis=1)
        return options, masked

    def start(self, snapshot: Any, options: Array) -> Array:
        plans = np.asarray(self.planner.start(snapshot, options))
        if plans.shape[:1] != options.shape[:1] or not plans.size:
            raise InputError(
                f"expected {len(options)} plans, none of them empty, from the planner, "
                f"got an array of shape {plans.shape}"
            )
        return plans

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        actions = np.asarray(self.planner.act(snapshot, plans, elapsed))
        shape = (len(plans), *(self._action_space.shape or ()))
        if actions.shape != shape:
            raise InputError(
                f"expected actions of shape {shape} for {self._action_space} from the planner, "
                f"got {actions.shape}"
            )
        return actions.astype(self._action_space.dtype)  # a copy: the planner may reuse its array

    def must_stop(
        self, snapshot: Any, plans: Array, elapsed: Array, forced: Array
    ) -> tuple[Array, Array]:
        """Which plans stop before the next tick, and which of those are aborted."""
        status = np.asarray(self.planner.status(snapshot, plans, elapsed))
        if status.shape != elapsed.shape:
            raise InputError(
                f"expected statuses of shape {elapsed.shape} from the planner, got {status.shape}"
            )
        aborted = (status == _INFEASIBLE) > forced
        stop = (status == _FINISHED) | aborted
        return (stop | forced if self._redecide_forced else stop), aborted

    def _as_options(self, choices: Any, rows: int) -> Array:
        options = np.array(choices)
        shape = (rows, *(self.option_space.shape or ()))
        if options.size != math.prod(shape):
            raise InputError(f"expected choices of shape {shape}, got {options.shape}")
        if self._discrete:
            whole = options.dtype.kind in "iu"  # and as unsigned, a negative one is too large
            if not whole or np.count_nonzero(options.astype(np.uint64) >= len(self.names)):
                raise InputError(f"expected options from 0 to {len(self.names) - 1}, got {choices}")
        return options.reshape(shape).astype(self.option_space.dtype, copy=False)


class _Flat:
    """The planner of a flat policy, whose choice is the action."""

    fallback = 0

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space = space
        self.option_names: Sequence[str] = ["action"]
        if isinstance(space, gym.spaces.Discrete):
            self.option_names = [f"action {space.start + index}" for index in range(space.n)]

    def feasible(self, snapshot: Any) -> Array:
        return np.ones((len(snapshot), len(self.option_names)), bool)

    def start(self, snapshot: Any, options: Array) -> Array:
        if isinstance(self._space, gym.spaces.Box):
            return np.clip(options, self._space.low, self._space.high)
        return options + getattr(self._space, "start", 0)

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        return plans

    def status(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        return np.full(len(plans), PlanStatus.FINISHED)
