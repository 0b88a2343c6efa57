"""`DrivingBatch` and `DrivingEnv`: a policy sets the speed of a vehicle on its recorded path."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.driving.envs.base import DrivingBase
from hrl.driving.envs.learned_traffic import LearnedTraffic, TrafficDriver
from hrl.driving.kinematics.traffic import TrafficSnapshot
from hrl.driving.perception.observations import Observer
from hrl.driving.recordings import Recording, synthetic_roundabout
from hrl.driving.recordings.loading import Recordings, as_recordings
from hrl.driving.rendering import Renderer, Scenery
from hrl.driving.simulator import Simulator
from hrl.driving.simulator.state import DRIVING, WAITING
from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_choice, check_range
from hrl.runtime.overrides import overridden_methods
from hrl.settings import takes
from hrl.settings.driving import REPLAYS


@takes(DrivingBase)
class DrivingBatch(DrivingBase):
    """The driving benchmark as a `BatchedEnv`. Each row drives one recorded vehicle, the ego.

    An episode starts with a vehicle that is drawn uniformly from the recordings, at its first
    frame. The reset option `{"ego": i}` takes the `i`th of all `num_egos` instead.

    **Observation:** the vector of the `Observer`.

    **Action:** an acceleration along the ego's recorded path in m/s², within ±10.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and else 0.

    **Episode end:** terminated at the path's end or in a collision, truncated after `max_ticks`.

    **Info:** `location`, `recording` and `track_id`. At the end also `outcome` (`arrived`,
    `collision` or `timeout`), `is_success` and, after a collision, `other_track_id`.

    Args:
        recordings: the traffic, and the vehicles to drive: a `Recording`, a track file, a folder
            of those, or a list of any of them. A file gets the map that `find_map` finds.
        num_envs: the number of rows. Each has a scene of its own.
        **settings: those of `DrivingBase`.

    Attributes:
        num_egos: how many vehicles the recordings offer to drive.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"

    _STATE: ClassVar = {"simulator": "simulator", "control": "_control", "rngs": "_rngs"}

    def __init__(self, recordings: Recordings, num_envs: int = 1, **settings: Any) -> None:
        recordings = as_recordings(recordings)
        traffic = settings.get("traffic", REPLAYS[0])
        is_replay = isinstance(traffic, str) and traffic in REPLAYS
        driver = None if is_replay else TrafficDriver.of(traffic)
        settings |= {"traffic": "replay"} if driver else {}
        self._in_step = driver is not None
        super().__init__(recordings, num_envs, 1, **settings)
        self._others: LearnedTraffic | None = None
        if driver is not None:
            most_ticks = self.simulator.max_ticks + self._jitter
            self._others = LearnedTraffic(driver, self._recordings, self.simulator, most_ticks)
            self._STATE = self._STATE | {"others": "_others"}  # type: ignore[misc]
        self.num_envs, self.num_egos = num_envs, len(self._control.ego_tracks)
        self.observation_space: gym.Space[Any] = self._observer.space
        self.action_space: gym.Space[Any] = self._control_class.action_space()
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        self._recording_of = [one for one in self._recordings for _ in range(len(one))]
        self._renderers: dict[Recording, Renderer] = {}  # only the latest is kept

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None],
        options: Sequence[dict[str, Any] | None],
    ) -> tuple[Array, dict[int, dict[str, Any]]]:
        numbers, rngs, jitter = rows.tolist(), self._rngs, self._jitter
        egos = [self._choose_ego(*start) for start in zip(numbers, seeds, options, strict=True)]
        shifts = [rngs[row].integers(-jitter, jitter + 1) if jitter else 0 for row in numbers]
        tracks = self._control.ego_tracks[egos]
        self._begin(rows, tracks, np.array(shifts, np.int64))
        if jitter and (is_taken := self.simulator.agents["hit"][rows] >= 0).any():
            self._begin(rows[is_taken], tracks[is_taken], 0)
        if self._others is not None:  # an ego that is named always meets the same draws
            drawn = [
                0 if one else rngs[row].integers(2**62)
                for row, one in zip(numbers, options, strict=True)
            ]
            self._others.begin(rows, self.simulator.replay.entrants["track_id"][tracks] + drawn)
        self._control.sense(rows)
        return self._observe(self.snapshot(rows)), self._first_infos(rows)

    def step(self, rows: Array, actions: Array) -> Tick:
        self._check_running(rows)
        self._move(rows, rows, actions)
        return self._tick_results(rows)

    def _advance(self, scenes: Array) -> None:
        (self._others or self.simulator).advance(scenes)

    @property
    def _needs_checks(self) -> bool:
        """Whether the executor must check its results, because a user has changed them."""
        return bool(_overrides(self))

    def snapshot(self, rows: Array) -> TrafficSnapshot:
        return self._snapshot(rows)

    def render(self, row: int) -> Array:
        """Draw a scene from above.

        Args:
            row: the row whose scene is drawn.

        Returns:
            An RGB image, `(480, 640, 3)` uint8.
        """
        simulator = self.simulator
        if not simulator.counts[row]:
            raise InputError("expected reset() before render()")
        present = simulator.vehicles[row, : simulator.counts[row]]
        recording = self._recording_of[track := present["track"][0]]
        if recording not in self._renderers:
            self._renderers = {recording: Renderer(Scenery.of(recording))}
        tick = int(simulator.agents["ticks"][row])
        since_start = simulator.scenes["frame"][row] - simulator.replay.tracks[track]["start_frame"]
        frame = recording.first_frame.min() + since_start
        return self._renderers[recording].scene(recording, present, tick, frame)

    def close(self) -> None:
        """There is nothing to release."""

    def _begin(self, rows: Array, tracks: Array, shift_ticks: Array | int) -> None:
        """Begin scenes so much after their egos' first frames, as far as the recordings allow."""
        own = self.simulator.replay.tracks[tracks]
        shifted = np.maximum(own["first_frame"] + own["skipped"] + shift_ticks, own["start_frame"])
        frames, steers = np.minimum(shifted, own["end_frame"] - 1), self._control.steers
        due = frames[:, None]
        self.simulator.begin(rows, tracks, frames, status=WAITING, due=due, steers=steers)

    def _check_running(self, rows: Array) -> None:
        if (self.simulator.agents["status"][rows] != DRIVING).any():
            raise InputError("expected reset() before this step, got an episode that has ended")

    def _choose_ego(self, row: int, seed: int | None, options: dict[str, Any] | None) -> int:
        if options is not None and (not isinstance(options, Mapping) or options.keys() - {"ego"}):
            raise InputError(f"the only reset option is {{'ego': i}}, got {options!r}")
        if seed is not None:
            self._rngs[row] = np.random.default_rng(seed)
        if not options:
            return int(self._rngs[row].integers(self.num_egos))
        check_range("the reset option ego", options["ego"], 0, self.num_egos - 1)
        if options["ego"] % 1:
            raise InputError(f"the reset option ego must be a whole number, got {options['ego']}")
        return int(options["ego"])


