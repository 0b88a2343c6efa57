"""`SharedDrivingTask`: driving in which one policy controls many vehicles at once."""

from collections.abc import Iterator, Sequence
from typing import Any

from experiments.tasks.driving import DrivingTask
from experiments.tasks.task import Agent
from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.shared import SharedDriving
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.scoring.evaluator import WAITS
from hrl.protocols import Array
from hrl.rollouts import Episode


class SharedDrivingTask(DrivingTask):
    """A `DrivingTask` that trains, validates and tests on `hrl.driving.SharedDriving`.

    The demonstrations, and the episodes of an audit, are those of the single-vehicle task.

    Args:
        data: as for `DrivingTask`.
        forecast: as for `DrivingTask`.
        controlled_share: as in `SharedDrivingSettings`.
        window_ticks: in training, a scene holds the vehicles that appear within this many ticks.
        samples: as for `DrivingTask`.
        seed: as for `DrivingTask`.
        **rest: the other arguments of `DrivingTask`.
    """

    _measures = (WAITS,)

    def __init__(
        self,
        data: Any,
        *,
        forecast: str,
        controlled_share: float,
        window_ticks: int,
        samples: int | None = None,
        seed: int = 0,
        **rest: Any,
    ) -> None:
        super().__init__(data, forecast=forecast, samples=samples, seed=seed, **rest)
        self._shared: dict[str, Any] = self._settings | {"controlled_share": controlled_share}
        self._window_ticks = window_ticks

    def training_env(self) -> SharedDriving:
        settings = dict(self._shared)
        settings |= {"window_ticks": self._window_ticks, "start_jitter_ticks": self._jitter}
        return SharedDriving(self.recordings("train"), self._num_envs, **settings)

    def snapshots(self, episode: Episode) -> Iterator[TrafficSnapshot]:
        return iter(episode.info["snapshots"])

    def sampled_speeds(self, agent: Agent, egos: Sequence[int], count: int) -> list[list[Array]]:
        """None, since each would need the whole recording to be played again."""
        return [[] for _ in egos]

    def _tested_env(self) -> tuple[type[DrivingBase], dict[str, Any]]:
        return SharedDriving, self._shared
