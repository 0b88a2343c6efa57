"""`STEERING`, the metrics that steering adds: how a vehicle keeps and changes its lane."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.envs.journeys import count_journeys, road_under
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.roads.lane_graph import LaneGraph, Projection
from hrl.driving.scoring.evaluator import Measure
from hrl.driving.scoring.likeness import average_displacement, pooled_distance
from hrl.driving.scoring.metrics import Drive, add_columns, binned_jsd, mean_of
from hrl.protocols import Array
from hrl.rollouts import Evaluation

BIN_WIDTHS = {"lateral_accel": 0.5, "lane_offset": 0.25, "nearest_distance": 1.0}  # m/s², m and m
_MEANS = ("ade_5s_m", "lateral_accel_w1_mps2", "lane_changes", "human_lane_changes")
FAR_NEIGHBOUR_M = 50.0  # a vehicle that is farther, or none, counts as this far
_WAVER_TICKS = 20  # to cross a border and come back within this time is no lane change


class Manner(NamedTuple):
    """How one vehicle steered. The arrays have a value for each tick.

    Attributes:
        lateral_accel: m/s², its speed times its rate of turning left.
        lane_offset: m to the left of the nearest centre line that runs its way.
        nearest_distance: m from its centre to that of the nearest vehicle.
    """

    lateral_accel: Array
    lane_offset: Array
    nearest_distance: Array
    lane_changes: int

    @classmethod
    def of(cls, drive: Drive, graph: LaneGraph) -> "Manner":
        assert drive.heading is not None
        assert drive.nearest_m is not None
        places = graph.locate(drive.places, drive.heading)
        turning = np.diff(np.unwrap(drive.heading)) / TICK_S
        lateral = turning * (drive.speed[1:] + drive.speed[:-1]) / 2
        nearest = np.minimum(drive.nearest_m, FAR_NEIGHBOUR_M)
        return cls(lateral, places.offset_m[1:], nearest[1:], count_lane_changes(graph, places))


_Noted = tuple[list[Manner], list[Manner], int]  # the egos', the humans', and how many are left out


def _note(test: Evaluation, recordings: Sequence[Recording]) -> _Noted:
    ours, theirs = [], []
    for row, episode in zip(test.rows, test.episodes, strict=True):
        drive, ego = episode.info["drive"], episode.info["human"]
        ours.append(Manner.of(drive, road_under(ego[0]).graph))
        theirs.append(human_manner(*ego))
        episode.info["manner"] = ours[-1]
        row["ade_5s_m"] = average_displacement(drive.places, Drive.recorded(*ego).places)
        row |= {
            "lane_changes": ours[-1].lane_changes,
            "human_lane_changes": theirs[-1].lane_changes,
        }
    return ours, theirs, count_journeys(recordings)["egos_left_out"]


def _sum_up(rows: list[dict[str, Any]], noted: list[_Noted]) -> dict[str, float | None]:
    egos, humans, left_out = zip(*noted, strict=True)
    ours, theirs = list(chain(*egos)), list(chain(*humans))
    metrics: dict[str, float | None] = {
        "offroad_rate": float(np.mean([row["outcome"] == "offroad" for row in rows])),
        "egos_left_out": sum(left_out),
    }
    lateral = ([one.lateral_accel for one in side] for side in (ours, theirs))
    add_columns(rows, {"lateral_accel_w1_mps2": pooled_distance(*lateral)})
    metrics |= {name: mean_of(rows, name) for name in _MEANS}
    for name, width in BIN_WIDTHS.items():
        pooled = (np.concatenate([getattr(one, name) for one in side]) for side in (ours, theirs))
        metrics[f"{name}_jsd"] = binned_jsd(*pooled, width=width)
    return metrics


STEERING = Measure(
    ("offroad_rate", "egos_left_out", *_MEANS, *(f"{name}_jsd" for name in BIN_WIDTHS)),
    _note,
    _sum_up,
)


def count_lane_changes(graph: LaneGraph, places: Projection) -> int:
    """How often a vehicle went over to a neighbouring lanelet, and did not come straight back."""
    changes: list[tuple[int, int]] = []  # each a tick and a side
    for tick in np.flatnonzero(np.diff(places.lanelet)).tolist():
        before, after = places.lanelet[tick : tick + 2]
        for side in _sides_between(graph, before, after):
            if changes and changes[-1][1] != side and tick - changes[-1][0] <= _WAVER_TICKS:
                changes.pop()
            else:
                changes.append((tick, side))
    return len(changes)


def _sides_between(graph: LaneGraph, before: int, after: int) -> list[int]:
    """The side on which `after` lies beside `before`, also if a lanelet has ended on the way."""
    onward = graph.successors[before]
    return [
        side
        for side, beside in enumerate(graph.neighbours[before].tolist())
        if after not in onward
        and after
        in (
            beside,
            *graph.neighbours[onward, side],
            *(graph.successors[beside] if beside >= 0 else ()),
        )
    ]


# A training validates on the same humans again and again.
_HUMANS: WeakKeyDictionary[Recording, dict[int, Manner]] = WeakKeyDictionary()


def human_manner(recording: Recording, track: int) -> Manner:
    """How the human of a track steered."""
    if track not in (known := _HUMANS.setdefault(recording, {})):
        known[track] = _manner_of(recording, track)
    return known[track]


def _manner_of(recording: Recording, track: int) -> Manner:
    rows = recording.driven(track)
    more = {"heading": recording.heading[rows], "nearest_m": _nearest_m(recording)[rows]}
    return Manner.of(Drive.recorded(recording, track)._replace(**more), road_under(recording).graph)


@lru_cache(maxsize=1)
def _nearest_m(recording: Recording) -> Array:
    """`(rows,)` each vehicle's distance from the nearest other one in its frame."""
    track = np.repeat(np.arange(len(recording)), np.diff(recording.offsets))
    frame = np.arange(len(track)) + (recording.first_frame - recording.offsets[:-1])[track]
    points = np.column_stack([recording.x, recording.y, (frame - frame.min()) * FAR_NEIGHBOUR_M])
    return KDTree(points[np.isin(track, recording.vehicles)]).query(points, k=[2])[0][:, 0]
