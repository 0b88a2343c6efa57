"""Options on a batched env: each row's state, its resets and its records."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_access import SeparateEnvs, call_method, has_attribute
from hrl.options.batches.env_results import CheckedBatch
from hrl.options.buffer import TickBuffer
from hrl.options.checked_planner import OptionRules
from hrl.options.loop import run_plans
from hrl.protocols import Array, BatchedEnv, Planner, RewardModel, Situation
from hrl.returns import option_returns
from hrl.rewards import checked_rewards
from hrl.runners import FusedPlanner, OptionBatch, OptionResults, OptionRunner, TrustedEnv
from hrl.runtime.checks import check_count, check_range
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
        threads: to share the rows among, where the planner can: `VelocityPlanner` does on a
            `DrivingBatch`. The results are the same for any number.

    Attributes:
        obs, mask, forced, infos: each row's present state.
        substitutions: how many masked choices have been replaced.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "env": "env",
        "obs": "obs",
        "mask": "mask",
        "forced": "forced",
        "infos": "infos",
        "substitutions": "substitutions",
        "episode_ticks": "_episode_ticks",
        "running": "_running",
    }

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
        threads: int = 1,
    ) -> None:
        if not isinstance(env, BatchedEnv):
            raise InputError(
                f"expected a BatchedEnv, got a {type(env).__name__}; "
                "put Gymnasium envs into hrl.options.GymBatch"
            )
        for space in (env.observation_space, env.action_space):
            if space.shape is None:
                raise InputError(
                    f"expected a BatchedEnv whose spaces hold arrays, got {space}; "
                    "hrl.trees.TreeBox holds nested values as rows"
                )
        check_range("gamma", gamma, 0, 1)
        check_count("buffer_size", buffer_size, least=0)
        check_count("threads", threads)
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
        self._fused: OptionRunner | None = None
        if isinstance(planner, FusedPlanner):
            self._fused = planner.fused_runner(
                env, redecide_forced=redecide_forced, threads=threads
            )
        # Batches of Gymnasium envs check each env's results, and our own envs may opt out.
        is_checked = self._fused is not None or isinstance(env, SeparateEnvs)
        needs_checks = not is_checked and (not isinstance(env, TrustedEnv) or env._needs_checks)
        self._checked: BatchedEnv = CheckedBatch(env) if needs_checks else env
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
        self.obs[rows], infos = self._checked.reset(rows, seeds or unset, options or unset)
        for row in rows.tolist():
            self.infos[row] = infos.get(row, {})
        self._episode_ticks[rows], self._running[rows] = 0, True
        self._refresh_masks(rows)
        if self._buffer is not None and seeds and seeds[0] is not None:
            self._buffer.seed(seeds[0])

    def situation(self, rows: Array | None = None) -> Situation:
        """What a policy needs to decide for `rows`."""
        rows = self._rows(rows)
        obs, mask = self.obs.take(rows, axis=0), self.mask.take(rows, axis=0)
        first = self._episode_ticks[rows] == 0
        return Situation(rows, obs, mask, self.env.snapshot(rows), first)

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
        plans = self.rules.start(snapshot := self.env.snapshot(rows), options)
        ticks_left = float(max_episode_ticks) - self._episode_ticks.take(rows)
        orders = OptionBatch(rows, self.obs.take(rows, axis=0), plans, forced, ticks_left)
        if self._fused is not None and on_tick is None:
            ran = self._fused(orders)
        else:
            ran = run_plans(self._checked, self.rules, orders, snapshot, on_tick)
        self._take_over(rows, ran)
        tick_rewards = ran.tick_rewards
        decisions = Decisions(
            stream=rows,
            mask=mask,
            option=options,
            duration=ran.duration,
            next_obs=ran.next_obs,
            next_mask=self.mask.take(rows, axis=0),
            terminated=ran.terminated,
            truncated=ran.truncated,
            forced=forced,
            aborted=ran.aborted,
            substituted=substituted,
            tick_obs=ran.tick_obs,
            tick_acts=ran.tick_acts,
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

    def _action_masks(self, rows: Array) -> Array:
        """The masks for sb3-contrib. A flat policy gets those of its envs' `action_masks()`."""
        if (envs := self._masking_envs) is None:
            return self.mask[rows]
        return np.array(envs._map_envs(partial(call_method, name="action_masks"), rows), bool)

    @cached_property
    def _masking_envs(self) -> SeparateEnvs | None:
        if not self.rules.is_flat or not isinstance(env := self.env, SeparateEnvs):
            return None
        have_masks = env._map_envs(partial(has_attribute, name="action_masks"), self._rows(None))
        return env if all(have_masks) else None

    def _rows(self, rows: Array | None) -> Array:
        return np.arange(self.env.num_envs) if rows is None else np.array(rows, np.int64)

    def _take_over(self, rows: Array, ran: OptionResults) -> None:
        """Bring each row's present state up to date."""
        self.obs[rows] = ran.next_obs
        self._episode_ticks[rows] += ran.duration
        for row, info in ran.infos.items():
            self.infos[row] = info
        if ran.feasible is not None:
            self.mask[rows], self.forced[rows] = self.rules.with_fallback(ran.feasible)
        going_on = rows
        if np.count_nonzero(ended := ran.terminated | ran.truncated):
            self._running[rows], over = ~ended, rows[ran.terminated]
            self.mask[over], self.forced[over] = True, False
            going_on = rows[~ran.terminated]
        if ran.feasible is None:
            self._refresh_masks(going_on)

    def _refresh_masks(self, rows: Array) -> None:
        if len(rows):
            self.mask[rows], self.forced[rows] = self.rules.masks(
                self.env.snapshot(rows), len(rows)
            )
