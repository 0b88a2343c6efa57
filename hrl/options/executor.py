"""The one loop that runs options on an env."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hrl.errors import InputError, check_count, check_range
from hrl.options.buffer import TickBuffer
from hrl.options.rules import OptionRules
from hrl.protocols import Array, BatchedEnv, Planner, RewardModel, Situation
from hrl.returns import option_returns
from hrl.rewards import checked_rewards
from hrl.spaces import allocate
from hrl.transitions import Decisions, Transitions


class OptionsExecutor:
    """Runs one option in each of a batch of rows, to its end. A row never resets by itself.

    Args:
        env: the low-level env.
        planner: the options. With `None` the policy is flat: it chooses the env's actions.
        reward_model: replaces the env's reward. It is called once a step, on all its ticks.
        gamma: the discount for each tick within an option's reward.
        on_infeasible: what a masked choice does: `raise`, or run the `fallback` and be counted.
        redecide_forced: decide again after each tick of a forced fallback.
        buffer_size: keep this many low-level observations for `sample_ll`.

    Attributes:
        obs, mask, forced, infos: each row's present state.
        substitutions: how many masked choices have been replaced.
    """

    _STATE = (
        "env",
        "obs",
        "mask",
        "forced",
        "infos",
        "substitutions",
        "_episode_ticks",
        "_running",
    )

    def __init__(
        self,
        env: BatchedEnv,
        planner: Planner | None,
        reward_model: RewardModel | None = None,
        *,
        gamma: float = 0.99,
        on_infeasible: str = "raise",
        redecide_forced: bool = False,
        buffer_size: int = 0,
    ) -> None:
        if not isinstance(env, BatchedEnv):
            raise InputError(
                f"expected a BatchedEnv, got a {type(env).__name__}; "
                "put Gymnasium envs into hrl.options.GymBatch"
            )
        check_range("gamma", gamma, 0, 1)
        check_count("buffer_size", buffer_size, least=0)
        self.env, self.gamma = env, gamma
        self.rules = OptionRules(
            planner, env.action_space, on_infeasible=on_infeasible, redecide_forced=redecide_forced
        )
        self.observation_space = self.rules.observation_space(env.observation_space)
        self.action_space = self.rules.option_space
        self.obs = allocate(env.observation_space, env.num_envs)
        self.mask = np.ones((env.num_envs, len(self.rules.names)), bool)
        self.forced = np.zeros(env.num_envs, bool)
        self.infos: list[dict[str, Any]] = [{} for _ in range(env.num_envs)]
        self.substitutions = 0
        self._buffer = TickBuffer(buffer_size) if buffer_size else None
        self._reward_model = reward_model
        self._episode_ticks = np.zeros(env.num_envs, np.int64)
        self._running = np.zeros(env.num_envs, bool)

    def reset(
        self,
        rows: Array | None = None,
        seeds: Sequence[int | None] | None = None,
        options: Sequence[dict[str, Any] | None] | None = None,
    ) -> None:
        """Start an episode in each of `rows`, by default in all."""
        rows = self._rows(rows)
        unset = [None] * len(rows)
        self.obs[rows], infos = self.env.reset(rows, seeds or unset, options or unset)
        for row in rows.tolist():
            self.infos[row] = infos.get(row, {})
        self._episode_ticks[rows], self._running[rows] = 0, True
        self._refresh_masks(rows)
        if self._buffer is not None and seeds and seeds[0] is not None:
            self._buffer.seed(seeds[0])

    def situation(self, rows: Array | None = None) -> Situation:
        """What a policy needs to decide for `rows`."""
        rows = self._rows(rows)
        first = self._episode_ticks[rows] == 0
        return Situation(rows, self.obs[rows], self.mask[rows], self.env.snapshot(rows), first)

    def step(
        self,
        choices: Any,
        rows: Array | None = None,
        *,
        max_episode_ticks: float = np.inf,
        on_tick: Callable[[Array], None] | None = None,
    ) -> Decisions:
        """Run the chosen option in each of `rows` until it ends, aborts or ends the episode.

        An episode is truncated at `max_episode_ticks`, also inside an option. After every tick
        `on_tick` is called with the rows that have moved.
        """
        rows = self._rows(rows)
        if np.count_nonzero(self._running.take(rows)) < len(rows):
            row = rows[self._running[rows].argmin()]
            raise InputError(
                f"expected reset() before a step of row {row}, "
                "got a step before the episode's start or after its end"
            )
        mask, forced = self.mask.take(rows, axis=0), self.forced.take(rows)
        options, substituted = self.rules.admit(choices, mask)
        self.substitutions += int(np.count_nonzero(substituted))
        ticks_left = max_episode_ticks - self._episode_ticks.take(rows)
        log, duration, terminated, truncated, aborted = self._run(
            rows, options, forced, ticks_left, on_tick
        )
        self._episode_ticks[rows] += duration
        going_on = rows
        if np.count_nonzero(ended := terminated | truncated):
            self._running[rows] = ~ended
            self.mask[rows[terminated]], self.forced[rows[terminated]] = True, False
            going_on = rows[~terminated]
        self._refresh_masks(going_on)
        tick_obs, tick_acts, tick_rewards = _by_decision(log, duration)
        decisions = Decisions(
            stream=rows,
            mask=mask,
            option=options,
            duration=duration,
            next_obs=self.obs.take(rows, axis=0),
            next_mask=self.mask.take(rows, axis=0),
            terminated=terminated,
            truncated=truncated,
            forced=forced,
            aborted=aborted,
            substituted=substituted,
            tick_obs=tick_obs,
            tick_acts=tick_acts,
            tick_rewards=checked_rewards(tick_rewards, len(tick_rewards), "the env"),
        )
        if self._reward_model is not None:
            scores = self._reward_model(*decisions.transitions())
            rewards = checked_rewards(scores, len(tick_rewards), "the reward model")
            decisions = replace(decisions, tick_rewards=rewards)
        if self._buffer is not None:
            self._buffer.add(decisions)
        return decisions

    def rewards(self, decisions: Decisions) -> Array:
        """Σ γᵏ rₖ for each decision."""
        return option_returns(decisions.tick_rewards, decisions.duration, self.gamma)

    def sample_ll(self, n: int) -> Transitions:
        """`n` of the latest low-level ticks, drawn uniformly. A reset's seed seeds the draws."""
        if self._buffer is None:
            raise InputError("sample_ll needs a buffer: set buffer_size above 0")
        return self._buffer.sample_ll(n)

    def _rows(self, rows: Array | None) -> Array:
        return np.arange(self.env.num_envs) if rows is None else np.array(rows, np.int64)

    def _run(
        self,
        rows: Array,
        options: Array,
        forced: Array,
        ticks_left: Array,
        on_tick: Callable[[Array], None] | None,
    ) -> tuple[list[tuple[Array, ...]], Array, Array, Array, Array]:
        """Each tick's log, and each option's duration, `terminated`, `truncated` and `aborted`.

        The loop's arrays hold the rows that still move. They shrink only when some stop, since
        with few rows the number of NumPy calls is all that a tick costs.
        """
        env, rules, log = self.env, self.rules, list[tuple[Array, ...]]()
        duration, elapsed = np.zeros((2, len(rows)), np.int64)
        terminated, truncated, aborted = np.zeros((3, len(rows)), bool)
        live, obs, snapshot = np.arange(len(rows)), self.obs.take(rows, axis=0), env.snapshot(rows)
        plans, soonest_end = rules.start(snapshot, options), ticks_left.min()

        def without(stop: Array) -> list[Array]:
            self.obs[rows[stop]], duration[live[stop]] = obs[stop], len(log)
            kept = (~stop).nonzero()[0]
            return [part.take(kept, axis=0) for part in (live, rows, obs, plans, forced, elapsed)]

        while True:
            actions = rules.act(snapshot, plans, elapsed)
            tick = env.step(rows, actions)
            log.append((live, obs, actions, np.array(tick.rewards, np.float64)))
            obs, elapsed = np.array(tick.obs, obs.dtype), elapsed + 1
            for row, info in tick.infos.items():
                self.infos[row] = info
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
        self.obs[rows], duration[live] = obs, len(log)
        return log, duration, terminated, truncated, aborted

    def _refresh_masks(self, rows: Array) -> None:
        if len(rows):
            self.mask[rows], self.forced[rows] = self.rules.masks(
                self.env.snapshot(rows), len(rows)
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
