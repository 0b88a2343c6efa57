"""`synthetic_town`: generated traffic through four junctions with traffic lights.

The drivers differ in size, speed, headway and cornering. They follow one another by the intelligent
driver model (Treiber, Hennecke and Helbing, 2000), slow for turns, and stop at red. To turn left
they wait at the line for a gap in the oncoming traffic, so nobody ever waits inside a junction.
"""

import math
from dataclasses import replace

import numpy as np

from hrl.driving.kinematics.motion import idm_accel, move
from hrl.driving.kinematics.traffic import TICK_S, Vehicle
from hrl.driving.recordings.recording import Recording
from hrl.driving.recordings.synthetic import check_synthetic_size
from hrl.driving.recordings.town_map import (
    JUNCTIONS,
    LIGHTS,
    ROUTE_LANELETS,
    place_in_town,
    town_arcs,
    town_map,
    town_routes,
)
from hrl.driving.roads.signals import AMBER, GREEN, RED, Signals
from hrl.protocols import Array
from hrl.runtime.checks import check_count
from hrl.runtime.compiling import kernel
from hrl.settings.driving import SyntheticSettings

_ARRIVALS_PER_S = 0.52
_CYCLE_TICKS, _GREEN_TICKS, _AMBER_TICKS = 300, 100, 30  # which leaves 2 s of all-red
_MOST_OFFSET_TICKS = 80  # between two junctions
_MOST_TRIP_TICKS = 620
_ENTRY_GAP_M = 35.0  # which also keeps the queue on an arm to three vehicles
_ONCOMING_M = 45.0  # a left turn yields to traffic that is this near to its line
_GENTLE_BRAKE_MPS2, _HARDEST_BRAKE_MPS2 = 2.3, 3.4

# One driver's parameters and state, in m, m/s, m/s² and s. A leg of its `route` is a `road` and the
# connector after it, which is `across_m` long and has a `curvature`. `along` counts from the road's
# start. A driver that is `committed` no longer stops at the road's end, and one that `is_next` has
# only such drivers ahead of it on its leg.
_DRIVER = np.dtype(
    [
        ("route", "i8", ROUTE_LANELETS),
        *[(name, "i8") for name in ("due_frame", "ticks", "step", "road", "next_road")],
        *[(name, "f8") for name in ("length", "width", "along", "speed", "accel")],
        *[(name, "f8") for name in ("desired_speed", "max_accel", "headway_s", "lateral_accel")],
        *[(name, "f8") for name in ("road_m", "across_m", "curvature")],
        *[(name, "?") for name in ("is_driving", "committed", "is_next")],
    ],
    align=True,
)
_ROW = np.dtype([("lanelet", "i8"), ("along", "f8"), ("speed", "f8")])


def synthetic_town(
    seed: int = SyntheticSettings.seed, seconds: float = SyntheticSettings.seconds, number: int = 0
) -> Recording:
    """Generate a recording of a town with traffic lights, with its map and its signals.

    The lights repeat every 30 s. No trip lasts longer than 62 s.

    Args:
        seed: together with `number`, it determines the traffic and the offsets of the lights.
        seconds: for how long vehicles arrive, about 0.4 a second. The recording goes on until the
            last one has left.
        number: the recording's number.

    Raises:
        InputError: if an argument is out of range, or the recording would not fit in memory.
    """
    check_count("seed", seed, least=0)
    check_synthetic_size(seconds)
    rng = np.random.default_rng([seed, number])
    signals, drawn = _draw_signals(rng), _draw_drivers(rng, seconds)
    rows, is_late = np.zeros((len(drawn), _MOST_TRIP_TICKS), _ROW), np.ones(len(drawn), bool)
    while is_late.any():  # whoever takes too long gets another route, and all drive again
        drawn["route"][is_late] = rng.choice(town_routes(), is_late.sum())
        drivers = drawn.copy()
        _drive(drivers, town_arcs(), signals.states, rows)
        is_late = drivers["is_driving"]
    track, tick = np.nonzero(np.arange(_MOST_TRIP_TICKS) < drivers["ticks"][:, None])
    rows = rows[track, tick]
    places, direction = place_in_town(rows["lanelet"], rows["along"])
    columns = {"track_id": track + 1, "frame": drivers["due_frame"][track] + tick}
    columns |= {"x": places.real, "y": places.imag, "heading": np.angle(direction)}
    columns |= {name: drivers[name][track] for name in ("length", "width")}
    columns["speed"] = rows["speed"]
    return replace(Recording.from_rows(number, columns, town_map(), "synthetic"), signals=signals)


