"""`Format`: the version of a kind of stored file, and the migrations from its older versions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hrl.errors import InputError

Document = dict[str, Any]


class Format(NamedTuple):
    """One kind of stored file.

    Attributes:
        what: its name in a message, such as "a run".
        migrations: pure functions. The first turns version 1 into version 2, and so on. One that
            has been released is never changed.
    """

    what: str
    migrations: tuple[Callable[[Document], Document], ...] = ()

    @property
    def version(self) -> int:
        """The version that is written today."""
        return len(self.migrations) + 1

    def upgrade(self, document: Document, version: object) -> Document:
        """`document`, which was stored at `version`, as today's code would have written it."""
        if type(version) is not int or not 1 <= version <= self.version:
            raise InputError(
                f"expected {self.what} of format version {self.version} or older, "
                f"got {version!r}; upgrade hrl"
            )
        for migrate in self.migrations[version - 1 :]:
            document = migrate(document)
        return document
