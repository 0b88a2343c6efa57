"""What is public. At a release, `python -m tests.public_surface` stores it for the next to keep.

A line of the list is a name, and after a colon its parts: a schema's keys, a group's options, or
a callable's parameters. A parameter has its position, if it can be given by one, and ends in `=`
if it may be left out.
"""

import dataclasses
import importlib
import inspect
import re
import tomllib
from functools import cached_property
from pathlib import Path

import gymnasium as gym

from discriminators.audit.result import FIGURES
from experiments.commands import COMMANDS
from experiments.config.allowed import OWN_ENCODERS, OWN_TARGETS
from experiments.config.schema import SCHEMAS

ROOT = Path(__file__).parents[1]
LIST = ROOT / "tests/fixtures/public_surface.txt"
PACKAGES = ("hrl", "planners", "discriminators", "experiments")
MODULES = re.findall(r"(?m)^::: (.*)", (ROOT / "docs/reference/api.md").read_text("utf-8"))


def present():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for_developers = {"test", "browser", "docs", "lint", "oracles"}
    surface = {
        "commands": set(COMMANDS),
        "extras": set(project["optional-dependencies"]) - for_developers,
        "Gymnasium ids": {name for name in gym.registry if name.startswith("hrl/")},
        "config targets": set(OWN_TARGETS),
        "config encoders": set(OWN_ENCODERS),
        "audit figures": set(FIGURES),
    }
    for file in ROOT.glob("conf/*/*.yaml"):
        surface.setdefault(f"config group {file.parent.name}", set()).add(file.stem)
    surface |= {f"config keys of {name}": set(_keys(one)) for name, one in SCHEMAS.items()}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            surface |= described(f"{module.__name__}.{name}", getattr(module, name))
    return surface


def released():
    lines = (line.partition(":") for line in LIST.read_text().splitlines())
    return {name: set(parts.split()) for name, _, parts in lines}


def described(name, value):
    """The parameters of a function or a class, and of each method that it has from us."""
    own = [k for k in getattr(value, "__mro__", ()) if k.__module__.split(".")[0] in PACKAGES]
    is_called = inspect.isfunction(value) or any({"__init__", "__new__"} & {*vars(k)} for k in own)
    found = {name: _parameters(value) if is_called else set()}
    members = {key: one for kind in reversed(own) for key, one in vars(kind).items()}
    for key, member in members.items():
        if key == "__call__" or not key.startswith("_"):
            if inspect.isfunction(member := getattr(member, "__func__", member)):
                found[f"{name}.{key}"] = _parameters(member, skip=1)
            elif isinstance(member, property | cached_property | value):
                found[f"{name}.{key}"] = set()
    return found


def _keys(schema, prefix=""):
    for field in dataclasses.fields(schema):
        if nested := [*filter(dataclasses.is_dataclass, (field.default, field.default_factory))]:
            yield from _keys(nested[0], f"{prefix}{field.name}.")
        else:
            yield f"{prefix}{field.name}"


def _parameters(function, skip=0):
    parts = set()
    for place, one in enumerate(list(inspect.signature(function).parameters.values())[skip:]):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            parts.add("*" if one.kind == one.VAR_POSITIONAL else "**")
        elif not one.name.startswith("_"):
            position = "" if one.kind == one.KEYWORD_ONLY else f"{place}."
            parts.add(f"{position}{one.name}{'=' * (one.default is not one.empty)}")
    return parts


if __name__ == "__main__":
    lines = (" ".join([f"{name}:", *sorted(parts)]) for name, parts in sorted(present().items()))
    LIST.write_text("".join(f"{line}\n" for line in lines))
