"""`synthetic_roundabout`: generated traffic on a four-arm roundabout, which needs no download.

The drivers differ in speed, headway, cornering and the gaps that they accept. They follow one
another by the intelligent driver model (Treiber, Hennecke and Helbing, 2000), slow for curves, and
yield at the entries to the traffic on the ring.
"""

import math
from functools import cache

import numpy as np

from hrl.driving.kinematics.geometry import WAYPOINT_SPACING, arc_length, resample_path
from hrl.driving.kinematics.motion import idm_accel, move
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.driving.recordings.recording import Recording
from hrl.driving.roads.road_map import RoadMap
from hrl.protocols import Array
from hrl.runtime.checks import check_count, check_fits_memory, check_positive
from hrl.runtime.compiling import kernel
from hrl.settings.driving import SyntheticSettings

_ARMS = 4
_RING_M = 16.0  # radius of the ring's centre line
_BEND_M = 12.0  # radius of the bends onto and off the ring
_LANE_M = 2.4  # from an arm's axis to the centre of its lanes
_STRAIGHT_M = 22.0
_MERGE_ANGLE = math.asin((_LANE_M + _BEND_M) / (_RING_M + _BEND_M))  # on the ring, past the arm
_BEND_ANGLE = math.pi / 2 - _MERGE_ANGLE
_MERGE_M = _STRAIGHT_M + _BEND_M * _BEND_ANGLE  # arc length at which a route joins the ring
_YIELD_M = _MERGE_M - 12.5  # arc length of the line at which drivers yield
_QUARTER_M = _RING_M * 2 * math.pi / _ARMS
_ARRIVALS_PER_S = 0.42
# Measured memory use: the peak while a recording is generated, and what it keeps afterwards.
_PEAK_BYTES_PER_S, _KEPT_BYTES_PER_S, _KEPT_BYTES = 28_000, 10_000, 20_000

# One driver's parameters and state, in m, m/s, m/s² and s. It enters at `arm` and leaves after
# `quarters` of the ring. `s` is the arc length along that route, `lateral_accel` what it accepts in
# curves, and `committed` whether it has stopped yielding at the entry.
_DRIVER = np.dtype(
    [
        *[(name, "i8") for name in ("arm", "quarters", "due_frame")],
        *[(name, "f8") for name in ("length", "width", "s", "speed", "accel")],
        *[(name, "f8") for name in ("desired_speed", "max_accel", "headway_s", "lateral_accel")],
        *[(name, "?") for name in ("started", "committed", "gone")],
    ],
    align=True,
)


def synthetic_roundabout(
    seed: int = SyntheticSettings.seed, seconds: float = SyntheticSettings.seconds, number: int = 0
) -> Recording:
    """Generate a recording of the roundabout, with its road map.

    Args:
        seed: together with `number`, it determines the traffic.
        seconds: for how long vehicles arrive, 0.42 a second on average. The recording goes on
            until the last one has left.
        number: the recording's number.

    Raises:
        InputError: if an argument is out of range, or the recording would not fit in memory.
    """
    check_count("seed", seed, least=0)
    check_synthetic_size(seconds)
    drivers = _draw_drivers(np.random.default_rng([seed, number]), seconds)
    rows, active, frame = [], np.zeros(0, np.int64), 0
    while len(active) or not drivers["started"].all():
        active = _admit_due_drivers(drivers, active, frame)
        count = len(active)
        rows.append([active, np.full(count, frame), drivers["s"][active], drivers["speed"][active]])
        _advance_drivers(drivers, active)
        active = active[~drivers["gone"][active]]
        frame += 1
    track, frames, s, speed = (np.concatenate(column) for column in zip(*rows, strict=True))
    x, y, heading = np.zeros((3, len(s)))
    for arm, quarters in set(zip(drivers["arm"], drivers["quarters"], strict=True)):
        route = _route(arm, quarters)
        on_it = (drivers["arm"][track] == arm) & (drivers["quarters"][track] == quarters)
        grid = np.arange(len(route)) * WAYPOINT_SPACING
        x[on_it], y[on_it], cos, sin = (np.interp(s[on_it], grid, part) for part in route.T)
        heading[on_it] = np.arctan2(sin, cos)
    columns = {"track_id": track + 1, "frame": frames, "x": x, "y": y, "heading": heading}
    columns |= {name: drivers[name][track] for name in ("length", "width")}
    return Recording.from_rows(number, columns | {"speed": speed}, _road_map(), "synthetic")


