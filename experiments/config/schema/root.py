"""The keys outside the groups."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from experiments.config.schema.envs import DataSchema


@dataclass
class CloningSchema:
    steps: int = MISSING
    learning_rate: float = MISSING
    lasting_weight: float = MISSING


@dataclass
class RewardSchema:
    env_weight: float = MISSING
    per_tick: float = MISSING


@dataclass
class TrainSchema:
    rounds: int = MISSING
    validate_every: int = MISSING
    save_every: int = MISSING
    random_share: float = MISSING
    buffer_size: int = MISSING


@dataclass
class BenchSchema:
    parts: list[str] = MISSING
    repeats: int = MISSING
    decisions: int = MISSING
    scenes: int = MISSING
    trainings: int = MISSING


@dataclass
class AuditSchema:
    episodes: int = MISSING
    demos: str | None = MISSING


@dataclass
class VideoSchema:
    format: str | None = MISSING
    episodes: list[int] | None = MISSING
    every: int = MISSING


@dataclass
class Config:
    """What every command is given. A group's own schema comes with the option chosen for it."""

    env: Any = MISSING
    data: DataSchema = field(default_factory=DataSchema)
    planner: Any = MISSING
    policy: Any = MISSING
    learner: Any = MISSING
    discriminator: Any = MISSING
    cloning: CloningSchema = field(default_factory=CloningSchema)
    reward: RewardSchema = field(default_factory=RewardSchema)
    train: TrainSchema = field(default_factory=TrainSchema)
    bench: BenchSchema = field(default_factory=BenchSchema)
    audit: AuditSchema = field(default_factory=AuditSchema)
    video: VideoSchema = field(default_factory=VideoSchema)
    imitation_python: str | None = MISSING
    report: bool = MISSING
    demos: str | None = MISSING
    run: str | None = MISSING
    checkpoint: str = MISSING
    against: Any = MISSING  # one name, or a list of them
    runs: Any = MISSING
    model: str | None = MISSING
    vec_normalize: Any = None  # a file, or false
    forecast: str = MISSING
    redecide_forced: bool = MISSING
    deterministic: bool = MISSING
    seed: int = MISSING
    device: str = MISSING
    threads: int | None = MISSING
    resume: bool = MISSING
    trust: bool = MISSING
    output: str = MISSING
    out: str = MISSING
