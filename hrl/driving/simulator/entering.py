"""Kernels that let vehicles enter: the recorded ones on time, and agents once there is room."""

import math

from hrl.driving.kinematics.motion import pose_ahead
from hrl.driving.kinematics.traffic import Vehicle
from hrl.driving.simulator.levels import are_apart, collide
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.state import (
    DRIVING,
    NEVER,
    REPLAYED,
    WAITING,
    Agent,
    SceneState,
    status_of,
)
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


@kernel(inline=False)
def place_recorded(replay: ReplayTables, slots: Array, slot: int, track: int, frame: int) -> None:
    """Put a track into a slot, in the state that it was recorded in at `frame`."""
    slots[slot] = replay.entrants[track]
    one, row = (
        slots[slot],
        replay.tracks[track].first_row + frame - replay.tracks[track].first_frame,
    )
    one.s, one.speed = replay.log[row, 0], replay.log[row, 1]
    one.x, one.y, one.cos, one.sin = pose_ahead(replay.waypoints, one, 0.0)


@kernel
def enter_recorded(replay: ReplayTables, state: SceneState, scene: int, tracks: Array) -> None:
    """Add those of `tracks` that replay their record, as they were at the present frame.

    An agent drives without its trailer, which would replay its record and run into it. An agent
    that is alone also drives without those that pass over or under it, so that it never sees them.
    """
    ego = state.scenes[scene].first_track
    is_alone = (
        len(replay.apart) > 0 and state.seats == 1 and status_of(state, scene, ego) >= WAITING
    )
    for track in tracks:
        if is_alone and are_apart(replay.apart, ego, track):
            continue
        towing = replay.tracks[track].towed_by
        is_towed_by_agent = towing >= 0 and status_of(state, scene, towing) >= WAITING
        if status_of(state, scene, track) == REPLAYED and not is_towed_by_agent:
            slot, frame = state.counts[scene], state.scenes[scene].frame
            place_recorded(replay, state.vehicles[scene], slot, track, frame)
            state.counts[scene] += 1


@kernel(inline=False)
def place_agent(
    replay: ReplayTables, state: SceneState, scene: int, seat: int, frame: int
) -> Vehicle:
    """Put an agent into the first free slot, as it was recorded at `frame`. `let_in` keeps it."""
    number, slot = state.scenes[scene].first_track + seat, state.counts[scene]
    place_recorded(replay, state.vehicles[scene], slot, number, frame)
    vehicle, track = state.vehicles[scene, slot], replay.tracks[number]
    vehicle.controlled = True
    if state.agents[scene * state.seats + seat].steers:
        if frame == track.first_frame + track.skipped:
            vehicle.cos, vehicle.sin = math.cos(track.heading), math.sin(track.heading)
        vehicle.s, vehicle.path_points, vehicle.path_length = 0.0, 0, math.inf
    return vehicle


@kernel
def is_taken(replay: ReplayTables, state: SceneState, scene: int, newcomer: Vehicle) -> bool:
    """Whether a vehicle of the scene is where a newcomer would be."""
    overlaps = False
    for other in state.vehicles[scene][: state.counts[scene]]:
        overlaps |= collide(newcomer, other, replay.apart)
    return overlaps


@kernel
def let_in(state: SceneState, scene: int, agent: Agent) -> None:
    own = state.scenes[scene]
    agent.status, agent.waited, agent.ticks = DRIVING, own.frame - agent.due, 0
    state.counts[scene], own.last_entry = state.counts[scene] + 1, own.frame


@kernel(inline=False)
def enter_agents(replay: ReplayTables, state: SceneState, scene: int) -> None:
    """Put each agent that is due on its recorded starting spot, unless that is taken."""
    own = state.scenes[scene]
    own.next_due = NEVER
    for seat in range(state.seats):
        agent = state.agents[scene * state.seats + seat]
        if agent.status == WAITING and agent.due <= own.frame:
            track = replay.tracks[own.first_track + seat]
            vehicle = place_agent(replay, state, scene, seat, track.first_frame + track.skipped)
            if not is_taken(replay, state, scene, vehicle):
                let_in(state, scene, agent)
        if agent.status == WAITING:
            own.next_due = min(own.next_due, agent.due)
