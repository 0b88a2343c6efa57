"""The keys of the config groups `env` and `data`. In driving, a tick lasts 0.1 s."""

from dataclasses import dataclass, field
from typing import Any

from experiments.config.schema.target import TargetConfig


@dataclass(kw_only=True)
class ObserverConfig(TargetConfig):
    """`env.observer`: the arguments of `hrl.driving.Observer`.

    Attributes:
        form: `neighbours` for the nearest vehicles, `sectors` for the SHAIL authors' form, or
            `lanes` for steering.
        neighbours: how many vehicles the forms `neighbours` and `lanes` hold.
        radius_m: how far the ego sees, in m.
        features: functions of your own that add a column each, as import paths or `_target_`s.
        clip_features: clip those columns to ±1000, as the built-in ones are.
    """

    _target_: str | None = "hrl.driving.Observer"
    form: str = "neighbours"
    neighbours: int = 6
    radius_m: float = 50.0
    features: list[Any] = field(default_factory=list)
    clip_features: bool = False


@dataclass(kw_only=True)
class DrivingConfig(TargetConfig):
    """`env=driving`: the arguments of `DrivingTask`, and so of the env.

    Attributes:
        num_envs: scenes that are simulated at once in training.
        traffic: the other vehicles are `reactive`, or `replay` their records.
        max_ticks: an episode is truncated after this many ticks.
        observer: what the policy sees.
        start_jitter_ticks: in training, an ego's start is shifted by up to this many ticks.
        arrival_reward: the env's reward for reaching the end of the path, or the goal.
        collision_reward: the env's reward for a collision, or for leaving the road.
        select: weights of validation metrics. The checkpoint with the highest weighted sum is kept.
    """

    num_envs: int
    traffic: str = "reactive"
    max_ticks: int = 1000
    observer: ObserverConfig = field(default_factory=ObserverConfig)
    start_jitter_ticks: int = 0
    arrival_reward: float = 1.0
    collision_reward: float = -1.0
    select: dict[str, float]


@dataclass(kw_only=True)
class SteeringConfig(DrivingConfig):
    """`env=steering`: the arguments of `SteeringTask`.

    Attributes:
        standing_reward: the env's reward for a tick at a standstill. It fades to 0 at 2 m/s.
    """

    standing_reward: float = 0.0


@dataclass(kw_only=True)
class SharedDrivingConfig(DrivingConfig):
    """`env=shared_driving`: the arguments of `SharedDrivingTask`.

    Attributes:
        controlled_share: the share of the vehicles that the policy drives. The rest are traffic.
        window_ticks: in training, a scene holds the vehicles that appear within this many ticks.
    """

    controlled_share: float = 1.0
    window_ticks: int


@dataclass(kw_only=True)
class EpisodesConfig(TargetConfig):
    """The keys that Gymnasium envs and Atari games share.

    Attributes:
        num_envs: copies of the env that are stepped together.
        workers: processes that the envs run in; 0 runs them in the main process.
        max_ticks: an episode is truncated after this many ticks.
        expert: a flat policy that makes the demonstrations, as `{_target_: ...}`. An Atari game
            may have its own. Without one, give `demos=PATH`.
        demo_episodes: episodes of demonstrations to record.
        val_episodes: episodes in each validation.
        test_episodes: episodes in the test.
        select_by_return: let the env's reward choose the checkpoint and a search's best trial;
            false keeps the last checkpoint. Null is true only if `reward.env_weight` is not 0.
    """

    num_envs: int = 16
    workers: int = 0
    max_ticks: int = 10_000
    expert: Any = None
    demo_episodes: int = 50
    val_episodes: int = 30
    test_episodes: int = 100
    select_by_return: bool | None = None


@dataclass(kw_only=True)
class GymConfig(EpisodesConfig):
    """`env=gym`: the arguments of `GymTask`.

    Attributes:
        id: a registered Gymnasium id, or `module:Class`.
        kwargs: arguments for the env's constructor.
        max_len: the most items in an observed `Sequence`: one number, or one for each path.
        info_means: further metrics by name, each the mean of a key of the episodes' last `info`.
        use_masks: keep to the env's mask of actions, if it states one. Runs of release 1 do not.
    """

    id: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_len: Any = None
    info_means: dict[str, str] = field(default_factory=dict)
    use_masks: bool = True


