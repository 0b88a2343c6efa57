"""Runs the rows of tables.yaml, and writes their figures into the pages of the manual.

In a page, a table stands between the lines `<!-- table NAME -->` and `<!-- end -->`. It shows every
override that made a figure. A finished run is kept and used again, for as long as the code, the
libraries and its data stay the same.
"""

import argparse
import csv
import hashlib
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import yaml

from docs.benchmarks.ingredients import ingredients
from experiments.console import say
from experiments.report.comparison.formats import Entry
from experiments.report.metrics import style_of
from experiments.runs.files import write_json
from experiments.runs.intervals import Test, paired_difference
from hrl.errors import InputError

DOCS = Path(__file__).parents[1]
_ALWAYS = ("threads=1", "report=false")  # they change no figure but the CPU seconds
_SOLVED = 0.9  # the validation return with which a sparse task counts as solved
_RECOVERED_TICKS = 30  # the mean length of the validation episodes, after the goal has moved
_FINISHED = "finished.json"  # written last: the CPU seconds, and what the job was made with

Figures = Mapping[str, float | None]


@dataclass(kw_only=True)
class Row:
    """A row of a table: one `hrl train` for each seed, unless an attribute says otherwise.

    Attributes:
        name: its first cell.
        overrides: they follow those of its table. With `policy=`, the row is one `hrl evaluate`.
        seeds: those of its trainings.
        policy_of: the overrides of a training whose policy this row only tests.
        options_of: the overrides of a training whose learned options this row takes.
        reward_of: the overrides of a training on whose frozen reward this row trains.
        published: somebody else's figures, by metric. They are shown, and nothing is run.
        lead: whether to give the first row's lead over this one.
    """

    name: str
    overrides: str = ""
    seeds: Sequence[int] = (0, 1, 2)
    policy_of: str | None = None
    options_of: str | None = None
    reward_of: str | None = None
    published: Figures | None = None
    lead: bool = False


@dataclass(kw_only=True)
class Table:
    """A table of the manual.

    Attributes:
        page: the file that shows it, within `docs/`.
        folder: where its commands run, within the folder of the data.
        overrides: those that all its rows share.
        columns: keys of `metrics.json`.
        rows: what it compares.
        leads: the metrics of the paired leads, which follow in a second table.
    """

    page: str
    folder: str = "."
    overrides: str = ""
    columns: list[str]
    rows: list[Row]
    leads: list[str] = field(default_factory=list)


