"""`--cfg job`, which prints the config that a command would run with.

Hydra's own would print it before the tuned values are applied, and knows nothing of resuming.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omegaconf import DictConfig, OmegaConf

from experiments.config.command_line import CommandLine
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.runs.files import read_run
from hrl.errors import InputError


class Printing(NamedTuple):
    """Hydra's flags beside `--cfg job`.

    Attributes:
        package: the dotted key to print; None for all.
        resolve: print the values of interpolations.
    """

    package: str | None
    resolve: bool

    def show(self, config: DictConfig) -> None:
        if self.package in (None, "_global_"):
            node = config
        elif (node := OmegaConf.select(config, str(self.package))) is None:
            raise InputError(f"--package {self.package}: the config has no such key")
        is_tree = OmegaConf.is_config(node)
        print(OmegaConf.to_yaml(node, resolve=self.resolve).rstrip("\n") if is_tree else node)


def split_printing(flags: Sequence[str]) -> tuple[Printing | None, list[str]]:
    """Take `--cfg job` and the flags that go with it from those that are for Hydra."""
    parser = argparse.ArgumentParser("hrl", add_help=False)
    parser.add_argument("-c", "--cfg")
    parser.add_argument("-p", "--package")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    places = {"--config-dir": "-cd", "--config-name": "-cn", "--config-path": "-cp"}
    for long, short in places.items():  # or -cd would pass for -c
        parser.add_argument(short, long, dest=long)
    given, others = parser.parse_known_args(flags)
    if given.cfg != "job":
        return None, list(flags)
    if given.multirun:
        raise InputError("--cfg job prints one job: leave --multirun out, and give one value a key")
    others += [f"{long}={vars(given)[long]}" for long in places if vars(given)[long]]
    return Printing(given.package, given.resolve), others


def resumed_settings(config: Config, command_line: CommandLine) -> DictConfig:
    """The settings with which the training in `out` would go on."""
    # Imported late, so that other configs do not wait for torch.
    from experiments.training.resuming import checkpoint_to_resume, resumed_config

    own = resumed_config(read_run(Path(config.out)), config, command_line)
    checkpoint_to_resume(own, command_line)  # which has the rounds that were planned
    return OmegaConf.create(to_plain(own))
