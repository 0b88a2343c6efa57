"""`schema`: a class by which Hydra checks a config group, made from a component's settings.

Settings cannot serve as they are. OmegaConf makes a frozen dataclass read-only, and knows only some
of Python's types.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import reduce
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin

_REQUIRED = "???"  # as OmegaConf spells it


class Key(NamedTuple):
    """A key that is no plain setting, such as a part that the config builds and passes in.

    Attributes:
        type: its type. That of a part is the part's schema, or `Any` if a user's class with other
            keys may take its place.
        default: its default.
        meaning: its description, unless the docstring of the group's class has one.
    """

    type: Any
    default: Any = _REQUIRED
    meaning: str = ""


def schema(*settings: type, target: str | None = _REQUIRED, **keys: Key) -> Any:
    """Make a dataclass for Hydra. Its attributes `settings` and `keys` keep these arguments.

    Args:
        *settings: dataclasses, whose fields become keys.
        target: the default of the key `_target_`, which names the class to build, or None for a
            group without that key.
        **keys: further keys, or ones that differ from the field of that name.
    """
    types: dict[str, Any] = {} if target is None else {"_target_": str | None}
    defaults: dict[str, Any] = {} if target is None else {"_target_": target}
    for one in (one for kind in settings for one in fields(kind)):
        types[one.name] = _config_type(one.type)
        if one.default_factory is not MISSING:
            defaults[one.name] = field(default_factory=one.default_factory)
        elif one.default is not MISSING:
            defaults[one.name] = one.default
    for name, key in keys.items():
        types[name], is_list = _config_type(key.type), isinstance(key.default, list)
        defaults[name] = field(default_factory=key.default.copy) if is_list else key.default
    members = {"__annotations__": types, "settings": settings, "keys": keys, **defaults}
    return dataclass(type(settings[0].__name__, (), members), init=False, repr=False, eq=False)


def _config_type(annotation: Any) -> Any:
    """The nearest type that OmegaConf knows. A config holds no functions, so they are left out."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Sequence:
        return list[_config_type(parts[0])]  # type: ignore[misc]
    if origin is Mapping:
        return dict[parts]  # type: ignore[valid-type, misc]
    if origin in (Union, UnionType):
        kinds = [_config_type(one) for one in parts if get_origin(one) is not Callable]
        is_mixed = len(set(kinds) - {NoneType}) > 1 and any(map(get_origin, kinds))
        return Any if is_mixed else reduce(operator.or_, kinds)
    return annotation
