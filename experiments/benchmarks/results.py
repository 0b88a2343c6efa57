"""Runs the rows of a plan, and writes their figures into the tables of a Markdown page.

`make results` calls it for a plan in docs/results/. In the page, a table stands between the lines
`<!-- table NAME -->` and `<!-- end -->`. A row of a plan may have these keys, beside its `name`:

| key | meaning |
| --- | --- |
| `overrides` | they follow its table's. With `policy=`, the row is one `hrl evaluate` |
| `seeds` | in place of its table's, or the plan's |
| `published` | figures to show as they are |
| `reward_of` | a list of overrides: the training whose discriminator this one gets, frozen |
| `starts_from` | the same for the training from whose weights this one starts |
| `options_of` | the same for the training whose learned options this one takes |
| `policy_of` | the same for the training whose policy this row only tests |
| `imitation_seconds` | train the `imitation` library's GAIL for this CPU time instead |

A table of driving runs with `leads: [METRIC, ...]` is followed by its first row's paired lead over
each of the others. One with `chart: FILE` is also drawn, as a curve over its rows, beside the page.

The page shows every override that made a figure. A finished run is kept and used again, for as
long as the code, the libraries and its data files stay the same.
"""

import argparse
import csv
import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from experiments.benchmarks import IMITATION_PYTHON
from experiments.benchmarks.curve import draw_curve
from experiments.benchmarks.ingredients import ingredients
from experiments.console import say
from experiments.report.comparison.formats import Entry
from experiments.report.metrics import style_of
from experiments.runs.files import write_json
from experiments.runs.intervals import Test, paired_difference
from hrl.errors import InputError
from hrl.runtime.checks import check_choice

_USUAL_COLUMNS = (
    *("collision_rate", "at_fault_collision_rate", "arrival_rate", "told_apart"),
    *("accel_w1_mps2", "jerk_w1_mps3", "energy_score_10s_m", "rwse_10s_all_m"),
)
# The keys of a row that name an earlier training, each with the config key that gets its folder.
_SOURCES = {
    "reward_of": "discriminator.run",
    "starts_from": "init",
    "policy_of": "run",
    "options_of": "planner.from",
}
_NEW_POLICY = 100  # is added to the seed of a training on a frozen reward
_SOLVED = 0.9  # the validation return with which a sparse task counts as solved
_FINISHED = "finished.json"  # written last: the CPU seconds, and what the job was made with

Figures = Mapping[str, float | None]


class Job(NamedTuple):
    """One command line of `hrl`, without its `out=`.

    Attributes:
        arguments: the command and its overrides.
        source: an earlier training whose folder it gets.
        imitation_seconds: if set, `imitation_baseline` gets the overrides and this CPU time.
        source_key: the config key that names the source.
    """

    arguments: tuple[str, ...]
    source: "Job | None" = None
    imitation_seconds: float | None = None
    source_key: str = "discriminator.run"

    @property
    def folder(self) -> str:
        others = self.source and self.source.folder, self.imitation_seconds
        words = (*self.arguments, *(str(one) for one in others if one))
        return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]

    @property
    def all_arguments(self) -> tuple[str, ...]:
        """Its own, and those of the trainings that it builds on."""
        return self.arguments + (self.source.all_arguments if self.source else ())

    def command(self, out: Path) -> list[str]:
        """The program and its arguments, for runs that are kept in the absolute folder `out`."""
        paths = [f"out='{out / self.folder}'"]
        if self.source is not None:
            paths.append(f"{self.source_key}='{out / self.source.folder}'")
        if self.imitation_seconds is None:
            return [sys.executable, "-m", "experiments", *self.arguments, *paths]
        script = [str(IMITATION_PYTHON), "-m", "experiments.benchmarks.imitation_baseline"]
        return [*script, str(self.imitation_seconds), *self.arguments[1:], *paths]


