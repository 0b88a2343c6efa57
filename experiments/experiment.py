"""`Experiment`, which builds the task, planner, learner and discriminator that a config names."""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.utils import get_device

from experiments.config.allowed import OWN_TARGETS, Permit
from experiments.config.instantiate import Component, build, locate
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.config.schema.discriminators import FrozenConfig
from experiments.config.unread import first_typed, refuse_typed
from experiments.runs.files import StoredRun, read_run
from experiments.runs.learned_options import LearnedPlanner, is_learned
from experiments.runs.meanings import check_same_columns
from experiments.runs.provenance import run_header
from experiments.runs.sources import find_sources
from experiments.runs.trust import check_groups, permit_for
from experiments.tasks import DrivingTask, GymTask
from experiments.tasks.atari_bytes import check_ram_choice
from experiments.tasks.suitability import check_can_drive, traffic_of
from experiments.tasks.task import Agent, Task
from hrl.demonstrations import Demonstrations
from hrl.errors import InputError
from hrl.learners import OptionsLearner, OptionsPolicy
from hrl.multiagent import JointEnv, JointExecutor
from hrl.networks.devices import choose_device
from hrl.networks.threads import thread_count
from hrl.options import OptionsVecEnv
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.decision_feed import DecisionFeed
from hrl.policies.random import RandomPolicy
from hrl.protocols import OrderedPlanner, Planner
from hrl.runtime.checks import check_count, check_range
from planners import Shield
from planners.learned import LatentOptions
from planners.learned.files import LearnedOptions

_RANDOM_EPISODES = 5
_OFF_POLICY = ("hrl.learners.OptionsDQN", "hrl.learners.OptionsSAC")
_READING_NO_TICKS = ("discriminators.Airl", "discriminators.Constant")


