"""`FusedRunner`, which runs whole velocity options on a `DrivingBatch` in one kernel.

The executor's general loop moves every scene by a tick, and so has pushed a scene out of the
processor's cache by the time that it comes back. Here a scene runs its option to the end, and the
scenes are shared out among threads. The kernel calls the same parts as the loop: the simulator,
the observer and the checks. A test holds the results equal.

A user's features and rules are Python. With those, the kernel pauses after each tick, and they are
called once for all the scenes that have moved. With rules, a second kernel makes the next masks,
once the rules have judged the next plans.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.recfunctions import repack_fields

from hrl.driving.envs.speed import KernelAccess
from hrl.driving.kinematics.broad_phase import SpatialIndex, all_slots
from hrl.driving.kinematics.traffic import TICK_S, TrafficSnapshot, copy_without_routes
from hrl.driving.perception.observations import ObserverParams, check_observations_fit, observe
from hrl.driving.simulator.collisions import find_hit
from hrl.driving.simulator.replay import ReplayTables
from hrl.driving.simulator.stepping import SceneState, advance_scene
from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runners import OptionBatch, OptionResults
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import ROWS_PER_THREAD, claim, share_out
from planners.driving.shields.checks import Checks
from planners.driving.shields.compiled_checks import CheckParams, enforced, find_feasible, may_go_on
from planners.driving.targets import Targets

_ROWS_PER_CLAIM = 8  # that a thread takes at a time
_ROWS_PER_COPYING_THREAD = 1024


class _Settings(NamedTuple):
    targets: Targets
    max_ticks: int
    knows_routes: bool
    redecide_forced: bool
    pauses: bool  # after each tick
    masks_at_once: bool  # while the scene is still in the processor's cache


class _Results(NamedTuple):
    """What the kernel writes for each row. A field that is not listed is `(rows,)`.

    Attributes:
        hits: the slot of the vehicle that the ego has hit, or −1.
        paused: whether the plan has yet to end.
        obs: `(rows, ticks, features)` the observation after each tick.
        acts: `(rows, ticks)` the acceleration in each tick, in m/s².
        feasible: `(rows, options)` which options may start next.
    """

    duration: Array
    hits: Array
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
        checks: the planner's checks. Its shield is a `Shield` or None.
        target_plans: gives the m/s² and the ticks of each target, both `(rows, targets)`.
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
        target_plans: Callable[[TrafficSnapshot], tuple[Array, Array]],
        *,
        options: int,
        longest: int,
        redecide_forced: bool,
        threads: int,
    ) -> None:
        self._env, self._checks, self._options, self._threads = env, checks, options, threads
        flags = env.knows_routes, bool(redecide_forced)
        self._rules, pauses = checks.rules, bool(checks.rules or env.observer.features)
        self._target_plans, max_ticks = target_plans, int(env.simulator.max_ticks)
        self._settings = _Settings(targets, max_ticks, *flags, pauses, not checks.rules)
        self._make_room(longest)

    def __call__(self, batch: OptionBatch) -> OptionResults:
        self._env.check_running(batch.rows)
        # A subclass of the planner may start plans of its own, so they are checked as in the loop.
        if not np.isfinite(batch.plans["accel"]).all():
            raise InputError(f"expected finite accelerations, got {batch.plans['accel']}")
        if batch.plans.dtype.hasobject:  # a subclass's own fields, which Numba cannot read
            batch = batch._replace(plans=repack_fields(batch.plans[["accel", "ticks"]]))
        if (longest := batch.plans["ticks"].max()) > self._longest:
            self._make_room(math.ceil(longest))
        simulator, (rows, features) = self._env.simulator, batch.obs.shape
        ticks = min(self._longest, simulator.max_ticks)
        out = _Results(
            **{name: np.zeros(rows, np.int64) for name in ("duration", "hits")},
            **{name: np.empty(rows, bool) for name in ("terminated", "truncated", "aborted")},
            paused=np.zeros(rows, bool),
            obs=np.empty((rows, ticks, features), np.float32),
            acts=np.empty((rows, ticks), np.float32),
            feasible=np.ones((rows, self._options), bool),
        )
        job = simulator.replay, simulator.state, self._settings, batch, out
        # Scenes that are close in time hold the same vehicles, whose paths are then in the cache.
        going = order = simulator.frames[batch.rows].argsort()
        while len(going):
            self._share_out(_run_rows, job, going)
            if self._settings.pauses:
                self._call_users_code(batch, out, going)
            going = going[out.paused[going]]
        if self._rules or self._checks.comfort_rules:
            self._mask_with_rules(job, order[~out.terminated[order]])
        return self._gather(batch, out)

    def _share_out(self, work: Callable[..., None], job: _Job, order: Array) -> None:
        def on_this_thread(own: _Scratch, counter: Array) -> None:
            work(job, order, own._replace(checks=own.checks.with_tables(job[0].waypoints)), counter)

        share_out(on_this_thread, (), self._scratch[: 1 + len(order) // ROWS_PER_THREAD])

    def _mask_with_rules(self, job: _Job, going: Array) -> None:
        """Give the user's rules their say in the next masks of the rows `going`."""
        if not len(going):
            return
        *_, batch, out = job
        snapshot, count = self._env.snapshot(batch.rows[going]), len(self._settings.targets.ticks)
        plans = self._target_plans(snapshot)
        if self._rules:
            rated = self._checks.rated_plans(*plans, evades=self._options > count)
            out.feasible[going, : rated[0].shape[1]] = self._rules.allow(snapshot, *rated)
            self._share_out(_mask_rows, job, going)
        safe = out.feasible[going, :count]
        out.feasible[going, :count] = self._checks.comfortable(snapshot, *plans, safe)

    def _call_users_code(self, batch: OptionBatch, out: _Results, moved: Array) -> None:
        """After a tick of the rows `moved`, fill in the user's features and ask their rules."""
        snapshot, observer = self._env.snapshot(batch.rows[moved]), self._env.observer
        if observer.features:
            values = observer._feature_values(snapshot)
            out.obs[moved, out.duration[moved] - 1, observer._feature_columns] = values
        if self._rules and len(asked := np.flatnonzero(out.paused[moved] & ~batch.forced[moved])):
            rows = moved[asked]
            accel, left = (
                batch.plans["accel"][rows],
                batch.plans["ticks"][rows] - out.duration[rows],
            )
            allowed = self._rules.allow(snapshot.take(asked), accel[:, None], left[:, None])[:, 0]
            out.aborted[rows], out.paused[rows] = ~allowed, allowed

    def _make_room(self, longest: int) -> None:
        """Allocate each thread's scratch space for plans of up to `longest` ticks."""
        vehicles, observer = self._env.simulator.vehicles, self._env.observer
        ticks = len(vehicles) * min(longest, self._settings.max_ticks)
        cause = f"num_envs={len(vehicles)} and options of ticks={longest}"
        check_observations_fit(observer.space, ticks, cause)
        self._longest, targets = longest, self._settings.targets
        self._scratch = [
            _Scratch(
                SpatialIndex.empty(vehicles),
                ObserverParams.of(observer),
                CheckParams.of(self._checks, targets, longest),
                np.empty_like(vehicles[0]),
            )
            for _ in range(self._threads)
        ]

    def _gather(self, batch: OptionBatch, out: _Results) -> OptionResults:
        """Line up the ticks that ran, and tell the env which episodes have ended."""
        simulator, (rows, features) = self._env.simulator, batch.obs.shape
        ends = out.duration.cumsum()
        tick_obs, next_obs = (np.empty((n, features), np.float32) for n in (ends[-1], rows))
        tick_acts, rewards = np.empty((ends[-1], 1), np.float32), np.zeros(ends[-1])
        packed = next_obs, tick_obs, tick_acts
        threads = range(min(self._threads, 1 + rows // _ROWS_PER_COPYING_THREAD))
        share_out(_pack, (batch.obs, out, ends, packed), threads)
        ended = (out.terminated | out.truncated).nonzero()[0]
        timed_out = simulator.ticks[batch.rows[ended]] >= simulator.max_ticks
        over = ended[out.terminated[ended] | timed_out]  # the env knows nothing of `ticks_left`
        endings = batch.rows[over], out.hits[over], out.terminated[over]
        rewards[ends[over] - 1], infos = self._env.end_episodes(*endings)
        flags = out.terminated, out.truncated, out.aborted
        return OptionResults(out.duration, *flags, *packed, rewards, infos, out.feasible)


@kernel(inline=False)
def _mask_row(job: _Job, row: int, own: _Scratch) -> None:
    replay, state, settings, batch, out = job
    present = state.vehicles[batch.rows[row]][: state.counts[batch.rows[row]]]
    if not settings.knows_routes:
        copy_without_routes(present, 0, own.sensed)
        present = own.sensed[: len(present)]
    slots = own.spatial.slots[all_slots(own.spatial, len(present))]
    find_feasible(replay.waypoints, present, slots, settings.targets, own.checks, out.feasible[row])


@kernel
def _run_row(job: _Job, row: int, own: _Scratch) -> None:
    """Run one row's plan until it pauses or ends, and find the options that are feasible next."""
    replay, state, settings, batch, out = job
    scene, plan, forced = batch.rows[row], batch.plans[row], batch.forced[row]
    ego, waypoints = state.vehicles[scene, 0], replay.waypoints
    elapsed, aborted, paused = out.duration[row], False, False
    while not paused:
        # `VelocityPlanner.act` and `DrivingBatch.step`
        accel = plan.accel
        if own.checks.is_guaranteed and (forced or elapsed == 0):  # or it has just been checked
            present = state.vehicles[scene][: state.counts[scene]]
            if not settings.knows_routes:
                copy_without_routes(present, 0, own.sensed)
                present = own.sensed[: len(present)]
            accel = enforced(waypoints, present, accel, own.checks)
        ego.accel = out.acts[row, elapsed] = np.float32(max(accel, -ego.speed / TICK_S))
        advance_scene(replay, state, scene, own.spatial)
        elapsed += 1
        present = state.vehicles[scene][: state.counts[scene]]
        slots = own.spatial.slots[all_slots(own.spatial, len(present))]
        hit = find_hit(present, 0, slots)
        if not settings.knows_routes:
            copy_without_routes(present, 0, own.sensed)
            present = own.sensed[: len(present)]
        observe(waypoints, present, 0, slots, own.observer, out.obs[row, elapsed - 1])
        terminated = hit >= 0 or ego.s >= ego.path_length
        truncated = state.ticks[scene] >= settings.max_ticks or elapsed >= batch.ticks_left[row]
        # `VelocityPlanner.status`. A forced fallback is never aborted.
        if (
            terminated
            or truncated
            or elapsed >= plan.ticks
            or (forced and settings.redecide_forced)
        ):
            break
        if not forced:
            left = plan.ticks - elapsed
            aborted = not may_go_on(waypoints, present, slots, plan.accel, left, own.checks)
            if aborted:
                break
        paused = settings.pauses
    out.duration[row], out.hits[row], out.aborted[row] = elapsed, hit, aborted
    out.terminated[row], out.truncated[row] = terminated, truncated and not terminated
    out.paused[row] = paused
    if settings.masks_at_once and not paused and not terminated:
        _mask_row(job, row, own)


@kernel
def _run_rows(job: _Job, order: Array, own: _Scratch, counter: Array) -> None:
    """One thread's work: claim the next few rows of `order` and run them, until none is left."""
    first = claim(counter, _ROWS_PER_CLAIM)
    while first < len(order):
        for row in order[first : first + _ROWS_PER_CLAIM]:
            _run_row(job, row, own)
        first = claim(counter, _ROWS_PER_CLAIM)


@kernel
def _mask_rows(job: _Job, order: Array, own: _Scratch, counter: Array) -> None:
    """Like `_run_rows`, for the masks alone."""
    first = claim(counter, _ROWS_PER_CLAIM)
    while first < len(order):
        for row in order[first : first + _ROWS_PER_CLAIM]:
            _mask_row(job, row, own)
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
