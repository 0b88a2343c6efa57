"""Serving a policy to a simulator that owns the loop."""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.batches.env_results import checked_flag
from hrl.options.batches.gym_batch import env_action
from hrl.options.checked_planner import OptionRules
from hrl.options.decision_feed import DecisionFeed
from hrl.options.running_options import OptionTracker
from hrl.protocols import Array, Planner, Tick
from hrl.rollouts import as_policy
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.transitions import Decisions
from hrl.trees import TreeBox, flat_space

__all__ = ["Controller", "PolicyServer"]


@dataclass
class _Episode:
    row: Array
    reward: float | None = None  # of the latest action, or None before the first
    snapshot: Any = None


class PolicyServer:
    """Gives low-level actions on request. Episodes may be open side by side, in any threads.

    It makes each mask itself, checks the policy's choice against it and aborts plans as the
    executor does. No argument supplies a mask or turns it off. A call with a wrong argument raises
    `InputError` and changes nothing, so it can be repeated.

    Args:
        observation_space, action_space: the simulator's, which may be nested. Observations are
            checked.
        planner: the options and their shield, or `None` for a flat policy.
        policy: a `Policy`, a network or a learner. A learner on `feed()` brings its own.
        deterministic: whether a network takes its likeliest option.
        redecide_forced: as for `OptionsExecutor`.
    """

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        planner: Planner | None,
        policy: Any = None,
        *,
        deterministic: bool = True,
        redecide_forced: bool = False,
    ) -> None:
        for space in (observation_space, action_space):
            if not isinstance(space, gym.Space):
                raise InputError(f"expected a Gymnasium space, got {space!r:.80}")
        deterministic = checked_flag(deterministic, "deterministic")
        redecide_forced = checked_flag(redecide_forced, "redecide_forced")
        flat = flat_space(observation_space)
        self._spaces = flat, flat_space(action_space)
        self._checked = flat if isinstance(flat, TreeBox) else TreeBox(flat)
        self._rules = OptionRules(planner, action_space, redecide_forced=redecide_forced)
        self._tracker = OptionTracker(self._rules, *self._spaces)
        self._policy = (
            None if policy is None else as_policy(policy, deterministic, observation_space=flat)
        )
        self._feed: DecisionFeed | None = None
        self._episodes: dict[int, _Episode] = {}
        self._free_rows: list[Array] = []
        self._started = 0
        self._news = threading.Condition()

    def start_episode(self) -> int:
        """The id by which the other calls name the episode."""
        with self._news:
            row = self._free_rows.pop() if self._free_rows else np.array([len(self._episodes)])
            self._episodes[self._started] = _Episode(row)
            self._started += 1
            return self._started - 1

    def get_action(self, episode: int, obs: Any, snapshot: Any = None) -> Any:
        """The next action. Give the planner's `snapshot`, a batch of one, unless that is `obs`."""
        with self._news:
            one = self._open(episode)
            if (policy := getattr(self._feed, "policy", None) or self._policy) is None:
                raise InputError("there is no policy yet: give one, or call train_with(learner)")
            rows, seen = self._read(obs, snapshot)
            with self._reading(one, seen):
                if one.reward is None:
                    self._tracker.begin(one.row, rows, lambda _: seen)
                    ended, action = None, self._tracker.act(one.row, policy, lambda _: seen)
                else:
                    with self._tracker.undone_on_error(one.row):
                        ended = self._advance(one, rows, seen, terminated=False, truncated=False)
                        action = self._tracker.act(one.row, policy, lambda _: seen)
            one.reward, one.snapshot = 0.0, seen
            self._queue(ended)
            return env_action(action[0], self._spaces[1])

    def log_reward(self, episode: int, reward: float) -> None:
        """Add to the reward of the latest action."""
        with self._news:
            one = self._open(episode)
            check_range("reward", reward)
            if one.reward is None:
                raise InputError(f"episode {episode} has no action yet that could earn a reward")
            check_range("the sum of an action's rewards", total := one.reward + float(reward))
            one.reward = total

    def end_episode(
        self, episode: int, obs: Any, *, truncated: bool = False, snapshot: Any = None
    ) -> None:
        """`obs` is the final one. With `truncated` it was cut off, and its value lives on."""
        with self._news:
            one = self._open(episode)
            truncated = checked_flag(truncated, "truncated")
            rows, seen = self._read(obs, snapshot)
            if one.reward is not None:
                if snapshot is None and _kind(seen) != _kind(one.snapshot):
                    seen = one.snapshot  # the planner has its own kind, and this is the latest
                with self._reading(one, seen), self._tracker.undone_on_error(one.row):
                    ended = self._advance(
                        one, rows, seen, terminated=not truncated, truncated=truncated
                    )
                self._queue(ended)
            self._free_rows.append(self._episodes.pop(episode).row)

    def option(self, episode: int) -> Any:
        """The option behind the latest action, or `None` before the first."""
        with self._news:
            one = self._open(episode)
            if one.reward is None:
                return None
            return env_action(self._tracker.state["option"][one.row][0], self._rules.record_space)

    def feed(self, capacity: int = 100_000, patience_s: float = 600.0) -> DecisionFeed:
        """An env for a learner, which keeps the latest `capacity` decisions from now on.

        The learner waits while fewer than its `n_steps` are `queued`, and gives up when none has
        come for `patience_s`.
        """
        check_count("capacity", capacity)
        check_positive("patience_s", patience_s)

        def wait() -> None:
            with self._news:
                if feed.queued < feed.wanted and not self._news.wait(patience_s):
                    raise TimeoutError(f"the simulator has sent no decision for {patience_s:g} s")

        settings: dict[str, Any] = {"num_envs": 1, "capacity": capacity, "allows_random": False}
        self._feed = feed = DecisionFeed(self._rules, *self._spaces, refill=wait, **settings)
        return feed

    def train_with(self, learner: Any) -> None:
        """Serve the sampled choices of a learner on `feed()`, also before its first round."""
        if self._feed is None or not hasattr(learner, "env") or learner.env is not self._feed:
            raise InputError("expected a learner whose env is this server's feed()")
        self._feed.policy = learner.explorer

    def _open(self, episode: int) -> _Episode:
        is_id = isinstance(episode, int | np.integer) and not isinstance(episode, bool)
        if is_id and episode in self._episodes:
            return self._episodes[episode]
        ended = is_id and 0 <= episode < self._started
        raise InputError(f"episode {episode!r} {'has ended' if ended else 'is unknown'}")

    def _read(self, obs: Any, snapshot: Any) -> tuple[Array, Any]:
        """The observation as a batch of one, and the planner's snapshot."""
        row, space = self._checked.flatten(obs), self._spaces[0]
        rows = row.reshape(1, *(space.shape or ())).astype(space.dtype)
        own = [obs] if space is self._checked else rows
        if snapshot is None:
            return rows, own
        shape = (len(snapshot),) if isinstance(snapshot, list) else getattr(snapshot, "shape", (1,))
        if np.isscalar(snapshot) or shape[:1] != (1,):
            raise InputError(f"expected a batch of one as the snapshot, got {snapshot!r:.80}")
        return rows, snapshot

    @contextmanager
    def _reading(self, one: _Episode, snapshot: Any) -> Iterator[None]:
        """Turn the errors of a planner or a rule that cannot read `snapshot` into `InputError`."""
        try:
            # A running option may not look at it, and the mistake would show only calls later.
            if one.reward is not None and _kind(snapshot) != _kind(one.snapshot):
                self._rules.masks(snapshot, 1)
            yield
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError, LookupError, AssertionError) as error:
            raise InputError(
                f"the planner or the policy failed on a {type(snapshot).__name__} as the snapshot "
                f"({type(error).__name__}: {error}); snapshot= takes a batch of one of its own kind"
            ) from error

    def _advance(
        self, one: _Episode, obs: Array, snapshot: Any, *, terminated: bool, truncated: bool
    ) -> Decisions | None:
        tick = Tick(obs, np.array([one.reward]), np.array([terminated]), np.array([truncated]), {})
        return self._tracker.advance(one.row, tick, lambda _: snapshot)

    def _queue(self, decisions: Decisions | None) -> None:
        if decisions is not None and self._feed is not None:
            self._feed.put(decisions, [{}])
            self._news.notify_all()


