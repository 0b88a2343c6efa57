"""`Checkpointer`, which keeps a training's best weights, its logs and what is needed to resume."""

import copy
import shutil
import textwrap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common import logger

from discriminators import Airl
from experiments.config.schema import Config
from experiments.console import say
from experiments.runs.checkpoints import (
    DamagedCheckpoint,
    read_checkpoint,
    restore_options,
    save_checkpoint,
)
from experiments.runs.files import StoredRun
from experiments.runs.learned_options import write_options
from experiments.runs.own_files import (
    check_spared,
    checkpoint_name,
    complete_checkpoints,
    is_finished,
    outdated_by_resuming,
    planned_results,
)
from experiments.runs.safe_writing import Draft, naming_write_errors
from experiments.tasks.task import Metrics
from hrl.adversarial import AdversarialTrainer
from hrl.errors import InputError
from hrl.runtime.state import capture, revive

_THREAD_HOOK = threading.excepthook


def newest_checkpoint(out: Path) -> dict[str, Any] | None:
    """Read the newest complete checkpoint that is sound. None if there has never been one."""
    files = complete_checkpoints(out)
    for file in reversed(files):
        try:
            return read_checkpoint(out, file.stem)
        except DamagedCheckpoint as error:
            say(f"{error}; trying the one before")
    if files or (out / "metrics.json").exists():
        raise InputError(f"cannot resume {out}: no complete checkpoint of it is sound")
    return None


