"""The base of every group whose option names a class."""

from dataclasses import dataclass

from omegaconf import MISSING


@dataclass
class Component:
    """A class or function to call, by its import path. The other keys are its arguments."""

    _target_: str | None = MISSING
