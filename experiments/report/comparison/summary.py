"""Each metric's mean and interquartile mean over a group of runs, and `summary.csv`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

from experiments.report.comparison.finished import Finished
from experiments.report.metrics import style_of
from experiments.runs.files import write_csv
from experiments.runs.intervals import EPISODE_RATES, Estimate
from hrl.protocols import Array
from hrl.runtime.intervals import Spread, half_width, rate_interval


class Summary(NamedTuple):
    """One metric over those runs of a group that define it.

    Attributes:
        values: `(runs,)` each run's value.
        mean: their mean.
        iqm: their interquartile mean (Agarwal et al. 2021). The lowest and the highest quarter are
            dropped, each rounded down to whole runs.
    """

    values: Array
    mean: Estimate
    iqm: Estimate


Summaries = Mapping[str, Mapping[str, Summary]]  # by group, then by metric


def summarize(runs: Sequence[Finished]) -> dict[str, Summary]:
    """The summary of each metric that at least one of the runs defines."""
    summaries, episodes = {}, min((run.metrics.get("episodes") or 0 for run in runs), default=0)
    for metric in dict.fromkeys(name for run in runs for name in run.metrics):
        values = np.array([v for run in runs if (v := run.metrics.get(metric)) is not None], float)
        if len(values):
            mean, iqm = (_estimate(metric, values, episodes, share) for share in (0.0, 0.25))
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


def _estimate(metric: str, values: Array, episodes: float | None, trimmed: float = 0.0) -> Estimate:
    """The mean of the runs' values, less the share `trimmed` at each end, with its t interval.

    Seeds with few events often have equally many by chance. So a rate's interval is no narrower
    than that of all their events together, if each run has so many `episodes`.
    """
    value, dropped = float(trim_mean(values, trimmed)), int(trimmed * len(values))
    if len(values) == 1:
        return Estimate(value, None)
    reach = half_width(_spread(values, dropped)) if np.ptp(values) else 0.0
    low, high = value - reach, value + reach
    if metric in EPISODE_RATES and values.min() >= 0 and values.max() <= 1:
        if episodes:
            least, most = rate_interval(value, episodes * (len(values) - 2 * dropped))
            low, high = min(low, least), max(high, most)
        low, high = max(low, 0.0), min(high, 1.0)
    elif style_of(metric).better < 0 <= values.min():  # an error or a distance
        low = max(low, 0.0)
    return Estimate(value, (low, high) if low < high else None)


def _spread(values: Array, dropped: int) -> Spread:
    """That of a mean without the lowest and the highest `dropped` values (Yuen 1974).

    Yuen's interval covers about 94% with 4 to 20 runs. The factor 1 + 1 / kept makes up for that.
    """
    if not dropped:
        return Spread.of_mean(values)
    ranked, kept = np.sort(values), len(values) - 2 * dropped
    winsorized = ranked.clip(ranked[dropped], ranked[-1 - dropped])
    variance = len(values) * float(winsorized.var()) / (kept * (kept - 1))
    return Spread(variance * (1 + 1 / kept), kept - 1)
