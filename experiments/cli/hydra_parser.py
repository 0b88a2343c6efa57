"""A fix that lets Hydra 1.3 build its argument parser on Python 3.14.

Hydra passes argparse a lazy object as the help of `--shell-completion`. From Python 3.14, argparse
checks each help text as it is added, and raises on anything but a string.
"""

import argparse
from types import SimpleNamespace
from typing import Any

from hydra._internal import utils


class _StringHelpParser(argparse.ArgumentParser):
    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        if settings.get("help") is not None:
            settings["help"] = str(settings["help"])
        return super().add_argument(*names, **settings)


def patch_hydra_parser() -> None:
    """Make Hydra's help texts strings. Other users of argparse in the process see no change."""
    patched = vars(argparse) | {"ArgumentParser": _StringHelpParser}
    vars(utils)["argparse"] = SimpleNamespace(**patched)
