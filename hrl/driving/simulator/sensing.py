"""Kernels that keep agents who steer on their journeys, and show them their scenes."""

import math
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import Vehicle, copy_without_routes
from hrl.driving.navigation.edges import OFF_ROAD_M, outside_m
from hrl.driving.navigation.forecasts import forecast_lanes
from hrl.driving.navigation.progress import Directions, Route, enter_lane, follow_route
from hrl.driving.navigation.tables import RoadTables, station_at
from hrl.driving.simulator.lights import show_light
from hrl.driving.simulator.state import (
    ARRIVED,
    COLLISION,
    OFFROAD,
    Agent,
    SceneState,
    agent_number,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

ARRIVAL_M = 2.0
NO_GUEST = -1
JOURNEY = np.dtype(  # of a track: its map, its first lanelet, and its rows in the table of steps
    [(name, "i8") for name in ("map", "first_lane", "start", "first_step", "end_step")]
    + [("goal_x", "f8"), ("goal_y", "f8")]
)


class Knowledge(NamedTuple):
    """What the agents that steer know, as kernels take it.

    Attributes:
        roads: the maps.
        journeys: `(tracks,)` records of dtype `JOURNEY`.
        steps: the routes of all journeys, as records of dtype `STEP`.
        sensed: like `routes` and `forecasts`, that of a `SteeringSnapshot`.
    """

    roads: RoadTables
    journeys: Array
    steps: Array
    sensed: Array
    routes: Array
    forecasts: Array


@kernel
def directions_of(known: Knowledge, track: int) -> Directions:
    journey = known.journeys[track]
    return Directions(known.steps[journey.first_step : journey.end_step], journey.first_lane)


@kernel
def begin_journey(known: Knowledge, route: Route, vehicle: Vehicle, lanelet: int) -> None:
    """Put a vehicle on its route, in a lanelet that it is in."""
    journey = known.journeys[vehicle.track]
    route.goal_x, route.goal_y = journey.goal_x, journey.goal_y
    enter_lane(known.roads, directions_of(known, vehicle.track), route, vehicle, lanelet)


@kernel
def judge_journey(known: Knowledge, agent: Agent, vehicle: Vehicle) -> None:
    """End the episode of an agent that has left the road, or has arrived."""
    journey = known.journeys[vehicle.track]
    if agent.ticks > 0 and agent.status != COLLISION:
        if outside_m(known.roads.edges, journey.map, vehicle.x, vehicle.y) > OFF_ROAD_M:
            agent.status = OFFROAD
        elif (vehicle.x - journey.goal_x) ** 2 + (vehicle.y - journey.goal_y) ** 2 <= ARRIVAL_M**2:
            agent.status = ARRIVED


@kernel(inline=False)
def show_scene(state: SceneState, known: Knowledge, scene: int, guest: int) -> None:
    """Fill in a scene's `sensed` and `forecasts`. Each vehicle is forecast once, for all agents.

    The track `guest` is controlled, but has no route.
    """
    present, roads = state.vehicles[scene][: state.counts[scene]], known.roads
    copy_without_routes(present, -1, known.sensed[scene])
    for slot, vehicle in enumerate(present):
        if not vehicle.controlled or state.seats > 1:
            own_map = known.journeys[vehicle.track].map
            forecast_lanes(roads, own_map, vehicle, known.forecasts[scene, slot])
        if not vehicle.controlled or vehicle.track == guest:
            continue
        route = known.routes[agent_number(state, scene, vehicle.track)]
        lane, ego = roads.lanes[route.lane], known.sensed[scene, slot]
        ego.path_start, ego.path_points, ego.s = lane.start, lane.points, route.s
        ego.path_length = route.s + route.remaining_m if route.remaining_m > 0 else math.inf
        front = route.s + ego.length / 2.0
        station = station_at(roads, route.lane, front)
        if len(state.lights.tracks) and front <= station.light_s < math.inf:
            ego.light_m = station.light_s - front
            show_light(state.lights, vehicle.track, state.scenes[scene].frame, station.light, ego)


@kernel
def sense_scenes(state: SceneState, known: Knowledge, scenes: Array) -> None:
    """Bring `known` up to date after these scenes have begun or moved, and end journeys.

    A route's `lane` of −1 − n says that its ego is to be placed anew in the lanelet n.
    """
    for scene in scenes:
        for vehicle in state.vehicles[scene][: state.counts[scene]]:
            if vehicle.controlled:
                number = agent_number(state, scene, vehicle.track)
                agent, route = state.agents[number], known.routes[number]
                if agent.ticks == 0 or route.lane < 0:
                    start = known.journeys[vehicle.track].start
                    begin_journey(known, route, vehicle, -1 - route.lane if agent.ticks else start)
                follow_route(known.roads, directions_of(known, vehicle.track), route, vehicle)
                judge_journey(known, agent, vehicle)
        show_scene(state, known, scene, NO_GUEST)
