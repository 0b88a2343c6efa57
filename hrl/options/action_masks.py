"""`ActionMasks`: applies an env's own mask of low-level actions to the options above them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError, MaskedOptionError
from hrl.options.batches.env_masks import checked_masks, class_counts
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array
from hrl.spaces import Choices

Snapshots = Callable[[Array], Any]  # from rows to the planner's snapshot of them


class ActionMasks:
    """Keeps masked actions from the env.

    An option may start only if its first action is allowed, and is aborted before a tick whose
    action is not. If a masked action is still due, such as a forced fallback's, `check` raises.

    Args:
        planner: the agent's options.
        space: its low-level actions, Discrete or MultiDiscrete.
        masks_of: from rows to their present masks, in a form that `checked_masks` takes.
        name: who acts, for messages.
    """

    def __init__(
        self,
        planner: CheckedPlanner,
        space: gym.Space[Any],
        masks_of: Callable[[Array], Any],
        name: object,
    ) -> None:
        self._planner, self._space, self._masks_of, self._name = planner, space, masks_of, name

    def allowed(self, rows: Array) -> Array | None:
        """`(rows, entries)` the env's present masks, or None if it states none."""
        return checked_masks(self._masks_of(rows), self._space, len(rows))

    def restrict(
        self, rows: Array, mask: Array, forced: Array, snapshots: Snapshots
    ) -> tuple[Array, Array]:
        """The planner's `mask` and `forced`, less the options that begin with a masked action."""
        planner = self._planner
        if (allowed := self.allowed(rows)) is None or allowed.all():
            return mask, forced
        if planner.is_flat:  # a policy's mask cannot express that of a MultiDiscrete
            return (allowed if isinstance(self._space, gym.spaces.Discrete) else mask), forced
        if isinstance(planner.option_space, Choices):
            raise InputError(
                "the env masks actions, and whether an option begins with a masked one would "
                "depend on its parameter; use options without parameters, or use_masks=false"
            )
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
        if (allowed := self.allowed(rows)) is None or allowed.all():
            return np.zeros(len(rows), bool)
        actions = self._planner.act(snapshots(rows), deepcopy(plans), elapsed)  # it only asks
        return ~self._permits(allowed, actions)

    def check(self, rows: Array, actions: Array) -> None:
        """Raise `MaskedOptionError` if any of `actions`, which are about to be sent, is masked."""
        if (allowed := self.allowed(rows)) is None:
            return
        if not (permitted := self._permits(allowed, actions)).all():
            index = permitted.argmin()
            advice = "the planner needs an option that it allows"
            if self._planner.is_flat:
                advice = "for MultiDiscrete actions, hrl's learners need a planner to keep to it"
            raise MaskedOptionError(
                f"the action {actions[index]} of {self._name} is ruled out by the env's "
                f"action_mask {allowed[index].astype(int)}; {advice}"
            )

    def _permits(self, allowed: Array, actions: Array) -> Array:
        sizes = class_counts(self._space)
        choices = (actions - getattr(self._space, "start", 0)).reshape(len(actions), -1)
        inside = (choices >= 0) & (choices < sizes)
        places = np.where(inside, choices, 0) + np.cumsum(sizes) - sizes
        return (np.take_along_axis(allowed, places, axis=1) & inside).all(axis=1)
