"""Running a command under Hydra, with one message for each error that a user can mend."""

import importlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from experiments import composition
from hrl.errors import InputError, check_vacant

_PATH_KEYS = (
    *("out", "run", "runs", "against", "model", "demos"),
    *("data.path", "data.map", "audit.demos", "discriminator.run"),
)


def launch(command: str, arguments: Sequence[str]) -> bool:
    """Whether every job succeeded. In a sweep, one job's bad input does not stop the others."""
    failures: list[str] = []

    def job(composed: DictConfig) -> None:
        with _reported(failures):
            _run(command, composed)

    # Hydra's parser wants the overrides in one run, but people put flags between them.
    overrides = [_quoted(word) for word in arguments if _is_override(word)]
    flags = [word for word in arguments if not _is_override(word)]
    composition.register_schemas()
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that errors come here instead of being printed
    argv, sys.argv = sys.argv, [f"hrl {command}", f"hydra.job.name={command}", *overrides, *flags]
    try:
        with _reported(failures):
            hydra.main("pkg://hrl.conf", composition.base_config(overrides), "1.3")(job)()
    finally:
        sys.argv = argv
    return not failures


def _is_override(word: str) -> bool:
    return word.startswith("~") or ("=" in word and not word.startswith("-"))


def _quoted(override: str) -> str:
    """A path may hold what Hydra's grammar does not allow without quotes."""
    key, _, value = override.partition("=")
    if key in _PATH_KEYS and not value.startswith(("[", "'", '"')):
        try:
            OverridesParser.create().parse_override(override)
        except HydraException:
            return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
    return override


def _run(command: str, composed: DictConfig) -> None:
    state = HydraConfig.get()
    sweep = state.mode == RunMode.MULTIRUN
    if sweep and composed.run is not None:
        overrides = list(state.overrides.task)  # each job has a run of its own as its base
        composed = hydra.compose(composition.base_config(overrides), overrides)
    if sweep:
        composed.out = state.runtime.output_dir
    config = composition.to_plain(composed)
    check_vacant(Path(config["out"]))
    # A user's own classes may lie where they stand, or beside their YAML files.
    folders = [s.path for s in state.runtime.config_sources if s.provider == "command-line"]
    sys.path += [folder for folder in (str(Path.cwd()), *folders) if folder not in sys.path]
    importlib.import_module(f"experiments.commands.{command}").main(config)


@contextmanager
def _reported(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except OverrideParseException as error:
        failures.append(f"cannot parse the override {error.override!r}; expected key=value")
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        failures.append(_without_internals(error))
    except BrokenPipeError:
        return  # whoever read our output, such as `head`, has seen enough
    except (InputError, OSError) as error:
        failures.append(str(error))
    else:
        return
    print(f"hrl: {failures[-1]}", file=sys.stderr)


def _without_internals(error: BaseException) -> str:
    """Hydra's complaint and its cause in one line."""
    lines = f"{error}\n{error.__cause__ or ''}".split("Config search path")[0].splitlines()
    noise = ("To append to", "object_type=", "reference_type=", "See https://")
    kept = [line.strip() for line in lines if not line.strip().startswith(noise)]
    return " ".join(dict.fromkeys(line for line in kept if line))
