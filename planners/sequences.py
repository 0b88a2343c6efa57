"""`ActionSequences` and `ActionRepeat`: open-loop options for any env."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.settings import takes
from hrl.settings.planners import RepeatSettings
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space
from hrl.trees.box import action_row
from planners.labels import action_errors, continuous_entries, nearest_options


class ActionSequences:
    """A planner whose options each play a fixed sequence of actions to its end.

    Args:
        action_space: the env's action space. It may be a Dict or a Tuple.
        sequences: the actions of each option. The sequences may differ in length.
        feasible: a function from a batch of snapshots to `(rows, options)` masks. By default every
            option may start.
        fallback: the option for when none may start.
    """

    def __init__(
        self,
        action_space: gym.Space[Any],
        sequences: Sequence[Sequence[Any]],
        *,
        feasible: Callable[[Any], Array] | None = None,
        fallback: int = 0,
    ) -> None:
        if not len(sequences):
            raise InputError("expected at least one sequence of actions, got none")
        action_space = flat_space(action_space)
        self._durations = np.array([len(sequence) for sequence in sequences])
        if not self._durations[empty := self._durations.argmin()]:
            raise InputError(f"expected at least one action in option {empty}, got an empty plan")
        shape = (len(sequences), self._durations.max(), *(action_space.shape or ()))
        self._actions = np.zeros(shape, action_space.dtype)
        for option, sequence in enumerate(sequences):
            self._actions[option, : len(sequence)] = [
                _checked_action(a, action_space) for a in sequence
            ]
        self._space, self._feasible, self.fallback = action_space, feasible, fallback
        self.option_names = [_option_name(sequence) for sequence in sequences]

    def feasible(self, snapshot: Any) -> Array:
        if self._feasible is not None:
            return self._feasible(snapshot)
        return np.ones((len(snapshot), len(self._durations)), bool)

    def start(self, snapshot: Any, options: Array) -> Array:
        return options

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        return self._actions[plans, elapsed]

    def status(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        return (elapsed >= self._durations.take(plans)).view(np.int8)  # RUNNING is 0, FINISHED 1

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        def errors(elapsed: int, starts: int) -> Array:
            planned, demonstrated = self._actions[None, :, elapsed], trajectory.acts[elapsed:, None]
            return self._errors(planned, demonstrated)

        return nearest_options(errors, self._durations, len(trajectory))

    def _errors(self, planned: Array, demonstrated: Array) -> Array:
        return action_errors(planned, demonstrated, continuous_entries(self._space))


@takes(RepeatSettings)
class ActionRepeat(ActionSequences):
    """A planner whose options each repeat one action for some ticks.

    The options are numbered by duration first, and then by action.

    Args:
        action_space: the env's action space.
        actions: the actions to repeat; by default all of a Discrete space.
        **others: `feasible` and `fallback`, as for `ActionSequences`.
    """

    def __init__(
        self,
        action_space: gym.Space[Any],
        ticks: int | Sequence[int] = RepeatSettings.ticks,
        *,
        actions: Sequence[Any] | None = None,
        **others: Any,
    ) -> None:
        if actions is None and isinstance(action_space, gym.spaces.Discrete):
            actions = range(action_space.start, action_space.start + action_space.n)
        if actions is None:
            raise InputError(
                f"expected a list of actions to repeat in {action_space}, got none; "
                "with planner=flat the policy chooses the env's own actions"
            )
        durations = list(ticks) if isinstance(ticks, Sequence) else [ticks]
        for duration in durations:
            check_count("an option's duration in ticks", duration)
        sequences = [[action] * duration for duration in durations for action in actions]
        super().__init__(action_space, sequences, **others)


def _checked_action(action: Any, space: gym.Space[Any]) -> Array:
    if isinstance(space, TreeBox):
        return action_row(space, action)
    given = np.asarray(action)
    if given.dtype.kind in "biuf" and given.size == np.prod(space.shape or ()):
        cast = given.astype(space.dtype).reshape(space.shape or ())
        if np.allclose(cast, given.reshape(cast.shape)) and space.contains(cast):
            return cast
    raise InputError(f"expected actions in {space}, got {action!r}")


def _as_builtins(action: Any) -> Any:
    if isinstance(action, Mapping):
        return {key: _as_builtins(part) for key, part in action.items()}
    if isinstance(action, tuple | list) and any(not np.isscalar(part) for part in action):
        return [_as_builtins(part) for part in action]
    return np.asarray(action).tolist()


def _option_name(sequence: Sequence[Any]) -> str:
    words = [str(_as_builtins(action)) for action in sequence]
    return f"{words[0]} × {len(words)}" if len(set(words)) == 1 else " ".join(words)
