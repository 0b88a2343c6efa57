"""Speed of the options layer: against highway-env, and what each of its features costs."""

import time
import warnings
from dataclasses import fields
from typing import Any

import gymnasium as gym
import numpy as np

from experiments.benchmarks import own_driver
from experiments.benchmarks.timing import Figures, Work, interleaved, with_ratio
from experiments.experiment import Experiment
from experiments.tasks import DrivingTask
from hrl.driving import DrivingBatch, Observer, SteeringBatch
from hrl.errors import InputError
from hrl.options import OptionsVecEnv
from hrl.options.batches.gym_batch import env_action
from hrl.policies.random import RandomPolicy
from hrl.protocols import Array, BatchedEnv, Planner, Policy
from hrl.runtime.checks import import_extra
from hrl.transitions import Decisions
from planners import (
    Foresight,
    Guarantee,
    LaneFollower,
    LanePlanner,
    ShieldedCruise,
    VelocityPlanner,
)


class Workload:
    """A workload that steps an `OptionsVecEnv` with a simple policy, and counts the ticks.

    Its time covers the policy, the masks, aborts, physics, observations, records and resets.

    Attributes:
        latest: the records of its last step.
    """

    def __init__(
        self, env: BatchedEnv, planner: Planner | None, *, steps: int, seed: int, threads: int = 1
    ) -> None:
        self.env, self._steps = OptionsVecEnv(env, planner, threads=threads), steps
        self.policy: Policy = RandomPolicy(self.env.action_space, seed)
        if isinstance(planner, VelocityPlanner):
            self.policy = ShieldedCruise(planner)  # random options would mostly stand still
        elif isinstance(planner, LanePlanner):
            self.policy = LaneFollower(planner)
        self.env.seed(seed)
        self.env.reset()
        self.latest: Decisions | None = None

    def choices(self) -> Array:
        """The policy's next option for each row."""
        return self.policy(self.env.executor.situation())

    def __call__(self) -> int:
        ticks = 0
        for _ in range(self._steps):
            _, self.latest, _ = self.env.step_decisions(self.choices())
            ticks += len(self.latest.tick_obs)
        return ticks


def workload_of(
    experiment: Experiment, threads: int = 1, planner: Planner | None = None
) -> Workload:
    """Make the workload of an experiment's training env, by default with its own planner."""
    if not isinstance(env := experiment.task.training_env(), BatchedEnv):
        raise InputError("hrl bench expected an env with one agent in each scene")
    steps, seed = experiment.config.bench.decisions, experiment.config.seed
    return Workload(env, planner or experiment.planner, steps=steps, seed=seed, threads=threads)


def alone(experiment: Experiment, repeats: int) -> Figures:
    """Measure the ticks for each CPU second."""
    return interleaved({"ticks_per_cpu_s": workload_of(experiment)}, repeats, time.process_time)


def beside_highway_env(experiment: Experiment, repeats: int) -> Figures:
    """Measure the ticks for each CPU second, here and in highway-env's roundabout."""
    theirs = _roundabout(experiment.config.bench.decisions, experiment.config.seed)
    ours: Work = workload_of(experiment)
    sides = {"ticks_per_cpu_s": ours, "highway_env_ticks_per_cpu_s": theirs}
    return with_ratio(interleaved(sides, repeats, time.process_time), "vs_highway_env")


def on_two_threads(experiment: Experiment, repeats: int) -> Figures:
    """Measure the gain from a second thread, and check that the results stay the same.

    Only the last records are compared, since any earlier difference would have reached them.
    """
    two, one = workload_of(experiment, threads=2), workload_of(experiment)
    figures = interleaved({"two_threads_ticks_per_s": two, "one_thread_ticks_per_s": one}, repeats)
    identical = all(
        np.array_equal(getattr(one.latest, field.name), getattr(two.latest, field.name))
        for field in fields(Decisions)
    )
    return with_ratio(figures, "thread_speedup") | {"thread_results_identical": identical}


