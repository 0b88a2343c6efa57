"""`audit.retrain=true`: train new policies on a run's frozen reward and on a constant."""

import copy
import json
from pathlib import Path

from discriminators.audit import Retraining
from experiments.commands import train
from experiments.config.command_line import CommandLine
from experiments.config.instantiate import Component
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.schema.root import AuditConfig, CloningConfig, VideoConfig
from experiments.console import say
from experiments.runs.files import read_run
from experiments.runs.learned_options import is_learned
from experiments.tasks.task import Agent, Metrics, Task
from hrl.errors import InputError
from hrl.runtime.checks import check_count
from hrl.settings.training import RewardSettings

_CONSTANT = 0.1  # the size of the control's reward for each tick


def check_retraining(config: Config) -> None:
    """Refuse a number of rounds in which nothing could be learned."""
    if config.audit.retrain_rounds is not None:
        check_count("audit.retrain_rounds", config.audit.retrain_rounds)
    elif not config.train.rounds:
        raise InputError("the run has no rounds, so audit.retrain needs audit.retrain_rounds")


def retrain(
    config: Config, task: Task, original: Agent, expert_terminates: bool, out: Path
) -> Retraining:
    """Write the runs `retrained` and `retrained_control` into `out`, and return the three scores.

    The constant has the sign that suits the task. It is a cost of time if the expert's episodes
    terminate, and otherwise a reward for staying alive.
    """
    frozen = FrozenConfig(run=str(config.run), checkpoint=config.checkpoint)
    value = -_CONSTANT if expert_terminates else _CONSTANT
    constant = Component({"_target_": "discriminators.Constant", "value": value})
    say("Training a new policy on the frozen reward alone")
    on_reward = _train_from_nothing(config, frozen, out / "retrained")
    say(f"Training a new policy on a constant reward of {value} a tick")
    on_constant = _train_from_nothing(config, constant, out / "retrained_control")
    tests = on_reward, on_constant, task.test(original).metrics
    return Retraining(*(_score(task, metrics) for metrics in tests))


def _train_from_nothing(config: Config, reward: Component | FrozenConfig, out: Path) -> Metrics:
    """Train with the run's settings and the next seed, on nothing but `reward`."""
    new = copy.deepcopy(config)
    new.discriminator, new.reward, new.cloning = reward, RewardSettings(), CloningConfig(steps=0)
    new.train.expert_share = 0.0
    new.train.rounds = config.audit.retrain_rounds or config.train.rounds
    new.run, new.against, new.audit, new.video = None, None, AuditConfig(), VideoConfig()
    new.seed, new.checkpoint, new.out = config.seed + 1, "best", str(out)
    new.name = config.name and f"{config.name}, {out.name}"
    new.test = True
    if is_learned(config.planner.node):
        new.planner = new.planner.with_arguments(**{"from": config.run})
    options = read_run(Path(str(config.run))).header["options"] or {}
    options |= {"discriminator": "frozen" if isinstance(reward, FrozenConfig) else "constant"}
    out.mkdir(parents=True)
    train.main(new, CommandLine(keys=[], groups=[], options=options, arguments=[]))
    return json.loads((out / "metrics.json").read_text("utf-8"))


def _score(task: Task, metrics: Metrics) -> float:
    """The normalised score, or else the mean return, or else the score that picks checkpoints."""
    known = (metrics.get(key) for key in ("normalized_score", "return_mean"))
    return next((score for score in known if score is not None), task.score(metrics))
