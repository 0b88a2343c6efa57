"""The `hrl` command line, and `load_run`, which opens the runs that it writes.

Each layer imports only those after it: `cli`, `commands`, `benchmarks`, `training` and
`evaluation`, `report`, `loading`, `experiment`, `tasks`, `runs`, `config`, `console`.
"""

from typing import TYPE_CHECKING

from hrl.runtime.lazy import lazy_exports

__all__ = ["Run", "load_run"]

if TYPE_CHECKING:
    from experiments.loading import Run, load_run
else:  # so that `hrl --help` does not wait for torch
    __getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "loading"))
