"""Keeping track of an ego on its route: which lane it is in, where, and which it may change to."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.navigation.edges import cell_at
from hrl.driving.navigation.tables import RoadTables, lane_pose, project, project_nearby, station_at
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_CHANGE_M, _CHANGE_S = 8.0, 3.5  # a lane change needs so many metres, and so many seconds more
_OVER_THE_LINE_M = 0.1
_MISFIT_M, _MOST_MISFIT_M = 10.0, 6.0  # the offset that is as bad as a right angle, and the worst

ROUTE = np.dtype(
    [
        *[(name, "f8") for name in ("goal_x", "goal_y")],
        ("lane", "i8"),
        *[(name, "f8") for name in ("s", "offset", "cos", "sin")],  # as `project` gives them
        *[(name, "f8") for name in ("goal_s", "goal_offset")],  # if the lane leads to the goal
        *[(name, "f8") for name in ("driven_m", "remaining_m", "due_m")],
        ("until_s", "f8"),  # where it goes over to another lane, as in a `STEP`
        ("changes", "i8"),  # as in a `STEP`
        ("may_change", "u1", 2),  # whether that is legal, and leaves a way to the goal
    ],
    align=True,
)
"""An ego's goal, and its place on the route there. Distances are in m."""

Route: TypeAlias = Any  # one record of dtype ROUTE, inside a kernel


class Directions(NamedTuple):
    """A route's records of dtype `STEP`, and the number of its map's first lane."""

    steps: Array
    first_lane: int


@kernel
def _step_at(directions: Directions, lanelet: int) -> Any:
    """A lanelet's step. Its `lane` is −1 if the route has none."""
    steps, low, high = directions.steps, 0, len(directions.steps) - 1
    while low < high and lanelet >= 0:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if steps[middle].lanelet <= lanelet else (low, middle - 1)
    return steps[low if steps[low].lanelet == lanelet else 0]


@kernel(inline=False)
def _nearest_s(roads: RoadTables, lane: int, low: float, high: float, x: float, y: float) -> float:
    """The whole metre from `low` to `high` at which a lane is nearest to a position."""
    best, least = max(low, 0.0), math.inf
    for s in range(int(best), int(min(high, roads.lanes[lane].stations)) + 1):
        pose = lane_pose(roads, lane, float(s))
        if (pose[0] - x) ** 2 + (pose[1] - y) ** 2 < least:
            best, least = float(s), (pose[0] - x) ** 2 + (pose[1] - y) ** 2
    return best


@kernel
def _place(roads: RoadTables, route: Route, near_s: float, ego: Vehicle) -> None:
    near_s = project(roads, route.lane, near_s, pose_of(ego))[0]
    route.s, route.offset, route.cos, route.sin = project(roads, route.lane, near_s, pose_of(ego))


@kernel(inline=False)
def enter_lane(
    roads: RoadTables, directions: Directions, route: Route, ego: Vehicle, lanelet: int
) -> None:
    """Put the ego on the lane that its directions name for a lanelet that it is in."""
    step = _step_at(directions, lanelet)
    route.lane = lane = directions.first_lane + max(step.lane, 0)
    first, last = math.inf, -1.0
    for s in range(roads.lanes[lane].stations):
        if station_at(roads, lane, float(s)).lanelet == lanelet:
            first, last = min(first, float(s)), float(s)
    if last < 0.0:  # it is shorter than a metre
        first, last = 0.0, math.inf
    _place(roads, route, _nearest_s(roads, lane, first - 5.0, last + 5.0, ego.x, ego.y), ego)
    first = route.s if last == math.inf else first
    route.until_s = first + step.until_m
    if step.until_m < math.inf:
        route.goal_s, route.goal_offset = first + step.remaining_m, 0.0
        return
    latest = first + step.remaining_m + 10.0
    near_s = _nearest_s(roads, lane, route.s, latest, route.goal_x, route.goal_y)
    goal = route.goal_x, route.goal_y, 1.0, 0.0
    route.goal_s, route.goal_offset, _, _ = project(roads, lane, near_s, goal)


@kernel(inline=False)
def lanelet_on_route(
    roads: RoadTables, directions: Directions, map_index: int, vehicle: Vehicle
) -> int:
    """The lanelet of a route that a vehicle's pose fits best, or −1 if it is in none."""
    cell, best, least = cell_at(roads.edges, map_index, vehicle.x, vehicle.y), -1, _MOST_MISFIT_M
    for near in roads.nearby[roads.offsets[cell] : roads.offsets[cell + 1] if cell >= 0 else 0]:
        s, offset, cos, _ = project_nearby(near, pose_of(vehicle))
        lanelet = station_at(roads, near.lane, s).lanelet
        misfit = abs(offset) + _MISFIT_M * (1.0 - cos)
        if misfit < least and _step_at(directions, lanelet).lane >= 0:
            best, least = lanelet, misfit
    return best


@kernel
def _spare_m(step: Any, along: float, speed: float) -> float:
    """For how many more metres the next lane change can wait."""
    return step.due_m - along - abs(step.changes) * (_CHANGE_M + _CHANGE_S * speed)


@kernel(inline=False)
def follow_route(roads: RoadTables, directions: Directions, route: Route, ego: Vehicle) -> None:
    """Bring `route` up to date after the ego has moved.

    The route goes over to a neighbouring lane when the ego has crossed into it, unless it would
    have to come back at once. It also does when a change that it needs can wait no longer.
    """
    _place(roads, route, route.s, ego)
    here = station_at(roads, route.lane, route.s)
    if route.s >= route.until_s and _step_at(directions, here.lanelet).lane >= 0:
        enter_lane(roads, directions, route, ego, here.lanelet)
        here = station_at(roads, route.lane, route.s)
    step = _step_at(directions, here.lanelet)
    for side, sign in enumerate((1, -1)):
        then = _step_at(directions, here.neighbours[side])
        if then.lane < 0:
            continue
        is_needed = step.lane >= 0 and step.changes * sign > 0
        has_crossed = sign * (route.offset - here.borders[side]) > _OVER_THE_LINE_M
        may_stay = is_needed or _spare_m(then, here.along, ego.speed) > 0.0
        is_due = is_needed and here.may_change[side] and _spare_m(step, here.along, ego.speed) <= 0
        if is_due or (has_crossed and may_stay):
            enter_lane(roads, directions, route, ego, then.lanelet)
            here = station_at(roads, route.lane, route.s)
            step = _step_at(directions, here.lanelet)
            break
    route.driven_m, route.changes = ego.s, step.changes
    route.due_m = step.due_m - here.along if step.changes else math.inf
    route.remaining_m = step.remaining_m - here.along if step.changes else route.goal_s - route.s
    for side, sign in enumerate((1, -1)):
        then = _step_at(directions, here.neighbours[side])
        there_and_back = _CHANGE_M + _CHANGE_S * ego.speed
        has_time = step.changes * sign > 0 or _spare_m(then, here.along, ego.speed) > there_and_back
        route.may_change[side] = here.may_change[side] and then.lane >= 0 and has_time
