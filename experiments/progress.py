"""How far a training has come: its best weights, its log, and the checkpoints that resume it."""

import copy
import math
import shutil
import threading
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common import logger

from experiments import console
from experiments.checkpoints import DamagedCheckpoint, read_checkpoint, save_checkpoint
from experiments.tasks.task import Metrics
from hrl._state import capture, revive
from hrl.adversarial import AdversarialTrainer
from hrl.errors import InputError

_THREAD_HOOK = threading.excepthook


def newest_state(out: Path) -> dict[str, Any] | None:
    """The newest complete checkpoint that is sound, or None if there has never been one."""
    files = _complete_checkpoints(out)
    for file in reversed(files):
        try:
            return read_checkpoint(out, file.stem)
        except DamagedCheckpoint as error:
            console.say(f"{error}; trying the one before")
    if files or (out / "metrics.json").exists():
        raise InputError(f"cannot resume {out}: no complete checkpoint of it is sound")
    return None


class Progress(logger.KVWriter):
    """Keeps `best.pt` and `last.pt`, and the two newest complete checkpoints, `round_N.pt`.

    A complete one holds those two and the log as well, so that going back to it undoes all that
    came after.

    Attributes:
        saved: the round of the newest, or None.
    """

    def __init__(self, trainer: AdversarialTrainer, out: Path) -> None:
        self.saved: int | None = None
        self._trainer, self._out = trainer, out
        self._best_score = -math.inf
        self._weights: dict[str, dict[str, Any]] = {}
        self._log: list[tuple[int, dict[str, Any]]] = []

    def start(self, state: dict[str, Any] | None) -> None:
        """Open the logs, and go back to `state` if there is one."""
        learner, rows = self._trainer.learner, []
        shutil.rmtree(self._out / "logs", ignore_errors=True)
        log = logger.configure(str(self._out / "logs"), ["csv", "tensorboard"])
        log.output_formats.append(self)
        threading.excepthook = _thread_failed
        learner.set_logger(log)
        if state is not None:
            revive(state["trainer"], self._trainer)
            torch.set_rng_state(state["torch_rng"])
            self.saved, self._best_score = state["round"], state["best_score"]
            self._weights, rows = state["weights"], state["log"]
            for name, weights in self._weights.items():
                save_checkpoint(self._out, name, weights)
        for step, figures in rows:
            for key, value in figures.items():
                log.record(key, value)
            log.dump(step)

    def validated(self, done: int, metrics: Metrics, score: float) -> bool:
        """Note the present weights, and say whether they are the best. Of equals the later is."""
        trainer, is_best = self._trainer, score >= self._best_score
        parts = {"policy": trainer.learner.policy, "discriminator": trainer.discriminator}
        states = {k: part.state_dict() for k, part in parts.items() if hasattr(part, "state_dict")}
        weights = capture(copy.deepcopy({"round": done, "validation": metrics, **states}))
        self._weights |= dict.fromkeys(("last", "best") if is_best else ("last",), weights)
        self._best_score = max(float(score), self._best_score)
        return is_best

    def save(self, done: int) -> None:
        """Call it between rounds, with the round's figures still waiting in the logger."""
        learner = self._trainer.learner
        for part in (learner.policy, self._trainer.discriminator):
            if not all(bool(w.isfinite().all()) for w in getattr(part, "parameters", tuple)()):
                raise FloatingPointError("the weights are no longer finite")
        log = [*self._log, (learner.num_timesteps, dict(learner.logger.name_to_value))]
        state = {"round": done, "best_score": self._best_score, "weights": self._weights}
        state |= {"trainer": capture(self._trainer), "log": capture(log)}
        save_checkpoint(self._out, _name(done), state | {"torch_rng": torch.get_rng_state()})
        before, self.saved = self.saved, done
        for name, weights in self._weights.items():
            save_checkpoint(self._out, name, weights)
        self._keep_only(before, done)

    def finish(self) -> None:
        self._keep_only(self.saved)

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        self._log.append((step, dict(key_values)))

    def close(self) -> None:
        """The rows live on in the checkpoints."""

    def _keep_only(self, *rounds: int | None) -> None:
        for file in _complete_checkpoints(self._out):
            if file.stem not in [_name(done) for done in rounds if done is not None]:
                file.unlink()


def _thread_failed(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread hands a full disk on to the training, which says so in one line."""
    is_tensorboard = type(failure.thread).__module__.startswith("tensorboard")
    if not (is_tensorboard and isinstance(failure.exc_value, OSError)):
        _THREAD_HOOK(failure)


def _name(done: int) -> str:
    return f"round_{done:07}"


def _complete_checkpoints(out: Path) -> list[Path]:
    return sorted((out / "checkpoints").glob("round_*.pt"))
