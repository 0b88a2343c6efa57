"""`TrafficTask`: driving in which one policy steers every vehicle."""

from collections.abc import Collection, Sequence
from typing import Any

from experiments.tasks.steering import SteeringTask
from experiments.tasks.task import Agent
from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.recordings import synthetic_town
from hrl.driving.scoring.public import TRAFFIC_MEASURES
from hrl.driving.scoring.traffic_play import TrafficPlay
from hrl.protocols import Array
from hrl.rollouts import Episode


class TrafficTask(SteeringTask):
    """A `SteeringTask` that trains, validates and tests on `hrl.driving.Traffic`.

    The demonstrations, and the episodes of an audit, are those of a single ego among the recorded
    traffic. Without data it has the synthetic town.

    Args:
        data: as for `DrivingTask`.
        forecast: as for `DrivingTask`.
        window_ticks: in training, a scene holds the vehicles that appear within this many ticks.
        lag_reward: as for `Traffic`. Only the training env gets it.
        samples: as for `DrivingTask`.
        seed: as for `DrivingTask`.
        **rest: the other arguments of `DrivingTask`.
    """

    _measures, _synthesize = TRAFFIC_MEASURES, staticmethod(synthetic_town)

    def __init__(
        self,
        data: Any,
        *,
        forecast: str,
        window_ticks: int,
        lag_reward: float,
        samples: int | None = None,
        seed: int = 0,
        **rest: Any,
    ) -> None:
        super().__init__(data, forecast=forecast, samples=samples, seed=seed, **rest)
        self._in_training: dict[str, Any] = {"window_ticks": window_ticks, "lag_reward": lag_reward}

    def training_env(self) -> Traffic:
        more = self._settings | self._in_training
        more["start_jitter_ticks"] = self._jitter
        return Traffic(self.recordings("train"), self._num_envs, **more)

    def snapshots_of(
        self, agent: Agent, episodes: Sequence[Episode], wanted: Collection[int]
    ) -> dict[int, list[TrafficSnapshot]]:
        """Play the test again, and give the scenes of some of its episodes at each tick."""
        play = TrafficPlay(
            self.recordings("test"), agent.planner, redecide_forced=False, **self._settings
        )
        return play.snapshots_of(episodes, wanted)

    def sampled_speeds(self, agent: Agent, egos: Sequence[int], count: int) -> list[list[Array]]:
        """None, since each would need the whole recording to be played again."""
        return [[] for _ in egos]

    def _tested_env(self) -> tuple[type[DrivingBase], dict[str, Any]]:
        return Traffic, self._settings
