"""The formats of a run's files, and the migrations that bring older ones up to date."""

from typing import Any

from hrl._formats import Document, Format


def _checkpoint_1_to_2(checkpoint: Document) -> Document:
    return _with_stored_names(checkpoint)


def _with_stored_names(node: Any) -> Any:
    if type(node) in (list, tuple):
        return type(node)(map(_with_stored_names, node))
    if not isinstance(node, dict):
        return node
    parts = {key: _with_stored_names(part) for key, part in node.items()}
    if node.get("__kind__") == "array":
        fields = node["dtype"] if isinstance(node["dtype"], list) else []
        return parts | {"aligned": any(not name for name, *_ in fields)}  # it has padding
    if node.get("__kind__") != "object":
        return parts
    names = {"__kind__": "__kind__", "_discriminator_state": "discriminator"}
    return {names.get(key, key.lstrip("_")): part for key, part in parts.items()}


CHECKPOINT = Format("a checkpoint", (_checkpoint_1_to_2,))
