"""Importing `experiments`, `planners` and `discriminators` when a user's own modules hide them.

These packages are installed beside `hrl`, under names that research projects like to give their
own folders. `hrl.load_run` and the `_target_` paths of a config are imported through this module,
which finds our packages whatever `sys.path` says, and leaves the user's importable.
"""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGES = ("experiments", "planners", "discriminators")
_ROOT = Path(__file__).parents[1]  # site-packages, or the checkout of an editable install
_hidden_modules: dict[str, ModuleType] = {}  # ours, kept so that each is imported only once


class _OurFinder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in _PACKAGES else None


@contextmanager
def our_packages() -> Iterator[None]:
    """Make imports inside the block find our packages. Afterwards they find the user's again."""
    hidden = [package for package in _PACKAGES if _is_hidden(package)]
    theirs = _take_modules(sys.modules, hidden)
    sys.modules.update(_take_modules(_hidden_modules, hidden))
    sys.meta_path.insert(0, _OurFinder)
    try:
        yield
    finally:
        sys.meta_path.remove(_OurFinder)
        _hidden_modules.update(ours := _take_modules(sys.modules, hidden))
        sys.modules.update(theirs)
        for package in hidden:  # `inspect` fails on a folder in place of a package that it knows
            vars(inspect).get("_filesbymodname", {}).pop(package, None)
        # Numba's cache and pickle look a module up by its name, so ours keep every free name.
        sys.modules.update({name: module for name, module in ours.items() if _is_free(name)})


def resolve_name(path: str) -> Any:
    """Import what `module.name` or `module:name` names, as `pkgutil.resolve_name` does.

    Below one of the three names, our package is searched first, and then the user's.
    """
    if (package := path.replace(":", ".").partition(".")[0]) in _PACKAGES:
        with suppress(ImportError, AttributeError), our_packages():
            return pkgutil.resolve_name(path)
        if not _is_hidden(package):  # then ours may hide the user's
            module = importlib.import_module(package)
            module.__path__ = pkgutil.extend_path(module.__path__, package)
    return pkgutil.resolve_name(path)


def add_to_path(folders: Sequence[str]) -> None:
    """Append a user's folders to `sys.path`, without letting them hide our packages."""
    if any(PathFinder.find_spec(package, folders) for package in _PACKAGES):
        folders = [str(_ROOT), *folders]  # an editable install is otherwise searched last
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]


def _spec(package: str) -> ModuleSpec | None:
    """The spec of what `import package` gives at present."""
    return sys.modules[package].__spec__ if package in sys.modules else find_spec(package)


def _is_hidden(package: str) -> bool:
    spec, ours = _spec(package), _ROOT / package / "__init__.py"
    return spec is None or spec.origin is None or Path(spec.origin).resolve() != ours.resolve()


def _is_free(name: str) -> bool:
    """Whether `name` is that of a submodule which the user's package does not have."""
    package, *parts = name.split(".")
    folders = (spec := _spec(package)) and spec.submodule_search_locations
    paths = [Path(folder, *parts) for folder in folders or ()]
    return bool(parts) and not any(p.is_dir() or p.with_suffix(".py").exists() for p in paths)


def _take_modules(modules: dict[str, ModuleType], packages: list[str]) -> dict[str, ModuleType]:
    """Remove these packages and their submodules from `modules`, and return them."""
    return {name: modules.pop(name) for name in list(modules) if name.partition(".")[0] in packages}
