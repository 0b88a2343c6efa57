"""`hrl train`: clone, train adversarially, keep the best checkpoint on validation, and test it."""

import math
import time
from pathlib import Path
from typing import Any

from stable_baselines3.common import logger

from experiments import console
from experiments.checkpoints import read_checkpoint, restore, save_checkpoint
from experiments.components import named
from experiments.report.run import Learned
from experiments.run_files import write_config
from experiments.runs import load_run
from experiments.splits import SPLITS
from experiments.testing import check_outputs, run_test
from experiments.wiring import Wiring
from hrl.adversarial import AdversarialTrainer
from hrl.errors import InputError, check_count
from hrl.learners import OptionsPolicy

_LIVE_FIGURES = {
    "rollout/success_rate": "success",
    "train/reward_mean": "reward",
    "discriminator/accuracy": "D accuracy",
}
_VALIDATION_FIGURES = ("arrival_rate", "rwse_10s_m", "accel_jsd", "return_mean", "collision_rate")


def main(config: dict[str, Any]) -> None:
    out = Path(config["out"])
    rounds, every = config["train"]["rounds"], config["train"]["validate_every"]
    check_count("train.rounds", rounds, least=0)
    check_count("train.validate_every", every)
    check_count("train.buffer_size", config["train"]["buffer_size"], least=1000)
    if config["run"] or config["model"]:
        raise InputError("run= and model= are for hrl evaluate and hrl demos, not for train")
    wiring = Wiring(config)
    wiring.start(*SPLITS)
    check_outputs(wiring)
    if config["data"]["val"] and config["data"]["val"] == config["data"]["train"]:
        console.say("No recording is left for validation, so the training ones serve.")
    trainer = _set_up(wiring)
    learner = trainer.learner
    write_config(out, config)
    learner.set_logger(logger.configure(str(out / "logs"), ["csv", "tensorboard"]))
    selection = _Selection(wiring, trainer, out)
    selection.consider(0)
    learner.logger.dump(0)
    began = time.perf_counter()
    with console.progress_bar(rounds) as show:
        for done in trainer.rounds(rounds):
            logged = learner.logger.name_to_value
            live = {label: logged[key] for key, label in _LIVE_FIGURES.items() if key in logged}
            show(done, live | {"ticks/s": learner.num_ticks / (time.perf_counter() - began)})
            if done % every == 0 or done == rounds:
                selection.consider(done)
    learner.logger.close()

    best = read_checkpoint(out, "best")
    restore(learner.policy, best, "policy")
    restore(trainer.discriminator, best, "discriminator")
    console.say(f"Testing the checkpoint of round {best['round']}")
    learned = Learned(learner.policy, trainer.discriminator, out, best["round"])
    run_test(wiring, wiring.network_agent(learner.policy), learned)


def _set_up(wiring: Wiring) -> AdversarialTrainer:
    """Build every part, which checks every setting, and only then clone."""
    config, learner = wiring.config, wiring.learner()
    discriminator = (_adopted if wiring.is_frozen else Wiring.discriminator)(wiring, learner.policy)
    demonstrations = wiring.demonstrations()
    with named("reward"):
        trainer = AdversarialTrainer(
            learner,
            discriminator,
            demonstrations,
            buffer_size=config["train"]["buffer_size"],
            random_share=config["train"]["random_share"],
            frozen=wiring.is_frozen,
            **config["reward"],
        )
    learner.policy.inputs.fit(demonstrations.transitions.obs)
    if config["cloning"]["steps"] or config["cloning"]["lasting_weight"]:
        with named("cloning"):
            learner.clone(demonstrations.decisions(wiring.planner), **config["cloning"])
    ticks = len(demonstrations.transitions.obs)
    console.say(f"Learning from {len(demonstrations):,} demonstrations, {ticks:,} ticks in all")
    return trainer


def _adopted(wiring: Wiring, policy: OptionsPolicy) -> Any:
    """Another run's discriminator. Its settings go into this run's config."""
    node = wiring.config["discriminator"]
    with named("discriminator.run"):
        source = load_run(node["run"], checkpoint=node["checkpoint"])
        source.check_spaces(wiring.task)
    theirs = source.config["discriminator"]
    node["model"] = theirs if "_target_" in theirs else theirs["model"]
    discriminator = wiring.discriminator(policy)
    restore(discriminator, read_checkpoint(Path(node["run"]), node["checkpoint"]), "discriminator")
    return discriminator


class _Selection:
    """Validates, and keeps the best and the last checkpoint. Of equal scores the later wins."""

    def __init__(self, wiring: Wiring, trainer: AdversarialTrainer, out: Path) -> None:
        self._wiring, self._trainer, self._out, self._best = wiring, trainer, out, -math.inf

    def consider(self, done: int) -> None:
        learner = self._trainer.learner
        metrics, score = self._wiring.task.validate(self._wiring.network_agent(learner.policy))
        for name, value in (metrics | {"score": score}).items():
            if value is not None:
                learner.logger.record(f"val/{name}", value)
        is_best, self._best = score >= self._best, max(score, self._best)
        parts = {"policy": learner.policy, "discriminator": self._trainer.discriminator}
        for name in ("last", "best") if is_best else ("last",):
            save_checkpoint(self._out, name, parts, round=done, validation=metrics)
        shown = {name: metrics[name] for name in _VALIDATION_FIGURES if name in metrics}
        console.say(f"round {done:>4}  {console.in_a_line(shown)}{'  best' * is_best}")
