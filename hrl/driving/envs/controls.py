"""How an env's agents are driven: along their recorded paths, or by steering to a goal.

A control holds all that differs between the two: who can be driven, the actions, the expert, and
what an agent knows. The env decides who is driven, and when each enters.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import ClassVar

import gymnasium as gym
import numpy as np

from hrl.driving.envs.journeys import (
    as_steered,
    as_traffic,
    check_drivable,
    journeys_of,
    road_under,
    steered_egos,
    traffic_egos,
)
from hrl.driving.kinematics.bicycle import steering_space
from hrl.driving.kinematics.traffic import TrafficSnapshot, action_space
from hrl.driving.navigation.forecasts import FORECAST, MOST_LANES
from hrl.driving.navigation.progress import ROUTE
from hrl.driving.navigation.road import FEW_ROADS, Road
from hrl.driving.navigation.routes import NO_STEP, STEP
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.navigation.tables import RoadTables
from hrl.driving.recordings import Recording
from hrl.driving.recordings.recording import egos_of
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.expert import tracking_actions
from hrl.driving.simulator.sensing import JOURNEY, Knowledge, sense_scenes
from hrl.driving.simulator.state import (
    DRIVING,
)
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_fits_memory
from hrl.runtime.threads import over_rows

_UNDER_WAY_MPS = 2.0


def standing_share(speed: Array) -> Array:
    """How much of the `standing_reward` a tick earns that ends at these m/s."""
    return np.maximum(1 - speed / _UNDER_WAY_MPS, 0)


class Control(ABC):
    """One way of driving the agents of a simulator.

    Attributes:
        steers: whether they steer.
        action_space: makes the space of one action.
        egos: lists the vehicles of some recordings that can be driven, as `egos_of` does.
        ego_tracks: the simulator's track of each of those.
    """

    steers: ClassVar[bool]
    action_space: ClassVar[Callable[[], gym.spaces.Box]]
    egos: ClassVar[Callable[[Sequence[Recording]], list[tuple[Recording, int]]]]

    def __init__(self, simulator: Simulator, recordings: Sequence[Recording]) -> None:
        self._simulator = simulator
        firsts = np.cumsum([0, *map(len, recordings)])
        tracks = [
            first + track
            for one, first in zip(recordings, firsts, strict=False)
            for _, track in type(self).egos([one])
        ]
        if not tracks:
            raise InputError(
                "the recordings hold no vehicle that moves, only parked ones, pedestrians and "
                "other obstacles"
            )
        self.ego_tracks = np.array(tracks, np.int64)

    @staticmethod
    def adapted(recordings: Sequence[Recording]) -> Sequence[Recording]:
        """The recordings as the simulator is to have them."""
        return recordings

    @staticmethod
    def judged(recordings: Sequence[Recording]) -> Sequence[Recording]:
        """The recordings as the metrics are to have them, also those in which nobody is driven."""
        return recordings

    @abstractmethod
    def sense(self, scenes: Array) -> None:
        """Bring what the agents know up to date, after these scenes have begun or moved."""

    @abstractmethod
    def snapshot(self, agents: Array) -> TrafficSnapshot:
        """What these agents know."""

    @abstractmethod
    def expert_actions(self, agents: Array) -> Array:
        """The actions that track their records."""


class PathControl(Control):
    """Each agent keeps to its recorded path, and its action is an acceleration."""

    steers, action_space, egos = False, action_space, egos_of
    _STATE: ClassVar[dict[str, str]] = {}

    def sense(self, scenes: Array) -> None:
        """The simulator's own state is all that they know."""

    def snapshot(self, agents: Array) -> TrafficSnapshot:
        return self._simulator.snapshot(agents)

    def expert_actions(self, agents: Array) -> Array:
        return self._simulator.recorded_accel(agents)[:, None]