@dataclass(kw_only=True)
class AtariConfig(EpisodesConfig):
    """`env=atari`: the arguments of `AtariTask`.

    The keys from `observation` on are those of `hrl.atari.AtariSettings`. Null leaves one as the
    preset has it.

    Attributes:
        game: the game's name.
        preset: `deepmind` or `dreamer`.
        demo_sticky: the least chance of a sticky action while demonstrations are recorded, so that
            they show recoveries.
        save_frames: a folder in which to save every tick's screen as a numbered PNG.
        observation: `screen` or `ram`.
        frame_skip: frames in a tick.
        noops: a game starts with from 1 to this many frames without an action.
        fire_on_reset: start with FIRE, in a game that uses that button.
        sticky: the chance that a frame repeats the previous frame's action.
        actions: the game's `needed` actions, or `all` 18.
        one_hot: actions are one-hot vectors, not indices.
        lives: what a lost life does in training: `unused`, `discount`, `reset` or `episodic`.
        clip_rewards: clip rewards to their sign in training.
        max_frames: a game is truncated after this many frames; 0 for never.
        size: the side of the image, in pixels.
        grey: observe the image in grey, not in colour.
        resize: `opencv`, `pillow`, or `none` for the emulator's own screen.
        stack: how many ticks make one observation.
        channels_first: images are `(channels, size, size)`, not `(size, size, channels)`.
        as_dict: observe a dict that also holds `is_terminal`.
        ram_bytes: the addresses of the RAM to observe.
        ram_bits: pairs of an address and how many of its lowest bits to observe.
        hide_score: blank the score in the observation.
        with_state: snapshots hold the emulator's state, which `planner=look_ahead` needs.
        fixed_noops: every game starts with exactly `noops` frames without an action.
        skip_stops_at_lost_life: a tick ends on the frame that loses a life.
    """

    game: str = "pong"
    preset: str = "deepmind"
    demo_sticky: float = 0.03
    save_frames: str | None = None
    observation: str | None = None
    frame_skip: int | None = None
    noops: int | None = None
    fire_on_reset: bool | None = None
    sticky: float | None = None
    actions: str | None = None
    one_hot: bool | None = None
    lives: str | None = None
    clip_rewards: bool | None = None
    max_frames: int | None = None
    size: int | None = None
    grey: bool | None = None
    resize: str | None = None
    stack: int | None = None
    channels_first: bool | None = None
    as_dict: bool | None = None
    ram_bytes: list[int] | None = None
    ram_bits: list[list[int]] | None = None
    hide_score: bool | None = None
    with_state: bool | None = None
    fixed_noops: bool | None = None
    skip_stops_at_lost_life: bool | None = None


@dataclass(kw_only=True)
class SyntheticConfig:
    """`data.synthetic`: the traffic without a `data.path`: a roundabout, or in steering a highway.

    Attributes:
        seed: the seed of the generated traffic.
        recordings: how many recordings to generate.
        seconds: the length of each recording, in s.
    """

    seed: int = 0
    recordings: int = 6
    seconds: float = 300.0


@dataclass(kw_only=True)
class DataConfig:
    """`data`: the recordings that the driving envs use. Unset splits share what the others leave.

    Attributes:
        path: a location's folder, a track file, or a list of these; null for synthetic traffic.
        map: a Lanelet2 map, or one for each location; null looks for it beside the data.
        train: the recording numbers to train on, or a list of them for each location.
        val: the recording numbers to validate on, in the same form.
        test: the recording numbers to test on, in the same form.
        columns: a YAML file that names the columns of a table of no known format.
        by_site: each `locationId` of a levelX or highD folder is a location with its own map.
        parked_egos: parked vehicles are egos too, though they arrive without driving.
        strict: stop at a file that contradicts itself or its map, and at copies in two splits.
            False only warns, and ignores tables with other names beside numbered ones.
        synthetic: the traffic that is generated when there is no `path`.
    """

    path: Any = None
    map: Any = None
    train: Any = None
    val: Any = None
    test: Any = None
    columns: str | None = None
    by_site: bool = True
    parked_egos: bool = False
    strict: bool = True
    synthetic: SyntheticConfig = field(default_factory=SyntheticConfig)

    @property
    def splits(self) -> dict[str, Any]:
        """The keys `train`, `val` and `test`, by name."""
        return {"train": self.train, "val": self.val, "test": self.test}
