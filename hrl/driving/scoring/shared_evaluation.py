"""`evaluate_shared`, which scores a policy that drives many vehicles of a scene at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hrl.driving.envs.shared import AGENT_NAME, SharedDriving, with_vehicles
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot, single_scene
from hrl.driving.recordings.loading import Recordings
from hrl.driving.recordings.recording import egos_of
from hrl.driving.scoring.evaluation import (
    TRACED_FIELDS,
    check_episodes_fit,
    ending_info,
    episode_row,
    trace_columns,
)
from hrl.driving.scoring.explanations import explain_collisions, guarantee_of
from hrl.driving.scoring.metrics import Drive, compare_drives, summarize
from hrl.driving.scoring.sampling import check_samples, score_samples
from hrl.driving.simulator.collisions import any_overlap
from hrl.multiagent import JointExecutor
from hrl.protocols import Array, Planner, Policy, Tick
from hrl.rollouts import Episode, Evaluation

WAIT_METRICS = ("waited_rate", "wait_mean_s", "wait_max_s")


def evaluate_shared(
    recordings: Recordings,
    policy: Policy | Literal["expert"],
    planner: Planner | None = None,
    *,
    trajectories: Path | None = None,
    redecide_forced: bool = False,
    samples: int | None = None,
    seed: int = 0,
    **env_settings: Any,
) -> Evaluation:
    """Score a policy on `SharedDriving`. Each recording is played once.

    Args:
        recordings: the traffic, and the vehicles to drive: recordings or paths.
        policy: the driver. `"expert"` tracks each vehicle's own record.
        planner: carries out the policy's options. With `None` the policy gives accelerations.
        trajectories: a Parquet file to write, with every vehicle's state at every tick.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        samples: how many more episodes to sample for each ego, for `energy_score_10s_m` and
            `min_ade_5s_m`. A network draws its choices in those.
        seed: seeds those draws.
        **env_settings: those of `SharedDriving`.

    Returns:
        The result of `evaluate_driving`, with an episode for each controlled vehicle. The metrics
        add the share of the vehicles that waited to enter, and the mean and the longest wait over
        all of them. An episode's info has `snapshots`: its scene at each tick, with that vehicle in
        slot 0.
    """
    check_samples(samples)
    recordings = with_vehicles(recordings)
    env = _ScoredDriving(recordings, len(recordings), **env_settings)
    tracks = egos_of(recordings)
    check_episodes_fit(tracks, env.agents[AGENT_NAME].observation_space)
    executor = JointExecutor(env, {AGENT_NAME: planner}, redecide_forced=redecide_forced)

    def play(driver: Policy | Literal["expert"]) -> list[Episode]:
        choose = (lambda seen: env.expert_actions(seen.rows)) if driver == "expert" else driver
        played = executor.rollout({"shared": choose}, plays=len(recordings), seed=0)[AGENT_NAME]
        return sorted(played, key=lambda one: one.info["ego"])

    episodes = play(policy)
    humans = [Drive.recorded(*tracks[one.info["ego"]]) for one in episodes]
    rows, egos = [], []
    for number, (episode, human) in enumerate(zip(episodes, humans, strict=True)):
        egos.append(_drive_of(episode))
        waited = {"wait_ticks": episode.info["wait_ticks"]}
        rows.append(episode_row(number, episode) | compare_drives(egos[-1], human) | waited)
    if trajectories is not None:
        tables = [
            _trace_table(number, one.info["snapshots"]) for number, one in enumerate(episodes)
        ]
        pq.write_table(pa.concat_tables(tables), trajectories)
    waits = np.array([row["wait_ticks"] for row in rows]) * TICK_S
    figures = map(float, (np.mean(waits > 0), waits.mean(), waits.max()))
    metrics = summarize(rows, egos, humans) | dict(zip(WAIT_METRICS, figures, strict=True))
    if guarantee := guarantee_of(planner):
        only_row = np.zeros(1, np.int64)
        metrics |= explain_collisions(
            guarantee, rows, lambda n: ((one, only_row) for one in episodes[n].info["snapshots"])
        )
    test = Evaluation(metrics, rows, episodes)
    score_samples(test, humans, lambda one: [*map(_drive_of, play(one))], policy, samples, seed)
    return test


def _drive_of(episode: Episode) -> Drive:
    states = np.concatenate([scene.vehicles[0, :1] for scene in episode.info["snapshots"]])
    return Drive(states["x"], states["y"], states["speed"])


def _trace_table(number: int, snapshots: Sequence[TrafficSnapshot]) -> pa.Table:
    present = np.concatenate([one.vehicles[0] for one in snapshots])
    ticks = np.repeat(np.arange(len(snapshots)), [one.counts[0] for one in snapshots])
    own = {"row": np.zeros_like(ticks), "tick": ticks, "is_ego": np.diff(ticks, prepend=-1) > 0}
    return pa.table(trace_columns({name: present[name] for name in TRACED_FIELDS} | own, number))


class _ScoredDriving(SharedDriving):
    """Keeps every scene at every tick, for the metrics. Each scene plays one recording, once."""

    def reset(self, seed: int | None, plays: int | None) -> None:
        super().reset(seed, plays)
        self._history: list[list[tuple[Array, bool]]] = [[] for _ in self.simulator.counts]

    def step(self, moves: Mapping[str, tuple[Array, Array]]) -> dict[str, Tick]:
        ticks, simulator = super().step(moves), self.simulator
        for scene, history in enumerate(self._history):
            present = simulator.vehicles[scene, : simulator.counts[scene]].copy()
            history.append((present, any_overlap(present, simulator.index)))
        for row, info in ticks[AGENT_NAME].infos.items() if ticks else ():
            info |= self._ending_info(np.array([row]))
        return ticks

    def _ending_info(self, rows: Array) -> dict[str, Any]:
        simulator = self.simulator
        scenes, slots = self._locate(rows)
        (hit,), history = simulator.hits(scenes, slots), self._history[scenes[0]]
        ego, other = history[-1][0][[slots[0], hit]]
        own = history[-1 - self._ticks_driven(rows)[0] :]
        entered = simulator.entry_frames[scenes[0], other["track"]]
        if entered < 0:
            entered = simulator.replay.tracks["first_frame"][other["track"]]
        age = simulator.frames[scenes[0]] - entered
        facts = ending_info(ego, other if hit >= 0 else None, age, any(o for _, o in own[1:]))
        # The waypoints are the same at every tick, so the snapshots share one table.
        waypoints = self._seen_by(ego, own[0][0]).waypoints
        seen = [replace(self._seen_by(ego, present), waypoints=waypoints) for present, _ in own]
        return facts | {"snapshots": seen}

    def _seen_by(self, ego: Array, present: Array) -> TrafficSnapshot:
        ego_first = present[np.argsort(present["track"] != ego["track"], kind="stable")]
        return self._apply_forecast(single_scene(ego_first, self.simulator.replay.waypoints))
