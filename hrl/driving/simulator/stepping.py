"""The simulator's kernels: starting a scene, and advancing its traffic by a tick.

A vehicle that no policy controls tracks its record. In reactive traffic, the intelligent driver
model (IDM) takes it over while a controlled vehicle, or another that is taken over, is in its
way. The rules are those of the simulator of SHAIL (Jamgochian et al., 2023).
"""

import math
from typing import NamedTuple

from hrl.driving.kinematics.bicycle import along_arc, clip_curvature
from hrl.driving.kinematics.broad_phase import SpatialIndex, index_slots, near
from hrl.driving.kinematics.motion import (
    LEADER_BOUND_M,
    gap_to,
    idm_accel,
    move,
    pose_ahead,
    pose_of,
    vehicles_overlap,
)
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, PARKED_PATH_M, TICK_S, Vehicle
from hrl.driving.simulator.collisions import any_overlap
from hrl.driving.simulator.replay import ReplayTables
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_LEAST_LEAVING_SPEED_MPS = 1.0


class SceneState(NamedTuple):
    """The state of a `Simulator`, as kernels take it.

    Attributes:
        vehicles: `(scenes, slots)` records of dtype `VEHICLE`.
        counts: `(scenes,)` how many slots are in use.
        ticks: `(scenes,)` the ticks since each scene's start.
        frames: `(scenes,)` the present time on the clock of the `ReplayTables`.
        end_frames: `(scenes,)` the frame from which on no vehicle enters.
        replayed: `(scenes, tracks)` which tracks appear. With no columns, all but the ego's do.
        reactive: whether IDM takes vehicles over.
        curvatures: `(scenes,)` per metre, with which slot 0 steers. With none it keeps to its path.
        ego_log: `(scenes, ticks + 1, 5)` at each tick, slot 0's x and y in m, speed in m/s, heading
            in radians and distance from the nearest vehicle in m. With no rows, nothing is logged.
        overlapped: `(scenes,)` whether any two vehicles have overlapped. It is kept with `ego_log`.
    """

    vehicles: Array
    counts: Array
    ticks: Array
    frames: Array
    end_frames: Array
    replayed: Array
    reactive: bool
    curvatures: Array
    ego_log: Array
    overlapped: Array


