"""`hrl bench`: our speed beside that of the peers, measured in turns."""

import copy
import os
import platform
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from experiments import console
from experiments.benchmarks import commands, layer
from experiments.benchmarks.imitation_gail import beside_imitation_gail
from experiments.benchmarks.maskable_ppo import beside_maskable_ppo
from experiments.benchmarks.scaling import scaling
from experiments.benchmarks.timing import Figures
from experiments.experiment import Wiring
from experiments.runs.files import write_json
from experiments.tasks import AtariTask, DrivingTask
from experiments.tasks.data.splits import SPLITS
from hrl.errors import InputError
from hrl.networks.threads import thread_count
from hrl.runtime.checks import check_choice, check_count

FORMAT_VERSION = 1


class _Part(NamedTuple):
    """`keys` are null if it is left out, and with `many_scenes` it runs `bench.scenes` at once."""

    measure: Callable[[Wiring, int], Figures]
    keys: tuple[str, ...] = ()
    many_scenes: bool = False


_DRIVING_PARTS = {
    "highway_env": _Part(layer.beside_highway_env, ("vs_highway_env",), many_scenes=True),
    "threads": _Part(layer.on_two_threads, ("thread_speedup",), many_scenes=True),
    "maskable_ppo": _Part(beside_maskable_ppo, ("vs_maskable_ppo",)),
    "imitation_gail": _Part(beside_imitation_gail, ("vs_imitation_gail",)),
    "training": _Part(commands.whole_trainings, ("train_ticks_per_s", "seconds_to_published")),
    "scaling": _Part(scaling),
    "startup": _Part(commands.starting_up),
}


def main(config: dict[str, Any], out: Path) -> None:
    _check(config)
    config["device"] = "cpu"
    if config["env"].get("workers"):
        config["env"]["workers"] = 0  # this process's CPU time would miss theirs
    wiring = Wiring(config)
    wiring.start(*(SPLITS if "training" in config["bench"]["parts"] else ["train"]))
    layer.player_of(wiring)  # refuses an env that cannot be measured
    measure = _of_driving if isinstance(wiring.task, DrivingTask) else _of_another_env
    figures = measure(wiring, config["bench"]["repeats"])
    machine = {"processor": platform.machine(), "cores": os.cpu_count(), "threads": thread_count()}
    about = {"format_version": FORMAT_VERSION, "machine": machine, "settings": config["bench"]}
    write_json(out / "bench.json", figures | about)
    console.show_table(
        {key: value for key, value in figures.items() if not isinstance(value, dict)}
    )
    for name, rows in figures.get("scaling", {}).items():
        console.show_rows(name, rows)


def _check(config: dict[str, Any]) -> None:
    for key in ("repeats", "decisions", "scenes", "trainings"):
        check_count(f"bench.{key}", config["bench"][key])
    for name in config["bench"]["parts"]:
        check_choice("each of bench.parts", name, _DRIVING_PARTS)
    if (python := config["imitation_python"]) is not None:
        if (found := shutil.which(Path(python).expanduser())) is None:
            raise InputError(f"imitation_python: there is no program {python}")
        config["imitation_python"] = str(Path(found).absolute())


def _of_driving(wiring: Wiring, repeats: int) -> Figures:
    """A part that cannot run, for want of an extra say, costs the others nothing."""
    config = copy.deepcopy(wiring.config)
    config["env"]["num_envs"] = config["bench"]["scenes"]
    wide = Wiring(config)
    wide.start("train")
    figures: Figures = {key: None for part in _DRIVING_PARTS.values() for key in part.keys}
    samples, left_out = dict[str, list[float]](), {}
    for name in dict.fromkeys(config["bench"]["parts"]):
        console.say(f"Measuring {name}")
        part = _DRIVING_PARTS[name]
        try:
            figures |= part.measure(wide if part.many_scenes else wiring, repeats)
        except InputError as error:
            left_out[name] = str(error)
            console.say(f"{name} is left out: {error}")
        samples |= figures.pop("samples", {})
    if "ticks_per_cpu_s" not in figures:
        figures |= layer.alone(wide, repeats)
    return figures | {"samples": samples | figures.get("samples", {}), "left_out": left_out}


def _of_another_env(wiring: Wiring, repeats: int) -> Figures:
    figures = layer.alone(wiring, repeats)
    if isinstance(wiring.task, AtariTask):
        figures |= layer.beside_bare_envs(wiring, repeats)
    return figures
