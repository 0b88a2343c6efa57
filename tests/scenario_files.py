"""Writes small files of Waymo Open Motion and Argoverse 2, with none of the readers' code.

Lines are lists of `(x, y, z)` in m. A track is a dict from its steps to its states.
"""

import json
import math
import struct
from pathlib import Path

import numpy as np
import pandas as pd

VEHICLE, PEDESTRIAN, CYCLIST = 1, 2, 3
BROKEN, SOLID = 1, 2  # white lines
ARROW_STOP, ARROW_CAUTION, ARROW_GO, STOP, CAUTION, GO, FLASHING_STOP, FLASHING_CAUTION = range(
    1, 9
)


def line(start, end, step_m=0.5):
    """A straight line. A point without a height is at 0."""
    start, end = ((*point, 0.0)[:3] for point in (start, end))
    return np.linspace(start, end, round(math.dist(start[:2], end[:2]) / step_m) + 1).tolist()


def drive(start, velocity, steps=range(91), length=4.0, width=2.0):
    """A track at a constant velocity in m/s, which is at `start` at step 0."""
    (x, y, z), (vx, vy, vz) = ((*one, 0.0)[:3] for one in (start, velocity))
    same = {"length": length, "width": width, "heading": math.atan2(vy, vx), "vx": vx, "vy": vy}
    return {
        n: {"x": x + vx * n / 10, "y": y + vy * n / 10, "z": z + vz * n / 10} | same for n in steps
    }


# Protocol buffers. A message is its fields, one after another.


def _varint(value):
    value, data = value % 2**64, bytearray()
    while value > 127:
        data.append(value % 128 + 128)
        value //= 128
    return bytes([*data, value])


def integer(number, value):
    return _varint(8 * number) + _varint(value)


def double(number, value):
    return _varint(8 * number + 1) + struct.pack("<d", value)


def single(number, value):
    return _varint(8 * number + 5) + struct.pack("<f", value)


def message(number, *fields):
    return _varint(8 * number + 2) + _varint(sum(map(len, fields))) + b"".join(fields)


def _points(number, points):
    return b"".join(message(number, *map(double, (1, 2, 3), point)) for point in points)


# The fields of a Waymo `Scenario`. Each of these functions gives one, for `scenario`.


def track(track_id, states, kind=VEHICLE):
    fields = []
    for step in range(max(states, default=0) + 1):
        if (one := states.get(step)) is None:
            fields.append(message(3, double(4, -1.0), integer(11, 0)))
            continue
        centre = map(double, (2, 3, 4), (one["x"], one["y"], one["z"]))
        rest = one["length"], one["width"], 1.5, one["heading"], one["vx"], one["vy"]
        fields.append(message(3, *centre, *map(single, range(5, 11), rest), integer(11, 1)))
    return message(2, integer(1, track_id), integer(2, kind), *fields)


def neighbour(lane_id, own, theirs, marks=()):
    """`own` and `theirs` are a first and a last index, and each of `marks` those and a type."""
    boundaries = (message(6, *map(integer, (1, 2, 4), mark)) for mark in marks)
    return b"".join([*map(integer, range(1, 6), (lane_id, *own, *theirs)), *boundaries])


def lane(lane_id, points, exits=(), entries=(), left=(), right=(), mph=25.0, bikes=False):
    fields = [double(1, mph), integer(2, 3 if bikes else 2), _points(8, points)]
    fields += [message(9, *map(_varint, entries)), message(10, *map(_varint, exits))]
    fields += [message(11, one) for one in left] + [message(12, one) for one in right]
    return message(8, integer(1, lane_id), message(3, *fields))


def road_line(line_id, points, kind=BROKEN):
    return message(8, integer(1, line_id), message(4, integer(1, kind), _points(2, points)))


def road_edge(edge_id, points):
    """The road is on its left."""
    return message(8, integer(1, edge_id), message(5, integer(1, 1), _points(2, points)))


def stop_sign(sign_id, lanes, position):
    fields = *(integer(1, one) for one in lanes), _points(2, [position])
    return message(8, integer(1, sign_id), message(7, *fields))


def driveway(driveway_id, corners):
    return message(8, integer(1, driveway_id), message(10, _points(1, corners)))


def signals(*lights):
    """One step. Each light is a lane's id, a state and a stop point."""
    states = (message(1, integer(1, a), integer(2, b), _points(3, [c])) for a, b, c in lights)
    return message(7, *states)


