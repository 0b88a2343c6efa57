"""The paths of the hostile traffic, which curve, loop and cross twice, and their conflict zones.

A path is `(samples, 4)`: x, y, cosine and sine. A vehicle stands on the last sample that it has
reached, so a table of the samples at which two touch is exact.
"""

import math

import numba
import numpy as np

SAMPLE, LEAD_IN = 0.125, 40.0  # m between samples, and of each path that lies behind its start
KINDS = CROSSING, MERGING, LEADING, FOLLOWING, TURNING_OFF, WALKING = range(6)
ZONES = 4  # of a pair, at most
FIRST, LAST, ENTRY = range(3)  # the other's samples that touch the ego's, and the least from there
_LEAST_RADIUS = 5.0
_WIDE, _WIDE_STEP = 0.8, 4  # more m than hrl may add by rounding, and the samples that they serve

compiled = numba.njit(cache=True)


def _turn(beyond, degrees, radius):
    """The heading that a bend has added, `beyond` m after its start, and the bend's length."""
    length = abs(math.radians(degrees)) * radius
    return math.copysign(1, degrees) * np.clip(beyond, 0, length) / radius, length


def _loop(beyond, rng):
    """A turn back, a straight and a further turn: it crosses or rejoins the way that it came."""
    side, radius = rng.choice([-1, 1]), rng.uniform(_LEAST_RADIUS, 14)
    back = rng.choice([180, rng.uniform(120, 270)])
    first, length = _turn(beyond, side * back, radius)
    onward = rng.choice([0, 90, 360 - back, rng.uniform(30, 150)])
    return first + _turn(beyond - length - rng.uniform(0, 60), side * onward, radius)[0]


def _path(heading, anchor=0, place=0j):
    ahead = np.exp(1j * heading)
    places = np.concatenate([[0], np.cumsum(SAMPLE * (ahead[1:] + ahead[:-1]) / 2)])
    places += place - places[anchor]
    return np.column_stack([places.real, places.imag, ahead.real, ahead.imag])


def ego_path(samples, reach, rng):
    """Straight, with three bends, or with a loop; and its headings."""
    along, heading, shape = np.arange(samples) * SAMPLE, np.zeros(samples), rng.integers(3)
    for _ in range(3 * (shape == 1)):
        start = rng.uniform(LEAD_IN - 20, LEAD_IN + reach + 20)
        heading += _turn(along - start, rng.uniform(-100, 100), rng.uniform(15, 40))[0]
    if shape == 2:
        heading += _loop(along - LEAD_IN - rng.uniform(0, reach), rng)
    return _path(heading), heading


def other_path(one, ours, our_heading, rng):
    """A path whose `meets_s` lies at the ego's `meets_ego_s`. Half of them loop after that."""
    at, our_at = int(one["meets_s"] / SAMPLE), int(one["meets_ego_s"] / SAMPLE)
    steps, kind, side = np.arange(len(ours)) - at, one["kind"], rng.choice([-1, 1])
    loops, leaves = rng.random() < 0.5, rng.uniform(0, 20)
    shares_before = kind in (LEADING, FOLLOWING, TURNING_OFF)
    shares_after = kind in (LEADING, FOLLOWING, MERGING)
    until = (int(leaves / SAMPLE) if loops else len(ours)) * shares_after
    shared = our_at + steps.clip(-len(ours) * shares_before, until)
    heading, beyond = our_heading[shared.clip(0, len(ours) - 1)], steps * SAMPLE
    bend = side * rng.uniform(5, 90), rng.uniform(8, 40)
    if kind in (CROSSING, WALKING):
        heading += side * math.radians(rng.uniform(20, 160))
    if kind == MERGING or (kind == CROSSING and rng.random() < 0.5):
        heading += _turn(-beyond, *bend)[0]
    if loops:
        heading += _loop(beyond - leaves, rng)
    elif kind == TURNING_OFF:
        heading += _turn(beyond, *bend)[0]
    aside = 1j * rng.uniform(-1, 1) * np.exp(1j * our_heading[our_at])
    return _path(heading, at, complex(*ours[our_at, :2]) + aside)


