"""Drivers that follow a rule. Each is a `Policy`; all but `ShieldedCruise` are flat."""

from dataclasses import dataclass

import numpy as np

from hrl.driving.kinematics.broad_phase import Sweep, near_ego
from hrl.driving.kinematics.motion import LEADER_BOUND_M, find_leader, idm_accel
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, as_traffic
from hrl.errors import InputError
from hrl.protocols import Array, Situation
from hrl.runtime.checks import check_positive
from hrl.runtime.compiling import kernel
from planners.driving.velocity import VelocityPlanner

_CRUISE_ACCEL_MPS2 = 2.0


@dataclass(frozen=True)
class Cruise:
    """Holds a speed and looks at nothing."""

    speed_mps: float = 6.0

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)

    def __call__(self, situation: Situation) -> Array:
        shortfall = self.speed_mps - as_traffic(situation.snapshot).ego_speed
        return np.clip(shortfall, -_CRUISE_ACCEL_MPS2, _CRUISE_ACCEL_MPS2)[:, None]


@dataclass(frozen=True)
class ShieldedCruise:
    """Takes the feasible option whose acceleration is nearest to that of `Cruise`."""

    planner: VelocityPlanner
    speed_mps: float = 6.0

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)
        if not isinstance(self.planner, VelocityPlanner):
            raise InputError(f"shielded cruise needs a velocity planner, got {self.planner}")

    def __call__(self, situation: Situation) -> Array:
        wanted = Cruise(self.speed_mps)(situation)
        miss = np.abs(self.planner.accelerations(as_traffic(situation.snapshot).ego_speed) - wanted)
        allowed = situation.mask[:, : miss.shape[1]]
        nearest = np.where(allowed, miss, np.inf).argmin(axis=1)
        return np.where(allowed.any(axis=1), nearest, self.planner.fallback)


@dataclass(frozen=True)
class Idm:
    """The intelligent driver model behind the first vehicle on the ego's path."""

    speed_mps: float = 8.94

    def __post_init__(self) -> None:
        check_positive("speed_mps", self.speed_mps)

    def __call__(self, situation: Situation) -> Array:
        snapshot = as_traffic(situation.snapshot)
        accel = np.empty(len(snapshot))
        _follow_leaders(*snapshot.arrays, Sweep.of(snapshot.vehicles), float(self.speed_mps), accel)
        return np.clip(accel, -MAX_ACCEL_MPS2, MAX_ACCEL_MPS2)[:, None]


@kernel
def _follow_leaders(
    vehicles: Array,
    counts: Array,
    waypoints: Array,
    scenes: Array,
    slots: Array,
    sweep: Sweep,
    desired_speed: float,
    accel: Array,
) -> None:
    for row in range(len(scenes)):
        present = vehicles[scenes[row]][: counts[scenes[row]]]
        nearby = sweep.slots[near_ego(present, scenes, row, slots[row], sweep, LEADER_BOUND_M, 0.0)]
        gap, closing_speed = find_leader(waypoints, present, slots[row], nearby)
        accel[row] = idm_accel(present[slots[row]].speed, gap, closing_speed, desired_speed)
