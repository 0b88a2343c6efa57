"""`overridden_methods`, which tells whether a kernel may stand in for an object's methods."""

from types import MethodType


def overridden_methods(instance: object, base: type, *names: str) -> list[str]:
    """Those of the methods `names` that `instance` does not take from `base`, as `Class.method`.

    A method that was assigned to the instance counts too.
    """
    return [
        f"{type(instance).__name__}.{name}"
        for name in names
        if getattr(instance, name) != MethodType(getattr(base, name), instance)
    ]
