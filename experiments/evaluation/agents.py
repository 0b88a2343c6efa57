"""Building the agent that a command is to run: a stored run, a saved model or a rule."""

from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from experiments.config.instantiate import Component
from experiments.config.schema import Config
from experiments.config.unread import refuse_typed
from experiments.evaluation.sb3_files import load_saved_model
from experiments.experiment import Experiment
from experiments.loading import Run
from experiments.report.player import Judges, option_names
from experiments.runs.learned_options import is_learned
from experiments.tasks.atari_bytes import advice_for_model
from experiments.tasks.suitability import check_can_drive
from experiments.tasks.task import Agent
from hrl.errors import InputError
from hrl.learners import OptionsPolicy
from hrl.networks.devices import choose_device
from hrl.options.checked_planner import CheckedPlanner
from hrl.policies.sampling import CanDraw
from hrl.protocols import Array, Situation
from hrl.rewards import TrainingReward
from hrl.rollouts.sb3_models import ModelPolicy, is_on_options
from hrl.spaces import is_image
from hrl.trees import TreeBox

_OWN_STREAM = 1  # apart from the draws of `samples=`, which have the same seed


def chosen_agent(experiment: Experiment) -> tuple[Agent | None, Run | None]:
    """Build the agent that `model=`, `policy=` or `run=` names.

    A model or a rule that is given beside `run=` takes the place of the run's policy.

    Returns:
        The agent, or None if none is named; and the run, if the agent has that run's network.
    """
    config = experiment.config
    if config.model is not None:
        if isinstance(config.policy, Component):
            raise InputError("give model= or policy=, not both")
        return _saved_model_agent(Path(config.model), experiment), None
    if config.vec_normalize is not None:
        raise InputError("vec_normalize= belongs to a model; give model= too")
    if isinstance(config.policy, Component):
        return _rule_agent(config.policy, experiment), None
    if config.run is None:
        return None, None
    run = Run(experiment, config.checkpoint)
    return network_agent(run.policy, experiment), run


def network_agent(network: OptionsPolicy, experiment: Experiment) -> Agent:
    """The agent of a network, which samples its options unless `deterministic` is set.

    Each such agent draws the same numbers, so a test can be repeated, and takes none from training.
    """
    policy = network.acting()
    if not experiment.config.deterministic:
        assert isinstance(policy, CanDraw)
        policy = policy.drawing(np.random.default_rng([experiment.config.seed, _OWN_STREAM]))
    return Agent(policy, experiment.planner, experiment.config.redecide_forced)


def judges_of(
    experiment: Experiment, agent: Agent, network: OptionsPolicy | None, discriminator: Any
) -> Judges:
    """What names and scores the agent's decisions. A rule or a saved model has neither model."""
    config, names = experiment.config, option_names(agent.planner, experiment.task.action_space)
    reward = TrainingReward(discriminator, config.reward.env_weight, config.reward.per_tick)
    return Judges(names, network, reward, config.gamma)


def check_planner_is_used(agent: Agent, config: Config) -> None:
    """Refuse typed settings of the planner if `agent` does not choose among its options."""
    if agent.planner is None:
        reason = "this policy chooses the env's actions itself, with no options or shield"
        refuse_typed(config, ["planner", "redecide_forced"], reason)


def _rule_agent(policy: Component, experiment: Experiment) -> Agent:
    """Build the agent of a rule. One without a target stands for the task's expert."""
    context = experiment.context
    if not is_learned(experiment.config.planner.node) or experiment.learned_options is not None:
        context["planner"] = experiment.planner
    if (rule := policy.build("policy", experiment.permit, **context)) is None:
        return experiment.task.expert()
    check_can_drive(rule, experiment.task)
    return Agent.of_rule(rule, experiment.config.redecide_forced)


def _saved_model_agent(file: Path, experiment: Experiment) -> Agent:
    """Load a file from any Stable-Baselines3 algorithm's `save`, flat or on the options."""
    config, task = experiment.config, experiment.task
    policy, normalizer = load_saved_model(file, torch.device("cpu"), config.vec_normalize)
    policy = policy.to(choose_device(config.device, policy))
    observations, theirs = task.observation_space, policy.observation_space
    on_options = is_on_options(theirs, observations)
    rules = CheckedPlanner(experiment.planner if on_options else None, task.action_space)
    expected = rules.observation_space(observations) if on_options else observations
    if isinstance(expected, TreeBox) and not isinstance(theirs, TreeBox):
        expected = expected.tree
    fits = _spaces_match(theirs, expected, normalizer is not None)
    if not fits or policy.action_space != rules.option_space:
        raise InputError(
            f"expected a model for {expected} and {rules.option_space}, "
            f"got one for {theirs} and {policy.action_space}{advice_for_model(config)}"
        )
    if isinstance(policy, OptionsPolicy):
        return network_agent(policy, experiment)
    torch.manual_seed(config.seed)  # Stable-Baselines3's policies draw from this generator
    choose = ModelPolicy(policy, bool(config.deterministic), normalizer, observations)
    if not on_options:
        return Agent(choose)
    # Stock PPO and DQN know no masks: their masked choices are replaced, as in their training.
    lenient = CheckedPlanner(experiment.planner, task.action_space, on_infeasible="fallback")
    return Agent(_Admitted(choose, lenient), experiment.planner, config.redecide_forced)


class _Admitted(NamedTuple):
    """A model's policy, with each masked choice replaced."""

    choose: ModelPolicy
    rules: CheckedPlanner

    def __call__(self, situation: Situation) -> Array:
        return self.rules.admit(self.choose(situation), situation.mask)[0]

    def drawing(self, rng: np.random.Generator) -> "_Admitted":
        return self._replace(choose=self.choose.drawing(rng))


def _spaces_match(model_space: Any, env_space: Any, is_normalized: bool) -> bool:
    """Whether a model's space is the env's, but for what Stable-Baselines3 does to images."""
    if isinstance(model_space, gym.spaces.Dict) and isinstance(env_space, gym.spaces.Dict):
        return set(model_space) == set(env_space) and all(
            _spaces_match(model_space[key], env_space[key], is_normalized) for key in env_space
        )
    if not is_image(env_space):
        return model_space == env_space
    height, width, channels = env_space.shape
    has_shape = model_space.shape in (env_space.shape, (channels, height, width))
    return has_shape and (is_normalized or is_image(model_space))
