"""`DrivingBase`: the settings, observations and episode ends that the driving envs share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hrl.driving.kinematics.traffic import FORECASTS, TrafficSnapshot, check_ticks
from hrl.driving.perception.observations import Observer, checked_observations
from hrl.driving.recordings import Recording
from hrl.driving.simulator import Simulator
from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_choice, check_count, check_range

Endings = tuple[list[float], dict[int, dict[str, Any]]]  # last rewards, and infos by row


class DrivingBase:
    """Base class of the driving envs. Each row is one controlled vehicle of the simulator.

    `DrivingBatch` describes the settings.
    """

    def __init__(
        self,
        simulator: Simulator,
        recordings: Sequence[Recording],
        *,
        forecast: str = "route",
        observer: Observer | None = None,
        max_ticks: int = 1000,
        start_jitter_ticks: int = 0,
        arrival_reward: float = 1.0,
        collision_reward: float = -1.0,
    ) -> None:
        check_choice("forecast", forecast, FORECASTS)
        check_count("max_ticks", max_ticks)
        check_ticks("start_jitter_ticks", start_jitter_ticks, least=0)
        check_range("arrival_reward", arrival_reward)
        check_range("collision_reward", collision_reward)
        self.simulator, self._observer = simulator, observer or Observer()
        self._info_of = [
            {"location": one.location, "recording": one.number, "track_id": track_id}
            for one in recordings
            for track_id in one.track_ids.tolist()
        ]
        is_ego = [np.isin(np.arange(len(one)), one.egos) for one in recordings]
        self._ego_tracks = np.flatnonzero(np.concatenate(is_ego))
        if not len(self._ego_tracks):
            raise InputError(
                "the recordings hold no vehicle that moves, only parked ones, pedestrians and "
                "other obstacles"
            )
        self._rewards = {"arrived": arrival_reward, "collision": collision_reward, "timeout": 0.0}
        self._rewards["offroad"] = collision_reward
        self._max_ticks, self._jitter = max_ticks, start_jitter_ticks
        self._knows_routes = forecast == "route"

    def _locate(self, rows: Array) -> tuple[Array, Array]:
        """The scene and the slot of each row's vehicle."""
        return rows, np.zeros_like(rows)

    def _ticks_driven(self, rows: Array) -> Array:
        """For how long each row's vehicle has been driving."""
        return self.simulator.ticks[rows]

    def expert_actions(self, rows: Array) -> Array:
        """The actions that track each vehicle's own record, as its human driver drove.

        Args:
            rows: the rows to ask about.

        Returns:
            Accelerations in m/s², `(rows, 1)`.
        """
        return self.simulator.recorded_accel(*self._locate(rows))[:, None]

    def _end_episodes(self, rows: Array, hits: Array, terminated: Array) -> Endings:
        """The last rewards and infos of `rows`. `hits` is the slot that each has hit, or −1."""
        others = self.simulator.vehicles["track_id"][self._locate(rows)[0], hits].tolist()
        infos, ends = self._track_infos(rows), (hits.tolist(), others, terminated.tolist())
        for info, hit, other, is_over in zip(infos.values(), *ends, strict=True):
            outcome = "collision" if hit >= 0 else "arrived" if is_over else "timeout"
            info["outcome"], info["is_success"] = outcome, outcome == "arrived"
            if hit >= 0:  # a vector env cannot put None among numbers
                info["other_track_id"] = other
        return [self._rewards[info["outcome"]] for info in infos.values()], infos

    def _snapshot(self, rows: Array) -> TrafficSnapshot:
        return self._apply_forecast(self.simulator.snapshot(*self._locate(rows)))

    def _observe(self, snapshot: TrafficSnapshot) -> Array:
        return checked_observations(self._observer, snapshot)

    def _apply_forecast(self, snapshot: TrafficSnapshot) -> TrafficSnapshot:
        """Hide the other vehicles' routes if `forecast="heading"`."""
        return snapshot if self._knows_routes else snapshot.without_routes()

    def _has_finished(self, rows: Array) -> Array:
        """Whether each row's episode has terminated other than by a collision."""
        place, vehicles = self._locate(rows), self.simulator.vehicles
        return vehicles["s"][place] >= vehicles["path_length"][place]

    def _tick_results(self, rows: Array) -> tuple[Tick, Array]:
        """What the last tick has done to these rows, and the slot that each has hit, or -1."""
        hits = self.simulator.hits(*self._locate(rows))
        terminated = (hits >= 0) | self._has_finished(rows)
        truncated = ~terminated & (self._ticks_driven(rows) >= self._max_ticks)
        rewards, infos = np.zeros(len(rows)), dict[int, dict[str, Any]]()
        if len(ended := (terminated | truncated).nonzero()[0]):
            rewards[ended], infos = self._end_episodes(rows[ended], hits[ended], terminated[ended])
        obs = self._observe(self._snapshot(rows))
        return Tick(obs, rewards, terminated, truncated, infos), hits

    def _track_infos(self, rows: Array) -> dict[int, dict[str, Any]]:
        tracks = self.simulator.vehicles["track"][self._locate(rows)].tolist()
        return {row: self._info_of[t].copy() for row, t in zip(rows.tolist(), tracks, strict=True)}
