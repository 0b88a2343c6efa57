"""Notes in place of pictures: a part of a report that fails does not end the command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from experiments import console
from experiments.report.page import Section
from hrl.errors import InputError


@contextmanager
def noting_failure(what: str, notes: list[str]) -> Iterator[None]:
    """Turn any exception into a note that `what` is left out, in `notes` and on the console."""
    try:
        yield
    except Exception as error:
        notes.append(f"{what} is left out: {describe(error)}")
        console.say(f"Note: {notes[-1]}")


def section_or_note(title: str, make: Callable[[str], Section]) -> Section:
    """The section `make(title)`, or one that says why it could not be made."""
    notes: list[str] = []
    with noting_failure(f'The section "{title}"', notes):
        return make(title)
    return Section(title, notes=notes)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
