"""The driving benchmark as a batched env, and as a Gymnasium env that is a batch of one."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.driving.envs.base import Conclusions, DrivingBase
from hrl.driving.kinematics.traffic import TrafficSnapshot, action_space
from hrl.driving.perception.observations import Observer, check_observations_fit
from hrl.driving.recordings import Recording, synthetic_roundabout
from hrl.driving.rendering import Renderer, Scenery
from hrl.driving.simulator import Simulator
from hrl.errors import InputError
from hrl.protocols import Array, Tick
from hrl.runtime.checks import check_choice, check_range


class DrivingBatch(DrivingBase):
    """A `BatchedEnv` in which each row drives one recorded vehicle along its own path.

    Action: an acceleration in m/s², within ±10.

    Observation: that of `observer`, an `Observer`. With `forecast="heading"` neither it nor the
    planner's snapshot holds the other vehicles' paths.

    Reward: `arrival_reward` or `collision_reward` on an episode's last tick, else 0.

    Start: a vehicle drawn uniformly from the recordings, at its first frame. The reset option
    `{"ego": i}` takes the `i`th of all `num_egos` instead. With `start_jitter_ticks` it sets out
    up to that much earlier or later, if its spot is free then. That is for training only, where
    it keeps a policy from learning its few episodes by heart.

    End: terminated at the path's end or in a collision, truncated after `max_ticks`.

    Info: `location`, `recording` and `track_id`; at the end also `outcome` (`arrived`,
    `collision` or `timeout`), `is_success` and `other_track_id`.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"

    _STATE: ClassVar[dict[str, str]] = {
        "simulator": "simulator",
        "rngs": "_rngs",
        "running": "_running",
    }

    def __init__(
        self,
        recordings: Sequence[Recording],
        num_envs: int = 1,
        *,
        traffic: str = "reactive",
        max_ticks: int = 1000,
        **settings: Any,
    ) -> None:
        simulator = Simulator(recordings, num_envs, traffic=traffic, max_ticks=max_ticks)
        super().__init__(simulator, recordings, max_ticks=max_ticks, **settings)
        check_observations_fit(self._observer.space, num_envs, f"num_envs={num_envs}")
        self.num_envs, self.num_egos = num_envs, len(self._ego_tracks)
        self.observation_space: gym.Space[Any] = self._observer.space
        self.action_space: gym.Space[Any] = action_space()
        self._rngs = [np.random.default_rng() for _ in range(num_envs)]
        self._running = np.zeros(num_envs, bool)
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
        self.simulator.start(rows, self._ego_tracks[egos], np.array(shifts, np.int64))
        self._running[rows] = True
        return self._observer(self.snapshot(rows)), self._names(rows)

    def step(self, rows: Array, actions: Array) -> Tick:
        self._check_running(rows)
        self.simulator.command(*self._places(rows), actions.reshape(len(rows)))
        self.simulator.advance(rows)
        return self._judge(rows)[0]

    @property
    def _needs_checks(self) -> bool:
        """Whether the executor must check its results, because a user has changed them."""
        return kernel_access(self) is None

    def snapshot(self, rows: Array) -> TrafficSnapshot:
        return self._snapshot(rows)

    def render(self, row: int) -> Array:
        """A row's scene as an RGB image."""
        simulator = self.simulator
        if not simulator.counts[row]:
            raise InputError("expected reset() before render()")
        present = simulator.vehicles[row, : simulator.counts[row]]
        recording = self._recording_of[present["track"][0]]
        if recording not in self._renderers:
            self._renderers = {recording: Renderer(Scenery.of(recording))}
        return self._renderers[recording].scene(recording, present, int(simulator.ticks[row]))

    def close(self) -> None:
        """There is nothing to release."""

    def _check_running(self, rows: Array) -> None:
        if not self._running[rows].all():
            raise InputError("expected reset() before this step, got an episode that has ended")

    def _conclude(self, rows: Array, hits: Array, terminated: Array) -> Conclusions:
        self._running[rows] = False
        return super()._conclude(rows, hits, terminated)

    def _choose_ego(self, row: int, seed: int | None, options: dict[str, Any] | None) -> int:
        if seed is not None:
            self._rngs[row] = np.random.default_rng(seed)
        if not options or "ego" not in options:
            return int(self._rngs[row].integers(self.num_egos))
        check_range("the reset option ego", options["ego"], 0, self.num_egos - 1)
        return int(options["ego"])


class KernelAccess(NamedTuple):
    """What a kernel needs to step a `DrivingBatch` in place of its method `step`."""

    simulator: Simulator
    observer: Observer
    knows_routes: bool
    check_running: Callable[[Array], None]
    conclude: Callable[[Array, Array, Array], Conclusions]


def kernel_access(env: Any) -> KernelAccess | None:
    """None for any other env, and for a subclass that has changed what the kernel would skip."""
    methods = (getattr(getattr(env, name), "__func__", None) for name in ("step", "snapshot"))
    if tuple(methods) != (DrivingBatch.step, DrivingBatch.snapshot):
        return None
    if type(env._observer) is not Observer:
        return None
    return KernelAccess(
        env.simulator, env._observer, env._knows_routes, env._check_running, env._conclude
    )


class DrivingEnv(gym.Env[Array, Array]):
    """`hrl/Driving-v0`: one row of a `DrivingBatch`, whose keyword arguments it takes.

    Without `recordings` it drives on the synthetic roundabout. With `render_mode="rgb_array"` it
    draws the scene from above: the ego blue, or red in a collision, and its human as an outline.
    """

    metadata: ClassVar[dict[str, Any]] = dict(DrivingBatch.metadata)  # type: ignore[misc]

    def __init__(
        self,
        recordings: Sequence[Recording] | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        if recordings is None:
            recordings = [synthetic_roundabout()]
        self._batch = DrivingBatch(recordings, 1, **settings)
        self._row = np.zeros(1, np.int64)
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        obs, infos = self._batch.reset(self._row, [seed], [options])
        return obs[0], infos[0]

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if np.size(action) != 1:
            raise InputError(f"expected one acceleration, got shape {np.shape(action)}")
        obs, rewards, terminated, truncated, infos = self._batch.step(self._row, np.asarray(action))
        return obs[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), infos.get(0, {})

    def snapshot(self) -> TrafficSnapshot:
        """The traffic as a planner may know it."""
        return self._batch.snapshot(self._row)

    def render(self) -> Any:
        return self._batch.render(0) if self.render_mode else None