def check_synthetic_size(seconds: float, recordings: int = 1, prefix: str = "") -> None:
    """Refuse recordings that cannot fit in memory. Messages put `prefix` before each name."""
    check_positive(f"{prefix}seconds", seconds)
    check_count(f"{prefix}recordings", recordings)
    length, count = min(seconds, 1e18), min(recordings, 1e18)  # no overflow
    check_fits_memory(f"{prefix}seconds={seconds}", length * _PEAK_BYTES_PER_S)
    kept = count * (_KEPT_BYTES + length * _KEPT_BYTES_PER_S)
    check_fits_memory(f"{prefix}recordings={recordings}, of {prefix}seconds={seconds} each,", kept)


def _draw_drivers(rng: np.random.Generator, seconds: float) -> Array:
    count = max(1, round(seconds * _ARRIVALS_PER_S))
    drivers = np.zeros(count, _DRIVER)
    drivers["due_frame"] = np.sort(rng.uniform(0, seconds / TICK_S, count))
    drivers["arm"] = rng.integers(_ARMS, size=count)
    drivers["quarters"] = rng.choice([1, 2, 3], count, p=[0.3, 0.45, 0.25])
    drivers["length"] = rng.uniform(4.0, 5.0, count)
    drivers["width"] = rng.uniform(1.7, 1.95, count)
    haste = rng.uniform(size=count)
    drivers["desired_speed"] = 7.5 + 3.0 * haste
    drivers["lateral_accel"] = 1.6 + 1.2 * haste
    drivers["max_accel"] = rng.uniform(1.1, 2.0, count)
    drivers["headway_s"] = rng.uniform(0.8, 1.5, count)
    drivers["speed"] = drivers["desired_speed"] * rng.uniform(0.7, 0.95, count)
    return drivers


def _admit_due_drivers(drivers: Array, active: Array, frame: int) -> Array:
    """Return the indices `active` with those of the due drivers whose arm has room for them."""
    for index in np.flatnonzero(~drivers["started"] & (drivers["due_frame"] <= frame)):
        driver = drivers[index]
        ahead = drivers["s"][active][drivers["arm"][active] == driver["arm"]]
        room = ahead.min(initial=np.inf) - 12.0
        if room > 0:
            driver["speed"] = min(driver["speed"], 2.0 + math.sqrt(3.0 * room))
            driver["started"] = True
            active = np.append(active, index)
    return active


@kernel
def _exit_m(driver: Vehicle) -> float:
    """The arc length in m at which a driver leaves the ring."""
    return _MERGE_M + driver.quarters * _QUARTER_M - 2 * _MERGE_ANGLE * _RING_M


@kernel
def _distance_to_merge(driver: Vehicle, arm: int) -> float:
    """Metres until `driver` passes where `arm` joins the ring; NaN if it exits before."""
    quarters = (arm - driver.arm) % _ARMS
    return _MERGE_M + quarters * _QUARTER_M - driver.s if quarters < driver.quarters else math.nan


@kernel
def _distance_ahead(driver: Vehicle, other: Vehicle) -> float:
    """How many metres `other` is ahead on road that the two share or will; else infinity."""
    if other.arm != driver.arm and not (other.committed and driver.committed):
        return math.inf
    same_exit = (other.arm + other.quarters - driver.arm - driver.quarters) % _ARMS == 0
    if other.s > _exit_m(other) + 12.0 and not same_exit:
        return math.inf
    lead = math.inf
    for arm in (driver.arm, other.arm):
        distance = _distance_to_merge(driver, arm) - _distance_to_merge(other, arm)
        if 0 < distance < lead:
            lead = distance
    return lead


