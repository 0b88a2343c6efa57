"""`SteeringBatch` and `SteeringEnv`: a policy steers a vehicle to where its human went."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.base import Endings
from hrl.driving.envs.journeys import check_drivable, journeys_of, road_under, steered_egos
from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
from hrl.driving.kinematics.bicycle import steering_space
from hrl.driving.kinematics.traffic import TrafficSnapshot, copy_without_routes
from hrl.driving.navigation.edges import OFF_ROAD_M, outside_m
from hrl.driving.navigation.forecasts import FORECAST, MOST_LANES, forecast_lanes
from hrl.driving.navigation.progress import ROUTE, enter_lane, follow_route
from hrl.driving.navigation.routes import STEP, steps_to
from hrl.driving.navigation.snapshot import SteeringArrays, SteeringSnapshot, steering_arrays
from hrl.driving.navigation.tables import road_tables
from hrl.driving.perception.observations import Observer
from hrl.driving.recordings import Recording, synthetic_highway
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.simulator.expert import tracking_actions
from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_fits_memory, check_range
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import over_rows

ARRIVAL_M = 2.0
_UNDER_WAY_MPS = 2.0


class SteeringBatch(DrivingBatch):
    """The steering benchmark as a `BatchedEnv`. It differs from `DrivingBatch` as follows.

    The ego is given the map, its start, and its human's last position as a goal. It is told no
    recorded path, neither its own nor another's. A vehicle is left out of the egos if its human has
    no legal route, leaves the road, or starts within 5 m of the goal.

    **Observation:** the vector of `Observer("lanes")`.

    **Action:** an acceleration within ±10 m/s², and a curvature within ±0.3 per metre.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and
    `standing_reward`. Leaving the road gets `collision_reward` too.

    **Episode end:** terminated with the `outcome` `collision`, or `offroad` when the ego's centre
    is over 0.5 m off the road, or `arrived` within 2 m of the goal. Truncated after `max_ticks`.

    Args:
        recordings: as for `DrivingBatch`. Each needs a map with lanelets.
        num_envs: the number of rows.
        standing_reward: the reward of a tick at a standstill. It fades to 0 at 2 m/s.
        **settings: those of `DrivingBatch`. With `forecast="route"` the other vehicles are forecast
            along the lanes that they could take.
    """

    _STATE: ClassVar = DrivingBatch._STATE | {
        "routes": "_routes",
        "sensed": "_sensed",
        "forecasts": "_forecasts",
    }
    _offers_kernel = False
    _egos_of = staticmethod(steered_egos)

    def __init__(
        self,
        recordings: Recordings,
        num_envs: int = 1,
        *,
        standing_reward: float = 0.0,
        **settings: Any,
    ) -> None:
        check_range("standing_reward", standing_reward)
        self._standing_reward = standing_reward
        observer = settings.pop("observer", None) or Observer("lanes")
        if observer.form != "lanes":
            raise InputError(f"steering needs the observer's form lanes, got {observer.form}")
        recordings = as_recordings(recordings)
        super().__init__(recordings, num_envs, observer=observer, **settings)
        check_drivable(recordings)
        self.action_space = steering_space()
        self.simulator.let_egos_steer()
        self._records = np.concatenate([np.c_[r.x, r.y, r.speed, r.heading] for r in recordings])
        self._plan_routes(recordings)
        vehicles = self.simulator.vehicles
        size = vehicles.nbytes + vehicles.size * MOST_LANES * FORECAST.itemsize
        check_fits_memory(f"num_envs={num_envs}", 2 * size)
        self._routes, self._sensed = np.zeros(num_envs, ROUTE), np.zeros_like(vehicles)
        self._forecasts = np.zeros((*vehicles.shape, MOST_LANES), FORECAST)
        self._is_off_road = np.zeros(num_envs, bool)

    def expert_actions(self, rows: Array) -> Array:
        """The actions that track each vehicle's own record, as its human driver drove.

        Args:
            rows: the rows to ask about.

        Returns:
            Accelerations in m/s² and curvatures per metre, `(rows, 2)`.
        """
        simulator, actions = self.simulator, np.empty((len(rows), 2))
        egos = simulator.vehicles[rows, 0]
        tracks = simulator.replay.tracks[egos["track"]]
        spans = tracks["first_row"][:, None] + np.c_[simulator.ticks[rows] + 1, tracks["rows"]]
        tracking_actions(egos, self._records, spans, actions)
        return actions

    def _plan_routes(self, recordings: Sequence[Recording]) -> None:
        """Make the tables of the maps, and of the steps to each goal."""
        roads = list(dict.fromkeys(map(road_under, recordings)))
        first_lanes = np.cumsum([0, *(len(road.lanes) for road in roads)])
        self._roads, goals, starts, first_track = road_tables(tuple(roads)), dict[Any, int](), [], 0
        for one in recordings:
            number = roads.index(road_under(one))
            for track, lanelet, goal, faults in journeys_of(one):
                if not faults:
                    row = goals.setdefault((number, goal), len(goals))
                    starts.append((first_track + track, lanelet, row))
            first_track += len(one)
        self._ego_tracks, self._start_lanelets, self._goal_rows = np.array(starts).T.copy()
        self.num_egos = len(starts)
        self._steps = np.zeros((len(goals), max(len(road.graph) for road in roads)), STEP)
        for steps, (number, goal) in zip(self._steps, goals, strict=True):
            own = steps_to(roads[number], goal)
            steps[: len(own)] = own
            steps["lane"][steps["lane"] >= 0] += first_lanes[number]

    def _start(self, rows: Array, egos: Array, shifts: Array) -> None:
        tracks = self.simulator.replay.tracks[self._ego_tracks[egos]]
        x, y, _, heading = self._records[tracks["first_row"]].T
        super()._start(rows, egos, shifts)
        self.simulator.place_egos(rows, x, y, heading)
        routes, goals = self._routes, self._records[tracks["first_row"] + tracks["rows"] - 1]
        routes["goal"][rows] = self._goal_rows[egos]
        routes["goal_x"][rows], routes["goal_y"][rows] = goals[:, 0], goals[:, 1]
        self._sense(rows, self._start_lanelets[egos])

    def _move(self, rows: Array, actions: Array) -> None:
        actions = actions.reshape(len(rows), 2)
        self.simulator.steer(rows, actions[:, 1])
        super()._move(rows, actions[:, 0])
        self._sense(rows, np.full(len(rows), -1))

    def _sense(self, rows: Array, lanelets: Array) -> None:
        def sense(part: slice) -> None:
            arrays = steering_arrays(self._sensed_snapshot(rows[part]))
            _sense(arrays, self.simulator.vehicles, self._steps, lanelets[part], self._is_off_road)

        over_rows(sense, len(rows))

    def _sensed_snapshot(self, rows: Array) -> SteeringSnapshot:
        traffic = self._sensed, self.simulator.counts, self._roads.waypoints, *self._locate(rows)
        return SteeringSnapshot(*traffic, self._roads, self._routes, self._forecasts)

    def _snapshot(self, rows: Array) -> TrafficSnapshot:
        return self._apply_forecast(self._sensed_snapshot(rows))

    def _has_finished(self, rows: Array) -> Array:
        vehicles, routes = self.simulator.vehicles, self._routes
        dx, dy = (vehicles[axis][rows, 0] - routes[f"goal_{axis}"][rows] for axis in "xy")
        return self._is_off_road[rows] | (np.hypot(dx, dy) <= ARRIVAL_M)

    def _tick_results(self, rows: Array) -> tuple[Tick, Array]:
        tick, hits = super()._tick_results(rows)
        standing = np.maximum(1 - self.simulator.vehicles["speed"][rows, 0] / _UNDER_WAY_MPS, 0)
        return tick._replace(rewards=tick.rewards + self._standing_reward * standing), hits

    def _end_episodes(self, rows: Array, hits: Array, terminated: Array) -> Endings:
        _, infos = super()._end_episodes(rows, hits, terminated)
        for row in rows[self._is_off_road[rows] & (hits < 0)].tolist():
            infos[row] |= {"outcome": "offroad", "is_success": False}
        return [self._rewards[info["outcome"]] for info in infos.values()], infos


@kernel
def _sense(
    sensed: SteeringArrays, vehicles: Array, steps: Array, lanelets: Array, is_off_road: Array
) -> None:
    """Fill in a snapshot from the simulator's `vehicles`, and leave out all that is recorded.

    `lanelets`, `(rows,)`, has the lanelet in which an ego has just started, or −1.
    """
    roads, copies, counts, routes, forecasts, scenes = sensed
    for row, scene in enumerate(scenes):
        present, route = vehicles[scene][: counts[scene]], routes[scene]
        if lanelets[row] >= 0:
            enter_lane(roads, steps[route.goal], route, present[0], lanelets[row])
        follow_route(roads, steps[route.goal], route, present[0])
        copy_without_routes(present, 0, copies[scene])
        ego, lane = copies[scene, 0], roads.lanes[route.lane]
        ego.path_start, ego.path_points, ego.s = lane.start, lane.points, route.s
        ego.path_length = route.s + route.remaining_m if route.remaining_m > 0 else math.inf
        is_off_road[scene] = outside_m(roads.edges, lane.map, ego.x, ego.y) > OFF_ROAD_M
        for slot in range(1, len(present)):
            forecast_lanes(roads, lane.map, present[slot], forecasts[scene, slot])


class SteeringEnv(DrivingEnv):
    """The steering benchmark as the Gymnasium env `hrl/Steering-v0`: a `SteeringBatch` of one row.

    **Observation:** the vector of `Observer("lanes")`.

    **Action:** an acceleration within ±10 m/s², and a curvature within ±0.3 per metre.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and
    `standing_reward`.

    **Episode end:** terminated in a collision, off the road or at the goal, truncated after
    `max_ticks`.

    Args:
        recordings: as for `DrivingEnv`, with a map; by default a synthetic highway.
        render_mode: as for `DrivingEnv`.
        **settings: those of `SteeringBatch`.
    """

    _batch_class = SteeringBatch
    _action_words = "an acceleration and a curvature"

    def __init__(
        self,
        recordings: Recordings | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        recordings = [synthetic_highway()] if recordings is None else recordings
        super().__init__(recordings, render_mode, **settings)
