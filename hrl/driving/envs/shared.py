"""Scenes in which several, or all, of a recording's vehicles are driven from outside."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.kinematics.traffic import TrafficSnapshot, action_space, check_ticks
from hrl.driving.perception.observations import check_observations_fit
from hrl.driving.recordings import Recording
from hrl.driving.simulator import SharedSimulator
from hrl.multiagent.protocol import Seats
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_positive, check_range

AGENT_NAME = "vehicle"
_USUAL_VEHICLES = 6  # in a scene


def with_vehicles(recordings: Sequence[Recording]) -> Sequence[Recording]:
    """Those in which there is anybody to drive; all, if that is none, for the error to come."""
    return [one for one in recordings if len(one.egos)] or recordings


def _draw_window_start(rng: np.random.Generator, first_frames: Array, window_ticks: int) -> int:
    """A first frame, drawn uniformly from those of the windows in which some track appears."""
    entries = np.unique(first_frames)
    # So many of the windows have this entry as their first.
    counts = np.minimum(np.diff(entries, prepend=entries[0] - window_ticks), window_ticks)
    ends = np.cumsum(counts)
    drawn = rng.integers(ends[-1])
    entry = np.searchsorted(ends, drawn, "right")
    return int(entries[entry] - (ends[entry] - 1 - drawn))


class SharedDriving(DrivingBase):
    """A `JointEnv` with one kind of agent, `vehicle`. An episode is one vehicle's drive.

    Actions, observations and rewards are those of `DrivingBatch`, and so are the settings that
    are not listed here. A controlled vehicle enters in its recorded first state, at its recorded
    time or as soon after as no other overlaps it there. Both vehicles of a collision leave.

    A step with no controlled vehicle in any scene lasts until the next one is due.

    Info, at an episode's end: that of `DrivingBatch`, `ego` (its number among the vehicles of all
    recordings) and `wait_ticks`.

    Args:
        controlled_share: of the vehicles, drawn at random; the others are `traffic`.
        window_ticks: a play holds the vehicles that appear in a random stretch of this length,
            and never none. With `None`, play `i` is the whole of recording `i`.
        start_jitter_ticks: each controlled vehicle is due up to this much later.
    """

    simulator: SharedSimulator

    _STATE: ClassVar[dict[str, str]] = {
        "simulator": "simulator",
        "rng": "_rng",
        "plays": "_plays",
        "played": "_played",
        "running": "_running",
        "arrivals": "_arrivals",
        "slots": "_slots",
        "entered": "_entered",
        "waits": "_waits",
        "first_of_scene": "_first_of_scene",
    }

    def __init__(
        self,
        recordings: Sequence[Recording],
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
        super().__init__(
            SharedSimulator(recordings, num_envs, traffic=traffic), recordings, **settings
        )
        self._first_tracks = np.cumsum([0, *map(len, recordings)])
        self._share, self._window = controlled_share, window_ticks
        self._seats = self.simulator.vehicles.shape[1]  # of each scene
        usual = max(1, round(num_envs * _USUAL_VEHICLES * controlled_share))
        rows = num_envs * self._seats
        check_observations_fit(self._observer.space, rows, f"num_envs={num_envs}")
        self.agents = {AGENT_NAME: Seats(self._observer.space, action_space(), rows, usual)}
        self._slots, self._entered, self._waits = np.zeros((3, rows), np.int64)
        self._first_of_scene = np.zeros(num_envs, np.int64)
        self.reset(None, None)

    def reset(self, seed: int | None, plays: int | None) -> None:
        self._rng, self._plays, self._played = np.random.default_rng(seed), plays, 0
        self._running, self._arrivals = (
            np.zeros(len(self._first_of_scene), bool),
            np.zeros(0, np.int64),
        )

    def admit(self) -> dict[str, tuple[Array, Array]] | None:
        self._running &= self.simulator.unfinished > 0
        for scene in np.flatnonzero(~self._running).tolist():
            if self._played != self._plays:
                self._open(scene)
        if not self._running.any():
            return None
        rows, self._arrivals = self._arrivals, self._arrivals[:0]
        return (
            {AGENT_NAME: (rows, self._observer(self.snapshot(AGENT_NAME, rows)))}
            if len(rows)
            else {}
        )

    def step(self, moves: Mapping[str, tuple[Array, Array]]) -> dict[str, Tick]:
        simulator = self.simulator
        rows, actions = moves.get(AGENT_NAME, (self._arrivals[:0], np.zeros(0)))
        simulator.command(*self._places(rows), actions.reshape(len(rows)))
        running = np.flatnonzero(self._running)
        if not len(rows):
            simulator.skip_idle_ticks(running)
        simulator.advance(running)
        self._find_seats()
        if not len(rows):
            return {}
        tick, hits = self._judge(rows)
        ended = tick.terminated | tick.truncated
        scenes, slots = self._places(rows[ended])
        simulator.dismiss(scenes, slots, hits[ended])
        for row, ego in zip(rows[ended], simulator.vehicles["track"][scenes, slots], strict=True):
            tick.infos[row].update(
                ego=int(np.searchsorted(self._ego_tracks, ego)), wait_ticks=int(self._waits[row])
            )
        return {AGENT_NAME: tick}

    def snapshot(self, agent: str, rows: Array) -> TrafficSnapshot:
        return self._snapshot(rows)

    def _places(self, rows: Array) -> tuple[Array, Array]:
        return rows // self._seats, self._slots[rows]

    def _ticks_driven(self, rows: Array) -> Array:
        return self.simulator.ticks[rows // self._seats] - self._entered[rows]

    def _open(self, scene: int) -> None:
        rng, count = self._rng, len(self._first_tracks) - 1
        number = self._played % count if self._window is None else rng.integers(count)
        tracks = np.arange(*self._first_tracks[number : number + 2])
        self._first_of_scene[scene], frames = tracks[0], self.simulator.script.tracks["first_frame"]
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

    def _find_seats(self) -> None:
        """Slots shift as vehicles leave. A vehicle's row is its place in its recording."""
        simulator = self.simulator
        used = simulator.vehicles[:, : simulator.counts.max()]
        present = (np.arange(used.shape[1]) < simulator.counts[:, None]) & self._running[:, None]
        scenes, slots = np.nonzero(present & used["controlled"])
        tracks = used["track"][scenes, slots]
        rows = scenes * self._seats + tracks - self._first_of_scene[scenes]
        self._slots[rows] = slots
        new = simulator.entry_frames[scenes, tracks] == simulator.frames[scenes]
        self._arrivals, scenes, tracks = rows[new], scenes[new], tracks[new]
        self._entered[self._arrivals] = simulator.ticks[scenes]
        self._waits[self._arrivals] = (
            simulator.frames[scenes] - simulator.due_frames[scenes, tracks]
        )
