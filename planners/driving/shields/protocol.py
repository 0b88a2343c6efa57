"""`VelocityShield`, the protocol that a shield of a driving planner must satisfy."""

import inspect
from typing import Protocol, runtime_checkable

import numpy as np

from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_count


@runtime_checkable
class VelocityShield(Protocol):
    """What `VelocityPlanner` and `LanePlanner` need of a shield: any object with this one method.

    The planner asks it which options may start, whether a running plan must be aborted, and which
    acceleration the fallback `evade` should hold. `Shield` is the built-in one.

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


def as_plans(snapshot: TrafficSnapshot, accel: Array, ticks: Array) -> tuple[Array, Array]:
    """Copies of some plans, as kernels take them. `VelocityShield` gives their shapes."""
    accel, ticks = np.array(accel, np.float64, order="C"), np.array(ticks, np.int64, order="C")
    if accel.shape != ticks.shape or accel.shape[:-1] != (len(snapshot),):
        raise InputError(
            f"expected accel and ticks of shape ({len(snapshot)}, plans), "
            f"got {accel.shape} and {ticks.shape}"
        )
    check_count("each of ticks", ticks.min(initial=0), least=0)
    return accel, ticks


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
    shield: VelocityShield, snapshot: TrafficSnapshot, accel: Array, ticks: Array, earliest: bool
) -> tuple[Array, Array]:
    """Call `shield.conflicts`, and raise an `InputError` if its answer has the wrong form."""
    answer = shield.conflicts(snapshot, accel, ticks, earliest=earliest)
    parts = [np.asarray(part) for part in answer] if isinstance(answer, tuple | list) else []
    if [part.shape for part in parts] != [accel.shape] * 2 or parts[0].dtype.kind not in "if":
        raise InputError(
            f"expected two signed integer arrays of shape {accel.shape} from "
            f"{type(shield).__name__}.conflicts, got {answer!r}"
        )
    return parts[0], parts[1]
