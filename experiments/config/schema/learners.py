"""The groups `policy` and `learner`."""

from dataclasses import dataclass

from omegaconf import MISSING

from experiments.config.schema.component import Component


@dataclass
class NetworkSchema:
    encoder: str = MISSING
    hidden: list[int] = MISSING
    item_hidden: list[int] = MISSING


@dataclass
class PolicySchema(NetworkSchema):
    memory: int = MISSING
    ordered: bool | None = MISSING


@dataclass
class LearnerSchema(Component):
    learning_rate: float = MISSING
    anneal: bool = MISSING
    n_steps: int = MISSING
    batch_size: int = MISSING
    gamma: float = MISSING
    max_grad_norm: float = MISSING


@dataclass
class PpoSchema(LearnerSchema):
    n_epochs: int = MISSING
    gae_lambda: float = MISSING
    clip_range: float = MISSING
    ent_coef: float = MISSING
    vf_coef: float = MISSING


@dataclass
class DqnSchema(LearnerSchema):
    gradient_steps: int = MISSING
    buffer_size: int = MISSING
    learning_starts: int = MISSING
    tau: float = MISSING
    exploration_initial_eps: float = MISSING
    exploration_final_eps: float = MISSING
    exploration_fraction: float = MISSING


@dataclass
class RuleSchema(Component):
    speed_mps: float = MISSING
