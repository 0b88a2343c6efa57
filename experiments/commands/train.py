"""`hrl train`: clone, train adversarially, keep the best checkpoint on validation, and test it."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from discriminators import Constant
from experiments.config.command_line import CommandLine
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.console import RoundLines, format_figures, progress_bar, say
from experiments.evaluation.agents import network_agent
from experiments.evaluation.final_test import check_test_settings, run_test
from experiments.experiment import Experiment
from experiments.report.run import TrainedModels
from experiments.runs.checkpoints import read_checkpoint, restore, restore_options
from experiments.runs.files import write_run
from experiments.runs.learned_options import write_options
from experiments.runs.safe_writing import Draft
from experiments.runs.user_code import check_same_code
from experiments.tasks.data.splits import SPLITS
from experiments.tracking import Tracker
from experiments.training.checkpointer import Checkpointer
from experiments.training.finding_options import find_options
from experiments.training.resuming import checkpoint_to_resume, find_run_to_resume, reopen
from experiments.training.signals import StopSignals
from experiments.training.states_only import adapt_to_states
from experiments.training.turning import rounds_over_windows, tell_of_windows, turn_to_round
from experiments.training.warm_start import first_discriminator, init_record
from hrl.adversarial import AdversarialTrainer
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError, errors_about
from hrl.learners.off_policy import OffPolicyLearner
from hrl.networks import data_parallel
from hrl.rewards import TrainingReward
from hrl.runtime.checks import check_count, check_range
from planners.learned import LatentOptions, OptionCritic

_LIVE_FIGURES = {
    "rollout/success_rate": "success",
    "train/reward_mean": "reward",
    "discriminator/accuracy": "D accuracy",
}
_VALIDATION_FIGURES = (
    *("collision_rate", "told_apart", "accel_w1_mps2", "jerk_w1_mps3", "energy_score_10s_m"),
    *("rwse_10s_all_m", "ade_5s_m", "arrival_rate", "trip_time_ratio", "return_mean"),
)


def main(config: Config, command_line: CommandLine) -> None:
    """Train into `config.out`, or go on with the training that is there."""
    # Load the data, and refuse bad settings before any time is spent on training.
    _check_settings(config)
    out = Path(config.out)
    if (resumed := find_run_to_resume(out, config.resume)) is None:
        experiment, checkpoint = Experiment(config), None
        experiment.prepare(*SPLITS)
    else:
        experiment = reopen(resumed, config, command_line)
        config = experiment.config  # the run keeps its own settings
        checkpoint = checkpoint_to_resume(config, command_line)
    check_test_settings(experiment)
    tell_of_windows(experiment)
    turn_to_round(experiment, checkpoint["round"] if checkpoint else 0)

    # Build the planner, the learner and the discriminator.
    is_new = checkpoint is None
    if resumed is None:
        adapt_to_states(experiment, command_line.keys)
    find_options(experiment, command_line.keys)
    trainer = _build_trainer(experiment, is_new)
    header = _header(experiment, command_line, is_new)

    # Clone the expert, train in rounds, and test the best weights.
    with (
        Tracker(config, header["tracker"]) as tracker,
        data_parallel(trainer.learner.policy, trainer.discriminator),
    ):
        header["tracker"] = tracker.record
        _clone(experiment, trainer, is_new)
        _tell_of_demonstrations(experiment, trainer.demonstrations)
        draft = Draft(out)
        write_options(draft.folder, experiment.learned_options)
        write_run(draft.folder, config, header)
        checkpointer = Checkpointer(trainer, config, draft, resumed)
        with checkpointer.explaining_failures():
            checkpointer.start(checkpoint)
            _train_in_rounds(experiment, trainer, checkpointer, tracker)
            _test_the_best(experiment, trainer, header, draft.folder, tracker)
        checkpointer.finish()


def _check_settings(config: Config) -> None:
    """Refuse, before any data is read, the settings that no constructor sees until later."""
    train = config.train
    check_count("train.rounds", train.rounds, least=0)
    check_count("train.validate_every", train.validate_every)
    check_range("train.keep_best_from", train.keep_best_from, 0, 1)
    check_count("train.save_every", train.save_every)
    check_count("train.buffer_size", train.buffer_size, least=1000)
    if 0 < config.env.node.get("first_rounds", 0) >= train.rounds:
        raise InputError("train.rounds must be more than env.first_rounds")
    if config.run or config.model:
        raise InputError(
            "run= and model= are for hrl evaluate and hrl demos, not for train; "
            "init=DIR starts from a run"
        )
    with errors_about("reward"):
        TrainingReward(env_weight=config.reward.env_weight, per_tick=config.reward.per_tick)


def _build_trainer(experiment: Experiment, is_new: bool) -> AdversarialTrainer:
    """Build every part, which checks every setting."""
    config, learner = experiment.config, experiment.learner()
    if is_new:  # later, checkpoints hold the weights
        discriminator = first_discriminator(experiment, learner.policy)
    else:
        discriminator = experiment.discriminator(learner.policy)
    demonstrations = _demonstrations(experiment, discriminator)
    option_learner = _option_learner(experiment, learner, discriminator)
    with errors_about("train"):
        _replay_expert(experiment, learner, demonstrations)
        return AdversarialTrainer(
            learner,
            discriminator,
            demonstrations,
            env_weight=config.reward.env_weight,
            per_tick=config.reward.per_tick,
            buffer_size=config.train.buffer_size,
            random_share=config.train.random_share,
            past_share=config.train.past_share,
            frozen=isinstance(config.discriminator, FrozenConfig),
            option_learner=option_learner,
        )


def _option_learner(experiment: Experiment, learner: Any, reward: Any) -> OptionCritic | None:
    settings, options = to_plain(experiment.config.option_critic), experiment.learned_options
    if not settings.pop("enabled"):
        return None
    assert isinstance(options, LatentOptions)
    with errors_about("option_critic"):
        critic = OptionCritic(options, learner, **settings)
        critic.check_reward(TrainingReward(reward))
    return critic


def _replay_expert(experiment: Experiment, learner: Any, demonstrations: Demonstrations) -> None:
    if share := experiment.config.train.expert_share:
        if not isinstance(learner, OffPolicyLearner):
            raise InputError("expert_share needs a learner with a replay buffer: sac or dqn")
        learner.replay_expert(demonstrations, experiment.planner, share)


def _demonstrations(experiment: Experiment, discriminator: Any) -> Demonstrations:
    """The expert's. If there is none and nothing imitates, random ones set the inputs' scale."""
    config = experiment.config
    imitates = config.cloning.steps or config.cloning.lasting_weight or config.train.expert_share
    if experiment.has_demonstrations or imitates or not isinstance(discriminator, Constant):
        return experiment.demonstrations()
    return experiment.random_episodes()


def _header(experiment: Experiment, command_line: CommandLine, is_new: bool) -> dict[str, Any]:
    """The content of `run.json`. A resumed run keeps what that says of its beginning."""
    header, resumed = experiment.run_header("train"), experiment.sources.own
    header["init"] = init_record(experiment.config, resumed, "init" in command_line.keys)
    if resumed is None:
        return header | {"options": command_line.options}
    if not is_new:
        check_same_code(resumed.folder, resumed.header["code"])
        header["code"] |= resumed.header["code"]  # its first rounds were still made with that
    return header | {key: resumed.header[key] for key in ("options", "tracker")}


def _clone(experiment: Experiment, trainer: AdversarialTrainer, is_new: bool) -> None:
    """Fit the policy to the demonstrations. A resumed one only gets its lasting loss back."""
    demonstrations, cloning = trainer.demonstrations, experiment.config.cloning
    trainer.learner.policy.inputs.fit(demonstrations.transitions.obs)
    if cloning.steps or cloning.lasting_weight:
        try:
            decisions = demonstrations.decisions(experiment.planner)
        except InputError as error:
            without = "cloning.steps=0 cloning.lasting_weight=0"
            raise InputError(f"{error}; to train without cloning, give {without}") from None
        arguments = to_plain(cloning) | {"steps": cloning.steps if is_new else 0}
        with errors_about("cloning"):
            trainer.learner.clone(decisions, **arguments)


def _follow_window(experiment: Experiment, trainer: AdversarialTrainer) -> None:
    """Learn from the expert in the scenarios or the env to which the training has turned."""
    if experiment.config.demos is None and experiment.task.has_expert:
        trainer.demonstrations = experiment.demonstrations()
        _replay_expert(experiment, trainer.learner, trainer.demonstrations)
        _clone(experiment, trainer, is_new=False)


def _tell_of_demonstrations(experiment: Experiment, demonstrations: Demonstrations) -> None:
    ticks, stride = len(demonstrations.transitions.obs), experiment.config.demo_stride
    if not experiment.has_demonstrations:
        say(f"No demonstrations: {ticks:,} random ticks set the scale of the observations")
    elif stride > 1:
        say(f"Learning from {ticks:,} ticks, one in {stride} of the demonstrations'")
    else:
        say(f"Learning from {len(demonstrations):,} demonstrations, {ticks:,} ticks in all")


def _train_in_rounds(
    experiment: Experiment,
    trainer: AdversarialTrainer,
    checkpointer: Checkpointer,
    tracker: Tracker,
) -> None:
    """Run the rounds that are left. Between them, validate, save, and obey a signal to stop."""
    train, learner, signals = experiment.config.train, trainer.learner, StopSignals()
    before, began = checkpointer.saved_round or 0, time.perf_counter()
    lines = RoundLines(before, train.rounds)

    def after_round(done: int) -> None:
        validates = done % train.validate_every == 0 or done == train.rounds
        lines.after(done, _validate(experiment, trainer, checkpointer, done) if validates else "")
        tracker.log_round(done, learner.logger.name_to_value)
        if saves := bool(signals.waiting) or done % train.save_every == 0 or done == train.rounds:
            checkpointer.save(done, train.rounds)
        if saves and signals.waiting:
            say(f"Saved after round {done}; resume=true goes on from there")
            signals.deliver()

    with signals.deferred(), progress_bar(train.rounds) as show:
        if checkpointer.saved_round is None:
            after_round(0)
            learner.logger.dump(0)
        else:
            say(f"Going on after round {checkpointer.saved_round}")
        ticks = learner.num_ticks
        after_turn = partial(_follow_window, experiment, trainer)
        for done in rounds_over_windows(experiment, trainer, before, after_turn):
            logged = learner.logger.name_to_value
            live = {label: logged[key] for key, label in _LIVE_FIGURES.items() if key in logged}
            live["ticks/s"] = (learner.num_ticks - ticks) / (time.perf_counter() - began)
            show(done, live)
            after_round(done)
    learner.logger.close()


def _validate(
    experiment: Experiment, trainer: AdversarialTrainer, checkpointer: Checkpointer, done: int
) -> str:
    """Validate, keep the weights if they are the best, and return the figures to print."""
    metrics = experiment.task.validate(network_agent(trainer.learner.policy, experiment))
    has_score = experiment.config.has_score
    score = experiment.task.score if has_score else lambda _: 0.0  # a tie goes to the later
    for name, value in (metrics | {"score": score(metrics) if has_score else None}).items():
        if value is not None:
            trainer.learner.logger.record(f"val/{name}", value)
    train = experiment.config.train
    first_kept = train.keep_best_from * train.rounds
    if first_rounds := experiment.config.env.node.get("first_rounds"):
        first_kept = max(first_kept, first_rounds + 1)
    is_best = checkpointer.note_validation(done, metrics, score, first_kept)
    shown = {name: metrics[name] for name in _VALIDATION_FIGURES if metrics.get(name) is not None}
    return format_figures(shown) + "  best" * (has_score and is_best and done >= first_kept)


def _test_the_best(
    experiment: Experiment,
    trainer: AdversarialTrainer,
    header: dict[str, Any],
    folder: Path,
    tracker: Tracker,
) -> None:
    """Note the best checkpoint's validation score, for a search, and test that checkpoint."""
    task, policy, best = experiment.task, trainer.learner.policy, read_checkpoint(folder, "best")
    score = float(task.score(best["validation"])) if experiment.config.has_score else None
    header["validation"] = {"round": best["round"], "score": score}
    if not experiment.config.test:
        write_run(folder, experiment.config, header)
        return
    restore(policy, best, "policy")
    restore(trainer.discriminator, best, "discriminator")
    restore_options(experiment.learned_options, best)
    say(f"Testing the checkpoint of round {best['round']}")
    trained = TrainedModels(policy, trainer.discriminator, folder, best["round"])
    run_test(experiment, network_agent(policy, experiment), trained, header, folder, tracker)