class Job(NamedTuple):
    """One command line of `hrl`, without its `out=`.

    Attributes:
        arguments: the command and its overrides.
        folder: where it runs, within the folder of the data.
        source: an earlier training whose run it gets.
        source_key: the config key that names that run.
    """

    arguments: tuple[str, ...]
    folder: str = "."
    source: "Job | None" = None
    source_key: str = ""

    @property
    def name(self) -> str:
        """The name of its run."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    @property
    def all_arguments(self) -> tuple[str, ...]:
        """Its own, and those of the training that it builds on."""
        return self.arguments + (self.source.arguments if self.source else ())

    def command(self, out: Path) -> list[str]:
        """The program and its arguments, for runs that are kept in the absolute folder `out`."""
        paths = [f"out='{out / self.name}'"]
        if self.source is not None:
            paths.append(f"{self.source_key}='{out / self.source.name}'")
        return [sys.executable, "-m", "experiments", *self.arguments, *_ALWAYS, *paths]


def read_tables(file: Path = DOCS / "benchmarks" / "tables.yaml") -> dict[str, Table]:
    """The tables of a YAML file, by name."""
    plain: dict[str, Any] = yaml.safe_load(file.read_text("utf-8"))
    return {
        name: Table(**table | {"rows": [Row(**row) for row in table["rows"]]})
        for name, table in plain.items()
    }


def jobs_of(table: Table, row: Row) -> list[Job]:
    """The jobs of a row: one for each seed, one test of a rule, or none if it is published."""
    if row.published is not None:
        return []
    overrides = f"{table.overrides} {row.overrides}"
    if any(word.startswith("policy=") for word in overrides.split()):
        return [Job(("evaluate", *overrides.split()), table.folder)]

    def job(command: str, words: str, seed: int, *source: Any) -> Job:
        return Job((command, *words.split(), f"seed={seed}"), table.folder, *source)

    jobs = []
    for seed in row.seeds:
        if row.policy_of is not None:
            jobs.append(job("evaluate", overrides, seed, job("train", row.policy_of, seed), "run"))
        elif row.options_of is not None:
            source = job("train", row.options_of, seed)
            jobs.append(job("train", overrides, seed, source, "planner.from"))
        elif row.reward_of is not None:  # with other seeds, so that the policy is a new one
            source = job("train", row.reward_of, seed)
            jobs.append(job("train", overrides, seed + len(row.seeds), source, "discriminator.run"))
        else:
            jobs.append(job("train", overrides, seed))
    return jobs


def run(job: Job, out: Path, data: Path) -> Figures:
    """Run a job into `out`, unless it is finished. Return its metrics and its CPU seconds."""
    folder, made_with = out / job.name, ingredients(job.all_arguments, data / job.folder)
    mark = folder / _FINISHED
    if not mark.exists() or json.loads(mark.read_text())["made_with"] != made_with:
        shutil.rmtree(folder, ignore_errors=True)
        command = job.command(out.absolute())
        streams: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=data / job.folder, text=True, **streams) as process:
            assert process.stderr is not None
            said, (_, status, usage) = process.stderr.read(), os.wait4(process.pid, 0)
        if status:
            raise InputError(f"hrl {' '.join(job.arguments)} failed:\n{said[-2000:]}")
        write_json(mark, {"seconds": usage.ru_utime + usage.ru_stime, "made_with": made_with})
        say(f"{folder}  hrl {' '.join(job.arguments)}")
    metrics, finished = (json.loads(one.read_text()) for one in (folder / "metrics.json", mark))
    env = yaml.safe_load((folder / "config.yaml").read_text("utf-8"))["env"]
    return metrics | {"seconds": finished["seconds"]} | _solving(folder, env.get("first_rounds", 0))


def _solving(folder: Path, first_rounds: int = 0) -> Figures:
    """Whether a training has reached a high validation return, and its thousands of ticks by then.

    If its env has changed, also those from then until it reaches its goal quickly again. One that
    never got so far counts with all its ticks, which flatters it.
    """
    rows: list[dict[str, float]] = []
    with suppress(OSError), (folder / "logs" / "progress.csv").open(newline="") as log:
        rows = [{key: float(v) for key, v in row.items() if v} for row in csv.DictReader(log)]
    if not rows:
        return {}
    kiloticks = [row.get("time/total_ticks", 0) / 1000 for row in rows]
    solved = [n for n, row in enumerate(rows) if row.get("val/return_mean", 0) >= _SOLVED]
    figures = {"solved": float(bool(solved)), "kiloticks_to_solve": kiloticks[[*solved, -1][0]]}
    if first_rounds:
        later = range(first_rounds + 1, len(rows))  # a row's number is its round
        quick = [n for n in later if rows[n].get("val/ticks_mean", math.inf) <= _RECOVERED_TICKS]
        figures["kiloticks_to_recover"] = kiloticks[[*quick, -1][0]] - kiloticks[first_rounds]
    return figures


def figure_table(table: Table, figures: Mapping[Job, Figures]) -> list[str]:
    """The Markdown lines of a table, with a standard deviation where a row has several runs."""

    def cell(metric: str, runs: Sequence[Figures]) -> str:
        values = [value for one in runs if (value := one.get(metric)) is not None]
        if len(values) < len(runs):
            return ""
        numbers = [statistics.mean(values), *([statistics.stdev(values)] if values[1:] else [])]
        return " ± ".join(f"{one:.{style_of(metric).digits}f}" for one in numbers)

    rows = []
    for row in table.rows:
        runs = [row.published] if row.published else [figures[job] for job in jobs_of(table, row)]
        slowest = "" if row.published else f"{max(one['seconds'] or 0 for one in runs):.0f}"
        rows.append([first_cell(table, row), *(cell(key, runs) for key in table.columns), slowest])
    return _markdown(["", *(style_of(key).title for key in table.columns), "CPU seconds"], rows)


def first_cell(table: Table, row: Row) -> str:
    """A row's name, and what its command adds to that of its table."""
    lines = [row.name, *([f"`{row.overrides}`"] if row.overrides else [])]
    sources = row.policy_of, row.options_of, row.reward_of
    for key, overrides in zip(("run", "planner.from", "discriminator.run"), sources, strict=True):
        if overrides == table.overrides:
            lines.append(f"`{key}=` the default's run")
        elif overrides is not None:
            lines.append(f"`{key}=` the run of `{overrides}`")
    return "<br>".join(lines)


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
    return _markdown(header, [[name, *(cell(m, runs) for m in metrics)] for name, runs in others])


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
    return [first, "|---" * len(header) + "|", *others]


def write_tables(tables: Mapping[str, Table], docs: Path, out: Path, data: Path) -> None:
    """Run the jobs of `tables` into `out`, one on each core, and replace their blocks in `docs`."""
    blocks = {name: _block(name, docs / table.page) for name, table in tables.items()}
    commit = _commit()
    jobs = [job for table in tables.values() for row in table.rows for job in jobs_of(table, row)]
    figures: dict[Job, Figures] = {}
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for stage in [job.source or job for job in jobs], [job for job in jobs if job.source]:
            due = list(dict.fromkeys(stage))
            figures |= zip(due, pool.map(lambda job: run(job, out, data), due), strict=True)
    for name, table in tables.items():
        shared = f", with `{table.overrides}`" if table.overrides else ""
        lines = ["", f"Measured at commit {commit}{shared}.", "", *figure_table(table, figures)]
        if table.leads:
            compared = [table.rows[0], *(row for row in table.rows if row.lead)]
            folders = {r.name: [out / job.name for job in jobs_of(table, r)] for r in compared}
            lines += ["", *lead_table(folders, table.leads)]
        page = docs / table.page
        before, opening, after = blocks[name].split(page.read_text("utf-8"))
        page.write_text(before + opening + "\n".join([*lines, after]), "utf-8")


def _block(name: str, page: Path) -> re.Pattern[str]:
    opening = f"<!-- table {name} -->"
    block = re.compile(f"({re.escape(opening)}\n).*?(?=<!-- end -->)", re.DOTALL)
    if len(block.findall(page.read_text("utf-8"))) != 1:
        raise InputError(f"{page} must hold {opening} once, and <!-- end --> after it")
    return block


def _commit() -> str:
    command = ["git", "rev-parse", "--short", "HEAD"]
    return subprocess.check_output(command, cwd=DOCS, text=True).strip()


def main(argv: Sequence[str] | None = None) -> int:
    tables = read_tables()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds interaction/ and experts/")
    parser.add_argument("--out", type=Path, default=Path("runs/results"), help="keeps the runs")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables, help="only these")
    given = parser.parse_args(argv)
    try:
        write_tables({name: tables[name] for name in given.tables}, DOCS, given.out, given.data)
    except (InputError, OSError) as error:
        say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
