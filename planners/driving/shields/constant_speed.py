"""The check that a velocity plan, and emergency braking after it, stay clear of the traffic."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from hrl.driving.kinematics.broad_phase import Sweep
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import (
    check_choice,
    check_count,
    check_fits_memory,
    check_positive,
    check_range,
)
from planners.driving.shields.conflicts import Check, check_rows

_MOST_CIRCLES = 1000  # each of a vehicle's is compared with each of another's


@dataclass(frozen=True)
class Shield:
    """Forecasts every other vehicle at its present speed, along its path if that is known.

    Attributes:
        shape: each vehicle as one `circle` of half its diagonal, a row of `circles` that covers
            it, or its exact `box`.
        circles: how many the shape `circles` has.
        margin_long_m, margin_lat_m: room that the ego keeps at each end and at each side.
        tail_ticks, tail_decel_mps2: the emergency braking that must be clear after a plan.
        ignore_followers: leave out vehicles behind the ego's rear edge that head its way within
            45°. Braking cannot avoid them, so they would mask the options that avoid the rest.
    """

    shape: str = "box"
    _: KW_ONLY
    circles: int = 3
    margin_long_m: float = 0.5
    margin_lat_m: float = 0.2
    tail_ticks: int = 15
    tail_decel_mps2: float = 4.0
    ignore_followers: bool = True

    def __post_init__(self) -> None:
        check_choice("shape", self.shape, ("circle", "circles", "box"))
        check_count("circles", self.circles)
        check_range("circles", self.circles, 1, _MOST_CIRCLES)
        check_range("margin_long_m", self.margin_long_m, 0)
        check_range("margin_lat_m", self.margin_lat_m, 0)
        check_count("tail_ticks", self.tail_ticks, least=0)
        check_plans_fit(f"tail_ticks={self.tail_ticks}", 1, self.tail_ticks)
        check_positive("tail_decel_mps2", self.tail_decel_mps2)

    def conflicts(
        self, snapshot: TrafficSnapshot, accel: Array, ticks: Array, *, earliest: bool = False
    ) -> tuple[Array, Array]:
        """Check plans that hold `accel` (rows, plans) in m/s² for `ticks` (rows, plans).

        Returns the slot of a vehicle that rules each plan out, or -1, and in how many ticks.
        With `earliest` that is the first conflict in time, and otherwise the first one found.
        """
        accel, ticks = np.array(accel, np.float64, order="C"), np.array(ticks, np.int64, order="C")
        if accel.shape != ticks.shape or accel.shape[:-1] != (len(snapshot),):
            raise InputError(
                f"expected accel and ticks of shape ({len(snapshot)}, plans), "
                f"got {accel.shape} and {ticks.shape}"
            )
        check_count("each of ticks", ticks.min(initial=0), least=0)
        check = check_of(self, accel.shape[1], ticks.max(initial=0), earliest)
        culprit, when = np.empty((2, *accel.shape), np.int64)
        sweep = Sweep.of(snapshot.vehicles)
        check_rows(*snapshot.arrays, check, sweep, accel, ticks, culprit, when)
        return culprit, when


def check_plans_fit(cause: str, plans: int, ticks: int) -> None:
    """Refuse plans whose `ticks`, tail included, need more scratch space than there is memory."""
    check_fits_memory(cause, (plans + 3) * (int(ticks) + 1) * 8)


def check_of(shield: Shield, plans: int, most_ticks: int, earliest: bool = False) -> Check:
    ticks = most_ticks + shield.tail_ticks + 1
    return Check(
        {"box": 0, "circle": 1, "circles": int(shield.circles)}[shield.shape],
        2.0 * shield.margin_long_m,
        2.0 * shield.margin_lat_m,
        int(shield.tail_ticks),
        float(shield.tail_decel_mps2),
        bool(shield.ignore_followers),
        earliest,
        np.empty((plans, ticks)),
        np.empty((ticks, 3)),
    )
