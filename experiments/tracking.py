"""`Tracker`: sends a command's config, curves and overall figures to MLflow or to W&B.

Nothing else is sent. Reports, videos and tables of episodes show data that may be licensed.
"""

import os
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import filelock

from experiments.config.keys import leaves
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.console import say
from experiments.runs.safe_writing import atomic_file
from hrl.runtime.checks import LOCK_FILE, check_choice, import_extra

_FILES = ("config.yaml", "metrics.json")
_ENVIRONMENT = {
    "mlflow": {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # its own 7 take minutes
    },
    "wandb": {"WANDB_ERROR_REPORTING": "false"},
}


class _Mlflow:
    def __init__(self, name: str, config: dict[str, Any], earlier_id: str | None) -> None:
        self._mlflow = mlflow = _library("mlflow")
        if (uri := mlflow.get_tracking_uri()).startswith("sqlite"):
            _set_up_sqlite(mlflow, uri)
        if title := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
            with suppress(mlflow.MlflowException):  # it exists, maybe only since a moment ago
                mlflow.create_experiment(title)
        if earlier_id is not None:
            try:
                mlflow.get_run(earlier_id)
            except mlflow.MlflowException:  # it is in another store
                earlier_id = None
        run = mlflow.start_run(run_id=earlier_id, run_name=name, nested=True)
        self.id: str = run.info.run_id
        # A parameter cannot change, so a resumed run keeps its first ones.
        mlflow.log_params({key: v for key, v in leaves(config) if key not in run.data.params})

    def log_round(self, done: int, figures: dict[str, float]) -> None:
        self._mlflow.log_metrics(figures, step=done)

    def log_test(self, figures: dict[str, float], files: list[Path]) -> None:
        self._mlflow.log_metrics(figures)
        for file in files:
            self._mlflow.log_artifact(str(file))

    def close(self, failed: bool) -> None:
        self._mlflow.end_run("FAILED" if failed else "FINISHED")


def _set_up_sqlite(mlflow: ModuleType, uri: str) -> None:
    """Make or upgrade the tables, which MLflow does in many steps and without a lock.

    A new store gets its name only when it is whole, so a job that is killed leaves no broken one.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import make_url

    if (url := make_url(uri)).database in (None, "", ":memory:") or url.query.get("uri"):
        return
    file = Path(str(url.database)).resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(file.with_name(f"{LOCK_FILE}.{file.name}")):
        if not file.exists():
            with atomic_file(file) as partial:
                new = url.set(database=str(partial)).render_as_string()
                SqlAlchemyStore(new, "./mlruns").engine.dispose()
        mlflow.MlflowClient()  # opens the store


class _Wandb:
    def __init__(self, name: str, config: dict[str, Any], earlier_id: str | None) -> None:
        self._wandb = wandb = _library("wandb")
        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "hrl"),
            name=name,
            config=config,
            id=earlier_id,
            resume=earlier_id and "allow",
            allow_val_change=True,
            reinit="create_new",
            # The console names single vehicles, and the code would come with a checkout's diff.
            settings=wandb.Settings(console="off", save_code=False),
        )
        self.id: str = self._run.id
        self._run.define_metric("*", step_metric="round")

    def log_round(self, done: int, figures: dict[str, float]) -> None:
        self._run.log(figures | {"round": done})

    def log_test(self, figures: dict[str, float], files: list[Path]) -> None:
        self._run.summary.update(figures)
        artifact = self._wandb.Artifact(f"results-{self.id}", "results")
        for file in files:
            artifact.add_file(str(file))
        self._run.log_artifact(artifact)

    def close(self, failed: bool) -> None:
        self._run.finish(exit_code=int(failed))


_CLIENTS: dict[str, type[_Mlflow | _Wandb]] = {"mlflow": _Mlflow, "wandb": _Wandb}


class Tracker:
    """Passes figures on to the tracker of `tracker=`, if any. Its failures become warnings.

    Use it in a `with` statement, at whose end the tracker's run is closed.

    Args:
        config: the command's settings.
        earlier: the `record` of an earlier one, to go on with its run.

    Attributes:
        record: the tracker's name and its run's id, for `run.json`; None if there is no such run.
    """

    def __init__(self, config: Config, earlier: Mapping[str, str] | None = None) -> None:
        self.record, self._name = earlier, config.tracker
        self._client: _Mlflow | _Wandb | None = None
        self._logs_rounds = True
        if config.tracker is not None:
            earlier_id = earlier["id"] if earlier and earlier["name"] == config.tracker else None
            with self._only_warning("It gets nothing"):
                title = config.name or os.path.relpath(config.out)
                self._client = _CLIENTS[config.tracker](title, to_plain(config), earlier_id)
                self.record = {"name": config.tracker, "id": self._client.id}

    def log_round(self, done: int, figures: Mapping[str, Any]) -> None:
        """Log the figures after `done` rounds. After a failure, no more rounds are tried."""
        if self._client is not None and self._logs_rounds:
            self._logs_rounds = False
            with self._only_warning("It gets no more curves"):
                self._client.log_round(done, _numbers(figures))
                self._logs_rounds = True

    def log_test(self, metrics: Mapping[str, Any], folder: Path) -> None:
        """Log the test's figures, under `test/`, and the `_FILES` of `folder`."""
        if self._client is not None:
            files = [folder / name for name in _FILES if (folder / name).exists()]
            with self._only_warning("It lacks the test"):
                self._client.log_test(_numbers(metrics, "test/"), files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._client is not None:
            with self._only_warning("Its run is left open"):
                self._client.close(error_type is not None)

    @contextmanager
    def _only_warning(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = textwrap.shorten(str(error), 300) or type(error).__name__
            say(f"Warning: the tracker {self._name} has failed. {consequence}. The cause: {cause}")


def check_tracker(config: Config) -> None:
    """Refuse a `tracker=` that names none, or one that is not installed."""
    if config.tracker is not None:
        check_choice("tracker", config.tracker, _CLIENTS)
        _library(config.tracker)


def _library(name: str) -> ModuleType:
    for variable, value in _ENVIRONMENT[name].items():
        os.environ.setdefault(variable, value)
    return import_extra(name, name)


def _numbers(figures: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    return {prefix + key: float(value) for key, value in figures.items() if isinstance(value, Real)}
