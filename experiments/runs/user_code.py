"""The hashes of a user's own code that a run names, and what follows when it has changed."""

import site
import sys
import sysconfig
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from experiments.config.allowed import named_packages
from experiments.config.plain import to_plain
from experiments.config.schema import Config
from experiments.runs.files import file_digest
from experiments.runs.trust import unlisted_settings
from hrl.errors import InputError

_OURS = ("hrl", "planners", "discriminators", "experiments")


def code_digests(config: Config) -> dict[str, str]:
    """The SHA-256 of each of the user's modules, by name. Call it once all parts are built.

    Those are the imported modules that the config names, and the others that were imported
    from the same folders. Installed libraries are left out, since a run has their versions.
    """
    modules = _users_modules()
    named = named_packages(one for _, one in unlisted_settings(to_plain(config)))
    folders = {_import_root(n, file) for n, file in modules.items() if n.split(".")[0] in named}
    return {
        name: file_digest(file)
        for name, file in sorted(modules.items())
        if _import_root(name, file) in folders
    }


def check_same_code(folder: Path, digests: Mapping[str, str]) -> None:
    """Refuse to train on in `folder` with other code. Call it once all parts are built."""
    if changed := ", ".join(map(str, _changed_files(digests))):
        raise InputError(
            f"cannot resume {folder}: {changed} has changed since it was trained, and one run "
            f"would hold the results of two versions. Put the old code back, or start a new run "
            f"from its weights with init={folder} checkpoint=last"
        )


def warn_of_changed_code(folder: Path, digests: Mapping[str, str]) -> None:
    """Warn if a module that has been imported is not the one with which `folder` was made."""
    for file in _changed_files(digests):
        warnings.warn(
            f"{file} has changed since {folder} was made with it, so the results may differ",
            stacklevel=1,  # the same place each time, so that Python shows it once
        )


def _changed_files(digests: Mapping[str, str]) -> list[Path]:
    modules = _users_modules() if digests else {}
    names = sorted(digests.keys() & modules.keys())
    return [modules[name] for name in names if file_digest(modules[name]) != digests[name]]


def _users_modules() -> dict[str, Path]:
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    ours, found = Path(__file__).parents[2], {}
    for name, module in list(sys.modules.items()):
        text = vars(module).get("__file__") if type(module) is ModuleType else None  # not lazy ones
        if not isinstance(text, str) or text.startswith(tuple(libraries)) or name.startswith("__"):
            continue
        is_ours = any(Path(text).is_relative_to(ours / package) for package in (*_OURS, "conf"))
        if not is_ours and Path(text).is_file():
            found[name] = Path(text)
    return found


def _import_root(name: str, file: Path) -> Path:
    """The folder on `sys.path` from which a module was imported."""
    depth = name.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]
