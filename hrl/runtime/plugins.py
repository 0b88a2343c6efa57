"""`named_functions`: a user's small functions, given as objects or as import paths."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from hrl.errors import InputError
from hrl.sibling_packages import resolve_name


def named_functions(
    argument: str, given: Sequence[Any], parameters: Sequence[str]
) -> dict[str, Callable[..., Any]]:
    """Make each item callable, and key it by the name under which reports show it.

    That name is the item's attribute `name` if it has one, and else its function's or class's.

    Args:
        argument: what the user calls the list, for error messages.
        given: functions, callable objects, classes that take no arguments, or their import paths.
        parameters: the names of the positional arguments with which they will be called.
    """
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise InputError(f"expected {argument} to be a list, such as [my_file.name], got {given!r}")
    functions: dict[str, Callable[..., Any]] = {}
    for item in given:
        function = import_member(item) if isinstance(item, str) else item
        try:
            if inspect.isclass(function):
                inspect.signature(function).bind()
                function = function()
            inspect.signature(function).bind(*parameters)
        except TypeError as error:
            wanted = f"a function of ({', '.join(parameters)}) in {argument}"
            raise InputError(f"expected {wanted}, got {item!r}: {error}") from error
        own = function if inspect.isroutine(function) else type(function)
        name = str(getattr(function, "name", own.__name__))
        if name in functions:
            raise InputError(f"two of {argument} are called {name}; give one an attribute `name`")
        functions[name] = function
    return functions


def import_member(path: str) -> Any:
    """Import what `module.name` names. A plain word is refused, and not imported."""
    if not {".", ":"} & set(path):
        raise InputError(f"expected module.name, got {path!r}")
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path}: {error}") from error
