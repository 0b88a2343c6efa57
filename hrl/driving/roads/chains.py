"""`find_chains`: ways through a map that need no lane change, as lists of lanelets.

On a small map one leads from each lanelet to each that can be reached from it. On a larger one
there would be too many, so they only join the lanelets that are within some reach of each other,
and a route goes over from one to the next. Together they are never much longer than the map.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hrl.driving.roads.lane_graph import LaneGraph

_REACHES_M = (math.inf, 150.0, 70.0, 35.0, 15.0)  # the first that keeps within the limits is taken
_MOST_PAIRS, _PAIRS_PER_LANELET = 3000, 30
_MOST_M, _M_PER_M = 10_000.0, 5.0

Tree = dict[int, tuple[float, int]]  # by lanelet: the m to its start, and the lanelet before it


def find_chains(graph: LaneGraph) -> tuple[list[list[int]], float]:
    """The chains, and the reach in m up to which one follows every way beyond a lanelet's end."""
    for reach_m in _REACHES_M:
        spare = math.inf if reach_m == _REACHES_M[-1] else 1.0
        if chains := _Cover(graph, reach_m).within(spare):
            break
    return chains, reach_m


class _Cover:
    """The chains for one reach."""

    def __init__(self, graph: LaneGraph, reach_m: float) -> None:
        self._successors, self._lengths = graph.successors, graph.lengths.tolist()
        self._reach_m, self._predecessors = reach_m, [list[int]() for _ in graph.successors]
        for one, nexts in enumerate(graph.successors):
            for after in nexts:
                self._predecessors[after].append(one)
        if reach_m < math.inf:  # a chain comes from the straightest, whose line suits all others
            lines = graph.centres
            chords = lines.points[lines.offsets[1:] - 1] - lines.points[lines.offsets[:-1]]
            straightness = (np.hypot(*chords.T) / np.maximum(graph.lengths, 1e-9)).tolist()
            for before in self._predecessors:
                before.sort(key=straightness.__getitem__)
        self._chains: list[list[int]] = []
        self._places: list[dict[int, int]] = [{} for _ in graph.successors]  # in each chain

    def within(self, spare: float) -> list[list[int]]:
        """All chains, or none as soon as they exceed `spare` times the limits."""
        trees, pairs = list[Tree](), list[tuple[bool, bool, float, int, int]]()
        for start, before in enumerate(self._predecessors):
            trees.append(tree := self._tree_from(start))
            # From the map's entries to its exits first. Only a ring needs any more.
            pairs += [
                (bool(self._successors[n]), bool(before), -tree[n][0], start, n) for n in tree
            ]
            if len(pairs) > spare * (_MOST_PAIRS + _PAIRS_PER_LANELET * start):
                return []
        left_m = spare * (_MOST_M + _M_PER_M * sum(self._lengths))
        for *_, start, end in sorted(pairs):
            ends = self._places[end]
            if not any(ends.get(n, -1) >= place for n, place in self._places[start].items()):
                self._add(chain := self._extended(_way(trees[start], end)))
                if (left_m := left_m - sum(self._lengths[one] for one in chain)) < 0:
                    return []
        for chain in self._detours():
            self._add(chain)
        return self._chains

    def _tree_from(self, start: int) -> Tree:
        """The shortest ways to the lanelets that begin within reach of this one's end."""
        tree: Tree = {}
        heap, most = [(0.0, start, -1)], self._lengths[start] + self._reach_m
        while heap:
            metres, one, before = heapq.heappop(heap)
            if one not in tree:
                tree[one], onward = (metres, before), metres + self._lengths[one]
                for after in self._successors[one] if onward <= most else ():
                    heapq.heappush(heap, (onward, after, one))
        return tree

    def _extended(self, chain: list[int]) -> list[int]:
        """A longer chain. One lanelet more before it lets its line start smoothly.

        Without a limit on the reach it goes on as far as it can, and else to a fork or a merge.
        """
        held, back, is_whole = set(chain), chain[::-1], self._reach_m == math.inf
        while (before := self._predecessors[back[-1]]) and before[-1] not in held:
            is_plain = self._is_plain(before[-1], back[-1])
            back.append(before[-1])
            held.add(before[-1])
            if is_whole or not is_plain:
                break
        chain = back[::-1]
        while onward := [one for one in self._successors[chain[-1]] if one not in held]:
            if not (is_whole or self._is_plain(chain[-1], onward[0])):
                break
            chain.append(onward[0])
            held.add(onward[0])
        return chain

    def _is_plain(self, one: int, after: int) -> bool:
        return len(self._successors[one]) == len(self._predecessors[after]) == 1

    def _add(self, chain: list[int]) -> None:
        for place, one in enumerate(chain):
            self._places[one][len(self._chains)] = place
        self._chains.append(chain)

    def _detours(self) -> Iterator[list[int]]:
        """A chain through each link that has none, since it is the longer of two ways."""
        linked = {link for chain in self._chains for link in pairwise(chain)}
        for one, successors in enumerate(self._successors):
            for after in successors:
                if (one, after) not in linked:
                    (first, until), (second, since) = (
                        next(iter(self._places[own].items())) for own in (one, after)
                    )
                    head, tail = self._chains[first][: until + 1], self._chains[second][since:]
                    if self._reach_m < math.inf:
                        head, tail = head[-2:], tail[:2]
                    if not set(head) & set(tail):
                        linked |= set(pairwise(head + tail))
                        yield head + tail


def _way(tree: Tree, end: int) -> list[int]:
    way = [end]
    while (before := tree[way[-1]][1]) >= 0:
        way.append(before)
    return way[::-1]
