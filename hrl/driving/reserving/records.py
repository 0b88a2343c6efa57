"""`RESERVATION`, where a vehicle will be at each coming tick, and the kernels that make one.

A vehicle's own reservation holds the very actions that it will take, and the poses to which the
simulator's kernels lead with those. A vehicle that reserves nothing, an *outsider*, gets one that
is only presumed.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hrl.driving.kinematics.bicycle import along_arc, clip_curvature
from hrl.driving.kinematics.geometry import Pose, to_frame
from hrl.driving.kinematics.motion import clip_accel, move, pose_ahead, pose_of, straight_on
from hrl.driving.kinematics.ramps import AT_ONCE, next_accel
from hrl.driving.kinematics.traffic import MAX_ACCEL_MPS2, TICK_S, Vehicle
from hrl.driving.navigation.controller import (
    KEEP,
    Tracking,
    curvature_for,
    from_rest,
    roll_out_from,
    tracking_for,
)
from hrl.driving.navigation.forecasts import STRAIGHT_ON
from hrl.driving.navigation.progress import Route
from hrl.driving.navigation.tables import RoadTables, lane_pose, project
from hrl.protocols import Array
from hrl.runtime.compiling import kernel

MOST_TICKS = 96
FASTEST_MPS = (MOST_TICKS - 1) * TICK_S * MAX_ACCEL_MPS2  # from which a stop can be reserved
WAY_POINTS, WAY_STEP_M = 10, 2.0
BRAKE_MPS2, BRAKE_JERK_MPS3 = 3.0, 3.2  # of the stop with which a reservation ends
_LONGEST_STOP_S = 7.0  # a fast vehicle brakes harder, so that its stop fits into `MOST_TICKS`
_STRETCH_M = 1.5  # over which the stop holds each curvature. It is seldom driven, and saves time
_STOPPED_MPS = 1e-6
_KEPT_SPEED_TICKS = 25  # for which an outsider is presumed to go on
X, Y, COS, SIN, SPEED, METRES, ACCEL, CURVATURE = range(8)

RESERVATION = np.dtype(
    [
        ("start", "i8"),  # the frame of the first row of `path`
        ("ticks", "i8"),  # after which the vehicle stands for ever
        ("way_points", "i8"),  # how many rows of `way` are in use
        ("lane", "i8"),  # along which it was made
        *[(name, "i8") for name in ("track", "track_id")],
        ("due", "i8"),  # the frame at which the vehicle was to enter
        ("idle_since", "i8"),  # the last frame at which it was under way, or was held up
        ("is_kept", "?"),  # or else it is only presumed
        *[(name, "f8") for name in ("length", "width")],
        ("radius", "f8"),  # of a circle around its box
        ("step_m", "f8"),  # the most that it moves in a tick
        ("swept", "f8", 3),  # x, y and radius of a circle around the centres of `path`
        ("soonest", "f8", 4),  # the pose in which an outsider would stand after full braking
        ("way", "f8", (WAY_POINTS, 4)),  # the poses by which it means to go on after its stop
        ("path", "f8", (MOST_TICKS + 1, 8)),  # `X` to `METRES` at each tick, and the next action
    ],
    align=True,
)
Reservation: TypeAlias = Any  # one record of dtype RESERVATION, inside a kernel


class Ledger(NamedTuple):
    """The reservations of some scenes.

    Attributes:
        held: `(agents,)` records of dtype `RESERVATION`. Outsiders have theirs here too.
        holders: `(scenes, slots)` the agents whose reservations count, first in each row.
        counts: `(scenes,)` how many those are.
        frames: `(scenes,)` the present time.
        seats: how many agents each scene has.
        apart: the tracks that pass over each other, as `are_apart` takes them.
    """

    held: Array
    holders: Array
    counts: Array
    frames: Array
    seats: int
    apart: Array


class Course(NamedTuple):
    """What a reservation does to the speed: a ramp for some `ticks`, and then one to a stop.

    Each goes to an acceleration in m/s², with a jerk in m/s³.
    """

    ticks: int
    accel: float
    jerk: float
    brake: float
    brake_jerk: float


@kernel
def usual_brake(speed: float) -> float:
    """The m/s², below 0, with which a reservation ends unless there is an emergency."""
    return -max(BRAKE_MPS2, speed / _LONGEST_STOP_S)


@kernel
def ramp_course(speed: float, ticks: int, accel: float, jerk: float) -> Course:
    """A ramp with the usual stop. It never brakes harder than that stop."""
    brake = usual_brake(speed)
    brake_jerk = BRAKE_JERK_MPS3 if brake == -BRAKE_MPS2 else AT_ONCE
    return Course(ticks, max(accel, brake), jerk, brake, brake_jerk)


@kernel
def _accel_at(course: Course, tick: int, speed: float, accel: float) -> float:
    """The m/s² of a tick, limited and rounded as an action is. A stop ends at exactly 0 m/s."""
    if tick < course.ticks:
        accel = next_accel(speed, accel, course.accel, course.jerk)
    else:
        accel = next_accel(speed, accel, course.brake, course.brake_jerk)
    if accel < 0.0 and speed + accel * TICK_S < _STOPPED_MPS:
        accel = -speed / TICK_S * (1.0 + 1e-6)
    return np.float64(np.float32(clip_accel(accel)))


@kernel
def pose_after(held: Reservation, ticks: int) -> Pose:
    """The pose so many ticks after the reservation's start."""
    row = np.uint64(min(ticks, held.ticks))
    return held.path[row, X], held.path[row, Y], held.path[row, COS], held.path[row, SIN]


