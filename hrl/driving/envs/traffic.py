"""`Traffic`, the env in which every vehicle steers, and enters only with a reservation."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.controls import TrafficControl, standing_share
from hrl.driving.envs.shared import SharedDriving
from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.traffic import PARKED_PATH_M, TICK_S, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings
from hrl.driving.reserving.clearance import Scratch
from hrl.driving.reserving.records import FASTEST_MPS, RESERVATION, Ledger, driven_ticks
from hrl.driving.reserving.snapshot import ReservedSnapshot
from hrl.driving.reserving.stepping import World, advance_traffic
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.sensing import NO_GUEST
from hrl.driving.simulator.state import ABSENT, DRIVING, NEVER, TIMEOUT, WAITING
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runners import OptionResults
from hrl.runtime.arrays import index_ranges
from hrl.runtime.checks import check_fits_memory, check_range
from hrl.runtime.threads import over_rows
from hrl.settings import takes
from hrl.settings.driving import TrafficEnvSettings

_USUAL_VEHICLES = 8  # in a scene
_FULL_LAG_M = 30.0


def _lag_growth(
    replay: ReplayTables, tracks: Array, frames: Array, driven: Array, speeds: Array
) -> Array:
    """The metres by which each gap to a human grows in a tick, scaled down if the gap is small.

    Summed over a trip, that depends only on the last gap. A human who has left keeps their speed.
    """
    own = replay.tracks[tracks]
    ticks = frames - own["first_frame"]
    within = np.clip(ticks, own["skipped"], own["driven"] - 1)
    s, speed = replay.log[own["first_row"] + within].T
    s += (ticks - within) * speed * TICK_S - replay.log[own["first_row"] + own["skipped"], 0]
    return np.clip((s - driven) / _FULL_LAG_M, -1, 1) * (speed - speeds) * TICK_S


def _check_entry_speeds(replay: ReplayTables, tracks: Array) -> None:
    own = replay.tracks[tracks]
    speeds = replay.log[own["first_row"] + own["skipped"], 1]
    if speeds.max(initial=0) > FASTEST_MPS:
        track_id = replay.entrants["track_id"][tracks[speeds.argmax()]]
        raise InputError(
            f"track {track_id} enters at {speeds.max():.0f} m/s, but no stop can be reserved "
            f"above {FASTEST_MPS:.0f}; check the unit of the speeds"
        )


@takes(TrafficEnvSettings, SharedDriving)
class Traffic(SharedDriving):
    """A `JointEnv` in which every vehicle that moves steers to its goal.

    It is `SharedDriving` with the observations, actions and episode ends of `SteeringBatch`, and:

    - Each vehicle holds a *reservation*, which a `planners.TrafficPlanner` renews with every
      option. Vehicles that keep to theirs never overlap. One that is given any other action has
      none until it reserves again, and is only avoided as well as the others can.
    - A vehicle enters once it can reserve a stop from its recorded first state. Its time limit
      counts from its human's entry.
    - It is driven even if its human leaves the road. If its human has no legal route, it goes to
      the nearest goal that has one. A vehicle that cannot be driven at all is absent.
    - Parked vehicles and pedestrians replay their records. A parked one appears only where
      nobody has reserved.

    Args:
        recordings: the traffic, with its maps, as for `SteeringBatch`.
        num_envs: the number of scenes that run side by side.
        window_ticks: as for `SharedDriving`.
        reserved_entry: false lets a vehicle enter as soon as its spot is free. That is for policies
            that reserve nothing.
        **settings: those of `SteeringBatch`.
    """

    _STATE: ClassVar[dict[str, str]] = {**SharedDriving._STATE, "ledger": "_stored_ledger"}
    _control_class, _in_step = TrafficControl, True
    _control: TrafficControl

    def __init__(
        self,
        recordings: Recordings,
        num_envs: int = 1,
        *,
        window_ticks: int | None = None,
        reserved_entry: bool = True,
        standing_reward: float = TrafficEnvSettings.standing_reward,
        lag_reward: float = TrafficEnvSettings.lag_reward,
        **settings: Any,
    ) -> None:
        check_range("standing_reward", standing_reward)
        check_range("lag_reward", lag_reward)
        self._standing_reward, self._lag_reward = standing_reward, lag_reward
        self._reserved_entry = bool(reserved_entry)
        super().__init__(
            recordings, num_envs, controlled_share=1, window_ticks=window_ticks, **settings
        )
        simulator = self.simulator
        _check_entry_speeds(simulator.replay, self._control.ego_tracks)
        check_fits_memory(f"num_envs={num_envs}", len(simulator.agents) * RESERVATION.itemsize)
        held, holders = np.zeros(len(simulator.agents), RESERVATION), simulator.vehicles.shape
        counts, frames, self._opened = np.zeros((3, num_envs), np.int64)
        listed = np.zeros(holders, np.int64), counts, frames
        self._ledger = Ledger(held, *listed, simulator.seats, simulator.replay.apart)
        self._guests = np.full(num_envs, NO_GUEST)
        self._is_replayed = np.ones(self._track_offsets[-1], bool)
        for first, one in zip(self._track_offsets, self._recordings, strict=False):
            self._is_replayed[first + one.egos] = False
        self._is_replayed |= simulator.replay.entrants["path_length"] < PARKED_PATH_M
        towing = simulator.replay.tracks["towed_by"]
        self._is_replayed &= (towing < 0) | self._is_replayed[towing]

    @staticmethod
    def _seats_for(recordings: Sequence[Recording], window_ticks: int | None) -> int:
        """As many as lie between the first and the last track of any one play."""
        if window_ticks is None:
            return SharedDriving._seats_for(recordings, None)
        return max(
            int(np.ptp(np.flatnonzero((frames >= start) & (frames < start + window_ticks)))) + 1
            for frames in (one.first_frame for one in recordings)
            for start in np.unique(frames)
        )

    def _begin(self, scene: int, tracks: Array, driven: Array, due: Array) -> None:
        frames = self.simulator.replay.tracks["first_frame"][tracks]
        self._begin_at(scene, int(frames.min()), tracks, driven, due)

    def _begin_at(self, scene: int, frame: int, tracks: Array, driven: Array, due: Array) -> None:
        """Empty a scene, so that its next tick is `frame`."""
        simulator, seats = self.simulator, self.simulator.seats
        first = max(tracks[0], driven.max() - seats + 1)
        replayed = tracks[self._is_replayed[tracks] & (tracks >= first) & (tracks < first + seats)]
        rows = slice(scene * seats, (scene + 1) * seats)
        agents = simulator.agents[rows]
        agents["status"], agents["due"], agents["steers"] = ABSENT, NEVER, True
        agents["due"][replayed - first] = simulator.replay.tracks["first_frame"][replayed]
        agents["status"][driven - first], agents["due"][driven - first] = WAITING, due
        simulator.scenes[scene] = frame - 1, 0, first, frame, NEVER, len(driven)
        simulator.counts[scene], self._opened[scene] = 0, frame

    def _has_entered(self, row: int) -> bool:
        """Whether a row's vehicle has entered in its scene's present play."""
        return bool(self.simulator.agents["status"][row] >= DRIVING)

    @property
    def _world(self) -> World:
        simulator, known = self.simulator, self._control.knowledge
        own = self._ledger, self._opened, self._guests, self._reserved_entry
        return World(simulator.replay, simulator.state, known, *own)

    def _skip_idle_ticks(self, scenes: Array) -> None:
        """Each scene skips its own."""

    def _move(self, scenes: Array, rows: Array, actions: Array) -> None:
        self.simulator.command(rows, actions.reshape(len(rows), 2))
        self._run(scenes, 0)

    def _run(self, scenes: Array, period: int) -> None:
        self.simulator.make_room_to_log(max(period, 1))
        simulator, world = self.simulator, self._world

        def advance(part: slice) -> None:
            scratch = SpatialIndex.empty(simulator.vehicles), Scratch.of(self._ledger)
            advance_traffic(world, scenes[part], period, *scratch)

        over_rows(advance, len(scenes), _USUAL_VEHICLES)

    def _run_reserved(self, rows: Array, period: int) -> tuple[Array, OptionResults]:
        """Let the vehicles drive as they have reserved, in each scene until one has to decide.

        Args:
            rows: all that are on the road.
            period: they decide when they enter, and at every frame that is a multiple of this.

        Returns:
            Where in `rows` an option has ended, and how. Only the last tick has been observed.
        """
        simulator, running = self.simulator, np.flatnonzero(self._running)
        self._run(running, period)
        self._newcomers = simulator.newcomers(running)
        since = (self._ledger.frames[rows // simulator.seats] - 1) % period + 1
        places = np.flatnonzero((since == period) | (simulator.agents["status"][rows] >= TIMEOUT))
        rows = rows[places]
        duration = np.minimum(simulator.agents["ticks"][rows], since[places])
        ticks = duration.sum()
        acts, (speeds, metres) = np.empty((ticks, 2), np.float32), np.empty((2, ticks))
        driven_ticks(self._ledger, rows, duration, acts, speeds, metres)
        rewards = self._tick_rewards(rows, duration, speeds, metres)
        rewards[duration.cumsum() - 1] = (last := self._tick_results(rows)).rewards
        flags = last.terminated, last.truncated, np.zeros(len(rows), bool)
        return places, OptionResults(
            duration, *flags, last.obs, acts[:0], acts, rewards, last.infos
        )

    def _rewards(self, rows: Array) -> Array:
        speed = self.simulator.vehicles["speed"][self.simulator.locate(rows)]
        last = np.ones(len(rows), int), speed, np.zeros(len(rows))
        return super()._rewards(rows) + self._tick_rewards(rows, *last)

    def _tick_rewards(self, rows: Array, counts: Array, speeds: Array, metres: Array) -> Array:
        """Those of each row's last `counts` ticks, which ended at `speeds`, `metres` ago."""
        simulator, rewards = self.simulator, self._standing_reward * standing_share(speeds)
        if self._lag_reward:
            first = self._ledger.frames[rows // simulator.seats] - counts + 1
            driven = simulator.vehicles["s"][simulator.locate(rows)]
            ticks = simulator.tracks_of(rows).repeat(counts), index_ranges(first, counts)
            growth = _lag_growth(simulator.replay, *ticks, driven.repeat(counts) - metres, speeds)
            rewards += self._lag_reward * growth
        return rewards

    def _snapshot(self, rows: Array) -> TrafficSnapshot:
        seen = vars(self._control.snapshot(rows))
        return self._apply_forecast(ReservedSnapshot(**seen, ledger=self._ledger, holder=rows))

    @property
    def _stored_ledger(self) -> dict[str, Array]:
        """The reservations of those who are on the road. Most seats are empty."""
        held, holders, counts, frames, *_ = self._ledger
        listed = holders[np.arange(holders.shape[1]) < counts[:, None]]
        own = {"holders": holders, "counts": counts, "frames": frames, "opened": self._opened}
        return own | {"guests": self._guests, "listed": listed, "held": held[listed]}

    @_stored_ledger.setter
    def _stored_ledger(self, stored: dict[str, Array]) -> None:
        self._ledger.held[stored["listed"]], self._opened = stored["held"], stored["opened"]
        self._guests = stored["guests"]
        lists = {name: stored[name] for name in ("holders", "counts", "frames")}
        self._ledger = self._ledger._replace(**lists)  # type: ignore[arg-type]
