"""Checking a sweep's folder before Hydra writes `multirun.yaml` and the jobs' folders into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from omegaconf import DictConfig

from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_START = "hydra:\n  run:\n    dir: .\n"


@contextmanager
def checking_sweep_folder() -> Iterator[None]:
    """A context in which a sweep refuses an occupied folder, however that was named.

    A callback of our own could not do it, since Hydra turns a callback's errors into warnings.
    """
    on_start = Callbacks.on_multirun_start

    def checked(self: Callbacks, config: DictConfig, **more: Any) -> None:
        _check(Path(config.hydra.sweep.dir).expanduser(), config.resume)
        on_start(self, config, **more)

    Callbacks.on_multirun_start = checked  # type: ignore[method-assign]
    try:
        yield
    finally:
        Callbacks.on_multirun_start = on_start  # type: ignore[method-assign]


def _check(folder: Path, resume: bool) -> None:
    file = folder / "multirun.yaml"
    if not resume:
        check_vacant(folder)
    elif file.is_symlink() or (file.exists() and not _is_ours(file.read_text("utf-8", "replace"))):
        raise InputError(f"{file} is not from a sweep of hrl's, and would be overwritten")


def _is_ours(content: str) -> bool:
    """Hydra writes the file in place, so a full disk can leave only its start."""
    if "config_sources:" in content:
        return "path: hrl.conf\n" in content
    return content.startswith(_START) or _START.startswith(content)
