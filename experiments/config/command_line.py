"""`CommandLine`: the settings that a user has typed, as opposed to those left at their defaults."""

from typing import NamedTuple


class CommandLine(NamedTuple):
    """What a command line names. Resuming compares only this with the stored run.

    Attributes:
        keys: the dotted config keys that it sets or removes.
        groups: the config groups for which it names an option.
        options: the option in use for each group, whether it is named or not.
        arguments: its overrides and `--config-dir` flags, with which to run it again.
    """

    keys: list[str]
    groups: list[str]
    options: dict[str, str | None]
    arguments: list[str]
