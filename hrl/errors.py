"""The exceptions that hrl raises for mistakes that a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["InputError", "MaskedOptionError", "WorkerError"]


class InputError(ValueError):
    """A setting, a file or a user's component is wrong, and the message says how."""


class MaskedOptionError(InputError):
    """An option was chosen although the mask rules it out."""


class WorkerError(ChildProcessError):
    """A process that runs envs has died."""


@contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Put `subject`, such as a file or a config key, before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
