"""Playing every ego of some recordings once, and playing those episodes again from their actions.

`EgoByEgo` gives each ego a scene of its own, and `AllTogether` plays each recording as one scene.
Both put into an episode's info its `drive`, its `first_frame` on the recording's clock, and its
`human`: the `Ego` whom it replaces.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import gymnasium as gym
import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.shared import AGENT_NAME, SharedDriving
from hrl.driving.envs.speed import DrivingBatch
from hrl.driving.kinematics.traffic import TrafficSnapshot, single_scene
from hrl.driving.navigation.snapshot import SteeringSnapshot
from hrl.driving.perception.observations import check_observations_fit
from hrl.driving.recordings import Recording
from hrl.driving.scoring.metrics import Drive, collision_cause
from hrl.driving.simulator.simulator import check_log_fits
from hrl.multiagent import JointExecutor
from hrl.options import OptionsExecutor
from hrl.protocols import Array, Planner, Policy
from hrl.rollouts import Episode, rollout

Driver: TypeAlias = Policy | Literal["expert"]
Ego: TypeAlias = tuple[Recording, int]  # a recording, and the index of one of its tracks
# Each tick of some episodes: the env's rows that have got there, and the numbers of their episodes.
Replay: TypeAlias = Iterator[tuple[Array, Array]]

_BATCH_SIZE = 512
_USUAL_TICKS = 500  # of a long episode
_REPLAYED_AT_A_TIME = 64  # a caller may hold all their vehicles in memory, at every tick


def check_episodes_fit(
    egos: Sequence[Ego], observation_space: gym.Space[Any], max_ticks: int = 0
) -> None:
    """Raise an `InputError` if an episode for each of `egos` would not fit in memory.

    The episodes are taken to last as long as the humans'. An evaluation also sets room aside for
    `max_ticks` in each scene.
    """
    check_log_fits(min(len(egos), _BATCH_SIZE), max_ticks)
    ticks = sum(one.offsets[track + 1] - one.offsets[track] for one, track in egos)
    check_observations_fit(observation_space, ticks, f"{len(egos):,} episodes")


def drive_egos(
    recordings: Sequence[Recording],
    egos: Sequence[int],
    policy: Driver,
    planner: Planner | None = None,
    *,
    batch: type[DrivingBatch] = DrivingBatch,
    redecide_forced: bool = False,
    **env_settings: Any,
) -> list[Episode]:
    """Drive an episode for each of `egos`, unscored."""
    env = batch(recordings, min(len(egos) or 1, _BATCH_SIZE), **env_settings)
    everyone = batch._control_class.egos(recordings)
    check_episodes_fit([everyone[ego] for ego in egos], env.observation_space)
    executor = OptionsExecutor(env, planner, redecide_forced=redecide_forced)
    choose = policy_of(policy, env)
    starts = [{"ego": ego} for ego in egos]
    return rollout(
        executor, choose, reset_options=starts, max_episode_ticks=env.simulator.max_ticks
    )


def replay_egos(
    env: DrivingBatch, egos: Sequence[int], episodes: Sequence[Episode], seed: int = 0
) -> Iterator[Array]:
    """Drive the episodes of `egos` again in the env's first rows. Yield those of each tick."""
    rows, (actions, starts, lengths) = np.arange(len(egos)), _actions_of(episodes)
    env.reset(rows, [seed + ego for ego in egos], [{"ego": ego} for ego in egos])
    yield rows
    for tick in range(lengths.max()):
        rows = rows[lengths[rows] > tick]
        env._move(rows, rows, actions[starts[rows] + tick])
        yield rows


