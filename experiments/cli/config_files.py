"""Reading a user's config file so that its `# @package` line counts wherever YAML lets it stand.

Hydra looks for that line only in the first 512 characters, and stops at the first other line. It
would miss it after `---`, a byte order mark or a comment, and put the keys in the wrong place.
"""

import io
import json
import re
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins import file_config_source, importlib_resources_config_source
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from omegaconf import OmegaConf

from hrl.errors import InputError

_BEFORE_THE_CONTENT = re.compile(r"(?:[ \t]*(?:---[ \t]*)?(?:[#%].*)?\n)*")
_PACKAGE = re.compile(r"^(?:---)?[ \t]*#[ \t]*@package[ \t]+(\S+)", re.MULTILINE)


# Hydra lets a source take the place of one of its own only under the same name.
class FileConfigSource(file_config_source.FileConfigSource):
    """The files of a `--config-dir`."""

    def load_config(self, config_path: str) -> ConfigResult:
        return _load_config(self, Path(self.path), config_path)


class ImportlibResourcesConfigSource(
    importlib_resources_config_source.ImportlibResourcesConfigSource
):
    """The files of a package, such as `conf/`."""

    def load_config(self, config_path: str) -> ConfigResult:
        return _load_config(self, files(self.path), config_path)


def register_config_sources() -> None:
    """Make Hydra read files with these classes, also in the processes of its launchers."""
    Plugins.instance()  # registers its own
    for source in FileConfigSource, ImportlibResourcesConfigSource:
        SourcesRegistry.instance().types[source.scheme()] = source


def read_config_file(file: Traversable) -> tuple[Any, str | None]:
    """The content of a file as OmegaConf's, and the package that its header names, if any."""
    data = file.read_bytes()
    try:  # JSON tells the encodings of Unicode apart as YAML does
        text = io.StringIO(data.decode(json.detect_encoding(data)), newline=None)
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not in UTF-8; save it in that encoding: {error}") from None
    text.name = str(file)  # for YAML's error messages
    header = _BEFORE_THE_CONTENT.match(text.getvalue())
    package = _PACKAGE.search(header[0]) if header else None
    return OmegaConf.load(text), package[1] if package else None


def _load_config(source: ConfigSource, root: Traversable, config_path: str) -> ConfigResult:
    file = root / source._normalize_file_name(config_path)
    if not file.is_file():
        raise ConfigLoadError(f"Config not found : {file}")
    config, package = read_config_file(file)
    if package is None and Path(config_path).parent == Path("experiment"):
        package = "_global_"  # an experiment can only be meant so
    path = f"{source.scheme()}://{source.path}"
    return ConfigResult(source.provider, path, config, {"package": package})