def _kind(snapshot: Any) -> tuple[type, Any]:
    return type(snapshot), getattr(snapshot, "shape", None)


class Controller:
    """A `PolicyServer` for one episode at a time, whose arguments it takes.

    `snapshot` gives the planner's snapshot, if that is not the observation.
    """

    def __init__(
        self,
        policy: Any,
        planner: Planner | None,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        snapshot: Callable[[], Any] | None = None,
        **settings: Any,
    ) -> None:
        if snapshot is not None and not callable(snapshot):
            raise InputError(f"expected a function as snapshot, got a {type(snapshot).__name__}")
        if unknown := settings.keys() - inspect.signature(PolicyServer).parameters.keys():
            raise InputError(f"a Controller has no setting {', '.join(sorted(unknown))}")
        self._make = partial(
            PolicyServer, observation_space, action_space, planner, policy, **settings
        )
        self._snapshot = snapshot
        self.reset()

    @property
    def option(self) -> Any:
        """The running option, or `None` before the first action."""
        return self._server.option(self._episode)

    def reset(self) -> None:
        """Forget the running option. Call it whenever the env is reset."""
        self._server = self._make()
        self._episode = self._server.start_episode()

    def __call__(self, obs: Any, snapshot: Any = None) -> Any:
        """The next low-level action. Call it once a tick."""
        if snapshot is None and self._snapshot:
            snapshot = self._snapshot()
        return self._server.get_action(self._episode, obs, snapshot)
