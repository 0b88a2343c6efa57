"""`ClosedLoopOptions`: a planner of `Option`s."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.protocols import Array, Drawn, PlanStatus
from hrl.spaces import choices_of, option_numbers
from hrl.transitions import Trajectory
from hrl.trees import TreeBox, flat_space, unbatch
from hrl.trees.box import action_rows
from planners.labels import action_errors, continuous_entries
from planners.option import Option

_PLAN = np.dtype([("option", "i8"), ("state", "O")])
_LEAST_TO_GO_ON = 0.5  # a label lasts for the median of the option's lengths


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
        self.parameter_spaces = [option.parameter for option in options]
        self.needs_draws = any(option.end_chance is not None for option in options)
        self._choices = choices_of(self)
        self._has_state = any(option._has_state for option in options)

    def feasible(self, snapshot: Any) -> Array:
        return np.array([[one._starts_in(obs) for one in self._options] for obs in _obs(snapshot)])

    def start(self, snapshot: Any, options: Array) -> Array:
        if not self._has_state:
            return options
        plans = np.empty(len(options), _PLAN)
        plans["option"] = option_numbers(options)
        for plan, obs, choice in zip(plans, _obs(snapshot), options, strict=True):
            parameter = None if self._choices is None else self._choices.parameter(choice)
            plan["state"] = self._options[plan["option"]]._state_at(obs, parameter)
        return plans

    def act(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        running = self._running(snapshot, plans)
        return self._batch([option.act(obs, *state) for option, obs, state in running])

    def status(self, snapshot: Any, plans: Array, elapsed: Array) -> Array:
        running = zip(self._running(snapshot, plans), elapsed, strict=True)
        chances = [
            1.0 if ticks >= option.max_ticks else option._chance_to_end(obs, state)
            for (option, obs, state), ticks in running
        ]
        drawn = snapshot.uniform(1)[:, 0] if self.needs_draws else 0.0
        return np.where(np.array(chances) > drawn, PlanStatus.FINISHED, PlanStatus.RUNNING)

    def label(self, trajectory: Trajectory) -> tuple[Array, Array]:
        """Label each tick with the option that agrees best with the expert until it would end."""
        obs: Any = trajectory.obs
        if isinstance(self._space, TreeBox):
            obs = unbatch(self._space.split(obs))
        fits = [
            (self._fit_with_state if option._has_state else self._fit)(option, obs, trajectory.acts)
            for option in self._options
        ]
        errors, lengths, parameters = zip(*fits, strict=True)
        best, ticks = np.argmin(errors, axis=0), np.arange(len(trajectory))
        durations = np.array(lengths)[best, ticks]
        if self._choices is None:
            return best, durations
        chosen = [self._choices.choice(k, parameters[k][tick]) for tick, k in enumerate(best)]
        return np.array(chosen), durations

    def _fit(self, option: Option, obs: Any, acts: Array) -> tuple[Array, Array, list[Any]]:
        """If the option began at each tick: its mean error, its length, and its parameter."""
        ticks = np.arange(len(acts))
        total = np.append(0, self._errors([option.act(one) for one in obs[:-1]], acts).cumsum())
        goes_on = 1 - np.array([option._chance_to_end(one) for one in obs[1:]])
        hazard = np.append(0, -np.log(goes_on.clip(_LEAST_TO_GO_ON / 2)).cumsum())
        ends = hazard.searchsorted(hazard[:-1] - math.log(_LEAST_TO_GO_ON) - 1e-9)
        ends = np.minimum(ends, np.minimum(ticks + option.max_ticks, len(acts)))
        return (total[ends] - total[:-1]) / (ends - ticks), ends - ticks, [None] * len(acts)

    def _fit_with_state(
        self, option: Option, obs: Any, acts: Array
    ) -> tuple[Array, Array, list[Any]]:
        """`_fit` for an option that has to be run along the observations from each tick anew."""
        errors, lengths, parameters = [], [], []
        for tick in range(len(acts)):
            later = obs[tick : tick + option.max_ticks + 1]
            parameters.append(parameter := option._parameter_in(later))
            state = option._state_at(later[0], None if parameter is None else parameter.copy())
            planned, goes_on = list[Any](), 1.0
            while goes_on > _LEAST_TO_GO_ON and len(planned) + 1 < len(later):
                planned.append(option.act(later[len(planned)], *state))
                goes_on *= 1 - option._chance_to_end(later[len(planned)], state)
            errors.append(self._errors(planned, acts[tick : tick + len(planned)]).mean())
            lengths.append(len(planned))
        return np.array(errors), np.array(lengths), parameters

    def _errors(self, actions: list[Any], expert: Array) -> Array:
        planned, space = self._batch(actions), self._action_space
        if planned.dtype.kind == "O" or planned[0].size != expert[0].size:
            raise InputError(
                f"expected actions of shape {expert.shape[1:]} from the options, got {planned[0]}; "
                "to label Dict or Tuple actions, give ClosedLoopOptions the env's action_space"
            )
        return action_errors(
            planned.reshape(expert.shape)[:, None],
            expert[:, None],
            continuous_entries(space) if isinstance(space, TreeBox) else expert.dtype.kind == "f",
        )[:, 0].astype(float)

    def _running(self, snapshot: Any, plans: Array) -> Iterator[tuple[Option, Any, Any]]:
        """Each row's option, its observation, and the further arguments of its functions."""
        for plan, obs in zip(plans.tolist(), _obs(snapshot), strict=True):
            number, state = plan if self._has_state else (plan, ())
            yield self._options[number], obs, state

    def _batch(self, actions: list[Any]) -> Array:
        """Stack actions. Nested ones become rows if their space is known, and else objects."""
        if isinstance(self._action_space, TreeBox):
            return action_rows(self._action_space, actions)
        try:
            return np.array(actions)
        except ValueError:  # tuples whose parts differ in shape
            return np.fromiter(actions, object)


def _obs(snapshot: Any) -> Any:
    return snapshot.snapshot if isinstance(snapshot, Drawn) else snapshot