class EgoByEgo:
    """Plays a `DrivingBatch` of the class `batch`, a batch of egos at a time."""

    def __init__(
        self,
        batch: type[DrivingBatch],
        recordings: Sequence[Recording],
        planner: Planner | None,
        *,
        redecide_forced: bool,
        threads: int,
        seed: int,
        rows: int = _BATCH_SIZE,
        **env_settings: Any,
    ) -> None:
        self.egos = batch._control_class.egos(recordings)
        self._seed = seed * len(self.egos)  # of the first ego's start, if starts are jittered
        self.env = batch(recordings, min(len(self.egos) or 1, rows), **env_settings)
        self.env.simulator.start_logging(self.env.simulator.max_ticks)
        check_episodes_fit(self.egos, self.env.observation_space)
        settings: dict[str, Any] = {"redecide_forced": redecide_forced, "threads": threads}
        self._executor = OptionsExecutor(self.env, planner, **settings)

    def play(self, policy: Driver, most_ticks: int | None = None) -> list[Episode]:
        """An episode for each ego, in their order. It may be cut off after `most_ticks`."""
        env, episodes = self.env, list[Episode]()
        limit = min(env.simulator.max_ticks, most_ticks or env.simulator.max_ticks)
        is_seeded = env._jitter and most_ticks is None  # so that a replay draws the same starts
        for first in range(0, env.num_egos, env.num_envs):
            egos = range(first, min(first + env.num_envs, env.num_egos))
            played = rollout(
                self._executor,
                policy_of(policy, env),
                reset_options=[{"ego": ego} for ego in egos],
                max_episode_ticks=limit,
                seed=self._seed + first if is_seeded else None,
            )
            episodes += self._with_logs(egos, played)
        return episodes

    def play_only(self, egos: Sequence[int], policy: Driver) -> list[Episode]:
        """The episodes of some egos, who must be no more than the env's rows, in their order."""
        starts, limit = [{"ego": ego} for ego in egos], self.env.simulator.max_ticks
        choose = policy_of(policy, self.env)
        played = rollout(self._executor, choose, reset_options=starts, max_episode_ticks=limit)
        return self._with_logs(egos, played)

    def _with_logs(self, egos: Sequence[int], played: list[Episode]) -> list[Episode]:
        for ego, episode in zip(egos, played, strict=True):
            episode.info.update(_logged(self.env, episode, self.egos[ego]))
        return played

    def replays(self, episodes: Sequence[Episode]) -> Iterator[Replay]:
        """Play all episodes again, in groups of consecutive ones."""
        for first in range(0, len(episodes), _REPLAYED_AT_A_TIME):
            group = episodes[first : first + _REPLAYED_AT_A_TIME]
            ticks = replay_egos(self.env, range(first, first + len(group)), group, self._seed)
            yield ((rows, rows + first) for rows in ticks)

    def snapshots(self, episode: Episode) -> Iterator[TrafficSnapshot]:
        """An episode's scene at each tick, as its planner saw it."""
        ego = self.egos.index(episode.info["human"])
        return map(self.env.snapshot, replay_egos(self.env, [ego], [episode], self._seed))


class AllTogether:
    """Plays a `SharedDriving`, with a scene for each recording.

    With `only`, it plays just the recording of those egos, and drives no others. Their episodes
    then have no `snapshots`.
    """

    def __init__(
        self,
        env_class: type[SharedDriving],
        recordings: Sequence[Recording],
        planner: Planner | None,
        *,
        redecide_forced: bool,
        only: Sequence[Ego] = (),
        **env_settings: Any,
    ) -> None:
        control = env_class._control_class
        recordings = env_class._usable(recordings, control)
        self.egos, self._plays = control.egos(recordings), 1 if only else len(recordings)
        self.env = env_class(recordings, self._plays, **env_settings)
        if only:
            self.env._cast = self.env._control.ego_tracks[list(map(self.egos.index, only))]
        self.env.simulator.start_logging(_USUAL_TICKS)
        check_episodes_fit(self.egos, self.env.agents[AGENT_NAME].observation_space)
        planners = {AGENT_NAME: planner}
        self._executor = JointExecutor(self.env, planners, redecide_forced=redecide_forced)

    def play(self, policy: Driver, most_ticks: int | None = None) -> list[Episode]:
        """An episode for each controlled ego, in their order.

        None is cut off after `most_ticks`, since that would change the traffic of the others.
        """
        policies: dict[Any, Policy] = {"shared": policy_of(policy, self.env)}
        episodes = self._executor.rollout(policies, plays=self._plays, seed=0)[AGENT_NAME]
        for episode in episodes:
            episode.info.update(_logged(self.env, episode, self.egos[episode.info["ego"]]))
        if most_ticks is None and self.env._cast is None:
            self._add_snapshots(episodes)
        return sorted(episodes, key=lambda one: one.info["ego"])

    def replays(self, episodes: Sequence[Episode]) -> Iterator[Replay]:
        """Play all episodes again, as one group."""
        yield self._replay(episodes)

    def snapshots(self, episode: Episode) -> Iterator[TrafficSnapshot]:
        """An episode's scene at each tick, with its vehicle in slot 0."""
        return iter(episode.info["snapshots"])

    def _replay(self, episodes: Sequence[Episode]) -> Replay:
        env, (actions, starts, _) = self.env, _actions_of(episodes)
        numbers, rows = np.zeros(len(env.simulator.agents), np.int64), np.zeros(0, np.int64)
        numbers[list(map(row_of, episodes))] = range(len(episodes))
        env.reset(0, self._plays)
        while (entered := env.admit()) is not None:
            for newcomers, _ in entered.values():
                yield newcomers, numbers[newcomers]
                rows = np.union1d(rows, newcomers)
            moves = rows, actions[starts[numbers[rows]] + env.simulator.agents["ticks"][rows]]
            for tick in env.step({AGENT_NAME: moves}).values():
                yield rows, numbers[rows]
                rows = rows[~(tick.terminated | tick.truncated)]

    def _add_snapshots(self, episodes: Sequence[Episode]) -> None:
        for number, snapshots in self.snapshots_of(episodes, range(len(episodes))).items():
            episodes[number].info["snapshots"] = snapshots

    def snapshots_of(
        self, episodes: Sequence[Episode], wanted: Collection[int]
    ) -> dict[int, list[TrafficSnapshot]]:
        """For some of all the episodes, the scene at each tick, with that vehicle in slot 0."""
        env, seen = self.env, {number: list[TrafficSnapshot]() for number in wanted}
        left = sum(int(episodes[number].statistics["ticks"]) + 1 for number in wanted)
        for rows, numbers in self._replay(episodes):
            everyone = env._control.snapshot(rows)
            for row, number in enumerate(numbers.tolist()):
                if number in seen:
                    one, left = env._apply_forecast(with_ego_first(everyone, row)), left - 1
                    # The waypoints are the same at every tick, so the snapshots share one table.
                    first = seen[number][0] if seen[number] else one
                    seen[number].append(replace(one, waypoints=first.waypoints))
            if not left:
                break
        return seen


