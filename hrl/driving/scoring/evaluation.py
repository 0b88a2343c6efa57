"""Closed-loop evaluation: every vehicle of some recordings is the ego once."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.envs.base import Conclusions
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.motion import follows
from hrl.driving.perception.observations import check_observations_fit
from hrl.driving.recordings import Recording
from hrl.driving.recordings.recording import egos_of
from hrl.driving.scoring.metrics import Drive, collision_cause, compare_drives, summarize
from hrl.driving.simulator.simulator import check_courses_fit
from hrl.options import OptionsExecutor
from hrl.policies.random import with_noise
from hrl.protocols import Array, Planner, Policy, Tick
from hrl.rollouts import Episode, Evaluation, rollout
from hrl.runtime.arrays import index_ranges
from hrl.transitions import Trajectory

_BATCH = 512
_BATCH_WITH_TRAJECTORIES = 32  # all its vehicles are held in memory for up to 1,000 ticks
TRACED = ("track_id", "x", "y", "cos", "sin", "speed", "length", "width")


def evaluate_driving(
    recordings: Sequence[Recording],
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    trajectories: Path | None = None,
    redecide_forced: bool = False,
    threads: int = 1,
    **env_settings: Any,
) -> Evaluation:
    """The benchmark's metrics, and every episode, in the order of the recordings and their tracks.

    With `trajectories`, every vehicle's state at every tick goes into that Parquet file.
    `threads` is as for `OptionsExecutor`, and `env_settings` are those of `DrivingBatch`.
    """
    humans = [Drive.recorded(*ego) for ego in egos_of(recordings)]
    size = min(len(humans) or 1, _BATCH_WITH_TRAJECTORIES if trajectories else _BATCH)
    env = (_TracedBatch if trajectories else _WatchedBatch)(recordings, size, **env_settings)
    check_episodes_fit(egos_of(recordings), env.observation_space)
    executor = OptionsExecutor(env, planner, redecide_forced=redecide_forced, threads=threads)
    rows, egos, everything, writer = [], [], [], None
    with ExitStack() as files:
        for first in range(0, len(humans), size):
            numbers = range(first, min(first + size, len(humans)))
            episodes = _drive(executor, env, policy, numbers)
            everything += episodes
            for row, (number, episode) in enumerate(zip(numbers, episodes, strict=True)):
                course = env.simulator.courses[row, : int(episode.statistics["ticks"]) + 1]
                egos.append(Drive(*course.T.copy()))
                rows.append(episode_row(number, episode) | compare_drives(egos[-1], humans[number]))
            if isinstance(env, _TracedBatch):
                table = pa.table(env.take_trace(first))
                writer = writer or files.enter_context(pq.ParquetWriter(trajectories, table.schema))
                writer.write_table(table)
    return Evaluation(summarize(rows, egos, humans), rows, everything)


def record_driving(
    recordings: Sequence[Recording],
    policy: Policy | Literal["expert"] = "expert",
    planner: Planner | None = None,
    *,
    redecide_forced: bool = False,
    **env_settings: Any,
) -> list[Trajectory]:
    """A trajectory for each vehicle. The expert's are the humans', seen as a policy sees them.

    A collision cuts a trajectory off instead of terminating it. Recorded boxes do overlap now and
    then, and nobody should learn from that how an episode is meant to end.
    """
    egos = range(len(egos_of(recordings)))
    episodes = drive_egos(
        recordings, egos, policy, planner, redecide_forced=redecide_forced, **env_settings
    )
    return [replace(one.trajectory, terminal=one.info["is_success"]) for one in episodes]


def drive_egos(
    recordings: Sequence[Recording],
    egos: Sequence[int],
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    noise: float = 0.0,
    redecide_forced: bool = False,
    **env_settings: Any,
) -> list[Episode]:
    """An episode for each of `egos`, with the share `noise` of its choices left to chance."""
    env = DrivingBatch(recordings, min(len(egos) or 1, _BATCH), **env_settings)
    chosen = set(egos)
    tracks = [track for ego, track in enumerate(egos_of(recordings)) if ego in chosen]
    check_episodes_fit(tracks, env.observation_space)
    executor = OptionsExecutor(env, planner, redecide_forced=redecide_forced)
    return _drive(executor, env, policy, egos, noise)


def check_episodes_fit(
    egos: Sequence[tuple[Recording, int]], observation_space: gym.Space[Any], max_ticks: int = 0
) -> None:
    """Refuse settings with which an episode for each recording and track would not fit in memory.

    Their observations are reckoned by the humans' durations. An evaluation also sets room aside
    for `max_ticks`.
    """
    check_courses_fit(min(len(egos), _BATCH), max_ticks)
    ticks = sum(one.offsets[track + 1] - one.offsets[track] for one, track in egos)
    check_observations_fit(observation_space, ticks, f"{len(egos):,} episodes")


def _drive(
    executor: OptionsExecutor,
    env: DrivingBatch,
    policy: Policy | Literal["expert"],
    egos: Sequence[int],
    noise: float = 0.0,
) -> list[Episode]:
    choose: Policy = (lambda seen: env.expert_actions(seen.rows)) if policy == "expert" else policy
    choose = with_noise(choose, executor.action_space, noise)
    starts = [{"ego": ego} for ego in egos]
    return rollout(
        executor, choose, reset_options=starts, max_episode_ticks=env.simulator.max_ticks
    )


def episode_row(number: int, episode: Episode) -> dict[str, Any]:
    info, decisions = episode.info, episode.decisions
    return {
        **{name: info[name] for name in ("recording", "track_id", "outcome")},
        "ticks": episode.statistics["ticks"],
        **{name: info[name] for name in ("other_track_id", "cause", "any_overlap", "distance_m")},
        **{name: info[name] for name in ("end_x_m", "end_y_m", "location")},
        "episode": number,
        "decisions": len(decisions),
        "fallbacks": int(decisions.forced.sum()),
        "aborts": int(decisions.aborted.sum()),
    }


def ending_facts(
    ego: Array, hit: Array | None, hit_age_ticks: int, any_overlap: bool
) -> dict[str, Any]:
    """What the metrics need of an episode's end, at which the ego may have `hit` another."""
    cause = None
    if hit is not None:
        facts: dict[str, Any] = {
            "other_age_ticks": hit_age_ticks,
            "other_follows": follows(ego, hit),
        }
        cause = collision_cause(ego_speed=float(ego["speed"]), **facts)
    return {
        "cause": cause,
        "any_overlap": bool(any_overlap),
        "end_x_m": float(ego["x"]),
        "end_y_m": float(ego["y"]),
        "distance_m": float(min(ego["s"], ego["path_length"])),
    }


