"""`FusedRunner`, which runs whole velocity options on a `DrivingBatch` in one kernel.

The executor's general loop moves every scene by a tick, and so has pushed a scene out of the
processor's cache by the time that it comes back. Here a scene runs its option to the end, and the
scenes are shared out among threads. The kernel calls the same parts as the loop: the simulator,
the observer and the checks. A test holds the results equal.

A user's features, rules and shield are Python. With those, the kernel pauses after each tick, and
they are called once for all the scenes that have moved.
"""

from typing import NamedTuple

import numpy as np

from hrl.driving.envs.speed import KernelAccess
from hrl.driving.kinematics.broad_phase import SpatialIndex, all_slots
from hrl.driving.kinematics.ramps import next_accel
from hrl.driving.kinematics.traffic import TICK_S, copy_without_routes
from hrl.driving.perception.observations import ObserverParams, check_observations_fit, observe
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.state import DRIVING, TIMEOUT, SceneState
from hrl.driving.simulator.stepping import advance_scene
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runners import OptionBatch, OptionResults
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import ROWS_PER_THREAD, claim, share_out
from planners.driving.plans import PLAN, lasting, set_plan
from planners.driving.shields.checks import Checks
from planners.driving.shields.verdicts import CheckParams, enforced, may_go_on, may_start
from planners.driving.targets import Targets, plan_option

_ROWS_PER_CLAIM = 8  # that a thread takes at a time
_ROWS_PER_COPYING_THREAD = 1024


class _Settings(NamedTuple):
    targets: Targets
    knows_routes: bool
    redecide_forced: bool
    pauses: bool  # after each tick
    masks_at_once: bool  # while the scene is still in the processor's cache


class _Results(NamedTuple):
    """What the kernel writes for each row. A field that is not listed is `(rows,)`.

    Attributes:
        paused: whether the plan has yet to end.
        obs: `(rows, ticks, features)` the observation after each tick.
        acts: `(rows, ticks)` the acceleration in each tick, in m/s².
        feasible: `(rows, options)` which options may start next.
    """

    duration: Array
    terminated: Array
    truncated: Array
    aborted: Array
    paused: Array
    obs: Array
    acts: Array
    feasible: Array


class _Scratch(NamedTuple):
    """The scratch space of one thread.

    Attributes:
        sensed: `(slots,)` a copy of the scene without the other vehicles' routes.
    """

    spatial: SpatialIndex
    observer: ObserverParams
    checks: CheckParams
    sensed: Array


_Job = tuple[ReplayTables, SceneState, _Settings, OptionBatch, _Results]


