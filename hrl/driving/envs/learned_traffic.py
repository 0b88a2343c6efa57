"""`LearnedTraffic`, which drives the vehicles around the egos of a `DrivingBatch`.

It runs a `Traffic` beside the batch's simulator. Each ego is a guest there, and gets the same
commands. After every tick the other vehicles are copied into its own scene.
"""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hrl.driving.envs.controls import Control, TrafficControl
from hrl.driving.envs.traffic import Traffic
from hrl.driving.kinematics.bicycle import steering_space
from hrl.driving.kinematics.broad_phase import SpatialIndex
from hrl.driving.kinematics.geometry import WAYPOINT_SPACING
from hrl.driving.perception.observations import Observer
from hrl.driving.recordings import Recording
from hrl.driving.reserving.clearance import Scratch
from hrl.driving.reserving.stepping import World, begin_traffic
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.outcomes import judge_agents
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.state import TIMEOUT, SceneState, agent_number
from hrl.driving.simulator.stepping import move_scene
from hrl.errors import InputError, errors_about
from hrl.options.checked_planner import CheckedPlanner
from hrl.protocols import Array, Situation
from hrl.runtime.compiling import kernel
from hrl.runtime.seeds import hashed_uniform
from hrl.settings.driving import REPLAYS, DrivingSettings


class TrafficDriver(NamedTuple):
    """Who drives the other vehicles, as a value of a driving env's `traffic`.

    Attributes:
        policy: a `Policy`, or a network from whose `probabilities` the options are drawn.
        planner: a `planners.TrafficPlanner`.
        observer: what that policy sees.
        forecast: as for the driving envs.
    """

    policy: Any
    planner: Any
    observer: Observer = Observer("lanes", motion=True)
    forecast: str = "route"

    @classmethod
    def of(cls, traffic: object, trust: bool = False) -> "TrafficDriver":
        """The driver that a value of `traffic` stands for.

        Args:
            traffic: a `TrafficDriver`, a `Run`, or a run's folder.
            trust: whether that run may name code from outside this project.
        """
        if isinstance(traffic, cls):
            return traffic
        if isinstance(traffic, str | Path) and Path(traffic).expanduser().is_dir():
            load_run = resolve_name("hrl:load_run")  # only a run brings `experiments` and torch in
            with errors_about("traffic"):
                traffic = load_run(Path(traffic).expanduser(), trust=trust)
        if not hasattr(traffic, "traffic_driver"):
            raise InputError(
                f"traffic must be one of {', '.join(REPLAYS)}, or the folder of a run of "
                f"experiment=traffic, got {traffic!r}"
            )
        return cls(*traffic.traffic_driver())


class _HostControl(TrafficControl):
    adapted = staticmethod(TrafficControl.judged)  # every recording stays, so that tracks match


class _Host(Traffic):
    """A `Traffic` whose scenes are begun from outside. `window_ticks` is how long one may last."""

    _control_class = _HostControl

    @staticmethod
    def _usable(recordings: Sequence[Recording], control: type[Control]) -> Sequence[Recording]:
        return recordings

    @staticmethod
    def _seats_for(recordings: Sequence[Recording], window_ticks: int | None) -> int:
        spans = [2]  # with one seat, a simulator would not forecast the guest
        for one in recordings:
            ends = one.first_frame + np.diff(one.offsets)
            for start in np.unique(one.first_frame):
                is_met = (ends > start - window_ticks) & (one.first_frame <= start + window_ticks)
                spans.append(int(np.ptp(np.flatnonzero(is_met))) + 1)
        return max(spans)


