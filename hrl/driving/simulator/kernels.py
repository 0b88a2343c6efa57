"""The benchmark's traffic: who is present, how they accelerate, and whom they hit."""

import math

from hrl._jit import kernel
from hrl.driving.simulator.script import Script
from hrl.driving.traffic import (
    MAX_ACCEL_MPS2,
    PARKED_PATH_M,
    TICK_S,
    Vehicle,
    gap_to,
    idm_accel,
    move,
    pose_ahead,
    vehicles_overlap,
)
from hrl.protocols import Array

_LEAST_LEAVING_SPEED_MPS = 1.0


@kernel
def _limit(accel: float) -> float:
    return min(max(accel, -MAX_ACCEL_MPS2), MAX_ACCEL_MPS2)


@kernel
def _place(waypoints: Array, vehicle: Vehicle) -> None:
    vehicle.x, vehicle.y, vehicle.cos, vehicle.sin = pose_ahead(waypoints, vehicle, 0.0)


@kernel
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
    gap, closing_speed = math.inf, 0.0
    for leader in leaders:
        if leader != slot:
            distance = gap_to(waypoints, vehicle, present[leader])
            if distance < gap:
                gap, closing_speed = distance, vehicle.speed - present[leader].speed
    has_leader = gap < math.inf
    if has_leader or vehicle.taken_over:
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
def start_scenes(
    script: Script, vehicles: Array, counts: Array, frames: Array, scenes: Array, egos: Array
) -> None:
    """Set each scene to its entry of `frames`. Its ego starts its track in slot 0, controlled."""
    for index in range(len(scenes)):
        scene, ego = scenes[index], egos[index]
        frame = frames[scene]
        _enter(script, vehicles[scene], 0, ego, script.tracks[ego].first_frame)
        vehicles[scene, 0].controlled = True
        count = 1
        for entry in range(script.frame_offsets[frame], script.frame_offsets[frame + 1]):
            if script.frame_tracks[entry] != ego:
                _enter(script, vehicles[scene], count, script.frame_tracks[entry], frame)
                count += 1
        counts[scene] = count


@kernel
def advance_scenes(
    script: Script,
    vehicles: Array,
    counts: Array,
    frames: Array,
    end_frames: Array,
    replayed: Array,
    scenes: Array,
    reactive: bool,
    leaders: Array,
) -> None:
    """Advance scenes by a tick. A controlled vehicle's `accel` holds its command.

    Vehicles keep their order, and controlled ones stay until they are `leaving`. `replayed` says
    for each scene which tracks appear; with no columns all do but the ego in slot 0. `leaders` is
    scratch space.
    """
    tracks, waypoints = script.tracks, script.waypoints
    for scene in scenes:
        slots, frame = vehicles[scene], frames[scene]
        present = slots[: counts[scene]]
        leading = 0
        for slot in range(len(present)):
            if present[slot].controlled or present[slot].taken_over:
                leaders[leading] = slot
                leading += 1
        for slot in range(len(present)):
            if not present[slot].controlled:
                present[slot].accel = _replay_accel(tracks, script.log, present[slot], frame)
                if reactive and not present[slot].obstacle:
                    _react(waypoints, present, slot, leaders[:leading])

        frame = frames[scene] = frame + 1
        count = 0
        for slot in range(len(present)):
            vehicle = present[slot]
            speed = vehicle.speed
            vehicle.s, vehicle.speed = move(vehicle.s, speed, _limit(vehicle.accel))
            vehicle.accel = (vehicle.speed - speed) / TICK_S
            if not vehicle.leaving and (
                vehicle.controlled or not _has_left(tracks, vehicle, frame)
            ):
                _place(waypoints, vehicle)
                if count != slot:
                    slots[count] = vehicle
                count += 1
        if frame < end_frames[scene]:
            for entry in range(script.frame_offsets[frame], script.frame_offsets[frame + 1]):
                track = script.frame_tracks[entry]
                appears = replayed[scene, track] if replayed.shape[1] else track != slots[0].track
                if tracks[track].first_frame == frame and appears:
                    _enter(script, slots, count, track, frame)
                    count += 1
        counts[scene] = count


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
def find_hits(vehicles: Array, counts: Array, scenes: Array, slots: Array, hits: Array) -> None:
    """For each vehicle named, the slot of one that it overlaps, or -1."""
    for index in range(len(scenes)):
        present, slot = vehicles[scenes[index]], slots[index]
        hits[index] = -1
        for other in range(counts[scenes[index]]):
            if other != slot and vehicles_overlap(present[slot], present[other]):
                hits[index] = other
                break


@kernel
def find_overlaps(vehicles: Array, counts: Array, scenes: Array, overlaps: Array) -> None:
    """Set `overlaps` for each scene in which any two vehicles overlap."""
    for index in range(len(scenes)):
        present = vehicles[scenes[index]]
        for slot in range(counts[scenes[index]]):
            for other in range(slot):
                overlaps[index] |= vehicles_overlap(present[slot], present[other])


@kernel
def track_records(
    script: Script, vehicles: Array, frames: Array, scenes: Array, slots: Array, accels: Array
) -> None:
    """For each vehicle named, the acceleration that follows its record from its frame."""
    for index in range(len(scenes)):
        vehicle = vehicles[scenes[index], slots[index]]
        accel = _replay_accel(script.tracks, script.log, vehicle, frames[index])
        accels[index] = max(_limit(accel), -vehicle.speed / TICK_S)
