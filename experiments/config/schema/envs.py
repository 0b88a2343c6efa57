"""The settings of the tasks, and of the recordings that the driving tasks use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hrl.settings.atari import DEFAULT_PRESET
from hrl.settings.driving import SyntheticSettings


@dataclass(kw_only=True)
class EpisodesSettings:
    """The settings that Gymnasium envs and Atari games share.

    Args:
        num_envs: copies of the env that are stepped together.
        workers: processes that the envs run in; 0 runs them in the main process.
        max_ticks: an episode is truncated after this many ticks.
        expert: a flat policy that makes the demonstrations, as `{_target_: ...}`. Its return is a
            normalised score of 1. An Atari game may have its own. Without one, give `demos=PATH`.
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
class GymSettings(EpisodesSettings):
    """The settings of `GymTask`.

    Args:
        id: a registered Gymnasium id, or `module:Class`.
        kwargs: arguments for the env's constructor.
        first_kwargs: arguments that replace those during the first rounds of a training.
        first_rounds: how many rounds those are. The checkpoint that is kept is a later one.
        max_len: the most items in an observed `Sequence`: one number, or one for each path.
        info_means: further metrics by name, each the mean of a key of the episodes' last `info`.
        use_masks: keep to the env's mask of actions, if it states one. Runs of release 1 do not.
    """

    id: str
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    first_kwargs: Mapping[str, Any] = field(default_factory=dict)
    first_rounds: int = 0
    max_len: int | Mapping[str, int] | None = None
    info_means: Mapping[str, str] = field(default_factory=dict)
    use_masks: bool = True


@dataclass(kw_only=True)
class GameSettings:
    """The settings of `AtariTask` that say what is played.

    Args:
        game: the game's name.
        preset: `deepmind` or `dreamer`.
        demo_sticky: the least chance of a sticky action while demonstrations are recorded. In a
            game without any, they would show a few courses of play and no way back to them.
        save_frames: a folder in which to save every tick's screen as a numbered PNG, under
            `train/env_N` and `test/env_N`.
    """

    game: str = "pong"
    preset: str = DEFAULT_PRESET
    demo_sticky: float = 0.03
    save_frames: str | None = None


@dataclass(kw_only=True)
class DataConfig:
    """`data`: the recordings that the driving envs use. Unset splits share what the others leave.

    Args:
        path: a location's folder, a track file, or a list of these; null for synthetic traffic.
        map: a Lanelet2 map, or one for each location; null looks for it beside the data. With no
            `path`, it is filled with random trips.
        train: the recording numbers to train on, or a list of them for each location.
        val: the recording numbers to validate on, in the same form.
        test: the recording numbers to test on, in the same form.
        columns: a YAML file that names the columns of a table of no known format.
        by_site: each `locationId` of a levelX or highD folder is a location with its own map.
        parked_egos: parked vehicles are egos too, though they arrive without driving.
        whole_tracks: steering leaves out a vehicle that begins or ends beyond the map's edge.
            False drives the part of its track that is on the map.
        lights: heed the traffic lights of the maps. False turns them off.
        scenarios: read Argoverse's files as scenarios with their own maps, and not as mere tables.
        window_km: of scenarios, so many are in memory at a time as have this much lane.
        window_rounds: after so many rounds, a training turns to the next window of scenarios.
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
    whole_tracks: bool = False
    lights: bool = True
    scenarios: bool = True
    window_km: float = 80.0
    window_rounds: int = 10
    strict: bool = True
    synthetic: SyntheticSettings = field(default_factory=SyntheticSettings)

    @property
    def splits(self) -> dict[str, Any]:
        """The keys `train`, `val` and `test`, by name."""
        return {"train": self.train, "val": self.val, "test": self.test}
