"""The exceptions that hrl raises for mistakes that a user can mend."""

__all__ = ["InputError", "MaskedOptionError", "WorkerError"]


class InputError(ValueError):
    """A setting, a file or a user's component is wrong, and the message says how."""


class MaskedOptionError(InputError):
    """An option was chosen although the mask rules it out."""


class WorkerError(ChildProcessError):
    """A process that runs envs has died."""
