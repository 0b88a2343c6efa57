"""`rounds_over_windows`: a training's rounds, between which it turns to other scenarios or envs."""

from collections.abc import Callable, Iterator

from experiments.console import say
from experiments.experiment import Experiment
from experiments.tasks import DrivingTask, GymTask
from hrl.adversarial import AdversarialTrainer
from hrl.runtime.seeds import derive_seed


def turn_to_round(experiment: Experiment, number: int) -> bool:
    """Hold the training's window or env of that round, and return whether it is another."""
    task, window = experiment.task, max(number - 1, 0) // experiment.config.data.window_rounds
    if isinstance(task, GymTask):
        has_turned = task.turn_to(number)
    else:
        has_turned = isinstance(task, DrivingTask) and task.windows["train"].turn_to(window)
    if has_turned and experiment.config.demos is None:  # or the envs would tell the sides apart
        vars(experiment).pop("whole_demonstrations", None)
    return has_turned


def rounds_over_windows(
    experiment: Experiment, trainer: AdversarialTrainer, done: int, after_turn: Callable[[], None]
) -> Iterator[int]:
    """Run the rounds after those that are `done`, and yield each one's number.

    `after_turn` is called once the learner has the env of another window.
    """
    config, learner = experiment.config, trainer.learner
    rounds = trainer.rounds(config.train.rounds - done)
    for number in range(done + 1, config.train.rounds + 1):
        if turn_to_round(experiment, number):
            if number > done + 1:
                learner.logger.dump(learner.num_timesteps)  # as the old `rounds` would have
            env = experiment.options_env()
            env.seed(derive_seed(f"envs of round {number}", config.seed))
            learner.set_env(env)
            after_turn()
            rounds = trainer.rounds(config.train.rounds - number + 1)
        next(rounds)
        yield number
    next(rounds, None)


def tell_of_windows(experiment: Experiment) -> None:
    """Say how many of its scenarios a training will see, if it cannot hold them all at once."""
    task, config = experiment.task, experiment.config
    if not isinstance(task, DrivingTask):
        return
    if len(train := task.windows["train"]) > 1:
        seen = train.scenarios_in(max(-(-config.train.rounds // config.data.window_rounds), 1))
        say(
            f"Training on {seen:,} of {train.scenarios:,} scenarios, in windows of about "
            f"{train.scenarios // len(train):,} for {config.data.window_rounds} rounds each"
        )
    if len(val := task.windows["val"]) > 1:
        say(f"Validating on {val.scenarios_in(1):,} of {val.scenarios:,} scenarios")
