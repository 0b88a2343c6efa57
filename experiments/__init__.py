"""The command line, and `load_run` for what it leaves behind."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.runs import Run, load_run

__all__ = ["Run", "load_run"]


def __getattr__(name: str) -> Any:
    # Imported late, so that `hrl --help` does not wait for torch.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from experiments import runs

    return getattr(runs, name)