class LearnedTraffic:
    """The other vehicles of a simulator that has one ego in each scene.

    Those that are under way when an episode begins are taken over in their recorded states, each as
    soon as it can reserve. The policy's draws follow from a number that `begin` is given, the
    vehicle and the time, so the scenes do not depend on one another.
    """

    _STATE: ClassVar[dict[str, str]] = {"host": "_host", "keys": "_keys"}

    def __init__(
        self,
        driver: TrafficDriver,
        recordings: Sequence[Recording],
        simulator: Simulator,
        most_ticks: int,
    ) -> None:
        self._driver, self._simulator, self._most_ticks = driver, simulator, most_ticks
        self._host = host = _Host(
            recordings,
            len(simulator.scenes),
            window_ticks=most_ticks,
            observer=driver.observer,
            forecast=driver.forecast,
            traffic="replay",
            max_ticks=max(most_ticks, DrivingSettings.max_ticks),
        )
        self._planner = CheckedPlanner(driver.planner, steering_space())
        self._keys = np.zeros(len(simulator.scenes), np.uint64)
        # Along a path the ego knows the others' routes. Those are their lanes' driving lines.
        self._first_lane_point = len(simulator.replay.waypoints)
        lines = simulator.replay.waypoints, host._control.knowledge.roads.waypoints
        simulator.replay = simulator.replay._replace(waypoints=np.concatenate(lines))

    def begin(self, scenes: Array, keys: Array) -> None:
        """Surround the egos of scenes that have just begun. The draws follow from `keys`."""
        own, host, ours = self._simulator, self._host, self._host.simulator
        tracks, self._keys[scenes] = ours.replay.tracks, keys
        for scene in scenes.tolist():
            frame, guest = own.scenes[["frame", "first_track"]][scene].tolist()
            place = np.searchsorted(host._track_offsets, guest, "right")
            every = np.arange(*host._track_offsets[place - 1 : place + 1])
            first, mine = tracks["first_frame"][every], tracks[every]
            ends = first + np.where(host._is_ego[every], mine["driven"], mine["rows"])
            is_met = (ends > frame) & (first <= frame + own.max_ticks) | (every == guest)
            driven = every[is_met & (host._is_ego[every] | (every == guest))]
            due = np.maximum(tracks["first_frame"][driven] + tracks["skipped"][driven], frame)
            host._begin_at(scene, frame, every[is_met], driven, due)
            host._guests[scene] = guest
        guests = self._guests(scenes)
        ours.agents[guests], ours.vehicles[scenes, 0] = own.agents[scenes], own.vehicles[scenes, 0]
        ours.counts[scenes], host._ledger.held["is_kept"][guests] = 1, False
        begin_traffic(
            host._world, scenes, SpatialIndex.empty(ours.vehicles), Scratch.of(host._ledger)
        )
        self._mirror(scenes, moves=False)

    def advance(self, scenes: Array) -> None:
        """Advance scenes by a tick, in place of their simulator. The egos have their commands."""
        own, host, ours = self._simulator, self._host, self._host.simulator
        own.make_room_to_log(1)
        rows = self._holders(scenes)
        frames = host._ledger.frames[rows // ours.seats]
        is_due = (frames % self._driver.planner.ticks == 0) | (ours.agents["ticks"][rows] == 0)
        if is_due.any():
            self._decide(rows[is_due])
        for name in "accel", "curvature":
            ours.agents[name][self._guests(scenes)] = own.agents[name][scenes]
        host._run(scenes, 1)
        self._mirror(scenes, moves=True)
        ours.dismiss(rows[ours.agents["status"][rows] >= TIMEOUT])

    def _guests(self, scenes: Array) -> Array:
        ours = self._host.simulator
        return scenes * ours.seats + self._host._guests[scenes] - ours.scenes["first_track"][scenes]

    def _holders(self, scenes: Array) -> Array:
        """The agents of these scenes that the policy drives."""
        ledger = self._host._ledger
        holders = ledger.holders[scenes, : ledger.counts[scenes].max(initial=0)]
        rows = holders[np.arange(holders.shape[1]) < ledger.counts[scenes, None]]
        return rows[ledger.held["is_kept"][rows]]

    def _decide(self, rows: Array) -> None:
        host, policy, agents = self._host, self._driver.policy, self._host.simulator.agents
        snapshot, ticks = host._snapshot(rows), agents["ticks"][rows]
        obs, (mask, _) = host._observe(snapshot), self._planner.masks(snapshot, len(rows))
        if hasattr(policy, "probabilities"):
            keys = self._keys[rows // host.simulator.seats]
            drawn = hashed_uniform(keys, host._ledger.held["track_id"][rows], ticks)
            sums = policy.probabilities(obs, mask).cumsum(axis=1, dtype=float)
            choices = (sums > (drawn * sums[:, -1])[:, None]).argmax(axis=1)
        else:
            choices = policy(Situation(rows, obs, mask, snapshot, ticks == 0))
        self._planner.start(snapshot, self._planner.admit(choices, mask)[0])

    def _mirror(self, scenes: Array, moves: bool) -> None:
        own = self._simulator
        egos = own.replay, own.state, SpatialIndex.empty(own.vehicles)
        _mirror(self._host._world, *egos, scenes, self._first_lane_point, moves)


@kernel
def _mirror(
    world: World,
    replay: ReplayTables,
    state: SceneState,
    index: SpatialIndex,
    scenes: Array,
    first_lane_point: int,
    moves: bool,
) -> None:
    """Move each ego if asked, put the host's other vehicles around it, and judge it."""
    for scene in scenes:
        state.counts[scene] = 1
        if moves:
            move_scene(replay, state, scene, index)
        for vehicle in world.state.vehicles[scene][: world.state.counts[scene]]:
            if vehicle.track == world.guests[scene]:
                continue
            state.vehicles[scene, state.counts[scene]] = vehicle
            copy = state.vehicles[scene, state.counts[scene]]
            state.counts[scene] += 1
            if vehicle.controlled:
                route = world.known.routes[agent_number(world.state, scene, vehicle.track)]
                lane = world.known.roads.lanes[route.lane]
                copy.controlled, copy.s, copy.path_points = False, route.s, lane.points
                copy.path_start = first_lane_point + lane.start
                copy.path_length = (lane.points - 1) * WAYPOINT_SPACING
        judge_agents(replay, state, scene, index)
