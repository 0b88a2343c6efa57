"""`Simulator`, which holds a batch of traffic scenes and advances them tick by tick."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.origins import SOURCE, Origins
from hrl.driving.kinematics.traffic import VEHICLE, TrafficSnapshot
from hrl.driving.recordings import Recording
from hrl.driving.simulator.lights import light_tables
from hrl.driving.simulator.replay import most_vehicles, replay_tables
from hrl.driving.simulator.state import AGENT, DRIVING, LOGGED, NEVER, SCENE, SceneState
from hrl.driving.simulator.stepping import advance_scenes, begin_scenes, recorded_accels
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice, check_count, check_fits_memory
from hrl.runtime.threads import over_rows

_OVERHEAD_BYTES = 1000  # of a scene: its counters, and its env's random generator


def check_log_fits(agents: int, max_ticks: int) -> None:
    """Raise an `InputError` if `Simulator.start_logging` would not find the memory."""
    check_fits_memory(f"max_ticks={max_ticks}", agents * (int(max_ticks) + 1) * len(LOGGED) * 8)


class Simulator:
    """Scenes of recorded vehicles, any of which may be driven from outside, as *agents*.

    An agent either keeps to its recorded path or steers. The env says with `begin` who is an agent,
    and when each enters. `hrl.driving.simulator.state` says how agents are numbered.

    Args:
        recordings: the traffic to replay.
        scenes: how many scenes run side by side.
        seats: for how many consecutive tracks a scene can have an agent.
        traffic: `replay` has the other vehicles track their records. With `reactive`, the
            intelligent driver model takes over those that would run into an agent.
        max_ticks: the time limit of an agent.
        in_step: as for `start_frames`.

    Attributes:
        replay: the recordings as `ReplayTables`.
        vehicles: like `counts`, `scenes`, `agents` and `log`, see `SceneState`. A scene has a slot
            for every vehicle that can appear in it, so none is ever dropped.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "vehicles": "vehicles",
        "counts": "counts",
        "scenes": "scenes",
        "agents": "agents",
    }

    def __init__(
        self,
        recordings: Sequence[Recording],
        scenes: int,
        seats: int = 1,
        *,
        traffic: str,
        max_ticks: int,
        in_step: bool = False,
    ) -> None:
        if not recordings:
            raise InputError("the simulator needs at least one recording")
        check_count("the number of scenes", scenes)
        check_count("max_ticks", max_ticks)
        check_choice("traffic", traffic, ("reactive", "replay"))
        self.replay = replay_tables(tuple(recordings), in_step)
        self._lights, self._reactive = (
            light_tables(tuple(recordings), in_step),
            traffic == "reactive",
        )
        self.seats, self.max_ticks = int(seats), int(min(max_ticks, NEVER))
        slots = max(map(len, recordings))
        if seats == 1:  # the scene ends with its only agent
            slots = min(slots, most_vehicles(self.replay, self.max_ticks))
        scene_bytes = slots * VEHICLE.itemsize + seats * AGENT.itemsize + _OVERHEAD_BYTES
        check_fits_memory(f"num_envs={scenes}", int(scenes) * scene_bytes)
        self.vehicles, self.counts = np.zeros((scenes, slots), VEHICLE), np.zeros(scenes, np.int64)
        self.scenes, self.agents = np.zeros(scenes, SCENE), np.zeros(scenes * seats, AGENT)
        self.log = np.zeros((0, 0, len(LOGGED)))
        self._index = SpatialIndex.empty(self.vehicles)
        sources = np.array([(one.location, one.number, 0) for one in recordings], SOURCE)
        self._sources = sources.repeat(list(map(len, recordings)))
        own_frames = np.concatenate([one.first_frame for one in recordings])
        self._sources["shift"] = own_frames - self.replay.tracks["first_frame"]

    @property
    def origins(self) -> Origins:
        """The recording and the time of each scene. It shares its arrays with the simulator."""
        return Origins(self.scenes["first_track"], self.scenes["frame"], self._sources)

    @property
    def state(self) -> SceneState:
        """The state as kernels take it. It shares its arrays with the simulator."""
        arrays = self.vehicles, self.counts, self.scenes, self.agents, self.log
        return SceneState(*arrays, self.seats, self.max_ticks, self._reactive, self._lights)

    def start_logging(self, ticks: int) -> None:
        """Log how each agent drives, for the metrics, from each scene's next beginning on.

        There is room for so many `ticks`. `advance` adds more as needed, but a kernel cannot.
        """
        check_log_fits(len(self.agents), ticks)
        self.log = np.zeros((len(self.agents), ticks + 1, len(LOGGED)))

    def make_room_to_log(self, ticks: int) -> None:
        """See to it that every agent's next `ticks` can be logged."""
        room = self.log.shape[1]
        if 0 < room <= self.max_ticks and self.agents["ticks"].max() + ticks >= room:
            self.log = np.pad(self.log, [(0, 0), (0, room + ticks), (0, 0)])

    def begin(
        self,
        scenes: Array,
        first_tracks: Array,
        frames: Array,
        *,
        status: Array | int,
        due: Array,
        steers: Array | bool,
    ) -> None:
        """Begin scenes anew. The agents that are due enter first, and then the recorded vehicles.

        Args:
            scenes: `(rows,)` the scenes to begin.
            first_tracks: `(rows,)` the track of each one's first seat. It names the recording too.
            frames: `(rows,)` the time at which each begins.
            status: `(rows, seats)` `WAITING` for an agent, and else `REPLAYED` or `ABSENT`.
            due: `(rows, seats)` the frame from which on each agent enters, if its spot is free.
            steers: `(rows, seats)` whether each steers. Like `status`, it may be one value for all.
        """
        seated = self.agents.reshape(-1, self.seats)
        seated["status"][scenes], seated["due"][scenes] = status, due
        seated["steers"][scenes] = steers
        begin_scenes(self.replay, self.state, scenes, first_tracks, frames, self._index)

    def command(self, agents: Array, actions: Array) -> None:
        """Give agents their next action: `(rows, 1)` m/s², or `(rows, 2)` with a curvature."""
        if not np.isfinite(actions).all():
            words = "accelerations" if not np.isfinite(actions[:, 0]).all() else "curvatures"
            raise InputError(f"expected finite {words}, got {actions}")
        for name, column in zip(("accel", "curvature"), actions.T, strict=False):
            self.agents[name][agents] = column

    def advance(self, scenes: Array, ticks: int = 1) -> None:
        """Advance `scenes`, and judge their agents. Inside `sharing_rows`, threads share them."""
        self.make_room_to_log(1)
        state = self.state

        def advance_part(part: slice) -> None:
            index = SpatialIndex.empty(self.vehicles) if part.start else self._index
            advance_scenes(self.replay, state, scenes[part], ticks, index)

        over_rows(advance_part, len(scenes))

    def newcomers(self, scenes: Array) -> Array:
        """The agents of these scenes that have entered at the present frame."""
        scenes = scenes[self.scenes["last_entry"][scenes] == self.scenes["frame"][scenes]]
        agents = (scenes[:, None] * self.seats + np.arange(self.seats)).ravel()
        is_driving = self.agents["status"][agents] == DRIVING
        return agents[is_driving & (self.agents["ticks"][agents] == 0)]

    def dismiss(self, agents: Array) -> None:
        """Let these agents leave with the next tick, with the recorded ones that they hit."""
        (scenes, slots), hits = self.locate(agents), self.agents["hit"][agents]
        self.vehicles["leaving"][scenes, slots] = True
        hit = scenes[hits >= 0], hits[hits >= 0]
        self.vehicles["leaving"][hit] |= ~self.vehicles["controlled"][hit]
        np.subtract.at(self.scenes["unfinished"], scenes, 1)

    def locate(self, agents: Array) -> tuple[Array, Array]:
        """The scene and the slot of each agent's vehicle."""
        return agents // self.seats, self.agents["slot"][agents]

    def tracks_of(self, agents: Array) -> Array:
        """The track of each agent."""
        return self.scenes["first_track"][agents // self.seats] + agents % self.seats

    def recorded_accel(self, agents: Array) -> Array:
        """The m/s² that track these agents' records. It reads the future: for the expert only."""
        accels = np.empty(len(agents))
        recorded_accels(self.replay, self.state, agents, accels)
        return accels

    def snapshot(self, agents: Array) -> TrafficSnapshot:
        """The traffic around these agents. It shares its arrays with the simulator."""
        traffic = self.vehicles, self.counts, self.replay.waypoints
        return TrafficSnapshot(*traffic, *self.locate(agents), origins=self.origins)
