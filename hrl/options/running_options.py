"""`RunningOptions`: starts each row's option, counts its ticks, ends it and builds its record.

`OptionsExecutor`, `JointExecutor` and `PolicyServer` all run their options with this class. They
differ in who steps the env. The only other implementation is a planner's compiled kernel (see
`hrl.runners`), which stands in for `act` and `advance`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from hrl.options.action_masks import ActionMasks, Snapshots
from hrl.options.checked_planner import CheckedPlanner
from hrl.policies.sampling import sample_choices
from hrl.protocols import Array, Policy, Situation, Tick
from hrl.rewards import checked_rewards
from hrl.runners import JointRunner, OptionResults
from hrl.runtime.arrays import index_ranges
from hrl.runtime.seeds import hashed_uniform
from hrl.spaces import allocate
from hrl.transitions import Decisions

# The attributes that a checkpoint holds under these same names.
_ROW_STATE = ("obs", "mask", "option", "elapsed", "log_prob", "forced", "substituted", "keys")


class RunningOptions:
    """The state of each row of an env, with the option that it is running and that one's ticks.

    After `begin_episodes`, an option goes through these calls:

        start → (act → the caller steps the env → advance) until it ends → finish

    The executor makes them for a batch of options that start together. Where rows cannot wait
    for one another, `decide_and_act` and `advance_and_finish` make them a tick at a time.

    Every method takes `rows`, the numbers of the rows that it is about. `snapshot` is the
    planner's view of those rows, and `snapshots` a function that gives it for any rows.

    Args:
        planner: the options.
        observation_space: the low-level env's. Its values are arrays.
        action_space: the low-level env's. Its values are arrays.
        num_rows: how many rows the env has.
        action_masks: the env's own mask of low-level actions, if it has one.

    Attributes:
        obs: (rows, ...) the latest observation.
        mask: (rows, options) what may be chosen. While an option runs it is that option's mask.
        forced: (rows,) whether `mask` holds the fallback only because nothing is feasible.
        option: (rows, ...) the latest option that was started.
        substituted: (rows,) whether it stands in for a masked choice.
        log_prob: (rows,) the log-probability with which it was chosen, or NaN.
        elapsed: (rows,) how many ticks it has run. It is 0 between two options.
        keys: (rows,) from which a planner's random numbers follow. They count the ticks.
        episode_ticks: (rows,) how many ticks the episode's finished options have run.
    """

    _STATE: ClassVar[dict[str, str]] = {
        "plans": "_plans",
        "ticks": "_stored_ticks",
        "state": "_stored_rows",
    }

    def __init__(
        self,
        planner: CheckedPlanner,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        num_rows: int,
        action_masks: ActionMasks | None = None,
    ) -> None:
        self._planner, self._action_masks = planner, action_masks
        self.obs = allocate(observation_space, num_rows)
        self.mask = np.ones((num_rows, len(planner.names)), bool)
        self.option = allocate(planner.record_space, num_rows)
        self.forced, self.substituted = np.zeros((2, num_rows), bool)
        self.log_prob = np.full(num_rows, np.nan, np.float32)
        self.elapsed, self.episode_ticks = np.zeros((2, num_rows), np.int64)
        self._terminated, self._truncated, self._aborted = np.zeros((3, num_rows), bool)
        self.keys = np.zeros(num_rows, np.uint64)
        if planner.draws:  # until they are seeded
            self.keys[:] = np.random.default_rng().integers(2**53, size=num_rows)
        self._plans: Any = None  # (rows, ...), once the planner has shown what a plan is
        self._ticks = {  # each is (rows, ticks, ...), and doubles when an option outgrows it
            "obs": allocate(observation_space, num_rows)[:, None],
            "action": allocate(action_space, num_rows)[:, None],
            "reward": np.zeros((num_rows, 1)),
        }

    def seed(self, rows: Array, seeds: Sequence[int | None] | Array) -> None:
        """Seed the planner's random numbers in each of `rows` whose seed is not `None`."""
        if self._planner.draws:
            seeded = np.not_equal(given := np.array(seeds, object), None)  # type: ignore[call-overload]
            self.keys[rows[seeded]] = hashed_uniform(given[seeded] % 2**62) * 2**53

    def view(self, rows: Array, snapshot: Any) -> Any:
        """What the planner gets for the env's `snapshot` of `rows`."""
        return self._planner.view(snapshot, self.obs, self.keys, rows)

    def begin_episodes(self, rows: Array, obs: Array, snapshots: Snapshots) -> None:
        """Take in the first observation of an episode in each of `rows`."""
        self.obs[rows], self.elapsed[rows], self.episode_ticks[rows] = obs, 0, 0
        self._refresh_masks(rows, snapshots)

    def situation(self, rows: Array, snapshot: Any) -> Situation:
        """What a policy needs to decide for `rows`."""
        obs, mask = self.obs.take(rows, axis=0), self.mask.take(rows, axis=0)
        return Situation(rows, obs, mask, snapshot, self.episode_ticks[rows] == 0)

    def start(self, rows: Array, choices: Any, snapshot: Any) -> Array:
        """Check a policy's choices against the masks and start them. Returns their plans."""
        options, substituted = self._planner.admit(choices, self.mask.take(rows, axis=0))
        plans = self._planner.start(self.view(rows, snapshot), options)
        held = self._plans
        self.option[rows], self.substituted[rows], self.elapsed[rows] = options, substituted, 0
        fits = held is not None and (held.dtype, held.shape[1:]) == (plans.dtype, plans.shape[1:])
        if not fits and not self.elapsed.any():  # plans may change their form while none runs
            self._plans = np.zeros((len(self.obs), *plans.shape[1:]), plans.dtype)
        self._plans[rows] = plans
        return plans

    def act(self, rows: Array, snapshot: Any) -> Array:
        """The next low-level action of each row's option, `(rows, ...)`."""
        elapsed, plans = self.elapsed[rows], self._plans.take(rows, axis=0)
        actions = self._planner.act(self.view(rows, snapshot), plans, elapsed)
        self._plans[rows] = plans  # a planner may note things in its plans
        if self._action_masks is not None:
            self._action_masks.check(rows, actions)
        if self._ticks["reward"].shape[1] in elapsed.tolist():
            self._ticks = {name: np.hstack([held, held]) for name, held in self._ticks.items()}
        self._ticks["obs"][rows, elapsed] = self.obs.take(rows, axis=0)
        self._ticks["action"][rows, elapsed] = actions
        return actions

    def advance(
        self, rows: Array, tick: Tick, snapshots: Snapshots, max_episode_ticks: float = np.inf
    ) -> tuple[Array, Any]:
        """Count the tick that the env has made, and find the options that end with it.

        An option ends with its episode, which is truncated at `max_episode_ticks`. Otherwise the
        planner's `status` decides, and after it the env's action mask.

        Returns:
            The rows whose options go on, and their snapshot if it is at hand, or else `None`.
        """
        elapsed = self.elapsed[rows]
        self._ticks["reward"][rows, elapsed] = tick.rewards
        elapsed += 1
        self.obs[rows], self.elapsed[rows] = tick.obs, elapsed
        if self._planner.draws:
            self.keys[rows] += 1
        ended = tick.terminated | tick.truncated
        if max_episode_ticks < np.inf:
            ended |= self.episode_ticks[rows] + elapsed >= max_episode_ticks
        self._terminated[rows], self._truncated[rows] = tick.terminated, ended
        if np.count_nonzero(ended):
            self._truncated[rows[tick.terminated]] = self._aborted[rows] = False
            rows, elapsed = rows[~ended], elapsed[~ended]
            if not len(rows):
                return rows, None
        snapshot, plans = snapshots(rows), self._plans.take(rows, axis=0)
        seen = self.view(rows, snapshot)
        stop, aborted = self._planner.must_stop(seen, plans, elapsed, self.forced[rows])
        self._plans[rows] = plans
        if self._action_masks is not None and len(going := np.flatnonzero(~stop)):
            stop[going] = aborted[going] = self._action_masks.blocked(
                rows[going], plans[going], elapsed[going], self._views(snapshots)
            )
        self._aborted[rows] = aborted
        return (rows[~stop], None) if np.count_nonzero(stop) else (rows, snapshot)

    def results(self, rows: Array, infos: Mapping[int, dict[str, Any]]) -> OptionResults:
        """The outcome of options that `advance` has ended, in the form that a kernel gives."""
        duration, next_obs = self.elapsed[rows], self.obs.take(rows, axis=0)
        if len(rows) == 1:  # a slice costs much less than the general way
            ticks = [held[rows[0], : duration[0]].copy() for held in self._ticks.values()]
        else:
            places = rows.repeat(duration), index_ranges(np.zeros_like(duration), duration)
            ticks = [held[places] for held in self._ticks.values()]
        obs, acts, rewards = ticks
        flags = self._terminated[rows], self._truncated[rows], self._aborted[rows]
        return OptionResults(duration, *flags, next_obs, obs, acts, rewards, infos)

    def finish(
        self, rows: Array, ran: OptionResults, snapshots: Snapshots, log_prob: Array | None = None
    ) -> Decisions:
        """Close the options that have ended, make the rows' next masks, and give the records."""
        mask, forced = self.mask.take(rows, axis=0), self.forced[rows]
        self.obs[rows], self.elapsed[rows] = ran.next_obs, 0
        self.episode_ticks[rows] += ran.duration
        has_terminal = np.count_nonzero(ran.terminated)
        if ran.feasible is None:
            self._refresh_masks(rows[~ran.terminated] if has_terminal else rows, snapshots)
        else:
            self.mask[rows], self.forced[rows] = self._planner.with_fallback(ran.feasible)
        if has_terminal:  # nothing is chosen in a terminal state, so nothing is masked there
            self.mask[rows[ran.terminated]], self.forced[rows[ran.terminated]] = True, False
        return Decisions(
            stream=rows,
            mask=mask,
            option=self.option.take(rows, axis=0),
            duration=ran.duration,
            next_obs=ran.next_obs,
            next_mask=self.mask.take(rows, axis=0),
            terminated=ran.terminated,
            truncated=ran.truncated,
            forced=forced,
            aborted=ran.aborted,
            substituted=self.substituted[rows],
            tick_obs=ran.tick_obs,
            tick_acts=ran.tick_acts,
            tick_rewards=checked_rewards(ran.tick_rewards, len(ran.tick_rewards), "the env"),
            log_prob=log_prob,
        )

    def decide_and_act(
        self, rows: Array, policy: Policy, snapshots: Snapshots, first_row: int = 0
    ) -> Array:
        """The next action of each row. Rows without a running option first ask `policy` for one.

        The policy sees the rows numbered from `first_row`. Objects that share a policy need
        different numbers, or their rows would share its memory.
        """
        self._decide(rows, policy, snapshots, first_row)
        return self.act(rows, snapshots(rows))

    def decide_and_run(
        self, rows: Array, policy: Policy, snapshots: Snapshots, runner: JointRunner
    ) -> tuple[Decisions, Mapping[int, dict[str, Any]]] | None:
        """Let rows decide as `decide_and_act` does, and `runner` drive until some options end.

        Each tick of such an option gets the observation on which the option was chosen.
        """
        self._decide(rows, policy, snapshots, 0)
        self.elapsed[rows] = 1  # it only says that they are running
        plans = self._plans[rows] if len(rows) else rows
        ended, ran = runner(rows, plans)
        if not len(ended):
            return None
        ran = ran._replace(tick_obs=self.obs.take(ended.repeat(ran.duration), axis=0))
        return self._finish_drawn(ended, ran, snapshots), ran.infos

    def _decide(self, rows: Array, policy: Policy, snapshots: Snapshots, first_row: int) -> None:
        if len(idle := rows[self.elapsed[rows] == 0]):
            seen = self.situation(idle, snapshots(idle))._replace(rows=idle + first_row)
            choices, log_prob = sample_choices(policy, seen)
            self.start(idle, choices, seen.snapshot)
            self.log_prob[idle] = np.nan if log_prob is None else log_prob

    def advance_and_finish(self, rows: Array, tick: Tick, snapshots: Snapshots) -> Decisions | None:
        """Count a tick, and give the records of the options that end with it, if any do."""
        goes_on = np.zeros(len(self.obs), bool)
        goes_on[self.advance(rows, tick, snapshots)[0]] = True
        if not len(ended := rows[~goes_on[rows]]):
            return None
        return self._finish_drawn(ended, self.results(ended, {}), snapshots)

    def _finish_drawn(self, rows: Array, ran: OptionResults, snapshots: Snapshots) -> Decisions:
        log_prob = np.where(self.substituted[rows], np.nan, self.log_prob[rows])
        return self.finish(rows, ran, snapshots, None if np.isnan(log_prob).all() else log_prob)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Put every row back as it was if the block raises."""
        saved = {
            name: deepcopy(vars(self)[name]) for name in (*_ROW_STATE, "episode_ticks", "_plans")
        }
        try:
            yield
        except BaseException:
            vars(self).update(saved)
            raise

    def _refresh_masks(self, rows: Array, snapshots: Snapshots) -> None:
        if len(rows):
            views = self._views(snapshots)
            mask, forced = self._planner.masks(views(rows), len(rows))
            if self._action_masks is not None:
                mask, forced = self._action_masks.restrict(rows, mask, forced, views)
            self.mask[rows], self.forced[rows] = mask, forced

    def _views(self, snapshots: Snapshots) -> Snapshots:
        return lambda rows: self.view(rows, snapshots(rows))

    @property
    def _stored_ticks(self) -> Array:
        return _as_records(self._ticks, axes=2)

    @_stored_ticks.setter
    def _stored_ticks(self, stored: Array) -> None:
        self._ticks = {name: self._fitted(stored[name]) for name in self._ticks}

    @property
    def _stored_rows(self) -> Array:
        columns = {name: vars(self)[name] for name in _ROW_STATE}
        return _as_records(columns | {"first": self.episode_ticks == 0}, axes=1)

    @_stored_rows.setter
    def _stored_rows(self, stored: Array) -> None:
        """Of `episode_ticks` only `first` is stored. A `log_prob` that is missing is unknown."""
        stored, self.log_prob[:] = self._fitted(stored), np.nan
        for name in set(_ROW_STATE).intersection(stored.dtype.names or ()):
            vars(self)[name][:] = stored[name]
        self.episode_ticks[:] = ~stored["first"]
        self._plans = None if self._plans is None else self._fitted(self._plans)

    def _fitted(self, stored: Array) -> Array:
        """A stored array, cut or padded with zeros to this object's number of rows."""
        fitted = np.zeros((len(self.obs), *stored.shape[1:]), stored.dtype)
        fitted[: len(stored)] = stored[: len(fitted)]
        return fitted


def _as_records(columns: Mapping[str, Array], axes: int) -> Array:
    """One structured array of columns that have their first `axes` axes in common."""
    fields = [(name, column.dtype, column.shape[axes:]) for name, column in columns.items()]
    records = np.zeros(columns["obs"].shape[:axes], fields)
    for name, column in columns.items():
        records[name] = column
    return records
