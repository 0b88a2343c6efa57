"""The YAML files that a config was merged from. The composed config no longer tells them apart.

Hydra could list them, but would take half as long again to start.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hydra.conf import HydraConf
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigSource
from omegaconf import OmegaConf


class Layer(NamedTuple):
    """One file.

    Attributes:
        path: its name for Hydra, such as `learner/ppo`.
        values: what it sets, nested as in the whole config.
    """

    path: str
    values: dict[str, Any]


def folders_of(state: HydraConf) -> list[ConfigSource]:
    """Where Hydra looks for files: in `conf/`, and in a user's own folders."""
    plugins: Any = Plugins.instance().discover(ConfigSource)
    kinds = {one.scheme(): one for one in plugins}
    places = [one for one in state.runtime.config_sources if one.schema != "structured"]
    folders = (kinds[one.schema](one.provider, f"{one.schema}://{one.path}") for one in places)
    return [one for one in folders if one.available()]


def layers_of(options: Mapping[str, Any], folders: Sequence[ConfigSource]) -> Iterator[Layer]:
    """Yield the files of these options and of their bases, in the order of merging.

    Args:
        options: by group, as in `hydra.runtime.choices`, which has the last one first.
        folders: where the files are.
    """
    for key in reversed(list(options)):
        group, _, package = key.partition("@")
        if not group.startswith("hydra/"):
            path = posixpath.join(group, str(options[key]))
            yield from _with_bases(folders, path, group, package or group, bool(package))


def nested(key: str, value: Any) -> Any:
    """`value` at a dotted key, which may be a package of Hydra's, such as `_global_.planner`."""
    for name in reversed(key.rpartition("_global_")[2].replace("/", ".").split(".")):
        value = value if name in ("", "_here_") else {name: value}
    return value


def _with_bases(
    folders: Sequence[ConfigSource], path: str, group: str, package: str, is_placed: bool
) -> Iterator[Layer]:
    """Follow a defaults list. A file's `# @package` holds unless it `is_placed` with an `@`."""
    if (folder := next((one for one in folders if one.is_config(path)), None)) is None:
        return  # it is a schema, or a stored run
    file = folder.load_config(path)
    package = package if is_placed else file.header["package"] or package
    values: Any = OmegaConf.to_container(file.config)
    bases = [one for one in values.pop("defaults", ()) if isinstance(one, str)]
    for base in dict.fromkeys([*bases, "_self_"]):
        if base == "_self_":
            yield Layer(path.removesuffix(".yaml"), nested(package, values))
        else:
            name, at, place = base.partition("@")
            found = posixpath.join(group, name).lstrip("/")
            below = f"{package}.{place or posixpath.dirname(name)}"
            yield from _with_bases(folders, found, posixpath.dirname(found), below, bool(at))
