"""The group `discriminator`."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from experiments.config.schema.component import Component
from experiments.config.schema.learners import NetworkSchema


@dataclass
class TickNetSchema(NetworkSchema):
    inputs: str = MISSING
    normalize_inputs: bool = MISSING
    spectral_norm: bool = MISSING


@dataclass
class LearnedSchema(Component):
    reward_form: str = MISSING
    max_logit: float = MISSING
    absorbing_ticks: float = MISSING
    gradient_penalty: float = MISSING
    learning_rate: float = MISSING
    weight_decay: float = MISSING
    steps: int = MISSING
    batch_size: int = MISSING


@dataclass
class AirlSchema(LearnedSchema):
    net: TickNetSchema = field(default_factory=TickNetSchema)


@dataclass
class AnyNetSchema(LearnedSchema):
    objective: str = MISSING
    action_noise: float = MISSING
    net: Any = MISSING


@dataclass
class GailSchema(AnyNetSchema):
    net: TickNetSchema = field(default_factory=TickNetSchema)


@dataclass
class ConstantSchema(Component):
    value: float = MISSING


@dataclass
class FrozenSchema:
    run: str = MISSING
    checkpoint: str = MISSING
    model: Any = MISSING