def with_guarantee(experiment: Experiment, repeats: int) -> Figures:
    """Measure what the guarantee costs beside the default planner, and that one's foresight."""
    planners = {
        "guaranteed": VelocityPlanner(foresight=Foresight(), guarantee=Guarantee()),
        "gentle": VelocityPlanner(foresight=Foresight()),
        "relative": VelocityPlanner(),
    }
    sides: dict[str, Work] = {
        f"{name}_ticks_per_cpu_s": workload_of(experiment, planner=planner)
        for name, planner in planners.items()
    }
    return with_ratio(interleaved(sides, repeats, time.process_time), "guarantee_share")


def with_steering(experiment: Experiment, repeats: int) -> Figures:
    """Measure the steering env beside the speed env, each with its default shield."""
    config, task = experiment.config, experiment.task
    assert isinstance(task, DrivingTask)
    given = task.recordings("train"), config.env.node["num_envs"]
    envs: dict[str, tuple[BatchedEnv, Planner]] = {
        "steering": (SteeringBatch(*given), LanePlanner()),
        "speed_only": (DrivingBatch(*given), VelocityPlanner(foresight=Foresight())),
    }
    sides: dict[str, Work] = {
        f"{name}_ticks_per_cpu_s": Workload(*own, steps=config.bench.decisions, seed=config.seed)
        for name, own in envs.items()
    }
    return with_ratio(interleaved(sides, repeats, time.process_time), "steering_share")


def with_own_rule(experiment: Experiment, repeats: int) -> Figures:
    """Measure, on two threads, what a feature and a safety rule in plain Python cost."""
    config, task = experiment.config, experiment.task
    assert isinstance(task, DrivingTask)

    def side(features: list[Any], rules: list[Any]) -> Work:
        observer = Observer(features=features)
        env = DrivingBatch(task.recordings("train"), config.env.node["num_envs"], observer=observer)
        planner = VelocityPlanner(foresight=Foresight(), rules=rules)
        return Workload(env, planner, steps=config.bench.decisions, seed=config.seed, threads=2)

    sides = {
        "own_rule_ticks_per_s": side([own_driver.crowd], [own_driver.speed_limit]),
        "built_in_ticks_per_s": side([], []),
    }
    return with_ratio(interleaved(sides, repeats), "own_rule_share")


def beside_bare_envs(experiment: Experiment, repeats: int) -> Figures:
    """Measure the layer's speed as a share of that of plain envs that play the same actions."""
    workload, seed = workload_of(experiment), experiment.config.seed
    bare = [experiment.task.make_env(training=True) for _ in range(workload.env.num_envs)]
    for row, one in enumerate(bare):
        one.reset(seed=seed + row)
    layer_seconds, bare_seconds, space = 0.0, 0.0, experiment.task.action_space
    for _ in range(experiment.config.bench.decisions * repeats):
        choices, began = workload.choices(), time.process_time()
        _, records, _ = workload.env.step_decisions(choices)
        layer_seconds += time.process_time() - began
        rows = np.repeat(records.stream, records.duration).tolist()
        actions, began = [env_action(one, space) for one in records.tick_acts], time.process_time()
        for row, action in zip(rows, actions, strict=True):
            if any(bare[row].step(action)[2:4]):
                bare[row].reset()
        bare_seconds += time.process_time() - began
    return {"share_of_bare_rate": bare_seconds / layer_seconds}


def _roundabout(steps: int, seed: int) -> Work:
    """A workload of highway-env at its defaults, with random actions. It counts physics ticks."""
    import_extra("highway_env", "bench")
    with warnings.catch_warnings(action="ignore"):  # that there is a later version of it
        env = gym.make("roundabout-v0", disable_env_checker=True)
    env.reset(seed=seed)
    env.action_space.seed(seed)
    settings = env.get_wrapper_attr("config")

    def work() -> int:
        for _ in range(steps):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
        return steps * settings["simulation_frequency"] // settings["policy_frequency"]

    return work