def _draw_signals(rng: np.random.Generator) -> Signals:
    """One cycle, in which the two streets of each junction take turns."""
    lights = np.arange(LIGHTS)
    offsets = rng.integers(_CYCLE_TICKS) + rng.integers(_MOST_OFFSET_TICKS, size=JUNCTIONS)
    green_from = offsets[lights // 4] + lights % 2 * _CYCLE_TICKS // 2
    since = (np.arange(_CYCLE_TICKS)[:, None] - green_from) % _CYCLE_TICKS
    states = np.select(
        [since < _GREEN_TICKS, since < _GREEN_TICKS + _AMBER_TICKS], [GREEN, AMBER], RED
    )
    return Signals(states.astype(np.uint8), repeats=True)


def _draw_drivers(rng: np.random.Generator, seconds: float) -> Array:
    count = max(1, round(seconds * _ARRIVALS_PER_S))
    drivers, haste = np.zeros(count, _DRIVER), rng.uniform(size=count)
    drivers["due_frame"] = np.sort(rng.uniform(0, seconds / TICK_S, count))
    drivers["length"] = rng.uniform(4.0, 5.2, count)
    drivers["width"] = rng.uniform(1.7, 2.0, count)
    drivers["desired_speed"] = 8.5 + 2.5 * haste
    drivers["lateral_accel"] = 2.0 + 1.0 * haste
    drivers["max_accel"] = rng.uniform(1.5, 2.3, count)
    drivers["headway_s"] = rng.uniform(0.8, 1.4, count)
    drivers["along"] = 1.0
    drivers["speed"] = drivers["desired_speed"] * rng.uniform(0.75, 0.9, count)
    return drivers


@kernel
def _to_line(driver: Vehicle) -> float:
    """Metres from a driver's front to the stop line of its leg. They are negative beyond it."""
    return driver.road_m - driver.along - driver.length / 2


@kernel
def _gap(driver: Vehicle, other: Vehicle) -> float:
    """Metres from a driver to `other`, if that is ahead on its leg or the next; else infinity."""
    lead = other.along - driver.along
    if other.road == driver.next_road:
        lead += driver.road_m + driver.across_m
    elif other.road != driver.road or lead <= 0:
        return math.inf
    return lead - (driver.length + other.length) / 2


@kernel
def _waits_for(driver: Vehicle, other: Vehicle) -> bool:
    """Whether `other` keeps a driver out of its junction."""
    if other.road == driver.next_road:  # there must be room beyond it
        return other.along < 12.0 and other.speed < 2.0
    if other.road == driver.road or other.road // 4 != driver.road // 4:
        return False
    if other.road != driver.road ^ 2:  # it is in the other street
        return other.committed
    if (driver.curvature > 0) == (other.curvature > 0):  # oncoming, and their ways do not meet
        return False
    is_near = other.is_next and _to_line(other) < _ONCOMING_M
    return other.committed or (driver.curvature > 0 and is_near)


@kernel
def _free_accel(driver: Vehicle) -> float:
    """The acceleration in m/s² on an empty road, which includes slowing for the turn."""
    limit = math.sqrt(driver.lateral_accel / abs(driver.curvature) + 2 * max(0.0, _to_line(driver)))
    desired_speed = min(limit, driver.desired_speed)
    accel = idm_accel(driver.speed, math.inf, 0.0, desired_speed, driver.max_accel, 0.0)
    return max(accel, -_GENTLE_BRAKE_MPS2)


@kernel
def _following_accel(driver: Vehicle, gap: float, speed_ahead: float) -> float:
    own = driver.desired_speed * 1.5, driver.max_accel, driver.headway_s
    return idm_accel(driver.speed, max(gap, 0.1), driver.speed - speed_ahead, *own)


@kernel(inline=False)
def _decide(driver: Vehicle, drivers: Array, lights: Array) -> None:
    """Set a driver's acceleration, and whether it is committed. `lights` are the present states."""
    accel, may_go = _free_accel(driver), driver.road >= LIGHTS or lights[driver.road] == GREEN
    driver.is_next = True
    for other in drivers:
        if other.is_driving:
            gap = _gap(driver, other)
            if gap < math.inf:
                accel = min(accel, _following_accel(driver, gap, other.speed))
                driver.is_next &= other.committed or other.road != driver.road
            may_go &= not _waits_for(driver, other)
    if driver.road < LIGHTS:
        room = _to_line(driver) - 1.0
        is_last_chance = room < 1.0 + driver.speed**2 / (2 * _GENTLE_BRAKE_MPS2)
        driver.committed = is_last_chance and (driver.committed or (may_go and driver.is_next))
        if not driver.committed and (is_last_chance or not may_go):
            # IDM keeps 3 m from what it stops for, and at first brakes harder than it needs to.
            needed = driver.speed**2 / (2 * max(room, 0.01))
            accel = min(accel, max(_following_accel(driver, room + 3.0, 0.0), -1.1 * needed))
    # Smoothing the acceleration limits the jerk.
    driver.accel = 0.7 * driver.accel + 0.3 * max(accel, -_HARDEST_BRAKE_MPS2)


@kernel(inline=False)
def _begin_leg(driver: Vehicle, arcs: Array) -> None:
    """Put a driver on the road at index `step` of its route. The last has no connector."""
    step = driver.step
    driver.road, driver.committed = driver.route[step], False
    driver.road_m = arcs[driver.road].length
    driver.next_road, driver.across_m, driver.curvature = -1, 0.0, 0.0
    if driver.road < LIGHTS:
        connector, driver.next_road = arcs[driver.route[step + 1]], driver.route[step + 2]
        driver.across_m, driver.curvature = connector.length, connector.curvature


@kernel
def _advance(driver: Vehicle, arcs: Array, row: Vehicle) -> None:
    """Write a driver's state to `row`, and move it on by one tick."""
    is_across = int(driver.along > driver.road_m)
    row.lanelet, row.speed = driver.route[driver.step + is_across], driver.speed
    row.along = driver.along - is_across * driver.road_m
    driver.along, driver.speed = move(driver.along, driver.speed, driver.accel)
    driver.ticks += 1
    if driver.next_road < 0:
        driver.is_driving = driver.along < driver.road_m - 2.0
    elif driver.along > driver.road_m + driver.across_m:
        driver.along -= driver.road_m + driver.across_m
        driver.step += 2
        _begin_leg(driver, arcs)


@kernel
def _drive(drivers: Array, arcs: Array, states: Array, rows: Array) -> None:
    """Drive all trips, in place. One that has not ended in time is left with `is_driving` set.

    A driver whose arm has no room for it when it is due stays away.

    Args:
        drivers: `(drivers,)` of dtype `_DRIVER`, in the order in which they are due.
        arcs: `(lanelets,)` the centre lines.
        states: `(ticks, lights)` one cycle of the lights.
        rows: `(drivers, _MOST_TRIP_TICKS)` of dtype `_ROW`, the output.
    """
    first = end = frame = 0  # drivers[first:end] are those that may be on the road
    while first < len(drivers):
        while end < len(drivers) and drivers[end].due_frame == frame:
            driver, has_room = drivers[end], True
            _begin_leg(driver, arcs)
            for other in drivers[first:end]:
                is_near = other.road == driver.road and other.along < _ENTRY_GAP_M
                has_room &= not (other.is_driving and is_near)
            driver.is_driving, end = has_room, end + 1
        for driver in drivers[first:end]:
            if driver.is_driving:
                _decide(driver, drivers[first:end], states[frame % len(states)])
        for index in range(first, end):
            if drivers[index].is_driving:
                _advance(drivers[index], arcs, rows[index, drivers[index].ticks])
        frame += 1
        while first < end and frame - drivers[first].due_frame >= _MOST_TRIP_TICKS:
            first += 1
