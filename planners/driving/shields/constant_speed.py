"""`Shield`, the built-in safety check, which expects other vehicles to keep their speed."""

import copy
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TrafficSnapshot
from hrl.protocols import Array
from hrl.runtime.checks import (
    check_choice,
    check_count,
    check_fits_memory,
    check_positive,
    check_range,
)
from hrl.runtime.overrides import overridden_methods
from hrl.settings import takes
from hrl.settings.shields import ShieldSettings
from planners.driving.plans import held
from planners.driving.shields.conflicts import ShieldParams, find_all_conflicts
from planners.driving.shields.protocol import VelocityShield, ask_shield

_MOST_CIRCLES = 1000  # each of a vehicle's is compared with each of another's


@takes(ShieldSettings)
@dataclass(frozen=True)
class Shield(ShieldSettings):
    """Rules out a plan if the ego would touch another vehicle during it or while braking after it.

    Every other vehicle is forecast at its present speed, along its path if that is known and else
    straight on. This is a `VelocityShield`. Its settings cannot change.
    """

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
        """Check some plans of each ego. A plan holds one acceleration for some ticks.

        Args:
            snapshot: the traffic around the egos.
            accel: `(rows, plans)` the acceleration of each plan, in m/s².
            ticks: `(rows, plans)` for how many ticks each plan holds it.
            earliest: whether to give each plan's first conflict in time, or the first one found.

        Returns:
            The slot of a vehicle that rules each plan out, or −1, and in how many ticks the
            conflict comes. Both are `(rows, plans)`.
        """
        return _find(self, snapshot, held(snapshot, accel, ticks), earliest)

    @property
    def _stops_fully(self) -> bool:
        return bool(self.full_stop and self.tail_ticks)

    def _can_stop(self, snapshot: TrafficSnapshot, plans: Array) -> Array:
        """After which evasions full braking still ends short of every obstacle."""
        fully = {"tail_decel": MAX_ACCEL_MPS2, "full_stop": True, "only_obstacles": True}
        return _find(relaxed(self), snapshot, plans, False, **fully)[0] < 0


def is_built_in(shield: object) -> TypeGuard[Shield]:
    """Whether the kernels can stand in for its method `conflicts`."""
    return isinstance(shield, Shield) and not overridden_methods(shield, Shield, "conflicts")


def conflicts_of(
    shield: VelocityShield, snapshot: TrafficSnapshot, plans: Array, earliest: bool = False
) -> tuple[Array, Array]:
    """What any shield says of `(rows, plans)` records of dtype `PLAN`. See `Shield.conflicts`."""
    if is_built_in(shield):
        return _find(shield, snapshot, plans, earliest)
    return ask_shield(shield, snapshot, plans, earliest)


def _find(
    shield: Shield, snapshot: TrafficSnapshot, plans: Array, earliest: bool, **changed: Any
) -> tuple[Array, Array]:
    params = shield_params(shield, plans.shape[1], plans["ticks"].max(initial=0), earliest)
    culprit, when = np.empty((2, *plans.shape), np.int64)
    index = SpatialIndex.empty(snapshot.vehicles)
    find_all_conflicts(snapshot.arrays, params._replace(**changed), index, (plans, culprit, when))
    return culprit, when


def check_plans_fit(cause: str, plans: int, ticks: int) -> None:
    """Raise an `InputError` if plans of `ticks`, tail included, do not fit in memory."""
    check_fits_memory(cause, (plans + 3) * (int(ticks) + 1) * 8)


def shield_params(shield: Shield, plans: int, ticks: int, earliest: bool = False) -> ShieldParams:
    """The settings of `shield`, with scratch space for `plans` plans of up to `ticks` each."""
    return ShieldParams(
        circles={"box": 0, "circle": 1, "circles": int(shield.circles)}[shield.shape],
        added_length=2.0 * shield.margin_long_m,
        added_width=2.0 * shield.margin_lat_m,
        tail_ticks=int(shield.tail_ticks),
        tail_decel=float(shield.tail_decel_mps2),
        full_stop=shield._stops_fully,
        ignore_followers=bool(shield.ignore_followers),
        only_obstacles=False,
        earliest=earliest,
        driven=np.empty((plans, ticks + shield.tail_ticks + 1)),
        speeds=np.empty(plans),
    )


def relaxed(shield: Shield) -> Shield:
    """A shallow copy of `shield` with half the margins and no tail, for checking evasions.

    `dataclasses.replace` would call a subclass's constructor again, without its arguments.
    """
    result = copy.copy(shield)
    object.__setattr__(result, "margin_long_m", shield.margin_long_m / 2)
    object.__setattr__(result, "margin_lat_m", shield.margin_lat_m / 2)
    object.__setattr__(result, "tail_ticks", 0)
    return result
