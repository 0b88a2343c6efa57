"""Finding speeds, headings or a map that contradict the positions of a track file.

Such a contradiction usually means a wrong unit, another convention for angles, or the wrong map.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings.formats import UNITS, TableFormat
from hrl.driving.recordings.notes import Notes
from hrl.driving.recordings.recording import Recording, egos_of
from hrl.driving.roads.road_map import RoadMap, distances_to_map
from hrl.protocols import Array

_REACH_TICKS = 10  # to each side of a sample, or a third of a shorter track
_LEAST_TRACK_M, _LEAST_MPS, _LEAST_SAMPLES = 4.0, 1.0, 3
_UNSTEADINESS = 0.4  # how much the moves before and after a sample may differ, of their mean
_SPEED_FACTOR, _UNIT_TOLERANCE = 1.4, 1.06
_MANY_SAMPLES, _SPEED_FACTOR_OF_MANY = 500, 1.15  # 30 frames a second read as 25 give 1.2
_GROSS_FACTOR, _GROSS_SHARE = 2.0, 0.1  # as when one part of a table has another unit
_FASTEST_REVERSING_MPS = 12.0
_MOST_REVERSING_TICKS = 1200  # in a file in which most of the motion is backwards
_WRONG_RAD = 0.6  # mean error; headings at random have π/4, since reversing is no error
_SUSPECT_RAD, _SUSPECT_IF_HUGE_RAD = 0.15, 0.05
_HUGE_RAD = 4 * math.pi
_MAP_SAMPLES, _LEAST_SHARE_ON_MAP = 200, 0.8
_MAP_TRACKS, _TRACK_SAMPLES, _LEAST_SHARE_CROSSING = 50, 20, 0.9
_BESIDE_LANELETS_M, _BESIDE_LINES_M = 1.0, 10.0  # the second for a map without lanelets
_HEADING_REMEDY = (
    "make them anticlockwise from the x axis, or leave heading out of a column map "
    "(data.columns) to have it derived from the positions"
)
_CONVENTIONS = {  # the sense of a heading, and where its zero points
    (1, 0.0): "",
    (-1, math.pi / 2): "clockwise from the y axis, as on a compass",
    (-1, 0.0): "clockwise from the x axis",
    (1, math.pi / 2): "anticlockwise from the y axis",
    (1, -math.pi / 2): "anticlockwise from the negative y axis",
    (-1, -math.pi / 2): "clockwise from the negative y axis",
    (1, math.pi): "anticlockwise from the negative x axis",
    (-1, math.pi): "clockwise from the negative x axis",
}


class MotionSamples(NamedTuple):
    """Samples of vehicles in steady motion.

    Attributes:
        velocity: `(samples,)` m/s as complex numbers vx + i·vy, derived from the positions.
        speed: `(samples,)` m/s as the table gives it, and NaN where it does not.
        heading: `(samples,)` radians as the table gives it, and NaN where it does not.
    """

    velocity: Array
    speed: Array
    heading: Array


def segment_bounds(segment: Array) -> tuple[Array, Array]:
    """The first and the last row of each row's segment, from `(rows,)` ascending segments."""
    return np.searchsorted(segment, segment), np.searchsorted(segment, segment, "right") - 1


