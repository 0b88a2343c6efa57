"""`Experiment`, which builds the task, planner, learner and discriminator that a config names."""

import inspect
from collections.abc import Collection
from contextlib import closing
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import torch
from stable_baselines3.common.utils import get_device

from experiments.config.allowed import OWN_TARGETS, WITH_FIXED_TAIL, Permit
from experiments.config.instantiate import Component, build, errors_about, locate
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.schema.planners import ForesightConfig, ShieldConfig
from experiments.config.unread import first_typed, refuse_typed
from experiments.console import say
from experiments.runs.files import StoredRun, read_run
from experiments.runs.learned_options import (
    LearnedPlanner,
    Traffic,
    adopt_settings,
    fitting_settings,
    is_learned,
)
from experiments.runs.meanings import check_same_columns
from experiments.runs.provenance import run_header
from experiments.runs.trust import check_groups, permit_for
from experiments.tasks.atari_bytes import check_ram_choice
from experiments.tasks.driving import DrivingTask
from experiments.tasks.gym import GymTask
from experiments.tasks.steering import SteeringTask
from experiments.tasks.task import Agent, Task
from hrl.demonstrations import Demonstrations
from hrl.driving import TrafficSnapshot
from hrl.errors import InputError
from hrl.learners import OptionsLearner, OptionsPolicy
from hrl.multiagent import JointEnv, JointExecutor
from hrl.networks.devices import choose_device
from hrl.networks.threads import thread_count
from hrl.options import OptionsVecEnv
from hrl.options.batches.gym_batch import find_method
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.decision_feed import DecisionFeed
from hrl.protocols import OrderedPlanner, Planner, Policy
from hrl.runtime.checks import check_count, check_range
from planners import Cruise, Idm, Shield, VelocityPlanner
from planners.learned import LatentOptions
from planners.learned.files import LearnedOptions