@kernel
def _clip_accel(accel: float) -> float:
    return min(max(accel, -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def _update_pose(waypoints: Array, vehicle: Vehicle) -> None:
    vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = pose_ahead(waypoints, vehicle, 0.0)


@kernel(inline=False)
def _enter(replay: ReplayTables, slots: Array, slot: int, track: int, frame: int) -> None:
    """Put a track into a slot, in the state that it was recorded in at `frame`."""
    slots[slot] = replay.entrants[track]
    row = replay.tracks[track].first_row + frame - replay.tracks[track].first_frame
    slots[slot].s, slots[slot].speed = replay.log[row, 0], replay.log[row, 1]
    _update_pose(replay.waypoints, slots[slot])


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
def _react_with_idm(waypoints: Array, present: Array, slot: int, leaders: Array) -> None:
    """Let IDM take a vehicle over from its record, or hand it back.

    `leaders` are the slots that it may have to follow. Its `accel` must hold `_replay_accel`.
    """
    vehicle = present[slot]
    gap, leader = math.inf, -1
    for other in leaders:
        if other != slot:
            distance = gap_to(waypoints, vehicle, present[other])
            if distance < gap or (distance == gap and other < leader):
                gap, leader = distance, other
    has_leader = leader >= 0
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
def _log_ego(state: SceneState, scene: int) -> None:
    ego, entry = state.vehicles[scene, 0], state.ego_log[scene, state.ticks[scene]]
    entry[0], entry[1], entry[2] = ego.x, ego.y, ego.speed
    entry[3], entry[4] = math.atan2(ego.sin, ego.cos), math.inf
    for other in state.vehicles[scene][1 : state.counts[scene]]:
        if not other.obstacle:
            entry[4] = min(entry[4], math.sqrt((other.x - ego.x) ** 2 + (other.y - ego.y) ** 2))


@kernel
def start_scenes(
    replay: ReplayTables, state: SceneState, scenes: Array, egos: Array, shifts: Array
) -> None:
    """Start `scenes`, each with the track in `egos` as its controlled vehicle, in slot 0.

    A scene starts `shifts` ticks after its ego's first frame, or without the shift if the ego's
    spot is taken then. All three arrays are `(rows,)`.
    """
    for row in range(len(scenes)):
        scene, ego, slots = scenes[row], egos[row], state.vehicles[scenes[row]]
        track = replay.tracks[ego]
        shifted = track.first_frame + shifts[row]
        for frame in (min(max(shifted, track.start_frame), track.end_frame - 1), track.first_frame):
            _enter(replay, slots, 0, ego, track.first_frame)
            count, taken = 1, False
            for entry in range(replay.frame_offsets[frame], replay.frame_offsets[frame + 1]):
                if replay.frame_tracks[entry] != ego:
                    _enter(replay, slots, count, replay.frame_tracks[entry], frame)
                    taken |= vehicles_overlap(slots[0], slots[count])
                    count += 1
            state.counts[scene], state.frames[scene] = count, frame
            if not taken:
                break
        slots[0].controlled = True
        state.ticks[scene], state.end_frames[scene] = 0, track.end_frame
        if len(state.ego_log):
            state.overlapped[scene] = False
            _log_ego(state, scene)


@kernel
def _choose_accels(
    replay: ReplayTables, present: Array, frame: int, reactive: bool, index: SpatialIndex
) -> None:
    """Set the `accel` of every vehicle that is not controlled."""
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
                _react_with_idm(replay.waypoints, present, slot, leaders)


@kernel
def advance_scene(replay: ReplayTables, state: SceneState, scene: int, index: SpatialIndex) -> None:
    """Advance one scene by a tick: move its vehicles, drop those that leave, add those that enter.

    The `accel` of a controlled vehicle must hold its command. Vehicles keep their order, and
    controlled ones stay until they are `leaving`.
    """
    tracks, slots, frame = replay.tracks, state.vehicles[scene], state.frames[scene] + 1
    present = slots[: state.counts[scene]]
    _choose_accels(replay, present, frame - 1, state.reactive, index)
    count = 0
    for slot in range(len(present)):
        vehicle = present[slot]
        s, speed = vehicle.s, vehicle.speed
        vehicle.s, vehicle.speed = move(s, speed, _clip_accel(vehicle.accel))
        vehicle.accel = (vehicle.speed - speed) / TICK_S
        if not vehicle.leaving and (vehicle.controlled or not _has_left(tracks, vehicle, frame)):
            if slot == 0 and len(state.curvatures):
                curvature = clip_curvature(state.curvatures[scene])
                pose = along_arc(pose_of(vehicle), curvature, vehicle.s - s)
                vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = pose
            else:
                _update_pose(replay.waypoints, vehicle)
            if count != slot:
                slots[count] = vehicle
            count += 1
    if frame < state.end_frames[scene]:
        for entry in range(replay.entry_offsets[frame], replay.entry_offsets[frame + 1]):
            track = replay.entry_tracks[entry]
            if state.replayed[scene, track] if state.replayed.shape[1] else track != slots[0].track:
                _enter(replay, slots, count, track, frame)
                count += 1
    state.counts[scene], state.frames[scene] = count, frame
    state.ticks[scene] += 1
    if len(state.ego_log):
        state.overlapped[scene] = state.overlapped[scene] or any_overlap(slots[:count], index)
        _log_ego(state, scene)


@kernel
def advance_scenes(
    replay: ReplayTables, state: SceneState, scenes: Array, ticks: int, index: SpatialIndex
) -> None:
    """Advance each of `scenes` by `ticks`, skipping the time for which it is empty."""
    for scene in scenes:
        last = state.frames[scene] + ticks
        while state.frames[scene] < last:
            if state.counts[scene] == 0:
                frame, target = state.frames[scene], last
                if frame + 1 < state.end_frames[scene]:
                    entry = replay.entry_offsets[frame + 1]
                    if entry < len(replay.entry_tracks):
                        target = min(last, replay.tracks[replay.entry_tracks[entry]].first_frame)
                state.frames[scene] = target - 1
                state.ticks[scene] += target - 1 - frame
            advance_scene(replay, state, scene, index)


@kernel
def enter_due(
    replay: ReplayTables, state: SceneState, scenes: Array, due: Array, entered: Array, spans: Array
) -> None:
    """Put each controlled vehicle that is due on its starting spot, unless that is taken.

    Args:
        replay: the recordings.
        state: the scenes' state.
        scenes: `(rows,)` the scenes in which to do so.
        due: `(scenes, tracks)` the frame from which each may enter, or −1 if it is not controlled.
        entered: `(scenes, tracks)` the frame at which it did, or −1. It is filled in here.
        spans: `(scenes, 2)` the start and the end of a range that holds the controlled tracks.
    """
    for scene in scenes:
        slots, frame = state.vehicles[scene], state.frames[scene]
        for track in range(spans[scene, 0], spans[scene, 1]):
            if entered[scene, track] < 0 <= due[scene, track] <= frame:
                count, taken = state.counts[scene], False
                _enter(replay, slots, count, track, replay.tracks[track].first_frame)
                for other in range(count):
                    taken |= vehicles_overlap(slots[count], slots[other])
                if not taken:
                    slots[count].controlled = True
                    state.counts[scene], entered[scene, track] = count + 1, frame


@kernel
def recorded_accels(
    replay: ReplayTables, vehicles: Array, frames: Array, scenes: Array, slots: Array, accels: Array
) -> None:
    """Fill `accels` with the m/s² that track the record of the vehicles at `scenes` and `slots`.

    `frames` says how far each is in its record. All arrays but `vehicles` are `(rows,)`.
    """
    for row in range(len(scenes)):
        vehicle = vehicles[scenes[row], slots[row]]
        accel = _replay_accel(replay.tracks, replay.log, vehicle, frames[row])
        accels[row] = max(_clip_accel(accel), -vehicle.speed / TICK_S)
