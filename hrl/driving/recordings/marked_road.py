"""`marked_road`: the straight lanes between the lane markings that a highD recording lists."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from hrl.driving.recordings import levelx
from hrl.driving.recordings.recording import Recording
from hrl.driving.roads.road_map import LaneletRules, RoadMap
from hrl.protocols import Array

_SITE_M = 0.0, 420.0  # the stretch that highD's drone sees
_MARGIN_M, _STEP_M = 20.0, 100.0
_MOTORWAY_MPS = 130 / 3.6  # as in Lanelet2
_AT_ZERO_M = 0.5


def marked_road(file: Path, recordings: Sequence[Recording]) -> RoadMap | None:
    """Build the road of a highD track file from its `recordingMeta`.

    The upper lanes run towards −x, and the lower ones towards +x. A car may change between the
    lanes of one direction. They reach from −100 to 500 m, so that equal markings give equal maps,
    and further in steps of 100 m only if a track needs it.

    Args:
        file: the track file.
        recordings: what was read from it.

    Returns:
        The map, or `None` if the file's metadata has no lane markings.

    Raises:
        InputError: if the markings cannot be read.
    """
    if (markings := levelx.lane_markings(file)) is None:
        return None
    xs = np.concatenate([_SITE_M, *(one.x for one in recordings)])
    west = _STEP_M * math.floor((xs.min() - _MARGIN_M) / _STEP_M)
    east = _STEP_M * math.ceil((xs.max() + _MARGIN_M) / _STEP_M)
    upper, lower = markings
    lines, is_inner, lanelets = list[Array](), list[bool](), list[tuple[int, int]]()
    for from_left, ends in (upper[::-1], (east, west)), (lower, (west, east)):
        lanelets += pairwise(range(len(lines), len(lines) + len(from_left)))
        lines += [np.array([(x, -y) for x in ends]) for y in from_left]
        is_inner += [y not in (from_left[0], from_left[-1]) for y in from_left]
    limit = levelx.speed_limit(file) or _MOTORWAY_MPS
    return replace(
        RoadMap.from_lines(lines, ["line_thin"] * len(lines), lanelets),
        crossings=np.column_stack([is_inner, is_inner]),
        rules=tuple(LaneletRules(str(n), speed_limit_mps=limit) for n in range(len(lanelets))),
    )


def counts_from_first_marking(road_map: RoadMap) -> bool:
    """Whether a map has its top marking at y = 0, as the public maps of highD's sites do.

    The tracks count from the edge of the picture, so such a map lies some metres beside them.
    """
    return abs(road_map.points[:, 1].max()) < _AT_ZERO_M