class Experiment:
    """The objects of one config. Each is built when a command first asks for it.

    Attributes:
        config: the settings. `prepare` fills in the data splits that they leave open.
        device: the torch device for a user's own parts. With `auto`, a small policy is on the CPU.
        learned_options: those of a planner that is learned, once it is built.
        folder: the stored run that this config is from, if one is opened or resumed.
        permit: what its parts may be built from. By default that follows from the config.
    """

    def __init__(
        self, config: Config, folder: Path | None = None, permit: Permit | None = None
    ) -> None:
        self.permit = permit or permit_for(config, folder)
        check_groups(config, self.permit)
        check_range("seed", config.seed, 0, 2**31)
        self.config, self.folder = config, folder
        self.learned_options: LearnedOptions | None = None
        self.device = _device(config.device)

    @cached_property
    def task(self) -> Task:
        """The env with its expert, splits and metrics."""
        if self.folder is None:
            check_ram_choice(self.config, self.stored_run)
        config, data = self.config, to_plain(self.config.data)  # a user's task takes plain data
        context = {"data": data, "forecast": config.forecast}
        more = {"demos": config.demos, "samples": config.samples, "seed": config.seed}
        task = config.env.build("env", self.permit, **context, **more)
        taken = inspect.signature(locate(str(config.env.target), "env", self.permit)).parameters
        unread = [*context.keys() - taken.keys(), *["trajectories"] * isinstance(task, GymTask)]
        refuse_typed(config, unread, f"this env's {type(task).__name__} does not use it")
        return task

    @cached_property
    def planner(self) -> Planner | None:
        """The options and their shield, or None for a flat policy."""
        self._check_foresight_is_used()
        if not is_learned(self.config.planner.node):
            planner = self.planner_component.build("planner", self.permit, **self._context)
            return self._fitting(planner)
        if self.learned_options is None:
            self.learned_options = self._learned.read(folder := self._stored_options())
            if isinstance(self.learned_options, LatentOptions):  # they read the observations
                then, now = read_run(folder).config, to_plain(self.config)
                check_same_columns(then, now, f"each option of {folder}")
        return self._learned.planner(self.learned_options)

    def find_options(self, named_keys: Collection[str] = ()) -> None:
        """Find the planner's options in the demonstrations, if they are learned and not stored.

        Options that are taken from a run bring the settings with which they were found. It is an
        error if one of the config keys `named_keys` says otherwise.
        """
        if self.planner_source is not None:
            _ = self.planner  # its errors say more
            adopt_settings(self.config.planner.node, self.planner_source, named_keys)
            source = self.permit._replace(source=f"the run {self.planner_source.folder}")
            check_groups(self.config, source)
        if is_learned(self.config.planner.node) and self._options_folder() is None:
            if not self.has_demonstrations:
                raise InputError(
                    "there are no demonstrations to find options in; give planner.from=RUN"
                )
            if self.config.demo_stride != 1:
                raise InputError("options are found in successive ticks; use demo_stride=1")
            say("Finding options in the demonstrations")
            self.learned_options = self._learned.fit(self.demonstrations(), self.config.seed)

    @cached_property
    def traffic(self) -> Traffic:
        """How the task's ego drives, which decides the shield of learned options."""
        if isinstance(self.task, DrivingTask):
            return "lanes" if isinstance(self.task, SteeringTask) else "paths"
        with closing(self.task.make_env()) as env:
            env.reset(seed=0)
            snapshot = find_method(env, "snapshot")
            return "paths" if snapshot and isinstance(snapshot(), TrafficSnapshot) else None

    @property
    def has_demonstrations(self) -> bool:
        return self.config.demos is not None or self.task.has_expert

    @property
    def planner_component(self) -> Component:
        """The config from which `planner` is built."""
        return _fit_keys(self.config.planner, self.permit)

    @cached_property
    def stored_run(self) -> StoredRun | None:
        """The run that `run=` names."""
        return None if self.config.run is None else read_run(Path(self.config.run))

    @cached_property
    def origin(self) -> StoredRun | None:
        """The run whose weights the command takes: that of `run=`, or else of `init=`."""
        if self.stored_run is not None or self.config.init is None:
            return self.stored_run
        return read_run(Path(self.config.init))

    @cached_property
    def planner_source(self) -> StoredRun | None:
        """The run whose learned options are taken, by this command or by the run that it uses."""
        if not is_learned(node := self.config.planner.node) or not node["from"]:
            return None
        if (folder := self._options_folder()) != Path(node["from"]):
            return read_run(cast(Path, folder)).options_origin
        with errors_about("planner.from"):
            return read_run(Path(node["from"]))

    def prepare(self, *splits: str) -> None:
        """Set the number of threads, and load the splits that the command needs."""
        if self.config.threads is not None:
            check_count("threads", self.config.threads)
            torch.set_num_threads(self.config.threads)
        vars(self.config.data).update(self.task.prepare(splits, self.stored_run))
        if isinstance(self.task, DrivingTask):
            for earlier in filter(None, (self.origin, self.planner_source)):
                self.task.warn_of_seen_tests(earlier)

    def run_header(self, command: str) -> dict[str, Any]:
        """Describe what the results are made with, for `run.json`. Call `prepare` first."""
        task, origins = self.task, (self.origin, self.planner_source)
        return run_header(command, self.config, task.files(), task.warnings, *origins)

    def demonstrations(self) -> Demonstrations:
        """Those to learn from: `whole_demonstrations`, thinned by `demo_stride`."""
        check_count("demo_stride", self.config.demo_stride)
        return self.whole_demonstrations.every(self.config.demo_stride)

    @cached_property
    def whole_demonstrations(self) -> Demonstrations:
        """Those of `demos=`, or else a recording of the task's expert."""
        if self.config.demos is not None:
            return self.stored_demonstrations(self.config.demos)
        task, clips = self.task, self.config.clip_demos
        spaces = task.observation_space, task.action_space
        return Demonstrations(task.record(task.expert()), *spaces, clip_actions=clips)

    def stored_demonstrations(self, path: str) -> Demonstrations:
        """Load demonstrations for this task from a folder or a file."""
        spaces = self.task.observation_space, self.task.action_space
        return Demonstrations.load(
            path,
            *spaces,
            clip_actions=self.config.clip_demos or Path(path).is_file(),
            time_limit=getattr(self.task, "time_limit", None),
            strict=self.config.strict_demos,
        )

    def learner(self) -> OptionsLearner:
        """Build a new learner on the task's training env."""
        given = {"policy_kwargs": self._policy_kwargs(), "seed": self.config.seed}
        node, device = self.config.learner.node | given, {"device": self.config.device}
        return build(node, "learner", self.permit, device, env=self._options_env())

    def untrained_policy(self) -> OptionsPolicy:
        """Build the learner's network alone, with no env, to load stored weights into."""
        rules = CheckedPlanner(self.planner, self.task.action_space)
        spaces = rules.observation_space(self.task.observation_space), rules.option_space
        learner_class = locate(str(self.config.learner.target), "learner", self.permit)
        policy_class = learner_class.policy_aliases["MultiInputPolicy"]
        settings = build(self._policy_kwargs(), "policy", self.permit)
        policy = policy_class(*spaces, lambda _: 0.0, **settings)
        return policy.to(choose_device(self.config.device, policy))

    def discriminator(self, policy: OptionsPolicy) -> Any:
        """Build an untrained discriminator. AIRL's needs the `policy`."""
        chosen = self.config.discriminator
        node = chosen.model if isinstance(chosen, FrozenConfig) else chosen.node
        context = {"policy": policy, "planner": self.planner, "gamma": self.config.gamma}
        context_here = self._context | context | {"device": policy.device}
        return build(node, "discriminator", self.permit, **context_here)

    def agent(self, policy: Policy) -> Agent:
        """Pair a policy with the planner whose options it chooses among."""
        return Agent(policy, self.planner, self.config.redecide_forced)

    def network_agent(self, network: OptionsPolicy) -> Agent:
        """The agent of a network, which samples its options unless `deterministic` is set."""
        return self.agent(network.acting(self.config.deterministic))

    def check_planner_is_used(self, agent: Agent) -> None:
        """Refuse typed settings of the planner if `agent` does not choose among its options."""
        if agent.planner is None:
            reason = "this policy chooses the env's actions itself, with no options or shield"
            refuse_typed(self.config, ["planner", "redecide_forced"], reason)

    def rule_agent(self, policy: Component) -> Agent:
        """Build the agent of a rule. One without a target stands for the task's expert."""
        context = self._context
        if not is_learned(self.config.planner.node) or self._options_folder() is not None:
            context["planner"] = self.planner
        rule = policy.build("policy", self.permit, **context)
        if rule is None:
            return self.task.expert()
        return Agent.of_rule(self._fitting(rule), self.config.redecide_forced)

    @property
    def _learned(self) -> LearnedPlanner:
        spaces = self.task.observation_space, self.task.action_space
        return LearnedPlanner(self.planner_component.node, self.traffic, *spaces, self.permit)

    def _options_folder(self) -> Path | None:
        """The run that holds the options. The one whose weights are used comes before `from`."""
        if self.folder is not None:
            return self.folder
        node, origin = self.config.planner.node, self.origin
        if origin is not None:
            theirs = origin.config["planner"]
            is_alike = fitting_settings(theirs) == fitting_settings(node)
            if theirs.get("from") == node["from"] if node["from"] else is_alike:
                return origin.folder
        return node["from"] and Path(node["from"])

    def _stored_options(self) -> Path:
        if not (folder := self._options_folder()):
            raise InputError(
                "only hrl train finds options, so the keys for finding them cannot change later; "
                "planner.from=RUN takes those of a run"
            )
        return folder

    def _check_foresight_is_used(self) -> None:
        """Our planners on paths take foresight only as an aid to our `Shield`."""
        keys, is_ours = ["planner.foresight"], self.config.planner.target in OWN_TARGETS
        if is_ours and first_typed(self.config, keys) and not isinstance(self.task, SteeringTask):
            node = self.planner_component.node.get("shield")
            if not isinstance(build(node, "planner.shield", self.permit, **self._context), Shield):
                refuse_typed(self.config, keys, "it aids only a planners.Shield, and this is none")

    def _fitting(self, part: Any) -> Any:
        """A planner or a rule, unless it is for the speed alone and the task is to steer."""
        if isinstance(self.task, SteeringTask) and isinstance(part, VelocityPlanner | Cruise | Idm):
            raise InputError(
                f"{type(part).__name__} does not steer; use planner=lanes, and as a rule "
                "policy=lane_follower"
            )
        return part

    def _options_env(self) -> OptionsVecEnv | DecisionFeed:
        env, redecide = self.task.training_env(), self.config.redecide_forced
        if not isinstance(env, JointEnv):
            threads = thread_count()
            return OptionsVecEnv(env, self.planner, redecide_forced=redecide, threads=threads)
        planners, seed = dict.fromkeys(env.agents, self.planner), self.config.seed
        return JointExecutor(env, planners, seed=seed, redecide_forced=redecide).feeds["shared"]

    def _policy_kwargs(self) -> dict[str, Any]:
        if isinstance(network := self.config.policy, Component):
            raise InputError("policy: a rule cannot be trained; use it with hrl evaluate")
        return network.kwargs(isinstance(self.planner, OrderedPlanner) and self.planner.ordered)

    @property
    def _context(self) -> dict[str, Any]:
        """The arguments that any component gets if its constructor names them."""
        return {
            "observation_space": self.task.observation_space,
            "action_space": self.task.action_space,
            "seed": self.config.seed,
            "device": self.device,
        }


