"""95% intervals from a test's episodes: of one run's metric, and of a paired difference."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.runs.files import read_run
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.intervals import Interval, Spread, half_width, mean_interval, rate_interval

_VEHICLE = ["location", "recording", "track_id"]


class Test(NamedTuple):
    """A run's test.

    Attributes:
        episodes: the rows of `episodes.csv`.
        metrics: the content of `metrics.json`.
        is_learned: whether a training with another seed would have given another policy. A rule
            is the same every time.
    """

    episodes: pd.DataFrame
    metrics: Mapping[str, Any]
    is_learned: bool = False

    @classmethod
    def read(cls, folder: Path, metrics: Mapping[str, Any]) -> "Test":
        """Read a run's folder. `metrics` are added to those that it holds."""
        file = folder / "metrics.json"
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        is_learned = (folder / "run.json").exists() and read_run(folder).has_learned
        return cls(pd.read_csv(folder / "episodes.csv"), {**stored, **metrics}, is_learned)


class Estimate(NamedTuple):
    """A figure with its 95% interval, which is `None` where the samples cannot show its spread."""

    value: float
    interval: Interval | None


def _normalized(rows: Any, metrics: Mapping[str, Any]) -> Any:
    low, high = metrics["random_return_mean"], metrics["expert_return_mean"]
    return (rows["return"] - low) / (high - low)


def _column(name: str, rows: Any, metrics: Mapping[str, Any]) -> Any:
    return rows[name]


# The metrics that are the mean of the column of the same name.
_COLUMNS = (
    *("told_apart", "accel_w1_mps2", "jerk_w1_mps3", "lateral_accel_w1_mps2"),
    *("energy_score_10s_m", "ade_5s_m", "min_ade_5s_m", "lane_changes", "distance_m"),
)
_OfEpisodes = dict[str, Callable[[Any, Mapping[str, Any]], Any]]

# The metrics that are a share of the episodes, with whether each episode counts.
_EVENTS: _OfEpisodes = {
    "arrival_rate": lambda rows, _: rows["outcome"] == "arrived",
    "collision_rate": lambda rows, _: rows["outcome"] == "collision",
    "timeout_rate": lambda rows, _: rows["outcome"] == "timeout",
    "success_rate": lambda rows, _: rows["success"] if "return" in rows else ~rows["any_overlap"],
    "at_fault_collision_rate": lambda rows, _: rows["cause"] == "at_fault",
    "blocking_collision_rate": lambda rows, _: rows["cause"] == "blocking",
    "offroad_rate": lambda rows, _: rows["outcome"] == "offroad",
    "hard_brake_rate": lambda rows, _: rows["hard_brake"],
}
# All that are a mean over episodes, with the value that each adds. An RWSE is such a mean's root.
_OF_EPISODES: _OfEpisodes = _EVENTS | {
    **{name: partial(_column, name) for name in _COLUMNS},
    "rwse_10s_m": lambda rows, _: rows["error_10s_m"].astype(float) ** 2,
    "rwse_10s_all_m": lambda rows, _: rows["error_10s_all_m"].astype(float) ** 2,
    "speed_error_mps": lambda rows, _: abs(rows["mean_speed_mps"] - rows["human_mean_speed_mps"]),
    "return_mean": lambda rows, _: rows["return"],
    "normalized_score": _normalized,
}
EPISODE_RATES = frozenset({*_EVENTS, "unexplained_collision_rate", "waited_rate"})


def estimate(metric: str, test: Test) -> Estimate | None:
    """A metric of one test, with an interval for this policy on other episodes like these.

    Returns None if the metric is no mean over episodes, or if no episode defines it.
    """
    if (table := _by_episode(metric, [test])) is None:
        return None
    values, power = table[:, 0], 0.5 if "rwse" in metric else 1
    mean = float(values.mean())
    if metric in _EVENTS:
        return Estimate(mean, rate_interval(mean, len(values)))
    if not np.ptp(values):
        return Estimate(mean**power, None)
    low, high = mean_interval(values)
    low = max(low, 0.0) if metric.endswith(("_m", "_mps", "_mps2", "_mps3", "_changes")) else low
    high = min(high, 1.0) if metric == "told_apart" else high
    return Estimate(mean**power, (low**power, high**power))


