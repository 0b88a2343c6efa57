"""`hrl report`: compare runs over their seeds."""

from pathlib import Path
from typing import Any

from experiments import console
from experiments.comparison import find_runs, group_runs
from experiments.report import summary
from hrl.errors import InputError


def main(config: dict[str, Any]) -> None:
    if not (given := config["runs"]):
        raise InputError("say which runs to compare, such as 'runs=runs/*'")
    finished, left_out = find_runs(
        [str(one) for one in (given if isinstance(given, list) else [given])]
    )
    for folder, reason in left_out.items():
        console.say(f"Left out {folder}: {reason}")
    if not finished:
        raise InputError(f"runs={given} holds no finished run")
    groups, out = group_runs(finished), Path(config["out"])
    summaries = {name: summary.summarize(runs) for name, runs in groups.items()}
    summary.write_summary_page(out / "report.html", groups, summaries, left_out)
    summary.write_summary_csv(out / "summary.csv", summaries)
    summary.write_summary_latex(out / "summary.tex", summaries)
    for name, runs in groups.items():
        console.say(f"{len(runs):>4}  {name}")
    console.say(f"Written to {out}")