def with_ego_first(snapshot: TrafficSnapshot, row: int) -> TrafficSnapshot:
    """A copy of one ego's scene, with that ego in slot 0."""
    scene, slot = snapshot.scene[row], snapshot.slot[row]
    order = np.argsort(np.arange(snapshot.counts[scene]) != slot, kind="stable")
    if not isinstance(snapshot, SteeringSnapshot):
        alone = single_scene(snapshot.vehicles[scene, order], snapshot.waypoints)
        return replace(alone, origins=snapshot.take(np.array([row]))._origins_by_row)
    one = snapshot.take(np.array([row]))._scene_for_each_ego()
    vehicles, forecasts = one.vehicles.take(order, axis=1), one.forecasts.take(order, axis=1)
    return replace(one, vehicles=vehicles, forecasts=forecasts, slot=np.zeros(1, np.int64))


def policy_of(policy: Driver, env: DrivingBase) -> Policy:
    return (lambda seen: env.expert_actions(seen.rows)) if policy == "expert" else policy


def row_of(episode: Episode) -> int:
    return int(episode.decisions.stream[0])


def _actions_of(episodes: Sequence[Episode]) -> tuple[Array, Array, Array]:
    """All their low-level actions, and where and how many each episode's are."""
    lengths = np.array([len(one.decisions.tick_acts) for one in episodes])
    actions = np.concatenate([one.decisions.tick_acts for one in episodes])
    return actions, lengths.cumsum() - lengths, lengths


def _logged(env: DrivingBase, episode: Episode, human: Ego) -> dict[str, Any]:
    """What the simulator knows of an episode whose row has begun no other since."""
    agent = env.simulator.agents[row := row_of(episode)]
    drive, cause = Drive(*env.simulator.log[row, : agent["ticks"] + 1, :-1].T.copy()), None
    if episode.info.get("outcome") == "collision":
        other = {"other_age_ticks": agent["hit_ticks"], "other_follows": agent["hit_follows"]}
        cause = collision_cause(ego_speed=drive.speed[-1], **other)
    x, y, _, _, _, driven = env.simulator.log[row, agent["ticks"]].tolist()
    age = int(agent["hit_ticks"]) if cause else None
    ending = {"distance_m": driven, "end_x_m": x, "end_y_m": y, "human": human}
    track = env.simulator.replay.tracks[env.simulator.tracks_of(np.array(row))]
    late = agent["due"] + agent["waited"] - track["first_frame"]
    ending["first_frame"] = int(human[0].first_frame[human[1]] + late)
    ending |= {"cause": cause, "other_age_ticks": age}
    return {"drive": drive, "any_overlap": bool(agent["overlapped"])} | ending
