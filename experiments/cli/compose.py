"""Composing the config with Hydra: the schemas, a stored run as the base, and the plain result."""

import secrets
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra.conf import HydraConf
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from experiments.cli.release_1_names import register_release_1_names
from experiments.config.command_line import CommandLine
from experiments.config.keys import INCIDENTAL, PATHS, get, leaves, put
from experiments.config.schema import SCHEMAS
from experiments.runs.trust import open_config
from hrl.errors import InputError

_GROUPS = ("env", "data", "planner", "policy", "learner", "discriminator")
_NOT_INHERITED = {*INCIDENTAL, "run", "model", "vec_normalize", "checkpoint", "init"}
_NOT_INHERITED -= {"audit", "name"}


def register_schemas(command: str) -> None:
    """Make the schemas, and the default `out` of this command, known to Hydra."""
    _register_once()
    # The random end keeps apart commands that start in one second, also on different machines.
    out = f"runs/{command}-${{now:%Y%m%d-%H%M%S}}-{secrets.token_hex(3)}"
    ConfigStore.instance().store(name="new_folder", node={"out": out})


@cache
def _register_once() -> None:
    for name, schema in SCHEMAS.items():
        ConfigStore.instance().store(name=f"{name}_defaults", node=schema)
    register_release_1_names()


def base_config_name(overrides: Sequence[str]) -> str:
    """Name the config that the overrides apply to: `conf/config.yaml`, or a stored run's.

    That is the run of `run=`, or the one of `init=` if no experiment is named.
    """
    names_experiment = any(override.startswith("experiment=") for override in overrides)
    runs = [override for override in overrides if override.startswith("run=")]
    if is_init := not runs and not names_experiment:
        runs = [override for override in overrides if override.startswith("init=")]
    if not runs:
        return "config"
    parsed = OverridesParser.create().parse_override(runs[-1])
    folder = next(parsed.sweep_iterator()) if parsed.is_sweep_override() else parsed.value()
    if folder is None:
        return "config"
    if names_experiment:
        raise InputError("give run= or experiment=, not both: a run brings its own settings")
    trusts = [word.partition("=")[2].lower() for word in overrides if word.startswith("trust=")]
    stored = open_config(Path(str(folder)).expanduser(), trust=trusts[-1:] == ["true"])
    if any(word.lstrip("+").startswith("data.path=") for word in overrides):
        # The run's splits and maps hold only if this turns out to be the same data, moved.
        stored["data"] = {key: stored["data"][key] for key in ("columns", "synthetic")}
        if is_init:
            stored["demos"] = None
    if is_init or any(word.startswith(("policy=", "model=")) for word in overrides):
        stored["name"] = None  # it becomes another method
    if is_init and stored["train"]["rounds"]:  # cloning would overwrite what those have learned
        stored["cloning"]["steps"] = 0
    store = ConfigStore.instance()
    for group in _GROUPS:
        store.store(group=group, name="of_run", node=stored.pop(group))
    # The run becomes an experiment, so that it lies over the defaults and groups can be swapped.
    defaults = [{f"override /{group}": "of_run"} for group in _GROUPS]
    settings = {key: value for key, value in stored.items() if key not in _NOT_INHERITED}
    node = {"defaults": [*defaults, "_self_"], **settings}
    store.store(group="experiment", name="of_run", node=node, package="_global_")
    store.store(name="of_run", node={"defaults": ["config", {"override experiment": "of_run"}]})
    return "of_run"


def resolve(composed: DictConfig) -> dict[str, Any]:
    """Return the config as plain data, with its paths made absolute."""
    resolved = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    config = cast(dict[str, Any], resolved)
    # A user's own discriminator may have an argument `run` that is no path.
    is_frozen = {"run", "checkpoint", "model"} == config["discriminator"].keys()
    is_a_path = {"discriminator.run": is_frozen, "planner.from": "from" in config["planner"]}
    for key in PATHS:
        if is_a_path.get(key, True):
            put(config, key, _absolute(get(config, key)))
    return config


def read_command_line(state: HydraConf, config_folders: Sequence[str]) -> CommandLine:
    """Find what a job's command line names. `config_folders` are those of `--config-dir`."""
    options = {g: name for g, name in state.runtime.choices.items() if not g.startswith("hydra/")}
    overrides, keys, groups = list(state.overrides.task), list[str](), list[str]()
    for override in OverridesParser.create().parse_overrides(overrides):
        if (key := override.key_or_group) in options:
            groups.append(key)
        elif not key.startswith("hydra"):
            keys += [leaf for leaf, _ in leaves({key: override.value()})]
    for folder in config_folders:  # a user's own experiment file can ask for more rounds too
        file = Path(folder, "experiment", f"{options.get('experiment')}.yaml")
        if file.is_file() and OmegaConf.select(OmegaConf.load(file), "train.rounds") is not None:
            keys.append("train.rounds")
    flags = [f"--config-dir={folder}" for folder in config_folders]
    return CommandLine(keys, groups, options, overrides + flags)


def _absolute(path: Any) -> Any:
    if isinstance(path, list):
        return [_absolute(one) for one in path]
    if path is None or path is False:
        return path
    return str(Path(str(path)).expanduser().absolute())
