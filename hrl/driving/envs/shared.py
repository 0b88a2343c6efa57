"""`SharedDriving`, a multi-agent env in which policies drive many vehicles of each scene."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.controls import Control
from hrl.driving.kinematics.traffic import TrafficSnapshot, check_ticks
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.simulator.state import ABSENT, DRIVING, REPLAYED, WAITING
from hrl.multiagent.protocol import Seats
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_positive, check_range
from hrl.settings import takes
from hrl.settings.driving import SharedDrivingSettings

AGENT_NAME = "vehicle"
_USUAL_VEHICLES = 6  # in a scene


def _draw_window_start(rng: np.random.Generator, first_frames: Array, window_ticks: int) -> int:
    """Draw the first frame of a window, uniformly among the windows in which a track appears."""
    entries = np.sort(first_frames)
    # So many of the windows have this entry as their first.
    counts = np.minimum(np.diff(entries, prepend=entries[0] - window_ticks), window_ticks)
    ends = np.cumsum(counts)
    drawn = rng.integers(ends[-1])
    entry = np.searchsorted(ends, drawn, "right")
    return int(entries[entry] - (ends[entry] - 1 - drawn))


@takes(SharedDrivingSettings, DrivingBase)
class SharedDriving(DrivingBase):
    """A `JointEnv` in which several, or all, of a recording's vehicles are driven from outside.

    There is one kind of agent, `vehicle`, and an episode is one vehicle's drive. A controlled
    vehicle enters in its recorded first state, at its recorded time or as soon after as no other
    overlaps it there. A step with no controlled vehicle in any scene lasts until the next is due.

    **Observation:** the vector of the `Observer`.

    **Action:** an acceleration along the vehicle's recorded path in m/s², within ±10.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and else 0.

    **Episode end:** terminated at the path's end or in a collision, truncated after `max_ticks`.
    Both vehicles of a collision leave the scene.

    **Info:** at an episode's end, that of `DrivingBatch`, `ego` (the vehicle's number among those
    of all recordings) and `wait_ticks` (how long it waited for room to enter).

    Args:
        recordings: the traffic, and the vehicles to drive, as for `DrivingBatch`.
        num_envs: the number of scenes that run side by side.
        window_ticks: each play of a scene holds the vehicles that appear in a random stretch of
            this length, and at least one. With `None`, play `i` is the whole of recording `i`.
        **settings: those of `DrivingBase`.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "simulator": "simulator",
        "control": "_control",
        "rng": "_rng",
        "plays": "_plays",
        "played": "_played",
        "running": "_running",
        "arrivals": "_newcomers",
    }
    _cast: Array | None = None  # the tracks that every play drives, in place of drawn ones

    def __init__(
        self,
        recordings: Recordings,
        num_envs: int = 1,
        *,
        controlled_share: float = SharedDrivingSettings.controlled_share,
        window_ticks: int | None = None,
        **settings: Any,
    ) -> None:
        check_positive("controlled_share", controlled_share)
        check_range("controlled_share", controlled_share, 0, 1)
        check_ticks("window_ticks", 1 if window_ticks is None else window_ticks)
        control = self._control_class
        recordings = self._usable(as_recordings(recordings), control)
        seats = self._seats_for(recordings, window_ticks)
        super().__init__(recordings, num_envs, seats, **settings)
        self._track_offsets = np.cumsum([0, *map(len, recordings)])
        self._is_ego = np.isin(np.arange(self._track_offsets[-1]), self._control.ego_tracks)
        self._share, self._window = controlled_share, window_ticks
        usual = max(1, round(num_envs * _USUAL_VEHICLES * controlled_share))
        spaces = self._observer.space, control.action_space()
        self.agents = {AGENT_NAME: Seats(*spaces, num_envs * seats, usual)}
        self.reset(None, None)

    @staticmethod
    def _usable(recordings: Sequence[Recording], control: type[Control]) -> Sequence[Recording]:
        """Those that have a vehicle to drive. If none has, all, so that the env says so."""
        return [one for one in recordings if control.egos([one])] or recordings

    @staticmethod
    def _seats_for(recordings: Sequence[Recording], window_ticks: int | None) -> int:
        """A recording's tracks in their order."""
        return max(map(len, recordings), default=1)

    def reset(self, seed: int | None, plays: int | None) -> None:
        self._rng, self._plays, self._played = np.random.default_rng(seed), plays, 0
        self._running = np.zeros(len(self.simulator.scenes), bool)
        self._newcomers = np.zeros(0, np.int64)  # the rows that `admit` has yet to announce

    def admit(self) -> dict[str, tuple[Array, Array]] | None:
        self._running &= self.simulator.scenes["unfinished"] > 0
        for scene in np.flatnonzero(~self._running).tolist():
            if self._played != self._plays:
                self._open_scene(scene)
        if not self._running.any():
            return None
        rows, self._newcomers = self._newcomers, self._newcomers[:0]
        if not len(rows):
            return {}
        return {AGENT_NAME: (rows, self._observe(self.snapshot(AGENT_NAME, rows)))}

    def step(self, moves: Mapping[str, tuple[Array, Array]]) -> dict[str, Tick]:
        simulator = self.simulator
        rows, actions = moves.get(AGENT_NAME, (self._newcomers[:0], np.zeros(0)))
        running = np.flatnonzero(self._running)
        if not len(rows):
            self._skip_idle_ticks(running)
        self._move(running, rows, actions)
        self._newcomers = simulator.newcomers(running)
        if not len(rows):
            return {}
        return {AGENT_NAME: self._tick_results(rows)}

    def _tick_results(self, rows: Array) -> Tick:
        """Those whose episodes have ended are also dismissed."""
        simulator, tick = self.simulator, super()._tick_results(rows)
        if tick.infos:
            simulator.dismiss(ended := np.array(list(tick.infos)))
            egos = np.searchsorted(self._control.ego_tracks, simulator.tracks_of(ended)).tolist()
            for (row, info), ego in zip(tick.infos.items(), egos, strict=True):
                info.update(ego=ego, wait_ticks=int(simulator.agents["waited"][row]))
        return tick

    def snapshot(self, agent: str, rows: Array) -> TrafficSnapshot:
        return self._snapshot(rows)

    def _skip_idle_ticks(self, scenes: Array) -> None:
        """If no agent drives in any of these scenes, go to the tick before one is due.

        All scenes move by as many ticks, so that their events keep their order.
        """
        simulator = self.simulator
        status = simulator.agents["status"].reshape(-1, simulator.seats)[scenes]
        if (status == WAITING).any() and not (status == DRIVING).any():
            own = simulator.scenes[scenes]
            simulator.advance(scenes, int((own["next_due"] - own["frame"]).min()) - 1)

    def _open_scene(self, scene: int) -> None:
        """Begin a scene's next play: choose its recording, its tracks and the controlled ones."""
        rng, count = self._rng, len(self._track_offsets) - 1
        number = self._played % count if self._window is None else rng.integers(count)
        if self._cast is not None:
            number = np.searchsorted(self._track_offsets, self._cast[0], "right") - 1
        tracks = np.arange(*self._track_offsets[number : number + 2])
        frames = self.simulator.replay.tracks["first_frame"]
        egos = tracks[self._is_ego[tracks]]
        if self._window is not None:
            start = _draw_window_start(rng, frames[tracks], self._window)
            within = (frames[tracks] >= start) & (frames[tracks] < start + self._window)
            chosen = tracks[within & self._is_ego[tracks]]
            egos = chosen if len(chosen) else rng.choice(egos, 1)
            within[egos - tracks[0]] = True
            tracks = tracks[within]
        driven = rng.permutation(egos)[: max(1, round(self._share * len(egos)))]
        driven = driven if self._cast is None else self._cast
        late = rng.integers(self._jitter + 1, size=len(driven))
        due = frames[driven] + self.simulator.replay.tracks["skipped"][driven] + late
        self._begin(scene, tracks, driven, due)
        self._running[scene] = True
        self._played += 1

    def _begin(self, scene: int, tracks: Array, driven: Array, due: Array) -> None:
        """Begin a scene with some tracks of one recording. Those that are `driven` are `due`."""
        first = self._track_offsets[np.searchsorted(self._track_offsets, tracks[0], "right") - 1]
        status, frames = np.zeros((2, self.simulator.seats), np.int64)
        status[:], status[tracks - first], status[driven - first] = ABSENT, REPLAYED, WAITING
        frames[driven - first] = due
        before = self.simulator.replay.tracks["first_frame"][tracks].min() - 1
        starts = np.array([[scene], [first], [before]])
        self.simulator.begin(*starts, status=status, due=frames, steers=False)
