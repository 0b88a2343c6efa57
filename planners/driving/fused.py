"""A whole decision of velocity options on the driving benchmark, as one kernel.

The executor's loop moves every scene by a tick, and so has pushed a scene out of the processor's
cache by the time that it comes back. Here a scene runs its option to the end, and the scenes are
shared out among threads. The parts are those of the loop, and a test holds the results equal.
"""

from typing import NamedTuple

import numpy as np

from hrl.driving.envs.speed import KernelAccess
from hrl.driving.kinematics.broad_phase import Sweep, everyone
from hrl.driving.kinematics.traffic import TICK_S, copy_without_routes
from hrl.driving.perception.observations import Sight, check_observations_fit, observe, sight_of
from hrl.driving.simulator.collisions import find_hit
from hrl.driving.simulator.kernels import Scenes, advance_scene
from hrl.driving.simulator.script import Script
from hrl.protocols import Array
from hrl.runners import OptionBatch, OptionResults
from hrl.runtime.compiling import kernel
from hrl.runtime.threads import claim, share_out
from planners.driving.shields.conflicts import Check, find_conflicts
from planners.driving.shields.constant_speed import Shield, check_of
from planners.driving.targets import Targets, accel_towards

_ROWS_A_CLAIM = 8
_ROWS_A_THREAD = 32  # fewer are done before another thread has woken
_ROWS_A_COPYING_THREAD = 1024


class _Settings(NamedTuple):
    targets: Targets
    max_ticks: int
    is_shielded: bool
    knows_routes: bool
    redecide_forced: bool


class _Results(NamedTuple):
    """By row. `acts` has a place for each tick, and `obs` for the state after each."""

    duration: Array
    hits: Array
    terminated: Array
    truncated: Array
    aborted: Array
    obs: Array
    acts: Array
    feasible: Array


class _Scratch(NamedTuple):
    sweep: Sweep
    sight: Sight
    check: Check
    known: Array
    accel: Array
    ticks: Array
    culprit: Array
    when: Array


