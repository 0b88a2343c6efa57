"""The `hrl` script."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.commands import COMMANDS

_USAGE = "\n".join(
    [
        "usage: hrl <command> [key=value ...] [--multirun] [--cfg job] [--help]",
        "",
        *(f"  {name:<9} {summary}" for name, summary in COMMANDS.items()),
        "",
        "hrl <command> --help lists the config groups and keys.",
    ]
)


def main(argv: Sequence[str] | None = None) -> int:
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        print(_USAGE)
        return 0
    if command not in COMMANDS:
        print(f"hrl: there is no command {command!r}\n\n{_USAGE}", file=sys.stderr)
        return 2

    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from hrl.errors import InputError

    try:
        _launch(command, arguments)
    except (InputError, OSError) as error:
        print(f"hrl: {error}", file=sys.stderr)
    except (HydraException, OmegaConfBaseException) as error:
        print(f"hrl: {_config_message(error)}", file=sys.stderr)
    except KeyboardInterrupt:
        print("hrl: interrupted", file=sys.stderr)
        return 130
    else:
        return 0
    return 1


def _launch(command: str, arguments: list[str]) -> None:
    import hydra
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode
    from omegaconf import DictConfig

    from experiments import composition
    from hrl.errors import check_vacant

    def job(composed: DictConfig) -> None:
        state = HydraConfig.get()
        if state.mode == RunMode.MULTIRUN and composed.run is not None:
            overrides = list(state.overrides.task)  # each job has a run of its own as its base
            composed = hydra.compose(composition.base_config(overrides), overrides)
        config = composition.to_plain(composed)
        if state.mode == RunMode.MULTIRUN:
            config["out"] = state.runtime.output_dir
        check_vacant(Path(config["out"]))
        # A user's own classes may lie where they stand, or beside their YAML files.
        folders = [s.path for s in state.runtime.config_sources if s.provider == "command-line"]
        sys.path += [folder for folder in (str(Path.cwd()), *folders) if folder not in sys.path]
        importlib.import_module(f"experiments.commands.{command}").main(config)

    composition.register_schemas()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors come here instead of being printed
    argv, sys.argv = sys.argv, [f"hrl {command}", f"hydra.job.name={command}", *arguments]
    try:
        path, name = f"pkg://{composition.CONFIG_MODULE}", composition.base_config(arguments)
        hydra.main(path, name, version_base="1.3")(job)()
    finally:
        sys.argv = argv


def _config_message(error: BaseException) -> str:
    """Hydra's complaint and its cause, without the lines about Hydra's own workings."""
    lines = f"{error}\n{error.__cause__ or ''}".split("Config search path")[0].splitlines()
    noise = ("To append to", "object_type=", "reference_type=", "See https://")
    kept = [line.strip() for line in lines if not line.strip().startswith(noise)]
    return " ".join(dict.fromkeys(line for line in kept if line))
