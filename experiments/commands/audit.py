"""`hrl audit`: judge the learned reward of a stored run."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discriminators import Airl, OptionGail
from discriminators.audit import Audit, Evidence, audit
from discriminators.audit.auditor import TRUE_REWARD
from discriminators.audit.episodes import sort_evidence, with_decisions
from discriminators.audit.model_adapter import adapt
from experiments.commands.retrain import check_retraining, retrain
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.console import say, show_table
from experiments.evaluation.agents import network_agent
from experiments.experiment import Experiment
from experiments.loading import Run, load_beside
from experiments.report.audit import write_audit_page
from experiments.report.driving.reward_maps import reward_maps
from experiments.runs.checkpoints import CHECKPOINTS
from experiments.runs.files import write_json
from experiments.tasks import DrivingTask
from experiments.tasks.task import Agent, evenly
from experiments.training.warm_start import check_same_options
from hrl.errors import InputError, errors_about
from hrl.rollouts import Episode
from hrl.runtime.checks import check_count
from hrl.transitions import Trajectory

FORMAT_VERSION = 1
_MOST_SINGLE_TICKS = 2000  # of demonstrations that `demo_stride` has thinned


def main(config: Config, out: Path) -> None:
    """Audit the reward of `run=`, and write `audit.json` and `audit.html` into `out`."""
    if config.run is None:
        raise InputError("say whose reward to audit: run=DIR")
    most, folder = config.audit.episodes, Path(config.run)
    check_count("audit.episodes", most)
    if config.audit.retrain:
        check_retraining(config)
    as_trained = copy.deepcopy(config)  # before the splits are filled in
    experiment = Experiment(config)
    run = Run(experiment, config.checkpoint)
    subject, others = adapt(run.discriminator), _other_rewards(experiment, folder)
    experiment.prepare("train", "test")
    original = network_agent(run.policy, experiment)
    sampling = original._replace(policy=run.policy.acting(deterministic=False))  # as in training
    evidence = _collect_evidence(experiment, sampling, most)
    settings = {"gamma": config.gamma, "seed": config.seed, **to_plain(config.reward)}
    retraining = None
    if config.audit.retrain:
        retraining = retrain(as_trained, experiment.task, original, evidence.expert_terminates, out)
    found = audit(run.discriminator, evidence, against=others, retraining=retraining, **settings)

    write_json(out / "audit.json", _audit_json(found, config))
    maps = []
    if isinstance(task := experiment.task, DrivingTask):
        egos = evenly(task.egos("test"), most)
        maps.append(reward_maps(task, egos, subject, experiment.planner, evidence))
    write_audit_page(out / "audit.html", folder, found, maps)
    show_table(found.figures)
    for finding in found.findings:
        say(f"{finding.level:>7}  {finding.text}")


def _collect_evidence(experiment: Experiment, agent: Agent, most: int) -> Evidence:
    """Run at most `most` episodes of each driver: expert, policy, noisy ones and probes."""
    task, held_out = experiment.task, experiment.config.audit.demos

    def run(driver: Agent, noise: float = 0.0, split: str = "test") -> list[Episode]:
        return task.episodes(driver, split, most=most, noise=noise)

    best, policy = task.expert() if task.has_expert else agent, run(agent)
    probes = {name: run(Agent(probe)) for name, probe in task.probes().items()}
    whole, stride = experiment.whole_demonstrations, experiment.config.demo_stride
    shown = evenly(whole.every(stride).trajectories, most if stride == 1 else _MOST_SINGLE_TICKS)
    evidence = sort_evidence(
        task.observation_space,
        run(best) if task.has_expert else None,
        policy,
        lambda noise: run(best, noise),
        probes,
        (shown, with_decisions(run(agent, split="train"))),
    )
    evidence = replace(evidence, demonstrations=whole.trajectories)
    if held_out is None:
        return evidence
    if held_out == experiment.config.demos:
        raise InputError("audit.demos must be other demonstrations than those of the training")
    expert: Sequence[Trajectory] = experiment.stored_demonstrations(held_out).trajectories
    return replace(evidence, expert=evenly(expert, most))


def _other_rewards(experiment: Experiment, audited_run: Path) -> dict[str, Any]:
    """Load what `against=` names: runs, checkpoint files, `best`, `last`, or `true`."""
    given, others = experiment.config.against, dict[str, Any]()
    for name in [] if given is None else given if isinstance(given, list) else [given]:
        if name is True or name == TRUE_REWARD:
            others["the true reward"] = TRUE_REWARD
            continue
        folder, checkpoint = Path(str(name)).expanduser(), "best"
        if name in CHECKPOINTS:
            folder, checkpoint, name = audited_run, name, f"its {name} checkpoint"
        elif folder.suffix == ".pt":
            folder, checkpoint = folder.absolute().parent.parent, folder.stem
        with errors_about("against"):
            other = load_beside(experiment, folder, checkpoint, experiment.config.device)
        others[str(name)] = other.discriminator
        if isinstance(other.discriminator, Airl | OptionGail):
            try:
                check_same_options(other, folder, experiment, "its reward")
            except InputError as error:
                say(f"{name}: {error}")
                others[str(name)] = None
    return others


def _audit_json(found: Audit, config: Config) -> dict[str, Any]:
    endings = {
        kind: {
            name: {"episodes": len(one.learned)}
            | {k: float(v.mean()) for k, v in one._asdict().items()}
            for name, one in ways.items()
        }
        for kind, ways in found.endings.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "run": config.run,
        "checkpoint": config.checkpoint,
        **found.figures,
        "long_episodes": found.long_episodes,
        "intervals": {k: v for k, v in found.intervals.items() if not math.isnan(v[0])},
        "epic_by_reward": {name: one and one[0] for name, one in found.epic.items()},
        "returns": endings,
        "importance": {name: one._asdict() for name, one in found.importance.items()},
        "findings": [finding._asdict() for finding in found.findings],
    }
