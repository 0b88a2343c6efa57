"""The settings and the scratch space of the lane shield, as its kernels take them."""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import VEHICLE
from hrl.driving.navigation.forecasts import MOST_LANES
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.safety.zones import ZoneTable
from hrl.protocols import Array
from hrl.runtime.compiling import kernel
from hrl.runtime.vectors import padded
from planners.driving.shields.foresight import Follower, Foresight, ForesightParams
from planners.driving.steering.swept_zones import (
    ROW,
    SWEEP_ROWS,
    WAY,
    ZONE,
)

POINTS, MOST_POINTS = 28, 512  # of a curve. A fast ego needs more than the first
SEQUELS = 3
_SEQUEL_JERK_MPS3 = 3.0  # with less, the ego would slow early for lanes that nobody takes
_FOLLOWER = Follower(1.0, 1.5, 0.5)  # less sluggish than on a path, since it counts double here
_NEAR_S = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.3, 1.6, 2.0, 2.4])


class Ceiling(NamedTuple):
    """The risk above which a plan's own is of no interest. Most of the work lies above it.

    Attributes:
        most: it is never higher.
        over_keep: nor more than this above the least risk with the aim `keep`.
        over_any: nor more than this above the least risk with any aim.
    """

    most: float = math.inf
    over_keep: float = math.inf
    over_any: float = math.inf


class Scratch(NamedTuple):
    """The shield's settings and scratch space.

    Attributes:
        ego: `(1,)` the ego, with its arc length counted along the curve.
        places: `(sequels, plans, samples)` where it is at each sample, in steps of the curve.
        motions: `(slots, 4, samples)` the `ForesightParams.forecast` of each vehicle.
        curve: `(points, 4)` the poses of one aim.
        sweep: `(SWEEP_ROWS, padded points)` scratch space of `find_zones`.
        ways: records of dtype `WAY`.
        rows: `(ways, points)` records of dtype `ROW`.
        zones: records of dtype `ZONE`.
    """

    params: ForesightParams
    only_slot: int
    contact_risk: float
    ceiling: Ceiling
    ego: Array
    places: Array
    motions: Array
    curve: Array
    sweep: Array
    ways: Array
    rows: Array
    zones: Array

    @classmethod
    def of(
        cls,
        shield: Foresight,
        smooth: bool,
        snapshot: SteeringSnapshot,
        plans: int,
        only_slot: int,
        contact_risk: float,
        ceiling: Ceiling,
    ) -> "Scratch":
        params = ForesightParams.of(
            shield, smooth, ZoneTable.unused(), 0, _NEAR_S, _SEQUEL_JERK_MPS3, _FOLLOWER
        )
        slots, top_mps = (
            snapshot.counts[snapshot.scene].max(initial=1),
            snapshot.ego_speed.max(initial=0),
        )
        ways, points = slots * MOST_LANES, most_points(float(top_mps))
        return cls(
            params,
            only_slot,
            contact_risk,
            ceiling,
            np.empty(1, VEHICLE),
            np.empty((SEQUELS, plans, params.samples)),
            np.empty((slots, len(params.forecast), params.samples)),
            np.empty((points, 4)),
            np.empty((SWEEP_ROWS, padded(points)), np.float32),
            np.empty(ways, WAY),
            np.empty((ways, points), ROW),
            np.empty(ways * points, ZONE),
        )


@kernel
def most_points(speed: float) -> int:
    return int(min(POINTS + speed**2 / 4.0, MOST_POINTS))
