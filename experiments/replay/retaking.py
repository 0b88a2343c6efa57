"""The policies of a replay: `AsStored` repeats a test's choices, and `Retaking` changes some."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from experiments.report.player import Judges
from hrl.errors import InputError
from hrl.protocols import Array, Policy, Situation
from hrl.spaces import Choices
from hrl.transitions import Decisions


class Seats(NamedTuple):
    """What a policy can ask of the env in which it plays.

    Attributes:
        who: the key of the agent in each of some rows. In driving, that is its track id.
        ticks: how long the episode of each has lasted.
        policy: the agent's own.
        space: of its choices.
    """

    who: Callable[[Array], list[int]]
    ticks: Callable[[Array], Array]
    policy: Policy
    space: gym.Space[Any]


class Diverged(Exception):
    """An episode has not gone as it did in the test."""


class AsStored:
    """Makes each agent's stored `choices`, one after another."""

    def __init__(self, choices: Mapping[int, Array], seats: Seats) -> None:
        self._left, self._seats = {key: iter(own) for key, own in choices.items()}, seats

    def __call__(self, seen: Situation) -> Array:
        choices: Any = [next(self._left[key], None) for key in self._seats.who(seen.rows)]
        if any(one is None for one in choices):
            raise Diverged
        return np.reshape(choices, (len(choices), *(self._seats.space.shape or ())))


class Retaking:
    """Lets the policy choose in a changed episode, with the luck that it had in the test.

    An agent repeats its choices for as long as it sees what it saw then. After that, a network that
    samples gets a draw that would have given its choice of that tick in the test. So what differs
    between the two episodes comes from the change, and not from other random numbers.

    Args:
        before: each agent's decisions in the test. Others choose freely.
        judges: the agent's names and network.
        samples: whether that network draws its options.
        ego: the key of the agent on which choices are imposed.
        force: by tick, the choice to impose then or at the next decision.
        seats: the env.

    Attributes:
        imposed: the ticks at which that was done.
    """

    def __init__(
        self,
        before: Mapping[int, Decisions],
        judges: Judges,
        samples: bool,
        ego: int,
        force: Mapping[int, Any],
        seats: Seats,
    ) -> None:
        self._before, self._judges, self._ego, self._seats = before, judges, ego, seats
        self._force = {tick: self._choice(force[tick]) for tick in sorted(force)}
        network, is_discrete = judges.network, isinstance(seats.space, gym.spaces.Discrete)
        self._network = (
            network if samples and is_discrete and network and not network.memory else None
        )
        self._departed, self.imposed = set[int](), list[int]()
        self._chances: Any = cache(lambda key: judges.chances([before[key]], before[key]))

    def __call__(self, seen: Situation) -> Array:
        choices = np.array(self._seats.policy(seen))  # always, for the sake of a policy's memory
        keys, ticks = self._seats.who(seen.rows), self._seats.ticks(seen.rows).tolist()
        coupled = []
        for row, (key, tick) in enumerate(zip(keys, ticks, strict=True)):
            if (then := self._before.get(key)) is None or tick >= len(then.tick_obs):
                continue
            index = int(np.searchsorted(then.first_tick, tick, "right")) - 1
            if self._is_as_before(key, index, tick, seen.obs[row], seen.mask[row]):
                choices[row] = then.option[index]
            else:
                coupled.append((row, key, index))
        if self._network is not None and coupled:
            now = self._network.probabilities(seen.obs, seen.mask)
            for row, key, index in coupled:
                chances, chosen = self._chances(key)[index], self._before[key].option[index]
                choices[row] = coupled_choice(chances, now[row], chosen, (key, ticks[row]))
        if self._force and self._ego in keys:
            row, due = keys.index(self._ego), next(iter(self._force))
            if due <= ticks[row]:
                choices[row] = self._allowed(self._force.pop(due), seen.mask[row], ticks[row])
                self.imposed.append(ticks[row])
        return choices

    def check_all_imposed(self, ticks: int) -> None:
        """Refuse a choice for which the ego's episode, of so many ticks, had no decision left."""
        for tick in self._force:
            raise InputError(
                f"what_if.force names tick {tick}, but the episode ends at tick {ticks} with no "
                "decision from then on"
            )

    def _is_as_before(self, key: int, index: int, tick: int, obs: Array, mask: Array) -> bool:
        """Whether an agent has seen nothing new, up to its decision of that `index` in the test."""
        then = self._before[key]
        is_same = np.array_equal(then.tick_obs[tick], obs) and np.array_equal(
            then.mask[index], mask
        )
        if not is_same or then.first_tick[index] != tick:
            self._departed.add(key)
        return key not in self._departed

    def _choice(self, given: Any) -> Any:
        names, space = self._judges.options, self._seats.space
        if names and (isinstance(given, str) or np.ndim(given) == 0):
            is_number = isinstance(given, int | np.integer) and 0 <= given < len(names)
            if given not in names and not is_number:
                listed = ", ".join(f"{number} ({name})" for number, name in enumerate(names))
                raise InputError(f"what_if.force has no option {given!r}; there are {listed}")
            number = given if is_number else names.index(given)
            return space.choice(number) if isinstance(space, Choices) else number
        try:
            choice = np.reshape(np.asarray(given, space.dtype), space.shape or ())
        except (TypeError, ValueError):
            choice = None
        if choice is None or not space.contains(choice):
            raise InputError(f"what_if.force expected a choice within {space}, got {given!r}")
        return choice

    def _allowed(self, choice: Any, mask: Array, tick: int) -> Any:
        names = self._judges.options
        if names and not mask[number := int(np.ravel(choice)[0])]:
            allowed = ", ".join(f"{one} ({names[one]})" for one in np.flatnonzero(mask))
            raise InputError(
                f"what_if.force: option {number} ({names[number]}) is masked at tick {tick}; "
                f"allowed are {allowed}"
            )
        return choice


def coupled_choice(then: Array, now: Array, chosen: int, seed: tuple[int, ...]) -> int:
    """Draw from the probabilities `now`, with a number that gives `chosen` under those of `then`.

    Over the draws of `chosen`, the result has exactly the probabilities `now`.
    """
    then, sums = then.astype(float) / then.sum(dtype=float), now.cumsum(dtype=float)
    drawn = then[:chosen].sum() + then[chosen] * np.random.default_rng(np.abs(seed)).random()
    return min(int(np.searchsorted(sums, drawn * sums[-1], "right")), int(np.flatnonzero(now)[-1]))