class FusedRun:
    """An `OptionRunner`. `options` counts the targets and any fallback; `longest` is in ticks."""

    def __init__(
        self,
        env: KernelAccess,
        targets: Targets,
        shield: Shield | None,
        *,
        options: int,
        longest: int,
        redecide_forced: bool,
        threads: int,
    ) -> None:
        self._env, self._options = env, options
        self._longest = min(longest, env.simulator.max_ticks)
        scenes = len(env.simulator.counts)
        cause = f"num_envs={scenes} and options of ticks={longest}"
        check_observations_fit(env.observer.space, scenes * self._longest, cause)
        flags = shield is not None, env.knows_routes, bool(redecide_forced)
        self._settings = _Settings(targets, int(env.simulator.max_ticks), *flags)
        vehicles, count = env.simulator.vehicles, len(targets.ticks)
        self._scratch = [
            _Scratch(
                Sweep.of(vehicles),
                sight_of(env.observer),
                check_of(shield or Shield(), count, longest if shield else 0),
                np.empty_like(vehicles[0]),
                np.empty(count),
                *np.empty((3, count), np.int64),
            )
            for _ in range(threads)
        ]

    def __call__(self, orders: OptionBatch) -> OptionResults:
        count, places, simulator = len(orders.rows), self._longest, self._env.simulator
        self._env.check_running(orders.rows)
        out = _Results(
            **{name: np.empty(count, np.int64) for name in ("duration", "hits")},
            **{name: np.empty(count, bool) for name in ("terminated", "truncated", "aborted")},
            obs=np.empty((count, places, orders.obs.shape[1]), np.float32),
            acts=np.empty((count, places), np.float32),
            feasible=np.zeros((count, self._options), bool),
        )
        # Scenes that are close in time hold the same vehicles, whose paths are then in the cache.
        by_time = simulator.frames[orders.rows].argsort()
        given = simulator.script, simulator.state, self._settings, orders, by_time, out
        scratch = self._scratch[: 1 + count // _ROWS_A_THREAD]
        share_out(_run_rows, given, scratch)

        ends, features = out.duration.cumsum(), orders.obs.shape[1]
        tick_obs, next_obs = (np.empty((n, features), np.float32) for n in (ends[-1], count))
        tick_acts, rewards = np.empty((ends[-1], 1), np.float32), np.zeros(ends[-1])
        lanes = range(min(len(scratch), 1 + count // _ROWS_A_COPYING_THREAD))
        share_out(_pack, (orders.obs, out, ends, tick_obs, tick_acts, next_obs), lanes)
        ended = (out.terminated | out.truncated).nonzero()[0]
        timed_out = simulator.ticks[orders.rows[ended]] >= simulator.max_ticks
        over = ended[out.terminated[ended] | timed_out]  # the env knows nothing of `ticks_left`
        rewards[ends[over] - 1], infos = self._env.conclude(
            orders.rows[over], out.hits[over], out.terminated[over]
        )
        return OptionResults(
            out.duration,
            out.terminated,
            out.truncated,
            out.aborted,
            next_obs=next_obs,
            tick_obs=tick_obs,
            tick_acts=tick_acts,
            tick_rewards=rewards,
            infos=infos,
            feasible=out.feasible,
        )


@kernel(inline=False)
def _look(waypoints: Array, present: Array, accel: Array, ticks: Array, own: _Scratch) -> None:
    slots = own.sweep.slots[everyone(own.sweep, len(present))]
    find_conflicts(waypoints, present, 0, slots, own.check, accel, ticks, own.culprit, own.when)


@kernel
def _run_row(
    script: Script,
    state: Scenes,
    settings: _Settings,
    orders: OptionBatch,
    out: _Results,
    own: _Scratch,
    row: int,
) -> None:
    scene, plan, forced = orders.rows[row], orders.plans[row], orders.forced[row]
    ego, waypoints, targets = state.vehicles[scene, 0], script.waypoints, settings.targets
    elapsed, aborted = 0, False
    while True:
        ego.accel = out.acts[row, elapsed] = np.float32(max(plan.accel, -ego.speed / TICK_S))
        advance_scene(script, state, scene, own.sweep)
        elapsed += 1
        known = state.vehicles[scene][: state.counts[scene]]
        slots = own.sweep.slots[everyone(own.sweep, len(known))]
        hit = find_hit(known, 0, slots)
        if not settings.knows_routes:
            copy_without_routes(known, 0, own.known)
            known = own.known[: len(slots)]
        observe(waypoints, known, 0, slots, own.sight, out.obs[row, elapsed - 1])
        terminated = hit >= 0 or ego.s >= ego.path_length
        truncated = state.ticks[scene] >= settings.max_ticks or elapsed >= orders.ticks_left[row]
        if terminated or truncated or elapsed >= plan.ticks:
            break
        if forced:
            if settings.redecide_forced:
                break
        elif settings.is_shielded:
            own.accel[0], own.ticks[0] = plan.accel, plan.ticks - elapsed
            _look(waypoints, known, own.accel[:1], own.ticks, own)
            aborted = own.culprit[0] >= 0
            if aborted:
                break
    out.duration[row], out.hits[row], out.aborted[row] = elapsed, hit, aborted
    out.terminated[row], out.truncated[row] = terminated, truncated and not terminated
    if settings.is_shielded and not terminated:
        for option in range(len(own.accel)):
            own.accel[option] = accel_towards(targets, option, ego.speed)
        _look(waypoints, known, own.accel, targets.ticks, own)
    for option in range(len(own.accel)):
        out.feasible[row, option] = not settings.is_shielded or own.culprit[option] < 0


@kernel
def _run_rows(
    script: Script,
    state: Scenes,
    settings: _Settings,
    orders: OptionBatch,
    sequence: Array,
    out: _Results,
    own: _Scratch,
    counter: Array,
) -> None:
    first = claim(counter, _ROWS_A_CLAIM)
    while first < len(orders.rows):
        for row in sequence[first : first + _ROWS_A_CLAIM]:
            _run_row(script, state, settings, orders, out, own, row)
        first = claim(counter, _ROWS_A_CLAIM)


@kernel
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _pack(
    obs: Array,
    out: _Results,
    ends: Array,
    tick_obs: Array,
    tick_acts: Array,
    next_obs: Array,
    lane: int,
    counter: Array,
) -> None:
    """The ticks that ran, one decision after another."""
    first = claim(counter, _ROWS_A_THREAD)
    while first < len(ends):
        for row in range(first, min(first + _ROWS_A_THREAD, len(ends))):
            ticks = out.duration[row]
            start = ends[row] - ticks
            for tick in range(ticks):
                _copy(out.obs[row, tick - 1] if tick else obs[row], tick_obs[start + tick])
                tick_acts[start + tick, 0] = out.acts[row, tick]
            _copy(out.obs[row, ticks - 1], next_obs[row])
        first = claim(counter, _ROWS_A_THREAD)
