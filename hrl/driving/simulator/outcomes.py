"""Kernels that judge a scene after a tick: who has collided, arrived or run out of time."""

import math

from hrl.driving.kinematics.broad_phase import SpatialIndex, all_slots, index_all, near
from hrl.driving.kinematics.motion import follows
from hrl.driving.kinematics.traffic import PARKED_PATH_M, Vehicle
from hrl.driving.simulator.levels import collide
from hrl.driving.simulator.lights import see_lights
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.state import ARRIVED, COLLISION, TIMEOUT, SceneState, agent_number
from hrl.protocols import Array
from hrl.runtime.compiling import kernel


@kernel
def find_hit(present: Array, slot: int, nearby: Array, apart: Array) -> int:
    """The lowest slot among `nearby` whose vehicle overlaps that of `slot` on its level, or -1."""
    hit = -1
    for other in nearby:
        if other != slot and collide(present[slot], present[other], apart):
            hit = other if hit < 0 else min(hit, other)
    return hit


@kernel
def _is_bystander(vehicle: Vehicle) -> bool:
    return vehicle.obstacle or (vehicle.path_length < PARKED_PATH_M and not vehicle.controlled)


@kernel(inline=False)
def any_overlap(present: Array, index: SpatialIndex, apart: Array) -> bool:
    """Whether any two vehicles of a scene overlap on one level.

    Pedestrians who brush against each other, or against a parked car, do not count.
    """
    index_all(present, index)
    for slot in range(len(present)):
        for other in index.slots[near(index, present[slot], 0.0, 0.0)]:
            a, b = present[slot], present[other]
            if other < slot and collide(a, b, apart):
                is_harmless = (a.obstacle or b.obstacle) and _is_bystander(a) and _is_bystander(b)
                if not is_harmless:
                    return True
    return False


@kernel(inline=False)
def _log(present: Array, slot: int, entry: Array) -> None:
    """Write what `LOGGED` names of a vehicle."""
    one, nearest = present[slot], math.inf
    for other_slot, other in enumerate(present):
        if other_slot != slot and not other.obstacle:
            nearest = min(nearest, math.sqrt((other.x - one.x) ** 2 + (other.y - one.y) ** 2))
    entry[0], entry[1], entry[2] = one.x, one.y, one.speed
    entry[3], entry[4] = math.atan2(one.sin, one.cos), nearest
    entry[5] = min(one.s, one.path_length)


@kernel
def _ticks_present(replay: ReplayTables, state: SceneState, scene: int, slot: int) -> int:
    vehicle = state.vehicles[scene, slot]
    if vehicle.controlled:
        return state.agents[agent_number(state, scene, vehicle.track)].ticks
    return state.scenes[scene].frame - replay.tracks[vehicle.track].first_frame


@kernel
def judge_agents(replay: ReplayTables, state: SceneState, scene: int, index: SpatialIndex) -> None:
    """Bring the `slot`, `hit` and `status` of a scene's agents up to date, and log them.

    No episode ends before its first tick. An agent that steers has no path to reach the end of, so
    its env says when it has arrived.
    """
    present, is_logging = state.vehicles[scene][: state.counts[scene]], len(state.log) > 0
    overlaps = is_logging and any_overlap(present, index, replay.apart)
    if len(state.lights.tracks):
        see_lights(state.lights, present, state.scenes[scene].frame)
    if state.seats > 1:  # sorting pays only if several vehicles search
        index_all(present, index)
    for slot, vehicle in enumerate(present):
        if not vehicle.controlled:
            continue
        number = agent_number(state, scene, vehicle.track)
        agent, nearby = state.agents[number], all_slots(index, len(present))
        if state.seats > 1:
            nearby = near(index, vehicle, 0.0, 0.0)
        agent.slot, agent.hit = slot, find_hit(present, slot, index.slots[nearby], replay.apart)
        if is_logging:
            agent.overlapped = agent.ticks > 0 and (agent.overlapped or overlaps)
            _log(present, slot, state.log[number, agent.ticks])
        if agent.ticks == 0:
            continue
        if agent.hit >= 0:
            agent.status, agent.hit_follows = COLLISION, follows(vehicle, present[agent.hit])
            agent.hit_ticks = _ticks_present(replay, state, scene, agent.hit)
        elif vehicle.s >= vehicle.path_length:
            agent.status = ARRIVED
        elif agent.ticks >= state.max_ticks:
            agent.status = TIMEOUT
