"""`DrivingBase`: what the driving envs share, which is all but who is driven and when."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.controls import Control, PathControl
from hrl.driving.kinematics.traffic import FORECASTS, TrafficSnapshot, check_ticks
from hrl.driving.perception.observations import (
    Observer,
    check_observations_fit,
    checked_observations,
)
from hrl.driving.recordings import Recording
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.state import ARRIVED, COLLISION, OFFROAD, OUTCOMES, TIMEOUT
from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_choice, check_range
from hrl.settings import takes
from hrl.settings.driving import DrivingSettings


@takes(DrivingSettings)
class DrivingBase:
    """Base class of the driving envs. Each row is one agent of the simulator.

    `Simulator` describes `scenes` and `seats`.

    Args:
        observer: makes the observations; by default `Observer()`, or in steering
            `Observer("lanes")`.
        forecast: `route` shows the other vehicles' paths to observer and planner, or in steering
            the lanes that they could take. `heading` hides them, so that the vehicles are expected
            to go straight on.
        **settings: those of `DrivingSettings`.
    """

    _control_class: ClassVar[type[Control]] = PathControl  # how its agents are driven
    _in_step = False  # whether some of its vehicles decide by the clock

    def __init__(
        self,
        recordings: Sequence[Recording],
        scenes: int,
        seats: int,
        *,
        observer: Observer | None = None,
        forecast: str = "route",
        **settings: Any,
    ) -> None:
        given, control = DrivingSettings(**settings), self._control_class
        check_choice("forecast", forecast, FORECASTS)
        check_ticks("start_jitter_ticks", given.start_jitter_ticks, least=0)
        check_range("arrival_reward", given.arrival_reward)
        check_range("collision_reward", given.collision_reward)
        self._observer = observer or (Observer("lanes") if control.steers else Observer())
        if control.steers and self._observer.form != "lanes":
            raise InputError(f"steering needs the observer's form lanes, got {self._observer.form}")
        self._recordings = recordings = control.adapted(recordings)
        self.simulator = Simulator(
            recordings,
            scenes,
            seats,
            traffic=given.traffic,
            max_ticks=given.max_ticks,
            in_step=self._in_step,
        )
        check_observations_fit(self._observer.space, scenes * seats, f"num_envs={scenes}")
        self._control = control(self.simulator, recordings)
        self._info_of = [
            {"location": one.location, "recording": one.number, "track_id": track_id}
            for one in recordings
            for track_id in one.track_ids.tolist()
        ]
        self._reward_of = np.zeros(OFFROAD + 1)  # each status
        self._reward_of[ARRIVED] = given.arrival_reward
        self._reward_of[[COLLISION, OFFROAD]] = given.collision_reward
        self._jitter, self._knows_routes = given.start_jitter_ticks, forecast == "route"

    def expert_actions(self, rows: Array) -> Array:
        """The actions that track each vehicle's own record, as its human driver drove.

        Args:
            rows: the rows to ask about.

        Returns:
            Accelerations in m/s², `(rows, 1)`. In steering a curvature per metre follows each.
        """
        return self._control.expert_actions(rows)

    def _move(self, scenes: Array, rows: Array, actions: Array) -> None:
        """Advance `scenes` by a tick, in which the agents `rows` take these actions."""
        self.simulator.command(rows, actions.reshape(len(rows), 1 + self._control.steers))
        self._advance(scenes)
        self._control.sense(scenes)

    def _advance(self, scenes: Array) -> None:
        self.simulator.advance(scenes)

    def _tick_results(self, rows: Array) -> Tick:
        """What the last tick has done to these rows."""
        status = self.simulator.agents["status"][rows]
        terminated, truncated = status > TIMEOUT, status == TIMEOUT
        infos = self._last_infos(ended) if len(ended := rows[status >= TIMEOUT]) else {}
        obs = self._observe(self._snapshot(rows))
        return Tick(obs, self._rewards(rows), terminated, truncated, infos)

    def _rewards(self, rows: Array) -> Array:
        """The reward of the last tick of these rows."""
        return self._reward_of[self.simulator.agents["status"][rows]]

    def _observe(self, snapshot: TrafficSnapshot) -> Array:
        return checked_observations(self._observer, snapshot)

    def _snapshot(self, rows: Array) -> TrafficSnapshot:
        return self._apply_forecast(self._control.snapshot(rows))

    def _apply_forecast(self, snapshot: TrafficSnapshot) -> TrafficSnapshot:
        """Hide the other vehicles' routes if `forecast="heading"`."""
        return snapshot if self._knows_routes else snapshot.without_routes()

    def _first_infos(self, rows: Array) -> dict[int, dict[str, Any]]:
        tracks = self.simulator.tracks_of(rows).tolist()
        return {row: self._info_of[t].copy() for row, t in zip(rows.tolist(), tracks, strict=True)}

    def _last_infos(self, rows: Array) -> dict[int, dict[str, Any]]:
        """The infos of rows whose episodes have just ended."""
        simulator, infos = self.simulator, self._first_infos(rows)
        statuses, hits = simulator.agents["status"][rows], simulator.agents["hit"][rows]
        others = simulator.vehicles["track_id"][rows // simulator.seats, hits].tolist()
        for info, status, other in zip(infos.values(), statuses.tolist(), others, strict=True):
            info["outcome"], info["is_success"] = OUTCOMES[status], status == ARRIVED
            if status == COLLISION:  # a vector env cannot put None among numbers
                info["other_track_id"] = other
        return infos
