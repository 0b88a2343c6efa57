"""Rule-based driving policies that need no training: `Cruise`, `ShieldedCruise` and `Idm`."""

from dataclasses import dataclass

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex, near_ego
from hrl.driving.kinematics.motion import LEADER_BOUND_M, find_leader, idm_accel
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, SnapshotArrays, as_traffic
from hrl.errors import InputError
from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_positive
from hrl.runtime.compiling import kernel
from hrl.settings import takes
from hrl.settings.rule_drivers import CruiseSettings, IdmSettings
from planners.driving.velocity import VelocityPlanner

_CRUISE_ACCEL_MPS2 = 2.0


@takes(CruiseSettings)
@dataclass(frozen=True)
class Cruise(CruiseSettings):
    """A flat policy that holds a speed and ignores the traffic.

    Its acceleration is the shortfall in speed divided by 1 s, within ±2 m/s².
    """

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)

    def __call__(self, situation: Situation) -> Array:
        shortfall = self.speed_mps - as_traffic(situation.snapshot).ego_speed
        return np.clip(shortfall, -_CRUISE_ACCEL_MPS2, _CRUISE_ACCEL_MPS2)[:, None]


@takes(CruiseSettings)
@dataclass(frozen=True)
class ShieldedCruise:
    """A policy that takes the feasible option whose acceleration is nearest to that of `Cruise`.

    Args:
        planner: the planner whose options it chooses.
    """

    planner: VelocityPlanner
    speed_mps: float = CruiseSettings.speed_mps

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)
        if not isinstance(self.planner, VelocityPlanner):
            raise InputError(f"shielded cruise needs a velocity planner, got {self.planner}")

    def __call__(self, situation: Situation) -> Array:
        wanted = Cruise(self.speed_mps)(situation)
        errors = np.abs(self.planner.final_accelerations(situation.snapshot) - wanted)
        allowed = situation.mask[:, : errors.shape[1]]
        nearest = np.where(allowed, errors, np.inf).argmin(axis=1)
        return np.where(allowed.any(axis=1), nearest, self.planner.fallback)


@takes(IdmSettings)
@dataclass(frozen=True)
class Idm(IdmSettings):
    """A flat policy that follows the first vehicle on its path by the intelligent driver model.

        a = 3·(1 − (v / v₀)⁴ − (d* / d)²),  with d* = 3 + max(0, 0.5·v + v·Δv / (2·√7.5))

    v is the ego's speed, d the gap and Δv the closing speed, in metres and seconds (Treiber,
    Hennecke and Helbing, 2000). The result is clipped to ±10 m/s².
    """

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)

    def __call__(self, situation: Situation) -> Array:
        snapshot = as_traffic(situation.snapshot)
        index, accel = SpatialIndex.empty(snapshot.vehicles), np.empty(len(snapshot))
        _idm_accels(snapshot.arrays, index, float(self.speed_mps), accel)
        return np.clip(accel, -MAX_ACCEL_MPS2, MAX_ACCEL_MPS2)[:, None]


@kernel
def _idm_accels(snapshot: SnapshotArrays, index: SpatialIndex, desired: float, out: Array) -> None:
    """Fill `out`, `(rows,)` m/s², with each ego's acceleration at the `desired` speed in m/s."""
    vehicles, counts, waypoints, scenes, slots = snapshot
    for row in range(len(scenes)):
        present, slot = vehicles[scenes[row]][: counts[scenes[row]]], slots[row]
        nearby = index.slots[near_ego(index, snapshot, row, LEADER_BOUND_M, 0.0)]
        gap, closing_speed = find_leader(waypoints, present, slot, nearby)
        out[row] = idm_accel(present[slot].speed, gap, closing_speed, desired)