class Checkpointer(logger.KVWriter):
    """Keeps `best.pt` and `last.pt`, and the two newest complete checkpoints, `round_N.pt`.

    A complete one holds those two and the log as well, so that going back to it undoes all that
    came after. All else goes into a draft at first, so that a resume that fails changes nothing.
    The draft replaces a stopped run's files with the first new checkpoint, and a finished run's
    only when the new test is done.

    Args:
        trainer: what is saved. This object becomes its learner's log writer.
        config: the training's settings. Its `out` is the run's folder.
        draft: holds the new `run.json` and `config.yaml`.
        resumed: the run that is resumed, if one is.

    Attributes:
        saved_round: the round of the newest complete checkpoint, or None.
    """

    def __init__(
        self, trainer: AdversarialTrainer, config: Config, draft: Draft, resumed: StoredRun | None
    ) -> None:
        self.saved_round: int | None = None
        self._trainer, self._out, self._draft = trainer, Path(config.out), draft
        self._options: Any = getattr(trainer.option_learner, "options", None)
        self._old_files: list[Path] = []
        self._finished_round: int | None = None
        if resumed is not None:
            self._old_files = outdated_by_resuming(resumed)
            check_spared(self._out, planned_results(resumed, config), self._old_files)
            if is_finished(resumed):
                self._finished_round = resumed.typed_config().train.rounds
        self._weights: dict[str, dict[str, Any]] = {}
        self._log: list[tuple[int, dict[str, Any]]] = []
        self._log_files = logger.Logger(None, [])

    def start(self, state: dict[str, Any] | None) -> None:
        """Open the logs, and go back to `state` if there is one."""
        threading.excepthook = _thread_failed
        self._trainer.learner.set_logger(logger.Logger(None, [self]))
        if state is None:
            self._publish()
        else:
            self._restore(state)
            self._save_weights()
        self._open_logs()

    def note_validation(
        self, done: int, metrics: Metrics, score: Callable[[Metrics], float], first_kept: float
    ) -> bool:
        """Keep the present weights, and return whether they are the best.

        The later wins a tie, and always wins against those of a round before `first_kept`.
        """
        trainer, best = self._trainer, self._weights.get("best")
        is_best = (
            best is None
            or best["round"] < first_kept
            or score(metrics) >= score(best["validation"])
        )
        parts = {"policy": trainer.learner.policy, "discriminator": trainer.discriminator}
        parts |= {"options": self._options}
        states = {k: one.state_dict() for k, one in parts.items() if hasattr(one, "state_dict")}
        weights = capture(copy.deepcopy({"round": done, "validation": metrics, **states}))
        self._weights |= dict.fromkeys(("last", "best") if is_best else ("last",), weights)
        return is_best

    def save(self, done: int, planned: int) -> None:
        """Save after `done` of the `planned` rounds, before the logger has written that round."""
        learner = self._trainer.learner
        for part in (learner.policy, self._trainer.discriminator):
            weights = part.parameters() if hasattr(part, "parameters") else ()
            if not all(one.isfinite().all() for one in weights):
                raise FloatingPointError("the weights are no longer finite")
        if type(self._trainer.discriminator) is Airl:
            self._trainer.experience._blank_inner_ticks()
        log = [*self._log, (learner.num_timesteps, dict(learner.logger.name_to_value))]
        state = {"round": done, "planned_rounds": planned, "weights": self._weights}
        state |= {"trainer": capture(self._trainer), "log": capture(log)}
        save_checkpoint(
            self._out, checkpoint_name(done), state | {"torch_rng": torch.get_rng_state()}
        )
        before, self.saved_round = self.saved_round, done
        self._save_weights()
        if self._finished_round is None and self._draft.folder != self._out:
            self.close()
            shutil.rmtree(self._draft.folder / "logs")  # open files cannot move, so start anew
            self._publish()
            self._open_logs()
        self._keep_only(self._finished_round, before, done)

    def finish(self) -> None:
        """After the test, publish the results and keep only the last complete checkpoint."""
        self._publish()
        self._keep_only(self.saved_round)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Make a failure inside the block say from which checkpoint the training can go on."""
        try:
            yield
        except (FloatingPointError, InputError, OSError) as error:
            sound = f"The checkpoint of round {self.saved_round} is sound"
            advice = "" if self.saved_round is None else f". {sound}: resume=true goes on from it"
            raise InputError(f"the training has stopped: {error}{advice}") from error

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        """Take a row from the learner's logger."""
        self._log.append((step, dict(key_values)))
        self._write_row(step, key_values)

    def close(self) -> None:
        with naming_write_errors(self._out / "logs"):
            self._log_files.close()

    def _restore(self, state: dict[str, Any]) -> None:
        try:
            revive(state["trainer"], self._trainer)
            torch.set_rng_state(state["torch_rng"])
            self._weights, self._log = state["weights"], state["log"]
            self.saved_round = state["round"]
        except (LookupError, AttributeError, TypeError, ValueError, RuntimeError) as error:
            detail = textwrap.shorten(repr(error), 300)
            raise InputError(f"its checkpoint does not fit its settings: {detail}") from error

    def _save_weights(self) -> None:
        for name, weights in self._weights.items():
            save_checkpoint(self._draft.folder, name, weights)
        if self._options is not None:  # a run's file of options holds those of its best weights
            restore_options(best := copy.deepcopy(self._options), self._weights["best"])
            write_options(self._draft.folder, best)

    def _publish(self) -> None:
        new = self._draft.folder
        if new != self._out:
            videos = [file.relative_to(new) for file in new.glob("videos/*")]
            check_spared(self._out, videos, self._old_files)
        outdated = [file for file in self._old_files if not (new / file).exists()]
        self._draft.publish()
        self._old_files = []
        for file in outdated:
            (self._out / file).unlink(missing_ok=True)

    def _open_logs(self) -> None:
        with naming_write_errors(self._out / "logs"):
            folder = str(self._draft.folder / "logs")
            self._log_files = logger.configure(folder, ["csv", "tensorboard"])
        for step, figures in self._log:
            self._write_row(step, figures)

    def _write_row(self, step: int, figures: dict[str, Any]) -> None:
        for key, value in figures.items():
            self._log_files.record(key, value)
        with naming_write_errors(self._out / "logs"):
            self._log_files.dump(step)

    def _keep_only(self, *rounds: int | None) -> None:
        for file in complete_checkpoints(self._out):
            if file.stem not in [checkpoint_name(done) for done in rounds if done is not None]:
                file.unlink()


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """Hide the traceback of TensorBoard's thread on a full disk, which the training reports."""
    is_tensorboard = type(failure.thread).__module__.startswith("tensorboard")
    if not (is_tensorboard and isinstance(failure.exc_value, OSError)):
        _THREAD_HOOK(failure)
