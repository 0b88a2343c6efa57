"""`hrl report`: compare runs over their seeds."""

from pathlib import Path

from experiments.config.schema import Config
from experiments.console import say
from experiments.report.comparison import tables
from experiments.report.comparison.finished import find_runs
from experiments.report.comparison.formats import write_table
from experiments.report.comparison.groups import group_runs
from experiments.report.comparison.page import write_summary_page
from experiments.report.comparison.summary import summarize, write_summary_csv
from hrl.errors import InputError


def main(config: Config, out: Path) -> None:
    """Group the runs of `runs=` by their settings, and write a page, tables and charts."""
    if not (given := config.runs):
        raise InputError("say which runs to compare, such as 'runs=runs/*'")
    finished, left_out = find_runs([*map(str, given if isinstance(given, list) else [given])])
    for folder, reason in left_out.items():
        say(f"Left out {folder}: {reason}")
    if not finished:
        raise InputError(f"runs={given} holds no finished run")
    groups = group_runs(finished, short=True)
    summaries = {name: summarize(runs) for name, runs in groups.items()}
    metrics = tables.chosen_metrics(summaries, config.table.metrics)
    (in_matrix, *_) = tables.chosen_metrics(
        summaries, [one] if (one := config.table.matrix) else metrics
    )
    made = {
        "summary": tables.methods_table(groups, summaries, metrics),
        "differences": tables.differences_table(groups, metrics, config.table.versus),
        "matrix": tables.matrix_table(finished, in_matrix),
    }
    shown = {name: table for name, table in made.items() if table is not None}
    for name, table in shown.items():
        write_table(table, out / name, out / "methods.csv" if name == "summary" else None)
    # This file names each group in full, with its whole paths.
    write_summary_csv(
        out / "summary.csv", {k: summarize(v) for k, v in group_runs(finished).items()}
    )
    write_summary_page(out, groups, summaries, shown, left_out)
    for name, runs in groups.items():
        say(f"{len(runs):>4}  {name}")
