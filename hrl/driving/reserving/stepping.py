"""The kernel that advances scenes of `Traffic`, in which a vehicle enters only with a reservation.

A track that is not driven waits with the status `ABSENT` until it is `due`. A scene may have a
*guest*: an agent that is driven from elsewhere, and reserves nothing.
"""

import math
from typing import NamedTuple

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.motion import pose_of
from hrl.driving.kinematics.ramps import AT_ONCE
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, PARKED_PATH_M, Vehicle
from hrl.driving.navigation.controller import KEEP, tracking_for
from hrl.driving.navigation.forecasts import forecast_lanes
from hrl.driving.navigation.progress import follow_route, lanelet_on_route
from hrl.driving.reserving.clearance import (
    FREE,
    Scratch,
    find_near,
    objector,
    touched_holder,
    touches,
)
from hrl.driving.reserving.records import (
    METRES,
    Course,
    Ledger,
    action_at,
    adopt,
    presume,
    ramp_course,
    roll_out,
)
from hrl.driving.simulator.entering import is_taken, let_in, place_agent, place_recorded
from hrl.driving.simulator.levels import are_apart
from hrl.driving.simulator.outcomes import judge_agents
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.sensing import (
    ARRIVAL_M,
    Knowledge,
    begin_journey,
    directions_of,
    judge_journey,
    show_scene,
)
from hrl.driving.simulator.state import (
    ABSENT,
    DRIVING,
    NEVER,
    REPLAYED,
    TIMEOUT,
    WAITING,
    SceneState,
    agent_number,
)
from hrl.driving.simulator.stepping import move_scene
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_FIRST_STOPS = 3  # each twice as hard as the one before


class World(NamedTuple):
    """All that the kernels of `Traffic` work on.

    Attributes:
        opened: `(scenes,)` the first frame of each scene's play. A vehicle that was under way by
            then enters in the state that it had.
        guests: `(scenes,)` the track of each one's guest, or `NO_GUEST`.
        reserved_entry: whether a newcomer needs a reservation, or only a free spot.
    """

    replay: ReplayTables
    state: SceneState
    known: Knowledge
    ledger: Ledger
    opened: Array
    guests: Array
    reserved_entry: bool


@kernel
def _list_holder(ledger: Ledger, scene: int, number: int) -> None:
    ledger.holders[scene, ledger.counts[scene]] = number
    ledger.counts[scene] += 1


@kernel(inline=False)
def _presume(world: World, scene: int, slot: int) -> None:
    known, vehicle = world.known, world.state.vehicles[scene, slot]
    lanes, number = known.forecasts[scene, slot], agent_number(world.state, scene, vehicle.track)
    forecast_lanes(known.roads, known.journeys[vehicle.track].map, vehicle, lanes)
    frame, held = world.ledger.frames[scene], world.ledger.held[number]
    presume(known.roads, world.replay.waypoints, lanes, vehicle, frame, held)


@kernel(inline=False)
def _list_holders(world: World, scene: int) -> None:
    """Bring a scene's ledger up to date. One whose episode has ended is gone by the next tick."""
    state, ledger = world.state, world.ledger
    ledger.counts[scene], ledger.frames[scene] = 0, state.scenes[scene].frame
    for slot, vehicle in enumerate(state.vehicles[scene][: state.counts[scene]]):
        number = agent_number(state, scene, vehicle.track)
        if state.agents[number].status < TIMEOUT:
            if not ledger.held[number].is_kept:
                _presume(world, scene, slot)
            _list_holder(ledger, scene, number)


