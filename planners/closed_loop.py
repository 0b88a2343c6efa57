"""`Option` and `ClosedLoopOptions`: options as Sutton, Precup and Singh (1999) define them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_results import checked_flag
from hrl.protocols import Array, PlanStatus
from hrl.runtime.checks import check_count
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space, unbatch
from hrl.trees.box import action_rows
from planners.labels import action_errors, continuous_entries


@dataclass(frozen=True)
class Option:
    """A closed-loop option: a controller, a test for starting and a test for stopping.

    Each is a function of one observation, not of a batch. The tests give True or False. For a
    termination with the probability β, draw in the test: `rng.random() < beta(obs)`.

    Args:
        name: the option's name in messages and tables.
        act: the controller. It gives a low-level action: a dict or a tuple if the env's is one.
        is_done: the termination test, which is asked after every tick.
        can_start: the initiation test. By default the option can always start.
        max_ticks: ends an option whose termination test never holds.
    """

    name: str
    _: KW_ONLY
    act: Callable[[Any], Any]
    is_done: Callable[[Any], bool]
    can_start: Callable[[Any], bool] | None = None
    max_ticks: int = 100

    def __post_init__(self) -> None:
        check_count("max_ticks", self.max_ticks)

    def _starts_in(self, obs: Any) -> bool:
        return self.can_start is None or self._truth(self.can_start(obs), "can_start")

    def _ends_in(self, obs: Any) -> bool:
        return self._truth(self.is_done(obs), "is_done")

    def _truth(self, answer: Any, test: str) -> bool:
        if isinstance(answer, bool | np.bool_):
            return bool(answer)
        try:
            return checked_flag(answer, test)
        except InputError:
            raise InputError(
                f"expected True or False from {test} of the option {self.name!r}, got "
                f"{answer!r:.80}; for a probability p, give rng.random() < p"
            ) from None


class ClosedLoopOptions:
    """A planner of `Option`s, for an env whose snapshot is its observation or another array.

    Args:
        options: the options, in the order in which a policy numbers them.
        fallback: the option for when none can start.
        observation_space: the env's. It is needed only to label nested observations.
        action_space: the env's. It is needed only to label Dict or Tuple actions.
    """

    def __init__(
        self,
        options: Sequence[Option],
        fallback: int = 0,
        observation_space: gym.Space[Any] | None = None,
        action_space: gym.Space[Any] | None = None,
    ) -> None:
        self._action_space = None if action_space is None else flat_space(action_space)
        self._space = None if observation_space is None else flat_space(observation_space)
        if not options:
            raise InputError("expected at least one option, got none")
        self._options, self.fallback = tuple(options), fallback
        self.option_names = [option.name for option in options]

    def feasible(self, snapshot: Array) -> Array:
        return np.array([[option._starts_in(obs) for option in self._options] for obs in snapshot])

    def start(self, snapshot: Array, options: Array) -> Array:
        return options

    def act(self, snapshot: Array, plans: Array, elapsed: Array) -> Array:
        running = zip(plans, snapshot, strict=True)
        return self._batch([self._options[k].act(obs) for k, obs in running])

    def status(self, snapshot: Array, plans: Array, elapsed: Array) -> Array:
        done = [
            ticks >= self._options[k].max_ticks or self._options[k]._ends_in(obs)
            for k, obs, ticks in zip(plans, snapshot, elapsed, strict=True)
        ]
        return np.where(done, PlanStatus.FINISHED, PlanStatus.RUNNING)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the option that agrees best with the expert until it would end."""
        ticks, options = np.arange(len(trajectory)), self._options
        all_obs: Any = trajectory.obs
        if isinstance(self._space, TreeBox):
            all_obs = unbatch(self._space.split(all_obs))
        planned = self._batch([option.act(obs) for obs in all_obs[:-1] for option in options])
        expert, space = trajectory.acts, self._action_space
        if planned.dtype.kind == "O" or planned[0].size != expert[0].size:
            raise InputError(
                f"expected actions of shape {expert.shape[1:]} from the options, got {planned[0]}; "
                "to label Dict or Tuple actions, give ClosedLoopOptions the env's action_space"
            )
        errors = action_errors(
            planned.reshape(len(ticks), len(options), *expert.shape[1:]),
            expert[:, None],
            continuous_entries(space) if isinstance(space, TreeBox) else expert.dtype.kind == "f",
        )
        total = np.concatenate([np.zeros((1, len(options))), np.cumsum(errors, axis=0)])
        # Where an option that is begun at each tick would end: at its next `is_done`.
        done = np.array([[option._ends_in(obs) for option in options] for obs in all_obs[1:]])
        ends = np.where(done, ticks[:, None] + 1, len(ticks))
        ends = np.minimum.accumulate(ends[::-1], axis=0)[::-1]
        ends = np.minimum(ends, ticks[:, None] + [option.max_ticks for option in options])
        lengths = ends - ticks[:, None]
        best = ((np.take_along_axis(total, ends, axis=0) - total[:-1]) / lengths).argmin(axis=1)
        return best, lengths[ticks, best]

    def _batch(self, actions: list[Any]) -> Array:
        """Stack actions. Nested ones become rows if their space is known, and else objects."""
        if isinstance(self._action_space, TreeBox):
            return action_rows(self._action_space, actions)
        try:
            return np.array(actions)
        except ValueError:  # tuples whose parts differ in shape
            return np.fromiter(actions, object)
