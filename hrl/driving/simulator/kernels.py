"""The benchmark's traffic: who is present, and how they accelerate."""

import math
from typing import NamedTuple

from hrl.driving.kinematics.broad_phase import Sweep, index_slots, near
from hrl.driving.kinematics.motion import (
    LEADER_BOUND_M,
    gap_to,
    idm_accel,
    move,
    pose_ahead,
    vehicles_overlap,
)
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, PARKED_PATH_M, TICK_S, Vehicle
from hrl.driving.simulator.collisions import any_overlap
from hrl.driving.simulator.script import Script
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

_LEAST_LEAVING_SPEED_MPS = 1.0


class Scenes(NamedTuple):
    """A `Simulator`'s state, as kernels take it.

    Attributes:
        end_frames: (scenes,) from which on no vehicle enters.
        replayed: (scenes, tracks) which tracks appear. With no columns, all but the ego's.
        courses: (scenes, ticks + 1, 3) x, y and speed of slot 0. With no rows, none is noted.
        overlapped: (scenes,) whether any two vehicles have overlapped, where courses are noted.
    """

    vehicles: Array
    counts: Array
    ticks: Array
    frames: Array
    end_frames: Array
    replayed: Array
    reactive: bool
    courses: Array
    overlapped: Array


@kernel
def _limit(accel: float) -> float:
    return min(max(accel, -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def _place(waypoints: Array, vehicle: Vehicle) -> None:
    vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = pose_ahead(waypoints, vehicle, 0.0)


@kernel(inline=False)
def _enter(script: Script, slots: Array, slot: int, track: int, frame: int) -> None:
    """Put a track into a slot, in the state that it was recorded in at `frame`."""
    slots[slot] = script.entrants[track]
    row = script.tracks[track].first_row + frame - script.tracks[track].first_frame
    slots[slot].s, slots[slot].speed = script.log[row, 0], script.log[row, 1]
    _place(script.waypoints, slots[slot])


@kernel
def _replay_accel(tracks: Array, log: Array, vehicle: Vehicle, frame: int) -> float:
    """The acceleration that tracks a vehicle's record, before the limits."""
    track = tracks[vehicle.track]
    step = frame + 1 - track.first_frame
    if step >= track.rows:
        return max(0.0, _LEAST_LEAVING_SPEED_MPS - vehicle.speed)
    s, speed = log[track.first_row + step, 0], log[track.first_row + step, 1]
    to_position = 2.0 * (s - vehicle.s - vehicle.speed * TICK_S) / TICK_S**2
    return 0.05 * to_position + 0.95 * (speed - vehicle.speed) / TICK_S


@kernel
def _react(waypoints: Array, present: Array, slot: int, leaders: Array) -> None:
    """Let IDM take a vehicle over from its record, or hand it back."""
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
def _note_course(state: Scenes, scene: int) -> None:
    ego, noted = state.vehicles[scene, 0], state.courses[scene, state.ticks[scene]]
    noted[0], noted[1], noted[2] = ego.x, ego.y, ego.speed


@kernel
def start_scenes(script: Script, state: Scenes, scenes: Array, egos: Array, shifts: Array) -> None:
    """Start each scene `shifts` ticks after its ego's first frame, with that ego in slot 0,
    controlled. Where its spot is taken then, the scene starts without the shift."""
    for index in range(len(scenes)):
        scene, ego, slots = scenes[index], egos[index], state.vehicles[scenes[index]]
        track = script.tracks[ego]
        shifted = track.first_frame + shifts[index]
        for frame in (min(max(shifted, track.start_frame), track.end_frame - 1), track.first_frame):
            _enter(script, slots, 0, ego, track.first_frame)
            count, taken = 1, False
            for entry in range(script.frame_offsets[frame], script.frame_offsets[frame + 1]):
                if script.frame_tracks[entry] != ego:
                    _enter(script, slots, count, script.frame_tracks[entry], frame)
                    taken |= vehicles_overlap(slots[0], slots[count])
                    count += 1
            state.counts[scene], state.frames[scene] = count, frame
            if not taken:
                break
        slots[0].controlled = True
        state.ticks[scene], state.end_frames[scene] = 0, track.end_frame
        if len(state.courses):
            state.overlapped[scene] = False
            _note_course(state, scene)


@kernel
def _choose_accels(
    script: Script, present: Array, frame: int, reactive: bool, sweep: Sweep
) -> None:
    leading = 0
    for slot in range(len(present)):
        sweep.slots[leading] = slot
        leading += present[slot].controlled | present[slot].taken_over
    index_slots(present, leading, sweep)
    for slot in range(len(present)):
        vehicle = present[slot]
        if not vehicle.controlled:
            vehicle.accel = _replay_accel(script.tracks, script.log, vehicle, frame)
            if reactive and not vehicle.obstacle:
                leaders = sweep.slots[near(sweep, vehicle, LEADER_BOUND_M, 0.0)]
                _react(script.waypoints, present, slot, leaders)


@kernel
def advance_scene(script: Script, state: Scenes, scene: int, sweep: Sweep) -> None:
    """One tick. A controlled vehicle's `accel` holds its command.

    Vehicles keep their order, and controlled ones stay until they are `leaving`.
    """
    tracks, slots, frame = script.tracks, state.vehicles[scene], state.frames[scene] + 1
    present = slots[: state.counts[scene]]
    _choose_accels(script, present, frame - 1, state.reactive, sweep)
    count = 0
    for slot in range(len(present)):
        vehicle = present[slot]
        speed = vehicle.speed
        vehicle.s, vehicle.speed = move(vehicle.s, speed, _limit(vehicle.accel))
        vehicle.accel = (vehicle.speed - speed) / TICK_S
        if not vehicle.leaving and (vehicle.controlled or not _has_left(tracks, vehicle, frame)):
            _place(script.waypoints, vehicle)
            if count != slot:
                slots[count] = vehicle
            count += 1
    if frame < state.end_frames[scene]:
        for entry in range(script.entry_offsets[frame], script.entry_offsets[frame + 1]):
            track = script.entry_tracks[entry]
            chosen = state.replayed.shape[1] > 0
            if state.replayed[scene, track] if chosen else track != slots[0].track:
                _enter(script, slots, count, track, frame)
                count += 1
    state.counts[scene], state.frames[scene] = count, frame
    state.ticks[scene] += 1
    if len(state.courses):
        state.overlapped[scene] = state.overlapped[scene] or any_overlap(slots[:count], sweep)
        _note_course(state, scene)


@kernel
def advance_scenes(script: Script, state: Scenes, scenes: Array, sweep: Sweep) -> None:
    for scene in scenes:
        advance_scene(script, state, scene, sweep)


@kernel
def fast_forward(script: Script, state: Scenes, scenes: Array, ticks: int, sweep: Sweep) -> None:
    """`advance_scenes` so many times, but in one leap wherever a scene is empty."""
    for scene in scenes:
        last = state.frames[scene] + ticks
        while state.frames[scene] < last:
            if state.counts[scene] == 0:
                frame, target = state.frames[scene], last
                if frame + 1 < state.end_frames[scene]:
                    entry = script.entry_offsets[frame + 1]
                    if entry < len(script.entry_tracks):
                        target = min(last, script.tracks[script.entry_tracks[entry]].first_frame)
                state.frames[scene] = target - 1
                state.ticks[scene] += target - 1 - frame
            advance_scene(script, state, scene, sweep)


@kernel
def enter_due(
    script: Script,
    vehicles: Array,
    counts: Array,
    frames: Array,
    due_frames: Array,
    entry_frames: Array,
    track_ranges: Array,
    scenes: Array,
) -> None:
    """Put each controlled vehicle that is due on its starting spot, unless that is taken."""
    for scene in scenes:
        slots = vehicles[scene]
        for track in range(track_ranges[scene, 0], track_ranges[scene, 1]):
            if (
                entry_frames[scene, track] >= 0
                or not 0 <= due_frames[scene, track] <= frames[scene]
            ):
                continue
            count, taken = counts[scene], False
            _enter(script, slots, count, track, script.tracks[track].first_frame)
            for other in range(count):
                taken |= vehicles_overlap(slots[count], slots[other])
            if not taken:
                slots[count].controlled = True
                counts[scene], entry_frames[scene, track] = count + 1, frames[scene]


@kernel
def track_records(
    script: Script, vehicles: Array, frames: Array, scenes: Array, slots: Array, accels: Array
) -> None:
    """For each vehicle named, the acceleration that follows its record from its frame."""
    for index in range(len(scenes)):
        vehicle = vehicles[scenes[index], slots[index]]
        accel = _replay_accel(script.tracks, script.log, vehicle, frames[index])
        accels[index] = max(_limit(accel), -vehicle.speed / TICK_S)
