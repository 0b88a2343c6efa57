"""From a plain config to the objects of an experiment."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.utils import get_device

from experiments.config.instantiate import build, locate
from experiments.runs.files import StoredRun, read_run
from experiments.tasks.task import Agent, Task
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsLearner, OptionsPolicy
from hrl.multiagent import JointEnv, JointExecutor
from hrl.networks.threads import thread_count
from hrl.options import OptionsVecEnv
from hrl.options.checked_planner import OptionRules
from hrl.options.decision_feed import DecisionFeed
from hrl.protocols import OrderedPlanner, Planner, Policy
from hrl.runtime.checks import check_count, check_range


class Wiring:
    """Builds each object when it is first asked for, so that a command pays for its own only."""

    def __init__(self, config: dict[str, Any]) -> None:
        check_range("seed", config["seed"], 0, 2**31)
        self.config = config
        self.device = _device(config["device"])

    @cached_property
    def task(self) -> Task:
        context = {key: self.config[key] for key in ("data", "demos", "forecast")}
        return build(self.config["env"], "env", **context)

    @cached_property
    def planner(self) -> Planner | None:
        if "_target_" not in self.config["planner"]:
            raise InputError("planner: expected a key _target_ that names a class, got none")
        return build(self.config["planner"], "planner", **self._context)

    @cached_property
    def origin(self) -> StoredRun | None:
        """The run that `run=` names."""
        return None if self.config["run"] is None else read_run(Path(self.config["run"]))

    def start(self, *splits: str) -> None:
        """Begin a command: set its threads, and load the splits that it needs."""
        if (threads := self.config["threads"]) is not None:
            check_count("threads", threads)
            torch.set_num_threads(threads)
        self.config["data"].update(self.task.prepare(splits, self.origin))

    def demonstrations(self) -> Demonstrations:
        spaces = self.task.observation_space, self.task.action_space
        if self.config["demos"] is not None:
            return Demonstrations.load(self.config["demos"], *spaces)
        return Demonstrations(self.task.record(self.task.expert()), *spaces)

    def vec_env(self) -> OptionsVecEnv | DecisionFeed:
        env, redecide = self.task.training_env(), self.config["redecide_forced"]
        if not isinstance(env, JointEnv):
            threads = thread_count()
            return OptionsVecEnv(env, self.planner, redecide_forced=redecide, threads=threads)
        planners, seed = dict.fromkeys(env.agents, self.planner), self.config["seed"]
        return JointExecutor(env, planners, seed=seed, redecide_forced=redecide).feeds["shared"]

    def learner(self) -> OptionsLearner:
        if not self.has_network:
            raise InputError("policy: a rule cannot be trained; use it with hrl evaluate")
        given = {"policy_kwargs": self._policy_settings, "seed": self.config["seed"]}
        return build(
            self.config["learner"] | given | {"device": self.device}, "learner", env=self.vec_env()
        )

    def untrained_policy(self) -> OptionsPolicy:
        """The learner's network, with no env behind it."""
        rules = OptionRules(self.planner, self.task.action_space)
        spaces = rules.observation_space(self.task.observation_space), rules.option_space
        learner_class = locate(self.config["learner"]["_target_"], "learner")
        policy_class = learner_class.policy_aliases["MultiInputPolicy"]
        return policy_class(*spaces, lambda _: 0.0, **self._policy_settings).to(self.device)

    def discriminator(self, policy: OptionsPolicy) -> Any:
        context = {"policy": policy, "planner": self.planner, **self._context}
        context["gamma"] = self.config["learner"]["gamma"]
        node = self.config["discriminator"]
        return build(node["model"] if self.is_frozen else node, "discriminator", **context)

    @property
    def is_frozen(self) -> bool:
        """Whether the discriminator is another run's."""
        node = self.config["discriminator"]
        return "_target_" not in node and "run" in node

    def agent(self, policy: Policy) -> Agent:
        return Agent(policy, self.planner, self.config["redecide_forced"])

    def network_agent(self, network: OptionsPolicy) -> Agent:
        return self.agent(network.acting(self.config["deterministic"]))

    @property
    def has_network(self) -> bool:
        return "_target_" not in self.config["policy"]

    def rule_agent(self) -> Agent:
        rule = build(self.config["policy"], "policy", planner=self.planner, **self._context)
        if rule is None:
            return self.task.expert()
        return Agent.of_rule(rule, self.config["redecide_forced"])

    @property
    def _policy_settings(self) -> dict[str, Any]:
        settings = dict(self.config["policy"])
        if settings.get("ordered") is None:
            settings["ordered"] = isinstance(self.planner, OrderedPlanner) and self.planner.ordered
        return settings

    @property
    def _context(self) -> dict[str, Any]:
        return {
            "observation_space": self.task.observation_space,
            "action_space": self.task.action_space,
            "seed": self.config["seed"],
            "device": self.device,
        }


def _device(name: str) -> torch.device:
    try:
        device = get_device(name) if name == "auto" else torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {name!r} is not available here: {reason}") from None
    return device
