"""`hrl audit`: is a run's learned reward any good?"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from discriminators.audit import Audit, Evidence, audit
from discriminators.audit.auditor import TRUE_REWARD
from discriminators.audit.episodes import recorded, sort_evidence
from discriminators.audit.model_adapter import subject_of
from experiments import console
from experiments.config.instantiate import named
from experiments.experiment import Wiring
from experiments.loading import Run, load_run
from experiments.report.audit import write_audit_page
from experiments.report.driving.reward_maps import reward_maps
from experiments.runs.checkpoints import CHECKPOINTS
from experiments.runs.files import write_json
from experiments.tasks import DrivingTask
from experiments.tasks.task import Agent, evenly
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.rollouts import Episode
from hrl.runtime.checks import check_count
from hrl.transitions import Trajectory

FORMAT_VERSION = 1


def main(config: dict[str, Any], out: Path) -> None:
    if config["run"] is None:
        raise InputError("say whose reward to audit: run=DIR")
    most, folder = config["audit"]["episodes"], Path(config["run"])
    check_count("audit.episodes", most)
    wiring = Wiring(config | {"deterministic": False})  # it has trained against sampled options
    run = Run(folder, wiring, config["checkpoint"])
    subject, others = subject_of(run.discriminator), _others(config, wiring)
    wiring.start("train", "test")
    evidence = _evidence(wiring, wiring.network_agent(run.policy), most)
    settings = {"gamma": config["learner"]["gamma"], "seed": config["seed"], **config["reward"]}
    found = audit(run.discriminator, evidence, against=others, **settings)

    write_json(out / "audit.json", _document(found, config))
    maps = []
    if isinstance(task := wiring.task, DrivingTask):
        egos = evenly(task.egos("test"), most)
        maps.append(reward_maps(task, egos, subject, wiring.planner, evidence))
    write_audit_page(out / "audit.html", folder, found, maps)
    console.show_table(found.figures)
    for finding in found.findings:
        console.say(f"{finding.level:>7}  {finding.text}")


def _evidence(wiring: Wiring, agent: Agent, most: int) -> Evidence:
    task, held_out = wiring.task, wiring.config["audit"]["demos"]

    def run(driver: Agent, noise: float = 0.0, split: str = "test") -> list[Episode]:
        return task.episodes(driver, split, most=most, noise=noise)

    best, policy = task.expert() if task.has_expert else agent, run(agent)
    probes = {name: run(Agent(probe)) for name, probe in task.probes().items()}
    shown = evenly(wiring.demonstrations().trajectories, most)
    evidence = sort_evidence(
        task.observation_space,
        run(best) if task.has_expert else None,
        policy,
        lambda noise: run(best, noise),
        probes,
        (shown, recorded(run(agent, split="train"))),
    )
    if held_out is None:
        return evidence
    if held_out == wiring.config["demos"]:
        raise InputError("audit.demos must be other demonstrations than those of the training")
    spaces = task.observation_space, task.action_space
    expert: Sequence[Trajectory] = Demonstrations.load(held_out, *spaces).trajectories
    return replace(evidence, expert=evenly(expert, most))


def _others(config: dict[str, Any], wiring: Wiring) -> dict[str, Any]:
    """The rewards that `against=` names: runs, their checkpoint files, this run's, or `true`."""
    given, others = config["against"], dict[str, Any]()
    for name in [] if given is None else given if isinstance(given, list) else [given]:
        if name is True or name == TRUE_REWARD:
            others["the true reward"] = TRUE_REWARD
            continue
        folder, checkpoint = Path(str(name)).expanduser(), "best"
        if name in CHECKPOINTS:
            folder, checkpoint, name = Path(config["run"]), name, f"its {name} checkpoint"
        elif folder.suffix == ".pt":
            folder, checkpoint = folder.absolute().parent.parent, folder.stem
        with named("against"):
            other = load_run(
                folder, checkpoint=checkpoint, device=str(wiring.device), trust=config["trust"]
            )
            other.check_spaces(wiring.task)
            others[str(name)] = other.discriminator
    return others


def _document(found: Audit, config: dict[str, Any]) -> dict[str, Any]:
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
        **{key: config[key] for key in ("run", "checkpoint")},
        **found.figures,
        "intervals": {k: v for k, v in found.intervals.items() if not math.isnan(v[0])},
        "epic_by_reward": {name: one and one[0] for name, one in found.epic.items()},
        "returns": endings,
        "importance": {name: one._asdict() for name, one in found.importance.items()},
        "findings": [finding._asdict() for finding in found.findings],
    }