@kernel
def way_pose(held: Reservation, point: int) -> Pose:
    row = np.uint64(point)
    return held.way[row, X], held.way[row, Y], held.way[row, COS], held.way[row, SIN]


@kernel
def action_at(held: Reservation, frame: int) -> tuple[float, float]:
    """The acceleration and the curvature that lead on from a frame."""
    row = np.uint64(min(frame - held.start, held.ticks))
    return held.path[row, ACCEL], held.path[row, CURVATURE]


@kernel
def _write(held: Reservation, tick: int, pose: Pose, speed: float, metres: float) -> None:
    path, row = held.path, np.uint64(tick)
    path[row, X], path[row, Y], path[row, COS], path[row, SIN] = pose
    path[row, SPEED], path[row, METRES] = speed, metres


@kernel
def _close(held: Reservation, vehicle: Vehicle, frame: int, ticks: int, top_speed: float) -> None:
    """Fill in what follows from a `path` of so many ticks."""
    held.start, held.ticks, held.step_m = frame, ticks, top_speed * TICK_S
    held.length, held.width = vehicle.length, vehicle.width
    held.radius = 0.5 * math.sqrt(vehicle.length**2 + vehicle.width**2)
    middle, whole = ticks // 3, held.path[ticks, METRES]
    before = held.path[middle, METRES]
    held.swept[0], held.swept[1] = held.path[middle, X], held.path[middle, Y]
    held.swept[2] = max(before, whole - before)


@kernel(inline=False)
def roll_out(
    roads: RoadTables,
    route: Route,
    ego: Vehicle,
    course: Course,
    tracking: Tracking,
    frame: int,
    out: Reservation,
) -> bool:
    """Make the reservation of a course and a lateral aim. Return whether it ends at a stop."""
    pose, place = pose_of(ego), (route.s, route.offset, route.cos, route.sin)
    speed, accel, curvature, driven = ego.speed, ego.accel, ego.curvature, 0.0
    tick, top_speed, placed_m, held_m = 0, speed, 0.0, 0.0
    _write(out, 0, pose, speed, 0.0)
    while tick < MOST_TICKS and (tick < course.ticks or speed > 0.0):
        accel = _accel_at(course, tick, speed, accel)
        metres, speed = move(0.0, speed, accel)
        if tick < course.ticks or driven + 0.5 * metres >= held_m:
            if driven > placed_m:
                place = project(roads, route.lane, place[0] + driven - placed_m, pose)
            stretch = metres if tick < course.ticks else max(metres, _STRETCH_M)
            curvature = curvature_for(roads, route, place, tracking, stretch, curvature)
            curvature = np.float64(np.float32(curvature))
            placed_m, held_m = driven, driven + stretch
        out.path[tick, ACCEL], out.path[tick, CURVATURE] = accel, curvature
        pose = along_arc(pose, clip_curvature(curvature), metres)
        tick, driven, top_speed = tick + 1, driven + metres, max(top_speed, speed)
        _write(out, tick, pose, speed, driven)
    out.path[tick, ACCEL], out.path[tick, CURVATURE] = 0.0, np.float32(curvature)
    _close(out, ego, frame, tick, top_speed)
    out.lane, out.is_kept = route.lane, True
    out.way_points = _points_before(route, driven)
    way = out.way[: out.way_points]
    place = project(roads, route.lane, place[0] + driven - placed_m, pose)
    roll_out_from(roads, route, (pose, place, curvature), from_rest(tracking), WAY_STEP_M, way)
    return speed == 0.0


@kernel
def _points_before(route: Route, driven: float) -> int:
    """How many points of a way lie before the goal, where the vehicle leaves the scene."""
    left_m = route.remaining_m - driven if route.remaining_m > 0.0 else math.inf
    return int(min(max(left_m / WAY_STEP_M, 0.0), WAY_POINTS))


