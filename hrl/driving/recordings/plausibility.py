"""Checks that a table's speeds and headings agree with its positions, to catch wrong units."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings.formats import UNITS, TableFormat
from hrl.driving.recordings.notes import Notes
from hrl.protocols import Array

_REACH_TICKS = 10  # to each side of a sample, or a third of a shorter track
_LEAST_TRACK_M, _LEAST_MPS, _LEAST_SAMPLES = 4.0, 1.0, 3
_UNSTEADINESS = 0.4  # how much the moves before and after a sample may differ, of their mean
_SPEED_FACTOR, _UNIT_TOLERANCE = 1.4, 1.06
_FASTEST_REVERSING_MPS = 12.0
_MOST_REVERSING_TICKS = 1200  # in a file in which most of the motion is backwards
_WRONG_RAD = 0.6  # mean error; headings at random have π/4, since reversing is no error
_SUSPECT_RAD, _SUSPECT_IF_HUGE_RAD = 0.15, 0.05
_HUGE_RAD = 4 * math.pi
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


class Motion(NamedTuple):
    """Samples of vehicles in steady motion, each field `(samples,)`.

    Attributes:
        velocity: complex, in m/s, from the positions.
        speed, heading: in m/s and radians, as the table gives them; NaN where it does not.
    """

    velocity: Array
    speed: Array
    heading: Array


def steady_motion(ticks: Mapping[str, Array], piece: Array, is_vehicle: Array) -> Motion:
    """The ticks at which a vehicle's positions tell its velocity: not standing, and not noise.

    Args:
        ticks: `x`, `y`, `speed` and `heading`, each `(rows,)`, track after track.
        piece: `(rows,)` the track of each row.
        is_vehicle: `(tracks,)`.
    """
    places, here = ticks["x"] + 1j * ticks["y"], np.arange(len(piece))
    first, last = np.searchsorted(piece, piece), np.searchsorted(piece, piece, "right") - 1
    reach = np.minimum((last - first) // 3, _REACH_TICKS)
    usable = (reach > 0) & (here - reach >= first) & (here + reach <= last) & is_vehicle[piece]
    extent = np.maximum.reduceat(np.abs(places - places[first]), np.unique(first))
    usable &= extent[piece] >= _LEAST_TRACK_M
    here, reach = here[usable], reach[usable]
    before, after = places[here] - places[here - reach], places[here + reach] - places[here]
    move = (before + after) / 2
    velocity = move / (reach * TICK_S)
    steady = np.abs(after - before) < _UNSTEADINESS * np.abs(move)
    steady &= np.abs(velocity) >= _LEAST_MPS
    # Noise looks steady by chance now and then, but not for several ticks in a row.
    steady &= np.roll(steady, 1) & np.roll(steady, -1)
    return Motion(velocity[steady], ticks["speed"][here[steady]], ticks["heading"][here[steady]])


def check_motion(parts: Sequence[Motion], form: TableFormat, notes: Notes) -> None:
    """Warn if the speeds or the headings of a file contradict its positions."""
    velocity, speed, heading = (np.concatenate(field) for field in zip(*parts, strict=True))
    if (given := np.isfinite(speed)).sum() >= _LEAST_SAMPLES:
        _check_speeds(float(np.median(speed[given] / np.abs(velocity[given]))), form, notes)
    if (given := np.isfinite(heading)).sum() >= _LEAST_SAMPLES:
        _check_headings(heading[given] / form.to_si("heading"), velocity[given], form, notes)


def _check_speeds(ratio: float, form: TableFormat, notes: Notes) -> None:
    """`ratio` is of the given speeds to those that the positions imply."""
    if 1 / _SPEED_FACTOR < ratio < _SPEED_FACTOR:
        return
    explanations = [
        (form.to_si("speed") / size, "speeds", "speed", unit)
        for unit, size in UNITS["speed"].items()
    ] + [
        (size / form.to_si("x"), "positions", "length", unit)
        for unit, size in UNITS["length"].items()
    ]
    found = [
        f"the {what} look like {unit}: {_declare(quantity, unit)}"
        for expected, what, quantity, unit in sorted(explanations, key=lambda e: abs(e[0] - ratio))
        if expected / _UNIT_TOLERANCE < ratio < expected * _UNIT_TOLERANCE
    ]
    advice = found[0] if found else "check the units of speed, length and time, and the frame rate"
    notes.warn(
        "contradicting_speeds",
        f"the speeds contradict the positions, being {ratio:.2f} times what those imply; {advice}",
    )


def _check_headings(given: Array, velocity: Array, form: TableFormat, notes: Notes) -> None:
    """`given` is in the table's own unit."""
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
        notes.warn(
            "contradicting_headings",
            f"the headings contradict the positions, by {math.degrees(error):.0f}° on average; "
            f"{advice or _heading_advice(None, '')}",
        )
        notes.counts.pop("reversing_vehicles", None)  # they were counted by these headings


def _heading_advice(unit: str | None, convention: str) -> str:
    looks = f"they look like {'degrees' if unit == 'deg' else 'radians'}"
    if unit and not convention:
        return f"{looks}: {_declare('angle', unit)}"
    remedy = (
        "make them anticlockwise from the x axis, or leave heading out of a column map "
        "(data.columns) to have it derived from the positions"
    )
    return f"{looks}, {convention}: {remedy}" if unit else remedy


def _declare(quantity: str, unit: str) -> str:
    return f"convert them, or say units: {{{quantity}: {unit}}} in a column map (data.columns)"
