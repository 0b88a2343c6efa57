"""`SweepCheck`, which refuses a sweep before Hydra writes anything into its folder."""

from pathlib import Path
from typing import Any

from hydra.conf import HydraConf
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from experiments.cli.hydra_errors import as_input_errors
from experiments.cli.jobs import JobFailed, printing_user_errors
from experiments.cli.shared_keys import check_shared_keys
from experiments.runs.safe_writing import check_links
from hrl.errors import InputError
from hrl.runtime.checks import check_vacant

_START = "hydra:\n  run:\n    dir: .\n"


class SweepRefused(BaseException):
    """The reason has been printed. Hydra would turn an `Exception` of a callback into a warning."""


class SweepCheck(Callback):
    """Refuses an occupied folder, and a key that no job would read. `conf/config.yaml` names it."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        file = Path(config.hydra.sweep.dir, "multirun.yaml").expanduser()
        try:
            with printing_user_errors(), as_input_errors():
                _check_folder(file, config.resume, config.trust)
                if not any(file.parent.glob("*")):  # or it goes on, with settings of its own
                    words = [*swept_in_files(config.hydra), *config.hydra.overrides.task]
                    check_shared_keys(config.hydra.job.name, words)
        except JobFailed:
            raise SweepRefused from None


def swept_in_files(state: HydraConf) -> list[str]:
    """The sweeps of `hydra.sweeper.params`, as overrides."""
    return [f"{key}={values}" for key, values in (state.sweeper.get("params") or {}).items()]


def _check_folder(file: Path, resume: bool, trust: bool) -> None:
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