def _fit_keys(planner: Component, permit: Permit) -> Component:
    """Drop the built-in keys that a user's planner or shield lacks, unless they were set."""
    unset: dict[str, list[Any]] = {
        "foresight": [None, asdict(ForesightConfig())],
        "guarantee": [None],
    }
    unset = {} if is_learned(planner.node) else unset
    node = _without_unused(planner.node, "planner", unset, permit)
    if isinstance(shield := node.get("shield"), dict):
        unset = {key: [value] for key, value in asdict(ShieldConfig()).items()}
        unset["full_stop"] = [True, False]  # an older run has it off
        node["shield"] = fitted = _without_unused(shield, "planner.shield", unset, permit)
        if shield.get("full_stop") is False and "full_stop" not in fitted:
            target = locate(shield["_target_"], "planner.shield", permit)
            if isinstance(target, type) and issubclass(target, Shield):
                node["shield"] = {"_target_": WITH_FIXED_TAIL, "shield": fitted}
    return Component(node)


def _without_unused(
    node: dict[str, Any], key: str, unset: dict[str, list[Any]], permit: Permit
) -> dict[str, Any]:
    """A copy without the keys that its target does not take and that have a value in `unset`."""
    if not node.get("_target_") or not callable(
        target := locate(str(node["_target_"]), key, permit)
    ):
        return dict(node)  # building it gives the message
    taken = inspect.signature(target).parameters
    if any(one.kind is one.VAR_KEYWORD for one in taken.values()):
        return dict(node)
    kept = {"_target_", *taken}
    return {k: v for k, v in node.items() if k in kept or v not in unset.get(k, ())}


def _device(name: str) -> torch.device:
    if name == "auto":  # no probe, since starting CUDA takes seconds and may not be needed
        return get_device(name)
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {name!r} is not available here: {reason}") from None
    return device