def scenario(scenario_id, *fields, steps=91, step_s=0.1):
    times = (double(1, step * step_s) for step in range(steps))
    return b"".join([*times, message(5, scenario_id.encode()), *fields])


def two_lanes(scenario_id="two_lanes", speed=8.0, *more):
    """An eastbound road from x = 0 to 100 and y = −3 to 6.5, with a car in each lane."""
    whole = (0, 200), (0, 200), [(0, 200, BROKEN)]
    return scenario(
        scenario_id,
        lane(1, line((0, 0), (100, 0)), left=[neighbour(2, *whole)]),
        lane(2, line((0, 3.5), (100, 3.5)), right=[neighbour(1, *whole)]),
        road_line(3, line((0, 1.75), (100, 1.75), 50)),
        road_edge(4, line((0, -3), (100, -3), 50)),
        road_edge(5, line((100, 6.5), (0, 6.5), 50)),
        track(1, drive((5, 0), (speed, 0))),
        track(2, drive((15, 3.5), (speed, 0))),
        *more,
    )


def bridge(height_m=6.0):
    """Car 1 drives east, and car 2 north at this height. Both are at the origin at step 45."""
    return scenario(
        "bridge",
        lane(1, line((-50, 0), (50, 0))),
        lane(2, line((0, -50, height_m), (0, 50, height_m))),
        road_edge(3, line((-50, -4), (50, -4))),
        road_edge(4, line((50, 4), (-50, 4))),
        road_edge(5, line((4, -50, height_m), (4, 50, height_m))),
        road_edge(6, line((-4, 50, height_m), (-4, -50, height_m))),
        track(1, drive((-36, 0, 0.8), (8, 0))),
        track(2, drive((0, -36, height_m + 0.8), (0, 8))),
    )


def _byte_remainder(value):
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)  # Castagnoli's polynomial, reflected
    return value


_REMAINDERS = list(map(_byte_remainder, range(256)))


def _masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _REMAINDERS[(crc ^ byte) & 255] ^ crc >> 8
    high, low = divmod(crc ^ 0xFFFFFFFF, 2**15)
    return struct.pack("<I", (low * 2**17 + high + 0xA282EAD8) % 2**32)


def write_waymo(file, *scenarios):
    """Write a TFRecord file, and return its path."""
    parts = [part for one in scenarios for part in (struct.pack("<Q", len(one)), one)]
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(b"".join(part + _masked_crc(part) for part in parts))
    return Path(file)


# Argoverse 2


def _objects(points):
    return [dict(zip("xyz", (*point, 0.0), strict=False)) for point in points]


def segment(segment_id, start, end, **fields):
    """A straight lane segment, 3.5 m wide. `fields` replace its entries."""
    ends = np.array([start, end], float)
    left = 1.75 * (ends[1] - ends[0])[::-1] * (-1, 1) / math.dist(start, end)
    return {
        "id": segment_id,
        "is_intersection": False,
        "lane_type": "VEHICLE",
        "centerline": _objects(ends),
        "left_lane_boundary": _objects(ends + left),
        "right_lane_boundary": _objects(ends - left),
        "left_lane_mark_type": "NONE",
        "right_lane_mark_type": "NONE",
        "left_neighbor_id": None,
        "right_neighbor_id": None,
        "predecessors": [],
        "successors": [],
    } | fields


def write_argoverse(root, number, tracks, segments=None, areas=()):
    """Write a scenario into a folder of its own, and return the path of its Parquet file.

    `tracks` has a kind and a track for each id. Without `segments` there is no map.
    """
    name = f"{number:08x}-0000-4000-8000-000000000000"
    (folder := Path(root) / name).mkdir(parents=True)
    rows = [
        (str(key), kind, step, one["x"], one["y"], one["heading"], one["vx"], one["vy"], name)
        for key, (kind, states) in tracks.items()
        for step, one in states.items()
    ]
    columns = "track_id object_type timestep position_x position_y heading velocity_x velocity_y"
    file = folder / f"scenario_{name}.parquet"
    pd.DataFrame(rows, columns=[*columns.split(), "scenario_id"]).to_parquet(file)
    if segments is not None:
        archive = {
            "drivable_areas": {
                n: {"id": n, "area_boundary": _objects(a)} for n, a in enumerate(areas)
            },
            "lane_segments": {one["id"]: one for one in segments},
            "pedestrian_crossings": {},
        }
        (folder / f"log_map_archive_{name}.json").write_text(json.dumps(archive))
    return file
