"""`CheckedPlanner`: calls a planner, checks its answers and applies the rules of masks."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, MaskedOptionError
from hrl.protocols import (
    Array,
    DrawingPlanner,
    Drawn,
    Observed,
    ObservingPlanner,
    Planner,
    PlanStatus,
)
from hrl.runtime.checks import check_choice, check_range
from hrl.spaces import Choices, choices_of, option_numbers
from hrl.trees import TreeBox, flat_space
from hrl.trees.box import action_rows

_PLANNER_PARTS = ("option_names", "fallback", "feasible", "start", "act", "status")
_FINISHED, _INFEASIBLE = int(PlanStatus.FINISHED), int(PlanStatus.INFEASIBLE)
_STATUSES = frozenset(map(int, PlanStatus))


class CheckedPlanner:
    """A `Planner` whose answers are checked, and whose mask is never empty.

    Without a planner each action is an option of one tick. Where the actions are not `Discrete`,
    the mask then has one entry, which is always set.

    Args:
        planner: the options, or `None` for a flat policy.
        action_space: the low-level env's.
        on_infeasible: as for `OptionsExecutor`.
        redecide_forced: as for `OptionsExecutor`.

    Attributes:
        planner: the planner that was given, or the stand-in of a flat policy.
        is_flat: whether none was given.
        draws: whether it needs random numbers.
        names: one for each option.
        option_space: what a policy chooses from. Discrete choices count from 0.
        record_space: holds the choices as arrays. It differs for flat Dict and Tuple actions.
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
        action_space = flat_space(action_space)
        self.is_flat = planner is None
        self.planner = _FlatPlanner(action_space) if planner is None else planner
        if missing := [part for part in _PLANNER_PARTS if not hasattr(self.planner, part)]:
            raise InputError(
                f"expected a planner with {', '.join(_PLANNER_PARTS)}, "
                f"got a {type(planner).__name__} without {', '.join(missing)}"
            )
        self._observes = isinstance(planner, ObservingPlanner) and planner.needs_observations
        self.draws = isinstance(planner, DrawingPlanner) and planner.needs_draws
        self.names = tuple(self.planner.option_names)
        if not self.names:
            raise InputError("expected a planner with at least one option, got none")
        check_range("the planner's fallback", self.planner.fallback, 0, len(self.names) - 1)
        self._discrete = planner is not None or isinstance(action_space, gym.spaces.Discrete)
        self.record_space: gym.Space[Any] = action_space
        if (choices := choices_of(planner)) is not None:
            if choices.n != len(self.names):
                raise InputError(f"expected {len(self.names)} parameter_spaces, got {choices.n}")
            self.record_space = choices
        elif self._discrete:
            self.record_space = gym.spaces.Discrete(len(self.names))
        elif isinstance(action_space, gym.spaces.MultiDiscrete) and action_space.start.any():
            self.record_space = gym.spaces.MultiDiscrete(action_space.nvec, action_space.dtype)
        self.option_space: gym.Space[Any] = self.record_space
        if isinstance(self.record_space, TreeBox):
            self.option_space = self.record_space.tree
        self._action_space = action_space
        self._substitutes = on_infeasible == "fallback"
        self._redecide_forced = redecide_forced

    def observation_space(self, low_level: gym.Space[Any]) -> gym.spaces.Dict:
        """What a policy observes: the `low_level` observation and the mask."""
        return gym.spaces.Dict({"obs": low_level, "mask": gym.spaces.MultiBinary(len(self.names))})

    def view(self, snapshot: Any, obs: Array, keys: Array, rows: Array) -> Any:
        """What the other methods take as the snapshot of `rows`. `obs` and `keys` are of all."""
        if self.draws:
            return Drawn(obs.take(rows, axis=0), snapshot, keys[rows])
        return Observed(obs.take(rows, axis=0), snapshot) if self._observes else snapshot

    def masks(self, snapshot: Any, rows: int) -> tuple[Array, Array]:
        """The options that may start, as `with_fallback` gives them. `rows` is their number."""
        if (mask := np.array(self.planner.feasible(snapshot))).dtype != bool:
            if mask.dtype.kind not in "iuf" or np.count_nonzero(mask != mask.astype(bool)):
                raise InputError(
                    f"expected True or False for each option from the planner's feasible, "
                    f"got {mask.tolist()!r:.80}"
                )
            mask = mask.astype(bool)
        if mask.shape != (rows, len(self.names)):
            raise InputError(
                f"expected a mask of shape {(rows, len(self.names))} (rows, options) "
                f"from the planner, got {mask.shape}"
            )
        return self.with_fallback(mask)

    def with_fallback(self, mask: Array) -> tuple[Array, Array]:
        """Allow the fallback in the empty rows of `mask`, in place.

        Returns:
            The mask, `(rows, options)`, and which rows are forced in that way, `(rows,)`.
        """
        forced: Array = ~np.logical_or.reduce(mask, axis=1)
        if np.count_nonzero(forced):
            mask[:, self.planner.fallback] |= forced
        return mask, forced

    def admit(self, choices: Any, mask: Array) -> tuple[Array, Array]:
        """Check a policy's `choices` against `mask`, which is `(rows, options)`.

        Returns:
            The options that will run, `(rows, ...)`, and which of them stand in for a masked
            choice, `(rows,)`.
        """
        options = self._as_options(choices, len(mask))
        if not self._discrete:
            return options, np.zeros(len(mask), bool)
        numbers = option_numbers(options)
        masked = ~mask[np.arange(len(mask)), numbers]
        if np.count_nonzero(masked):
            if not self._substitutes:
                row = masked.argmax()
                allowed = ", ".join(map(str, np.flatnonzero(mask[row])))
                raise MaskedOptionError(
                    f"option {numbers[row]} ({self.names[numbers[row]]}) is masked; expected one "
                    f"of {allowed}. For a learner that knows no masks set on_infeasible='fallback'"
                )
            # The fallback itself may be masked: the allowed option nearest in number then runs.
            distance = np.abs(np.arange(len(self.names)) - numbers[masked, None])
            distance[:, self.planner.fallback] = 0
            nearest = np.where(mask[masked], distance, len(self.names)).argmin(axis=1)
            if isinstance(space := self.record_space, Choices):
                nearest = np.array(list(map(space.choice, nearest)))
            options[masked] = nearest
        return options, masked

    def start(self, snapshot: Any, options: Array) -> Array:
        """The plans of `options`, `(rows, ...)`."""
        plans = np.asarray(self.planner.start(snapshot, options))
        if plans.shape[:1] != options.shape[:1] or not plans.size:
            raise InputError(
                f"expected {len(options)} plans, none of them empty, from the planner, "
                f"got an array of shape {plans.shape}"
            )
        return plans

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        """Each plan's next action, `(rows, ...)` with the dtype of the action space."""
        given, space = self.planner.act(snapshot, plans, elapsed), self._action_space
        actions = action_rows(space, given) if isinstance(space, TreeBox) else np.asarray(given)
        shape = (len(plans), *(space.shape or ()))
        if actions.shape != shape:
            raise InputError(
                f"expected actions of shape {shape} for {space} from the planner, "
                f"got {actions.shape}"
            )
        if actions.dtype != space.dtype and not _can_hold(space, actions):
            raise InputError(f"expected actions in {space} from the planner, got {actions}")
        return actions.astype(space.dtype)  # a copy: the planner may reuse its array

    def must_stop(
        self, snapshot: Any, plans: Array, elapsed: Array, forced: Array
    ) -> tuple[Array, Array]:
        """Ask the planner's `status`: which plans stop now, and which of those are aborted.

        A forced plan is never aborted, since nothing else was feasible either. With
        `redecide_forced` it stops after every tick. All flags are `(rows,)`.
        """
        status = np.asarray(self.planner.status(snapshot, plans, elapsed))
        if status.shape != elapsed.shape:
            raise InputError(
                f"expected statuses of shape {elapsed.shape} from the planner, got {status.shape}"
            )
        if not _STATUSES.issuperset(status.tolist()):
            raise InputError(
                f"expected a PlanStatus for each plan from the planner, got {status.tolist()!r:.80}"
            )
        aborted = (status == _INFEASIBLE) > forced  # infeasible and not forced
        stop = (status == _FINISHED) | aborted
        return (stop | forced if self._redecide_forced else stop), aborted

    def _as_options(self, choices: Any, rows: int) -> Array:
        space = self.record_space
        options = action_rows(space, choices) if isinstance(space, TreeBox) else np.array(choices)
        shape = (rows, *(space.shape or ()))
        if options.size != math.prod(shape):
            advice = "; make one with the space's choice(option, parameter)"
            advice *= isinstance(space, Choices)
            raise InputError(f"expected choices of shape {shape}, got {options.shape}{advice}")
        options = options.reshape(shape)
        if isinstance(space, Choices):
            if not (_are_choices(space, options) and np.isin(options[:, 0], range(space.n)).all()):
                raise InputError(
                    f"expected an option from 0 to {space.n - 1} and then parameters, got {choices}"
                )
        elif self._discrete:
            whole = options.dtype.kind in "iu"  # and as unsigned, a negative one is too large
            if not whole or np.count_nonzero(options.astype(np.uint64) >= len(self.names)):
                raise InputError(f"expected options from 0 to {len(self.names) - 1}, got {choices}")
        elif not _are_choices(space, options):
            raise InputError(f"expected choices in {space}, got {choices}")
        return options.astype(space.dtype, copy=False)


def _can_hold(space: gym.Space[Any], values: Array) -> bool:
    """Whether a cast to the space's dtype does no more to `values` than to round floats."""
    if values.dtype.kind not in "biuf":
        return False
    if np.dtype(space.dtype).kind == "f":
        return True
    with np.errstate(invalid="ignore"):
        return not np.count_nonzero(values.astype(space.dtype) != values)


def _are_choices(space: gym.Space[Any], values: Array) -> bool:
    """Whether a flat policy may choose `values`. Those for a Box are clipped later."""
    if isinstance(space, gym.spaces.MultiDiscrete | gym.spaces.MultiBinary):
        classes = space.nvec if isinstance(space, gym.spaces.MultiDiscrete) else 2
        return _can_hold(space, values) and bool(((values >= 0) & (values < classes)).all())
    return values.dtype.kind in "biuf" and not np.count_nonzero(np.isnan(values))


class _FlatPlanner:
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
