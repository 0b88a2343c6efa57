"""`Component` and `build`: objects from config mappings that name a class with `_target_`.

This does the job of `hydra.utils.instantiate`, so that a stored run opens without Hydra. All
that a config has imported or built passes through here, and is first checked by a `Permit`.
"""

import inspect
from collections.abc import Mapping
from typing import Any

from experiments.config.allowed import OWN_TARGETS, Permit
from experiments.config.plain import Keywords
from hrl.errors import InputError, errors_about
from hrl.sibling_packages import resolve_name

# A migration may put this key into a mapping, with a copy of some of its keys. While one of those
# has that value, a target that does not take it is called without it.
OPTIONAL = "_optional_"
# By the place of a user's class, the overrides with which it gets none of our keys.
_WITHOUT_OUR_KEYS = {
    **dict.fromkeys(("planner", "discriminator"), "{key}=custom {key}._target_={path}"),
    **dict.fromkeys(("planner.shield", "env.observer"), "{key}=null '{key}={{_target_:{path}}}'"),
}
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
    if "_target_" not in node:
        return {name: _built(part, f"{key}.{name}", context) for name, part in node.items()}
    if node["_target_"] is None:
        return None
    target = _imported(str(node["_target_"]), key)
    try:
        signature = inspect.signature(target)
        arguments = {name: one for name, one in context.items() if name in signature.parameters}
        signature.bind(**arguments | (given := _keys_for(signature, node, key)))
    except TypeError as error:
        raise InputError(f"{key}: cannot call {node['_target_']}: {error}") from None
    arguments |= _built(given, key, context)
    with errors_about(key):
        return target(**arguments)


def _keys_for(signature: inspect.Signature, node: dict[str, Any], key: str) -> dict[str, Any]:
    """The keys of `node` that are arguments of its target. Refuse one that it does not take."""
    given = {name: part for name, part in node.items() if name not in ("_target_", OPTIONAL)}
    if any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values()):
        return given
    unknown = {name: given.pop(name) for name in list(given) if name not in signature.parameters}
    optional, path = dict(node.get(OPTIONAL, {})).items(), node["_target_"]
    if refused := [str(name) for name, part in unknown.items() if (name, part) not in optional]:
        message = f"{key}: {path} takes no {', '.join(refused)}"
        if key in _WITHOUT_OUR_KEYS and path not in OWN_TARGETS:
            overrides = _WITHOUT_OUR_KEYS[key].format(key=key, path=path)
            message += f". With {overrides} it gets only the keys that you add"
        raise InputError(message)
    return given
