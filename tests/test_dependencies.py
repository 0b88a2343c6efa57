"""The declared dependencies are those that the source imports, and their bounds are tested."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PACKAGES = ("hrl", "planners", "discriminators", "experiments")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
TOOL_EXTRAS = ("browser", "docs", "lint", "oracles")
UNPINNED_BOUNDS = {
    "torch",  # an old build for Linux from PyPI takes gigabytes
    "highway-env",  # it needs a newer Gymnasium than `imitation` allows
}


def versions(lines, operator):
    """The version after `operator` in each requirement, by the package's name."""
    return {
        canonicalize_name(requirement.name): next(
            (Version(one.version) for one in requirement.specifier if one.operator == operator),
            None,
        )
        for requirement in map(Requirement, lines)
    }


def lower_bounds():
    extras = PROJECT["optional-dependencies"]
    optional = [line for extra in extras if extra not in TOOL_EXTRAS for line in extras[extra]]
    return versions([*PROJECT["dependencies"], *optional], ">=")


def test_each_lower_bound_is_pinned_in_an_environment_that_runs_tests():
    main, oldest = (
        versions((ROOT / file).read_text("utf-8").splitlines(), "==")
        for file in ("constraints.txt", "constraints-imitation.txt")
    )
    bounds = {name: low for name, low in lower_bounds().items() if name not in UNPINNED_BOUNDS}
    assert None not in bounds.values()
    assert {name: oldest.get(name, main.get(name)) for name in bounds} == bounds


def test_every_library_that_the_source_imports_is_declared():
    modules = set()
    for file in (file for package in PACKAGES for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    installed, declared = packages_distributions(), lower_bounds().keys()
    undeclared = [
        module
        for module in modules - {*PACKAGES, *sys.stdlib_module_names}
        if not declared & {canonicalize_name(name) for name in installed.get(module, [module])}
    ]
    assert "numpy" in modules
    assert undeclared == []
