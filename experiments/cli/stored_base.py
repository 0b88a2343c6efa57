"""A stored run as the base that a command's overrides apply to, with `run=` or `init=`.

Hydra gets the run's settings as mere values: it works out no interpolation in them, and follows no
defaults list.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from experiments.cli.choices import PARTS
from experiments.config.command_line import CommandLine
from experiments.config.keys import ABSENT, INCIDENTAL, get, put
from experiments.config.schema import Config
from experiments.config.schema.envs import DataConfig, GymSettings
from experiments.runs.files import StoredRun, read_run
from experiments.runs.links import links_of
from experiments.runs.trust import open_config
from hrl.errors import InputError

OF_RUN = "of_run"  # the option of each group that holds the run's settings
_NOT_INHERITED = {*INCIDENTAL, "run", "model", "vec_normalize", "checkpoint", "init"}
_NOT_INHERITED -= {"audit", "name"}
# A run may have these only because its release had no better, so a new training must ask for them.
_AFRESH = {
    "data.parked_egos": DataConfig.parked_egos,
    "data.whole_tracks": DataConfig.whole_tracks,
    "data.lights": DataConfig.lights,
    "data.scenarios": DataConfig.scenarios,
    "data.strict": DataConfig.strict,
    "env.select.accel_jsd": ABSENT,
    "env.select_by_return": GymSettings.select_by_return,
    "env.use_masks": GymSettings.use_masks,
}
_THE_TASK = ("env.id", "env.kwargs", "env.game")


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
    run = read_run(Path(str(folder)).expanduser())
    settings = _as_literals(_inherited(run, overrides, is_init))
    _restore_links(settings, links_of(run))
    store = ConfigStore.instance()
    for group in PARTS:  # one level down, where a key `defaults` is a key like any other
        store.store(group=group, name=OF_RUN, node={group: settings.pop(group)}, package="_global_")
    # The run becomes an experiment, so that it lies over the defaults and groups can be swapped.
    defaults = [{f"override /{group}": OF_RUN} for group in PARTS]
    # Its name ends in that of the run's own experiment, which has the values for a swapped group.
    option = f"{OF_RUN}/{_experiment_of(run)}"
    group, _, name = f"experiment/{option}".rpartition("/")
    node = {"defaults": [*defaults, "_self_"], **settings}
    store.store(group=group, name=name, node=node, package="_global_")
    store.store(name=OF_RUN, node={"defaults": ["config", {"override experiment": option}]})
    return OF_RUN


def has_stored_base(line: CommandLine) -> bool:
    return experiment_of_base(line.options) is not None


def experiment_of_base(options: Mapping[str, str | None]) -> str | None:
    """The name of the experiment that the stored base was made with. None without such a base."""
    first, _, name = str(options.get("experiment")).partition("/")
    return name if first == OF_RUN else None


def check_inherited_demonstrations(config: dict[str, Any], line: CommandLine) -> None:
    """Refuse to fine-tune for another task on the demonstrations of the first one, unasked."""
    inherits = has_stored_base(line) and "demos" not in line.keys
    if inherits and config["run"] is None and config["demos"] is not None:
        then = read_run(Path(config["init"])).config
        if key := next((k for k in _THE_TASK if get(then, k) != get(config, k)), None):
            raise InputError(
                f"{key} was {get(then, key)} and is {get(config, key)}, but the demonstrations "
                f"would still be those of the first run. Give demos=PATH for the new task, or "
                f"demos={config['demos']} if those hold for it too"
            )


def _experiment_of(run: StoredRun) -> str:
    """That of a fine-tuned run is its base's. A run of release 1.0 has not recorded any."""
    name = str(get(run.header, "options.experiment") or "").removeprefix(f"{OF_RUN}/")
    return name if re.fullmatch(r"[\w-]+([./][\w-]+)*", name) else "unknown"


def _inherited(run: StoredRun, overrides: Sequence[str], is_init: bool) -> dict[str, Any]:
    stored = open_config(run)
    if any(word.lstrip("+").startswith("data.path=") for word in overrides):
        # The run's splits and maps hold only if this turns out to be the same data, moved.
        stored["data"] = {key: stored["data"][key] for key in ("columns", "synthetic")}
        if is_init:
            stored["demos"] = None
    if is_init or any(word.startswith(("policy=", "model=")) for word in overrides):
        stored["name"] = None  # it becomes another method
    if is_init and stored["train"]["rounds"]:  # cloning would overwrite what those have learned
        stored["cloning"]["steps"] = 0
    if is_init or any(word.startswith("demos=") for word in overrides):
        stored |= {"strict_demos": Config.strict_demos, "clip_demos": Config.clip_demos}
    if is_init and stored["smooth"] and not stored["deterministic"]:  # the learner may be another
        stored["deterministic"] = None
    if is_init:
        for key, value in _AFRESH.items():
            if get(stored, key, ABSENT) is not ABSENT:
                put(stored, key, value)
    kept = Config.__dataclass_fields__.keys() - _NOT_INHERITED
    return {key: value for key, value in stored.items() if key in kept}


def _as_literals(node: Any) -> Any:
    """A copy in which all that OmegaConf would take for an interpolation is escaped."""
    if isinstance(node, dict):
        return {key: _as_literals(part) for key, part in node.items()}
    if isinstance(node, list | tuple):
        return [_as_literals(part) for part in node]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", node) if isinstance(node, str) else node


def _restore_links(settings: dict[str, Any], links: dict[str, Any]) -> None:
    """Put back each link that still gives the value that the run has."""
    for key, link in links.items():
        if (value := get(settings, key, ABSENT)) is ABSENT:
            continue
        put(settings, key, link)
        holds = False
        with suppress(OmegaConfBaseException):
            resolved = OmegaConf.to_container(OmegaConf.create(settings), resolve=True)
            holds = get(resolved, key) == value
        if not holds:
            put(settings, key, value)