def trace_columns(trace: dict[str, Array], first_episode: int) -> dict[str, Array]:
    """Those of `trajectories.parquet`, from the `TRACED` fields, `row`, `tick` and `is_ego`."""
    return {
        "episode": trace["row"] + first_episode,
        **{name: trace[name] for name in ("tick", "track_id", "is_ego", "x", "y")},
        "heading": np.arctan2(trace["sin"], trace["cos"]),
        **{name: trace[name] for name in ("speed", "length", "width")},
    }


class _WatchedBatch(DrivingBatch):
    """Notes what the metrics need while episodes run, one in each row at a time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.simulator.note_courses()

    def _conclude(self, rows: Array, hits: Array, terminated: Array) -> Conclusions:
        (rewards, infos), simulator = super()._conclude(rows, hits, terminated), self.simulator
        for (row, info), hit in zip(infos.items(), hits.tolist(), strict=True):
            ego, other = simulator.vehicles[row, [0, hit]]
            age = simulator.frames[row] - simulator.script.tracks["first_frame"][other["track"]]
            info |= ending_facts(ego, other if hit >= 0 else None, age, simulator.overlapped[row])
        return rewards, infos


class _TracedBatch(_WatchedBatch):
    """Also keeps every vehicle's state at every tick."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._trace: list[dict[str, Array]] = []

    def reset(self, rows: Array, seeds: Any, options: Any) -> tuple[Array, Any]:
        result = super().reset(rows, seeds, options)
        self._note(rows)
        return result

    def step(self, rows: Array, actions: Array) -> Tick:
        tick = super().step(rows, actions)
        self._note(rows)
        return tick

    def take_trace(self, first_episode: int) -> dict[str, Array]:
        """The columns of `trajectories.parquet` since the last call, episode after episode."""
        parts, self._trace = self._trace, []
        order = np.argsort(np.concatenate([part["row"] for part in parts]), kind="stable")
        trace = {key: np.concatenate([part[key] for part in parts])[order] for key in parts[0]}
        return trace_columns(trace, first_episode)

    def _note(self, rows: Array) -> None:
        simulator, counts = self.simulator, self.simulator.counts[rows]
        scenes, slots = np.repeat(rows, counts), index_ranges(np.zeros_like(rows), counts)
        columns = {name: simulator.vehicles[name][scenes, slots] for name in TRACED}
        self._trace.append(
            columns | {"row": scenes, "tick": simulator.ticks[scenes], "is_ego": slots == 0}
        )
