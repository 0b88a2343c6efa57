"""`hrl audit`: judge the learned reward of a stored run, or anybody's own."""

import copy
import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from discriminators import Airl, OptionGail
from discriminators.audit import Evidence, audit
from discriminators.audit.auditor import TRUE_REWARD
from discriminators.audit.episodes import run_evidence
from discriminators.audit.trials import Driver, Trials
from discriminators.scoring import checked_model
from experiments.auditing.files import write_audit
from experiments.commands.retrain import check_retraining, retrain
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.unread import first_typed
from experiments.console import say, show_table
from experiments.evaluation.agents import chosen_agent
from experiments.experiment import Experiment
from experiments.loading import load_beside
from experiments.report.gym.player import Films
from experiments.report.page import describe_error, folder_name
from experiments.runs.checkpoints import CHECKPOINTS
from experiments.tasks import GymTask
from experiments.tasks.task import Agent, evenly
from experiments.training.warm_start import check_same_options
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError, errors_about
from hrl.runtime.checks import check_count
from hrl.sibling_packages import resolve_name

_MOST_SINGLE_TICKS = 2000  # of demonstrations that `demo_stride` has thinned


def main(config: Config, out: Path) -> None:
    """Audit a reward, and write `audit.json` and `audit.html` into `out`."""
    _check_settings(config)
    as_trained = copy.deepcopy(config)  # before the splits are filled in
    experiment = Experiment(config)
    (agent, run), task = chosen_agent(experiment), experiment.task
    settings = to_plain(config.reward)
    if config.audit.reward is not None:
        name, reward = config.audit.reward, _own_reward(experiment, config.audit.reward)
        settings = {
            k: value for k, value in settings.items() if first_typed(config, [f"reward.{k}"])
        }
    elif run is not None:
        name, reward = folder_name(Path(str(config.run))), run.discriminator
    else:
        raise InputError(
            "a run's reward is audited with the run's policy; leave out policy= or model="
        )
    others = _other_rewards(experiment)
    experiment.prepare("train", "test")
    sampling = (
        agent._replace(policy=run.policy.acting(deterministic=False)) if agent and run else agent
    )
    evidence, retraining = _collect_evidence(experiment, sampling), None
    if config.audit.retrain:
        assert agent is not None
        retraining = retrain(as_trained, task, agent, evidence.expert_terminates, out)
    settings |= {
        "gamma": config.gamma,
        "seed": config.seed,
        "search_ticks": config.audit.search_ticks,
    }
    found = audit(reward, evidence, against=others, retraining=retraining, **settings)

    films = Films(task.drawing_env, task.metadata) if isinstance(task, GymTask) else None
    source = {"run": config.run, "checkpoint": config.run and config.checkpoint}
    write_audit(out, name, reward, found, evidence, films, source)
    assert found.untrained is not None
    show_table(found.figures, {"untrained": found.untrained.figures})
    for finding in found.findings:
        say(f"{finding.level:>7}  {finding.text}")


def _check_settings(config: Config) -> None:
    if config.run is None and config.audit.reward is None:
        raise InputError("say which reward to audit: that of run=DIR, or audit.reward=MODULE:NAME")
    if config.audit.weights is not None and config.audit.reward is None:
        raise InputError("audit.weights are those of audit.reward; give that too")
    check_count("audit.episodes", config.audit.episodes)
    check_count("audit.search_ticks", config.audit.search_ticks or 0, least=0)
    if config.audit.demos is not None and config.audit.demos == config.demos:
        raise InputError("audit.demos must be other demonstrations than those of the training")
    if config.audit.retrain and config.audit.reward is not None:
        raise InputError("audit.retrain is for a run's own reward, and not for audit.reward")
    if config.audit.retrain:
        check_retraining(config)


def _own_reward(experiment: Experiment, name: str) -> Any:
    """The function or object of that name. A class is given the env's spaces if it names them."""
    weights = experiment.config.audit.weights
    with errors_about("audit.reward"):
        try:
            reward = resolve_name(name)
            if inspect.isclass(reward):
                wanted = inspect.signature(reward).parameters
                reward = reward(**{k: v for k, v in experiment.context.items() if k in wanted})
                if weights is None and isinstance(reward, torch.nn.Module):
                    say(f"Without audit.weights, {name} has the weights that it is made with")
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"cannot load {name} ({describe_error(error)}); expected MODULE:NAME, such as "
                "my_file:reward for the function reward in my_file.py"
            ) from None
        checked_model(reward)
    if weights is not None:
        try:
            reward.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        except Exception as error:
            raise InputError(
                f"audit.weights: expected {weights} to hold the state_dict of {name}. "
                + " ".join(describe_error(error).split())[:300]
            ) from None
    return reward


def _collect_evidence(experiment: Experiment, agent: Agent | None) -> Evidence:
    """Run the expert, the policy, noisy drivers and probes."""
    task, config = experiment.task, experiment.config
    most, stride = config.audit.episodes, config.demo_stride
    test, train = (Trials(*task.audit_ground(split, most)) for split in ("test", "train"))
    expert, policy = (
        one and Driver(*one) for one in (task.expert() if task.has_expert else None, agent)
    )
    whole, held_out = None, None
    if config.demos is not None:
        whole = experiment.whole_demonstrations
    elif expert is not None:  # these are among those that a training records
        episodes = [one.trajectory for one in train.run(expert)]
        whole = Demonstrations(episodes, *experiment.spaces, clip_actions=config.clip_demos)
    if config.audit.demos is not None:
        held_out = evenly(experiment.stored_demonstrations(config.audit.demos).trajectories, most)
    thinned = whole.every(stride).trajectories if whole else ()
    shown = evenly(thinned, most if stride == 1 else _MOST_SINGLE_TICKS)
    evidence = run_evidence(test, expert, policy, task.probes(), shown, held_out or (), train)
    return replace(evidence, demonstrations=whole.trajectories if whole else ())


def _other_rewards(experiment: Experiment) -> dict[str, Any]:
    """Load what `against=` names: runs, checkpoint files, `best`, `last`, or `true`."""
    given, others = experiment.config.against, dict[str, Any]()
    for name in [] if given is None else given if isinstance(given, list) else [given]:
        if name is True or name == TRUE_REWARD:
            others["the true reward"] = TRUE_REWARD
            continue
        folder, checkpoint = Path(str(name)).expanduser(), "best"
        if name in CHECKPOINTS and experiment.config.run is not None:
            folder, checkpoint, name = Path(experiment.config.run), name, f"its {name} checkpoint"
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
