"""`VelocityShield`, the protocol that a shield of a driving planner must satisfy."""

import inspect
from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from planners.driving.plans import in_held_parts


@runtime_checkable
class VelocityShield(Protocol):
    """What `VelocityPlanner` and `LanePlanner` need of a shield: any object with this one method.

    The planner asks it which options may start, whether a running plan must be aborted, and which
    acceleration the fallback `evade` should hold. `Shield` is the built-in one.

    A smooth plan comes as several plans of constant acceleration, as it does to a `Rule`.

    In steering, the snapshot has a row for each ego and lateral aim, as for a `Rule`. The ego's
    path in that row is the curve which the aim will drive.
    """

    def conflicts(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, *, earliest: bool = False
    ) -> tuple[Array, Array]:
        """Check some plans of each ego. A plan holds one acceleration for some ticks.

        Args:
            snapshot: the traffic around the egos.
            accel: `(rows, plans)` the acceleration of each plan, in m/s².
            ticks: `(rows, plans)` for how many ticks each plan holds it.
            earliest: whether each plan's first conflict in time is wanted. Otherwise any will do.

        Returns:
            Two integer arrays of shape `(rows, plans)`. The first holds the slot of a vehicle that
            rules the plan out, or −1 if the plan is safe. The second says in how many ticks the
            conflict comes, and only `VelocityPlanner.explain` reads it.
        """


class TakesPlans(ABC):
    """A shield of ours that takes ramps whole."""

    @abstractmethod
    def conflicts_of_plans(
        self, snapshot: TrafficSnapshot, plans: Array, earliest: bool
    ) -> tuple[Array, Array]:
        """`VelocityShield.conflicts` for `(rows, plans)` records of dtype `PLAN`."""


def check_shield(shield: VelocityShield) -> None:
    """Raise an `InputError` unless `shield.conflicts` can be called as the protocol says."""
    try:
        inspect.signature(shield.conflicts).bind("snapshot", "accel", "ticks", earliest=False)
    except (AttributeError, TypeError):
        raise InputError(
            "expected shield to be None or a planners.VelocityShield, an object with the method "
            f"conflicts(snapshot, accel, ticks, *, earliest=False), got {shield!r}"
        ) from None


def ask_shield(
    shield: VelocityShield, snapshot: TrafficSnapshot, plans: Array, earliest: bool
) -> tuple[Array, Array]:
    """What `shield.conflicts` says of `(rows, plans)` records of dtype `PLAN`.

    Raises:
        InputError: if its answer has the wrong form.
    """
    if isinstance(shield, TakesPlans):
        return shield.conflicts_of_plans(snapshot, plans, earliest)
    accel, ticks = in_held_parts(snapshot, plans)
    shape = len(plans), accel.shape[1] * accel.shape[2]
    given = accel.reshape(shape).copy(), ticks.reshape(shape).copy()
    answer = shield.conflicts(snapshot, *given, earliest=earliest)
    parts = [np.asarray(part) for part in answer] if isinstance(answer, tuple | list) else []
    if [part.shape for part in parts] != [shape] * 2 or parts[0].dtype.kind not in "if":
        raise InputError(
            f"expected two signed integer arrays of shape {shape} from "
            f"{type(shield).__name__}.conflicts, got {answer!r}"
        )
    culprit, when = (part.reshape(accel.shape) for part in parts)
    first = (culprit < 0).argmin(axis=2)[..., None]
    return np.take_along_axis(culprit, first, 2)[..., 0], np.take_along_axis(when, first, 2)[..., 0]
