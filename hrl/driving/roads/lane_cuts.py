"""Cutting lanes into lanelets, so that each has at most one neighbour a side, all along it.

A place in a lane is a station of the lanes' `SurveyLines`.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hrl.driving.roads.survey_lines import SurveyLines
from hrl.protocols import Array

SHORTEST_M = 5.0  # no lanelet that is shorter is cut off a lane
_LEAST_SHARE = 0.6  # of each of two lanelets that must be abreast of the other


class Abreast(NamedTuple):
    """A stretch of a lane that has another beside it.

    Attributes:
        own: the stations at which it begins and ends, like `theirs` in the other lane.
        solid: the same for each part along which the marking forbids a change.
    """

    lane: int
    side: int
    other: int
    own: tuple[float, float]
    theirs: tuple[float, float]
    solid: list[tuple[float, float]]

    def across(self, station: float) -> float:
        """The station in the other lane that is beside one in this."""
        (begin, end), (first, last) = self.own, self.theirs
        return first + (station - begin) * (last - first) / (end - begin)


def cut_lanes(lanes: SurveyLines, stretches: Sequence[Abreast]) -> list[list[float]]:
    """For each lane, the ascending stations at which its lanelets meet, with its two ends.

    It is cut where a neighbour or a solid line begins or ends, and where a neighbour is cut.
    """
    cuts, by_lane = np.column_stack([lanes.begins, lanes.ends]).tolist(), defaultdict(list)
    for one in stretches:
        by_lane[one.lane].append(one)
    wanted = [(one.lane, at) for one in stretches for part in one.solid for at in part]
    wanted += [(one.other, at) for one in stretches for at in one.theirs]
    wanted += [(one.lane, at) for one in stretches for at in one.own]
    while wanted:
        lane, at = wanted.pop()
        if min(abs(at - cut) for cut in cuts[lane]) >= SHORTEST_M:
            cuts[lane].insert(bisect_left(cuts[lane], at), at)
            wanted += [(s.other, s.across(at)) for s in by_lane[lane] if s.own[0] < at < s.own[1]]
    return cuts


def pair_lanelets(
    begins: list[float], ends: list[float], stretches: Sequence[Abreast]
) -> tuple[Array, Array]:
    """Find the neighbours of lanelets that begin and end at these ascending stations.

    Returns:
        `(lanelets, 2)` the one on the left and on the right or −1, and whether a car may go there.
    """
    beside, may_change = np.full((len(begins), 2), -1), np.zeros((len(begins), 2), bool)
    best = np.full((len(begins), 2), _LEAST_SHARE)
    for one in stretches:
        for own in range(bisect_right(ends, one.own[0]), bisect_left(begins, one.own[1])):
            begin, end = max(begins[own], one.own[0]), min(ends[own], one.own[1])
            first, last = one.across(begin), one.across(end)
            other = bisect_right(begins, (first + last) / 2) - 1
            theirs = (min(last, ends[other]) - max(first, begins[other])) / max(
                ends[other] - begins[other], last - first
            )
            if (share := min((end - begin) / (ends[own] - begins[own]), theirs)) > best[
                own, one.side
            ]:
                solid = sum(max(min(end, b) - max(begin, a), 0) for a, b in one.solid)
                best[own, one.side], beside[own, one.side] = share, other
                may_change[own, one.side] = solid < (end - begin) / 2
    return beside, may_change
