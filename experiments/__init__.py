"""The command line, and `load_run` for what it leaves behind."""

from typing import TYPE_CHECKING

from hrl.runtime.lazy import lazy_exports

__all__ = ["Run", "load_run"]

if TYPE_CHECKING:
    from experiments.loading import Run, load_run
else:  # so that `hrl --help` does not wait for torch
    __getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "loading"))
