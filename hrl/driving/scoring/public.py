"""The public functions that score a policy in each driving env, and that record it there."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from hrl.driving.envs.shared import SharedDriving
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.envs.steering import SteeringBatch
from hrl.driving.envs.traffic import Traffic
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.scoring.evaluator import WAITS, evaluate
from hrl.driving.scoring.flow import FLOW
from hrl.driving.scoring.manner import STEERING
from hrl.driving.scoring.playing import drive_egos
from hrl.protocols import Planner, Policy
from hrl.rollouts import Evaluation
from hrl.transitions import Trajectory

TRAFFIC_MEASURES = (STEERING, WAITS, FLOW)


def evaluate_driving(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    trajectories: Path | None = None,
    redecide_forced: bool = False,
    threads: int = 1,
    samples: int | None = None,
    seed: int = 0,
    **env_settings: Any,
) -> Evaluation:
    """Score a policy in closed loop. Every vehicle that is not parked is the ego once.

    Args:
        recordings: the traffic, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        trajectories: a Parquet file to write, with every vehicle's state at every tick.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        threads: how many threads share the scenes, as for `OptionsExecutor`.
        samples: how many more episodes to sample for each ego, for `energy_score_10s_m` and
            `min_ade_5s_m`. A network draws its choices in those.
        seed: seeds those draws.
        **env_settings: those of `DrivingBatch`.

    Returns:
        The benchmark's metrics, and a row and an `Episode` for each ego, in the order of the
        recordings and their tracks. If the planner has a `Guarantee`, each collision is explained.
    """
    given: dict[str, Any] = {"trajectories": trajectories, "redecide_forced": redecide_forced}
    given |= {"threads": threads, "samples": samples, "seed": seed}
    return evaluate(DrivingBatch, (), recordings, policy, planner, **given, **env_settings)


def evaluate_steering(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a steering policy in closed loop. Every vehicle that is not left out is the ego once.

    Args:
        recordings: the traffic with its maps, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        **settings: `trajectories`, `redecide_forced`, `threads`, `samples` and `seed` as for
            `evaluate_driving`, and those of `SteeringBatch`.

    Returns:
        The metrics of `evaluate_driving` and those of steering, and a row and an `Episode` for each
        ego. An episode's `info` holds the ego's `drive` and its `manner`.
    """
    return evaluate(SteeringBatch, [STEERING], recordings, policy, planner, **settings)


def evaluate_shared(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a policy on `SharedDriving`. Each recording is played once.

    Args:
        recordings: the traffic, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        **settings: `trajectories`, `redecide_forced`, `threads`, `samples` and `seed` as for
            `evaluate_driving`, and those of `SharedDriving`.

    Returns:
        The result of `evaluate_driving`, with an episode for each controlled vehicle. The metrics
        add the share of the vehicles that waited to enter, and the mean and the longest wait over
        all of them. An episode's info has `snapshots`: its scene at each tick, with that vehicle in
        slot 0.
    """
    return evaluate(SharedDriving, [WAITS], recordings, policy, planner, **settings)


def evaluate_traffic(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    **settings: Any,
) -> Evaluation:
    """Score a policy that steers every vehicle. Each recording is played once.

    Args:
        recordings: the traffic with its maps: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: a `planners.TrafficPlanner`. Any other, or `None`, reserves nothing.
        **settings: `trajectories`, `threads`, `samples` and `seed` as for `evaluate_driving`, and
            those of `Traffic`. The trajectories hold each vehicle's own ticks once.

    Returns:
        The result of `evaluate_steering`, with an episode for each vehicle that is driven. The
        metrics add the waits to enter, `trip_time_ratio`, `same_order_rate` and `vehicles_mean`.
    """
    return evaluate(Traffic, TRAFFIC_MEASURES, recordings, policy, planner, **settings)


def record_driving(
    recordings: Recordings,
    policy: Policy | Literal["expert"] = "expert",
    planner: Planner | None = None,
    *,
    redecide_forced: bool = False,
    **env_settings: Any,
) -> list[Trajectory]:
    """Record a trajectory for each vehicle. The expert's are the human demonstrations.

    A collision cuts a trajectory off instead of terminating it. Recorded boxes do overlap now and
    then, and nobody should learn from that how an episode is meant to end.

    Args:
        recordings: the traffic, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives accelerations.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        **env_settings: those of `DrivingBatch`.

    Returns:
        The trajectories, with observations as a policy sees them, in the order of the recordings
        and their tracks.
    """
    given = as_recordings(recordings), policy, planner
    return record_egos(DrivingBatch, *given, redecide_forced=redecide_forced, **env_settings)


def record_steering(
    recordings: Recordings,
    policy: Policy | Literal["expert"] = "expert",
    planner: Planner | None = None,
    **settings: Any,
) -> list[Trajectory]:
    """Record a trajectory for each vehicle that is not left out, as `record_driving` does.

    Args:
        recordings: the traffic with its maps, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives the env's actions.
        **settings: `redecide_forced`, and those of `SteeringBatch`.

    Returns:
        The trajectories, in the order of the recordings and their tracks.
    """
    return record_egos(SteeringBatch, as_recordings(recordings), policy, planner, **settings)


def record_egos(
    batch: type[DrivingBatch],
    recordings: Sequence[Recording],
    policy: Policy | Literal["expert"],
    planner: Planner | None,
    **settings: Any,
) -> list[Trajectory]:
    """`record_driving` in the env `batch`."""
    egos = range(len(batch._control_class.egos(recordings)))
    episodes = drive_egos(recordings, egos, policy, planner, batch=batch, **settings)
    return [replace(one.trajectory, terminal=one.info["is_success"]) for one in episodes]
