"""Random, noisy and constant policies. They serve as baselines, and to probe a reward."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.protocols import Array, Planner, Policy, Situation
from hrl.runtime.checks import check_range
from hrl.spaces import Choices, OneHot, choices_of
from hrl.trees import TreeBox, flat_space
from hrl.trees.box import action_rows

_MOST_HELD_ACTIONS = 8


class RandomPolicy:
    """Draws uniformly from the mask, or from `action_space` if that is not `Discrete`.

    Dict and Tuple actions are given as rows, and MultiDiscrete ones count from 0.

    Args:
        action_space: a flat policy's actions, or the `Choices` of options with parameters. Other
            options and `Discrete` actions do not need it.
        seed: seeds the draws.
    """

    takes_masks = True  # a rollout then shows it an env's mask of MultiDiscrete actions

    def __init__(self, action_space: gym.Space[Any] | None = None, seed: int | None = None) -> None:
        self._rng, self._space = np.random.default_rng(seed), None
        if action_space is not None and not isinstance(action_space, gym.spaces.Discrete):
            self._space = flat_space(deepcopy(action_space))
            self._space.seed(seed)
        self._all_at_once = (
            type(action_space) is gym.spaces.Box
            and action_space.is_bounded()
            and np.issubdtype(action_space.dtype or float, np.floating)
        )

    def __call__(self, situation: Situation) -> Array:
        space = self._space
        if isinstance(space, gym.spaces.Box) and self._all_at_once:
            shape = (len(situation.rows), *space.shape)
            return self._rng.uniform(space.low, space.high, shape).astype(space.dtype)
        if isinstance(space, Choices):
            return np.array([space.sample(mask) for mask in situation.mask.astype(np.int8)])
        if isinstance(space, gym.spaces.MultiDiscrete) and not situation.mask.all():
            scores = np.where(situation.mask, self._rng.random(situation.mask.shape), -1)
            parts = np.split(scores, np.cumsum(space.nvec)[:-1], axis=1)
            return np.column_stack([part.argmax(axis=1) for part in parts])
        if space is not None:
            drawn = np.array([space.sample() for _ in situation.rows])
            return drawn - space.start if isinstance(space, gym.spaces.MultiDiscrete) else drawn
        return np.where(situation.mask, self._rng.random(situation.mask.shape), -1).argmax(axis=1)


class RandomOptions(RandomPolicy):
    """A rule that draws uniformly from the options that a planner allows.

    It shows what the options and their shield achieve with no learning at all.

    Args:
        planner: the planner whose options it chooses. With `None` it draws the env's actions.
        action_space: the env's actions.
        seed: seeds the draws.
    """

    def __init__(
        self, planner: Planner | None, action_space: gym.Space[Any], seed: int | None = None
    ) -> None:
        super().__init__(action_space if planner is None else choices_of(planner), seed)
        self.planner = planner


def with_noise(policy: Policy, choices: gym.Space[Any], share: float, seed: int = 0) -> Policy:
    """`policy`, but with `share` of its choices drawn at random from the space `choices`."""
    check_range("share", share, 0, 1)
    if not share:
        return policy
    rng, other = np.random.default_rng(seed), RandomPolicy(choices, seed + 1)
    space = flat_space(choices)

    def noisy(situation: Situation) -> Array:
        theirs = np.array(other(situation))
        kept = rng.random(len(theirs)) >= share
        ours = policy(situation)
        ours = action_rows(space, ours) if isinstance(space, TreeBox) else ours
        theirs[kept] = np.reshape(ours, theirs.shape)[kept]
        return theirs

    return noisy


def in_runs(policy: Policy, ticks: int) -> Policy:
    """`policy`, but each choice is repeated so many times, unless the mask has changed."""
    held: dict[int, tuple[Any, Array, int]] = {}  # by row: the choice, its mask and the ticks left

    def repeating(situation: Situation) -> Array:
        choices = np.array(policy(situation))
        for place, (row, mask) in enumerate(
            zip(situation.rows.tolist(), situation.mask, strict=True)
        ):
            choice, before, left = held.get(row, (None, mask, 0))
            if left and np.array_equal(before, mask):
                choices[place] = choice
            else:
                left = ticks
            held[row] = choices[place], mask, left - 1
        return choices

    return repeating


def held_actions(space: gym.Space[Any]) -> dict[str, Policy]:
    """By name, flat policies that never change their action: simple ways to stall or crash."""

    def holding(choice: Any) -> Policy:
        return lambda situation: np.array([choice] * len(situation.rows))

    def where_allowed(choice: int) -> Policy:
        return lambda seen: np.where(seen.mask[:, choice], choice, seen.mask.argmax(axis=1))

    if isinstance(space, gym.spaces.Discrete):
        choices = range(min(int(space.n), _MOST_HELD_ACTIONS))
        return {f"holding action {space.start + one}": where_allowed(one) for one in choices}
    if isinstance(space, OneHot):
        vectors = np.eye(space.shape[0], dtype=space.dtype)[:_MOST_HELD_ACTIONS]
        return {f"holding action {vector.argmax()}": holding(vector) for vector in vectors}
    space = flat_space(space)
    actions = {"no": np.zeros(space.shape or (), space.dtype)}
    if isinstance(space, TreeBox):
        nearest = space.restore(np.clip(actions["no"], space.low, space.high))
        actions["no"] = space.flatten(nearest)
    if isinstance(space, gym.spaces.Box) and space.is_bounded():
        actions |= {"the lowest": space.low, "the highest": space.high}
    return {f"holding {name} action": holding(action) for name, action in actions.items()}
