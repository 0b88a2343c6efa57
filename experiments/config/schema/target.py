"""`TargetConfig`, the base of the schemas that name a class."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class TargetConfig:
    """The keys of a subclass are the arguments of the class that `_target_` names.

    Attributes:
        _target_: the import path of the class or function to call.
    """

    _target_: str | None
