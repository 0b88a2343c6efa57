"""The group `planner`."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from experiments.config.schema.component import Component


@dataclass
class ShieldSchema(Component):
    shape: str = MISSING
    circles: int = MISSING
    margin_long_m: float = MISSING
    margin_lat_m: float = MISSING
    tail_ticks: int = MISSING
    tail_decel_mps2: float = MISSING
    ignore_followers: bool = MISSING


@dataclass
class VelocitySchema(Component):
    targets_mps: list[float] = MISSING
    ticks: Any = MISSING  # one duration, or a list of them
    relative: bool = MISSING
    fallback: int | str = MISSING
    shield: ShieldSchema | None = field(default_factory=ShieldSchema)


@dataclass
class RepeatSchema(Component):
    ticks: Any = MISSING


@dataclass
class MacrosSchema(RepeatSchema):
    shield: Any = MISSING