def jobs_of(plan: Mapping[str, Any], table: Mapping[str, Any], row: Mapping[str, Any]) -> list[Job]:
    """The jobs of a row: a training for each seed, one test of a rule, or none if published."""
    if "published" in row:
        return []
    own = row.get("overrides", "").split()
    overrides = (*table["overrides"].split(), *own, "threads=1")
    if any(word.startswith("policy=") for word in own):
        return [Job(("evaluate", *overrides))]
    jobs = []
    for seed in row.get("seeds", table.get("seeds", plan["seeds"])):
        kind = next((key for key in _SOURCES if key in row), None)
        if kind is None:
            jobs.append(
                Job(("train", *overrides, f"seed={seed}"), None, row.get("imitation_seconds"))
            )
            continue
        source = Job(("train", *" ".join(row[kind]).split(), "threads=1", f"seed={seed}"))
        if kind == "reward_of":  # with the same seed, the new policy would start as the old one did
            seed += _NEW_POLICY
        command = "evaluate" if kind == "policy_of" else "train"
        jobs.append(Job((command, *overrides, f"seed={seed}"), source, None, _SOURCES[kind]))
    return jobs


def run(job: Job, out: Path, data: Path) -> Figures:
    """Run a job in the folder `data`, unless it is finished. Return its metrics and CPU seconds."""
    folder, made_with = out.absolute() / job.folder, ingredients(job.all_arguments, data)
    mark = folder / _FINISHED
    if not mark.exists() or json.loads(mark.read_text())["made_with"] != made_with:
        shutil.rmtree(folder, ignore_errors=True)
        command = job.command(out.absolute())
        streams: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=data, text=True, **streams) as process:
            assert process.stderr is not None
            said, (_, status, usage) = process.stderr.read(), os.wait4(process.pid, 0)
        if status:
            raise InputError(f"hrl {' '.join(job.arguments)} failed:\n{said[-2000:]}")
        write_json(mark, {"seconds": usage.ru_utime + usage.ru_stime, "made_with": made_with})
        say(f"{folder}  hrl {' '.join(job.arguments)}")
    metrics, finished = (json.loads(one.read_text()) for one in (folder / "metrics.json", mark))
    return metrics | {"seconds": finished["seconds"]} | _solving(folder)


def _solving(folder: Path) -> Figures:
    """Whether a training has reached a high validation return, and its thousands of ticks by then.

    One that never did counts with all its ticks, which flatters it.
    """
    figures: Figures = {}
    with suppress(OSError), (folder / "logs" / "progress.csv").open(newline="") as log:
        for row in csv.DictReader(log):
            is_solved = float(row.get("val/return_mean") or "nan") >= _SOLVED
            ticks = float(row.get("time/total_ticks") or 0)
            figures = {"solved": float(is_solved), "kiloticks_to_solve": ticks / 1000}
            if is_solved:
                break
    return figures


def table_row(
    row: Mapping[str, Any],
    runs: Sequence[Figures],
    columns: Sequence[str] = _USUAL_COLUMNS,
    shared: str = "",
) -> str:
    """A Markdown row of means, with the standard deviation where there are several runs.

    `shared` holds the overrides of the whole table, which the row does not repeat.
    """
    runs = runs or [row["published"]]
    cells = ["<br>".join([row["name"], *_how_it_was_made(row, shared)])]
    for key in columns:
        digits = style_of(key).digits
        values = [value for one in runs if (value := one.get(key)) is not None]
        cell = f"{statistics.mean(values):.{digits}f}" if len(values) == len(runs) else ""
        if cell and len(values) > 1:
            cell += f" ± {statistics.stdev(values):.{digits}f}"
        cells.append(cell)
    slowest = max(one.get("seconds") or 0 for one in runs)
    return _line([*cells, f"{slowest:.0f}" if slowest else ""])


def _how_it_was_made(row: Mapping[str, Any], shared: str) -> Iterator[str]:
    if "overrides" in row:
        yield f"`{row['overrides']}`"
    for kind in _SOURCES.keys() & row.keys():
        theirs = " ".join(row[kind])
        if theirs.startswith(shared):
            more = theirs.removeprefix(shared).strip()
            training = f"a training here with `{more}`" if more else "a default training here"
        else:
            training = f"`hrl train {theirs}`"
        yield f"`{_SOURCES[kind]}=` the run of {training}"


