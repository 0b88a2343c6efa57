"""`FLOW`, the metrics of traffic as a whole: how long its trips take, and who goes first."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.kinematics.geometry import arc_length
from hrl.driving.recordings import Recording
from hrl.driving.scoring.evaluator import Measure
from hrl.driving.scoring.metrics import Drive
from hrl.protocols import Array
from hrl.rollouts import Episode, Evaluation

_MEETS_M = 1.5  # within which two paths meet
_PASSES_M = 4.0  # within which a vehicle passes a place
_APART_M = 5.0  # both must have driven so far before they meet, or one only follows the other
_CONTESTED_TICKS = 40
_Noted = tuple[list[bool], list[Array]]


def contests(
    humans: Sequence[tuple[int, Array]],
) -> Iterator[tuple[int, int, Array]]:
    """The pairs whose paths crossed or merged within 4 s: who went first, who second, and where.

    Each of `humans` is the frame at which one has entered, and its `(ticks + 1, 2)` m.
    """
    starts = np.array([start for start, _ in humans])
    ends = starts + [len(places) for _, places in humans]
    trees, arcs = [KDTree(one) for _, one in humans], [arc_length(*one.T) for _, one in humans]
    for a, (_, places) in enumerate(humans):
        together = (starts[:a] < ends[a]) & (ends[:a] > starts[a])
        for b in np.flatnonzero(together).tolist():
            distances, nearest = trees[b].query(places, distance_upper_bound=_MEETS_M)
            if not len(met := np.flatnonzero(distances < _MEETS_M)):
                continue
            mine, theirs = met[0], nearest[met[0]]
            lead = starts[b] + theirs - starts[a] - mine
            if min(arcs[a][mine], arcs[b][theirs]) > _APART_M and 0 < abs(lead) <= _CONTESTED_TICKS:
                yield *((a, b) if lead > 0 else (b, a)), places[mine]


def _frame_at(episode: Episode, place: Array) -> float:
    """When a vehicle came nearest to a place, or infinity if it never passed it."""
    distances = np.hypot(*(episode.info["drive"].places - place).T)
    has_passed = distances.min() < _PASSES_M
    return episode.info["first_frame"] + int(distances.argmin()) if has_passed else np.inf


def _note(test: Evaluation, _: Sequence[Recording]) -> _Noted:
    """Whether each contest has gone as it did, and the vehicles at each tick while trips began."""
    same, counts = [], []
    for row, episode in zip(test.rows, test.episodes, strict=True):
        row["human_ticks"] = len(Drive.recorded(*episode.info["human"]).x) - 1
    for recording, group in groupby(test.episodes, lambda one: one.info["human"][0]):
        episodes = list(group)
        due = [one.info["first_frame"] - one.info["wait_ticks"] for one in episodes]
        frames = np.arange(min(due), max(due) + 1)
        entered = np.array([one.info["first_frame"] for one in episodes])
        left = entered + [one.statistics["ticks"] for one in episodes]
        came, went = (np.sort(one).searchsorted(frames, "right") for one in (entered, left))
        counts.append(came - went)
        humans = [Drive.recorded(*one.info["human"]).places for one in episodes]
        pairs = contests(list(zip(due, humans, strict=True))) if recording.has_humans else ()
        for a, b, place in pairs:
            same.append(_frame_at(episodes[a], place) < _frame_at(episodes[b], place) < np.inf)
    return same, counts


def _sum_up(rows: list[dict[str, Any]], noted: list[_Noted]) -> dict[str, Any]:
    driven, waited, humans = (
        sum(row[name] for row in rows) for name in ("ticks", "wait_ticks", "human_ticks")
    )
    same = [one for own, _ in noted for one in own]
    return {
        "trip_time_ratio": (driven + waited) / humans,
        "same_order_rate": float(np.mean(same)) if same else None,
        "vehicles_mean": float(np.concatenate([one for _, own in noted for one in own]).mean()),
    }


FLOW = Measure(("trip_time_ratio", "same_order_rate", "vehicles_mean"), _note, _sum_up)
