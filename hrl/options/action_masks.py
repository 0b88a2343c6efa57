"""`ActionMasks`: applies an env's own mask of low-level actions to the options above them."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, MaskedOptionError
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array
from hrl.trees.layout import classes_of

Snapshots = Callable[[Array], Any]  # from rows to the planner's snapshot of them


class ActionMasks:
    """Keeps masked actions from the env.

    An option may start only if its first action is allowed, and is aborted before a tick whose
    action is not. If a masked action is still due, such as a forced fallback's, `check` raises.

    Args:
        planner: the agent's options.
        space: its low-level actions, Discrete or MultiDiscrete.
        masks_of: from rows to their present masks as `checked_mask` gives them, stacked, or None.
        name: the agent's name, for messages.
    """

    def __init__(
        self,
        planner: CheckedPlanner,
        space: gym.Space[Any],
        masks_of: Callable[[Array], Array | None],
        name: object,
    ) -> None:
        self._planner, self._space, self._masks_of, self._name = planner, space, masks_of, name

    def restrict(
        self, rows: Array, mask: Array, forced: Array, snapshots: Snapshots
    ) -> tuple[Array, Array]:
        """The planner's `mask` and `forced`, less the options that begin with a masked action."""
        planner = self._planner
        if (allowed := self._masks_of(rows)) is None or allowed.all():
            return mask, forced
        if planner.is_flat:  # a policy's mask cannot express that of a MultiDiscrete
            return (allowed if isinstance(self._space, gym.spaces.Discrete) else mask), forced
        for option in np.flatnonzero(mask.any(axis=0)):
            asked = np.flatnonzero(mask[:, option])
            snapshot = snapshots(rows[asked])
            plans = planner.start(snapshot, np.full(len(asked), option))
            actions = planner.act(snapshot, plans, np.zeros(len(asked), np.int64))
            mask[asked, option] = self._permits(allowed[asked], actions)
        mask, emptied = planner.with_fallback(mask)
        return mask, forced | emptied

    def blocked(self, rows: Array, plans: Array, elapsed: Array, snapshots: Snapshots) -> Array:
        """Which of these running plans would go on with a masked action."""
        if (allowed := self._masks_of(rows)) is None or allowed.all():
            return np.zeros(len(rows), bool)
        return ~self._permits(allowed, self._planner.act(snapshots(rows), plans, elapsed))

    def check(self, rows: Array, actions: Array) -> None:
        """Raise `MaskedOptionError` if any of `actions`, which are about to be sent, is masked."""
        if (allowed := self._masks_of(rows)) is None:
            return
        if not (permitted := self._permits(allowed, actions)).all():
            index = permitted.argmin()
            advice = "" if self._planner.is_flat else "; the planner needs an option that it allows"
            raise MaskedOptionError(
                f"the action {actions[index]} of {self._name} is ruled out by the env's "
                f"action_mask {allowed[index].astype(int)}{advice}"
            )

    def _permits(self, allowed: Array, actions: Array) -> Array:
        sizes = _class_counts(self._space)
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
    sizes = _class_counts(space)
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


def _class_counts(space: gym.Space[Any]) -> Array:
    if (sizes := classes_of(space)) is None:
        raise InputError(f"an action_mask needs Discrete or MultiDiscrete actions, got {space}")
    return np.ravel(sizes).astype(np.int64)
