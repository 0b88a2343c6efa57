"""The one loop that runs plans on any env."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hrl.options.checked_planner import OptionRules
from hrl.protocols import Array, BatchedEnv
from hrl.runners import OptionBatch, OptionResults


def run_plans(
    env: BatchedEnv,
    rules: OptionRules,
    orders: OptionBatch,
    snapshot: Any,
    on_tick: Callable[[Array], None] | None,
) -> OptionResults:
    """The loop's arrays hold the rows that still move. They shrink only when some stop, since
    with few rows the number of NumPy calls is all that a tick costs."""
    rows, obs, plans, forced, ticks_left = orders
    log, infos = list[tuple[Array, ...]](), dict[int, dict[str, Any]]()
    duration, elapsed = np.zeros((2, len(rows)), np.int64)
    terminated, truncated, aborted = np.zeros((3, len(rows)), bool)
    live, next_obs, soonest_end = np.arange(len(rows)), np.empty_like(obs), ticks_left.min()

    def without(stop: Array) -> list[Array]:
        next_obs[live[stop]], duration[live[stop]] = obs[stop], len(log)
        kept = (~stop).nonzero()[0]
        return [part.take(kept, axis=0) for part in (live, rows, obs, plans, forced, elapsed)]

    while True:
        actions = rules.act(snapshot, plans, elapsed)
        tick = env.step(rows, actions)
        log.append((live, obs, actions, np.array(tick.rewards, np.float64)))
        obs, elapsed = np.array(tick.obs, obs.dtype), elapsed + 1
        infos.update(tick.infos)
        if on_tick is not None:
            on_tick(rows)
        ended = tick.terminated | tick.truncated
        if len(log) >= soonest_end:
            ended = ended | (ticks_left[live] <= len(log))
        if count := np.count_nonzero(ended):
            terminated[live], truncated[live] = tick.terminated, ended & ~tick.terminated
            if count == len(live):
                break
            live, rows, obs, plans, forced, elapsed = without(ended)
        snapshot = env.snapshot(rows)
        stop, unsafe = rules.must_stop(snapshot, plans, elapsed, forced)
        if count := np.count_nonzero(stop):
            aborted[live] = unsafe
            if count == len(live):
                break
            live, rows, obs, plans, forced, elapsed = without(stop)
            snapshot = env.snapshot(rows)
    next_obs[live], duration[live] = obs, len(log)
    tick_obs, acts, rewards = _by_decision(log, duration)
    return OptionResults(
        duration, terminated, truncated, aborted, next_obs, tick_obs, acts, rewards, infos
    )


def _by_decision(log: Sequence[tuple[Array, ...]], duration: Array) -> list[Array]:
    """Reorder columns from tick after tick to decision after decision."""
    if len(duration) == 1:
        return [np.concatenate(column) for column in list(zip(*log, strict=True))[1:]]
    first_tick = np.cumsum(duration) - duration
    columns = [np.empty((duration.sum(), *part.shape[1:]), part.dtype) for part in log[0][1:]]
    for elapsed, (live, *parts) in enumerate(log):
        places = first_tick[live] + elapsed
        for column, part in zip(columns, parts, strict=True):
            column[places] = part
    return columns