@kernel
def _may_enter(driver: Vehicle, other: Vehicle) -> bool:
    """Whether `other` leaves `driver` a gap to enter the ring, ahead of it or behind it."""
    theirs, mine = _distance_to_merge(other, driver.arm), _MERGE_M - driver.s
    if other.arm == driver.arm:
        return other.committed or other.s < driver.s
    if not other.committed or math.isnan(theirs) or theirs < mine - 7.0:
        return True
    closing = max(0.0, other.speed - driver.speed)
    return theirs - mine > 7.0 + driver.headway_s * (0.5 * other.speed + closing)


@kernel
def _free_accel(driver: Vehicle) -> float:
    """The acceleration in m/s² on an empty road, which includes slowing for the curve."""
    limit = math.sqrt(driver.lateral_accel * _RING_M)
    if driver.s < _STRAIGHT_M:
        limit = math.sqrt(limit**2 + 2.0 * max(0.0, _STRAIGHT_M - 8.0 - driver.s))
    elif driver.s > _exit_m(driver) + 6.0:
        limit = math.inf
    desired_speed = min(limit, driver.desired_speed)
    return idm_accel(driver.speed, math.inf, 0.0, desired_speed, driver.max_accel, 0.0)


@kernel
def _following_accel(driver: Vehicle, gap: float, speed_ahead: float) -> float:
    """The acceleration in m/s² at `gap` m behind something that moves at `speed_ahead` m/s."""
    gap, closing = max(gap, 0.1), driver.speed - speed_ahead
    top_speed = driver.desired_speed * 1.5
    return idm_accel(driver.speed, gap, closing, top_speed, driver.max_accel, driver.headway_s)


@kernel
def _advance_drivers(drivers: Array, active: Array) -> None:
    """Advance `drivers[active]` by one tick, in place. `drivers` has the dtype `_DRIVER`."""
    for index in active:
        driver = drivers[index]
        accel, clear = _free_accel(driver), True
        for other_index in active:
            if other_index != index:
                other = drivers[other_index]
                gap = _distance_ahead(driver, other) - (driver.length + other.length) / 2
                accel = min(accel, _following_accel(driver, gap, other.speed))
                clear = clear and _may_enter(driver, other)
        if not driver.committed:
            to_line = _YIELD_M - driver.s
            if not clear:
                accel = min(accel, _following_accel(driver, to_line + 3.0, 0.0))
            elif to_line < 2.0 + driver.speed**2 / 5.0:
                driver.committed = True
        # Smoothing the acceleration limits the jerk.
        driver.accel = 0.7 * driver.accel + 0.3 * max(accel, -6.0)
    for index in active:
        driver = drivers[index]
        driver.s, driver.speed = move(driver.s, driver.speed, driver.accel)
        driver.gone = driver.s >= _exit_m(driver) + _MERGE_M - WAYPOINT_SPACING


@cache
def _route(arm: int, quarters: int) -> Array:
    """The `(points, 4)` x, y, cos and sin of the way from `arm` to the exit `quarters` further."""
    bend_centre = complex((_RING_M + _BEND_M) * math.cos(_MERGE_ANGLE), _LANE_M + _BEND_M)
    bend = bend_centre - 1j * _BEND_M * np.exp(-1j * np.linspace(0, _BEND_ANGLE, 60))
    entry = np.concatenate([bend[0] + np.linspace(_STRAIGHT_M, 0, 90, endpoint=False), bend])
    turn = quarters * 2 * math.pi / _ARMS
    ring = _RING_M * np.exp(1j * np.linspace(_MERGE_ANGLE, turn - _MERGE_ANGLE, 100 * quarters))
    points = np.concatenate([entry, ring[1:-1], entry[::-1].conj() * np.exp(1j * turn)])
    points *= np.exp(2j * math.pi * arm / _ARMS)
    heading = np.angle(np.gradient(points, arc_length(points.real, points.imag)))
    return resample_path(points.real, points.imag, heading)


@cache
def _road_map() -> RoadMap:
    """The map, with one lanelet from each arm to each of the next two exits."""
    lines = []
    for arm in range(_ARMS):
        for quarters in (1, 2):
            x, y, cos, sin = _route(arm, quarters)[::4].T
            lines += [np.column_stack([x - side * sin, y + side * cos]) for side in (2.1, -2.1)]
    lanelets = [(left, left + 1) for left in range(0, len(lines), 2)]
    return RoadMap.from_lines(lines, ["virtual"] * len(lines), lanelets)
