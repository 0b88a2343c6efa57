"""Terminal output of the commands: messages, tables and the progress bar."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

COMPILING = (
    "Compiling kernels, up to a minute in all. They are cached for the next time, if possible."
)
_LONGEST_SILENCE_S, _COMPILING_SILENCE_S = 30, 5


@cache  # one for each stream, so that messages appear above the progress bar
def _console(stderr: bool) -> Console:
    # No markup: paths and names are the user's text.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    """Print a message to standard error."""
    _console(stderr=True).print(message, soft_wrap=True)


def figure(value: Any) -> str:
    """Format a metric: three decimals, none from 1,000 on, and `n/a` for None."""
    if value is None:
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}"


def format_figures(figures: Mapping[str, Any]) -> str:
    """Format named metrics as one line."""
    return "  ".join(f"{name} {figure(value)}" for name, value in figures.items())


class RoundLines:
    """Prints lines about rounds. Off a terminal, where there is no bar, they also tell the time.

    Args:
        first: the rounds that were done before.
        last: the rounds that will be done in the end.
        clock: gives the time in seconds.
    """

    def __init__(self, first: int, last: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._first, self._last, self._clock = first, last, clock
        self._began = self._printed = clock()

    def after(self, done: int, news: str = "") -> None:
        """Print the `news` of a round. Without any, only break a long silence off a terminal."""
        now, has_bar = self._clock(), _console(stderr=True).is_terminal
        if not news and (has_bar or now - self._printed < _LONGEST_SILENCE_S):
            return
        self._printed, seconds, parts = now, now - self._began, [f"round {done:>4}", news]
        if not has_bar:
            parts.append(f"elapsed {timedelta(seconds=round(seconds))}")
            if done > self._first:
                left = seconds * (self._last - done) / (done - self._first)
                parts.append(f"remaining {timedelta(seconds=round(left))}")
        say("  ".join(filter(None, parts)))


class CompilingLines:
    """Prints that kernels are being compiled, and then every few seconds how far that has come."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._printed = clock, clock()

    def __call__(self, begun: int) -> None:
        if not begun or self._clock() - self._printed >= _COMPILING_SILENCE_S:
            self._printed = self._clock()
            say(f"Compiling function {begun + 1}" if begun else COMPILING)


def show_table(figures: Mapping[str, Any], beside: Mapping[str, Mapping[str, Any]] = {}) -> None:
    """Print a table with a row for each name and its value. Further columns go `beside` it."""
    columns = (Column(title, justify="right") for title in ("", *beside))
    table = Table("", *columns, show_header=bool(beside))
    for name, value in figures.items():
        table.add_row(name, figure(value), *(figure(one[name]) for one in beside.values()))
    _console(stderr=False).print(table)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int, Mapping[str, Any]], None]]:
    """Show a bar, if on a terminal. Yields a function of the steps done and the live figures."""
    console = _console(stderr=True)
    figures_column = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1))
    columns = BarColumn(12), MofNCompleteColumn(), TimeElapsedColumn(), figures_column
    hidden = not console.is_terminal or not total
    with Progress(*columns, console=console, expand=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, figures: bar.update(
            task, completed=done, description=format_figures(figures)
        )
