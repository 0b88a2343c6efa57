"""`Rule`, a user's own condition on plans, and `Rules`, which asks several of them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.plugins import named_functions
from planners.driving.plans import in_held_parts


class Rule(Protocol):
    """A condition that a driving planner checks beside its shield. A plain function will do.

    A smooth plan comes as several plans, and is allowed if they all are. For each of its ticks
    there is one that ends then, at the same speed. Two more hold its least and its greatest
    acceleration for a tick, and a last one goes on until it could have stopped speeding up.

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

    def verdicts(self, snapshot: TrafficSnapshot, plans: Array) -> dict[str, Array]:
        """By each rule's name, which of `(rows, plans)` records of dtype `PLAN` it allows."""
        if not self._rules:
            return {}
        verdicts, (accel, ticks) = dict[str, Any](), in_held_parts(snapshot, plans)
        shape = len(plans), accel.shape[1] * accel.shape[2]
        for name, rule in self._rules.items():
            given = accel.reshape(shape).copy(), ticks.reshape(shape).copy()
            verdict = np.asarray(rule(snapshot, *given))
            if verdict.shape != shape or verdict.dtype != bool:
                raise InputError(
                    f"expected the rule {name} to give booleans of shape {shape} "
                    f"(rows, plans), got {verdict.dtype} of shape {verdict.shape}"
                )
            verdicts[name] = verdict.reshape(accel.shape).all(axis=2)
        return verdicts

    def allow(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        """`(rows, plans)` which plans every rule allows."""
        allowed = np.ones(plans.shape, bool)
        for verdict in self.verdicts(snapshot, plans).values():
            allowed &= verdict
        return allowed
