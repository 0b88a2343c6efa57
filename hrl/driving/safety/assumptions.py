"""`Guarantee`: what the guaranteed shield assumes of other road users."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S
from hrl.runtime.checks import check_range
from hrl.settings import takes
from hrl.settings.shields import GuaranteeSettings

_LEAST_BRAKE_MPS2 = 0.1
_LONGEST_REACTION_S = 60.0
_WIDEST_MARGIN_M = 10.0
_AT_ONCE_MPS2 = 1e6


@takes(GuaranteeSettings)
@dataclass(frozen=True)
class Guarantee(GuaranteeSettings):
    """The assumptions under which the ego collides with nobody. Give it to a `VelocityPlanner`.

    The manual's page on the guarantee states the promise, and proves it.
    """

    def __post_init__(self) -> None:
        check_range("max_accel_mps2", self.max_accel_mps2, 0, _AT_ONCE_MPS2)
        check_range("max_brake_mps2", self.max_brake_mps2, _LEAST_BRAKE_MPS2)
        check_range("min_brake_mps2", self.min_brake_mps2, _LEAST_BRAKE_MPS2, self.max_brake_mps2)
        check_range("pedestrian_brake_mps2", self.pedestrian_brake_mps2, _LEAST_BRAKE_MPS2)
        check_range("ego_brake_mps2", self.ego_brake_mps2, _LEAST_BRAKE_MPS2, MAX_ACCEL_MPS2)
        check_range("reaction_s", self.reaction_s, 0, _LONGEST_REACTION_S)
        check_range("pedestrian_reaction_s", self.pedestrian_reaction_s, 0, _LONGEST_REACTION_S)
        check_range("margin_m", self.margin_m, 0, _WIDEST_MARGIN_M)


@runtime_checkable
class GuaranteedPlanner(Protocol):
    """A planner that may keep a guarantee. An evaluation then explains each collision by it."""

    @property
    def guarantee(self) -> Guarantee | None:
        """Its assumptions, or None if it promises nothing."""


class Bounds(NamedTuple):
    """What one kind of road user may do, as kernels take it. Accelerations are in m/s²."""

    max_accel: float
    max_brake: float
    min_brake: float
    reaction_ticks: int


class Assumptions(NamedTuple):
    """A `Guarantee` as kernels take it."""

    vehicles: Bounds
    pedestrians: Bounds
    ego_brake: float

    @classmethod
    def of(cls, given: Guarantee) -> "Assumptions":
        """Reaction times are rounded up to whole ticks."""

        def bounds(max_brake: float, min_brake: float, reaction_s: float) -> Bounds:
            ticks = math.ceil(round(reaction_s / TICK_S, 6))
            return Bounds(float(given.max_accel_mps2), float(max_brake), float(min_brake), ticks)

        return cls(
            bounds(given.max_brake_mps2, given.min_brake_mps2, given.reaction_s),
            bounds(_AT_ONCE_MPS2, given.pedestrian_brake_mps2, given.pedestrian_reaction_s),
            float(given.ego_brake_mps2),
        )
