"""What the commands show in a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table


class ShowProgress(Protocol):
    def __call__(self, done: int, figures: Mapping[str, Any]) -> None: ...


@cache  # one for each stream, so that messages appear above the progress bar
def _console(stderr: bool) -> Console:
    # No markup: paths and names are the user's text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    _console(stderr=True).print(message, soft_wrap=True)


def figure(value: Any) -> str:
    if value is None:
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"


def in_a_line(figures: Mapping[str, Any]) -> str:
    return "  ".join(f"{name} {figure(value)}" for name, value in figures.items())


def show_table(figures: Mapping[str, Any]) -> None:
    table = Table("", Column(justify="right"), show_header=False)
    for name, value in figures.items():
        table.add_row(name, figure(value))
    _console(stderr=False).print(table)


def show_rows(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    table = Table(*(Column(name, justify="right") for name in rows[0]), title=title)
    for row in rows:
        table.add_row(*map(figure, row.values()))
    _console(stderr=False).print(table)


@contextmanager
def progress_bar(total: int) -> Iterator[ShowProgress]:
    """A bar with live figures on a terminal, and nothing where the output goes to a file."""
    console = _console(stderr=True)
    figures_column = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1))
    columns = BarColumn(12), MofNCompleteColumn(), TimeElapsedColumn(), figures_column
    hidden = not console.is_terminal or not total
    with Progress(*columns, console=console, expand=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, figures: bar.update(task, completed=done, description=in_a_line(figures))
