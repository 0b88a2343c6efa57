"""Composing the config with Hydra: the schemas, the plain result, and what the command names."""

import secrets
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.conf import HydraConf
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf, open_dict

from experiments.cli.open_defaults import settle_open_defaults
from experiments.cli.overrides import check_overrides
from experiments.cli.stored_base import base_config_name
from experiments.cli.tuned import apply_tuned
from experiments.config.command_line import CommandLine
from experiments.config.keys import PATHS, get, leaves, put
from experiments.config.schema import SCHEMAS
from hrl.settings.driving import REPLAYS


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


def compose(overrides: Sequence[str]) -> tuple[DictConfig, HydraConf]:
    """Compose a further config while Hydra runs. Return it, and Hydra's own part of it."""
    check_overrides(overrides)
    composed = hydra.compose(base_config_name(overrides), list(overrides), return_hydra_config=True)
    with open_dict(composed):
        state = composed.pop("hydra")
    apply_tuned(composed, state)
    return composed, state


def resolve(composed: DictConfig) -> dict[str, Any]:
    """Return the config as plain data, with its paths made absolute."""
    settle_open_defaults(composed)
    resolved = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    config = cast(dict[str, Any], resolved)
    # A user's own discriminator may have an argument `run` that is no path.
    is_frozen = {"run", "checkpoint", "model"} == config["discriminator"].keys()
    is_a_path = {"discriminator.run": is_frozen, "planner.from": "from" in config["planner"]}
    is_a_path["env.traffic"] = config["env"].get("traffic") not in (None, *REPLAYS)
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
            is_new = override.is_add() or override.is_force_add()  # even as an empty mapping
            keys += [leaf for leaf, _ in leaves({key: override.value()})] or [key] * is_new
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
