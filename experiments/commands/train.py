"""`hrl train`: clone, train adversarially, keep the best checkpoint on validation, and test it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments import console
from experiments.config.instantiate import named
from experiments.config.overrides import Overrides
from experiments.evaluation.final_test import check_outputs, run_test
from experiments.experiment import Wiring
from experiments.loading import load_run
from experiments.report.run import Learned
from experiments.runs.checkpoints import read_checkpoint, restore
from experiments.runs.files import StoredRun, read_run, write_run
from experiments.runs.provenance import facts_of, scheduler_job
from experiments.runs.safe_writing import Draft
from experiments.tasks.data.splits import SPLITS
from experiments.training.progress import Progress, newest_state
from experiments.training.resuming import (
    check_same_data,
    check_same_settings,
    resumed_config,
    resumed_rounds,
)
from experiments.training.signals import Interruptions
from hrl.adversarial import AdversarialTrainer
from hrl.errors import InputError
from hrl.learners import OptionsPolicy
from hrl.networks import spread
from hrl.options import TickBuffer
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_count, check_vacant

_LIVE_FIGURES = {
    "rollout/success_rate": "success",
    "train/reward_mean": "reward",
    "discriminator/accuracy": "D accuracy",
}
_VALIDATION_FIGURES = ("arrival_rate", "rwse_10s_m", "accel_jsd", "return_mean", "collision_rate")


def main(config: dict[str, Any], typed: Overrides) -> None:
    out = Path(config["out"])
    before = _run_to_resume(out, config["resume"])
    if before is not None:
        config = resumed_config(before, config, typed)
    wiring = Wiring(config)
    _check(wiring)
    wiring.start(*SPLITS)
    facts, state = facts_of(wiring, "train"), None
    facts["options"] = typed.options if before is None else before.header["options"]
    if before is not None:
        check_same_settings(before, config)
        check_same_data(before, facts["data"])
        if (state := newest_state(out)) is not None:
            config["train"]["rounds"] = resumed_rounds(out, state, config, typed)
    check_outputs(wiring)
    if config["data"]["val"] and config["data"]["val"] == config["data"]["train"]:
        console.say("No recording is left for validation, so the training ones serve.")
    trainer = _set_up(wiring, from_the_start=state is None)
    with spread(trainer.learner.policy, trainer.discriminator):
        _clone(wiring, trainer, from_the_start=state is None)
        draft = Draft(out)
        write_run(draft.folder, config, facts)
        progress = Progress(trainer, out, draft, before)
        with _naming_the_checkpoint(progress):
            progress.start(state)
            _train(wiring, trainer, progress)
            _test_the_best(wiring, trainer, facts, draft.folder)
        progress.finish()


def _check(wiring: Wiring) -> None:
    """Refuse, before any data is read, the settings that no constructor sees until later."""
    config = wiring.config
    check_count("train.rounds", config["train"]["rounds"], least=0)
    check_count("train.validate_every", config["train"]["validate_every"])
    check_count("train.save_every", config["train"]["save_every"])
    check_count("train.buffer_size", config["train"]["buffer_size"], least=1000)
    if config["run"] or config["model"]:
        raise InputError("run= and model= are for hrl evaluate and hrl demos, not for train")
    observations = wiring.task.observation_space
    with named("train"):
        TickBuffer(config["train"]["buffer_size"])._check_size(observations)
    with named("reward"):
        TrainingReward(**config["reward"])


def _test_the_best(
    wiring: Wiring, trainer: AdversarialTrainer, facts: dict[str, Any], folder: Path
) -> None:
    learner, best = trainer.learner, read_checkpoint(folder, "best")
    restore(learner.policy, best, "policy")
    restore(trainer.discriminator, best, "discriminator")
    console.say(f"Testing the checkpoint of round {best['round']}")
    learned = Learned(learner.policy, trainer.discriminator, folder, best["round"])
    run_test(wiring, wiring.network_agent(learner.policy), learned, facts, folder)


def _run_to_resume(out: Path, asked: bool) -> StoredRun | None:
    """The run in `out`, if there is one. A job that is queued again need not ask."""
    if not (out / "run.json").exists():
        check_vacant(out)
        return None
    run, job = read_run(out), scheduler_job()
    if not asked and (job is None or job != run.header.get("job")):
        raise InputError(f"{out} holds a run; say resume=true to go on with it, or name another")
    return run


@contextmanager
def _naming_the_checkpoint(progress: Progress) -> Iterator[None]:
    """A failure says which checkpoint is left."""
    try:
        yield
    except (FloatingPointError, InputError, OSError) as error:
        kept = f". The checkpoint of round {progress.saved} is sound: resume=true goes on from it"
        advice = "" if progress.saved is None else kept
        raise InputError(f"the training has stopped: {error}{advice}") from error


def _train(wiring: Wiring, trainer: AdversarialTrainer, progress: Progress) -> None:
    settings, learner, stops = wiring.config["train"], trainer.learner, Interruptions()
    rounds = settings["rounds"]

    def between_rounds(done: int) -> None:
        if done % settings["validate_every"] == 0 or done == rounds:
            _validate(wiring, trainer, progress, done)
        if saves := bool(stops.waiting) or done % settings["save_every"] == 0 or done == rounds:
            progress.save(done, rounds)
        if saves and stops.waiting:
            console.say(f"Saved after round {done}; resume=true goes on from there")
            stops.deliver()

    with stops.put_off(), console.progress_bar(rounds) as show:
        if progress.saved is None:
            between_rounds(0)
            learner.logger.dump(0)
        else:
            console.say(f"Going on after round {progress.saved}")
        before, ticks, began = progress.saved or 0, learner.num_ticks, time.perf_counter()
        for done in trainer.rounds(rounds - before):
            logged = learner.logger.name_to_value
            live = {label: logged[key] for key, label in _LIVE_FIGURES.items() if key in logged}
            live["ticks/s"] = (learner.num_ticks - ticks) / (time.perf_counter() - began)
            show(before + done, live)
            between_rounds(before + done)
    learner.logger.close()


def _validate(wiring: Wiring, trainer: AdversarialTrainer, progress: Progress, done: int) -> None:
    metrics = wiring.task.validate(wiring.network_agent(trainer.learner.policy))
    for name, value in (metrics | {"score": wiring.task.score(metrics)}).items():
        if value is not None:
            trainer.learner.logger.record(f"val/{name}", value)
    is_best = progress.validated(done, metrics, wiring.task.score)
    shown = {name: metrics[name] for name in _VALIDATION_FIGURES if name in metrics}
    console.say(f"round {done:>4}  {console.in_a_line(shown)}{'  best' * is_best}")


def _set_up(wiring: Wiring, from_the_start: bool) -> AdversarialTrainer:
    """Build every part, which checks every setting."""
    config, learner = wiring.config, wiring.learner()
    adopts = wiring.is_frozen and from_the_start  # or else its weights are in the checkpoint
    discriminator = (_adopted if adopts else Wiring.discriminator)(wiring, learner.policy)
    demonstrations = wiring.demonstrations()
    with named("train"):
        return AdversarialTrainer(
            learner,
            discriminator,
            demonstrations,
            buffer_size=config["train"]["buffer_size"],
            random_share=config["train"]["random_share"],
            frozen=wiring.is_frozen,
            **config["reward"],
        )


def _clone(wiring: Wiring, trainer: AdversarialTrainer, from_the_start: bool) -> None:
    shown, settings = trainer.demonstrations, wiring.config["cloning"]
    trainer.learner.policy.inputs.fit(shown.transitions.obs)
    if settings["steps"] or settings["lasting_weight"]:
        steps = settings["steps"] if from_the_start else 0
        with named("cloning"):
            trainer.learner.clone(shown.decisions(wiring.planner), **settings | {"steps": steps})
    ticks = len(shown.transitions.obs)
    console.say(f"Learning from {len(shown):,} demonstrations, {ticks:,} ticks in all")


def _adopted(wiring: Wiring, policy: OptionsPolicy) -> Any:
    """Another run's discriminator. Its settings go into this run's config."""
    node = wiring.config["discriminator"]
    with named("discriminator.run"):
        source = load_run(node["run"], checkpoint=node["checkpoint"], trust=wiring.config["trust"])
        source.check_spaces(wiring.task)
    theirs = source.config["discriminator"]
    node["model"] = theirs if "_target_" in theirs else theirs["model"]
    discriminator = wiring.discriminator(policy)
    restore(discriminator, read_checkpoint(Path(node["run"]), node["checkpoint"]), "discriminator")
    return discriminator
