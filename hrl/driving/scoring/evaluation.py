"""`evaluate_driving` and `record_driving`, which drive each vehicle of some recordings once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.envs.base import Endings
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.motion import follows
from hrl.driving.perception.observations import check_observations_fit
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.scoring.explanations import explain_collisions, guarantee_of, replay
from hrl.driving.scoring.likeness import TICKS_IN_10_S
from hrl.driving.scoring.metrics import Drive, collision_cause, compare_drives, summarize
from hrl.driving.scoring.sampling import check_samples, score_samples
from hrl.driving.simulator.simulator import check_ego_log_fits
from hrl.options import OptionsExecutor
from hrl.policies.random import with_noise
from hrl.protocols import Array, Planner, Policy, Tick
from hrl.rollouts import Episode, Evaluation, rollout
from hrl.runtime.arrays import index_ranges
from hrl.transitions import Trajectory

_BATCH_SIZE = 512
_TRACED_BATCH_SIZE = 32  # all its vehicles are held in memory for up to 1,000 ticks
TRACED_FIELDS = ("track_id", "x", "y", "cos", "sin", "speed", "length", "width")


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
        planner: carries out the policy's options. With `None` the policy gives accelerations.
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
    recordings = as_recordings(recordings)
    given: dict[str, Any] = {"trajectories": trajectories, "redecide_forced": redecide_forced}
    given |= {"threads": threads, "samples": samples, "seed": seed}
    batches = ScoredBatch, TracedBatch
    test, _ = score_egos(batches, recordings, policy, planner, **given, **env_settings)
    if guarantee := guarantee_of(planner):
        test.metrics.update(
            explain_collisions(
                guarantee,
                test.rows,
                lambda n: replay(recordings, [n], [test.episodes[n]], **env_settings),
            )
        )
    return test


def score_egos(
    batches: tuple[type["ScoredBatch"], type["TracedBatch"]],
    recordings: Sequence[Recording],
    policy: Policy | Literal["expert"],
    planner: Planner | None,
    *,
    trajectories: Path | None,
    redecide_forced: bool,
    samples: int | None,
    seed: int,
    threads: int = 1,
    **env_settings: Any,
) -> tuple[Evaluation, list[Drive]]:
    """Drive each ego once. Return the common metrics, and how each ego drove.

    `batches` holds the env's class, and that which also traces the vehicles.
    """
    check_samples(samples)
    scored, traced = batches
    tracks = scored._egos_of(recordings)
    humans = [Drive.recorded(*ego) for ego in tracks]

    def executor_of(batch: type[ScoredBatch], size: int) -> OptionsExecutor:
        env = batch(recordings, min(len(humans) or 1, size), **env_settings)
        env.simulator.start_logging()
        check_episodes_fit(tracks, env.observation_space)
        return OptionsExecutor(env, planner, redecide_forced=redecide_forced, threads=threads)

    executor = executor_of(
        *((traced, _TRACED_BATCH_SIZE) if trajectories else (scored, _BATCH_SIZE))
    )
    egos, episodes, writer = list[Drive](), list[Episode](), None
    with ExitStack() as files:
        for batch_episodes, drives in _drive_all(executor, policy):
            if isinstance(executor.env, TracedBatch):
                table = pa.table(executor.env.take_trace(len(episodes)))
                writer = writer or files.enter_context(pq.ParquetWriter(trajectories, table.schema))
                writer.write_table(table)
            episodes += batch_episodes
            egos += drives
    rows = [
        episode_row(number, episode) | compare_drives(egos[number], humans[number])
        for number, episode in enumerate(episodes)
    ]
    test = Evaluation(summarize(rows, egos, humans), rows, episodes)
    if samples and trajectories:
        executor = executor_of(scored, _BATCH_SIZE)

    def first_10_s(sampling: Policy) -> list[Drive]:
        return [one for _, some in _drive_all(executor, sampling, TICKS_IN_10_S) for one in some]

    score_samples(test, humans, first_10_s, policy, samples, seed)
    return test, egos


def _drive_all(
    executor: OptionsExecutor, policy: Policy | Literal["expert"], most_ticks: int | None = None
) -> Iterator[tuple[list[Episode], list[Drive]]]:
    """Yield the episodes and the drives of all egos, a batch at a time. The env must be logging."""
    env = cast(DrivingBatch, executor.env)
    for first in range(0, env.num_egos, env.num_envs):
        egos = range(first, min(first + env.num_envs, env.num_egos))
        episodes = _drive(executor, env, policy, egos, most_ticks=most_ticks)
        ticks = [int(one.statistics["ticks"]) for one in episodes]
        logs = [env.simulator.ego_log[row, : last + 1] for row, last in enumerate(ticks)]
        yield episodes, [Drive(*log.T.copy()) for log in logs]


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
    return record_egos(
        DrivingBatch, recordings, policy, planner, redecide_forced=redecide_forced, **env_settings
    )


def record_egos(
    batch: type[DrivingBatch],
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None,
    **settings: Any,
) -> list[Trajectory]:
    """`record_driving` in the env `batch`."""
    recordings = as_recordings(recordings)
    egos = range(len(batch._egos_of(recordings)))
    episodes = drive_egos(recordings, egos, policy, planner, batch=batch, **settings)
    return [replace(one.trajectory, terminal=one.info["is_success"]) for one in episodes]


def drive_egos(
    recordings: Sequence[Recording],
    egos: Sequence[int],
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    batch: type[DrivingBatch] = DrivingBatch,
    noise: float = 0.0,
    redecide_forced: bool = False,
    **env_settings: Any,
) -> list[Episode]:
    """Drive an episode for each of `egos`. The share `noise` of the choices is random."""
    env = batch(recordings, min(len(egos) or 1, _BATCH_SIZE), **env_settings)
    chosen = set(egos)
    tracks = [track for ego, track in enumerate(batch._egos_of(recordings)) if ego in chosen]
    check_episodes_fit(tracks, env.observation_space)
    executor = OptionsExecutor(env, planner, redecide_forced=redecide_forced)
    return _drive(executor, env, policy, egos, noise)


def check_episodes_fit(
    egos: Sequence[tuple[Recording, int]], observation_space: gym.Space[Any], max_ticks: int = 0
) -> None:
    """Raise an `InputError` if an episode for each (recording, track) would not fit in memory.

    The episodes are taken to last as long as the humans'. An evaluation also sets room aside for
    `max_ticks` in each scene.
    """
    check_ego_log_fits(min(len(egos), _BATCH_SIZE), max_ticks)
    ticks = sum(one.offsets[track + 1] - one.offsets[track] for one, track in egos)
    check_observations_fit(observation_space, ticks, f"{len(egos):,} episodes")


def _drive(
    executor: OptionsExecutor,
    env: DrivingBatch,
    policy: Policy | Literal["expert"],
    egos: Sequence[int],
    noise: float = 0.0,
    most_ticks: int | None = None,
) -> list[Episode]:
    choose: Policy = (lambda seen: env.expert_actions(seen.rows)) if policy == "expert" else policy
    choose = with_noise(choose, executor.action_space, noise)
    starts = [{"ego": ego} for ego in egos]
    limit = min(env.simulator.max_ticks, most_ticks or env.simulator.max_ticks)
    return rollout(executor, choose, reset_options=starts, max_episode_ticks=limit)


def episode_row(number: int, episode: Episode) -> dict[str, Any]:
    """The columns of `episodes.csv` that come from the episode alone."""
    info, decisions = episode.info, episode.decisions
    return {
        **{name: info[name] for name in ("recording", "track_id", "outcome")},
        "ticks": episode.statistics["ticks"],
        "other_track_id": info.get("other_track_id"),
        **{name: info[name] for name in ("cause", "any_overlap", "distance_m")},
        **{name: info[name] for name in ("end_x_m", "end_y_m", "location")},
        "episode": number,
        "decisions": len(decisions),
        "fallbacks": int(decisions.forced.sum()),
        "aborts": int(decisions.aborted.sum()),
    }


def ending_info(ego: Array, hit: Array | None, hit_age: int, any_overlap: bool) -> dict[str, Any]:
    """The entries that the metrics need in an episode's last info.

    Args:
        ego: the ego's record at the end, of dtype `VEHICLE`.
        hit: the record of the vehicle that it has collided with, if any.
        hit_age: the ticks since that vehicle entered.
        any_overlap: whether any two vehicles overlapped during the episode.
    """
    cause, speed = None, float(ego["speed"])
    if hit is not None:
        behind = follows(ego, hit)
        cause = collision_cause(ego_speed=speed, other_age_ticks=hit_age, other_follows=behind)
    return {
        "cause": cause,
        "any_overlap": bool(any_overlap),
        "end_x_m": float(ego["x"]),
        "end_y_m": float(ego["y"]),
        "distance_m": float(min(ego["s"], ego["path_length"])),
    }


def trace_columns(trace: dict[str, Array], first_episode: int) -> dict[str, Array]:
    """The columns of `trajectories.parquet`, from `TRACED_FIELDS`, `row`, `tick` and `is_ego`."""
    return {
        "episode": trace["row"] + first_episode,
        **{name: trace[name] for name in ("tick", "track_id", "is_ego", "x", "y")},
        "heading": np.arctan2(trace["sin"], trace["cos"]),
        **{name: trace[name] for name in ("speed", "length", "width")},
    }


class ScoredBatch(DrivingBatch):
    """Adds `ending_info` to the last info of each episode. Its simulator must be logging."""

    def _end_episodes(self, rows: Array, hits: Array, terminated: Array) -> Endings:
        (rewards, infos), simulator = super()._end_episodes(rows, hits, terminated), self.simulator
        for (row, info), hit in zip(infos.items(), hits.tolist(), strict=True):
            ego, other = simulator.vehicles[row, [0, hit]]
            age = simulator.frames[row] - simulator.replay.tracks["first_frame"][other["track"]]
            info |= ending_info(ego, other if hit >= 0 else None, age, simulator.overlapped[row])
        return rewards, infos


class TracedBatch(ScoredBatch):
    """Also keeps every vehicle's state at every tick."""

    _offers_kernel = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._trace: list[dict[str, Array]] = []

    def reset(self, rows: Array, seeds: Any, options: Any) -> tuple[Array, Any]:
        result = super().reset(rows, seeds, options)
        self._trace_tick(rows)
        return result

    def step(self, rows: Array, actions: Array) -> Tick:
        tick = super().step(rows, actions)
        self._trace_tick(rows)
        return tick

    def take_trace(self, first_episode: int) -> dict[str, Array]:
        """The columns of `trajectories.parquet` since the last call, episode after episode."""
        parts, self._trace = self._trace, []
        order = np.argsort(np.concatenate([part["row"] for part in parts]), kind="stable")
        trace = {key: np.concatenate([part[key] for part in parts])[order] for key in parts[0]}
        return trace_columns(trace, first_episode)

    def _trace_tick(self, rows: Array) -> None:
        simulator, counts = self.simulator, self.simulator.counts[rows]
        scenes, slots = np.repeat(rows, counts), index_ranges(np.zeros_like(rows), counts)
        columns = {name: simulator.vehicles[name][scenes, slots] for name in TRACED_FIELDS}
        columns |= {"row": scenes, "tick": simulator.ticks[scenes], "is_ego": slots == 0}
        self._trace.append(columns)
