"""How a tick's cost, and the memory, grow with scenes, vehicles, options and recordings."""

import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from experiments.benchmarks.options_layer import Workload
from experiments.benchmarks.timing import Figures, Work, interleaved
from experiments.experiment import Experiment
from experiments.tasks import DrivingTask
from hrl.driving.envs.shared import AGENT_NAME, SharedDriving
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.simulator.replay import replay_tables
from hrl.multiagent import JointExecutor
from planners import ShieldedCruise, VelocityPlanner

SIZES = {
    "scenes": (1, 8, 64, 512, 4096),
    "vehicles": (10, 25, 50, 100),
    "options": (3, 12, 48, 192),
    "recordings": (1, 4, 16, 64),
}
_SCENES = 512  # where something else varies
_LANES, _LANE_M, _HEADWAY_M, _SPEED_MPS, _TICKS = 2, 3.5, 25.0, 6.0, 300


def scaling(experiment: Experiment, repeats: int) -> Figures:
    """Measure every series of `SIZES`, always with the default planner and observation."""
    assert isinstance(experiment.task, DrivingTask)
    recordings, steps = experiment.task.recordings("train"), experiment.config.bench.decisions
    play = partial(Workload, steps=steps, seed=experiment.config.seed)

    def scenes(count: int, threads: int = 1) -> Work:
        return play(DrivingBatch(recordings, count), VelocityPlanner(), threads=threads)

    def vehicles(count: int) -> Work:
        return play(DrivingBatch([motorway(count)], _SCENES), VelocityPlanner())

    def options(count: int) -> Work:
        planner = VelocityPlanner(np.linspace(-2.0, 1.0, count).tolist())
        return play(DrivingBatch(recordings, _SCENES), planner)

    def repeated(count: int) -> Work:
        many = list(islice(cycle(recordings), count))
        return play(DrivingBatch(many, _SCENES), VelocityPlanner())

    series: dict[str, tuple[Callable[[int], Work], str]] = {
        "scenes": (scenes, "scenes"),
        "scenes_on_two_threads": (partial(scenes, threads=2), "scenes"),
        "vehicles": (vehicles, "vehicles"),
        "vehicles_all_controlled": (partial(_all_controlled, steps=steps), "vehicles"),
        "options": (options, "options"),
        "recordings": (repeated, "recordings"),
    }
    tables = {name: _series(make, SIZES[sizes], repeats) for name, (make, sizes) in series.items()}
    return {"scaling": tables}


def motorway(vehicles: int) -> Recording:
    """A synthetic recording of a straight road on which all `vehicles` drive throughout."""
    track, frame = np.divmod(np.arange(vehicles * _TICKS), _TICKS)
    place, lane = np.divmod(track, _LANES)
    columns = {"track_id": track, "frame": frame, "y": lane * _LANE_M}
    columns["x"] = (place + lane / _LANES) * _HEADWAY_M + frame * TICK_S * _SPEED_MPS
    constants = {"heading": 0.0, "speed": _SPEED_MPS, "length": 4.5, "width": 1.8}
    return Recording.from_rows(
        0, columns | {k: np.full(len(track), v) for k, v in constants.items()}
    )


def _all_controlled(vehicles: int, steps: int) -> Work:
    """A workload in which the policy drives every vehicle. It counts each vehicle's ticks.

    The number of scenes falls as `vehicles` rises, so that the total stays the same.
    """
    planner, scenes = VelocityPlanner(), 2 * _SCENES // vehicles
    executor = JointExecutor(
        SharedDriving([motorway(vehicles)], scenes), {AGENT_NAME: planner}, seed=0
    )
    feed, rule = executor.feeds["shared"], ShieldedCruise(planner)

    def work() -> int:
        records = feed.collect(rule, steps * scenes * vehicles)
        return sum(len(decisions.tick_obs) for decisions, _ in records)

    return work


def _series(make: Callable[[int], Work], sizes: tuple[int, ...], repeats: int) -> list[Any]:
    """A row for each size, with the time of a tick and the peak memory."""
    rates = interleaved({str(size): make(size) for size in sizes}, repeats)
    return [
        {"size": size, "microseconds_per_tick": 1e6 / rates[str(size)], **_memory(make, size)}
        for size in sizes
    ]


def _memory(make: Callable[[int], Work], size: int) -> Mapping[str, float]:
    """The peak memory in MB, from building the env to the end of one turn."""
    replay_tables.cache_clear()
    tracemalloc.start()
    try:
        make(size)()
        return {"peak_megabytes": tracemalloc.get_traced_memory()[1] / 1e6}
    finally:
        tracemalloc.stop()
