"""`Component` and `build`: objects from config mappings that name a class with `_target_`.

This does the job of `hydra.utils.instantiate`, so that a stored run opens without Hydra. All
that a config has imported or built passes through here, and is first checked by a `Permit`.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from experiments.config.allowed import Permit
from experiments.config.plain import Keywords
from hrl.errors import InputError
from hrl.sibling_packages import resolve_name

# Keys that earlier releases lacked. A user's class in that place need not take one that is off.
_LATER_KEYS = ("env.observer.features", "env.use_masks", "planner.rules", "planner.comfort_rules")
_ONLY_THE_LIST = Permit()


class Component(Keywords):
    """A config group that names a class or function with `_target_`, and gives its arguments."""

    @property
    def target(self) -> str | None:
        """The import path. None stands for no object, such as no planner."""
        return self.node["_target_"]

    def with_arguments(self, **arguments: Any) -> "Component":
        """Return a copy in which these arguments are set."""
        return Component(self.node | arguments)

    def build(self, key: str, permit: Permit, /, **context: Any) -> Any:
        """Call the target: see the function `build`."""
        return build(self.node, key, permit, **context)


def locate(path: str, key: str, permit: Permit) -> Any:
    """Import what a `_target_` names. `key` is the place of its mapping in the config."""
    permit.check({"_target_": path}, key)
    return _imported(path, key)


def build(
    node: Any,
    key: str,
    permit: Permit = _ONLY_THE_LIST,
    objects: Mapping[str, Any] | None = None,
    /,
    **context: Any,
) -> Any:
    """Call `node["_target_"]` with the node's other keys, which are built first.

    Args:
        node: plain config data. A `_target_` of None gives None.
        key: the dotted place of `node` in the config, for error messages.
        permit: what `node` may hold beyond the list in `experiments.config.allowed`.
        objects: arguments of the outermost target that are no config data.
        **context: further arguments. A target gets those that it names as parameters.
    """
    permit.check(node, key)
    return _built(node | objects if objects else node, key, context)


def _imported(path: str, key: str) -> Any:
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}: cannot import {path}: {error}") from error


def _built(node: Any, key: str, context: Mapping[str, Any]) -> Any:
    if isinstance(node, list):
        return [_built(item, f"{key}[{index}]", context) for index, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if "_target_" in node and node["_target_"] is None:
        return None
    arguments = {name: _built(part, f"{key}.{name}", context) for name, part in node.items()}
    if "_target_" not in arguments:
        return arguments
    target = _imported(str(arguments.pop("_target_")), key)
    try:
        signature = inspect.signature(target)
        arguments = {k: v for k, v in context.items() if k in signature.parameters} | arguments
        for name in arguments.keys() - signature.parameters.keys():
            if f"{key}.{name}" in _LATER_KEYS and not arguments[name]:
                del arguments[name]
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{key}: cannot call {node['_target_']}: {error}") from None
    with errors_about(key):
        return target(**arguments)


@contextmanager
def errors_about(key: str) -> Iterator[None]:
    """Put a config key in front of the message of any `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