@kernel
def _between(a: Pose, b: Pose, share: float) -> Pose:
    return (
        a[0] + share * (b[0] - a[0]),
        a[1] + share * (b[1] - a[1]),
        a[2] + share * (b[2] - a[2]),
        a[3] + share * (b[3] - a[3]),
    )


@kernel
def _along(guide: Reservation, metres: float, tick: int) -> tuple[Pose, int]:
    """The pose so far along a reservation and its way, and the tick from which to search on."""
    beyond = metres - guide.path[guide.ticks, METRES]
    if beyond < 0.0:
        while guide.path[tick + 1, METRES] <= metres:
            tick += 1
        low, high = guide.path[tick, METRES], guide.path[tick + 1, METRES]
        a, b = pose_after(guide, tick), pose_after(guide, tick + 1)
        return _between(a, b, (metres - low) / (high - low)), tick
    point = min(int(beyond / WAY_STEP_M), guide.way_points)
    a = way_pose(guide, point - 1) if point else pose_after(guide, guide.ticks)
    beyond -= point * WAY_STEP_M
    if point == guide.way_points:
        return (a[0] + beyond * a[2], a[1] + beyond * a[3], a[2], a[3]), tick
    return _between(a, way_pose(guide, point), beyond / WAY_STEP_M), tick


@kernel(inline=False)
def sketch(
    guide: Reservation, route: Route, ego: Vehicle, course: Course, frame: int, out: Reservation
) -> bool:
    """`roll_out`, but roughly and with no actions: along the curve of another reservation."""
    found = min(frame - guide.start, guide.ticks)
    before, speed, accel, driven = guide.path[found, METRES], ego.speed, ego.accel, 0.0
    tick, top_speed = 0, speed
    _write(out, 0, pose_of(ego), speed, 0.0)
    while tick < MOST_TICKS and (tick < course.ticks or speed > 0.0):
        accel = _accel_at(course, tick, speed, accel)
        driven, speed = move(driven, speed, accel)
        pose, found = _along(guide, before + driven, found)
        tick, top_speed = tick + 1, max(top_speed, speed)
        _write(out, tick, pose, speed, driven)
    _close(out, ego, frame, tick, top_speed)
    out.lane, out.is_kept = route.lane, True
    known_m = guide.path[guide.ticks, METRES] + guide.way_points * WAY_STEP_M - before - driven
    out.way_points = min(_points_before(route, driven), int(max(known_m, 0.0) / WAY_STEP_M))
    for point in range(out.way_points):
        pose, found = _along(guide, before + driven + (point + 1) * WAY_STEP_M, found)
        out.way[point, X], out.way[point, Y], out.way[point, COS], out.way[point, SIN] = pose
    return speed == 0.0


@kernel
def _turning_to(pose: Pose, cos: float, sin: float, metres: float) -> float:
    """The curvature that leads to a heading within so many metres, rounded as an action is."""
    forward, left = to_frame(pose, cos, sin)
    return np.float64(np.float32(clip_curvature(math.atan2(left, forward) / metres)))


@kernel(inline=False)
def retrace(
    roads: RoadTables,
    route: Route,
    ego: Vehicle,
    course: Course,
    guide: Reservation,
    frame: int,
    out: Reservation,
) -> bool:
    """`roll_out`, but with the headings of another reservation, as far as those are known."""
    stops = sketch(guide, route, ego, course, frame, out)
    pose, speed, accel, curvature = pose_of(ego), ego.speed, ego.accel, ego.curvature
    for tick in range(out.ticks):
        accel = _accel_at(course, tick, speed, accel)
        metres, speed = move(0.0, speed, accel)
        if metres > 0.0:
            curvature = _turning_to(pose, out.path[tick + 1, COS], out.path[tick + 1, SIN], metres)
        out.path[tick, ACCEL], out.path[tick, CURVATURE] = accel, curvature
        pose = along_arc(pose, clip_curvature(curvature), metres)
        _write(out, tick + 1, pose, speed, out.path[tick + 1, METRES])
    out.path[out.ticks, ACCEL], out.path[out.ticks, CURVATURE] = 0.0, curvature
    _close(out, ego, frame, out.ticks, out.step_m / TICK_S)
    known, driven = out.way_points, out.path[out.ticks, METRES]
    place = project(roads, route.lane, route.s + driven, pose)
    for point in range(known):
        curvature = _turning_to(pose, out.way[point, COS], out.way[point, SIN], WAY_STEP_M)
        pose = along_arc(pose, curvature, WAY_STEP_M)
        place = project(roads, route.lane, place[0] + WAY_STEP_M, pose)
        out.way[point, X], out.way[point, Y], out.way[point, COS], out.way[point, SIN] = pose
    out.way_points = _points_before(route, driven)
    tracking = tracking_for(roads, route, 0.0, KEEP, 0.0, True)
    rest = out.way[known : out.way_points]
    roll_out_from(roads, route, (pose, place, curvature), tracking, WAY_STEP_M, rest)
    return stops


