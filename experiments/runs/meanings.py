"""Refusing stored weights where equal spaces hide that a number has come to mean something else."""

import re
from typing import Any

from experiments.config.instantiate import Component
from experiments.config.keys import get
from hrl.errors import InputError

_FEATURES = ("observer.features", "kwargs.observer.features")
_COLUMNS = ("observer.form", "kwargs.observer.form", "ram_bytes", "ram_bits")
_OPTIONS = ("changes_mps2", "targets_mps", "ticks", "actions", "sequences")


def check_same_columns(then: Component, now: Component, part: str) -> None:
    """Refuse a `part` that has learned in the env `then`, if the env `now` observes otherwise.

    A user's feature is known by its name and its arguments, so its module may have moved.
    """
    for key in (*_FEATURES, *_COLUMNS):
        old, new = get(then.node, key), get(now.node, key)
        is_same = _short(old or []) == _short(new or []) if key in _FEATURES else old == new
        if not is_same:
            raise InputError(
                f"{part} has learned on env.{key}={old}, and would take {new} for the same columns"
            )


def check_option_order(then: Component, now: Component) -> None:
    """Refuse a policy for the planner `then`, if `now` numbers the same options otherwise."""
    for key in _OPTIONS:
        old, new = get(then.node, key), get(now.node, key)
        are_lists = isinstance(old, list) and isinstance(new, list)
        if are_lists and old != new and len(old) == len(new) and all(one in new for one in old):
            raise InputError(f"its policy has learned planner.{key} in the order {old}, not {new}")


def _short(feature: Any) -> Any:
    if isinstance(feature, list):
        return [_short(one) for one in feature]
    if isinstance(feature, dict):
        arguments = dict(feature)
        name = _short(arguments.pop("_target_", None))
        return (name, arguments) if arguments else name
    return re.split(r"[.:]", str(feature))[-1]
