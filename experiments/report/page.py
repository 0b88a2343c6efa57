"""The parts of a page (`Section`, `Table`, `Picture`), and `write_page`, which renders them.

A part that cannot be made is replaced by a note that says why, so that a failed picture never
costs the results of a command.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from experiments import console
from experiments.console import figure
from experiments.runs.safe_writing import write_whole
from hrl.errors import InputError


class Cell(NamedTuple):
    """A table cell that holds a number with a remark below it, such as its interval."""

    value: Any
    remark: str = ""
    bold: bool = False


class Link(NamedTuple):
    """Some text, with the `anchor` on its page to which it leads, if any, and a `hint`."""

    text: str
    anchor: str | None = None
    hint: str = ""


class Links(list[Link]):
    """A table cell that holds links."""


class Table(NamedTuple):
    """A table. The first `text_columns` columns hold words, and the others numbers or `Cell`s."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    text_columns: int = 1


class Picture(NamedTuple):
    """An embedded image with its caption. A `wide` one has a row of the page to itself."""

    source: str | None  # a data URI; None if it could not be drawn, and the caption says why
    caption: str
    wide: bool = False
    title: str = ""  # as the image shows it, for those who cannot see it


@dataclass(frozen=True)
class Section:
    """A part of a page, with a heading. Every string in it is escaped and shown as plain text.

    Attributes:
        title: the heading.
        text: a paragraph below the heading.
        findings: an audit's findings, each with a `level` and a `text`.
        tables: shown one below another.
        pictures: shown in a grid.
        player: the data for the episode player, as from `player_data`.
        listing: preformatted text, which is folded away at first.
        notes: warnings, such as what is left out and why.
    """

    title: str
    text: str = ""
    findings: Sequence[Any] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    player: dict[str, Any] | None = None
    listing: str = ""
    notes: Sequence[str] = ()


def with_interval(value: Any, interval: Sequence[float] | None) -> Cell:
    """A cell with its interval below it, unless that is missing or has no width."""
    has_width = interval is not None and interval[0] < interval[1]
    return Cell(value, " to ".join(map(figure, interval or ())) if has_width else "")


def folder_name(folder: Path) -> str:
    """The path to show for a folder: relative if it lies below the working directory."""
    return str(folder.relative_to(Path.cwd()) if Path.cwd() in folder.parents else folder)


def write_page(file: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Write the sections as one HTML file, with templates/page.html."""
    page = _templates().get_template("page.html")
    html = page.render(title=title, subtitle=subtitle, sections=sections)
    write_whole(file, html.encode("utf-8", "replace"))  # a path may not be valid Unicode


@contextmanager
def noting_failure(what: str, notes: list[str]) -> Iterator[None]:
    """Turn any exception into a note that `what` is left out, in `notes` and on the console."""
    try:
        yield
    except Exception as error:
        notes.append(f"{what} is left out: {describe_error(error)}")
        console.say(f"Note: {notes[-1]}")


def section_or_note(title: str, make: Callable[[str], Section]) -> Section:
    """The section `make(title)`, or one that says why it could not be made."""
    notes: list[str] = []
    with noting_failure(f'The section "{title}"', notes):
        return make(title)
    return Section(title, notes=notes)


def describe_error(error: Exception) -> str:
    """The error's message, after its type unless it is an `InputError`."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("experiments.report")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    templates.filters["figure"] = figure
    templates.tests["cell"] = lambda value: isinstance(value, Cell)
    templates.tests["links"] = lambda value: isinstance(value, Links)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates
