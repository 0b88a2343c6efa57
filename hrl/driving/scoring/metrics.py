"""The driving metrics as pure functions: outcome rates, fault, and likeness to human driving."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.scoring.likeness import LIKENESS_METRICS, TICKS_IN_10_S, likeness
from hrl.protocols import Array

METRICS = (
    *("episodes", "arrival_rate", "collision_rate", "timeout_rate", "success_rate"),
    *("at_fault_collision_rate", "blocking_collision_rate", "distance_m"),
    *(*LIKENESS_METRICS, "rwse_10s_m", "rwse_10s_all_m", "speed_error_mps", "accel_jsd"),
    *("hard_brake_rate", "fallback_rate"),
)

_ACCEL_BIN_MPS2 = 0.5
_HARD_BRAKE_MPS2 = -3.0
STANDING_MPS = 0.1
_JUST_APPEARED_TICKS = 5


class Drive(NamedTuple):
    """How one vehicle drove in an episode.

    Attributes:
        x: `(ticks + 1,)` m.
        y: `(ticks + 1,)` m.
        speed: `(ticks + 1,)` m/s.
        heading: `(ticks + 1,)` radians, where it is needed.
        nearest_m: `(ticks + 1,)` from the nearest vehicle, where it is needed.
    """

    x: Array
    y: Array
    speed: Array
    heading: Array | None = None
    nearest_m: Array | None = None

    @classmethod
    def recorded(cls, recording: Recording, track: int) -> "Drive":
        """How the human of a track drove."""
        rows = recording.driven(track)
        return cls(recording.x[rows], recording.y[rows], recording.speed[rows])

    def detached(self) -> "Drive":
        """A copy, which keeps no recording in memory."""
        return Drive(self.x.copy(), self.y.copy(), self.speed.copy())

    @property
    def places(self) -> Array:
        """(ticks + 1, 2) m."""
        return np.column_stack([self.x, self.y])

    @property
    def accel(self) -> Array:
        """(ticks,) m/s². Rounded, so that braking at exactly a threshold is not beyond it."""
        return np.round(np.diff(self.speed) / TICK_S, 5)


def collision_cause(*, ego_speed: float, other_age_ticks: int, other_follows: bool) -> str:
    """Classify a collision by the ego's speed in m/s and by the vehicle that it overlaps.

    An ego that stands is excused as `standing` if a follower hit it, and is `blocking` otherwise.
    One that moves is `at_fault`, unless the other has only just appeared (`spawned_upon`) or
    follows it (`rear_ended`).
    """
    if ego_speed < STANDING_MPS:
        return "standing" if other_follows else "blocking"
    if other_age_ticks <= _JUST_APPEARED_TICKS:
        return "spawned_upon"
    return "rear_ended" if other_follows else "at_fault"


def compare_drives(ego: Drive, human: Drive) -> dict[str, float | None]:
    """Compare an ego with its human driver, for one episode's columns of `episodes.csv`.

    `error_10s_all_m` is the distance between the two after 10 s, with an ego that ended sooner
    left where it ended. It is None unless the human lasts that long, and `error_10s_m` is None
    unless both do.
    """
    error, last = None, min(len(ego.x) - 1, TICKS_IN_10_S)
    if len(human.x) > TICKS_IN_10_S:
        error = math.dist(ego.places[last], human.places[TICKS_IN_10_S])
    return {
        "error_10s_m": error if last == TICKS_IN_10_S else None,
        "mean_speed_mps": float(ego.speed.mean()),
        "human_mean_speed_mps": float(human.speed.mean()),
        "hard_brake": bool((ego.accel < _HARD_BRAKE_MPS2).any()),
        "error_10s_all_m": error,
    }


def accel_jsd(ours: Array, theirs: Array) -> float:
    """The `binned_jsd` of two samples of accelerations in m/s², in bins of 0.5 m/s².

    It flatters options that lie on the bins' centres, so compare drivers by `likeness`.
    """
    return binned_jsd(ours, theirs, width=_ACCEL_BIN_MPS2)


def binned_jsd(ours: Array, theirs: Array, *, width: float) -> float:
    """The Jensen-Shannon divergence (Lin, 1991) between two samples.

        JSD(p, q) = ½·Σᵢ pᵢ·ln(pᵢ / mᵢ) + ½·Σᵢ qᵢ·ln(qᵢ / mᵢ),  with m = (p + q) / 2

    p and q are their histograms in bins of `width`, one centred on 0. The result is in nats,
    from 0 to ln 2.
    """
    bins = np.floor(np.concatenate([ours, theirs]) / width + 0.5)
    values, index = np.unique(bins, return_inverse=True)
    p = np.bincount(index[: len(ours)], minlength=len(values)) / len(ours)
    q = np.bincount(index[len(ours) :], minlength=len(values)) / len(theirs)
    middle = (p + q) / 2
    return float(sum((d[d > 0] * np.log(d[d > 0] / middle[d > 0])).sum() for d in (p, q)) / 2)


def mean_of(episodes: Sequence[Mapping[str, Any]], column: str) -> float | None:
    """The mean of a column over the episodes that define it, or None if none does."""
    values = [one[column] for one in episodes if one[column] is not None]
    return float(np.mean(values)) if values else None


def add_columns(episodes: Sequence[dict[str, Any]], columns: Mapping[str, Array | None]) -> None:
    """Put each `(episodes,)` column into the rows. One that is None stays empty."""
    for name, values in columns.items():
        for number, row in enumerate(episodes):
            row[name] = None if values is None else float(values[number])


def summarize(
    episodes: Sequence[dict[str, object]], egos: Sequence[Drive], humans: Sequence[Drive]
) -> dict[str, float | None]:
    """The `METRICS` of an evaluation, as in `metrics.json`. One that no episode defines is None.

    The root weighted square error (RWSE; as in Kuefler, Morton, Wheeler and Kochenderfer, 2017)
    has one rollout for each of the n humans here, so it is √(Σᵢ eᵢ² / n), where eᵢ is the
    distance in m between ego and human after 10 s.

    Args:
        episodes: the rows of `episodes.csv`. They get the columns of `likeness` here.
        egos: how the policy drove in each episode.
        humans: how the human did.
    """

    def column(name: str) -> Array:
        return np.array([episode[name] for episode in episodes])

    def rwse(name: str) -> float | None:
        errors = np.array([error for error in column(name) if error is not None])
        return float(np.sqrt(np.mean(errors**2))) if len(errors) else None

    add_columns(episodes, likeness([one.speed for one in egos], [one.speed for one in humans]))
    ours, theirs = (np.concatenate([drive.accel for drive in side]) for side in (egos, humans))
    speed_errors = np.abs(column("mean_speed_mps") - column("human_mean_speed_mps"))
    return {
        "episodes": len(episodes),
        "arrival_rate": float(np.mean(column("outcome") == "arrived")),
        "collision_rate": float(np.mean(column("outcome") == "collision")),
        "timeout_rate": float(np.mean(column("outcome") == "timeout")),
        "success_rate": float(np.mean(~column("any_overlap"))),
        "at_fault_collision_rate": float(np.mean(column("cause") == "at_fault")),
        "blocking_collision_rate": float(np.mean(column("cause") == "blocking")),
        "distance_m": float(column("distance_m").mean()),
        **{name: mean_of(episodes, name) for name in LIKENESS_METRICS},
        "rwse_10s_m": rwse("error_10s_m"),
        "rwse_10s_all_m": rwse("error_10s_all_m"),
        "speed_error_mps": float(speed_errors.mean()),
        "accel_jsd": accel_jsd(ours, theirs) if len(theirs) else None,
        "hard_brake_rate": float(column("hard_brake").mean()),
        "fallback_rate": float(column("fallbacks").sum() / column("decisions").sum()),
    }
