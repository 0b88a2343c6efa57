"""The controller that carries out a lateral aim. The shield runs the same kernels to check a plan.

It steers towards a target offset d* from the lane's driving line, without overshooting:

    curvature = line's curvature − 2·sin(heading error) / L − (d − d*) / L²

With smooth plans the curvature does not jump to that value. It closes in on it over 0.3·L metres,
and the line's curvature is read as far ahead.

L is fixed when the option starts. So the ego's way over the ground does not depend on the option's
acceleration, and the shield needs one curve for each aim.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.bicycle import along_arc, clip_curvature
from hrl.driving.kinematics.geometry import Pose
from hrl.driving.kinematics.motion import move, pose_of
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.snapshot import SteeringArrays
from hrl.driving.navigation.tables import RoadTables, project, station_at
from hrl.driving.roads.road_map import LEFT, RIGHT
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

AIMS = ("change right", "shift right", "keep", "shift left", "change left")
CHANGE_RIGHT, SHIFT_RIGHT, KEEP, SHIFT_LEFT, CHANGE_LEFT = range(len(AIMS))

LEAST_RESPONSE_M, RESPONSE_S = 4.0, 1.0  # L is the greater of the two
_LAG_SHARE = 0.3  # of L. With much more the ego would swing about its target
_MOST_ERROR_M = 2.0  # a target that is farther counts as this far, which limits the lateral speed
_BORDER_M = 0.6  # that a target keeps from the lane's borders
_GOAL_M, _FUNNEL_SLOPE = 0.3, 0.1  # a target's distance from the goal, and its growth before that
_GOAL_ROOM_M = 2.0  # so near to it the borders no longer count, since it may lie outside them


class Tracking(NamedTuple):
    """What the controller aims for in a plan.

    Attributes:
        aim: one of `AIMS`, by its number.
        offset: the target's, in m.
        response: L in m.
        lag: the metres over which the curvature follows, or 0 if it does so at once.
    """

    aim: int
    offset: float
    response: float
    lag: float


TRACKING = np.dtype([("aim", "i8"), ("offset", "f8"), ("response", "f8"), ("lag", "f8")])
"""A `Tracking` as a record. The aim −1 stands for none."""


@kernel
def as_tracking(record: Any) -> Tracking:
    return Tracking(record.aim, record.offset, record.response, record.lag)


@kernel
def response_m(speed: float) -> float:
    return max(LEAST_RESPONSE_M, RESPONSE_S * speed)


@kernel
def is_offered(route: Route, aim: int) -> bool:
    """Whether an aim is legal here, and leaves a way to the goal."""
    is_change = aim in (CHANGE_LEFT, CHANGE_RIGHT)
    return not is_change or route.may_change[LEFT if aim == CHANGE_LEFT else RIGHT] > 0


@kernel
def _offset_of(roads: RoadTables, route: Route, aim: int, shift: float) -> float:
    if aim in (CHANGE_LEFT, CHANGE_RIGHT):
        return station_at(roads, route.lane, route.s).beside[LEFT if aim > KEEP else RIGHT]
    return route.offset + (aim - KEEP) * shift


@kernel
def _within_lane(roads: RoadTables, route: Route, s: float, offset: float, allowed: float) -> float:
    """An offset, kept clear of the lane's borders at `s`. Up to `allowed` it always may go."""
    borders = station_at(roads, route.lane, s).borders
    offset = max(offset, min(borders[RIGHT] + _BORDER_M, 0.0, allowed))
    return min(offset, max(borders[LEFT] - _BORDER_M, 0.0, allowed))


@kernel
def _target(roads: RoadTables, route: Route, s: float, tracking: Tracking) -> float:
    """The plan's offset, kept inside the lane unless it is a change, and led towards the goal."""
    target, response = tracking.offset, tracking.response
    if tracking.aim not in (CHANGE_LEFT, CHANGE_RIGHT):
        for ahead in (0.0, 2.0 * response):
            target = _within_lane(roads, route, s + ahead, target, 0.0)
    if route.changes:
        return target
    free = _GOAL_M + _FUNNEL_SLOPE * max(route.goal_s - s - 3.0 * response, 0.0)
    pulled = min(max(target, route.goal_offset - free), route.goal_offset + free)
    for ahead in (0.5, 1.0, 1.5, 2.0):  # the ego gets to a new offset only so many L later
        if pulled != target and s + ahead * response < route.goal_s - _GOAL_ROOM_M:
            pulled = _within_lane(roads, route, s + ahead * response, pulled, target)
    return pulled


