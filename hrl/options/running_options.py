"""Running options, tick by tick, where rows cannot wait for one another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.options.action_masks import ActionMasks, Snapshots
from hrl.options.checked_planner import OptionRules
from hrl.policies.sampling import sample_choices
from hrl.protocols import Array, Policy, Situation, Tick
from hrl.rewards import checked_rewards
from hrl.spaces import allocate
from hrl.transitions import Decisions


class OptionTracker:
    """Keeps each row's running option and its ticks, for a loop that somebody else owns.

    The executor runs an option to its end in one call. Here a call is one tick, so each row
    decides in its own time. Both apply the same `OptionRules`. Rows are added as they are named.

    Attributes:
        state: a record for each row, with its `obs` and its running `option`.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "state": "_stored_state",
        "ticks": "_ticks",
        "plans": "_plans",
    }

    def __init__(
        self,
        rules: OptionRules,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        action_masks: ActionMasks | None = None,
    ) -> None:
        def field(space: gym.Space[Any]) -> tuple[Any, ...]:
            return space.dtype, allocate(space, 0).shape[1:]

        self._rules, self._action_masks = rules, action_masks
        flags = [(name, bool) for name in ("forced", "substituted", "first")]
        self.state = np.zeros(
            0,
            [
                ("obs", *field(observation_space)),
                ("mask", bool, (len(rules.names),)),
                ("option", *field(rules.record_space)),
                ("elapsed", np.int64),
                ("log_prob", np.float32),
                *flags,
            ],
        )
        tick = [("obs", *field(observation_space)), ("action", *field(action_space))]
        self._ticks = np.zeros((0, 1), [*tick, ("reward", np.float64)])
        self._plans: Array | None = None

    @property
    def _stored_state(self) -> Array:
        return self.state

    @_stored_state.setter
    def _stored_state(self, stored: Array) -> None:
        """Field by field. A log-probability that was not stored is unknown."""
        self.state = np.zeros(len(stored), self.state.dtype)
        self.state["log_prob"] = np.nan
        for name in stored.dtype.names or ():
            self.state[name] = stored[name]

    def begin(self, rows: Array, obs: Array, snapshots: Snapshots) -> None:
        """Start an episode in each of `rows`."""
        if rows.max() >= len(self.state):
            self.state = _grown(self.state, 2 * rows.max() + 1)
            self._ticks = _grown(self._ticks, len(self.state))
        state = self.state
        state["obs"][rows], state["elapsed"][rows], state["first"][rows] = obs, 0, True
        self._refresh_masks(rows, snapshots)

    def act(self, rows: Array, policy: Policy, snapshots: Snapshots, first_row: int = 0) -> Array:
        """The next action of each row. Those without a running option ask `policy` for one.

        The policy sees the rows numbered from `first_row`. Trackers that share a policy need
        different numbers, or their rows would share its memory.
        """
        state, rules = self.state, self._rules
        if len(idle := rows[state["elapsed"][rows] == 0]):
            snapshot, mask = snapshots(idle), state["mask"][idle]
            obs, first = state["obs"][idle], state["first"][idle]
            seen = Situation(idle + first_row, obs, mask.copy(), snapshot, first)
            choices, log_prob = sample_choices(policy, seen)
            options, state["substituted"][idle] = rules.admit(choices, mask)
            state["log_prob"][idle] = np.nan if log_prob is None else log_prob
            plans = rules.start(snapshot, options)
            self._plans = _grown(plans[:0] if self._plans is None else self._plans, len(state))
            self._plans[idle], state["option"][idle], state["first"][idle] = plans, options, False
        assert self._plans is not None
        elapsed = state["elapsed"][rows]
        actions = rules.act(snapshots(rows), self._plans[rows], elapsed)
        if self._action_masks is not None:
            self._action_masks.check(rows, actions)
        if elapsed.max() >= self._ticks.shape[1]:
            self._ticks = np.concatenate([self._ticks, np.zeros_like(self._ticks)], axis=1)
        self._ticks["obs"][rows, elapsed] = state["obs"][rows]
        self._ticks["action"][rows, elapsed] = actions
        return actions

    def advance(self, rows: Array, tick: Tick, snapshots: Snapshots) -> Decisions | None:
        """Note what the actions did. Gives the records of the options that have now ended."""
        assert self._plans is not None
        state, rewards = self.state, checked_rewards(tick.rewards, len(rows), "the env")
        self._ticks["reward"][rows, state["elapsed"][rows]] = rewards
        state["obs"][rows] = tick.obs
        state["elapsed"][rows] += 1
        terminated, truncated = tick.terminated, tick.truncated & ~tick.terminated
        stop, aborted = terminated | truncated, np.zeros(len(rows), bool)
        if len(going := np.flatnonzero(~stop)):
            asked = rows[going]
            stop[going], aborted[going] = self._rules.must_stop(
                snapshots(asked),
                self._plans[asked],
                state["elapsed"][asked],
                state["forced"][asked],
            )
        if self._action_masks is not None and len(going := np.flatnonzero(~stop)):
            asked = rows[going]
            stop[going] = aborted[going] = self._action_masks.blocked(
                asked, self._plans[asked], state["elapsed"][asked], snapshots
            )
        if not stop.any():
            return None
        rows, terminated = rows[stop], terminated[stop]
        before = state[rows]
        state["elapsed"][rows], state["mask"][rows[terminated]] = 0, True
        self._refresh_masks(rows[~terminated], snapshots)
        ticks = self._ticks[rows][np.arange(self._ticks.shape[1]) < before["elapsed"][:, None]]
        log_prob = np.where(before["substituted"], np.nan, before["log_prob"])
        return Decisions(
            stream=rows,
            **{name: before[name].copy() for name in ("mask", "option", "forced", "substituted")},
            duration=before["elapsed"].copy(),
            next_obs=state["obs"][rows],
            next_mask=state["mask"][rows],
            terminated=terminated,
            truncated=truncated[stop],
            aborted=aborted[stop],
            tick_obs=ticks["obs"].copy(),
            tick_acts=ticks["action"].copy(),
            tick_rewards=ticks["reward"].copy(),
            log_prob=None if np.isnan(log_prob).all() else log_prob,
        )

    @contextmanager
    def undone_on_error(self, rows: Array) -> Iterator[None]:
        """Put `rows`, which have acted before, back as they were if the block raises."""
        assert self._plans is not None
        state, plans = self.state[rows], self._plans[rows]
        try:
            yield
        except BaseException:
            self.state[rows], self._plans[rows] = state, plans
            raise

    def _refresh_masks(self, rows: Array, snapshots: Snapshots) -> None:
        if not len(rows):
            return
        if self._action_masks is None:
            masks = self._rules.masks(snapshots(rows), len(rows))
        else:
            masks = self._action_masks.option_masks(rows, snapshots)
        self.state["mask"][rows], self.state["forced"][rows] = masks


def _grown(array: Array, rows: int) -> Array:
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])
