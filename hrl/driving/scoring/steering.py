"""`evaluate_steering` and `record_steering`, with the metrics that steering adds."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hrl.driving.envs.journeys import check_drivable, road_under, steered_egos
from hrl.driving.envs.steering import SteeringBatch
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.recordings.recording import egos_of
from hrl.driving.roads.lane_graph import LaneGraph, Projection
from hrl.driving.scoring.evaluation import ScoredBatch, TracedBatch, record_egos, score_egos
from hrl.driving.scoring.likeness import average_displacement, pooled_distance
from hrl.driving.scoring.metrics import METRICS, Drive, add_columns, binned_jsd, mean_of
from hrl.protocols import Array, Planner, Policy
from hrl.rollouts import Evaluation
from hrl.transitions import Trajectory

BIN_WIDTHS = {"lateral_accel": 0.5, "lane_offset": 0.25, "nearest_distance": 1.0}  # m/s², m and m
STEERING_METRICS = (
    *(*METRICS, "offroad_rate", "egos_left_out", "ade_5s_m", "lateral_accel_w1_mps2"),
    *(f"{name}_jsd" for name in BIN_WIDTHS),
    *("lane_changes", "human_lane_changes"),
)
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


def evaluate_steering(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    trajectories: Path | None = None,
    redecide_forced: bool = False,
    samples: int | None = None,
    seed: int = 0,
    **env_settings: Any,
) -> Evaluation:
    """Score a steering policy in closed loop. Every vehicle that is not left out is the ego once.

    Args:
        recordings: the traffic with its maps, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        trajectories: a Parquet file to write, with every vehicle's state at every tick.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        samples: how many more episodes to sample for each ego, for `energy_score_10s_m` and
            `min_ade_5s_m`. A network draws its choices in those.
        seed: seeds those draws.
        **env_settings: those of `SteeringBatch`.

    Returns:
        The metrics of `evaluate_driving` and those of steering, and a row and an `Episode` for each
        ego. An episode's `info` holds the ego's `drive` and its `manner`.
    """
    check_drivable(recordings := as_recordings(recordings))
    batches = _ScoredSteering, _TracedSteering
    given: dict[str, Any] = {"trajectories": trajectories, "redecide_forced": redecide_forced}
    given |= {"samples": samples, "seed": seed}
    test, drives = score_egos(batches, recordings, policy, planner, **given, **env_settings)
    ours, theirs = [], []
    for row, episode, drive, ego in zip(
        test.rows, test.episodes, drives, steered_egos(recordings), strict=True
    ):
        ours.append(Manner.of(drive, road_under(ego[0]).graph))
        theirs.append(human_manner(*ego))
        episode.info.update(drive=drive, manner=ours[-1])
        row["ade_5s_m"] = average_displacement(drive.places, Drive.recorded(*ego).places)
        row |= {
            "lane_changes": ours[-1].lane_changes,
            "human_lane_changes": theirs[-1].lane_changes,
        }
    metrics = test.metrics
    metrics["offroad_rate"] = float(np.mean([row["outcome"] == "offroad" for row in test.rows]))
    metrics["egos_left_out"] = len(egos_of(recordings)) - len(drives)
    lateral = ([one.lateral_accel for one in side] for side in (ours, theirs))
    add_columns(test.rows, {"lateral_accel_w1_mps2": pooled_distance(*lateral)})
    for name in ("ade_5s_m", "lateral_accel_w1_mps2", "lane_changes", "human_lane_changes"):
        metrics[name] = mean_of(test.rows, name)
    for name, width in BIN_WIDTHS.items():
        pooled = (np.concatenate([getattr(one, name) for one in side]) for side in (ours, theirs))
        metrics[f"{name}_jsd"] = binned_jsd(*pooled, width=width)
    return test


def record_steering(
    recordings: Recordings,
    policy: Policy | Literal["expert"] = "expert",
    planner: Planner | None = None,
    **settings: Any,
) -> list[Trajectory]:
    """Record a trajectory for each vehicle that is not left out, as `record_driving` does.

    Args:
        recordings: the traffic with its maps, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        **settings: `redecide_forced`, and those of `SteeringBatch`.

    Returns:
        The trajectories, in the order of the recordings and their tracks.
    """
    return record_egos(SteeringBatch, recordings, policy, planner, **settings)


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


@lru_cache(maxsize=8192)  # a training validates on the same humans again and again
def human_manner(recording: Recording, track: int) -> Manner:
    """How the human of a track steered."""
    rows = recording.rows(track)
    more = {"heading": recording.heading[rows], "nearest_m": _nearest_m(recording)[rows]}
    return Manner.of(Drive.recorded(recording, track)._replace(**more), road_under(recording).graph)


@lru_cache(maxsize=1)
def _nearest_m(recording: Recording) -> Array:
    """`(rows,)` each vehicle's distance from the nearest other one in its frame."""
    track = np.repeat(np.arange(len(recording)), np.diff(recording.offsets))
    frame = np.arange(len(track)) + (recording.first_frame - recording.offsets[:-1])[track]
    points = np.column_stack([recording.x, recording.y, (frame - frame.min()) * FAR_NEIGHBOUR_M])
    return KDTree(points[np.isin(track, recording.vehicles)]).query(points, k=[2])[0][:, 0]


class _ScoredSteering(ScoredBatch, SteeringBatch):
    """A `SteeringBatch` whose last infos have what the metrics need."""


class _TracedSteering(TracedBatch, SteeringBatch):
    """One that also keeps every vehicle's state at every tick."""
