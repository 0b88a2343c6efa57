"""`PaperTable`, and its forms: LaTeX with booktabs, Markdown, CSV and a page's `Table`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from experiments.report.page import Cell, Table
from experiments.runs.files import write_csv
from experiments.runs.intervals import Estimate
from experiments.runs.safe_writing import write_whole

_LATEX_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*-"}  # or they would join a preceding \\, or each other
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"−": "$-$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)
TESTED_ON = "tested on"  # the title of a column that is the same within each block
_LONG_TEXT = 28  # characters, from which a LaTeX column wraps


class Entry(NamedTuple):
    """A table's figure, with the number of decimals to show."""

    estimate: Estimate
    digits: int
    bold: bool = False

    @property
    def texts(self) -> list[str]:
        """The value, and then the ends of the interval if there is one."""
        value, interval = self.estimate
        return [f"{one:z.{self.digits}f}".replace("-", "−") for one in (value, *(interval or ()))]


class Row(NamedTuple):
    """The words that begin a row, and its figures. None leaves a cell empty."""

    labels: Sequence[str]
    entries: Sequence[Entry | None]


class PaperTable(NamedTuple):
    """A table of figures.

    Attributes:
        label_titles: the titles of the columns that hold words.
        titles: those of the columns that hold figures.
        keys: the names of the latter in a CSV file.
        blocks: the rows, in blocks that a rule separates.
    """

    label_titles: Sequence[str]
    titles: Sequence[str]
    keys: Sequence[str]
    blocks: Sequence[Sequence[Row]]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]


def write_table(table: PaperTable, stem: Path, csv: Path | None = None) -> None:
    """Write `stem` with the suffixes `.tex`, `.md` and `.csv`, or the last as `csv`."""
    for suffix, lines in ((".tex", _latex(table)), (".md", _markdown(table))):
        text = "".join(f"{line}\n" for line in lines)
        write_whole(stem.with_suffix(suffix), text.encode(errors="replace"))
    write_csv(csv or stem.with_suffix(".csv"), [_csv_row(table, row) for row in table.rows])


def page_table(table: PaperTable) -> Table:
    def cell(entry: Entry) -> Cell:
        value, *ends = entry.texts
        return Cell(value, " to ".join(ends), entry.bold)

    rows = [[*labels, *(one and cell(one) for one in entries)] for labels, entries in table.rows]
    return Table([*table.label_titles, *table.titles], rows, len(table.label_titles))


def _latex(table: PaperTable) -> Iterator[str]:
    """Each interval stands below its figure, so that six metrics fit the width of a page."""

    def text(words: str) -> str:
        return words.translate(_LATEX_ESCAPES)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    def value(entry: Entry | None) -> str:
        shown = "--" if entry is None else text(entry.texts[0])
        return rf"\textbf{{{shown}}}" if entry and entry.bold else shown

    def interval(entry: Entry | None) -> str:
        ends = entry.texts[1:] if entry else []
        return rf"{{\scriptsize [{', '.join(map(text, ends))}]}}" if ends else ""

    def title(words: str) -> str:
        first, comma, rest = words.partition(", ") if ", " in words else words.partition(" ")
        if len(words) <= 12 or not rest:
            return text(words)
        return rf"\shortstack{{{text(first + comma.strip())}\\{text(rest)}}}"

    # A test that a whole block shares heads that block, which saves the width of a column.
    kept = [n for n, one in enumerate(table.label_titles) if one != TESTED_ON]
    widths = (max(len(row.labels[n]) for row in table.rows) for n in kept)
    kinds = "".join("l" if width < _LONG_TEXT else r"p{0.25\linewidth}" for width in widths)
    yield r"% Needs \usepackage{booktabs}. The brackets hold 95% intervals."
    yield r"{\small\setlength{\tabcolsep}{3pt}%"
    yield rf"\begin{{tabular}}{{{kinds}{'c' * len(table.titles)}}}"
    yield r"\toprule"
    yield line([*(text(table.label_titles[n]) for n in kept), *map(title, table.titles)])
    for block in table.blocks:
        yield r"\midrule"
        if TESTED_ON in table.label_titles:
            test = text(block[0].labels[table.label_titles.index(TESTED_ON)])
            columns = len(kept) + len(table.titles)
            yield line([rf"\multicolumn{{{columns}}}{{l}}{{\emph{{{TESTED_ON} {test}}}}}"])
        for labels, entries in block:
            yield line([*(text(labels[n]) for n in kept), *map(value, entries)])
            if any(intervals := list(map(interval, entries))):
                yield line([""] * len(kept) + intervals)
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _markdown(table: PaperTable) -> Iterator[str]:
    def text(words: str) -> str:
        plain = re.sub(r"([\\`*_\[\]|~$])", r"\\\1", " ".join(words.split()))
        return plain.replace("&", "&amp;").replace("<", "&lt;")

    def cell(entry: Entry | None) -> str:
        if entry is None:
            return ""
        value, *ends = entry.texts
        return (f"**{value}**" if entry.bold else value) + f" ({' to '.join(ends)})" * bool(ends)

    for cells in (
        map(text, (*table.label_titles, *table.titles)),
        ["---"] * len(table.label_titles) + ["---:"] * len(table.titles),
        *([*map(text, labels), *map(cell, entries)] for labels, entries in table.rows),
    ):
        yield f"| {' | '.join(cells)} |"


def _csv_row(table: PaperTable, row: Row) -> dict[str, Any]:
    cells: dict[str, Any] = dict(zip(table.label_titles, row.labels, strict=True))
    for key, entry in zip(table.keys, row.entries, strict=True):
        value, interval = entry.estimate if entry else (None, None)
        low, high = interval or (None, None)
        cells |= {key: value, f"{key}_low": low, f"{key}_high": high}
    return cells