def lead_table(folders: Mapping[str, Sequence[Path]], metrics: Sequence[str]) -> list[str]:
    """The Markdown lines of the first driver's lead over each other one, from their runs."""

    def cell(metric: str, other: Sequence[Path]) -> str:
        sides = (first, other) if style_of(metric).better > 0 else (other, first)
        found = paired_difference(metric, *([Test.read(one, {}) for one in s] for s in sides))
        if found is None:
            raise InputError(f"expected leads that are means over episodes, got {metric}")
        value, *ends = Entry(found, style_of(metric).digits).texts
        return value + f" ({' to '.join(ends)})" * bool(ends)

    (_, first), *others = folders.items()
    header = ["the first row's lead (95% interval) over", *(style_of(m).title for m in metrics)]
    rows = [[name, *(cell(metric, other) for metric in metrics)] for name, other in others]
    return [_line(cells) for cells in (header, ["---"] * len(header), *rows)]


def write_page(plan: Mapping[str, Any], page: Path, out: Path, data: Path, workers: int) -> None:
    """Run the plan's jobs into `out`, `workers` at a time, and replace the tables of `page`."""
    tables = plan["tables"]
    blocks = {name: _block(name, page) for name in tables}
    rows = [(table, row) for table in tables.values() for row in table["rows"]]
    if any("leads" in table and "published" in row for table, row in rows):
        raise InputError("a table with leads must have no published row")
    jobs = dict.fromkeys(job for table, row in rows for job in jobs_of(plan, table, row))
    first = dict.fromkeys(job.source or job for job in jobs)
    figures: dict[Job, Figures] = {}
    with ThreadPoolExecutor(workers) as pool:
        for stage in first, [job for job in jobs if job not in first]:
            figures |= zip(stage, pool.map(lambda job: run(job, out, data), stage), strict=True)
    text = page.read_text("utf-8")
    for name, table in tables.items():
        columns = table.get("columns", _USUAL_COLUMNS)
        header = [
            table.get("rows_are", plan.get("rows_are", "driver")),
            *(style_of(key).title for key in columns),
            "CPU seconds",
        ]
        shared = table["overrides"]
        lines = ["", f"Each row's command has `{shared}`.", ""]
        lines += [_line(header), _line(["---"] * len(header))]
        for row in table["rows"]:
            runs = [figures[job] for job in jobs_of(plan, table, row)]
            lines.append(table_row(row, runs, columns, shared))
        if "chart" in table:
            runs_of = {
                row["name"]: [figures[job] for job in jobs_of(plan, table, row)]
                for row in table["rows"]
            }
            draw_curve(runs_of, page.parent / table["chart"], table.get("rows_are", ""))
        if "leads" in table:
            folders = {
                row["name"]: [out / job.folder for job in jobs_of(plan, table, row)]
                for row in table["rows"]
            }
            lines += ["", *lead_table(folders, table["leads"])]
        before, opening, after = blocks[name].split(text)
        text = before + opening + "".join(f"{line}\n" for line in lines) + after
    page.write_text(text, "utf-8")


def _block(name: str, page: Path) -> re.Pattern[str]:
    opening = f"<!-- table {name} -->"
    block = re.compile(f"({re.escape(opening)}\n).*?(?=<!-- end -->)", re.DOTALL)
    if len(block.findall(page.read_text("utf-8"))) != 1:
        raise InputError(f"{page} must hold {opening} once, and <!-- end --> after it")
    return block


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path, help="a YAML file of seeds and tables")
    parser.add_argument("page", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="where the plan's paths start")
    parser.add_argument("--out", type=Path, default=Path("runs/results"))
    parser.add_argument("--workers", type=int, default=2, help="jobs at a time, a thread each")
    parser.add_argument("--tables", nargs="+", help="make only these of the plan's tables")
    given = parser.parse_args(argv)
    try:
        plan = yaml.safe_load(given.plan.read_text("utf-8"))
        for name in given.tables or ():
            check_choice("--tables", name, list(plan["tables"]))
        plan["tables"] = {name: plan["tables"][name] for name in given.tables or plan["tables"]}
        write_page(plan, given.page, given.out, given.data, given.workers)
    except (InputError, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
