"""`SharedDriving`, a multi-agent env in which policies drive many vehicles of each scene."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.kinematics.traffic import TrafficSnapshot, action_space, check_ticks
from hrl.driving.perception.observations import check_observations_fit
from hrl.driving.recordings import Recording
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.simulator import SharedSimulator
from hrl.multiagent.protocol import Seats
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_positive, check_range

AGENT_NAME = "vehicle"
_USUAL_VEHICLES = 6  # in a scene


def with_vehicles(given: Recordings) -> Sequence[Recording]:
    """The recordings that have a vehicle to drive. If none has, all, so that the env says so."""
    recordings = as_recordings(given)
    return [one for one in recordings if len(one.egos)] or recordings


def _draw_window_start(rng: np.random.Generator, first_frames: Array, window_ticks: int) -> int:
    """Draw the first frame of a window, uniformly among the windows in which a track appears."""
    entries = np.unique(first_frames)
    # So many of the windows have this entry as their first.
    counts = np.minimum(np.diff(entries, prepend=entries[0] - window_ticks), window_ticks)
    ends = np.cumsum(counts)
    drawn = rng.integers(ends[-1])
    entry = np.searchsorted(ends, drawn, "right")
    return int(entries[entry] - (ends[entry] - 1 - drawn))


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
        controlled_share: the share of the vehicles that are controlled. They are drawn at random.
        window_ticks: each play of a scene holds the vehicles that appear in a random stretch of
            this length, and at least one. With `None`, play `i` is the whole of recording `i`.
        traffic: how the other vehicles drive, `reactive` or `replay`, as in `DrivingBatch`.
        **settings: `observer`, `forecast`, `max_ticks`, `arrival_reward` and `collision_reward` are
            as in `DrivingBatch`. With `start_jitter_ticks`, each controlled vehicle is due up to
            that much later.
    """

    simulator: SharedSimulator

    _STATE: ClassVar[dict[str, str]] = {
        "simulator": "simulator",
        "rng": "_rng",
        "plays": "_plays",
        "played": "_played",
        "running": "_running",
        "arrivals": "_newcomers",
        "slots": "_slots",
        "entered": "_entry_ticks",
        "waits": "_wait_ticks",
        "first_of_scene": "_first_track",
    }

    def __init__(
        self,
        recordings: Recordings,
        num_envs: int = 1,
        *,
        controlled_share: float = 1.0,
        window_ticks: int | None = None,
        traffic: str = "reactive",
        **settings: Any,
    ) -> None:
        check_positive("controlled_share", controlled_share)
        check_range("controlled_share", controlled_share, 0, 1)
        check_ticks("window_ticks", 1 if window_ticks is None else window_ticks)
        recordings = with_vehicles(recordings)
        simulator = SharedSimulator(recordings, num_envs, traffic=traffic)
        super().__init__(simulator, recordings, **settings)
        self._track_offsets = np.cumsum([0, *map(len, recordings)])
        self._share, self._window = controlled_share, window_ticks
        self._rows_per_scene = simulator.vehicles.shape[1]
        usual = max(1, round(num_envs * _USUAL_VEHICLES * controlled_share))
        rows = num_envs * self._rows_per_scene
        check_observations_fit(self._observer.space, rows, f"num_envs={num_envs}")
        self.agents = {AGENT_NAME: Seats(self._observer.space, action_space(), rows, usual)}
        self._slots, self._entry_ticks, self._wait_ticks = np.zeros((3, rows), np.int64)
        self._first_track = np.zeros(num_envs, np.int64)
        self.reset(None, None)

    def reset(self, seed: int | None, plays: int | None) -> None:
        self._rng, self._plays, self._played = np.random.default_rng(seed), plays, 0
        self._running = np.zeros(len(self._first_track), bool)
        self._newcomers = np.zeros(0, np.int64)  # the rows that `admit` has yet to announce

    def admit(self) -> dict[str, tuple[Array, Array]] | None:
        self._running &= self.simulator.unfinished > 0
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
        simulator.command(*self._locate(rows), actions.reshape(len(rows)))
        running = np.flatnonzero(self._running)
        if not len(rows):
            simulator.skip_idle_ticks(running)
        simulator.advance(running)
        self._update_slots()
        if not len(rows):
            return {}
        tick, hits = self._tick_results(rows)
        ended = tick.terminated | tick.truncated
        scenes, slots = self._locate(rows[ended])
        simulator.dismiss(scenes, slots, hits[ended])
        for row, track in zip(rows[ended], simulator.vehicles["track"][scenes, slots], strict=True):
            ego = int(np.searchsorted(self._ego_tracks, track))
            tick.infos[row].update(ego=ego, wait_ticks=int(self._wait_ticks[row]))
        return {AGENT_NAME: tick}

    def snapshot(self, agent: str, rows: Array) -> TrafficSnapshot:
        return self._snapshot(rows)

    def _locate(self, rows: Array) -> tuple[Array, Array]:
        return rows // self._rows_per_scene, self._slots[rows]

    def _ticks_driven(self, rows: Array) -> Array:
        return self.simulator.ticks[rows // self._rows_per_scene] - self._entry_ticks[rows]

    def _open_scene(self, scene: int) -> None:
        """Begin a scene's next play: choose its recording, its tracks and the controlled ones."""
        rng, count = self._rng, len(self._track_offsets) - 1
        number = self._played % count if self._window is None else rng.integers(count)
        tracks = np.arange(*self._track_offsets[number : number + 2])
        self._first_track[scene], frames = tracks[0], self.simulator.replay.tracks["first_frame"]
        egos = np.intersect1d(tracks, self._ego_tracks)
        if self._window is not None:
            start = _draw_window_start(rng, frames[tracks], self._window)
            within = (frames[tracks] >= start) & (frames[tracks] < start + self._window)
            chosen = np.intersect1d(tracks[within], egos)
            egos = chosen if len(chosen) else rng.choice(egos, 1)
            tracks = np.union1d(tracks[within], egos)
        driven = rng.permutation(egos)[: max(1, round(self._share * len(egos)))]
        self.simulator.open(scene, tracks, driven, rng.integers(self._jitter + 1, size=len(driven)))
        self._running[scene] = True
        self._played += 1

    def _update_slots(self) -> None:
        """Find each row's slot, which shifts as vehicles leave, and note who has entered.

        Within its scene, a vehicle's row is its track's position in its recording.
        """
        simulator = self.simulator
        used = simulator.vehicles[:, : simulator.counts.max()]
        present = (np.arange(used.shape[1]) < simulator.counts[:, None]) & self._running[:, None]
        scenes, slots = np.nonzero(present & used["controlled"])
        tracks = used["track"][scenes, slots]
        rows = scenes * self._rows_per_scene + tracks - self._first_track[scenes]
        self._slots[rows] = slots
        new = simulator.entry_frames[scenes, tracks] == simulator.frames[scenes]
        self._newcomers, scenes, tracks = rows[new], scenes[new], tracks[new]
        self._entry_ticks[self._newcomers] = simulator.ticks[scenes]
        due = simulator.due_frames[scenes, tracks]
        self._wait_ticks[self._newcomers] = simulator.frames[scenes] - due
