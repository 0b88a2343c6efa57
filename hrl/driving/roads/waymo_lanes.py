"""`WaymoLanes`: lanelets for Waymo's lanes, which are centre lines without a width."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.roads.lane_cuts import SHORTEST_M, Abreast, cut_lanes, pair_lanelets
from hrl.driving.roads.road_map import LaneletRules
from hrl.driving.roads.survey_lines import SurveyLines, divided, spaced
from hrl.protocols import Array

HEIGHT_STEP_M = 20.0  # a straight line keeps points so close, for their heights
_BIKE_LANE = 3
_UNBROKEN_LINES = (2, 3, 6, 7)  # single and double, in white and in yellow
_MPH = 0.44704
_WIDTH_M, _BIKE_WIDTH_M, _LEAST_WIDTH_M = 3.6, 1.5, 2.6
_NEIGHBOURS_M = (2.0, 5.5)  # apart. Waymo also lists lanes that fork from one another
_LONGEST_LINK_M = 2.0  # lanes that are farther apart have been cropped in between
_STUB_M = 1.0


class WaymoLanes:
    """The lanes of a map, cut into lanelets.

    Args:
        lanes: by id, each `LaneCenter` message with its `(points, 3)` m.
        stopped: the ids of the lanes that begin at a stop sign.

    Attributes:
        links: as in `RoadMap`, like `beside`.
        may_change: `(lanelets, 2)` whether the marking allows a change to each neighbour.
        stops: the lanelets that end at a stop sign.
        ends: the station at which each lanelet ends.
    """

    def __init__(self, lanes: Mapping[int, tuple[Any, Array]], stopped: set[int]) -> None:
        self._ids = [key for key, (_, points) in lanes.items() if has_length(points)]
        self._index = {key: number for number, key in enumerate(self._ids)}
        self._lanes = [lanes[key][0] for key in self._ids]
        self._lines = lines = SurveyLines([lanes[key][1] for key in self._ids])
        self._is_for_cars = np.array([lane.type != _BIKE_LANE for lane in self._lanes])
        self._stretches, self._apart_m = self._neighbours()
        cuts, follows = cut_lanes(lines, self._stretches), self._follows(lanes)
        # Where no lane leads to one, it has been cropped, and its sign is beyond the map.
        signs = {after for _, after in follows if self._ids[after] in stopped}
        # The lanes before a sign end at it, unless one of them also leads past it.
        leads_past = {before for before, after in follows if after not in signs}
        stubs = {after for before, after in follows if after in signs and before in leads_past}
        for lane in stubs:
            cuts[lane].insert(1, min(cuts[lane][0] + _STUB_M, sum(cuts[lane][:2]) / 2))
        counts = np.array(list(map(len, cuts))) - 1
        self._lane_of, last = np.arange(len(cuts)).repeat(counts), counts.cumsum() - 1
        first = last - counts + 1
        self._begins = [at for own in cuts for at in own[:-1]]
        self.ends = np.array([at for own in cuts for at in own[1:]])
        self.beside, self.may_change = pair_lanelets(
            self._begins, self.ends.tolist(), self._stretches
        )
        links = [(last[before], first[after]) for before, after in follows]
        links += [
            pair for a, b in zip(first, last, strict=True) for pair in pairwise(range(a, b + 1))
        ]
        self.links = np.array(sorted(links), np.int64).reshape(-1, 2)
        stops = {last[before] for before, after in follows if after in signs - stubs}
        self.stops = np.array(sorted(stops | {first[lane] for lane in stubs}), np.int64)

    def __len__(self) -> int:
        return len(self.ends)

    def widths(self, edges: Array) -> Array:
        """`(lanelets,)` m: as far as its neighbours are, but not over the `(points, 3)` edges."""
        lanes = np.array([one.lane for one in self._stretches], np.int64)
        metres = np.array([one.own[1] - one.own[0] for one in self._stretches])
        total = np.bincount(lanes, metres, len(self._lanes))
        mean = np.bincount(lanes, metres * self._apart_m, len(total)) / np.maximum(total, 1e-9)
        samples = np.linspace(self._lines.begins, self._lines.ends, 5)
        room = KDTree(edges).query(self._lines.at(samples.ravel()))[0].reshape(samples.shape)
        widths = np.minimum(np.where(total > 0, mean, _WIDTH_M), 2 * np.median(room, axis=0))
        return np.where(self._is_for_cars, widths.clip(_LEAST_WIDTH_M), _BIKE_WIDTH_M)[
            self._lane_of
        ]

    def borders(self, widths: Array) -> list[Array]:
        """The left and the right border of one lanelet after another, `(points, 3)` m each."""
        corners = self._lines.corners()
        stations, offsets = spaced(np.array(self._begins), self.ends, corners, HEIGHT_STEP_M)
        rungs = self.lines_across(stations, widths.repeat(np.diff(offsets)))
        return [own[:, side] for own in divided(rungs, offsets) for side in range(2)]

    def lines_across(self, stations: Array, widths: Array) -> Array:
        """`(stations, 2, 3)` m, from the left border to the right one."""
        centres, half = (
            self._lines.at(stations),
            self._lines.to_left(stations) * widths[:, None] / 2,
        )
        return np.stack([centres + half, centres - half], axis=1)

    def loose_ends(self) -> Array:
        """The `(points, 3)` m at which a lane begins or ends without another."""
        begins, ends = (
            np.delete(self._begins, self.links[:, 1]),
            np.delete(self.ends, self.links[:, 0]),
        )
        return self._lines.at(np.concatenate([begins, ends]))

    def locate(self, lane_id: int, point: Array | None) -> tuple[int, float] | None:
        """The lanelet and the station of a point in a lane, or of its start, if it is here."""
        if (lane := self._index.get(lane_id)) is None:
            return None
        station = self._lines.begins[lane] if point is None else self._lines.nearest(lane, point)
        station = min(station, self._lines.ends[lane])
        return bisect_right(self._begins, station) - 1, station

    def rules(self, first_stop_line: int) -> tuple[LaneletRules, ...]:
        """The rules of each lanelet. The stop lines are numbered in the order of `stops`."""
        lines = {own: (first_stop_line + n,) for n, own in enumerate(self.stops.tolist())}
        rules = []
        for own, lane in enumerate(self._lane_of.tolist()):
            one = LaneletRules(str(self._ids[lane]), bool(self._is_for_cars[lane]))
            if 0 < (mph := self._lanes[lane].speed_limit_mph) < np.inf:
                one = one._replace(speed_limit_mps=mph * _MPH)
            rules.append(
                one._replace(must_stop=True, stop_lines=lines[own]) if own in lines else one
            )
        return tuple(rules)

    def _follows(self, lanes: Mapping[int, tuple[Any, Array]]) -> list[list[int]]:
        """Each lane with one that follows it, also by way of lanes that are a single point."""
        exits = defaultdict(set)
        for key, (lane, _) in lanes.items():
            exits[key].update(lane.exit_lanes)
            for before in lane.entry_lanes:
                exits[before].add(key)
        for point in lanes.keys() - self._index.keys():
            for own in [own for own in exits.values() if point in own]:
                own |= exits[point]
        index = self._index
        found = [
            (n, index[after]) for key, n in index.items() for after in exits[key] & index.keys()
        ]
        pairs, lines = np.array(sorted(found), np.int64).reshape(-1, 2), self._lines
        gaps = lines.at(lines.ends[pairs[:, 0]]) - lines.at(lines.begins[pairs[:, 1]])
        return pairs[np.hypot(*gaps.T[:2]) <= _LONGEST_LINK_M].tolist()

    def _neighbours(self) -> tuple[list[Abreast], Array]:
        """Where two lanes for cars run side by side, and how many m apart."""
        found = list(self._listed_neighbours())
        middles = (
            np.array([(*one.own, *one.theirs) for one in found]).reshape(-1, 2, 2).mean(axis=2)
        )
        apart = np.hypot(*(self._lines.at(middles[:, 0]) - self._lines.at(middles[:, 1])).T[:2])
        is_beside = (apart >= _NEIGHBOURS_M[0]) & (apart <= _NEIGHBOURS_M[1])
        return [found[n] for n in np.flatnonzero(is_beside)], apart[is_beside]

    def _listed_neighbours(self) -> Iterator[Abreast]:
        stations, offsets = self._lines.stations.tolist(), self._lines.offsets.tolist()
        lengths = (self._lines.ends - self._lines.begins).tolist()

        def part(lane: int, start: int, end: int) -> tuple[float, float]:
            first, last = offsets[lane], offsets[lane + 1] - 1
            return stations[min(first + max(start, 0), last)], stations[
                min(first + max(end, 0), last)
            ]

        for lane, message in enumerate(self._lanes):
            for side, listed in enumerate((message.left_neighbors, message.right_neighbors)):
                for one in listed:
                    other = self._index.get(one.feature_id)
                    if other is None or not (self._is_for_cars[lane] and self._is_for_cars[other]):
                        continue
                    own = part(lane, one.self_start_index, one.self_end_index)
                    theirs = part(other, one.neighbor_start_index, one.neighbor_end_index)
                    least = min(SHORTEST_M, lengths[lane] / 2, lengths[other] / 2)
                    if min(own[1] - own[0], theirs[1] - theirs[0]) >= least:
                        solid = [
                            part(lane, line.lane_start_index, line.lane_end_index)
                            for line in one.boundaries
                            if line.boundary_type in _UNBROKEN_LINES
                        ]
                        yield Abreast(lane, side, other, own, theirs, solid)


def has_length(points: Array) -> bool:
    """Whether a line of `(points, 3)` m leads anywhere. Cropping may leave a single point."""
    return any(math.dist(point[:2], points[0, :2]) > 0.01 for point in points[:0:-1])
