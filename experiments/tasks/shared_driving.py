"""`SharedDrivingTask`: driving in which one policy controls many vehicles at once."""

from collections.abc import Iterator, Sequence
from typing import Any

from experiments.tasks.driving import DrivingTask
from experiments.tasks.task import Agent
from hrl.driving.envs.shared import SharedDriving
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.scoring.shared_evaluation import WAIT_METRICS, evaluate_shared
from hrl.rollouts import Episode, Evaluation


class SharedDrivingTask(DrivingTask):
    """A `DrivingTask` that trains, validates and tests on `hrl.driving.SharedDriving`.

    The demonstrations, and the episodes of an audit, are those of the single-vehicle task.

    Args:
        data: as for `DrivingTask`.
        forecast: as for `DrivingTask`.
        controlled_share: the share of the vehicles that the policy drives.
        window_ticks: in training, a scene holds the vehicles that appear within this many ticks.
        samples: as for `DrivingTask`.
        seed: as for `DrivingTask`.
        **rest: the other arguments of `DrivingTask`.
    """

    metrics = (*DrivingTask.metrics, *WAIT_METRICS)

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
        return SharedDriving(self._recordings["train"], self._num_envs, **settings)

    def ego_of(self, number: int, episode: Episode) -> int:
        return episode.info["ego"]

    def snapshots(self, number: int, episode: Episode) -> Iterator[TrafficSnapshot]:
        return iter(episode.info["snapshots"])

    def _evaluate(self, recordings: Sequence[Recording], agent: Agent, **more: Any) -> Evaluation:
        return evaluate_shared(recordings, **agent._asdict(), **self._shared, **more)
