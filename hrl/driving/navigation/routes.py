"""Routes: for one goal, the lane to take from every lanelet, and the lane changes that remain."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse.csgraph import dijkstra

from hrl.driving.navigation.tables import Road
from hrl.driving.roads.lane_graph import LaneGraph, Projection
from hrl.driving.roads.lanes import link_matrix
from hrl.driving.roads.road_map import LEFT, RIGHT
from hrl.protocols import Array

_NEAR_M = 1.0  # a start or a goal may lie so far outside its lanelet
_CHANGE_M = 50.0  # the detour that a route makes to save one lane change
_SAME_COST_M = 15.0
_COST_PER_M_OUTSIDE, _COST_PER_RADIAN = 200.0, 30.0  # of a start that fits its lanelet badly

STEP = np.dtype([("lane", "i4"), ("changes", "i4"), ("due_m", "f4"), ("remaining_m", "f4")])
"""The way to a goal from the start of a lanelet.

`lane` is the lane to follow, or −1 if there is no way. `changes` is the number of lane changes that
it takes, negative if the next is to the right, and that one must be made within `due_m`.
"""


class Goal(NamedTuple):
    """The lanelets that hold a goal, and the whole metres from the start of each to the goal."""

    lanelets: tuple[int, ...]
    along_m: tuple[int, ...]


def find_route(road: Road, start: Array, heading: float, position: Array) -> tuple[int, Goal]:
    """The lanelet in which a legal route begins, or −1 if there is none, and its goal.

    `start` and the goal's `position` are `(2,)` m. The goal counts as in the lanelets that hold it
    or, if none of those can be reached, in those that it is near.
    """
    found, outside = _lanelets_at(road.graph, position)
    for is_in in outside == 0, outside >= 0:
        along = np.round(found.along_m[is_in]).astype(int)
        goal = Goal(tuple(found.lanelet[is_in].tolist()), tuple(along.tolist()))
        if (lanelet := _find_start(road, goal, start, heading)) >= 0:
            break
    return lanelet, goal


def _find_start(road: Road, goal: Goal, position: Array, heading: float) -> int:
    found, outside = _lanelets_at(road.graph, position)
    steps = steps_to(road, goal)[found.lanelet]
    cos = road.graph.directions(found.lanelet, found.along_m) @ (np.cos(heading), np.sin(heading))
    remaining = steps["remaining_m"] - found.along_m
    costs = remaining + _CHANGE_M * np.abs(steps["changes"]) + _COST_PER_M_OUTSIDE * outside
    costs += _COST_PER_RADIAN * np.arccos(cos.clip(-1, 1))
    is_legal = (steps["lane"] >= 0) & (remaining > 0)
    return int(found.lanelet[is_legal][costs[is_legal].argmin()]) if is_legal.any() else -1


@lru_cache(maxsize=4096)
def steps_to(road: Road, goal: Goal) -> Array:
    """`(lanelets,)` records of dtype `STEP`. A route is the shortest, with few lane changes."""
    graph, goal_m = road.graph, dict(zip(*goal, strict=True))
    steps = np.zeros(len(graph), STEP)
    steps["lane"] = -1
    if not goal_m:
        return steps
    costs = (_costs(road)[:, goal.lanelets] + goal.along_m).min(axis=1)
    for start in np.argsort(costs)[: np.isfinite(costs).sum()].tolist():  # the nearest first
        ways = []  # each is a cost, and the fields of its STEP
        for onward, number in _lanes_from(road)[start].items():
            metres = 0.0
            for own in onward:
                if own in goal_m:
                    ways.append((metres + goal_m[own], number, 0, math.inf, metres + goal_m[own]))
                    break
                for side, sign in (LEFT, 1), (RIGHT, -1):
                    then = steps[other := graph.neighbours[own, side]]
                    if graph.may_change[own, side] and then["lane"] >= 0:
                        remaining = metres + then["remaining_m"]
                        due = min(metres + graph.lengths[own], metres + then["due_m"], remaining)
                        changes = sign * (abs(then["changes"]) + 1)
                        cost = metres + _CHANGE_M + costs[other]
                        ways.append((cost, number, changes, due, remaining))
                metres += graph.lengths[own]
        least = min((way[0] for way in ways), default=0.0)
        good = [way[1:] for way in ways if way[0] <= least + _SAME_COST_M]
        if good:  # change as late as possible, if at all
            steps[start] = max(good, key=lambda way: (round(min(way[2], 1e9)), -round(way[3])))
    return steps


@lru_cache(maxsize=32)
def _costs(road: Road) -> Array:
    """`(lanelets, lanelets)` the least cost in m from one's start to another's."""
    return dijkstra(link_matrix(road.graph, _CHANGE_M))


@lru_cache(maxsize=32)
def _lanes_from(road: Road) -> list[dict[tuple[int, ...], int]]:
    """For each lanelet, the lanelets that a lane has from there on, with the first such lane."""
    found: list[dict[tuple[int, ...], int]] = [{} for _ in range(len(road.graph))]
    for number, lane in enumerate(road.lanes):
        for place, lanelet in enumerate(lane.lanelets):
            found[lanelet].setdefault(tuple(lane.lanelets[place:]), number)
    return found


def _lanelets_at(graph: LaneGraph, position: Array) -> tuple[Projection, Array]:
    """A position's projection on each lanelet that holds it, and how far outside that it is."""
    point = shapely.Point(position)
    lanelets = np.flatnonzero(shapely.dwithin(graph.areas, point, _NEAR_M))
    found = graph.project(np.tile(position, (len(lanelets), 1)), lanelets)
    return found, shapely.distance(graph.areas[lanelets], point)