class KernelAccess(NamedTuple):
    """What a kernel needs to advance a `DrivingBatch` in place of its method `step`.

    Attributes:
        simulator: the env's simulator.
        observer: the env's observer.
        knows_routes: whether the other vehicles' paths may be used.
        snapshot: the env's method of that name.
        check_running: raises an `InputError` if one of the given rows needs a reset.
        rewards: gives those of the given rows' last tick.
        last_infos: gives those of rows whose episodes have just ended.
        overrides: the methods of env and observer that the user has replaced. A kernel would skip
            them, so it may run only if there are none.
    """

    simulator: Simulator
    observer: Observer
    knows_routes: bool
    snapshot: Callable[[Array], TrafficSnapshot]
    check_running: Callable[[Array], None]
    rewards: Callable[[Array], Array]
    last_infos: Callable[[Array], dict[int, dict[str, Any]]]
    overrides: list[str]


def kernel_access(env: object) -> KernelAccess | None:
    """The `KernelAccess` of a `DrivingBatch`, or None for an env that has no kernel."""
    if not isinstance(env, DrivingBatch) or env._control.steers or env._others:
        return None
    callbacks = env.snapshot, env._check_running, env._rewards, env._last_infos
    overrides = _overrides(env)
    return KernelAccess(env.simulator, env._observer, env._knows_routes, *callbacks, overrides)


def _overrides(env: DrivingBatch) -> list[str]:
    overrides = overridden_methods(env, DrivingBatch, "step", "snapshot")
    return overrides + overridden_methods(env._observer, Observer, "__call__")


@takes(DrivingBatch)
class DrivingEnv(gym.Env[Array, Array]):
    """The driving benchmark as the Gymnasium env `hrl/Driving-v0`: a `DrivingBatch` of one row.

    **Observation:** the vector of the `Observer`.

    **Action:** an acceleration along the ego's recorded path in m/s², within ±10.

    **Reward:** `arrival_reward` or `collision_reward` on an episode's last tick, and else 0.

    **Episode end:** terminated at the path's end or in a collision, truncated after `max_ticks`.

    `DrivingBatch` describes the reset option and the info.

    Args:
        recordings: a `Recording`, a track file, a folder of those, or a list of any of them; by
            default a synthetic roundabout.
        render_mode: `rgb_array` draws the scene from above. The ego is blue, or red in a collision,
            and its human driver is an outline.
        **settings: those of `DrivingBatch`.
    """

    metadata: ClassVar[dict[str, Any]] = dict(DrivingBatch.metadata)  # type: ignore[misc]

    _batch_class: ClassVar[type[DrivingBatch]] = DrivingBatch
    _action_words = "one acceleration"

    def __init__(
        self,
        recordings: Recordings | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        recordings = [synthetic_roundabout()] if recordings is None else recordings
        self._batch = self._batch_class(recordings, 1, **settings)
        self._row, self._settings = np.zeros(1, np.int64), settings
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: seeds the choice of the ego.
            options: `{"ego": i}` drives the `i`th vehicle of the recordings.
        """
        super().reset(seed=seed)
        obs, infos = self._batch.reset(self._row, [seed], [options])
        return obs[0], infos[0]

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Advance by one tick of 0.1 s.

        Args:
            action: one acceleration in m/s², and in the steering env a curvature per metre.
        """
        if (np.size(action),) != self.action_space.shape:
            raise InputError(f"expected {self._action_words}, got shape {np.shape(action)}")
        obs, rewards, terminated, truncated, infos = self._batch.step(self._row, np.asarray(action))
        return obs[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), infos.get(0, {})

    def snapshot(self) -> TrafficSnapshot:
        """The traffic as a planner may know it."""
        return self._batch.snapshot(self._row)

    def expert_action(self) -> Array:
        """The action that tracks the ego's own record, as its human driver drove."""
        return self._batch.expert_actions(self._row)[0]

    def _widened(self, num_envs: int) -> DrivingBatch:
        """A batch of so many envs like this one."""
        return self._batch_class(self._batch._recordings, num_envs, **self._settings)

    def render(self) -> Any:
        """The scene as a `(480, 640, 3)` uint8 image, or None without a `render_mode`."""
        return self._batch.render(0) if self.render_mode else None