def steady_motion(ticks: Mapping[str, Array], segment: Array, is_vehicle: Array) -> MotionSamples:
    """Sample the ticks at which a vehicle moves steadily, so that its positions give its velocity.

    Args:
        ticks: `x`, `y`, `speed` and `heading`, each `(rows,)` in m, m/s and radians.
        segment: `(rows,)` ascending, the unbroken track to which each row belongs.
        is_vehicle: `(segments,)` false for obstacles.
    """
    positions, here = ticks["x"] + 1j * ticks["y"], np.arange(len(segment))
    first, last = segment_bounds(segment)
    reach = np.minimum((last - first) // 3, _REACH_TICKS)
    usable = (reach > 0) & (here - reach >= first) & (here + reach <= last) & is_vehicle[segment]
    extent = np.maximum.reduceat(np.abs(positions - positions[first]), np.unique(first))
    usable &= extent[segment] >= _LEAST_TRACK_M
    here, reach = here[usable], reach[usable]
    before, after = np.diff(positions[[here - reach, here, here + reach]], axis=0)
    move = (before + after) / 2
    velocity = move / (reach * TICK_S)
    steady = np.abs(after - before) < _UNSTEADINESS * np.abs(move)
    steady &= np.abs(velocity) >= _LEAST_MPS
    # Noise looks steady by chance now and then, but not for several ticks in a row.
    steady &= np.roll(steady, 1) & np.roll(steady, -1)
    rows = here[steady]
    return MotionSamples(velocity[steady], ticks["speed"][rows], ticks["heading"][rows])


def check_motion(parts: Sequence[MotionSamples], form: TableFormat, notes: Notes) -> None:
    """Note if the speeds or the headings of a file contradict its positions."""
    velocity, speed, heading = (np.concatenate(field) for field in zip(*parts, strict=True))
    if (given := np.isfinite(speed)).sum() >= _LEAST_SAMPLES:
        _check_speeds(speed[given] / np.abs(velocity[given]), form, notes)
    if (given := np.isfinite(heading)).sum() >= _LEAST_SAMPLES:
        _check_headings(heading[given] / form.to_si("heading"), velocity[given], form, notes)


def _check_speeds(ratios: Array, form: TableFormat, notes: Notes) -> None:
    """`ratios` are the given speeds over those that the positions imply."""
    ratio, are_many, which = float(np.median(ratios)), len(ratios) >= _MANY_SAMPLES, "the speeds"
    factor = _SPEED_FACTOR_OF_MANY if are_many or notes.counts["no_rate"] else _SPEED_FACTOR
    if 1 / factor < ratio < factor:
        gross = max(ratios[ratios > _GROSS_FACTOR], ratios[ratios < 1 / _GROSS_FACTOR], key=len)
        if not are_many or (share := len(gross) / len(ratios)) < _GROSS_SHARE:
            return
        ratio, which = float(np.median(gross)), f"{share:.0%} of the speeds"
    # Each explanation is the ratio that a wrong unit would cause, and that unit.
    speed, length = form.to_si("speed"), form.to_si("x")
    explanations = [(speed / si, "speeds", "speed", u) for u, si in UNITS["speed"].items()]
    explanations += [(si / length, "positions", "length", u) for u, si in UNITS["length"].items()]
    found = [
        f"the {what} look like {unit}: {_unit_advice(quantity, unit)}"
        for expected, what, quantity, unit in sorted(explanations, key=lambda e: abs(e[0] - ratio))
        if expected / _UNIT_TOLERANCE < ratio < expected * _UNIT_TOLERANCE
    ]
    advice = found[0] if found else "check the units of speed, length and time, and the frame rate"
    if notes.counts["no_rate"] and not found:
        advice = "the file lacks its recordingMeta, which gives the frame rate; put that beside it"
    problem = f"{which} contradict the positions, being {ratio:.2f} times what those imply"
    notes.contradict("contradicting_speeds", f"{problem}; {advice}")


def _check_headings(given: Array, velocity: Array, form: TableFormat, notes: Notes) -> None:
    """`given` are the headings in the table's own unit, and `velocity` is complex."""
    course, may_reverse = np.angle(velocity), np.abs(velocity) < _FASTEST_REVERSING_MPS
    as_read = given * form.to_si("heading")
    if np.sum(np.cos(as_read - course) < -0.9) > max(len(course) / 2, _MOST_REVERSING_TICKS):
        may_reverse[:] = False

    def errors(headings: Array) -> tuple[float, float]:
        """The mean error in radians if slow vehicles may reverse, and if none may."""
        off = np.abs((headings - course + np.pi) % (2 * np.pi) - np.pi)
        return np.where(may_reverse, np.minimum(off, np.pi - off), off).mean(), off.mean()

    error, are_huge = errors(as_read)[0], np.abs(as_read).max() > _HUGE_RAD
    if error < (_SUSPECT_IF_HUGE_RAD if are_huge else _SUSPECT_RAD):
        return
    advice = None
    for (sense, zero), (unit, size) in product(_CONVENTIONS, UNITS["angle"].items()):
        # Taking radians for degrees shrinks any noise, which is no evidence for degrees.
        if size < form.to_si("heading") and not are_huge and error < _WRONG_RAD:
            continue
        lenient, strict = errors(sense * given * size + zero)
        if lenient < min(error / 3, _WRONG_RAD / 2) and strict < np.pi / 2:
            advice = _heading_advice(unit, _CONVENTIONS[sense, zero])
            break
    if advice or error > _WRONG_RAD:
        problem = f"the headings contradict the positions, by {math.degrees(error):.0f}° on average"
        notes.contradict("contradicting_headings", f"{problem}; {advice or _HEADING_REMEDY}")
        notes.counts.pop("reversing_vehicles", None)  # they were counted by these headings


def _heading_advice(unit: str, convention: str) -> str:
    looks = f"they look like {'degrees' if unit == 'deg' else 'radians'}"
    if convention:
        return f"{looks}, {convention}: {_HEADING_REMEDY}"
    return f"{looks}: {_unit_advice('angle', unit)}"


def _unit_advice(quantity: str, unit: str) -> str:
    return f"convert them, or say units: {{{quantity}: {unit}}} in a column map (data.columns)"


def check_map(road_map: RoadMap, recordings: Sequence[Recording], notes: Notes) -> None:
    """Note if the vehicles of a file do not drive on the map."""
    positions = _driven_positions(recordings)
    distances = distances_to_map(road_map, positions)
    reach = _BESIDE_LANELETS_M if len(road_map.lanelets) else _BESIDE_LINES_M
    if (share := np.mean(distances <= reach)) >= _LEAST_SHARE_ON_MAP:
        return
    if share >= 0.5 and _only_ends_are_off(road_map, recordings, reach):
        notes.remarks.append(f"the tracks go on beyond the map, with {1 - share:.0%} of their rows")
        return
    apart = np.median(distances[distances > reach])
    far = f"{apart / 1000:,.0f} km" if apart > 2000 else f"{apart:,.0f} m"
    remedy = "name this location's map with data.map, and check the unit of the positions"
    if road_map.utm_zone is not None and not any(road_map.utm_origin):
        remedy = (
            "it is in true degrees, so the tracks must be in UTM, or have a recordingMeta file "
            "with xUtmOrigin and yUtmOrigin"
        )
    off = f"{1 - share:.0%} of their positions are off it, typically by {far}"
    notes.contradict("map_off_tracks", f"the map does not lie under the tracks: {off}; {remedy}")


def _only_ends_are_off(road_map: RoadMap, recordings: Sequence[Recording], reach_m: float) -> bool:
    """Whether the map is in its place and only small: nearly all tracks cross it in one stretch."""
    egos, places = egos_of(recordings), []
    for one, track in egos[:: 1 + len(egos) // _MAP_TRACKS]:
        first, end = one.offsets[track : track + 2]
        rows = np.linspace(first, end - 1, _TRACK_SAMPLES).astype(int)
        places.append(np.column_stack([one.x[rows], one.y[rows]]))
    if not places:
        return False
    is_on = distances_to_map(road_map, np.concatenate(places)).reshape(len(places), -1) <= reach_m
    stretches = (np.diff(is_on.astype(int), prepend=0) > 0).sum(axis=1)
    return bool(np.mean(stretches == 1) >= _LEAST_SHARE_CROSSING)


def _driven_positions(recordings: Sequence[Recording]) -> Array:
    """Sample `(samples, 2)` m of moving vehicles, if there are any. Others may be off the road."""
    positions = np.concatenate([np.column_stack([one.x, one.y]) for one in recordings])
    drives = np.concatenate([_is_driving(one) for one in recordings])
    positions = positions[drives] if drives.any() else positions
    return positions[np.linspace(0, len(positions) - 1, _MAP_SAMPLES).astype(int)]


def _is_driving(recording: Recording) -> Array:
    """`(rows,)` whether a row belongs to a vehicle that moves."""
    is_vehicle = np.isin(np.arange(len(recording)), recording.egos)
    return is_vehicle.repeat(np.diff(recording.offsets)) & (recording.speed > _LEAST_MPS)