@kernel
def _on_lane(roads: RoadTables, paths: Array, lane: Any, vehicle: Vehicle, metres: float) -> Pose:
    """Where a vehicle is after so many metres, if it keeps its offset in a `FORECAST` lane.

    An ego that cannot leave its path keeps to that.
    """
    if vehicle.controlled and vehicle.path_points:
        return pose_ahead(paths, vehicle, metres)
    if lane.lane == STRAIGHT_ON:
        return straight_on(vehicle, metres)
    x, y, cos, sin = lane_pose(roads, lane.lane, lane.s + metres)
    return x - lane.offset * sin, y + lane.offset * cos, cos, sin


@kernel(inline=False)
def presume(
    roads: RoadTables, paths: Array, lanes: Array, vehicle: Vehicle, frame: int, out: Reservation
) -> None:
    """Expect an outsider to keep its speed for a while and then to stop, on its likeliest lane."""
    is_parked = not (vehicle.controlled or vehicle.obstacle)  # every other vehicle is driven
    lane, speed, driven, tick = lanes[0], 0.0 if is_parked else vehicle.speed, 0.0, 0
    for other in lanes:
        lane = other if other.chance > lane.chance else lane
    _write(out, 0, pose_of(vehicle), speed, 0.0)
    while tick < MOST_TICKS and speed > 0.0:
        accel = 0.0 if tick < _KEPT_SPEED_TICKS else usual_brake(vehicle.speed)
        (driven, speed), tick = move(driven, speed, accel), tick + 1
        _write(out, tick, _on_lane(roads, paths, lane, vehicle, driven), speed, driven)
    _close(out, vehicle, frame, tick, vehicle.speed)
    out.track, out.track_id, out.is_kept = vehicle.track, vehicle.track_id, False
    soonest = straight_on(vehicle, out.path[0, SPEED] ** 2 / (2.0 * MAX_ACCEL_MPS2))
    out.soonest[X], out.soonest[Y], out.soonest[COS], out.soonest[SIN] = soonest
    out.way_points = WAY_POINTS * (vehicle.controlled and lane.lane != STRAIGHT_ON)
    for point in range(out.way_points):
        pose = _on_lane(roads, paths, lane, vehicle, driven + (point + 1) * WAY_STEP_M)
        out.way[point, X], out.way[point, Y], out.way[point, COS], out.way[point, SIN] = pose


@kernel(inline=False)
def adopt(made: Reservation, held: Reservation) -> None:
    """Let a vehicle hold the reservation that `roll_out` has made for it."""
    held.start, held.ticks, held.way_points = made.start, made.ticks, made.way_points
    held.lane, held.is_kept, held.step_m = made.lane, made.is_kept, made.step_m
    held.length, held.width, held.radius = made.length, made.width, made.radius
    for column in range(3):
        held.swept[column] = made.swept[column]
    for point in range(made.way_points):
        for column in range(4):
            held.way[point, column] = made.way[point, column]
    for tick in range(made.ticks + 1):
        for column in range(8):
            held.path[tick, column] = made.path[tick, column]


@kernel
def driven_ticks(
    ledger: Ledger, agents: Array, counts: Array, acts: Array, speeds: Array, metres: Array
) -> None:
    """Fill in these agents' last `counts` ticks: the action, the speed, the metres since."""
    tick = 0
    for row, number in enumerate(agents):
        held, now = ledger.held[number], ledger.frames[number // ledger.seats]
        driven = held.path[min(now - held.start, held.ticks), METRES]
        for frame in range(now - counts[row], now):
            after = min(frame + 1 - held.start, held.ticks)
            acts[tick, 0], acts[tick, 1] = action_at(held, frame)
            speeds[tick], metres[tick] = held.path[after, SPEED], driven - held.path[after, METRES]
            tick += 1


@kernel
def reserved_actions(ledger: Ledger, agents: Array, actions: Array) -> None:
    """Fill `actions`, `(rows, 2)`, with those that these agents have reserved for the next tick."""
    for row, number in enumerate(agents):
        frame = ledger.frames[number // ledger.seats]
        actions[row, 0], actions[row, 1] = action_at(ledger.held[number], frame)
