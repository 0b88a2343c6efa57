"""`OptionsExecutor`: runs one option in each row of a batched env, from its start to its end."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, cast

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.action_masks import ActionMasks
from hrl.options.batches.env_access import SeparateEnvs
from hrl.options.batches.env_masks import mask_method
from hrl.options.batches.env_results import CheckedBatch, ResetOptions, Seeds
from hrl.options.buffer import TickBuffer
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.running_options import RunningOptions
from hrl.protocols import Array, BatchedEnv, Planner, RewardModel, Situation
from hrl.returns import option_returns
from hrl.rewards import checked_rewards
from hrl.runners import FusedPlanner, OptionBatch, OptionResults, OptionRunner, TrustedEnv
from hrl.runtime.checks import check_count, check_range
from hrl.runtime.threads import sharing_rows
from hrl.transitions import Decisions, Transitions


class _RowState:
    """An attribute of the executor that its `RunningOptions` holds under the name `name`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, executor: Any, owner: type) -> Any:
        return self if executor is None else vars(executor._options)[self._name]

    def __set__(self, executor: Any, value: Array) -> None:
        setattr(executor._options, self._name, value)


class OptionsExecutor:
    """Runs one option in each of a batch of rows, to its end. A row never resets by itself.

    Args:
        env: the low-level env. If it has a method `action_masks(rows)`, no action that this rules
            out is sent to it.
        planner: the options. With `None` the policy is flat: it chooses the env's actions.
        reward_model: replaces the env's reward. It is called once a step, on all its ticks.
        gamma: the discount γ for each tick within an option's reward.
        on_infeasible: what a masked choice does. With `"raise"` it raises `MaskedOptionError`.
            With `"fallback"` the fallback runs in its place, and is counted.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        buffer_size: how many low-level observations to keep for `sample_ll`.
        threads: how many threads share the scenes of a driving or steering env. The results are
            the same for any number.

    Attributes:
        obs: (num_envs, ...) each row's present observation.
        mask: (num_envs, options) which options each row may choose now.
        forced: (num_envs,) whether nothing is feasible, so that the mask holds just the fallback.
        infos: each row's latest info.
        substitutions: how many masked choices have been replaced.
    """

    obs, mask, forced = _RowState("obs"), _RowState("mask"), _RowState("forced")
    _episode_ticks, _keys = _RowState("episode_ticks"), _RowState("keys")

    _STATE: ClassVar[dict[str, str]] = {
        "env": "env",
        "obs": "obs",
        "mask": "mask",
        "forced": "forced",
        "infos": "infos",
        "substitutions": "substitutions",
        "episode_ticks": "_episode_ticks",
        "running": "_in_episode",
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
        for space in (spaces := (env.observation_space, env.action_space)):
            if space.shape is None:
                raise InputError(
                    f"expected a BatchedEnv whose spaces hold arrays, got {space}; "
                    "hrl.trees.TreeBox holds nested values as rows"
                )
        check_range("gamma", gamma, 0, 1)
        check_count("buffer_size", buffer_size, least=0)
        check_count("threads", threads)
        self.env, self.gamma, self._threads = env, gamma, threads
        self.checked_planner = CheckedPlanner(
            planner, env.action_space, on_infeasible=on_infeasible, redecide_forced=redecide_forced
        )
        if self.checked_planner.draws:
            self._STATE = self._STATE | {"keys": "_keys"}  # type: ignore[misc]
        self.observation_space = self.checked_planner.observation_space(env.observation_space)
        self.action_space = self.checked_planner.option_space
        self.infos: list[dict[str, Any]] = [{} for _ in range(env.num_envs)]
        self.substitutions = 0
        self._env_masks = None
        if getattr(env, "_has_masks", True) and (masks_of := mask_method(env, "rows")):
            self._env_masks = ActionMasks(self.checked_planner, spaces[1], masks_of, "the policy")
        self._options = RunningOptions(self.checked_planner, *spaces, env.num_envs, self._env_masks)
        self._in_episode = np.zeros(env.num_envs, bool)
        self._buffer = TickBuffer(buffer_size) if buffer_size else None
        self._reward_model = reward_model
        self._fused: OptionRunner | None = None
        # The class must have it too: a wrapper's `__getattr__` would pass on the inner kernel.
        has_kernel = isinstance(planner, FusedPlanner) and issubclass(type(planner), FusedPlanner)
        if has_kernel and self._env_masks is None:
            self._fused = cast(FusedPlanner, planner)._fused_runner(
                env, redecide_forced=redecide_forced, threads=threads
            )
        # Batches of Gymnasium envs check each env's results, and our own envs may opt out.
        is_checked = self._fused is not None or isinstance(env, SeparateEnvs)
        needs_checks = not is_checked and (not isinstance(env, TrustedEnv) or env._needs_checks)
        self._checked_env: BatchedEnv | CheckedBatch = CheckedBatch(env) if needs_checks else env

    def reset(
        self,
        rows: Array | None = None,
        seeds: Seeds | None = None,
        options: ResetOptions | None = None,
    ) -> None:
        """Start an episode in each of `rows`.

        Args:
            rows: (rows,) the numbers of the rows. By default all are reset.
            seeds: a seed or `None` for each of `rows`. The first also seeds `sample_ll`.
            options: the `options` of Gymnasium's `reset`, or `None`, for each of `rows`.
        """
        rows = self._rows(rows)
        unset = [None] * len(rows)
        with sharing_rows(self._threads):
            obs, infos = self._checked_env.reset(rows, seeds or unset, options or unset)
            for row in rows.tolist():
                self.infos[row] = infos.get(row, {})
            self._in_episode[rows] = True
            self._options.seed(rows, seeds or unset)
            self._options.begin_episodes(rows, obs, self.env.snapshot)
        if self._buffer is not None and seeds and seeds[0] is not None:
            self._buffer.seed(seeds[0])

    def situation(self, rows: Array | None = None) -> Situation:
        """What a policy needs to decide: observations, masks and the planner's snapshot.

        Args:
            rows: (rows,) the rows that must decide. By default all do.
        """
        rows = self._rows(rows)
        return self._options.situation(rows, self.env.snapshot(rows))

    def step(
        self,
        choices: Any,
        rows: Array | None = None,
        *,
        max_episode_ticks: float = np.inf,
        on_tick: Callable[[Array], None] | None = None,
    ) -> Decisions:
        """Run the chosen option in each row until it finishes, is aborted or ends the episode.

        Args:
            choices: (rows,) the index of an option for each row. Without a planner they are the
                low-level actions, `(rows, ...)`, and with parameters `hrl.spaces.Choices`.
            rows: (rows,) the rows to step. By default all are stepped.
            max_episode_ticks: an episode is truncated at this many ticks, also inside an option.
            on_tick: called after every tick with the rows that have moved. It makes the step use
                the general loop, and not a planner's kernel.

        Returns:
            One decision record for each of `rows`, in their order.

        Raises:
            MaskedOptionError: a choice is masked, and `on_infeasible` is `"raise"`.
            InputError: a row has not been reset since its episode ended.
        """
        rows, running = self._rows(rows), self._options
        if np.count_nonzero(self._in_episode[rows]) < len(rows):
            raise InputError(
                f"expected reset() before a step of row {rows[self._in_episode[rows].argmin()]}, "
                "got a step before the episode's start or after its end"
            )
        with sharing_rows(self._threads):
            plans = running.start(rows, choices, snapshot := self.env.snapshot(rows))
            if self._fused is not None and on_tick is None:
                ticks_left = float(max_episode_ticks) - running.episode_ticks[rows]
                obs, forced = running.obs.take(rows, axis=0), running.forced[rows]
                ran = self._fused(OptionBatch(rows, obs, plans, forced, ticks_left))
            else:
                ran = self._run_to_end(rows, snapshot, max_episode_ticks, on_tick)
            for row, info in ran.infos.items():
                self.infos[row] = info
            self._in_episode[rows] = ~(ran.terminated | ran.truncated)
            decisions = running.finish(rows, ran, self.env.snapshot)
        self.substitutions += int(np.count_nonzero(decisions.substituted))
        if self._reward_model is not None:
            scores = self._reward_model(*decisions.transitions())
            rewards = checked_rewards(scores, len(ran.tick_rewards), "the reward model")
            decisions = replace(decisions, tick_rewards=rewards)
        if self._buffer is not None:
            self._buffer.add(decisions)
        return decisions

    def rewards(self, decisions: Decisions) -> Array:
        """The reward of each decision, Σ γᵏ rₖ over its ticks k = 0, 1, …, as `(decisions,)`.

        Args:
            decisions: records from `step`.
        """
        return option_returns(decisions.tick_rewards, decisions.duration, self.gamma)

    def sample_ll(self, n: int) -> Transitions:
        """Draw uniformly from the latest low-level ticks. It needs a `buffer_size` above 0.

        Args:
            n: how many different ticks to draw.
        """
        if self._buffer is None:
            raise InputError("sample_ll needs a buffer: set buffer_size above 0")
        return self._buffer.sample_ll(n)

    def _run_to_end(
        self, rows: Array, snapshot: Any, max_ticks: float, on_tick: Callable[[Array], None] | None
    ) -> OptionResults:
        """The general loop: step the rows whose options go on, until none is left."""
        running, snapshots = self._options, self.env.snapshot
        moving, infos = rows, dict[int, dict[str, Any]]()
        while len(moving):
            actions = running.act(moving, snapshots(moving) if snapshot is None else snapshot)
            tick = self._checked_env.step(moving, actions)
            infos.update(tick.infos)
            if on_tick is not None:
                on_tick(moving)
            moving, snapshot = running.advance(moving, tick, snapshots, max_ticks)
        return running.results(rows, infos)

    def _action_masks(self, rows: Array) -> Array:
        """The masks for sb3-contrib. Unlike `mask`, they cover flat MultiDiscrete actions too."""
        is_wide = isinstance(self.action_space, gym.spaces.MultiDiscrete)
        if is_wide and self._env_masks and (allowed := self._env_masks.allowed(rows)) is not None:
            return allowed
        return self.mask[rows]

    def _rows(self, rows: Array | None) -> Array:
        return np.arange(self.env.num_envs) if rows is None else np.array(rows, np.int64)
