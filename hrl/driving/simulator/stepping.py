"""The simulator's kernels: beginning a scene, and advancing its traffic by a tick.

A vehicle that no policy controls tracks its record. In reactive traffic, the intelligent driver
model (IDM) takes it over while a controlled vehicle, or another that is taken over, is in its
way. The rules are those of the simulator of SHAIL (Jamgochian et al., 2023).
"""

import math

from hrl.driving.kinematics.bicycle import along_arc, clip_curvature
from hrl.driving.kinematics.broad_phase import SpatialIndex, index_slots, near
from hrl.driving.kinematics.motion import (
    LEADER_BOUND_M,
    clip_accel,
    gap_to,
    idm_accel,
    move,
    pose_ahead,
    pose_of,
)
from hrl.driving.kinematics.ramps import recent_jerk
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, PARKED_PATH_M, TICK_S, Vehicle
from hrl.driving.simulator.entering import enter_agents, enter_recorded
from hrl.driving.simulator.outcomes import judge_agents
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.state import NEVER, WAITING, SceneState, agent_number
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_LEAST_LEAVING_SPEED_MPS = 1.0
_QUEUE_M = 3.0  # with which IDM comes to rest 2 m behind its leader


@kernel
def tracking_accel(next_m: float, speed: float, next_speed: float) -> float:
    """The acceleration in m/s² that tracks a record, before it is clipped.

        a = 0.05·2·(d − v·Δt) / Δt² + 0.95·(v_next − v) / Δt

    The record's next position is d = `next_m` ahead, and its next speed is v_next.
    """
    to_position = 2.0 * (next_m - speed * TICK_S) / TICK_S**2
    return 0.05 * to_position + 0.95 * (next_speed - speed) / TICK_S


@kernel
def leaving_accel(speed: float) -> float:
    """After its record a vehicle keeps its speed, or rises to 1 m/s, to reach its path's end."""
    return max(0.0, _LEAST_LEAVING_SPEED_MPS - speed)


@kernel
def _replay_accel(tracks: Array, log: Array, vehicle: Vehicle, frame: int) -> float:
    track = tracks[vehicle.track]
    step = frame + 1 - track.first_frame
    if step >= track.rows:
        return leaving_accel(vehicle.speed)
    s, speed = log[track.first_row + step, 0], log[track.first_row + step, 1]
    return tracking_accel(s - vehicle.s, vehicle.speed, speed)


@kernel
def _react_with_idm(
    waypoints: Array, present: Array, slot: int, leaders: Array, queues: bool
) -> None:
    """Let IDM take a vehicle over from its record, or hand it back.

    `leaders` are the slots that it may have to follow. Its `accel` must hold `_replay_accel`.
    SHAIL's gap ignores the lengths, so a follower may run into one who stands. Not if it `queues`.
    """
    vehicle = present[slot]
    gap, leader = math.inf, -1
    for other in leaders:
        if other != slot:
            distance = gap_to(waypoints, vehicle, present[other])
            if distance < gap or (distance == gap and other < leader):
                gap, leader = distance, other
    has_leader = leader >= 0
    if has_leader and queues:
        gap = max(gap - (vehicle.length + present[leader].length) / 2.0 + _QUEUE_M, 0.1)
    if has_leader or vehicle.taken_over:
        closing_speed = vehicle.speed - present[leader].speed if has_leader else 0.0
        accel = idm_accel(vehicle.speed, gap, closing_speed)
        hands_back = abs(accel) <= MAX_ACCEL_MPS2 and (not has_leader or accel > vehicle.accel)
        vehicle.taken_over = not hands_back
        if vehicle.taken_over:
            vehicle.accel = accel


@kernel
def _has_left(tracks: Array, vehicle: Vehicle, frame: int) -> bool:
    if vehicle.path_length < PARKED_PATH_M:
        return frame >= tracks[vehicle.track].first_frame + tracks[vehicle.track].rows
    return vehicle.s >= vehicle.path_length


@kernel
def _choose_accels(
    replay: ReplayTables, present: Array, frame: int, state: SceneState, index: SpatialIndex
) -> None:
    """Set the `accel` of every vehicle that is not controlled."""
    lit, reactive = state.lights.tracks, state.reactive
    queues = len(lit) > 0 and len(present) > 0 and lit[present[0].track].lights > 0
    leading = 0  # only controlled and taken-over vehicles count as leaders
    for slot in range(len(present)):
        index.slots[leading] = slot
        leading += present[slot].controlled | present[slot].taken_over
    index_slots(present, leading, index)
    for slot in range(len(present)):
        vehicle = present[slot]
        if not vehicle.controlled:
            vehicle.accel = _replay_accel(replay.tracks, replay.log, vehicle, frame)
            if reactive and not vehicle.obstacle:
                leaders = index.slots[near(index, vehicle, LEADER_BOUND_M, 0.0)]
                _react_with_idm(replay.waypoints, present, slot, leaders, queues)


