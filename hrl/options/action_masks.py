"""An env's own mask of low-level actions, applied to the options above them."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, MaskedOptionError
from hrl.options.checked_planner import OptionRules
from hrl.protocols import Array
from hrl.trees.layout import classes_of

Snapshots = Callable[[Array], Any]  # of the rows that it is given


class ActionMasks:
    """Keeps masked actions from the env.

    An option may start only if its first action is allowed, and is aborted before a tick whose
    action is not. Where that leaves only a masked action, as of a fallback, it raises an error.

    Args:
        rules: the agent's.
        space: its actions, Discrete or MultiDiscrete.
        masks_of: from rows to their present masks as `checked_mask` gives them, stacked, or None.
        name: the agent's, for messages.
    """

    def __init__(
        self,
        rules: OptionRules,
        space: gym.Space[Any],
        masks_of: Callable[[Array], Array | None],
        name: object,
    ) -> None:
        self._rules, self._space, self._masks_of, self._name = rules, space, masks_of, name

    def option_masks(self, rows: Array, snapshots: Snapshots) -> tuple[Array, Array]:
        """As `OptionRules.masks`, without the options that would begin with a masked action."""
        rules = self._rules
        mask, forced = rules.masks(snapshots(rows), len(rows))
        if (allowed := self._masks_of(rows)) is None or allowed.all():
            return mask, forced
        if rules.is_flat:  # a MultiDiscrete's mask is more than a policy's can say
            return (allowed if isinstance(self._space, gym.spaces.Discrete) else mask), forced
        for option in np.flatnonzero(mask.any(axis=0)):
            asked = np.flatnonzero(mask[:, option])
            snapshot = snapshots(rows[asked])
            plans = rules.start(snapshot, np.full(len(asked), option))
            actions = rules.act(snapshot, plans, np.zeros(len(asked), np.int64))
            mask[asked, option] = self._permits(allowed[asked], actions)
        mask, emptied = rules.with_fallback(mask)
        return mask, forced | emptied

    def blocked(self, rows: Array, plans: Array, elapsed: Array, snapshots: Snapshots) -> Array:
        """Which of these running plans would go on with a masked action."""
        if (allowed := self._masks_of(rows)) is None or allowed.all():
            return np.zeros(len(rows), bool)
        return ~self._permits(allowed, self._rules.act(snapshots(rows), plans, elapsed))

    def check(self, rows: Array, actions: Array) -> None:
        """Refuse actions that are about to be sent although they are masked."""
        if (allowed := self._masks_of(rows)) is None:
            return
        if not (permitted := self._permits(allowed, actions)).all():
            index = permitted.argmin()
            advice = "" if self._rules.is_flat else "; the planner needs an option that it allows"
            raise MaskedOptionError(
                f"the action {actions[index]} of {self._name} is ruled out by the env's "
                f"action_mask {allowed[index].astype(int)}{advice}"
            )

    def _permits(self, allowed: Array, actions: Array) -> Array:
        sizes = _sizes(self._space)
        choices = (actions - getattr(self._space, "start", 0)).reshape(len(actions), -1)
        inside = (choices >= 0) & (choices < sizes)
        places = np.where(inside, choices, 0) + np.cumsum(sizes) - sizes
        return (np.take_along_axis(allowed, places, axis=1) & inside).all(axis=1)


def stated_mask(obs: Any, info: Any) -> Any:
    """The `action_mask` in an agent's observation, or else in its info, or else None."""
    masks = (part.get("action_mask") for part in (obs, info) if isinstance(part, Mapping))
    return next((mask for mask in masks if mask is not None), None)


def checked_mask(mask: Any, space: gym.Space[Any]) -> Array:
    """An `action_mask` as booleans: one for each action, or for a MultiDiscrete's entries in turn.

    The env needs some action at every tick, so where the mask allows none it rules nothing out.
    """
    sizes = _sizes(space)
    try:
        parts = [mask] if isinstance(mask, np.ndarray) else mask
        values = np.concatenate([np.ravel(part) for part in parts])
    except (TypeError, ValueError):
        values = np.zeros(0)
    if len(values) != sizes.sum() or not np.isin(values, (0, 1)).all():
        raise InputError(
            f"expected an action_mask of {sizes.sum()} zeros and ones for {space}, got {mask!r:.80}"
        )
    parts = np.split(values.astype(bool), np.cumsum(sizes)[:-1])
    return np.concatenate([part | ~part.any() for part in parts])


def _sizes(space: gym.Space[Any]) -> Array:
    if (sizes := classes_of(space)) is None:
        raise InputError(f"an action_mask needs Discrete or MultiDiscrete actions, got {space}")
    return np.ravel(sizes).astype(np.int64)
