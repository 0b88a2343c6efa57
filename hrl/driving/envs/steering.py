"""`SteeringBatch` and `SteeringEnv`: a policy steers a vehicle to where its human went."""

from typing import Any

from hrl.driving.envs.controls import SteeringControl, standing_share
from hrl.driving.envs.speed import DrivingBatch, DrivingEnv
from hrl.driving.recordings import synthetic_highway
from hrl.driving.recordings.loading import Recordings
from hrl.protocols import Array
from hrl.runtime.checks import check_range
from hrl.settings import takes
from hrl.settings.driving import SteeringSettings


@takes(SteeringSettings, DrivingBatch)
class SteeringBatch(DrivingBatch):
    """The steering benchmark as a `BatchedEnv`. It differs from `DrivingBatch` as follows.

    The ego is given the map, its start, and its human's last position as a goal. It is told no
    recorded path, neither its own nor another's. A vehicle is left out of the egos if its human has
    no legal route, leaves the road, or starts within 5 m of the goal.

    **Observation:** the vector of `Observer("lanes")`.

    **Action:** an acceleration within ±10 m/s², and a curvature within ±0.3 per metre.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and
    `standing_reward`. Leaving the road gets `collision_reward` too.

    **Episode end:** terminated with the `outcome` `collision`, or `offroad` when the ego's centre
    is over 0.5 m off the road, or `arrived` within 2 m of the goal. Truncated after `max_ticks`.

    Args:
        recordings: as for `DrivingBatch`. Each needs a map with lanelets.
        num_envs: the number of rows.
        **settings: those of `DrivingBatch`.
    """

    _control_class = SteeringControl

    def __init__(
        self,
        recordings: Recordings,
        num_envs: int = 1,
        *,
        standing_reward: float = SteeringSettings.standing_reward,
        **settings: Any,
    ) -> None:
        check_range("standing_reward", standing_reward)
        self._standing_reward = standing_reward
        super().__init__(recordings, num_envs, **settings)

    def _rewards(self, rows: Array) -> Array:
        speed = self.simulator.vehicles["speed"][self.simulator.locate(rows)]
        return super()._rewards(rows) + self._standing_reward * standing_share(speed)


@takes(SteeringBatch)
class SteeringEnv(DrivingEnv):
    """The steering benchmark as the Gymnasium env `hrl/Steering-v0`: a `SteeringBatch` of one row.

    **Observation:** the vector of `Observer("lanes")`.

    **Action:** an acceleration within ±10 m/s², and a curvature within ±0.3 per metre.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and
    `standing_reward`.

    **Episode end:** terminated in a collision, off the road or at the goal, truncated after
    `max_ticks`.

    Args:
        recordings: as for `DrivingEnv`, with a map; by default a synthetic highway.
        render_mode: as for `DrivingEnv`.
        **settings: those of `SteeringBatch`.
    """

    _batch_class = SteeringBatch
    _action_words = "an acceleration and a curvature"

    def __init__(
        self,
        recordings: Recordings | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        recordings = [synthetic_highway()] if recordings is None else recordings
        super().__init__(recordings, render_mode, **settings)
