"""`hrl report`: compare runs over their seeds."""

from pathlib import Path

from experiments.config.schema import Config
from experiments.console import say
from experiments.report import summary
from experiments.runs.comparison import find_runs, group_runs, shared_seeds
from hrl.errors import InputError


def main(config: Config, out: Path) -> None:
    """Group the runs of `runs=` by their settings, and write a page, a CSV and a LaTeX table."""
    if not (given := config.runs):
        raise InputError("say which runs to compare, such as 'runs=runs/*'")
    finished, left_out = find_runs([*map(str, given if isinstance(given, list) else [given])])
    for folder, reason in left_out.items():
        say(f"Left out {folder}: {reason}")
    if not finished:
        raise InputError(f"runs={given} holds no finished run")
    groups = group_runs(finished)
    summaries = {name: summary.summarize(runs) for name, runs in groups.items()}
    summary.write_summary_page(out / "report.html", groups, summaries, left_out)
    summary.write_summary_csv(out / "summary.csv", summaries)
    summary.write_summary_latex(out / "summary.tex", summaries)
    for name, runs in groups.items():
        say(f"{len(runs):>4}  {name}")
        for first, second in shared_seeds(runs):
            say(f"Warning: {first} and {second} have the same seed, yet count as two.")
