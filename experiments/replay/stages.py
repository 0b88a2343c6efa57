"""The stages on which a run's agent plays single episodes: `GymStage` and `DrivingStage`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from experiments.replay.retaking import Seats
from experiments.replay.what_if import WhatIf
from experiments.report.driving import player as driving
from experiments.report.gym import player as gym_player
from experiments.report.player import Scene
from experiments.tasks import DrivingTask, GymTask, SharedDrivingTask, SteeringTask, TrafficTask
from experiments.tasks.task import Agent
from hrl.driving.kinematics.traffic import TICK_S
from hrl.driving.recordings import Recording
from hrl.driving.scoring.evaluator import episode_row
from hrl.driving.scoring.playing import Ego, EgoByEgo, policy_of
from hrl.errors import InputError
from hrl.options import GymBatch, OptionsExecutor
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array, Policy
from hrl.rollouts import Episode, rollout

Row = Mapping[str, Any]
Casting = Callable[[Seats], Policy]  # makes the policy for an env


class Take(NamedTuple):
    """The episodes that were played together, by their agents' keys.

    Attributes:
        episodes: the episodes.
        rows: their columns of `episodes.csv`, as far as an episode alone tells those.
        scenes: given rows by key, makes the player's scene for each.
    """

    episodes: dict[int, Episode]
    rows: dict[int, dict[str, Any]]
    scenes: Callable[[Mapping[int, Row]], dict[int, Scene]]


class Stage(Protocol):
    """An env that is set up as in a test. An episode is named by its row of `episodes.csv`.

    Attributes:
        identity: the columns by which another test's episode of the same scene is known.
        together: those in which episodes agree that are played together.
        legend: a paragraph that explains the player's scene.
        ticks_per_second: the speed at which episodes are played.
        notes: what the scenes have had to leave out, and why.
    """

    identity: tuple[str, ...]
    together: tuple[str, ...]
    legend: str
    ticks_per_second: float
    notes: list[str]

    def key(self, row: Row) -> int:
        """The key of an episode's agent in its `Take`."""

    def has_scene_of(self, other: "Stage", row: Row) -> bool:
        """Whether an episode's name stands for the same scene on both stages."""

    def play(
        self, cast: Sequence[Row], casting: Casting, what_if: WhatIf, host: "Stage | None" = None
    ) -> Take:
        """Play the episodes of `cast`, with the changes for the first of them.

        With a `host` they are that stage's episodes, and the env gets its scene.
        """


class GymStage:
    """The `Stage` of a `GymTask`. A scene is a seed."""

    identity: tuple[str, ...] = ("episode",)
    together = identity
    legend = gym_player.LEGEND

    def __init__(self, task: GymTask, agent: Agent) -> None:
        self._task, self._agent = task, agent
        self._films = gym_player.Films(task.drawing_env, task.metadata)
        self.notes, self.ticks_per_second = self._films.notes, self._films.ticks_per_second

    def key(self, row: Row) -> int:
        return 0

    def has_scene_of(self, other: Stage, row: Row) -> bool:
        return True

    def play(
        self, cast: Sequence[Row], casting: Casting, what_if: WhatIf, host: Stage | None = None
    ) -> Take:
        if what_if.changes_traffic:
            raise InputError("this env has no vehicles, so of what_if it takes only force")
        executor, policy, number = self._executor, self._agent.policy, cast[0]["episode"]
        assert callable(policy)
        asked = lambda _: [0], lambda rows: executor._episode_ticks[rows]
        choose, seed = (
            casting(Seats(*asked, policy, executor.action_space)),
            self._task.test_seed(number),
        )
        (episode,) = rollout(executor, choose, max_episode_ticks=self._task.max_ticks, seed=seed)
        row = {"episode": number, **episode.statistics}
        return Take(
            {0: episode}, {0: row}, lambda _: {0: partial(self._films.scene, episode, seed)}
        )

    @cached_property
    def _executor(self) -> OptionsExecutor:
        env, agent = GymBatch([self._task.make_env()]), self._agent
        return OptionsExecutor(env, agent.planner, redecide_forced=agent.redecide_forced)


