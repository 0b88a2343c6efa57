"""`Option`: one option as Sutton, Precup and Singh (1999) define it, made of plain functions."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_results import checked_flag
from hrl.protocols import Array
from hrl.runtime.checks import check_count, check_range
from hrl.spaces import check_parameter_space


@dataclass(frozen=True)
class Option:
    """A closed-loop option: a controller, a test for starting, and a test or a chance of ending.

    Each is a function of one observation, not of a batch.

    An option with `begin` or a `parameter` has a *state*, which `act`, `is_done` and `end_chance`
    get after the observation. It is what `begin` has returned, or without that the parameter.
    `act` may change it in place. It must be something that `copy.deepcopy` can copy.

    Args:
        name: the option's name in messages and tables.
        act: the controller. It gives a low-level action: a dict or a tuple if the env's is one.
        is_done: the termination test, which is asked after every tick. It gives True or False.
        end_chance: the probability β with which it ends after a tick, unless `is_done` ends it.
            The draws follow from the episode's seed.
        can_start: the initiation test. By default the option can always start.
        begin: makes the state from the option's first observation, and from its parameter if it
            has one.
        parameter: a bounded Box, from which the policy chooses a value together with the option.
        parameter_of: for cloning, the parameter that an expert seems to have had at a tick. It
            gets the expert's observations from that tick on, at most `max_ticks` + 1 of them.
        max_ticks: ends an option that has not ended before.
    """

    name: str
    _: KW_ONLY
    act: Callable[..., Any]
    is_done: Callable[..., bool] | None = None
    end_chance: Callable[..., float] | None = None
    can_start: Callable[[Any], bool] | None = None
    begin: Callable[..., Any] | None = None
    parameter: gym.spaces.Box | None = None
    parameter_of: Callable[[Sequence[Any]], Any] | None = None
    max_ticks: int = 100

    def __post_init__(self) -> None:
        check_count("max_ticks", self.max_ticks)
        if self.parameter is not None:
            check_parameter_space(self.parameter, self.name)
        elif self.parameter_of is not None:
            raise InputError(f"the option {self.name!r} has parameter_of, but no parameter")

    @property
    def _has_state(self) -> bool:
        return self.begin is not None or self.parameter is not None

    def _starts_in(self, obs: Any) -> bool:
        return self.can_start is None or self._truth(self.can_start(obs), "can_start")

    def _state_at(self, obs: Any, parameter: Array | None) -> tuple[Any, ...]:
        """The further arguments of the option's functions, if it begins here."""
        given = () if parameter is None else (parameter,)
        return given if self.begin is None else (self.begin(obs, *given),)

    def _chance_to_end(self, obs: Any, state: tuple[Any, ...] = ()) -> float:
        if self.is_done is not None and self._truth(self.is_done(obs, *state), "is_done"):
            return 1.0
        if self.end_chance is None:
            return 0.0
        chance = self.end_chance(obs, *state)
        chance = chance.item() if isinstance(chance, np.ndarray) and chance.size == 1 else chance
        check_range(f"end_chance of the option {self.name!r}", chance, 0, 1)
        return float(chance)

    def _parameter_in(self, later_obs: Sequence[Any]) -> Array | None:
        if (space := self.parameter) is None:
            return None
        if self.parameter_of is None:
            raise InputError(f"to label demonstrations, give the option {self.name!r} parameter_of")
        found = np.asarray(self.parameter_of(later_obs), space.dtype)
        if found.size != space.low.size or not np.isfinite(found).all():
            raise InputError(
                f"expected a value of {space} from parameter_of of {self.name!r}, got {found}"
            )
        return found.reshape(space.shape).clip(space.low, space.high)

    def _truth(self, answer: Any, test: str) -> bool:
        if isinstance(answer, bool | np.bool_):
            return bool(answer)
        try:
            return checked_flag(answer, test)
        except InputError:
            raise InputError(
                f"expected True or False from {test} of the option {self.name!r}, got "
                f"{answer!r:.80}; a probability of ending is its end_chance"
            ) from None
