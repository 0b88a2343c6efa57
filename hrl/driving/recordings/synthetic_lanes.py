"""`synthetic_highway`: generated traffic on a bend with three lanes and a slip road.

The drivers differ in the speed that they want. They follow one another by the intelligent driver
model (Treiber, Hennecke and Helbing, 2000), and change lanes by MOBIL (Kesting, Treiber and
Helbing, 2007): to overtake, to return to the right, and to leave the slip road before it ends.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from hrl.driving.kinematics.motion import idm_accel, move
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.synthetic import check_synthetic_size
from hrl.driving.roads.road_map import LaneletRules, RoadMap
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.runtime.compiling import kernel
from hrl.settings.driving import SyntheticSettings

_LANES, _LANE_M = 4, 3.6  # lane 0 is the slip road, on the right
_RADIUS_M, _STRAIGHT_M = 60.0, 70.0  # of the slip road's line, which the others run beside
_LENGTH_M = 2 * _STRAIGHT_M + math.pi * _RADIUS_M
_MERGE_FROM_M, _MERGE_UNTIL_M = 20.0, 130.0
_LAST_CHANGE_M = _LENGTH_M - 70.0
_SPEED_LIMIT_MPS = 50 / 3.6
_ARRIVALS_PER_S = 0.6
_GAIN_MPS2, _KEEP_RIGHT_MPS2, _SAFE_BRAKE_MPS2 = 0.15, 0.25, 1.5  # MOBIL's thresholds

# One driver's parameters and state, in m, m/s, m/s² and s. `s` is measured on the slip road's line,
# and `left` from it. `lane` is the one that it is in or is changing to.
_DRIVER = np.dtype(
    [
        *[(name, "i8") for name in ("id", "lane", "due_frame")],
        *[(name, "f8") for name in ("length", "width", "s", "left", "speed", "left_speed")],
        *[(name, "f8") for name in ("accel", "desired_speed", "max_accel", "headway_s", "bias")],
    ]
)


def synthetic_highway(
    seed: int = SyntheticSettings.seed, seconds: float = SyntheticSettings.seconds, number: int = 0
) -> Recording:
    """Generate a recording of a road with several lanes, with its map.

    Args:
        seed: together with `number`, it determines the traffic.
        seconds: for how long vehicles arrive, 0.6 a second on average. The recording goes on until
            the last one has left.
        number: the recording's number.

    Raises:
        InputError: if an argument is out of range, or the recording would not fit in memory.
    """
    check_count("seed", seed, least=0)
    check_synthetic_size(seconds)
    drivers = _draw_drivers(np.random.default_rng([seed, number]), seconds)
    rows, active, waiting, frame = [], np.zeros(0, np.int64), list(range(len(drivers))), 0
    while len(active) or waiting:
        for index in [one for one in waiting[:_LANES] if drivers["due_frame"][one] <= frame]:
            if _accel_in(drivers, active, drivers[index], drivers["lane"][index]) > -0.5:
                waiting.remove(index)
                active = np.append(active, index)
        rows.append((active, np.full(len(active), frame), drivers[active]))
        _advance_drivers(drivers, active)
        active, frame = active[drivers["s"][active] < _LENGTH_M - 2.0], frame + 1
    track, frames, states = (np.concatenate(column) for column in zip(*rows, strict=True))
    places, heading = _place(states["s"], states["left"])
    columns = {"track_id": track + 1, "frame": frames, "x": places.real, "y": places.imag}
    columns["heading"] = np.angle(heading * (states["speed"] + 1e-6 + 1j * states["left_speed"]))
    columns["speed"] = np.hypot(states["speed"], states["left_speed"])
    columns |= {name: states[name] for name in ("length", "width")}
    return Recording.from_rows(number, columns, _road_map(), "synthetic")


def _draw_drivers(rng: np.random.Generator, seconds: float) -> Array:
    count = max(1, round(seconds * _ARRIVALS_PER_S))
    drivers, is_lorry = np.zeros(count, _DRIVER), rng.uniform(size=count) < 0.25
    drivers["id"] = np.arange(count)
    drivers["due_frame"] = np.sort(rng.uniform(0, seconds / TICK_S, count))
    drivers["lane"] = np.where(is_lorry, 1, rng.choice(_LANES, count, p=[0.25, 0.35, 0.3, 0.1]))
    drivers["length"] = np.where(is_lorry, 8.0, 4.0) + rng.uniform(0, 1, count)
    drivers["width"] = np.where(is_lorry, 2.2, 1.7) + rng.uniform(0, 0.25, count)
    drivers["desired_speed"] = np.where(is_lorry, 6.5, 11.0) + rng.uniform(0, 2, count)
    drivers["max_accel"] = rng.uniform(1.2, 1.8, count)
    drivers["headway_s"] = rng.uniform(0.9, 1.3, count)
    drivers["bias"] = rng.normal(0, 0.2, count).clip(-0.4, 0.4)
    drivers["s"], drivers["left"] = 1.0, drivers["lane"] * _LANE_M + drivers["bias"]
    drivers["speed"] = drivers["desired_speed"] * np.where(drivers["lane"] == 0, 0.75, 0.95)
    return drivers


@kernel
def _is_in(driver: Vehicle, lane: int) -> bool:
    """Whether a driver takes up room in a lane. One that is changing does in both."""
    return driver.lane == lane or abs(driver.left - lane * _LANE_M) < 0.75 * _LANE_M


@kernel
def _following_accel(driver: Vehicle, gap: float, speed_ahead: float) -> float:
    own = driver.desired_speed, driver.max_accel, driver.headway_s
    return idm_accel(driver.speed, max(gap, 0.1), driver.speed - speed_ahead, *own)


@kernel(inline=False)
def _accel_in(drivers: Array, active: Array, driver: Vehicle, lane: int) -> float:
    """The acceleration that a driver would have in a lane."""
    accel = _following_accel(driver, math.inf, 0.0)
    for index in active:
        other = drivers[index]
        if other.s >= driver.s and other.id != driver.id and _is_in(other, lane):
            gap = other.s - driver.s - (driver.length + other.length) / 2
            accel = min(accel, _following_accel(driver, gap, other.speed))
    return accel


@kernel
def _may_change(drivers: Array, active: Array, driver: Vehicle, lane: int) -> bool:
    """Whether nobody would have to brake hard if the driver changed to a lane."""
    for index in active:
        other = drivers[index]
        if other.s < driver.s and _is_in(other, lane):
            gap = driver.s - other.s - (driver.length + other.length) / 2
            if _following_accel(other, gap, driver.speed) < -_SAFE_BRAKE_MPS2:
                return False
    return _accel_in(drivers, active, driver, lane) > -_SAFE_BRAKE_MPS2


@kernel
def _choose_lane(drivers: Array, active: Array, driver: Vehicle) -> None:
    present = _accel_in(drivers, active, driver, driver.lane)
    for step in (1, -1):
        lane = driver.lane + step
        if 1 <= lane < _LANES:
            gain = _accel_in(drivers, active, driver, lane) - present - step * _KEEP_RIGHT_MPS2
            wants = driver.lane == 0 or gain > _GAIN_MPS2
            if wants and _may_change(drivers, active, driver, lane):
                driver.lane = lane
                return


@kernel
def _advance_drivers(drivers: Array, active: Array) -> None:
    """Advance `drivers[active]` by one tick, in place."""
    for index in active:
        driver, accel = drivers[index], math.inf
        is_settled = abs(driver.left - driver.lane * _LANE_M - driver.bias) < 0.2
        if is_settled and _MERGE_FROM_M < driver.s < _LAST_CHANGE_M:
            _choose_lane(drivers, active, driver)
        for lane in range(_LANES):
            if _is_in(driver, lane):
                accel = min(accel, _accel_in(drivers, active, driver, lane))
        if driver.lane == 0:  # it waits short of the slip road's end
            accel = min(accel, _following_accel(driver, _MERGE_UNTIL_M - 10.0 - driver.s, 0.0))
        driver.accel = 0.7 * driver.accel + 0.3 * max(accel, -6.0)
    for index in active:
        driver = drivers[index]
        metres, driver.speed = move(0.0, driver.speed, driver.accel)
        in_bend = _STRAIGHT_M < driver.s < _LENGTH_M - _STRAIGHT_M
        driver.s += metres * (_RADIUS_M / (_RADIUS_M - driver.left) if in_bend else 1.0)
        most = min(1.1, 0.3 * driver.speed)
        wanted = 0.8 * (driver.lane * _LANE_M + driver.bias - driver.left)
        driver.left_speed += 0.15 * (min(max(wanted, -most), most) - driver.left_speed)
        driver.left += driver.left_speed * TICK_S


def _place(s: Array, left: Array | float) -> tuple[Array, Array]:
    """The positions in m and the road's directions, as complex numbers."""
    angle = ((s - _STRAIGHT_M) / _RADIUS_M).clip(0, math.pi)
    heading, straight = np.exp(1j * angle), s - _STRAIGHT_M - angle * _RADIUS_M
    return heading * (straight - 1j * (_RADIUS_M - left)), heading


@cache
def _road_map() -> RoadMap:
    """The map. Its three stretches are before, beside and after the place to merge."""
    lines, kinds, crossings, lanelets = [], [], [], []
    for low, high in (
        (0, _MERGE_FROM_M),
        (_MERGE_FROM_M, _MERGE_UNTIL_M),
        (_MERGE_UNTIL_M, _LENGTH_M),
    ):
        s, first = np.linspace(low, high, round((high - low) / 2)), int(low == _MERGE_UNTIL_M)
        for border in range(first, _LANES + 1):
            points = _place(s, (border - 0.5) * _LANE_M)[0]
            lines.append(np.column_stack([points.real, points.imag]))
            is_inner = first < border < _LANES
            kinds.append("line_thin" if is_inner else "road_border")
            crossings.append((is_inner and (border > 1 or low > 0), is_inner and border > 1))
            lanelets += [(len(lines) - 1, len(lines) - 2)] * (border > first)
    rules = [LaneletRules(str(n), speed_limit_mps=_SPEED_LIMIT_MPS) for n in range(len(lanelets))]
    road_map = RoadMap.from_lines(lines, kinds, lanelets)
    return replace(road_map, crossings=np.array(crossings), rules=tuple(rules))
