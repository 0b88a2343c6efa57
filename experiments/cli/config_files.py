"""Reading a user's config file so that its `# @package` line counts wherever YAML lets it stand.

Hydra looks for that line only in the first 512 characters, and stops at the first other line. It
would miss it after `---`, a byte order mark or a comment, and put the keys in the wrong place.
"""

import io
import json
import re
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigLoadError, ConfigResult
from omegaconf import OmegaConf

from hrl.errors import InputError

_BEFORE_THE_CONTENT = re.compile(r"(?:[ \t]*(?:---[ \t]*)?(?:[#%].*)?\n)*")
_PACKAGE = re.compile(r"^(?:---)?[ \t]*#[ \t]*@package[ \t]+(\S+)", re.MULTILINE)


def patch_config_files() -> None:
    """Make Hydra read the files of a `--config-dir` with `_load_config`."""
    FileConfigSource.load_config = _load_config  # type: ignore[method-assign,assignment]


def read_config_file(file: Path) -> tuple[Any, str | None]:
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


def _load_config(source: FileConfigSource, config_path: str) -> ConfigResult:
    file = Path(source.path, source._normalize_file_name(config_path))
    if not file.exists():
        raise ConfigLoadError(f"Config not found : {file}")
    config, package = read_config_file(file)
    if package is None and file.parent.name == "experiment":
        package = "_global_"  # an experiment can only be meant so
    path = f"{source.scheme()}://{source.path}"
    return ConfigResult(source.provider, path, config, {"package": package})