class SteeringControl(Control):
    """Each agent steers to where its human went. It knows the map, and no recorded path."""

    steers, action_space, egos = True, steering_space, steered_egos
    _STATE: ClassVar = {"routes": "_routes", "sensed": "_sensed", "forecasts": "_restored"}

    def __init__(self, simulator: Simulator, recordings: Sequence[Recording]) -> None:
        super().__init__(simulator, recordings)
        self._records = np.concatenate([np.c_[r.x, r.y, r.speed] for r in recordings])
        self._plan_journeys(recordings)
        vehicles = simulator.vehicles
        size = vehicles.nbytes + vehicles.size * MOST_LANES * FORECAST.itemsize
        check_fits_memory(f"num_envs={len(vehicles)}", 2 * size)
        self._routes, self._sensed = np.zeros(len(simulator.agents), ROUTE), np.zeros_like(vehicles)
        self._forecasts = np.zeros((*vehicles.shape, MOST_LANES), FORECAST)

    @staticmethod
    def adapted(recordings: Sequence[Recording]) -> Sequence[Recording]:
        check_drivable(recordings)
        return [as_steered(one) for one in recordings if not one.is_scenario or steered_egos([one])]

    def sense(self, scenes: Array) -> None:
        state, known = self._simulator.state, self.knowledge
        over_rows(lambda part: sense_scenes(state, known, scenes[part]), len(scenes))

    @property
    def knowledge(self) -> Knowledge:
        tables = self._roads, self._journeys, self._steps
        return Knowledge(*tables, self._sensed, self._routes, self._forecasts)

    def snapshot(self, agents: Array) -> TrafficSnapshot:
        simulator = self._simulator
        traffic = self._sensed, simulator.counts, self._roads.waypoints, *simulator.locate(agents)
        known = self._roads, self._routes, self._forecasts, agents
        return SteeringSnapshot(*traffic, *known, origins=simulator.origins)

    def expert_actions(self, agents: Array) -> Array:
        simulator, actions = self._simulator, np.empty((len(agents), 2))
        egos = simulator.vehicles[simulator.locate(agents)]
        tracks, ticks = simulator.replay.tracks[egos["track"]], simulator.agents["ticks"][agents]
        spans = (
            tracks["first_row"][:, None] + np.c_[tracks["skipped"] + ticks + 1, tracks["driven"]]
        )
        tracking_actions(egos, self._records, spans, actions)
        return actions

    def _plan_journeys(self, recordings: Sequence[Recording]) -> None:
        """Make the tables of the maps, of each track's journey, and of the steps to each goal."""
        self._maps = list(dict.fromkeys(map(road_under, recordings)))
        numbers = {road: number for number, road in enumerate(self._maps)}
        self._roads, tracks = _tables_of(tuple(self._maps)), self._simulator.replay.tracks
        self._journeys = journeys = np.zeros(len(tracks), JOURNEY)
        journeys["end_step"] = 1
        steps, first, count = [np.array([NO_STEP], STEP)], 0, 1
        for one in recordings:
            own, first = journeys[first : first + len(one)], first + len(one)
            own["map"] = numbers[road_under(one)]
            for journey in (journey for journey in journeys_of(one) if not journey.faults):
                rows = count, (count := count + len(journey.steps))
                names = ["start", "first_step", "end_step", "goal_x", "goal_y"]
                own[names][journey.track] = journey.start, *rows, *journey.goal
                steps.append(journey.steps)
        journeys["first_lane"] = np.searchsorted(self._roads.lanes["map"], journeys["map"])
        self._steps = np.concatenate(steps, dtype=STEP)

    @property
    def _restored(self) -> Array:
        """The last of the state. A checkpoint may have numbered the lanes in another way."""
        return self._forecasts

    @_restored.setter
    def _restored(self, forecasts: Array) -> None:
        self._forecasts, simulator = forecasts, self._simulator
        agents = np.flatnonzero(simulator.agents["status"] == DRIVING)
        egos, lanes = self._sensed[simulator.locate(agents)], self._roads.lanes
        own = lanes[np.minimum(self._routes["lane"][agents], len(lanes) - 1)]
        is_same = (own["start"] == egos["path_start"]) & (own["points"] == egos["path_points"])
        if is_same.all() and forecasts["lane"].max() < len(lanes):
            return
        maps = self._journeys["map"][simulator.tracks_of(agents)]
        for agent, ego, number in zip(agents, egos, maps, strict=True):
            place, heading = np.array([[ego["x"], ego["y"]]]), np.arctan2([ego["sin"]], ego["cos"])
            self._routes["lane"][agent] = -1 - self._maps[number].graph.locate(place, heading)[0][0]
        self.sense(np.arange(len(simulator.scenes)))


@lru_cache(maxsize=2)  # a training validates on the same maps again and again
def _tables_of(roads: tuple[Road, ...]) -> RoadTables:
    are_kept = len(roads) <= FEW_ROADS
    return RoadTables.joined([road.tables if are_kept else road.surveyed() for road in roads])


class TrafficControl(SteeringControl):
    """`SteeringControl` for `Traffic`, which also drives those whose humans leave the road."""

    egos = traffic_egos

    @staticmethod
    def adapted(recordings: Sequence[Recording]) -> Sequence[Recording]:
        return SteeringControl.adapted(TrafficControl.judged(recordings))

    @staticmethod
    def judged(recordings: Sequence[Recording]) -> Sequence[Recording]:
        return list(map(as_traffic, recordings))
