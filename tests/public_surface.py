"""What a release promises to keep. `python -m tests.public_surface` adds what is new to the list.

A line of the list is a name, and after a colon its parts: a config node's keys, a group's
options, or a callable's parameters. A parameter has its position, if it can be given by one, and
ends in `=` if it may be left out.
"""

import dataclasses
import importlib
import inspect
import tomllib
from functools import cached_property
from pathlib import Path

import gymnasium as gym

from discriminators.audit.result import FIGURES
from experiments.commands import COMMANDS
from experiments.config.allowed import OWN_ENCODERS, OWN_TARGETS
from experiments.config.schema import SCHEMAS
from hrl.driving.scoring.likeness import SAMPLED_METRICS
from hrl.driving.scoring.metrics import METRICS
from hrl.driving.scoring.shared_evaluation import WAIT_METRICS

ROOT = Path(__file__).parents[1]
LIST = ROOT / "tests/fixtures/public_surface.txt"
PACKAGES = ("hrl", "planners", "discriminators", "experiments")
MODULES = (
    *("discriminators", "discriminators.audit", "experiments", "planners", "planners.atari"),
    *("planners.learned", "hrl"),
    *(f"hrl.{name}" for name in ("atari", "driving", "driving.recordings", "learners")),
    *(f"hrl.{name}" for name in ("multiagent", "networks", "options", "trees")),
    *(f"hrl.{name}" for name in ("adversarial", "demonstrations", "errors", "external")),
    *(f"hrl.{name}" for name in ("highway", "monitor", "protocols", "returns", "rewards")),
    *(f"hrl.{name}" for name in ("rollouts", "spaces", "transitions")),
)
MADE_BY_US = (
    *("Run", "Export", "TrackTable", "SteeringSnapshot"),
    *("OptionsLearner", "OptionsPolicy", "LatentOptions"),
)
FIXED_BY_US = {"ManoeuvrePlanner": {"fallback=", "relative="}}  # it gives these to its base class


def present():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    surface = {
        "commands": set(COMMANDS),
        "extras": set(project["optional-dependencies"])
        - {"test", "browser", "docs", "lint", "oracles"},
        "Gymnasium ids": {name for name in gym.registry if name.startswith("hrl/")},
        "config targets": set(OWN_TARGETS),
        "config encoders": set(OWN_ENCODERS),
        "driving metrics": {*METRICS, *SAMPLED_METRICS, *WAIT_METRICS},
        "audit figures": set(FIGURES),
    }
    for file in ROOT.glob("conf/*/*.yaml"):
        surface.setdefault(f"config group {file.parent.name}", set()).add(file.stem)
    surface |= {f"config keys of {name}": set(_keys(one)) for name, one in SCHEMAS.items()}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            surface |= _described(f"{module.__name__}.{name}", getattr(module, name))
    return surface


def promised():
    lines = (line.partition(":") for line in LIST.read_text().splitlines())
    return {name: set(parts.split()) for name, _, parts in lines}


def lacking(wanted, held):
    """A parameter that was required may have become optional."""
    return [name for name in wanted if name not in held] + [
        f"{name}: {part}"
        for name, parts in wanted.items()
        for part in sorted(parts)
        if name in held and not {part, f"{part}="} & held[name]
    ]


def _keys(schema, prefix=""):
    for field in dataclasses.fields(schema):
        if dataclasses.is_dataclass(field.default_factory):
            yield from _keys(field.default_factory, f"{prefix}{field.name}.")
        else:
            yield f"{prefix}{field.name}"


def _described(name, value):
    if not inspect.isclass(value):
        return {name: _parameters(value) if inspect.isfunction(value) else set()}
    own = [kind for kind in value.__mro__ if kind.__module__.partition(".")[0] in PACKAGES]
    found = {name: set()}
    makers = [vars(k).get("__new__" if issubclass(k, tuple) else "__init__") for k in own]
    if value.__name__ not in MADE_BY_US and not getattr(value, "_is_protocol", False):
        found[name] = _passed_on([getattr(one, "__func__", one) for one in makers if one])
        found[name] -= FIXED_BY_US.get(value.__name__, set())
    for kind in reversed(own):
        for key, member in vars(kind).items():
            if key == "__call__" or not key.startswith("_"):
                member = getattr(member, "__func__", member)
                if inspect.isfunction(member):
                    found[f"{name}.{key}"] = _parameters(member, skip=1)
                elif isinstance(member, property | cached_property | value):
                    found[f"{name}.{key}"] = set()
    return found


def _passed_on(makers):
    """A constructor's parameters, and those that its `**settings` hand to a base class."""
    first, *bases = makers or [lambda self: None]
    parts = _parameters(first, skip=1)
    if bases and inspect.getfullargspec(first).varkw:
        parts |= {part for part in _passed_on(bases) if part[0].isalpha() and part[-1] == "="}
    return parts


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
    surface = present()
    if gone := lacking(promised(), surface):
        raise SystemExit("a release has promised these:\n" + "\n".join(gone))
    lines = (" ".join([f"{name}:", *sorted(parts)]) for name, parts in sorted(surface.items()))
    LIST.write_text("".join(f"{line}\n" for line in lines))
