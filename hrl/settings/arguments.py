"""Settings as the arguments of a component: `takes` shows them, `split_settings` picks them out."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import Parameter
from typing import Any, TypeVar

Component = TypeVar("Component", bound=Callable[..., Any])
Settings = TypeVar("Settings")

_ARGS_SECTION = re.compile(r"(?m)^Args:(?:\n {4}.*)+")
_ENTRY = re.compile(r"(?m)^ {4}\**(\w+): (.*(?:\n {8}.*)*)")


def takes(*sources: type) -> Callable[[Component], Component]:
    """Copy the arguments of `sources` into the signature and the docstring of a class or function.

    They take the place of its `**settings`. Its own docstring counts first, and then the sources in
    their order. This changes nothing about a call.
    """

    def show(component: Any) -> Any:
        function: Any = component.__init__ if inspect.isclass(component) else component
        function.__signature__ = signature = _spelt_out(inspect.signature(function), sources)
        meanings = descriptions(*reversed(sources)) | _described_in(component)
        section = "Args:" + "".join(
            f"\n    {'**' * (one.kind is one.VAR_KEYWORD)}{name}: {meanings[name]}"
            for name, one in signature.parameters.items()
            if name in meanings
        )
        text = inspect.cleandoc(component.__doc__ or "")
        text, has_section = _ARGS_SECTION.subn(lambda _: section, text)
        component.__doc__ = text if has_section else f"{text}\n\n{section}"
        return component

    return show


def descriptions(*sources: Any) -> dict[str, str]:
    """What the docstrings of classes, their bases or functions say of each argument."""
    return {
        name: meaning
        for source in sources
        for one in reversed(getattr(source, "__mro__", [source]))
        for name, meaning in _described_in(one).items()
    }


def split_settings(
    kind: type[Settings], arguments: Mapping[str, Any]
) -> tuple[Settings, dict[str, Any]]:
    """Make the dataclass `kind` of the arguments that are its fields, and return the others too."""
    others = dict(arguments)
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: others.pop(name) for name in names if name in others}), others


def _described_in(documented: Any) -> dict[str, str]:
    section = _ARGS_SECTION.search(inspect.cleandoc(documented.__doc__ or ""))
    return dict(_ENTRY.findall(section[0])) if section else {}


def _spelt_out(signature: inspect.Signature, sources: tuple[type, ...]) -> inspect.Signature:
    """`signature` with the keyword arguments of `sources` in place of its `**settings`."""
    own = dict(signature.parameters)
    if not own.pop("settings", None):
        return signature
    taken = {
        name: one
        for source in sources
        for name, one in inspect.signature(source).parameters.items()
        if name not in own and one.kind in (Parameter.KEYWORD_ONLY, Parameter.VAR_KEYWORD)
    }
    parameters = sorted((taken | own).values(), key=lambda one: one.kind)
    return signature.replace(parameters=parameters)
