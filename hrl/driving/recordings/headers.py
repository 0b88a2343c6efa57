"""Recognising a table of tracks, and its format, by its header."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from hrl.driving.recordings.formats import FORMATS, PEDESTRIANS, TableFormat, plain
from hrl.driving.recordings.table_file import Sheet
from hrl.errors import InputError

_MISSPELT = 0.75  # difflib's similarity, from which on a name is taken for a misspelling


def nearest_format(file: Path, columns: TableFormat | None) -> tuple[Sheet, TableFormat]:
    """A file's header, and the format of which it lacks the least. Only its start is read."""
    known = (PEDESTRIANS,) if file.name.lower().startswith("pedestrian") else ()
    forms = (*FORMATS, *known) if columns is None else (columns,)

    def misfit(form: TableFormat, header: Sequence[str]) -> float:
        return len(form.lacking(header)) / len(form.required)

    sheet = Sheet(file, lambda header: min(misfit(form, header) for form in forms))
    return sheet, min(forms, key=lambda form: misfit(form, sheet.header))


def open_table(file: Path, columns: TableFormat | None) -> tuple[Sheet, TableFormat]:
    """A file's header and format. A file that lacks a column is refused."""
    sheet, form = nearest_format(file, columns)
    if lacking := form.lacking(sheet.header):
        hint = "; describe another format with data.columns=MAP.yaml" * (columns is None)
        raise InputError(
            f"{file} lacks the column {', '.join(lacking)} of the format {form.name}; "
            f"its header has {', '.join(sheet.header)[:300]!r}{hint}"
        )
    return sheet, form


def resembles(header: Sequence[str], form: TableFormat) -> bool:
    """Whether a header seems meant for this format, with some columns misspelt or missing.

    It does if it has three of id, time, x and y, or two of them and enough columns for the rest.
    """
    names = list(map(plain, header))
    found = {
        "time" if role == "frame" else role
        for role, name in form.columns.items()
        if get_close_matches(plain(name), names, 1, _MISSPELT)
    }
    essentials = len(found & {"track", "time", "x", "y"})
    return essentials >= 3 or (essentials == 2 and len(header) >= len(form.required))


def has_cases(form: TableFormat) -> bool:
    """Whether a file of this format may hold several recordings."""
    return form.name == "ngsim" or "case" in form.required