def paired_difference(metric: str, ours: Sequence[Test], theirs: Sequence[Test]) -> Estimate | None:
    """The mean of a metric over our runs, less that over theirs.

    For a mean over episodes the interval allows for other episodes, which both sides would share,
    and for other seeds on each side. For any other metric it allows for other seeds alone. There
    is none if a learned method has one run, since that says nothing of its other seeds.

    Args:
        metric: a key of `metrics.json`.
        ours: one method's tests, one for each seed.
        theirs: those of the other.

    Returns:
        None if a run does not define the metric.

    Raises:
        InputError: if the runs were not all tested on the same vehicles or episodes.
    """
    tests = [*ours, *theirs]
    if key := _episode_key(tests):
        first, *others = (set(one.episodes.set_index(key).index) for one in tests)
        if any(one != first for one in others):
            raise InputError(
                "a paired difference expected runs that were tested on the same vehicles"
            )
    if key and (table := _by_episode(metric, tests)) is not None:
        found = difference_of_episodes(metric, table, len(ours))
    elif np.isnan(figures := np.array([one.metrics.get(metric) for one in tests], float)).any():
        return None
    else:
        value, seeds = _difference_of_runs(figures, len(ours))
        reach = half_width(*seeds)
        found = Estimate(value, (value - reach, value + reach) if reach else None)
    has_one_seed = any(len(side) == 1 and side[0].is_learned for side in (ours, theirs))
    return found._replace(interval=None) if has_one_seed else found


def difference_of_episodes(metric: str, table: Array, ours: int) -> Estimate:
    """A difference of means over episodes, with episodes and seeds as crossed random effects.

    What is peculiar to one seed in one episode shows in the spread of the seeds and again in that
    of the episodes. It is taken out of the latter, so that it counts once. Few events understate
    their own spread, so a rate gets one more episode won by each side (Bonett and Price 2012).

    Args:
        metric: its key.
        table: `(episodes, runs)` what each episode adds to it, and NaN where it is not defined.
        ours: how many of the first runs are ours. A side with one run counts as fixed.
    """
    figures, pulls = _linearized(table, is_root="rwse" in metric)
    value, seeds = _difference_of_runs(figures, ours)
    if len(table) == 1:
        return Estimate(value, None)
    sides, is_rate = np.split(pulls, [ours], axis=1), metric in _EVENTS
    leads = np.append(value + sides[0].mean(axis=1) - sides[1].mean(axis=1), [-1.0, 1.0] * is_rate)
    peculiar = sum(
        side.var(axis=1, ddof=1).sum() / (side.size * (len(side) - 1))
        for side in sides
        if side.shape[1] > 1
    )
    variance, freedom = Spread.of_mean(leads)
    reach = half_width(Spread(max(variance - peculiar, 0.0), freedom), *seeds)
    low, high = mean_interval(leads)  # however alike the seeds came out, it is no narrower
    centre = float(leads.mean())
    low, high = min(low, centre - reach, value), max(high, centre + reach, value)
    return Estimate(value, (max(low, -1.0), min(high, 1.0)) if is_rate else (low, high))


def _difference_of_runs(figures: Array, ours: int) -> tuple[float, list[Spread]]:
    """The mean of the first `ours` less that of the rest, and each side's spread, if any."""
    sides = np.split(figures, [ours])
    spreads = [Spread.of_mean(side) for side in sides if len(side) > 1]
    return float(sides[0].mean() - sides[1].mean()), spreads


def _linearized(table: Array, is_root: bool) -> tuple[Array, Array]:
    """Each run's figure `(runs,)`, and each episode's pull on it, `(episodes, runs)`.

    The pulls are the influence function: a figure varies as the mean of its pulls does.
    """
    means = np.nanmean(table, axis=0)
    pulls = np.nan_to_num(table - means) / np.mean(~np.isnan(table), axis=0)
    if not is_root:
        return means, pulls
    return np.sqrt(means), pulls / (2 * np.sqrt(np.where(means > 0, means, 1.0)))


def _episode_key(tests: Sequence[Test]) -> list[str]:
    """The columns that say which episode a row is, or none if some test lacks them."""
    keys = (key for key in (_VEHICLE, ["episode"]) if all({*key} <= {*t.episodes} for t in tests))
    return next(keys, [])


def _by_episode(metric: str, tests: Sequence[Test]) -> Array | None:
    """`(episodes, runs)` what each episode adds to a metric, and NaN where it is not defined.

    Several samples of one vehicle are not independent, so their mean is one episode.
    """
    key, columns = _episode_key(tests), []
    for rows, metrics, _ in tests:
        try:
            column = _OF_EPISODES[metric](rows, metrics).astype(float)
        except (KeyError, TypeError):  # no such mean, or the run has not stored what it needs
            return None
        by = [rows[name] for name in key]
        columns.append(column.groupby(by, dropna=False).mean() if key else column)
    table = pd.concat(columns, axis=1).dropna(how="all").to_numpy(float)
    return None if np.isnan(table).all(axis=0).any() else table
