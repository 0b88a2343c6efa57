"""`Road`: all that is worked out from one map, each part when it is first needed."""

import copy
import hashlib
from dataclasses import fields
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from hrl.driving.navigation.routes import Router
from hrl.driving.navigation.surveying import survey
from hrl.driving.navigation.tables import RoadTables
from hrl.driving.roads.chains import find_chains
from hrl.driving.roads.lane_graph import LaneGraph
from hrl.driving.roads.road_map import RoadMap

FEW_ROADS = 8


class Road:
    """A map's lane graph, lanes and routes. Two are equal if their maps have the same content."""

    def __init__(self, road_map: RoadMap) -> None:
        self._map, digest = copy.copy(road_map), hashlib.sha256()  # so that the map can be freed
        for part in (getattr(road_map, one.name) for one in fields(road_map)):
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
        self._digest = digest.digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Road) and self._digest == other._digest

    @cached_property
    def graph(self) -> LaneGraph:
        return LaneGraph(self._map)

    @cached_property
    def router(self) -> Router:
        return Router(self.graph, *find_chains(self.graph))

    @cached_property
    def tables(self) -> RoadTables:
        return self.surveyed()

    def surveyed(self) -> RoadTables:
        """Its `tables`, which are not kept."""
        return survey(self._map, self.graph, self.router.chains, self.router.reach_m)


_ROADS: WeakKeyDictionary[RoadMap, Road] = WeakKeyDictionary()


def road_of(road_map: RoadMap) -> Road:
    """The `Road` of a map. It is kept for as long as the map is, and shared with recent equals."""
    if road_map not in _ROADS:
        _ROADS[road_map] = _shared(Road(road_map))
    return _ROADS[road_map]


@lru_cache(maxsize=FEW_ROADS)
def _shared(road: Road) -> Road:
    return road
