"""`hrl bench`: measure the speed of this project beside that of other libraries."""

import platform
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib

from experiments.benchmarks import command_times, options_layer
from experiments.benchmarks.imitation_gail import beside_imitation_gail
from experiments.benchmarks.maskable_ppo import beside_maskable_ppo
from experiments.benchmarks.timing import Figures
from experiments.benchmarks.traffic import beside_release_steering
from experiments.config.command_line import CommandLine
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.console import say, show_table
from experiments.experiment import Experiment
from experiments.runs.files import write_json
from experiments.tasks import AtariTask, DrivingTask
from experiments.tasks.data.splits import SPLITS
from hrl.errors import InputError
from hrl.networks.threads import thread_count
from hrl.runtime.checks import check_choice, check_count

FORMAT_VERSION = 1


class _Part(NamedTuple):
    """One benchmark of driving.

    Attributes:
        measure: gives its figures, from the experiment and the number of timed turns.
        key: its main figure, which is null in `bench.json` if the part is left out.
        many_scenes: whether it runs `bench.scenes` scenes, not `env.num_envs`.
    """

    measure: Callable[[Experiment, int], Figures]
    key: str
    many_scenes: bool = False


def main(config: Config, out: Path, command_line: CommandLine) -> None:
    """Measure, write `bench.json` into `out`, and print the figures."""
    parts = _driving_parts(command_line)
    for name in config.bench.parts:
        check_choice("each of bench.parts", name, parts)
    _check_settings(config)
    config.device = "cpu"
    config.limit_workers(0)  # this process's CPU time would miss theirs
    experiment = Experiment(config)
    experiment.prepare(*(SPLITS if "training" in config.bench.parts else ["train"]))
    options_layer.workload_of(experiment)  # refuses an env that cannot be measured
    if isinstance(experiment.task, DrivingTask):
        figures = _measure_driving(experiment, parts, config.bench.repeats)
    else:
        figures = options_layer.alone(experiment, config.bench.repeats)
    if isinstance(experiment.task, AtariTask):
        figures |= options_layer.beside_bare_envs(experiment, config.bench.repeats)
    machine = {
        "processor": platform.machine(),
        "cores": joblib.cpu_count(),
        "threads": thread_count(),
    }
    about = {"format_version": FORMAT_VERSION, "machine": machine}
    write_json(out / "bench.json", figures | about | {"settings": to_plain(config.bench)})
    show_table({key: value for key, value in figures.items() if not isinstance(value, dict)})


def _driving_parts(command_line: CommandLine) -> dict[str, _Part]:
    trainings = partial(command_times.whole_trainings, command_line.arguments)
    release = partial(command_times.beside_release, command_line.arguments)
    traffic = partial(beside_release_steering, command_line.arguments)
    return {
        "highway_env": _Part(options_layer.beside_highway_env, "vs_highway_env", many_scenes=True),
        "threads": _Part(options_layer.on_two_threads, "thread_speedup", many_scenes=True),
        "guarantee": _Part(options_layer.with_guarantee, "guarantee_share", many_scenes=True),
        "steering": _Part(options_layer.with_steering, "steering_share", many_scenes=True),
        "traffic": _Part(traffic, "traffic_vs_release"),
        "own_rule": _Part(options_layer.with_own_rule, "own_rule_share", many_scenes=True),
        "maskable_ppo": _Part(beside_maskable_ppo, "vs_maskable_ppo"),
        "imitation_gail": _Part(beside_imitation_gail, "vs_imitation_gail"),
        "training": _Part(trainings, "train_ticks_per_s"),
        "release": _Part(release, "vs_release"),
        "startup": _Part(command_times.starting_up, "compile_seconds"),
    }


def _check_settings(config: Config) -> None:
    """Also makes `imitation_python` absolute, since that program runs in another folder."""
    check_count("bench.repeats", config.bench.repeats)
    check_count("bench.decisions", config.bench.decisions)
    check_count("bench.scenes", config.bench.scenes)
    check_count("bench.trainings", config.bench.trainings)
    if (python := config.imitation_python) is not None:
        if (found := shutil.which(Path(python).expanduser())) is None:
            raise InputError(f"imitation_python: there is no program {python}")
        config.imitation_python = str(Path(found).absolute())


def _measure_driving(experiment: Experiment, parts: dict[str, _Part], repeats: int) -> Figures:
    """Run the chosen parts. One that cannot run, say for want of an extra, is left out."""
    config = experiment.config
    wide = Experiment(replace(config, env=config.env.with_arguments(num_envs=config.bench.scenes)))
    wide.prepare("train")
    figures: Figures = dict.fromkeys(part.key for part in parts.values())
    samples, left_out = dict[str, list[float]](), {}
    for name in dict.fromkeys(config.bench.parts):
        say(f"Measuring {name}")
        try:
            figures |= parts[name].measure(wide if parts[name].many_scenes else experiment, repeats)
        except InputError as error:
            left_out[name] = str(error)
            say(f"{name} is left out: {error}")
        samples |= figures.pop("samples", {})
    if "ticks_per_cpu_s" not in figures:
        figures |= options_layer.alone(wide, repeats)
    return figures | {"samples": samples | figures.get("samples", {}), "left_out": left_out}
