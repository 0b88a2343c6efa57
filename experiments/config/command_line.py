"""`CommandLine`: the settings that a user has typed, as opposed to those left at their defaults."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_ATTRIBUTE = "the command line"  # which is no name that a config key can have


class CommandLine(NamedTuple):
    """What a command line names. Resuming compares only this with the stored run.

    Attributes:
        keys: the dotted config keys that it sets or removes.
        groups: the config groups for which it names an option.
        options: the option in use for each group, whether it is named or not.
        arguments: its overrides and `--config-dir` flags, with which to run it again.
        own: the config's `Unlisted` values that come from the user, and not from a stored run.
        links: the settings that follow others, each as written, such as `${env.kwargs.goal}`.
        is_shared: other jobs have it too, and may read a key that this one ignores.
    """

    keys: list[str]
    groups: list[str]
    options: dict[str, str | None]
    arguments: list[str]
    own: Sequence[Sequence[str]] = ()
    links: Mapping[str, Any] = {}
    is_shared: bool = False


def remember(config: object, command_line: CommandLine) -> None:
    """Let a `Config` carry its command line. That is no setting, so it is never stored."""
    vars(config)[_ATTRIBUTE] = command_line


def command_line_of(config: object) -> CommandLine | None:
    """The command line that a `Config` carries; None for one that was not made from any."""
    found = vars(config).get(_ATTRIBUTE)
    return found if isinstance(found, CommandLine) else None
