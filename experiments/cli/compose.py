"""Hydra's part: the schemas, a stored run as the base of a config, and plain data out of it."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from hydra.conf import HydraConf
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from experiments.config.keys import INCIDENTAL, PATHS, leaves
from experiments.config.overrides import Overrides
from experiments.config.schema import SCHEMAS
from experiments.runs.trust import open_config
from hrl.errors import InputError

_GROUPS = ("env", "data", "planner", "policy", "learner", "discriminator")
_NOT_INHERITED = {*INCIDENTAL, "run", "model", "vec_normalize", "checkpoint"} - {"audit"}


def register_schemas(command: str) -> None:
    for name, schema in SCHEMAS.items():
        ConfigStore.instance().store(name=f"{name}_schema", node=schema)
    # The random end keeps apart commands that start in one second, also on different machines.
    out = f"runs/{command}-${{now:%Y%m%d-%H%M%S}}-{secrets.token_hex(3)}"
    ConfigStore.instance().store(name="new_folder", node={"out": out})


def base_config(overrides: Sequence[str]) -> str:
    """The name of the config that overrides apply to: the defaults, or those of `run=DIR`."""
    runs = [override for override in overrides if override.startswith("run=")]
    if not runs:
        return "config"
    parsed = OverridesParser.create().parse_override(runs[-1])
    folder = next(parsed.sweep_iterator()) if parsed.is_sweep_override() else parsed.value()
    if folder is None:
        return "config"
    if any(override.startswith("experiment=") for override in overrides):
        raise InputError("give run= or experiment=, not both: a run brings its own settings")
    said = [word.partition("=")[2].lower() for word in overrides if word.startswith("trust=")]
    stored = open_config(Path(str(folder)).expanduser(), trust=said[-1:] == ["true"])
    if any(word.lstrip("+").startswith("data.path=") for word in overrides):
        # Its splits and maps hold only if this turns out to be the same data, moved.
        kept = {key: stored["data"][key] for key in ("columns", "synthetic")}
        stored["data"] = {"defaults": ["recordings", "_self_"], **kept}
    store = ConfigStore.instance()
    for group in _GROUPS:
        store.store(group=group, name="of_run", node=stored.pop(group))
    # As an experiment, so that it is a layer over the defaults and groups can still be swapped.
    defaults = [{f"override /{group}": "of_run"} for group in _GROUPS]
    settings = {key: value for key, value in stored.items() if key not in _NOT_INHERITED}
    node = {"defaults": [*defaults, "_self_"], **settings}
    store.store(group="experiment", name="of_run", node=node, package="_global_")
    store.store(name="of_run", node={"defaults": ["config", {"override experiment": "of_run"}]})
    return "of_run"


def to_plain(composed: DictConfig) -> dict[str, Any]:
    """The config resolved, with its paths made absolute from where the user stands."""
    resolved = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    config = cast(dict[str, Any], resolved)
    is_frozen = {"run", "checkpoint", "model"} == config["discriminator"].keys()
    for group, _, key in (path.rpartition(".") for path in PATHS):
        if group != "discriminator" or is_frozen:  # a class of the user's may have such a key
            node = config[group] if group else config
            node[key] = _absolute(node[key])
    return config


def overrides_of(state: HydraConf, config_folders: Sequence[str]) -> Overrides:
    """What a job's command line names. `config_folders` hold the user's own YAML files."""
    options = {g: name for g, name in state.runtime.choices.items() if not g.startswith("hydra/")}
    keys, groups = list[str](), list[str]()
    for override in OverridesParser.create().parse_overrides(list(state.overrides.task)):
        if (key := override.key_or_group) in options:
            groups.append(key)
        elif not key.startswith("hydra"):
            keys += [leaf for leaf, _ in leaves({key: override.value()})]
    for folder in config_folders:  # more rounds can also be asked for in a file of one's own
        file = Path(folder, "experiment", f"{options.get('experiment')}.yaml")
        if file.is_file() and OmegaConf.select(OmegaConf.load(file), "train.rounds") is not None:
            keys.append("train.rounds")
    return Overrides(keys, groups, options)


def _absolute(path: Any) -> Any:
    if isinstance(path, list):
        return [_absolute(one) for one in path]
    if path is None or path is False:
        return path
    return str(Path(str(path)).expanduser().absolute())
