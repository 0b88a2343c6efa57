"""Wall-clock times of whole `hrl` commands, each run in a fresh process."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from experiments.benchmarks.timing import Figures, interleaved, medians, with_ratio
from experiments.console import COMPILING
from experiments.experiment import Experiment
from hrl.errors import InputError

_CORES = 2
_QUALITY = ("arrival_rate", "collision_rate", "rwse_10s_m", "speed_error_mps")
_VALIDATION = re.compile(r"round +(\d+) ")


def whole_trainings(arguments: Sequence[str], experiment: Experiment, repeats: int) -> Figures:
    """Time `hrl train` with the `arguments` of `hrl bench`. One that had to compile is repeated."""
    not_for_train = "out=", "threads=", "device=", "bench.", "bench=", "imitation_python="
    arguments = [one for one in arguments if not one.startswith(not_for_train)]
    samples: dict[str, list[float]] = {}
    for _ in range(experiment.config.bench.trainings):
        figures = _training(arguments, must_be_warm=True)
        for name, value in (figures or _training(arguments)).items():
            samples.setdefault(name, []).append(value)
    return medians(samples)


def beside_release(arguments: Sequence[str], experiment: Experiment, repeats: int) -> Figures:
    """Time the default training here and in the release in `bench.release`, on the same data.

    Each side's test figures are given too, since a quicker training must not be a worse one.
    `train.rounds` applies to this side alone.
    """
    bench, figures = experiment.config.bench, Figures()
    release = release_folder(bench.release)
    data = [one for one in arguments if one.startswith("data.")]
    rounds = [one for one in arguments if one.startswith("train.rounds=")]

    def training(prefix: str, *more: str, **environment: str) -> int:
        with tempfile.TemporaryDirectory() as folder:
            own = "device=cpu", f"threads={_CORES}", f"out='{folder}'"
            launch(["train", *own, *data, *more], **environment)
            metrics = json.loads(Path(folder, "metrics.json").read_text("utf-8"))
        figures.update({prefix + key: metrics[key] for key in _QUALITY})
        return 1

    sides = {
        "trainings_per_s": partial(training, "", *rounds),
        "release_trainings_per_s": partial(training, "release_", PYTHONPATH=release),
    }
    return with_ratio(interleaved(sides, bench.trainings), "vs_release") | figures


def release_folder(release: str | None) -> str:
    """The absolute path of `bench.release`, for `PYTHONPATH`."""
    if release is None or not Path(release, "hrl", "conf").is_dir():
        raise InputError("set bench.release to a folder with an earlier release installed in it")
    return str(Path(release).absolute())


def starting_up(experiment: Experiment, repeats: int) -> Figures:
    """Time `hrl --help`, and compiling: a first smoke training's time minus a second's."""
    helps = [launch(["--help"])[1] for _ in range(repeats)]
    with tempfile.TemporaryDirectory() as folder:
        first, second = (
            launch(["train", "experiment=smoke", f"out={folder}/{n}"], NUMBA_CACHE_DIR=folder)[1]
            for n in range(2)
        )
    return medians({"help_seconds": helps, "compile_seconds": [first - second]})


def _training(arguments: Sequence[str], must_be_warm: bool = False) -> Mapping[str, float]:
    """Time one training. With `must_be_warm`, one that compiled kernels gives no figures."""
    with tempfile.TemporaryDirectory() as folder:
        own = "device=cpu", f"threads={_CORES}", f"out='{folder}'"
        messages, seconds = launch(["train", *own, *arguments])
        log = pd.read_csv(Path(folder, "logs", "progress.csv"))
    if must_be_warm and COMPILING in messages:
        return {}
    ticks = float(log["time/total_ticks"].max()) if "time/total_ticks" in log else 0.0
    figures = {"train_ticks_per_s": ticks / seconds, "train_seconds": seconds}
    validations = {int(m[1]): at for line, at in messages.items() if (m := _VALIDATION.match(line))}
    if rounds := max(validations):
        figures["rounds_ticks_per_s"] = ticks / (validations[rounds] - validations[0])
    return figures


def launch(arguments: Sequence[str], **environment: str) -> tuple[dict[str, float], float]:
    """Run `hrl`. Return the seconds until each line of its messages, and until its end."""
    began, messages = time.perf_counter(), {}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "experiments", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    ) as process:
        assert process.stderr is not None
        for line in process.stderr:
            messages[line.rstrip()] = time.perf_counter() - began
    if process.returncode:
        raise InputError(f"hrl {arguments[0]} has failed: {next(reversed(messages), '')}")
    return messages, time.perf_counter() - began
