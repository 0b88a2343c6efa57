"""The page of `hrl report`, and its charts, which are also written as PDF files."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from experiments.report.charts import NEUTRAL, POLICY, chart
from experiments.report.comparison.finished import Finished
from experiments.report.comparison.formats import PaperTable, page_table
from experiments.report.comparison.summary import Summaries, Summary
from experiments.report.metrics import style_of
from experiments.report.page import Picture, Section, Table, with_interval, write_page
from experiments.runs.intervals import Estimate

_TEXTS = {
    "summary": (
        "Methods",
        "Means over the seeds of each method. A 95% interval is for the mean that many seeds "
        "would give on the same test, so one run has none. The best of those that share a test is "
        "bold.",
    ),
    "differences": (
        "Paired differences",
        "A 95% interval allows for other seeds and, if the metric is a mean over episodes, for "
        "other episodes. It needs two seeds of each learned method. A difference is bold if its "
        "interval excludes 0.",
    ),
    "matrix": ("Trained on by tested on", "Means over seeds, with 95% intervals."),
}


def write_summary_page(
    folder: Path,
    groups: Mapping[str, Sequence[Finished]],
    summaries: Summaries,
    tables: Mapping[str, PaperTable],
    left_out: Mapping[Path, str],
) -> None:
    """Write `report.html` and `charts/`. `left_out` says why other folders were skipped."""
    metrics = list(dict.fromkeys(name for one in summaries.values() for name in one))

    def table(estimate: Callable[[Summary], Estimate]) -> list[Table]:
        rows: list[Sequence[Any]] = [("runs", *map(len, groups.values()))]
        for metric in metrics:
            found = (summaries[group].get(metric) for group in groups)
            rows.append((metric, *(one and with_interval(*estimate(one)) for one in found)))
        return [Table(("", *groups), rows)]

    trimmed = "The lowest and the highest quarter of the runs are dropped, from four runs on."
    pictures = _pictures(summaries, metrics, folder / "charts")
    members = [(group, str(run.folder)) for group, runs in groups.items() for run in runs]
    sections = [
        *(Section(*_TEXTS[name], tables=[page_table(one)]) for name, one in tables.items()),
        Section("Every metric", tables=table(lambda one: one.mean), pictures=pictures),
        Section("Interquartile means", trimmed, tables=table(lambda one: one.iqm)),
        Section("Runs", tables=[Table(("group", "folder"), members, 2)]),
    ]
    if left_out:
        reasons = Table(("folder", "why"), [(str(k), v) for k, v in left_out.items()], 2)
        sections.insert(0, Section("Left out", tables=[reasons]))
    subtitle = f"{len(members)} runs, grouped by the settings that differ, apart from the seed."
    write_page(folder / "report.html", "Runs compared", subtitle, sections)


def _pictures(summaries: Summaries, metrics: Sequence[str], folder: Path) -> list[Picture]:
    """A chart for each metric that is not the same in all runs."""
    pictures: list[Picture] = []
    labels = [name if len(name) <= 26 else f"{name[:8]}…{name[-17:]}" for name in summaries]
    if len(set(labels)) < len(labels):
        labels = [f"{number}. {label}" for number, label in enumerate(labels, start=1)]
    for metric in metrics:
        found = {row: one[metric] for row, one in enumerate(summaries.values()) if metric in one}
        if metric == "episodes" or not np.ptp(np.concatenate([s.values for s in found.values()])):
            continue
        title, name = style_of(metric).title, re.sub(r"[^\w-]", "_", metric)
        with chart(
            pictures,
            f"{title[:1].upper()}{title[1:].split(',')[0]} by method",
            xlabel=title,
            ylabel="method",
            caption="Each run, and the mean with its interval.",
            height=1.3 + 0.3 * len(summaries),
            pdf=folder / f"{name}.pdf",
        ) as axes:
            for row, (values, (mean, interval), _) in found.items():
                axes.plot(interval or [mean] * 2, [row] * 2, color=POLICY, lw=7, alpha=0.25)
                axes.plot(values, [row] * len(values), ".", color=NEUTRAL)
                axes.plot(mean, row, "|", color=POLICY, ms=13, mew=2)
            axes.set_yticks(range(len(labels)), labels)
            axes.set_ylim(len(labels) - 0.5, -0.5)
    return pictures