class FusedRunner:
    """The `OptionRunner` of a `VelocityPlanner` on a `DrivingBatch`.

    Args:
        env: the parts of the env.
        targets: the planner's target speeds.
        checks: the planner's checks.
        options: the number of options, a fallback included.
        longest: the ticks of the longest option.
        redecide_forced: whether a forced fallback ends after one tick.
        threads: the most threads to use.
    """

    def __init__(
        self,
        env: KernelAccess,
        targets: Targets,
        checks: Checks,
        *,
        options: int,
        longest: int,
        redecide_forced: bool,
        threads: int,
    ) -> None:
        self._env, self._checks, self._options, self._threads = env, checks, options, threads
        pauses = checks.runs_python or bool(env.observer.features)
        masks_at_once = not (
            checks.runs_python or checks.comfort_rules
        )  # or the planner does later
        self._settings = _Settings(
            targets, env.knows_routes, bool(redecide_forced), pauses, masks_at_once
        )
        self._make_room(longest)

    def __call__(self, batch: OptionBatch) -> OptionResults:
        self._env.check_running(batch.rows)
        # A subclass of the planner may start plans of its own, so they are checked as in the loop.
        if not np.isfinite(batch.plans["accel"]).all():
            raise InputError(f"expected finite accelerations, got {batch.plans['accel']}")
        if batch.plans.dtype != PLAN:  # it has a subclass's own fields
            batch = batch._replace(plans=lasting(batch.plans, np.ceil(batch.plans["ticks"])))
        if (longest := batch.plans["ticks"].max()) > self._longest:
            self._make_room(int(longest))
        simulator, (rows, features) = self._env.simulator, batch.obs.shape
        ticks = min(self._longest, simulator.max_ticks)
        out = _Results(
            duration=np.zeros(rows, np.int64),
            **{name: np.empty(rows, bool) for name in ("terminated", "truncated", "aborted")},
            paused=np.zeros(rows, bool),
            obs=np.empty((rows, ticks, features), np.float32),
            acts=np.empty((rows, ticks), np.float32),
            feasible=np.ones((rows, self._options), bool),
        )
        job = simulator.replay, simulator.state, self._settings, batch, out
        # Scenes that are close in time hold the same vehicles, whose paths are then in the cache.
        going = simulator.scenes["frame"][batch.rows].argsort()

        def on_this_thread(own: _Scratch, counter: Array) -> None:
            checks = own.checks.with_tables(simulator.replay.waypoints)
            _run_rows(job, going, own._replace(checks=checks), counter)

        while len(going):
            share_out(on_this_thread, (), self._scratch[: 1 + len(going) // ROWS_PER_THREAD])
            if self._settings.pauses:
                self._call_users_code(batch, out, going)
            going = going[out.paused[going]]
        return self._gather(batch, out)

    def _call_users_code(self, batch: OptionBatch, out: _Results, moved: Array) -> None:
        """After a tick of the rows `moved`, fill in the user's features and ask their checks."""
        snapshot, observer = self._env.snapshot(batch.rows[moved]), self._env.observer
        if observer.features:
            values = observer._feature_values(snapshot)
            out.obs[moved, out.duration[moved] - 1, observer._feature_columns] = values
        asked = np.flatnonzero(out.paused[moved] & ~batch.forced[moved])
        if self._checks.runs_python and len(rows := moved[asked]):
            rest = lasting(batch.plans[rows], batch.plans["ticks"][rows] - out.duration[rows])
            allowed = self._checks.users_let_go_on(snapshot.take(asked), rest)
            out.aborted[rows], out.paused[rows] = ~allowed, allowed

    def _make_room(self, longest: int) -> None:
        """Allocate each thread's scratch space for plans of up to `longest` ticks."""
        vehicles, observer = self._env.simulator.vehicles, self._env.observer
        ticks = len(vehicles) * min(longest, self._env.simulator.max_ticks)
        cause = f"num_envs={len(vehicles)} and options of ticks={longest}"
        check_observations_fit(observer.space, ticks, cause)
        self._longest, plans = longest, len(self._settings.targets.ticks)
        self._scratch = [
            _Scratch(
                SpatialIndex.empty(vehicles),
                ObserverParams.of(observer),
                self._checks.params(plans, longest),
                np.empty_like(vehicles[0]),
            )
            for _ in range(self._threads)
        ]

    def _gather(self, batch: OptionBatch, out: _Results) -> OptionResults:
        """Line up the ticks that ran, and ask the env about the episodes that have ended."""
        simulator, (rows, features) = self._env.simulator, batch.obs.shape
        ends = out.duration.cumsum()
        tick_obs, next_obs = (np.empty((n, features), np.float32) for n in (ends[-1], rows))
        tick_acts, rewards = np.empty((ends[-1], 1), np.float32), np.zeros(ends[-1])
        packed = next_obs, tick_obs, tick_acts
        threads = range(min(self._threads, 1 + rows // _ROWS_PER_COPYING_THREAD))
        share_out(_pack, (batch.obs, out, ends, packed), threads)
        # The env knows nothing of `ticks_left`, so an episode that this has cut off goes on there.
        over = np.flatnonzero(simulator.agents["status"][batch.rows] != DRIVING)
        rewards[ends[over] - 1] = self._env.rewards(batch.rows[over])
        infos = self._env.last_infos(batch.rows[over])
        feasible = out.feasible if self._settings.masks_at_once else None
        flags = out.terminated, out.truncated, out.aborted
        return OptionResults(out.duration, *flags, *packed, rewards, infos, feasible)


@kernel
def _known_count(job: _Job, scene: int, own: _Scratch) -> int:
    """How many vehicles a scene has. If their routes are unknown, fill in `own.sensed` too."""
    _, state, settings, _, _ = job
    if not settings.knows_routes:
        present = state.vehicles[scene][: state.counts[scene]]
        copy_without_routes(present, state.agents[scene].slot, own.sensed)
    return state.counts[scene]


@kernel
def _run_row(job: _Job, row: int, own: _Scratch) -> None:
    """Run one row's plan until it pauses or ends, and find the options that are feasible next."""
    replay, state, settings, batch, out = job
    scene, plan, forced = batch.rows[row], batch.plans[row], batch.forced[row]
    agent, waypoints, checks = state.agents[scene], replay.waypoints, own.checks
    known = state.vehicles[scene] if settings.knows_routes else own.sensed
    elapsed, aborted, paused = out.duration[row], False, False
    while not paused:
        # `VelocityPlanner.act` and `DrivingBatch.step`
        ego = state.vehicles[scene, agent.slot]
        accel = next_accel(ego.speed, ego.accel, plan.accel, plan.jerk)
        if checks.is_guaranteed and (forced or elapsed == 0):  # or it has just been checked
            present = known[: _known_count(job, scene, own)]
            accel = enforced(waypoints, present, agent.slot, accel, checks)
        agent.accel = out.acts[row, elapsed] = np.float32(max(accel, -ego.speed / TICK_S))
        advance_scene(replay, state, scene, own.spatial)
        elapsed += 1
        present = known[: _known_count(job, scene, own)]
        slots = own.spatial.slots[all_slots(own.spatial, len(present))]
        observe(waypoints, present, agent.slot, slots, own.observer, out.obs[row, elapsed - 1])
        # `VelocityPlanner.status`. A forced fallback is never aborted.
        is_over = agent.status != DRIVING or elapsed >= batch.ticks_left[row]
        if is_over or elapsed >= plan.ticks or (forced and settings.redecide_forced):
            break
        if not forced:
            set_plan(checks.plans[0], plan.accel, plan.ticks - elapsed, plan.jerk)
            aborted = not may_go_on(waypoints, present, agent.slot, slots, checks)
            if aborted:
                break
        paused = settings.pauses
    terminated = agent.status > TIMEOUT
    out.duration[row], out.aborted[row], out.paused[row] = elapsed, aborted, paused
    out.terminated[row], out.truncated[row] = terminated, is_over and not terminated
    if settings.masks_at_once and not paused and not terminated:
        targets = settings.targets
        for option in range(len(targets.ticks)):
            plan_option(targets, option, present[agent.slot], checks.plans[option])
            checks.clear[option] = True
        count, mask = len(targets.ticks), out.feasible[row]
        may_start(waypoints, present, agent.slot, slots, count, checks, mask)


@kernel
def _run_rows(job: _Job, order: Array, own: _Scratch, counter: Array) -> None:
    """One thread's work: claim the next few rows of `order` and run them, until none is left."""
    first = claim(counter, _ROWS_PER_CLAIM)
    while first < len(order):
        for row in order[first : first + _ROWS_PER_CLAIM]:
            _run_row(job, row, own)
        first = claim(counter, _ROWS_PER_CLAIM)


@kernel
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _pack(
    obs: Array, out: _Results, ends: Array, packed: tuple[Array, ...], _: int, counter: Array
) -> None:
    """One thread's work: copy the ticks that ran into `packed`, one decision after another.

    `obs` is the `(rows, features)` observations before the first tick, and `ends` the running sum
    of the durations.
    """
    next_obs, tick_obs, tick_acts = packed
    first = claim(counter, ROWS_PER_THREAD)
    while first < len(ends):
        for row in range(first, min(first + ROWS_PER_THREAD, len(ends))):
            ticks = out.duration[row]
            start = ends[row] - ticks
            for tick in range(ticks):
                _copy(out.obs[row, tick - 1] if tick else obs[row], tick_obs[start + tick])
                tick_acts[start + tick, 0] = out.acts[row, tick]
            _copy(out.obs[row, ticks - 1], next_obs[row])
        first = claim(counter, ROWS_PER_THREAD)