class Experiment:
    """The objects of one config. Each is built when a command first asks for it.

    Args:
        config: the settings. `prepare` fills in the data splits that they leave open.
        own_run: the stored run that this config is from, if one is opened or resumed.
        permit: what the parts may be built from. By default that follows from the config.

    Attributes:
        sources: the stored runs from which it takes something.
    """

    def __init__(
        self, config: Config, own_run: StoredRun | None = None, permit: Permit | None = None
    ) -> None:
        self.permit = permit or permit_for(config, own_run)
        check_groups(config, self.permit)
        check_range("seed", config.seed, 0, 2**31)
        self.config, self._device = config, _device(config.device)
        self.sources = find_sources(config, own_run)

    @cached_property
    def task(self) -> Task:
        """The env with its expert, splits and metrics."""
        config = self.config
        if self.sources.own is None:
            check_ram_choice(config, self.sources.used)
        of_traffic = {"data": to_plain(config.data), "forecast": config.forecast}
        of_any = {"demos": config.demos, "samples": config.samples, "seed": config.seed}
        of_any["trust"] = self.permit.trust
        task = config.env.build("env", self.permit, **of_traffic, **of_any)
        unread = of_traffic.keys() - inspect.signature(type(task)).parameters.keys()
        unread |= {"trajectories"} if isinstance(task, GymTask) else set()
        refuse_typed(config, unread, f"this env's {type(task).__name__} does not use it")
        return task

    def prepare(self, *splits: str) -> None:
        """Set the number of threads, and load the splits that the command needs."""
        set_threads(self.config.threads)
        vars(self.config.data).update(self.task.prepare(splits, self.sources.used))
        if isinstance(self.task, DrivingTask):
            for earlier in filter(None, (self.sources.origin, self.sources.options_origin)):
                self.task.warn_of_seen_tests(earlier)

    def run_header(self, command: str) -> dict[str, Any]:
        """The content of `run.json`. Call it after `prepare`, and once all parts are built."""
        return run_header(command, self.config, self.task.files(), self.task.warnings, self.sources)

    @property
    def has_demonstrations(self) -> bool:
        return self.config.demos is not None or self.task.has_expert

    def random_episodes(self) -> Demonstrations:
        """A few of a random policy, which set the inputs' scale if there is no expert."""
        at_random = Agent(RandomPolicy(self.task.action_space, self.config.seed))
        episodes = self.task.episodes(at_random, "train", most=_RANDOM_EPISODES)
        return Demonstrations([one.trajectory for one in episodes], *self.spaces)

    def demonstrations(self) -> Demonstrations:
        """Those to learn from: `whole_demonstrations`, cut by `demo_stride` and `demo_actions`."""
        check_count("demo_stride", self.config.demo_stride)
        thinned = self.whole_demonstrations.every(self.config.demo_stride)
        return thinned if self.config.demo_actions else thinned.without_actions()

    @cached_property
    def whole_demonstrations(self) -> Demonstrations:
        """Those of `demos=`, or else a recording of the task's expert."""
        if self.config.demos is not None:
            return self.stored_demonstrations(self.config.demos)
        episodes = self.task.record(self.task.expert())
        return Demonstrations(episodes, *self.spaces, clip_actions=self.config.clip_demos)

    def stored_demonstrations(self, path: str) -> Demonstrations:
        """Load demonstrations for this task from a folder or a file."""
        return Demonstrations.load(
            path,
            *self.spaces,
            clip_actions=self.config.clip_demos or Path(path).is_file(),
            time_limit=getattr(self.task, "time_limit", None),
            strict=self.config.strict_demos,
        )

    @cached_property
    def planner(self) -> Planner | None:
        """The options and their shield, or None for a flat policy."""
        self._check_foresight_is_used()
        if not is_learned(self.config.planner.node):
            planner = self.config.planner.build("planner", self.permit, **self.context)
            check_can_drive(planner, self.task)
            return planner
        if self.learned_options is None:
            raise InputError(
                "only hrl train finds options, so the keys for finding them cannot change later; "
                "planner.from=RUN takes those of a run"
            )
        return self.learned_planner.planner(self.learned_options, bool(self.config.deterministic))

    @cached_property
    def learned_options(self) -> LearnedOptions | None:
        """Those of a learned planner, if a run holds them. A training that finds them sets this."""
        if (folder := self.sources.options_folder) is None:
            return None
        options = self.learned_planner.read(folder)
        if isinstance(options, LatentOptions):  # they read the observations
            then = read_run(folder).typed_config().env
            check_same_columns(then, self.config.env, f"each option of {folder}")
        return options

    @cached_property
    def learned_planner(self) -> LearnedPlanner:
        """What finds, reads and shields the options of a planner that is learned."""
        node = self.config.planner.node
        return LearnedPlanner(node, traffic_of(self.task), *self.spaces, self.permit)

    def learner(self) -> OptionsLearner:
        """Build a new learner on the task's training env."""
        given = {"policy_kwargs": self._policy_kwargs(), "seed": self.config.seed}
        node, device = self.config.learner.node | given, {"device": self.config.device}
        return build(node, "learner", self.permit, device, env=self.options_env())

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
        context = self.context | {"policy": policy, "device": policy.device}
        context |= {"planner": self.planner, "gamma": self.config.gamma}
        return build(node, "discriminator", self.permit, **context)

    @property
    def spaces(self) -> tuple[Any, Any]:
        """The env's observation space and its action space."""
        return self.task.observation_space, self.task.action_space

    @property
    def context(self) -> dict[str, Any]:
        """The arguments that any component gets if its constructor names them."""
        return {
            "observation_space": self.task.observation_space,
            "action_space": self.task.action_space,
            "seed": self.config.seed,
            "device": self._device,
        }

    def options_env(self) -> OptionsVecEnv | DecisionFeed:
        """Build the env that the learner trains on."""
        env, redecide = self.task.training_env(), self.config.redecide_forced
        planner: Any = self.planner
        if isinstance(planner, LatentOptions):  # only a test may take their likeliest actions
            planner = self.learned_options
        if not isinstance(env, JointEnv):
            threads = thread_count()
            return OptionsVecEnv(env, planner, redecide_forced=redecide, threads=threads)
        planners, seed = dict.fromkeys(env.agents, planner), self.config.seed
        chosen = self.config.discriminator
        node = (chosen.model if isinstance(chosen, FrozenConfig) else chosen.node) or {}
        observes = node.get("_target_") not in _READING_NO_TICKS
        given: dict[str, Any] = {"redecide_forced": redecide, "observe_ticks": observes}
        return JointExecutor(env, planners, seed=seed, **given).feeds["shared"]

    def _policy_kwargs(self) -> dict[str, Any]:
        if isinstance(network := self.config.policy, Component):
            raise InputError("policy: a rule cannot be trained; use it with hrl evaluate")
        if network.node.get("action_units") and self.config.learner.target in _OFF_POLICY:
            raise InputError("only PPO takes policy.action_units; give policy=network")
        return network.kwargs(isinstance(self.planner, OrderedPlanner) and self.planner.ordered)

    def _check_foresight_is_used(self) -> None:
        """Our planners on paths take foresight only as an aid to our `Shield`."""
        keys, planner = ["planner.foresight"], self.config.planner
        is_typed_for_ours = planner.target in OWN_TARGETS and first_typed(self.config, keys)
        if is_typed_for_ours and traffic_of(self.task) != "lanes":
            node = planner.node.get("shield")
            if not isinstance(build(node, "planner.shield", self.permit, **self.context), Shield):
                refuse_typed(self.config, keys, "it aids only a planners.Shield, and this is none")


def set_threads(threads: int | None) -> None:
    """Obey the setting `threads`."""
    if threads is not None:
        check_count("threads", threads)
        torch.set_num_threads(threads)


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