@kernel(inline=False)
def _reserves(world: World, number: int, vehicle: Vehicle, is_first: bool, own: Scratch) -> bool:
    """Give a newcomer the reservation of a stop, if it may hold that.

    When a play begins with vehicles under way, which `is_first` says, that may be a hard stop. In
    the end it may also be in an outsider's way, since the vehicle was there.
    """
    roads, ledger, route = world.known.roads, world.ledger, world.known.routes[number]
    held, made = ledger.held[number], own.made[0]
    held.track, held.length, held.width = vehicle.track, vehicle.length, vehicle.width
    held.track_id, held.is_kept = vehicle.track_id, False
    frame = ledger.frames[number // ledger.seats]
    tracking = tracking_for(roads, route, vehicle.speed, KEEP, 0.0, True)
    course = gentle = ramp_course(vehicle.speed, 0, 0.0, 0.0)
    for attempt in range(2 * _FIRST_STOPS if is_first else 1):
        course = gentle if attempt == _FIRST_STOPS else course
        if roll_out(roads, route, vehicle, course, tracking, frame, made):
            near = find_near(ledger, number, pose_of(vehicle), made.path[made.ticks, METRES], own)
            if attempt < _FIRST_STOPS:
                found = objector(ledger, number, made, near, own)
            else:
                found = touched_holder(ledger, number, made, near, own)
            if found == FREE:
                adopt(made, held)
                return True
        course = Course(0, 0.0, 0.0, max(2.0 * course.brake, -MAX_ACCEL_MPS2), AT_ONCE)
    return False


@kernel(inline=False)
def _enter_agent(world: World, scene: int, seat: int, own: Scratch) -> None:
    state, known, number = world.state, world.known, scene * world.state.seats + seat
    agent, own_scene = state.agents[number], state.scenes[scene]
    track = world.replay.tracks[own_scene.first_track + seat]
    is_under_way = world.opened[scene] > track.first_frame + track.skipped
    frame = world.opened[scene] if is_under_way else track.first_frame + track.skipped
    vehicle = place_agent(world.replay, state, scene, seat, frame)
    journey, route = known.journeys[vehicle.track], known.routes[number]
    directions, lanelet = directions_of(known, vehicle.track), journey.start
    if is_under_way:
        lanelet = lanelet_on_route(known.roads, directions, journey.map, vehicle)
        if math.hypot(vehicle.x - journey.goal_x, vehicle.y - journey.goal_y) <= ARRIVAL_M:
            lanelet = -1
    if lanelet < 0:
        agent.status, agent.due, own_scene.unfinished = ABSENT, NEVER, own_scene.unfinished - 1
        return
    begin_journey(known, route, vehicle, lanelet)
    follow_route(known.roads, directions, route, vehicle)
    if world.reserved_entry:
        is_first = own_scene.frame == frame == world.opened[scene]
        is_first = is_first and (is_under_way or world.guests[scene] >= 0)
        may_enter = _reserves(world, number, vehicle, is_first, own)
    else:
        may_enter = not is_taken(world.replay, state, scene, vehicle)
        _presume(world, scene, state.counts[scene])
    if may_enter:
        held = world.ledger.held[number]
        held.due, held.idle_since = agent.due, own_scene.frame
        let_in(state, scene, agent)
        _list_holder(world.ledger, scene, number)


@kernel(inline=False)
def _enter_recorded(world: World, scene: int, seat: int) -> None:
    """Let a track replay its record. A parked vehicle appears only where nobody has reserved."""
    state, ledger, number = world.state, world.ledger, scene * world.state.seats + seat
    agent, frame, slot = state.agents[number], ledger.frames[scene], state.counts[scene]
    track = state.scenes[scene].first_track + seat
    if frame >= world.replay.tracks[track].first_frame + world.replay.tracks[track].rows:
        agent.due = NEVER
        return
    place_recorded(world.replay, state.vehicles[scene], slot, track, frame)
    _presume(world, scene, slot)
    vehicle = state.vehicles[scene, slot]
    if vehicle.path_length < PARKED_PATH_M or not vehicle.obstacle:
        for holder in ledger.holders[scene][: ledger.counts[scene]]:
            other = ledger.held[holder]
            is_level = other.is_kept and not are_apart(ledger.apart, track, other.track)
            if is_level and touches(other, ledger.held[number], frame):
                return
    agent.status, state.counts[scene] = REPLAYED, slot + 1
    _list_holder(ledger, scene, number)


@kernel(inline=False)
def _enter(world: World, scene: int, own: Scratch) -> None:
    """Let in those who are due: first the replayed ones, and then the agents."""
    state = world.state
    own_scene, agents = state.scenes[scene], state.agents[scene * state.seats :][: state.seats]
    _list_holders(world, scene)
    own_scene.next_due = NEVER
    for status in ABSENT, WAITING:
        for seat, agent in enumerate(agents):
            if agent.status == status and agent.due <= own_scene.frame:
                if status == ABSENT:
                    _enter_recorded(world, scene, seat)
                else:
                    _enter_agent(world, scene, seat, own)
            if agent.status == status:
                own_scene.next_due = min(own_scene.next_due, agent.due)


@kernel
def _command(world: World, scene: int, by_reservation: bool) -> int:
    """Give each agent its reserved action, or note who has another. Return how many drive."""
    state, frame, driving = world.state, world.state.scenes[scene].frame, 0
    for vehicle in state.vehicles[scene][: state.counts[scene]]:
        if vehicle.controlled and not vehicle.leaving:
            number = agent_number(state, scene, vehicle.track)
            agent, held, driving = state.agents[number], world.ledger.held[number], driving + 1
            if held.is_kept and by_reservation:
                agent.accel, agent.curvature = action_at(held, frame)
            elif held.is_kept:
                held.is_kept = (agent.accel, agent.curvature) == action_at(held, frame)
    return driving


@kernel
def _judge_journeys(world: World, scene: int) -> bool:
    """Follow the routes, and end journeys. Return whether an agent has entered or ended."""
    state, known, has_news = world.state, world.known, False
    for vehicle in state.vehicles[scene][: state.counts[scene]]:
        if vehicle.controlled and vehicle.track != world.guests[scene]:
            number = agent_number(state, scene, vehicle.track)
            agent = state.agents[number]
            if agent.ticks:
                directions = directions_of(known, vehicle.track)
                follow_route(known.roads, directions, known.routes[number], vehicle)
                if agent.status == DRIVING and agent.ticks + agent.waited >= state.max_ticks:
                    agent.status = TIMEOUT
                judge_journey(known, agent, vehicle)
            has_news |= agent.status != DRIVING or agent.ticks == 0
    return has_news


@kernel
def begin_traffic(world: World, scenes: Array, index: SpatialIndex, own: Scratch) -> None:
    """Take scenes that hold only their guests to their first frames."""
    for scene in scenes:
        world.state.scenes[scene].frame = world.opened[scene]
        _enter(world, scene, own)
        judge_agents(world.replay, world.state, scene, index)
        show_scene(world.state, world.known, scene, world.guests[scene])


@kernel
def advance_traffic(
    world: World, scenes: Array, period: int, index: SpatialIndex, own: Scratch
) -> None:
    """Advance each scene until an agent enters or ends, or else to a multiple of `period`.

    The agents then drive as they have reserved. With a `period` of 0 they follow their commands for
    one tick. A scene in which nobody drives goes on until somebody does.
    """
    state = world.state
    for scene in scenes:
        own_scene, goes_on = state.scenes[scene], True
        while goes_on:
            driving = _command(world, scene, period > 0)
            if state.counts[scene] == 0:
                own_scene.frame = max(own_scene.frame, own_scene.next_due - 1)
            move_scene(world.replay, state, scene, index)
            if own_scene.frame >= own_scene.next_due:
                _enter(world, scene, own)
            judge_agents(world.replay, state, scene, index)
            is_due = driving > 0 and (period == 0 or own_scene.frame % period == 0)
            is_over = own_scene.unfinished == 0 or world.guests[scene] >= 0
            goes_on = not (_judge_journeys(world, scene) or is_due or is_over)
        show_scene(state, world.known, scene, world.guests[scene])
        _list_holders(world, scene)
