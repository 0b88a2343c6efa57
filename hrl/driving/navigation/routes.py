"""`Router`: for one goal, the lane to take from each lanelet, and the lane changes that remain."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from hrl.driving.roads.lane_graph import LaneGraph, Projection
from hrl.protocols import Array

NEAR_M = 1.0  # a start or a goal may lie so far outside its lanelet
_CHANGE_M = 50.0  # the detour that a route makes to save one lane change
_SETTLED_M = 20.0  # so far into a lanelet, the lines that come from all sides have joined
_SAME_COST_M = 15.0
_LONGEST_DETOUR_M = 400.0  # that an ego may choose by changing lanes
_COST_PER_M_OUTSIDE, _COST_PER_RADIAN = 200.0, 30.0  # of a start that fits its lanelet badly

STEP = np.dtype(
    [(name, "i4") for name in ("lanelet", "lane", "changes")]
    + [(name, "f4") for name in ("due_m", "remaining_m", "until_m")]
)
"""The way to a goal from the start of a lanelet.

`lane` is the lane to follow, counted within its map. `changes` is the number of lane changes that
it takes, negative if the next is to the right, and that one must be made within `due_m`. After
`until_m` the route goes over to another lane, since this one will soon turn off or end.

A route's steps are sorted by `lanelet`, and begin with `NO_STEP`, which stands for all others.
"""
NO_STEP = (-1, -1, 0, 0.0, 0.0, math.inf)


class Goal(NamedTuple):
    """The lanelets that hold a goal, and the whole metres from the start of each to the goal."""

    lanelets: tuple[int, ...]
    along_m: tuple[int, ...]


class _Way(NamedTuple):
    """A `STEP` without its lanelet."""

    lane: int
    changes: int
    due_m: float
    remaining_m: float
    until_m: float = math.inf


class Router:
    """Finds routes along the chains of `find_chains`: the shortest, with few lane changes."""

    def __init__(self, graph: LaneGraph, chains: list[list[int]], reach_m: float) -> None:
        self.chains, self.reach_m, self._graph = chains, reach_m, graph
        self._lengths = lengths = graph.lengths.tolist()
        self._beside = graph.neighbours.tolist()
        self._changes = [  # for each lanelet, the neighbours that are open to it, with a sign
            [(n, sign) for n, sign, may in zip(beside, (1, -1), allowed, strict=True) if may]
            for beside, allowed in zip(self._beside, graph.may_change.tolist(), strict=True)
        ]
        links = {
            (n, one): lengths[one] for one, nexts in enumerate(graph.successors) for n in nexts
        }
        links |= {(n, one): _CHANGE_M for one, own in enumerate(self._changes) for n, _ in own}
        pairs = np.array(list(links), np.int64).reshape(-1, 2).T
        self._backwards = sparse.csr_matrix((list(links.values()), pairs), (len(graph),) * 2)
        self._lanes_at = [list[tuple[int, int]]() for _ in lengths]  # each with its place there
        for lane, chain in enumerate(chains):
            for place, lanelet in enumerate(chain):
                self._lanes_at[lanelet].append((lane, place))
        self.steps = lru_cache(maxsize=4096)(self._steps)

    def find(self, ends: Array, heading: float, heights: Array | None = None) -> tuple[int, Array]:
        """The lanelet in which a legal route begins, or −1 if there is none, and the route's steps.

        `ends` is the start and the goal, `(2, 2)` m. The goal counts as in the lanelets that hold
        it or, if none of those can be reached, in those that it is near.
        """
        graph = self._graph
        end, lanelets = graph.near(ends, NEAR_M, heights)
        outside = shapely.distance(graph.areas[lanelets], shapely.points(ends[end]))
        along = graph.project(ends[end], lanelets).along_m
        starts, is_goal = (
            Projection(lanelets[end == 0], along[end == 0], outside[end == 0]),
            end == 1,
        )
        for is_in in is_goal & (outside == 0), is_goal:
            metres = np.round(along[is_in]).astype(int)
            goal = Goal(tuple(lanelets[is_in].tolist()), tuple(metres.tolist()))
            steps = self.steps(goal, tuple(starts.lanelet.tolist()))
            if (lanelet := self._best_start(starts, heading, steps)) >= 0:
                break
        return lanelet, steps

    def goals_near(self, ends: Array) -> Array:
        """For a start and a goal, the nearest point of each lanelet that can be reached.

        They are on the centre lines, `(lanelets, 2)` m, and the nearest comes first.
        """
        graph = self._graph
        if not len(starts := graph.near(ends[:1], NEAR_M)[1]):
            return np.zeros((0, 2))
        costs = dijkstra(self._backwards.T, indices=starts, min_only=True)
        reached = np.flatnonzero(np.isfinite(costs))
        along = graph.project(ends[1:].repeat(len(reached), axis=0), reached).along_m
        points = graph.centres.at(reached, along)
        return points[np.hypot(*(points - ends[1]).T).argsort()]

    def _best_start(self, starts: Projection, heading: float, steps: Array) -> int:
        """`starts.offset_m` is how far outside each lanelet the start is."""
        own = steps[np.searchsorted(steps["lanelet"], starts.lanelet, "right") - 1]
        facing = np.cos(heading), np.sin(heading)
        cos = self._graph.directions(starts.lanelet, starts.along_m) @ facing
        remaining = own["remaining_m"] - starts.along_m
        costs = (
            remaining + _CHANGE_M * np.abs(own["changes"]) + _COST_PER_M_OUTSIDE * starts.offset_m
        )
        costs += _COST_PER_RADIAN * np.arccos(cos.clip(-1, 1))
        is_legal = (own["lanelet"] == starts.lanelet) & (remaining > 0)
        return int(starts.lanelet[is_legal][costs[is_legal].argmin()]) if is_legal.any() else -1

    def _steps(self, goal: Goal, starts: tuple[int, ...]) -> Array:
        """Records of dtype `STEP`, for the lanelets to which an ego from `starts` may come."""
        ways, goal_m = dict[int, _Way](), dict(zip(*goal, strict=True))
        if goal_m:
            costs = (dijkstra(self._backwards, indices=goal.lanelets).T + goal.along_m).min(axis=1)
            corridor = {one: float(costs[one]) for one in sorted(self._corridor(starts, costs))}
            for start in sorted(corridor, key=corridor.__getitem__):  # the nearest first
                found = [
                    one
                    for lane, place in self._lanes_at[start]
                    for one in self._ways_along(lane, place, goal_m, corridor, ways)
                ]
                least = min((cost for cost, _ in found), default=0.0)
                if good := [way for cost, way in found if cost <= least + _SAME_COST_M]:
                    ways[start] = max(good, key=_preference)
        return np.array([NO_STEP, *((one, *ways[one]) for one in sorted(ways))], STEP)

    def _corridor(self, starts: Iterable[int], costs: Array) -> set[int]:
        """The lanelets along the good ways from `starts`, and from the lanes beside those."""
        due = [one for one in starts if costs[one] < math.inf]
        held, most = set(due), max(costs[due], default=0.0) + _LONGEST_DETOUR_M
        while due:
            one = due.pop()
            good = costs[one] - self._lengths[one] + _SAME_COST_M
            onward = [after for after in self._graph.successors[one] if costs[after] <= good]
            for other in (*onward, *self._beside[one]):
                if other >= 0 and other not in held and costs[other] <= most:
                    held.add(other)
                    due.append(other)
        return held

    def _ways_along(
        self,
        lane: int,
        place: int,
        goal_m: dict[int, int],
        costs: dict[int, float],
        known: dict[int, _Way],
    ) -> Iterator[tuple[float, _Way]]:
        """Each way that follows a lane from a place in its chain on, with its cost in m."""
        chain, metres = self.chains[lane], 0.0
        most, onward = costs[chain[place]] + _SAME_COST_M, None
        for own in map(chain.__getitem__, range(place, len(chain))):
            if own in goal_m:
                yield metres + goal_m[own], _Way(lane, 0, math.inf, metres + goal_m[own])
                return
            if own not in costs:
                break
            for other, sign in self._changes[own]:
                if then := known.get(other):
                    remaining = metres + then.remaining_m
                    due = min(metres + self._lengths[own], metres + then.due_m, remaining)
                    changes = sign * (abs(then.changes) + 1)
                    yield metres + _CHANGE_M + costs[other], _Way(lane, changes, due, remaining)
            if metres and own in known and metres + costs[own] <= most:
                onward = metres, own
            metres += self._lengths[own]
        if onward and self.reach_m < math.inf:
            metres, then = onward[0], known[own := onward[1]]
            due = metres + min(self._lengths[own], then.due_m) - self.reach_m
            until = self._settled(chain, place, due)
            way = _Way(lane, then.changes, metres + then.due_m, metres + then.remaining_m, until)
            yield metres + costs[own], way

    def _settled(self, chain: list[int], place: int, due_m: float) -> float:
        """The first m from `due_m` on that is well into one of the lanelets after a place."""
        start = self._lengths[chain[place]]
        while due_m >= start + (length := self._lengths[chain[place + 1]]):
            start, place = start + length, place + 1
        return max(due_m, start + max(min(length / 2, _SETTLED_M), 1.0))


def _preference(way: _Way) -> tuple[int, bool, int, float]:
    """Change lanes as late as possible, if at all."""
    is_whole = way.until_m == math.inf
    return round(min(way.due_m, 1e9)), is_whole, -round(way.remaining_m), way.until_m
