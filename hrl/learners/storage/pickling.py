"""Pickling that refers to this project's classes by stored names, and not by their modules.

The stored names and arguments are part of the format of saved learners, so the classes can move and
their attributes can be renamed. The spaces and the buffer are listed in `_CLASSES`, and the
policies add themselves with `stored_as`.
"""

import io
import pickle
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar

import cloudpickle  # type: ignore[import-untyped]
import gymnasium as gym

from hrl.errors import InputError
from hrl.options import DecisionBuffer
from hrl.runtime.formats import Format
from hrl.runtime.state import capture, revive
from hrl.spaces import Choices, OneHot, SetBox
from hrl.trees import Repeated, TreeBox
from hrl.trees.layout import Fields, Items, Leaf
from hrl.trees.repeated import _Stacked

Class = TypeVar("Class", bound=type)

REPLAY_BUFFER_FORMAT = Format("a replay buffer")

_CLASSES: dict[str, type] = {
    "decision_buffer": DecisionBuffer,
    "tree_box": TreeBox,
    "repeated": Repeated,
    "stacked": _Stacked,
    "set_box": SetBox,
    "one_hot": OneHot,
    "choices": Choices,
}
STORED_NAMES = {kind: name for name, kind in _CLASSES.items()}

# From an object to what is stored of it: the arguments of its constructor, except for a buffer.
_ARGUMENTS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    TreeBox: lambda box: (box.tree,),
    Repeated: lambda items: (items.space, items.max_len),
    _Stacked: lambda items: (items.space, items.max_len),
    SetBox: lambda box: (box.features, box.item_features, box.max_items, float(box.high[0])),
    OneHot: lambda box: (box.shape[0],),
    Choices: lambda box: (box.parameters,),
    DecisionBuffer: lambda buffer: (
        {"capacity": buffer.capacity, "state": capture(buffer)},
        REPLAY_BUFFER_FORMAT.version,
    ),
}


def stored_as(name: str) -> Callable[[Class], Class]:
    """A decorator that gives a policy class its stored name, which must then never change."""

    def register(kind: Class) -> Class:
        _CLASSES[name], STORED_NAMES[kind] = kind, name
        return kind

    return register


def to_pickle(value: Any) -> bytes:
    """A pickle of `value`, which plain `pickle.loads` can read too."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def from_pickle(data: bytes) -> Any:
    """The value in a pickle from `to_pickle`, or in one that release 1.0.0 wrote."""
    return _Unpickler(io.BytesIO(data)).load()


def _from_stored_name(name: str, *arguments: Any) -> Any:
    """The class of that name or, with arguments, an object of it."""
    if name not in _CLASSES:
        raise InputError(f"the stored class {name!r} is unknown; upgrade hrl")
    kind = _CLASSES[name]
    if kind is DecisionBuffer and arguments:
        stored = REPLAY_BUFFER_FORMAT.upgrade(*arguments)
        return revive(stored["state"], DecisionBuffer(stored["capacity"]))
    return kind(*arguments) if arguments else kind


# The only path of this project that a pickle holds, so `hrl.learners` must always export it.
_from_stored_name.__module__ = "hrl.learners"


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in STORED_NAMES:
            return _from_stored_name, (STORED_NAMES[value],)
        if arguments := _ARGUMENTS.get(type(value)):
            return _from_stored_name, (STORED_NAMES[type(value)], *arguments(value))
        return super().reducer_override(value)


class _Version1Space(gym.Space[Any]):
    """Takes the attributes that 1.0.0 pickled for a space, and turns into today's space."""

    build: ClassVar[Callable[[Mapping[str, Any]], Any]]

    def __setstate__(self, attributes: Any) -> None:
        space = type(self).build(attributes)
        self.__class__, self.__dict__ = type(space), space.__dict__


def _version_1_space(build: Callable[[Mapping[str, Any]], Any]) -> type:
    return type("Version1Space", (_Version1Space,), {"build": build})


def _version_1_list(kind: type) -> type:
    return _version_1_space(lambda old: kind(old["space"], old["max_len"]))


# From the paths that 1.0.0 pickled, which never change, to a class or its stored name.
_VERSION_1_CLASSES: dict[str, type | str] = {
    "hrl.learners.policies.OptionsPolicy": "policy",
    "hrl.learners.actor_critic.ActorCritic": "actor_critic",
    "hrl.learners.q_policy.QPolicy": "q_policy",
    "hrl.trees.layout.Fields": Fields,
    "hrl.trees.layout.Items": Items,
    "hrl.trees.layout.Leaf": Leaf,
    "hrl.trees.box.TreeBox": _version_1_space(lambda old: TreeBox(old["tree"])),
    "hrl.trees.repeated.Repeated": _version_1_list(Repeated),
    "hrl.trees.repeated._Stacked": _version_1_list(_Stacked),
    "hrl.spaces.SetBox": _version_1_space(
        lambda old: SetBox(
            old["features"], old["item_features"], old["max_items"], float(old["high"][0])
        )
    ),
    "hrl.spaces.OneHot": _version_1_space(lambda old: OneHot(len(old["high"]))),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        kind = _VERSION_1_CLASSES.get(f"{module}.{name}")
        return _CLASSES[kind] if isinstance(kind, str) else kind or super().find_class(module, name)