@kernel
def curvature_for(
    roads: RoadTables, route: Route, place: Pose, tracking: Tracking, metres: float, last: float
) -> float:
    """The curvature to hold for the next `metres`, from a `place` in the route's lane.

    `last` is the curvature that was held up to there.
    """
    (s, offset, cos, sin), response = place, tracking.response
    kept = math.exp(-metres / tracking.lag) if tracking.lag else 0.0
    if kept == 1.0:
        return last
    middle = s + 0.5 * metres + metres * kept / (1.0 - kept)
    before, after = station_at(roads, route.lane, middle), station_at(roads, route.lane, middle + 1)
    line = before.curvature + (middle - math.floor(middle)) * (after.curvature - before.curvature)
    error = min(max(offset - _target(roads, route, s, tracking), -_MOST_ERROR_M), _MOST_ERROR_M)
    heading = sin if cos > 0.0 else math.copysign(1.0, sin)
    following = line * cos / max(1.0 - line * offset, 0.5)
    wanted = clip_curvature(following - 2.0 * heading / response - error / response**2)
    return wanted + kept * (last - wanted)


@kernel(inline=False)
def roll_out_from(
    roads: RoadTables,
    route: Route,
    start: tuple[Pose, Pose, float],
    tracking: Tracking,
    step_m: float,
    curve: Array,
) -> None:
    """Fill `curve`, `(points, 4)`, with the poses that the controller gives after a `start`.

    That is a pose, its place in the route's lane, and the curvature that has led there.
    """
    pose, place, curvature = start
    for point in range(len(curve)):
        curvature = curvature_for(roads, route, place, tracking, step_m, curvature)
        pose = along_arc(pose, curvature, step_m)
        place = project(roads, route.lane, place[0] + step_m, pose)
        curve[point, 0], curve[point, 1], curve[point, 2], curve[point, 3] = pose


@kernel
def roll_out_curve(
    roads: RoadTables, route: Route, ego: Vehicle, tracking: Tracking, step_m: float, curve: Array
) -> None:
    """Fill `curve`, `(points, 4)`, with the ego's pose and those that the controller then gives."""
    start = pose_of(ego), (route.s, route.offset, route.cos, route.sin), ego.curvature
    curve[0, 0], curve[0, 1], curve[0, 2], curve[0, 3] = start[0]
    roll_out_from(roads, route, start, tracking, step_m, curve[1:])


@kernel
def tracking_for(
    roads: RoadTables, route: Route, speed: float, aim: int, shift: float, smooth: bool
) -> Tracking:
    """The `Tracking` of an aim that starts now, whether it is on offer or not."""
    response = response_m(speed)
    lag = _LAG_SHARE * response if smooth else 0.0
    return Tracking(aim, _offset_of(roads, route, aim, shift), response, lag)


@kernel
def from_rest(tracking: Tracking) -> Tracking:
    """The same target, as the controller goes for it after a standstill."""
    share = min(LEAST_RESPONSE_M / tracking.response, 1.0)
    return Tracking(tracking.aim, tracking.offset, share * tracking.response, share * tracking.lag)


@kernel
def start_all(snapshot: SteeringArrays, shift: float, smooth: bool, trackings: Array) -> None:
    """Fill `trackings`, `(rows, aims)` records, with each aim of each ego. −1 is not on offer."""
    (vehicles, _, _, scenes, slots), roads, routes, _, agents = snapshot
    for row, scene in enumerate(scenes):
        route, speed = routes[agents[row]], vehicles[scene, slots[row]].speed
        for aim, one in enumerate(trackings[row]):
            _, one.offset, one.response, one.lag = tracking_for(
                roads, route, speed, aim, shift, smooth
            )
            one.aim = aim if is_offered(route, aim) else -1


@kernel
def act_all(snapshot: SteeringArrays, accels: Array, trackings: Array, actions: Array) -> None:
    """Fill `actions`, `(rows, 2)`, with `accels` in m/s² and each ego's next curvature."""
    (vehicles, _, _, scenes, slots), roads, routes, _, agents = snapshot
    for row, scene in enumerate(scenes):
        route, ego = routes[agents[row]], vehicles[scene, slots[row]]
        actions[row, 0] = accel = max(accels[row], -ego.speed / TICK_S)  # as `VelocityPlanner.act`
        place, metres = (
            (route.s, route.offset, route.cos, route.sin),
            move(0.0, ego.speed, accel)[0],
        )
        tracking = as_tracking(trackings[row])
        actions[row, 1] = curvature_for(roads, route, place, tracking, metres, ego.curvature)
