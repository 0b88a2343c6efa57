"""Bootstrap intervals over a test's episodes: of one run's metric, and of a paired difference."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.bootstrap import central_interval

_RESAMPLES, _AT_ONCE = 2000, 100
_VEHICLE = ["location", "recording", "track_id"]


class Test(NamedTuple):
    """A run's test: the rows of `episodes.csv`, and the content of `metrics.json`."""

    episodes: pd.DataFrame
    metrics: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path, metrics: Mapping[str, Any]) -> "Test":
        return cls(pd.read_csv(folder / "episodes.csv"), metrics)


class Estimate(NamedTuple):
    """A figure with its 95% bootstrap interval, which is `None` where there is just one sample."""

    value: float
    interval: tuple[float, float] | None


def _normalized(rows: Any, metrics: Mapping[str, Any]) -> Any:
    low, high = metrics["random_return_mean"], metrics["expert_return_mean"]
    return (rows["return"] - low) / (high - low)


# The metrics that are a mean over episodes, with the value that each episode adds. An RWSE is the
# root of such a mean.
_OF_EPISODES: dict[str, Callable[[Any, Mapping[str, Any]], Any]] = {
    "arrival_rate": lambda rows, _: rows["outcome"] == "arrived",
    "collision_rate": lambda rows, _: rows["outcome"] == "collision",
    "timeout_rate": lambda rows, _: rows["outcome"] == "timeout",
    "success_rate": lambda rows, _: rows["success"] if "return" in rows else ~rows["any_overlap"],
    "at_fault_collision_rate": lambda rows, _: rows["cause"] == "at_fault",
    "blocking_collision_rate": lambda rows, _: rows["cause"] == "blocking",
    "offroad_rate": lambda rows, _: rows["outcome"] == "offroad",
    "ade_5s_m": lambda rows, _: rows["ade_5s_m"],
    "lane_changes": lambda rows, _: rows["lane_changes"],
    "distance_m": lambda rows, _: rows["distance_m"],
    "rwse_10s_m": lambda rows, _: rows["error_10s_m"].astype(float) ** 2,
    "rwse_10s_all_m": lambda rows, _: rows["error_10s_all_m"].astype(float) ** 2,
    "speed_error_mps": lambda rows, _: abs(rows["mean_speed_mps"] - rows["human_mean_speed_mps"]),
    "hard_brake_rate": lambda rows, _: rows["hard_brake"],
    "return_mean": lambda rows, _: rows["return"],
    "normalized_score": _normalized,
}


def estimate(metric: str, test: Test) -> Estimate | None:
    """A metric of one test, with an interval from resampling its episodes.

    Returns None if the metric is no mean over episodes, or if no episode defines it.
    """
    return _bootstrap(metric, [test], 1)


def paired_difference(metric: str, ours: Sequence[Test], theirs: Sequence[Test]) -> Estimate | None:
    """The mean of a metric over our runs, less that over theirs. None as for `estimate`.

    Each resample draws one set of episodes for both sides, and each side's runs by themselves.

    Args:
        metric: a key of `metrics.json`.
        ours: one method's tests, one for each seed.
        theirs: those of the other.
    """
    tests = [*ours, *theirs]
    has_vehicles = all(set(_VEHICLE) <= set(one.episodes) for one in tests)
    key = _VEHICLE if has_vehicles else ["episode"]
    if not all(set(key) <= set(one.episodes) for one in tests):
        return None
    tests = [one._replace(episodes=one.episodes.set_index(key)) for one in tests]
    if any(set(one.episodes.index) != set(tests[0].episodes.index) for one in tests):
        raise InputError("a paired difference expected runs that were tested on the same vehicles")
    return _bootstrap(metric, tests, len(ours))


def _bootstrap(metric: str, tests: Sequence[Test], ours: int) -> Estimate | None:
    """The mean over the first `ours` tests, less that over any others."""
    try:
        columns = [_OF_EPISODES[metric](*test).astype(float) for test in tests]
    except (KeyError, TypeError):  # no such mean, or the run has not stored what it needs
        return None
    values = pd.concat(columns, axis=1).dropna(how="all").to_numpy(float)
    if np.isnan(values).all(axis=0).any():
        return None
    filled, known = np.nan_to_num(values), (~np.isnan(values)).astype(float)
    sides, rng = np.split(np.arange(len(tests)), [ours]), np.random.default_rng(0)

    def figures(episodes: Array, *runs: Array) -> Array:
        """A figure for each row of drawn episodes, and of each side's drawn runs."""
        counts = np.array([np.bincount(row, minlength=len(values)) for row in episodes])
        with np.errstate(invalid="ignore"):  # a resample may have no episode that defines it
            of_runs = ((counts @ filled) / (counts @ known)) ** (0.5 if "rwse" in metric else 1)
        means = [np.take_along_axis(of_runs, side, 1).mean(axis=1) for side in runs if side.size]
        return means[0] - sum(means[1:])

    parts = np.arange(len(values)), *sides
    resampled = [
        figures(*(rng.choice(part, (_AT_ONCE, len(part))) for part in parts))
        for _ in range(_RESAMPLES // _AT_ONCE)
    ]
    value = figures(*(part[None] for part in parts))[0]
    return Estimate(float(value), central_interval(np.concatenate(resampled)))
