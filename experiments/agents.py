"""The agent that `run=`, `model=` or `policy=` names."""

from pathlib import Path
from typing import Any

from stable_baselines3.common.save_util import load_from_zip_file

from experiments.runs import Run
from experiments.tasks.task import Agent
from experiments.wiring import Wiring
from hrl.errors import InputError
from hrl.options.rules import OptionRules
from hrl.rollouts import as_policy
from hrl.spaces import has_mask


def named_agent(wiring: Wiring) -> Agent | None:
    """None if the config names none. A rule or a model beside `run=` uses the run's settings."""
    config = wiring.config
    if config["model"] is not None:
        if not wiring.has_network:
            raise InputError("give model= or policy=, not both")
        return _saved_model(Path(config["model"]), wiring)
    if not wiring.has_network:
        return wiring.rule_agent()
    if config["run"] is not None:
        return wiring.network_agent(Run(Path(config["run"]), wiring, config["checkpoint"]).policy)
    return None


def _saved_model(file: Path, wiring: Wiring) -> Agent:
    """The policy in a file from any Stable-Baselines3 algorithm's `save`. That is a pickle."""
    try:
        data: Any
        data, weights, _ = load_from_zip_file(file, device=wiring.device)
        spaces = data["observation_space"], data["action_space"]
        policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
        policy.load_state_dict(weights["policy"])
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot load {file} as a Stable-Baselines3 model: {error}") from error
    task, on_options = wiring.task, has_mask(spaces[0])
    rules = OptionRules(wiring.planner if on_options else None, task.action_space)
    observations = task.observation_space
    expected = rules.observation_space(observations) if on_options else observations
    if spaces != (expected, rules.option_space):
        raise InputError(
            f"expected a model for {expected} and {rules.option_space}, "
            f"got one for {spaces[0]} and {spaces[1]}"
        )
    choose = as_policy(policy.to(wiring.device), wiring.config["deterministic"])
    if not on_options:
        return Agent(choose)
    # Stock PPO and DQN know no masks: their masked choices are replaced, as in their training.
    lenient = OptionRules(wiring.planner, task.action_space, on_infeasible="fallback")
    return wiring.agent(lambda seen: lenient.admit(choose(seen), seen.mask)[0])