@kernel
def _move(vehicle: Vehicle, accel: float) -> float:
    """Change a vehicle's `s`, `speed` and `accel` by one tick, and return the metres."""
    s, speed = vehicle.s, vehicle.speed
    vehicle.s, vehicle.speed = move(s, speed, clip_accel(accel))
    vehicle.accel = (vehicle.speed - speed) / TICK_S
    return vehicle.s - s


@kernel
def move_scene(replay: ReplayTables, state: SceneState, scene: int, index: SpatialIndex) -> None:
    """Move a scene's vehicles by a tick, and drop those that leave.

    Each agent follows its command. Vehicles keep their order, and an agent's stays until it is
    `leaving`.
    """
    own, slots, count = state.scenes[scene], state.vehicles[scene], 0
    present = slots[: state.counts[scene]]
    _choose_accels(replay, present, own.frame, state, index)
    own.frame += 1
    for slot, vehicle in enumerate(present):
        if vehicle.leaving:
            continue
        accel, last_accel, curvature = vehicle.accel, vehicle.accel, math.nan
        if vehicle.controlled:
            agent = state.agents[agent_number(state, scene, vehicle.track)]
            accel, agent.ticks = agent.accel, agent.ticks + 1
            curvature = clip_curvature(agent.curvature) if agent.steers else math.nan
        metres = _move(vehicle, accel)
        if vehicle.controlled:
            vehicle.jerk = recent_jerk(vehicle.jerk, last_accel, vehicle.accel)
        if vehicle.controlled or not _has_left(replay.tracks, vehicle, own.frame):
            if math.isnan(curvature):
                pose = pose_ahead(replay.waypoints, vehicle, 0.0)
            else:
                pose, vehicle.curvature = along_arc(pose_of(vehicle), curvature, metres), curvature
            vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = pose
            if count != slot:
                slots[count] = vehicle
            count += 1
    state.counts[scene] = count


@kernel(inline=False)
def advance_scene(replay: ReplayTables, state: SceneState, scene: int, index: SpatialIndex) -> None:
    """Advance one scene by a tick: move it, add the vehicles that enter, and judge its agents."""
    own = state.scenes[scene]
    move_scene(replay, state, scene, index)
    if own.frame < own.end_frame:
        first, last = replay.entry_offsets[own.frame], replay.entry_offsets[own.frame + 1]
        enter_recorded(replay, state, scene, replay.entry_tracks[first:last])
    if own.frame >= own.next_due:
        enter_agents(replay, state, scene)
    judge_agents(replay, state, scene, index)


@kernel
def advance_scenes(
    replay: ReplayTables, state: SceneState, scenes: Array, ticks: int, index: SpatialIndex
) -> None:
    """Advance each of `scenes` by `ticks`, skipping the time for which it is empty."""
    for scene in scenes:
        own = state.scenes[scene]
        last = own.frame + ticks
        while own.frame < last:
            if state.counts[scene] == 0:
                target = min(last, max(own.next_due, own.frame + 1))
                if own.frame + 1 < own.end_frame:
                    entry = replay.entry_offsets[own.frame + 1]
                    if entry < len(replay.entry_tracks):
                        target = min(target, replay.tracks[replay.entry_tracks[entry]].first_frame)
                own.frame = target - 1
            advance_scene(replay, state, scene, index)


@kernel
def begin_scenes(
    replay: ReplayTables,
    state: SceneState,
    scenes: Array,
    first_tracks: Array,
    frames: Array,
    index: SpatialIndex,
) -> None:
    """Begin scenes whose agents' `status`, `due` and `steers` are set. See `Simulator.begin`."""
    for row, scene in enumerate(scenes):
        own, track = state.scenes[scene], replay.tracks[first_tracks[row]]
        own.frame, own.end_frame, own.first_track = frames[row], track.end_frame, first_tracks[row]
        own.last_entry, own.unfinished, state.counts[scene] = NEVER, 0, 0
        for agent in state.agents[scene * state.seats : (scene + 1) * state.seats]:
            own.unfinished += agent.status == WAITING
        enter_agents(replay, state, scene)
        if own.frame >= track.start_frame:
            first, last = replay.frame_offsets[own.frame], replay.frame_offsets[own.frame + 1]
            enter_recorded(replay, state, scene, replay.frame_tracks[first:last])
        judge_agents(replay, state, scene, index)


@kernel
def recorded_accels(replay: ReplayTables, state: SceneState, agents: Array, accels: Array) -> None:
    """Fill `accels` with the m/s² that track the record of each of `agents`. Both are `(rows,)`."""
    for row, number in enumerate(agents):
        agent = state.agents[number]
        vehicle = state.vehicles[number // state.seats, agent.slot]
        frame = replay.tracks[vehicle.track].first_frame + agent.ticks
        accel = _replay_accel(replay.tracks, replay.log, vehicle, frame)
        accels[row] = max(clip_accel(accel), -vehicle.speed / TICK_S)
