"""The lanes that another vehicle could take, judged from its present position and heading alone."""

import math

import numpy as np

from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.navigation.edges import cell_at
from hrl.driving.navigation.tables import BRANCH_M, NO_BRANCH, RoadTables, project_nearby
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

MOST_LANES = 8
STRAIGHT_ON = -1

FORECAST = np.dtype(
    [("lane", "i4"), ("branch", "i4"), *[(n, "f4") for n in ("s", "offset", "sin", "chance")]]
)
"""A lane that a vehicle could take, or `STRAIGHT_ON`, with its place there and its `chance`.

A vehicle has `MOST_LANES` of these. Those in use come first, and the others have the chance 0.
"""

_OFFSET_M, _HEADING = 2.0, 0.2  # by how much a vehicle commonly strays from a driving line
_STRAIGHT_ON_FIT = 0.003
_BRANCH_S = 2.5  # the forks that a vehicle reaches so soon are told apart
_LEAST_SHARE = 0.03  # of the likeliest lane's chance


@kernel
def _fit(offset: float, sin: float) -> float:
    """How well a pose fits a lane, from 0 to 1. The tails are heavy, as real drivers' are."""
    misfit = 1.0 + offset**2 * (0.25 / _OFFSET_M**2) + sin**2 * (0.25 / _HEADING**2)
    return 1.0 / (misfit * misfit * misfit) ** 2


@kernel
def go_straight_on(out: Array) -> None:
    """Fill a vehicle's `(MOST_LANES,)` forecasts with the one that it keeps its heading."""
    for one in out:
        one.lane, one.branch, one.s, one.offset, one.sin, one.chance = STRAIGHT_ON, -1, 0, 0, 0, 0
    out[0].chance = 1.0


@kernel(inline=False)
def forecast_lanes(roads: RoadTables, map_index: int, vehicle: Vehicle, out: Array) -> None:
    """Fill a vehicle's `(MOST_LANES,)` forecasts, with the lane that fits best in each branch."""
    go_straight_on(out)
    cell = cell_at(roads.edges, map_index, vehicle.x, vehicle.y)
    if cell < 0 or vehicle.obstacle:
        return
    out[0].chance = best = _STRAIGHT_ON_FIT
    ahead = 0
    while ahead + 1 < len(BRANCH_M) and BRANCH_M[ahead] < _BRANCH_S * vehicle.speed:
        ahead += 1
    for near in roads.nearby[roads.offsets[cell] : roads.offsets[cell + 1]]:
        is_aligned = near.cos * vehicle.cos + near.sin * vehicle.sin > math.sqrt(0.5)
        if not is_aligned or near.branch[0] == NO_BRANCH:
            continue
        s, offset, _, sin = project_nearby(near, pose_of(vehicle))
        fit, place = _fit(offset, sin), 0
        if fit < _LEAST_SHARE * best:
            continue
        for index in range(len(out)):  # that of the same branch, or else the least likely
            if out[index].branch == near.branch[ahead]:
                place = index
                break
            place = index if out[index].chance < out[place].chance else place
        one = out[place]
        if fit > one.chance:
            one.lane, one.branch, one.chance = near.lane, near.branch[ahead], fit
            one.s, one.offset, one.sin = s, offset, sin
            best = max(best, fit)
    kept, total = 0, 0.0
    for index in range(len(out)):
        if out[index].chance >= _LEAST_SHARE * best:
            total += out[index].chance
            out[kept] = out[index]
            kept += 1
    for index in range(len(out)):
        out[index].chance = out[index].chance / total if index < kept else 0.0
