"""The groups `env` and `data`."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

from experiments.config.schema.component import Component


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
    fixed_noops: bool | None = None
    skip_stops_at_lost_life: bool | None = None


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
    by_site: bool = True
    synthetic: SyntheticSchema = field(default_factory=SyntheticSchema)
