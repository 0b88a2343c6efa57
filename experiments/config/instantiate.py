"""Objects from plain config: a mapping with `_target_` is a call. It needs no Hydra."""

import inspect
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hrl.errors import InputError


def locate(path: str, key: str) -> Any:
    """What a dotted import path names."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import {path}: {error}") from error


def build(node: Any, key: str, **context: Any) -> Any:
    """Call `node["_target_"]` with the node's other keys, which are built first.

    The target also gets each item of `context` that it names as a parameter. A `_target_` of
    None gives None. `key` is where the node stands in the config, for messages.
    """
    if isinstance(node, list):
        return [build(item, f"{key}[{index}]", **context) for index, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if "_target_" in node and node["_target_"] is None:
        return None
    arguments = {name: build(part, f"{key}.{name}", **context) for name, part in node.items()}
    if "_target_" not in arguments:
        return arguments
    target = locate(arguments.pop("_target_"), key)
    try:
        signature = inspect.signature(target)
        arguments = {k: v for k, v in context.items() if k in signature.parameters} | arguments
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{key}: cannot call {node['_target_']}: {error}") from None
    with named(key):
        return target(**arguments)


@contextmanager
def named(key: str) -> Iterator[None]:
    """Say in an error which part of the config it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
