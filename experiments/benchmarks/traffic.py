"""The speed of `Traffic`, beside that of an earlier release's steering."""

import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from experiments.benchmarks.command_times import launch, release_folder
from experiments.benchmarks.timing import Figures, Work, interleaved, medians
from experiments.experiment import Experiment
from experiments.tasks import DrivingTask
from hrl.driving import Observer, Traffic
from hrl.driving.envs.shared import AGENT_NAME
from hrl.multiagent import JointExecutor
from planners import LaneFollower, TrafficPlanner

_VEHICLES, _WINDOW_TICKS = 6, 600  # in a scene, and the time in which those of a play appear
_FILLING_TURNS = 5
_KEY = "traffic_ticks_per_cpu_s"


def beside_release_steering(
    arguments: Sequence[str], experiment: Experiment, repeats: int
) -> Figures:
    """Measure the controlled vehicles' ticks for each CPU second, with shield and observations.

    With `bench.release`, that release's own `hrl bench` measures its shielded steering on the same
    data, between two of our measurements. Both sides have about as many vehicles, and the lane
    follower for a policy.
    """
    ours, bench = _workload(experiment), experiment.config.bench
    rates = interleaved({_KEY: ours}, repeats, time.process_time)["samples"][_KEY]
    if bench.release is None:
        return medians({_KEY: rates})
    sizes = [f"bench.{key}={getattr(bench, key)}" for key in ("scenes", "decisions", "repeats")]
    data = [one for one in arguments if one.startswith("data.")]
    with tempfile.TemporaryDirectory() as folder:
        line = ["bench", "bench.parts=[steering]", "threads=1", f"out='{folder}'", *sizes, *data]
        launch(line, PYTHONPATH=release_folder(bench.release))
        theirs = json.loads(Path(folder, "bench.json").read_text("utf-8"))["samples"]
    rates += interleaved({_KEY: ours}, repeats, time.process_time)["samples"][_KEY]
    key = "release_steering_ticks_per_cpu_s"
    figures = medians({_KEY: rates, key: theirs["steering_ticks_per_cpu_s"]})
    return {"traffic_vs_release": figures[_KEY] / figures[key]} | figures


def _workload(experiment: Experiment) -> Work:
    bench, task, planner = experiment.config.bench, experiment.task, TrafficPlanner()
    assert isinstance(task, DrivingTask)
    env = Traffic(
        task.recordings("train"),
        max(bench.scenes // _VEHICLES, 1),
        window_ticks=_WINDOW_TICKS,
        observer=Observer("lanes", motion=True),
    )
    seed, policy = experiment.config.seed, LaneFollower(planner)
    executor = JointExecutor(env, {AGENT_NAME: planner}, seed=seed, observe_ticks=False)

    def work() -> int:
        feed = executor.feeds["shared"]
        steps = (one for _ in range(bench.decisions) for one in feed.collect(policy, bench.scenes))
        return sum(len(decisions.tick_acts) for decisions, _ in steps)

    for _ in range(_FILLING_TURNS):  # the scenes begin empty
        work()
    return work
