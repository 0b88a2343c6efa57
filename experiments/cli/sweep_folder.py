"""Checking a sweep's folder before Hydra writes `multirun.yaml` and the jobs' folders into it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from omegaconf import DictConfig

from experiments.runs.safe_writing import check_links
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_START = "hydra:\n  run:\n    dir: .\n"


@contextmanager
def checking_sweep_folder(then: Callable[[DictConfig, bool], None]) -> Iterator[None]:
    """A context in which a sweep refuses an occupied folder, however that was named.

    A callback of our own could not do it, since Hydra turns a callback's errors into warnings.

    Args:
        then: a further check. It gets the config, and whether the sweep has been started before.
    """
    on_start = Callbacks.on_multirun_start

    def checked(self: Callbacks, config: DictConfig, **more: Any) -> None:
        file = Path(config.hydra.sweep.dir, "multirun.yaml").expanduser()
        _check(file, config.resume, config.trust)
        then(config, file.exists())
        on_start(self, config, **more)

    Callbacks.on_multirun_start = checked  # type: ignore[method-assign]
    try:
        yield
    finally:
        Callbacks.on_multirun_start = on_start  # type: ignore[method-assign]


def _check(file: Path, resume: bool, trust: bool) -> None:
    check_links(file.parent, trust or not resume)  # a job's own folder could be a link
    if not resume:
        check_vacant(file.parent)
    elif file.is_symlink() or (file.exists() and not _is_ours(file.read_text("utf-8", "replace"))):
        raise InputError(f"{file} is not from a sweep of hrl's, and would be overwritten")


def _is_ours(content: str) -> bool:
    """Hydra writes the file in place, so a full disk can leave only its start."""
    if "config_sources:" in content:
        return "path: hrl.conf\n" in content
    return content.startswith(_START) or _START.startswith(content)
