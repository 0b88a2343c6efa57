"""`Rule`, a user's own condition on plans, and `Rules`, which asks several of them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.plugins import named_functions


class Rule(Protocol):
    """A condition that a driving planner checks beside its shield. A plain function will do.

    In steering, the snapshot has a row for each ego and each lateral aim that is on offer.
    `snapshot.aim` says which: it is `(rows,)` of `"change right"`, `"shift right"`, `"keep"`,
    `"shift left"` and `"change left"`. The ego's path is still the driving line of its lane.
    """

    def __call__(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, /) -> Array:
        """Judge some plans of each ego. A plan holds one acceleration for some ticks.

        Args:
            snapshot: the traffic around the egos.
            accel: `(rows, plans)` the acceleration of each plan, in m/s².
            ticks: `(rows, plans)` for how many ticks of 0.1 s each plan holds it.

        Returns:
            `(rows, plans)` booleans, true where the plan is allowed.
        """


class Rules:
    """The rules that the argument `argument` of a planner lists. It is false if there are none."""

    def __init__(self, argument: str, rules: Sequence[Rule | str]) -> None:
        self._rules = named_functions(argument, rules, ("snapshot", "accel", "ticks"))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def verdicts(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> dict[str, Array]:
        """By each rule's name, which plans it allows. The shapes are those of `Rule`."""
        verdicts = {}
        for name, rule in self._rules.items():
            verdicts[name] = verdict = np.asarray(rule(snapshot, accel.copy(), ticks.copy()))
            if verdict.shape != accel.shape or verdict.dtype != bool:
                raise InputError(
                    f"expected the rule {name} to give booleans of shape {accel.shape} "
                    f"(rows, plans), got {verdict.dtype} of shape {verdict.shape}"
                )
        return verdicts

    def allow(self, snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> Array:
        """`(rows, plans)` which plans every rule allows."""
        allowed = np.ones(accel.shape, bool)
        for verdict in self.verdicts(snapshot, accel, ticks).values():
            allowed &= verdict
        return allowed
