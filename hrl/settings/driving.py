"""The settings of the driving envs in `hrl.driving`. A tick lasts 0.1 s."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

REPLAYS = ("reactive", "replay")  # the values of `traffic` that are no learned traffic


@dataclass(frozen=True, kw_only=True)
class DrivingSettings:
    """The settings of `DrivingBatch`, which the other driving envs have too.

    Args:
        traffic: `replay` has the other vehicles track their records. With `reactive`, the
            intelligent driver model takes over those that would run into the ego. The folder of a
            run of `experiment=traffic` lets that run's policy drive them, in an env with one ego.
        max_ticks: the time limit of an episode, in ticks of 0.1 s.
        start_jitter_ticks: the ego sets out up to so much earlier or later than its human, if its
            spot is free then. It is for training only, where it keeps a policy from learning its
            few episodes by heart.
        arrival_reward: the env's reward for reaching the end of the path, or the goal.
        collision_reward: the env's reward for a collision, or for leaving the road.
    """

    traffic: str = "reactive"
    max_ticks: int = 1000
    start_jitter_ticks: int = 0
    arrival_reward: float = 1.0
    collision_reward: float = -1.0


@dataclass(frozen=True, kw_only=True)
class SteeringSettings(DrivingSettings):
    """The settings of `SteeringBatch`.

    Args:
        standing_reward: the env's reward for a tick at a standstill. It fades to 0 at 2 m/s.
    """

    standing_reward: float = 0.0


@dataclass(frozen=True, kw_only=True)
class SharedDrivingSettings(DrivingSettings):
    """The settings of `SharedDriving`.

    Args:
        start_jitter_ticks: in training, each controlled vehicle is due up to so much later than its
            human.
        controlled_share: the share of the vehicles that are controlled. They are drawn at random,
            and the rest are traffic.
    """

    controlled_share: float = 1.0


@dataclass(frozen=True, kw_only=True)
class TrafficEnvSettings(SteeringSettings):
    """The settings of `Traffic`.

    Args:
        start_jitter_ticks: in training, each vehicle is due up to so much later than its human.
        lag_reward: in training, the reward for each metre that a vehicle falls further behind its
            human, or gets further ahead. It fades to 0 as the gap between them falls below 30 m.
    """

    lag_reward: float = 0.0


@dataclass(frozen=True)
class ObserverSettings:
    """The settings of `Observer`.

    Args:
        form: `neighbours` gives the ego's speed, its path ahead and its leader, and then the
            nearest vehicles with the points where their paths meet its own. `sectors` is the form
            of SHAIL (Jamgochian et al., 2023): speed, curvature, and the nearest vehicle in each of
            five sectors around the ego. `lanes` is for the steering env: the ego's lane, the road's
            edges, the rules and the route, and then the nearest vehicles.
        neighbours: how many vehicles the forms `neighbours` and `lanes` hold.
        radius_m: how far the ego sees.
        motion: whether the ego also sees its own acceleration and jerk, which a policy with smooth
            options needs. The neighbours then show their accelerations, and are those nearest to a
            point 8 m ahead.
        features: your own, which follow the ego's built-in ones. Each is a function from a
            `TrafficSnapshot` to one number for each ego, `(rows,)`, or such a function's import
            path. Its column has the function's name, or its attribute `name`.
        clip_features: whether to clip your features to ±1000, as the built-in ones are. A policy
            that was trained on clipped features needs this.
    """

    form: str = "neighbours"
    _: KW_ONLY
    neighbours: int = 6
    radius_m: float = 50.0
    motion: bool = False
    features: Sequence[Any] = ()
    clip_features: bool = False


@dataclass(kw_only=True)
class SyntheticSettings:
    """The settings of generated traffic.

    Args:
        road: `roundabout`, `highway` or `town`. Null is the first, or in steering the second.
        seed: the seed of the traffic.
        recordings: how many recordings to generate.
        seconds: for how long vehicles arrive in each.
        per_minute: with `data.map` and no `data.path`, so many random trips begin on that map in a
            minute.
    """

    road: str | None = None
    seed: int = 0
    recordings: int = 6
    seconds: float = 300.0
    per_minute: float = 30.0
