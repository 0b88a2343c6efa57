"""Conversion between the config's dataclasses and plain data, which is nested dicts and lists."""

import copy
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from experiments.config.command_line import CommandLine
from hrl.errors import InputError

Schema = TypeVar("Schema")


def from_plain(schema: type[Schema], node: Any, key: str) -> Schema:
    """Make an instance of the dataclass `schema` from a mapping.

    A key that the mapping lacks gets its default. A key that the schema lacks, such as one that a
    user has added with `+name=value`, is kept as a further attribute for `to_plain`.

    Args:
        schema: a dataclass. A field whose `default_factory` is a dataclass is converted too.
        node: the plain data.
        key: the dotted place of `node` in the config, for error messages.
    """
    added, values = dict(check_mapping(node, key)), dict[str, Any]()
    for field in fields(schema):  # type: ignore[arg-type]
        if field.name in added:
            value, factory = added.pop(field.name), field.default_factory
            if isinstance(factory, type) and is_dataclass(factory):
                value = from_plain(factory, value, f"{key}.{field.name}".lstrip("."))
            values[field.name] = value
    instance = schema(**values)
    vars(instance).update(added)
    return instance


def to_plain(node: Any) -> Any:
    """Copy a config, or a part of one, as plain data. This undoes `from_plain`."""
    if isinstance(node, Keywords):
        return copy.deepcopy(node.node)
    if is_dataclass(node):
        parts = vars(node).items()
        return {name: to_plain(part) for name, part in parts if not isinstance(part, CommandLine)}
    return copy.deepcopy(node)


def check_mapping(node: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(node, Mapping):
        raise InputError(f"{key}: expected a mapping of keys to values, got {node!r}")
    return node


class Keywords:
    """A config group whose keys are the keyword arguments of a class, which may be a user's own.

    Attributes:
        node: all keys of the group as plain data, exactly as they were given.
    """

    def __init__(self, node: Mapping[str, Any]) -> None:
        self.node = dict(node)

    def read_as(self, schema: type[Schema]) -> Schema | None:
        """Return a typed copy of the keys, or None if the group lacks a key of `schema`."""
        names = [field.name for field in fields(schema)]  # type: ignore[arg-type]
        if not self.node.keys() >= set(names):
            return None
        return schema(**{name: self.node[name] for name in names})
