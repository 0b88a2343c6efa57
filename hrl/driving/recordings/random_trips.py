"""`random_trips`: trips at random on a map that has no recordings, for `Traffic` to drive."""

from dataclasses import replace

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings.light_states import signals_for
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.synthetic import check_synthetic_size
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.road_map import RoadMap
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_fits_memory, check_positive
from hrl.settings.driving import SyntheticSettings

_SHORTEST_M, _USUAL_M, _LONGEST_M = 20.0, 100.0, 300.0  # of a trip
_APART_M = 10.0  # at least, between its two ends
_SHARE_OF_LIMIT, _FASTEST_MPS = 0.5, 25.0
_CROSSED_M2 = 2.0  # a lanelet that shares more with another lies in a junction
_BYTES_PER_TRIP = 200_000


def random_trips(
    road_map: RoadMap,
    per_minute: float = SyntheticSettings.per_minute,
    seconds: float = SyntheticSettings.seconds,
    seed: int = 0,
    number: int = 0,
) -> Recording:
    """Make trips of up to 300 m, which begin at random times.

    They begin at the map's entries, or anywhere on a lane outside the junctions. Each track follows
    its lanes at half the speed limit and ignores the others, so it only says where a trip begins
    and ends. The recording's `has_humans` is false.

    Args:
        road_map: a map with lanelets.
        per_minute: how many trips begin in a minute.
        seconds: for how long they begin.
        seed: seeds them.
        number: the recording's number. Each has other trips.

    Returns:
        A recording for `Traffic`, with the default cycle for any traffic lights.
    """
    check_positive("per_minute", per_minute)
    check_synthetic_size(seconds)
    check_fits_memory(f"per_minute={per_minute}", per_minute * seconds / 60 * _BYTES_PER_TRIP)
    graph, rng = LaneGraph(road_map), np.random.default_rng([seed, number])
    ways, count = _Ways(graph), max(round(per_minute * seconds / 60), 1)
    tracks = [ways.track(rng) for _ in range(count)]
    rows = np.array([len(one["x"]) for one in tracks])
    due = np.sort(rng.integers(max(round(seconds / TICK_S), 1), size=count))
    columns = {name: np.concatenate([one[name] for one in tracks]) for name in tracks[0]}
    columns["frame"] = np.concatenate([np.arange(n) for n in rows]) + due.repeat(rows)
    columns["track_id"] = np.arange(1, count + 1).repeat(rows)
    for name, low, high in ("length", 4.0, 5.0), ("width", 1.7, 1.95):
        columns[name] = rng.uniform(low, high, count).repeat(rows)
    recording = Recording.from_rows(number, columns, road_map, "random trips")
    return replace(recording, has_humans=False, signals=signals_for(None, recording))


class _Ways:
    """The shortest ways from a map's lanelets to those that lie a trip's length on."""

    def __init__(self, graph: LaneGraph) -> None:
        self._graph, lengths = graph, graph.lengths
        links = np.array([(a, b) for a, own in enumerate(graph.successors) for b in own], int)
        before, after = links.reshape(-1, 2).T
        self._onward = sparse.csr_matrix(
            (lengths[before] + 1e-6, (before, after)), (len(graph),) * 2
        )
        a, b = shapely.STRtree(graph.areas).query(graph.areas, "intersects")
        a, b = a[a != b], b[a != b]
        shared = shapely.area(shapely.intersection(graph.areas[a], graph.areas[b]))
        self._is_plain = ~np.isin(np.arange(len(graph)), a[shared > _CROSSED_M2])
        self._is_entry = ~np.isin(np.arange(len(graph)), after)
        self._is_exit = ~np.isin(np.arange(len(graph)), before)
        self._chances = np.where(self._is_entry, _USUAL_M, lengths * self._is_plain)

    def track(self, rng: np.random.Generator) -> dict[str, Array]:
        """The columns of one trip, from its first tick on."""
        graph = self._graph
        while self._chances.any():
            start = rng.choice(len(graph), p=self._chances / self._chances.sum())
            ahead, before = dijkstra(
                self._onward,
                indices=start,
                limit=_LONGEST_M + graph.lengths[start],
                return_predecessors=True,
            )
            if (ahead + graph.lengths)[np.isfinite(ahead)].max() < 2 * _SHORTEST_M:
                self._chances[start] = 0.0
                continue
            first_m = 0.0 if self._is_entry[start] else rng.uniform(0, graph.lengths[start])
            along = np.where(self._is_exit, 1.0, rng.random(len(graph))) * graph.lengths
            metres = np.minimum(ahead + along - first_m, _LONGEST_M)
            is_reached = (ahead - first_m < _LONGEST_M) & (metres > _SHORTEST_M)
            is_good = is_reached & (self._is_exit | self._is_plain & (metres > _USUAL_M))
            if is_reached.any():
                way = [end := rng.choice(np.flatnonzero(is_good if is_good.any() else is_reached))]
                while way[-1] != start:
                    way.append(before[way[-1]])
                return self._along(way[::-1], first_m, first_m + metres[end])
        raise InputError(
            f"the map has no lane on which a trip of {2 * _SHORTEST_M:g} m could be made"
        )

    def _along(self, way: list[int], first_m: float, last_m: float) -> dict[str, Array]:
        x, y = np.concatenate([self._graph.centres.line(one) for one in way]).T
        limit = self._graph.lanelets[way[0]].rules.speed_limit_mps
        speed, arc = min(_SHARE_OF_LIMIT * limit, _FASTEST_MPS), arc_length(x, y)
        s = np.arange(first_m + 0.5, min(last_m, arc[-1]) - 0.5, speed * TICK_S)
        places = np.interp(s, arc, x + 1j * y)
        end = len(s) - np.argmax(np.abs(places[::-1] - places[0]) > _APART_M)  # after a loop
        s, places = s[:end], places[:end]
        ahead = np.interp(s + 0.5, arc, x + 1j * y) - np.interp(s - 0.5, arc, x + 1j * y)
        columns = {"x": places.real, "y": places.imag, "heading": np.angle(ahead)}
        return columns | {"speed": np.full(len(s), speed)}
