"""The output of `hrl report`: statistics over groups of runs, as HTML, CSV and LaTeX."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import trim_mean

from experiments.console import figure
from experiments.report.charts import NEUTRAL, POLICY, chart
from experiments.report.page import Picture, Section, Table, with_interval, write_page
from experiments.runs.comparison import Finished
from experiments.runs.files import write_csv
from experiments.runs.safe_writing import write_whole
from hrl.protocols import Array
from hrl.runtime.bootstrap import central_interval

_RESAMPLES = 1000
_LATEX_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*-"}  # or they would join a preceding \\, or each other
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


class Estimate(NamedTuple):
    """A statistic with its 95% bootstrap interval, which is `None` for a single run."""

    value: float
    interval: tuple[float, float] | None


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


def write_summary_latex(file: Path, summaries: Summaries) -> None:
    """Write a LaTeX table with a block of rows for each group, so that it fits a page's width."""

    def cell(estimate: Estimate) -> str:
        bounds = f"\\;[{', '.join(map(figure, estimate.interval))}]" if estimate.interval else ""
        return f"${figure(estimate.value)}{bounds}$"

    lines = [r"\begin{tabular}{lrrr}", r"\hline", r"metric & runs & mean & interquartile mean \\"]
    for group, metrics in summaries.items():
        heading = rf"\raggedright\textbf{{{group.translate(_LATEX_ESCAPES)}}}"
        lines += [r"\hline", rf"\multicolumn{{4}}{{p{{0.9\linewidth}}}}{{{heading}}} \\"]
        for metric, (values, mean, iqm) in metrics.items():
            name = metric.translate(_LATEX_ESCAPES)
            lines.append(rf"{name} & {len(values)} & {cell(mean)} & {cell(iqm)} \\")
    text = "\n".join([*lines, r"\hline", r"\end{tabular}", ""])
    write_whole(file, text.encode(errors="replace"))


def write_summary_page(
    file: Path,
    groups: Mapping[str, Sequence[Finished]],
    summaries: Summaries,
    left_out: Mapping[Path, str],
) -> None:
    """Write the page that compares the groups. `left_out` says why other folders were skipped."""
    metrics = list(dict.fromkeys(name for one in summaries.values() for name in one))
    numbered = {f"{number}. {group}": group for number, group in enumerate(groups, start=1)}

    def table(estimate: Callable[[Summary], Estimate]) -> list[Table]:
        rows: list[Sequence[Any]] = [("runs", *map(len, groups.values()))]
        for metric in metrics:
            found = (summaries[group].get(metric) for group in groups)
            rows.append((metric, *(one and with_interval(*estimate(one)) for one in found)))
        return [Table(("", *numbered), rows)]

    text = (
        "A group of several runs has a 95% interval below each figure, from resampling its runs. "
        "With fewer than about five runs the interval is too narrow."
    )
    trimmed = "The lowest and the highest quarter of the runs are dropped, from four runs on."
    pictures = _pictures({title: summaries[group] for title, group in numbered.items()}, metrics)
    members = [
        (title, str(run.folder)) for title, group in numbered.items() for run in groups[group]
    ]
    sections = [
        Section("Means", text, tables=table(lambda one: one.mean), pictures=pictures),
        Section("Interquartile means", trimmed, tables=table(lambda one: one.iqm)),
        Section("Runs", tables=[Table(("group", "folder"), members, 2)]),
    ]
    if left_out:
        reasons = Table(("folder", "why"), [(str(k), v) for k, v in left_out.items()], 2)
        sections.insert(0, Section("Left out", tables=[reasons]))
    subtitle = f"{len(members)} runs, grouped by the settings that differ, apart from the seed."
    write_page(file, "Runs compared", subtitle, sections)


def _estimate(statistic: Callable[..., Any], values: Array) -> Estimate:
    """The statistic with its percentile bootstrap interval, from resampling runs."""
    if len(values) == 1:
        return Estimate(float(values[0]), None)
    drawn = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    return Estimate(float(statistic(values)), central_interval(statistic(drawn, axis=1)))


def _pictures(summaries: Summaries, metrics: Sequence[str]) -> list[Picture]:
    """A chart for each metric that is not the same in all runs."""
    pictures: list[Picture] = []
    labels = [title if len(title) <= 26 else f"{title[:3]}…{title[-22:]}" for title in summaries]
    for metric in metrics:
        found = {row: one[metric] for row, one in enumerate(summaries.values()) if metric in one}
        if metric == "episodes" or not np.ptp(np.concatenate([s.values for s in found.values()])):
            continue
        caption = f"{metric}: each run, and the mean with its interval."
        with chart(pictures, caption, height=0.8 + 0.3 * len(summaries)) as axes:
            for row, (values, (mean, interval), _) in found.items():
                axes.plot(interval or [mean] * 2, [row] * 2, color=POLICY, lw=7, alpha=0.25)
                axes.plot(values, [row] * len(values), ".", color=NEUTRAL)
                axes.plot(mean, row, "|", color=POLICY, ms=13, mew=2)
            axes.set_yticks(range(len(labels)), labels)
            axes.set_ylim(len(labels) - 0.5, -0.5)
    return pictures
