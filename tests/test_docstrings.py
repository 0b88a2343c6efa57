"""The API reference is generated from the docstrings, so they must describe every argument."""

import importlib
import inspect
import re

import pytest

from hrl import protocols
from hrl.multiagent import JointEnv
from tests.public_surface import MODULES, PACKAGES

MADE_BY_US = (
    *("Run", "Export", "TrackTable", "SteeringSnapshot"),
    *("OptionsLearner", "OptionsPolicy", "LatentOptions"),
)
SEAMS = (protocols.Planner, protocols.LabellingPlanner, protocols.BatchedEnv, JointEnv)
SEAMS += (protocols.Policy, protocols.DecisionRewardModel, protocols.Discriminator)


def is_ours(kind):
    return kind.__module__.partition(".")[0] in PACKAGES


def callables(name, value):
    """Each function of a public name, with its docstring. Overriding methods are left out."""
    if inspect.isfunction(value):
        yield name, value, value.__doc__
    elif inspect.isclass(value):
        is_made_by_users = name not in MADE_BY_US and not getattr(value, "_is_protocol", False)
        maker = vars(value).get("__new__" if issubclass(value, tuple) else "__init__")
        yield name, getattr(maker, "__func__", maker) if is_made_by_users else None, value.__doc__
        for kind in filter(is_ours, value.__mro__):
            models = kind.__mro__[1:] + (() if kind in SEAMS else SEAMS)
            for key, member in vars(kind).items():
                member = getattr(member, "__func__", member)
                is_new = not any(key in vars(model) for model in models)
                if inspect.isfunction(member) and is_new and not key.startswith("_"):
                    yield f"{name}.{key}", member, member.__doc__


def undescribed(function, docstring):
    if not docstring:
        return ["no docstring"]
    names = inspect.signature(function).parameters if function else ()
    wanted = [name for name in names if name not in ("self", "cls") and name[0] != "_"]
    return [name for name in wanted if not re.search(rf"(?m)^\s+\**{name}:", docstring)]


def test_an_argument_that_the_docstring_leaves_out_is_found():
    docstring = "Adds speed.\n\n    Args:\n        start: m/s.\n"
    assert undescribed(lambda start, speed: None, docstring) == ["speed"]


@pytest.mark.parametrize("module", MODULES)
def test_every_public_argument_is_described(module):
    module = importlib.import_module(module)
    lacking = {
        label: names
        for name in module.__all__
        for label, function, docstring in callables(name, getattr(module, name))
        if (names := undescribed(function, docstring))
    }
    assert not lacking, "\n".join(f"{label}: {names}" for label, names in lacking.items())
