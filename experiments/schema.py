"""The type of every config key. Defaults live in `conf/`, and constructors check the values."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING


@dataclass
class Component:
    """A class or function to call, by its import path. The other keys are its arguments."""

    _target_: str | None = MISSING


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
class ObserverSchema(Component):
    form: str = MISSING
    neighbours: int = MISSING
    radius_m: float = MISSING


@dataclass
class DrivingSchema(Component):
    num_envs: int = MISSING
    traffic: str = MISSING
    max_ticks: int = MISSING
    observer: ObserverSchema = field(default_factory=ObserverSchema)
    start_jitter_ticks: int = MISSING
    arrival_reward: float = MISSING
    collision_reward: float = MISSING
    select: dict[str, float] = MISSING


@dataclass
class SharedDrivingSchema(DrivingSchema):
    controlled_share: float = MISSING
    window_ticks: int = MISSING


@dataclass
class EpisodesSchema(Component):
    num_envs: int = MISSING
    workers: int = MISSING
    max_ticks: int = MISSING
    expert: Any = MISSING
    demo_episodes: int = MISSING
    val_episodes: int = MISSING
    test_episodes: int = MISSING


@dataclass
class GymSchema(EpisodesSchema):
    id: str = MISSING
    kwargs: dict[str, Any] = MISSING
    max_len: Any = MISSING
    select_by_return: bool = MISSING
    info_means: dict[str, str] = MISSING


@dataclass
class AtariSchema(EpisodesSchema):
    game: str = MISSING
    preset: str = MISSING
    demo_sticky: float = MISSING
    save_frames: str | None = MISSING
    observation: str | None = MISSING
    frame_skip: int | None = MISSING
    noops: int | None = MISSING
    fire_on_reset: bool | None = MISSING
    sticky: float | None = MISSING
    actions: str | None = MISSING
    one_hot: bool | None = MISSING
    lives: str | None = MISSING
    clip_rewards: bool | None = MISSING
    max_frames: int | None = MISSING
    size: int | None = MISSING
    grey: bool | None = MISSING
    resize: str | None = MISSING
    stack: int | None = MISSING
    channels_first: bool | None = MISSING
    as_dict: bool | None = MISSING
    ram_bytes: list[int] | None = MISSING
    hide_score: bool | None = MISSING
    with_state: bool | None = MISSING


@dataclass
class SyntheticSchema:
    seed: int = MISSING
    recordings: int = MISSING
    seconds: float = MISSING


@dataclass
class DataSchema:
    path: Any = MISSING  # each of these is also a list with an entry for each location
    map: Any = MISSING
    train: Any = MISSING
    val: Any = MISSING
    test: Any = MISSING
    columns: str | None = MISSING
    synthetic: SyntheticSchema = field(default_factory=SyntheticSchema)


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


@dataclass
class RuleSchema(Component):
    speed_mps: float = MISSING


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


SCHEMAS = {
    "config": Config,
    "driving": DrivingSchema,
    "shared_driving": SharedDrivingSchema,
    "gym": GymSchema,
    "atari": AtariSchema,
    "velocity": VelocitySchema,
    "repeat": RepeatSchema,
    "macros": MacrosSchema,
    "network": PolicySchema,
    "rule": RuleSchema,
    "ppo": PpoSchema,
    "dqn": DqnSchema,
    "gail": GailSchema,
    "any_net": AnyNetSchema,
    "airl": AirlSchema,
    "frozen": FrozenSchema,
    "constant": ConstantSchema,
}
