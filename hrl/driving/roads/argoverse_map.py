"""`read_argoverse_map`: the reader of Argoverse 2's `log_map_archive_*.json`."""

import json
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from hrl.driving.roads.road_map import LaneletRules, RoadMap
from hrl.driving.roads.survey_lines import checked, map_of
from hrl.errors import InputError
from hrl.protocols import Array

_MAX_FILE_BYTES = 2**27
_SIDES = ("left", "right")
_UNMARKED = ("NONE", "UNKNOWN")
_UNBROKEN = ("SOLID", "DOUBLE_SOLID")  # of two lines, a type names the nearer one first


def read_argoverse_map(file: Path) -> RoadMap | None:
    """Read a scenario's map. It is `None` if it has no lanes.

    Raises:
        InputError: if the file is missing, damaged, or larger than 128 MiB.
    """
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {_MAX_FILE_BYTES >> 20} MiB")
        return _parse(json.loads(file.read_bytes()))
    except KeyError as error:
        raise InputError(f"cannot read the map {file}: an entry lacks {error}") from None
    except (OSError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"cannot read the map {file}: {error}") from error


def _parse(archive: Any) -> RoadMap | None:
    if not (lanes := list(archive["lane_segments"].values())):
        return None
    index = {lane["id"]: number for number, lane in enumerate(lanes)}
    borders = [_points(lane[f"{side}_lane_boundary"], 2) for lane in lanes for side in _SIDES]
    marks = [lane[f"{side}_lane_mark_type"] for lane in lanes for side in _SIDES]
    links = {(lane["id"], after) for lane in lanes for after in lane["successors"]}
    links |= {(before, lane["id"]) for lane in lanes for before in lane["predecessors"]}
    inside = sorted((index[a], index[b]) for a, b in links if a in index and b in index)
    rules = tuple(LaneletRules(str(lane["id"]), lane["lane_type"] != "BIKE") for lane in lanes)
    listed = [[index.get(lane[f"{side}_neighbor_id"], -1) for side in _SIDES] for lane in lanes]
    beside = _same_way(np.array(listed), borders, np.array([one.is_for_cars for one in rules]))
    crosswalks = [
        (_points(one[edge], 2), "pedestrian_marking")
        for one in archive["pedestrian_crossings"].values()
        for edge in ("edge1", "edge2")
    ]
    areas = [_points(one["area_boundary"], 3) for one in archive["drivable_areas"].values()]
    return map_of(
        borders,
        ["virtual" if mark in _UNMARKED else "line_thin" for mark in marks],
        np.reshape([not mark.startswith(_UNBROKEN) for mark in marks], (-1, 2)) & (beside >= 0),
        areas,
        crosswalks,
        rules=rules,
        links=np.array(inside, np.int64).reshape(-1, 2),
        beside=beside,
    )


def _points(points: Any, least: int) -> Array:
    if len(points) < least:
        raise ValueError(f"a line has fewer than {least} points")
    return checked(np.array(list(map(itemgetter("x", "y", "z"), points)), float).reshape(-1, 3))


def _same_way(listed: Array, borders: list[Array], is_for_cars: Array) -> Array:
    """Of the `(lanelets, 2)` neighbours, keep those for cars that run in the same direction."""
    chords = np.array([one[-1, :2] - one[0, :2] for one in borders]).reshape(-1, 2, 2)
    # A lanelet's left border lies along the right border of its left neighbour.
    agree = (chords * chords[listed, [1, 0]]).sum(axis=-1) > 0
    return np.where(agree & is_for_cars[listed] & is_for_cars[:, None], listed, -1)
