"""Small maps for the tests of steering. Their lanes are 4 m wide."""

from dataclasses import replace
from itertools import product

import numpy as np

from hrl.driving import SteeringBatch
from hrl.driving.recordings import RoadMap
from hrl.driving.roads.road_map import LaneletRules
from tests.toys import scene


def road_of(*centres, may_change=True, rules=None):
    """A lanelet along each centre line, `(points,)` complex. Equal borders are one line."""
    lines, lanelets = {}, []
    for centre in centres:
        ahead = np.gradient(centre, edge_order=2)
        borders = (np.round(centre + side * ahead / abs(ahead), 1) + 0 for side in (2j, -2j))
        lanelets.append([lines.setdefault(tuple(border), len(lines)) for border in borders])
    points = [np.column_stack([np.real(line), np.imag(line)]) for line in lines]
    plain = RoadMap.from_lines(points, ["line_thin"] * len(lines), lanelets)
    own = tuple(LaneletRules(str(n), **(rules or {}).get(n, {})) for n in range(len(centres)))
    return replace(plain, crossings=np.full((len(lines), 2), may_change), rules=own)


def line(start, end):
    return np.linspace(complex(start), complex(end), 41)


def left_turn(start, radius, heading=1):
    """A quarter circle from `start`, whose direction there is the complex number `heading`."""
    return start + heading * radius * 1j * (1 - np.exp(1j * np.linspace(0, np.pi / 2, 41)))


TWO_LANES = road_of(line(0, 400), line(4j, 400 + 4j))
BEND = road_of(line(0, 30), left_turn(30, 15), line(45 + 15j, 45 + 100j))


def on(road_map, *tracks):
    return replace(scene(*tracks), road_map=road_map)


def through(*corners, speed=5.0):
    """The rows of a car that drives through these complex points."""
    points = np.concatenate([np.ravel(one) for one in corners]).astype(complex)
    s = np.append(0, abs(np.diff(points)).cumsum())
    places = np.interp(np.arange(0, s[-1], speed / 10), s, points)
    columns = {"x": places.real, "y": places.imag, "heading": np.angle(np.gradient(places))}
    constants = {"speed": speed, "length": 4.0, "width": 2.0}
    columns |= {name: np.full(len(places), value) for name, value in constants.items()}
    return columns | {"frame": np.arange(len(places))}


def started(recording, **settings):
    """A batch of one row, at the start of its first ego's episode."""
    env = SteeringBatch([recording], **settings)
    env.first_obs = env.reset(ROW, [0], [{"ego": 0}])[0][0]
    return env


def named(env, obs):
    return dict(zip(env.observation_space.features, obs, strict=False))


ROW = np.zeros(1, np.int64)


def town(size, block=60, lanes=1):
    """Junctions on a square grid, joined by streets with so many lanes each way."""
    junctions = [block * complex(x, y) for x in range(size) for y in range(size)]
    centres, edge, ways = [], 4 * lanes + 4, (1, 1j, -1, -1j)
    for junction, out, lane in product(junctions, ways, range(lanes)):
        aside = -1j * (2 + 4 * lane)
        if junction + block * out in junctions:
            end = junction + out * (edge + aside)
            centres.append(line(end, end + out * (block - 2 * edge)))
            for into in (one for one in ways if junction - block * one in junctions):
                start = junction + into * (aside - edge)
                if into == out:
                    centres.append(line(start, end))
                elif into * 1j == out and lane == 0:
                    centres.append(left_turn(start, edge + 2, into))
                elif into == out * 1j and lane == lanes - 1:
                    centres.append(left_turn(start.conjugate(), 6, into.conjugate()).conjugate())
    return road_of(*centres)
