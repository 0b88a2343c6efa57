"""What a command line names itself, as against what it leaves to the defaults."""

from typing import NamedTuple


class Overrides(NamedTuple):
    """The part of a command line that resuming compares with a stored run.

    Attributes:
        keys: the dotted config keys that it sets or removes.
        groups: the config groups for which it names an option.
        options: the option in use for each group, whether it is named or not.
    """

    keys: list[str]
    groups: list[str]
    options: dict[str, str | None]
