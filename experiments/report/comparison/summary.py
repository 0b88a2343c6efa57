"""Each metric's mean and interquartile mean over a group of runs, and `summary.csv`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import trim_mean

from experiments.runs.comparison import Finished
from experiments.runs.files import write_csv
from experiments.runs.intervals import Estimate
from hrl.protocols import Array
from hrl.runtime.bootstrap import central_interval

_RESAMPLES = 1000


class Summary(NamedTuple):
    """One metric over those runs of a group that define it.

    Attributes:
        values: `(runs,)` each run's value.
        mean: their mean.
        iqm: their interquartile mean.
    """

    values: Array
    mean: Estimate
    iqm: Estimate


Summaries = Mapping[str, Mapping[str, Summary]]  # by group, then by metric


def interquartile_mean(values: Array, axis: int = 0) -> Array:
    """The mean of the middle half of the runs (Agarwal et al. 2021).

    The lowest and the highest quarter are dropped, each rounded down to whole runs.
    """
    return trim_mean(values, 0.25, axis)


def summarize(runs: Sequence[Finished]) -> dict[str, Summary]:
    """The summary of each metric that at least one of the runs defines."""
    summaries = {}
    for metric in dict.fromkeys(name for run in runs for name in run.metrics):
        values = np.array([v for run in runs if (v := run.metrics.get(metric)) is not None], float)
        if len(values):
            mean, iqm = _estimate(np.mean, values), _estimate(interquartile_mean, values)
            summaries[metric] = Summary(values, mean, iqm)
    return summaries


def write_summary_csv(file: Path, summaries: Summaries) -> None:
    """Write a row for each group and metric."""
    rows = []
    for group, metrics in summaries.items():
        for metric, summary in metrics.items():
            row = {"group": group, "metric": metric, "runs": len(summary.values)}
            for name, (value, interval) in (("mean", summary.mean), ("iqm", summary.iqm)):
                low, high = interval or (None, None)
                row |= {name: value, f"{name}_low": low, f"{name}_high": high}
            rows.append(row)
    write_csv(file, rows)


def _estimate(statistic: Callable[..., Any], values: Array) -> Estimate:
    """The statistic with its percentile bootstrap interval, from resampling runs."""
    if len(values) == 1:
        return Estimate(float(values[0]), None)
    drawn = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    return Estimate(float(statistic(values)), central_interval(statistic(drawn, axis=1)))