class DrivingStage:
    """The `Stage` of a `DrivingTask`. A scene is a recording and one of its vehicles."""

    identity: tuple[str, ...] = ("location", "recording", "track_id")
    ticks_per_second = 1 / TICK_S

    def __init__(self, task: DrivingTask, agent: Agent) -> None:
        self._task, self._agent, self.notes = task, agent, list[str]()
        self._is_joint = isinstance(task, SharedDrivingTask | TrafficTask)
        self.together = self.identity[:2] if self._is_joint else self.identity
        self.legend = driving.STEERING_LEGEND if isinstance(task, SteeringTask) else driving.LEGEND
        self.legend = driving.TRAFFIC_LEGEND if isinstance(task, TrafficTask) else self.legend

    def key(self, row: Row) -> int:
        return int(row["track_id"])

    def has_scene_of(self, other: Stage, row: Row) -> bool:
        assert isinstance(other, DrivingStage)
        return np.array_equal(self._recording(row).x, other._recording(row).x)

    def play(
        self, cast: Sequence[Row], casting: Casting, what_if: WhatIf, host: Stage | None = None
    ) -> Take:
        assert host is None or isinstance(host, DrivingStage)
        recording = (host or self)._recording(cast[0])
        ego_id, ids = self.key(cast[0]), {self.key(row) for row in cast}
        offered = self._egos(recording, ego_id)
        if what_if.changes_traffic:
            known, recording = set(recording.track_ids.tolist()), what_if.edited(offered[ego_id])
            offered = self._egos(recording, ego_id)
            ids |= offered.keys() - known
        ids = set(offered) if host else ids
        egos = [ego for key, ego in offered.items() if key in (ids if self._is_joint else [ego_id])]
        player = self._task.player(recording, self._agent, egos)
        simulator = player.env.simulator

        def who(rows: Array) -> list[int]:
            return simulator.replay.entrants["track_id"][simulator.tracks_of(rows)].tolist()

        space = CheckedPlanner(self._agent.planner, self._task.action_space).option_space
        own = policy_of(self._agent.policy, player.env)
        choose = casting(Seats(who, lambda rows: simulator.agents["ticks"][rows], own, space))
        if isinstance(player, EgoByEgo):
            played = player.play_only([player.egos.index(egos[0])], choose)
        else:
            played = player.play(choose)
        episodes = {one.info["track_id"]: one for one in played}
        if ego_id not in episodes:
            raise InputError(f"vehicle {ego_id} never finds room to enter")

        def scenes(rows: Mapping[int, Row]) -> dict[int, Scene]:
            seen: dict[int, Iterable[Any]]
            if isinstance(player, EgoByEgo):
                seen = {key: player.snapshots(episodes[key]) for key in rows}
            else:
                places = {list(episodes).index(key): key for key in rows}
                seen = {places[n]: one for n, one in player.snapshots_of(played, places).items()}
            scene, planner = driving.traffic_scene, self._agent.planner
            return {k: partial(scene, episodes[k], seen[k], planner, rows[k]) for k in rows}

        number = cast[0]["episode"]
        return Take(
            episodes, {key: episode_row(number, one) for key, one in episodes.items()}, scenes
        )

    def _recording(self, row: Row) -> Recording:
        return self._task.tested_recording(row["location"] or "", row["recording"])

    def _egos(self, recording: Recording, ego_id: int) -> dict[int, Ego]:
        egos = {int(one.track_ids[n]): (one, n) for one, n in self._task.tested_egos(recording)}
        if ego_id not in egos:
            raise InputError(
                f"vehicle {ego_id} of recording {recording.number} cannot be driven in this scene: "
                "it does not move, has no legal route, or is too near its goal"
            )
        return egos


def stage_of(task: object, agent: Agent) -> Stage:
    if isinstance(task, DrivingTask):
        return DrivingStage(task, agent)
    assert isinstance(task, GymTask)
    return GymStage(task, agent)


def is_same_course(episode: Episode, stored: Mapping[str, Array]) -> bool:
    """Whether an episode has the durations, masks and rewards of its stored decisions."""
    own = episode.decisions
    if not np.array_equal(own.duration, stored["duration"]):
        return False
    rewards = np.add.reduceat(own.tick_rewards, own.first_tick)
    has_masks = np.array_equal(own.mask, np.stack(list(stored["mask"])))
    return has_masks and np.allclose(rewards, stored["env_return"], rtol=1e-4, atol=1e-5)