@compiled
def _apart(ours, at, theirs, their_at, halves, grown):
    """The widest gap between two boxes along a side of either. It is negative if they overlap."""
    x, y, cos, sin = ours[at, 0], ours[at, 1], ours[at, 2], ours[at, 3]
    x, y, their_cos, their_sin = (
        theirs[their_at, 0] - x,
        theirs[their_at, 1] - y,
        theirs[their_at, 2],
        theirs[their_at, 3],
    )
    length, width, their_length, their_width = halves
    length, width = length + grown, width + grown
    along, across = abs(cos * their_cos + sin * their_sin), abs(cos * their_sin - sin * their_cos)
    return max(
        abs(x * cos + y * sin) - length - their_length * along - their_width * across,
        abs(y * cos - x * sin) - width - their_length * across - their_width * along,
        abs(x * their_cos + y * their_sin) - their_length - length * along - width * across,
        abs(y * their_cos - x * their_sin) - their_width - length * across - width * along,
    )


@compiled
def _stretches(ours, at, theirs, first, last, halves, grown, bridge, found):
    """Fill `found` with the runs of the other's samples that touch the ego's, and count them."""
    fastest = SAMPLE * (1 + math.hypot(halves[2], halves[3]) / _LEAST_RADIUS)  # a corner, a sample
    count = 0
    while first <= last:
        gap = _apart(ours, at, theirs, first, halves, grown)
        alike = min(first + int(abs(gap) / fastest), last)
        if gap < 0:
            if count == 0 or first > found[count - 1, 1] + 1 + bridge:
                if count == len(found):
                    return count + 1
                found[count, 0], count = first, count + 1
            found[count - 1, 1] = alike
        first = alike + 1
    return count


@compiled
def survey(ours, theirs, halves, stray, spans, limits):
    """Find a pair's zones, and return their number, or −1 if rounding could join or part them.

    `halves` are the half length and width of the ego and of the other. `spans[zone]` receives the
    ego's first sample and the first beyond, and `limits[zone, :, sample]` FIRST, LAST and ENTRY.
    """
    wide, before = np.empty((ZONES, 3), np.int64), np.empty((ZONES, 3), np.int64)
    exact, zones, count = np.empty((1, 2), np.int64), 0, 0
    spanned = max(5.0, 2 * halves[2])  # the m of a gap that a zone spans, give or take one
    short, long = int((spanned - 1) / SAMPLE), int((spanned + 1) / SAMPLE)
    for at in range(len(ours)):
        if at % _WIDE_STEP == 0:
            wide, before, known = before, wide, count
            count = _stretches(
                ours, at, theirs, 0, len(theirs) - 1, halves, stray + _WIDE, long, wide
            )
            if count > ZONES:
                return -1
            for n in range(count):
                wide[n, 2] = -1
                for m in range(known):
                    if max(wide[n, 0] - before[m, 1], before[m, 0] - wide[n, 1]) <= long:
                        if wide[n, 2] >= 0 or (n and wide[n - 1, 2] == before[m, 2]):
                            return -1
                        wide[n, 2] = before[m, 2]
                if wide[n, 2] < 0:
                    if zones == ZONES:
                        return -1
                    wide[n, 2], zones = zones, zones + 1
        for n in range(count):
            zone = wide[n, 2]
            first, last = wide[n, 0], wide[n, 1]
            runs = _stretches(ours, at, theirs, first, last, halves, stray, short, exact)
            if runs > 1 or (runs and 0 < spans[zone, 1] < at):
                return -1
            if runs and spans[zone, 1]:
                was = limits[zone, FIRST, at - 1], limits[zone, LAST, at - 1]
                if max(exact[0, 0] - was[1], was[0] - exact[0, 1]) > short:
                    return -1  # a zone ends where the other's stretch jumps
            if runs:
                spans[zone, 0], spans[zone, 1] = spans[zone, 0] if spans[zone, 1] else at, at + 1
                limits[zone, FIRST, at], limits[zone, LAST, at] = exact[0, 0], exact[0, 1]
    for zone in range(zones):
        least = len(theirs)
        for at in range(spans[zone, 1] - 1, spans[zone, 0] - 1, -1):
            limits[zone, ENTRY, at] = least = min(least, limits[zone, FIRST, at])
    return np.count_nonzero(spans[:, 1])
