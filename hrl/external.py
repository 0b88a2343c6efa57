"""`PolicyServer` and `Controller` give a policy's actions to a simulator that calls them."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from hrl.errors import InputError
from hrl.options.action_masks import ActionMasks
from hrl.options.batches.env_masks import stated_mask
from hrl.options.batches.env_results import checked_flag
from hrl.options.batches.gym_batch import env_action
from hrl.options.checked_planner import CheckedPlanner
from hrl.options.running_options import RunningOptions
from hrl.protocols import Array, Planner, Tick
from hrl.rollouts import as_policy
from hrl.runtime.checks import check_count, check_positive, check_range
from hrl.transitions import Decisions
from hrl.trees import TreeBox, flat_space

if TYPE_CHECKING:
    from hrl.options.decision_feed import DecisionFeed

__all__ = ["Controller", "PolicyServer"]

_ONE_ROW = np.zeros(1, np.int64)


@dataclass
class _Episode:
    """An open episode. No other open one has its `stream`, and `options` has just one row."""

    stream: int
    options: RunningOptions
    stated: list[Any]  # its one entry is the simulator's present mask as a batch of one, or None
    reward: float | None = None  # of the latest action, or None before the first
    snapshot: Any = None

    def take_mask(self, mask: Any) -> None:
        self.stated[0] = None if mask is None else [mask]

    def advance(
        self, obs: Array, snapshot: Any, *, terminated: bool, truncated: bool
    ) -> Decisions | None:
        """Count the tick of the latest action, if any. Gives the record of an option that ends."""
        if self.reward is None:
            return None
        tick = Tick(obs, np.array([self.reward]), np.array([terminated]), np.array([truncated]), {})
        ended = self.options.advance_and_finish(_ONE_ROW, tick, lambda _: snapshot)
        return ended and replace(ended, stream=np.array([self.stream]))


class PolicyServer:
    """Gives low-level actions on request. Episodes may be open side by side, in any threads.

    It makes each mask itself, checks the policy's choice against it and aborts plans as the
    executor does. No argument turns that mask off: the simulator's own can only rule out more. A
    call with a wrong argument raises `InputError` and changes nothing, so it can be repeated.

    Args:
        observation_space: the simulator's, which may be nested. Observations are checked by it.
        action_space: the simulator's, which may be nested.
        planner: the options and their shield, or `None` for a flat policy.
        policy: a `Policy`, a network or a learner. A learner on `feed()` brings its own.
        deterministic: whether a network takes its likeliest option.
        redecide_forced: whether to decide again after each tick of a forced fallback.
        use_masks: whether to keep to the `action_mask` of a Dict observation.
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
        use_masks: bool = True,
    ) -> None:
        for space in (observation_space, action_space):
            if not isinstance(space, gym.Space):
                raise InputError(f"expected a Gymnasium space, got {space!r:.80}")
        deterministic = checked_flag(deterministic, "deterministic")
        redecide_forced = checked_flag(redecide_forced, "redecide_forced")
        self._use_masks = checked_flag(use_masks, "use_masks")
        flat = flat_space(observation_space)
        self._spaces = flat, flat_space(action_space)
        self._obs_box = flat if isinstance(flat, TreeBox) else TreeBox(flat)
        self._planner = CheckedPlanner(planner, action_space, redecide_forced=redecide_forced)
        self._policy = (
            None if policy is None else as_policy(policy, deterministic, observation_space=flat)
        )
        self._feed: DecisionFeed | None = None
        self._episodes: dict[int, _Episode] = {}
        self._free_streams: list[int] = []
        self._started = 0
        self._condition = threading.Condition()

    def start_episode(self, seed: int | None = None) -> int:
        """Open an episode, and return the id by which the other calls name it.

        Args:
            seed: seeds options that act or end at random, as the seed of an env's reset does.
        """
        check_count("seed", 0 if seed is None else seed, least=0)
        with self._condition:
            stream = self._free_streams.pop() if self._free_streams else len(self._episodes)
            stated: list[Any] = [None]
            masks = ActionMasks(self._planner, self._spaces[1], lambda _: stated[0], "the policy")
            options = RunningOptions(self._planner, *self._spaces, 1, masks)
            options.seed(_ONE_ROW, [seed])
            self._episodes[self._started] = _Episode(stream, options, stated)
            self._started += 1
            return self._started - 1

    def get_action(
        self, episode: int, obs: Any, snapshot: Any = None, *, action_mask: Any = None
    ) -> Any:
        """The next low-level action. Call it once a tick.

        Args:
            episode: the id from `start_episode`.
            obs: the present observation, a value of `observation_space`.
            snapshot: the planner's snapshot as a batch of one, if that is not the observation.
            action_mask: which low-level actions the simulator allows now. By default it is the
                `action_mask` of a Dict observation, and without that all are allowed.

        Returns:
            A value of `action_space`.
        """
        with self._condition:
            one = self._open_episode(episode)
            if (policy := (self._feed and self._feed.policy) or self._policy) is None:
                raise InputError("there is no policy yet: give one, or call train_with(learner)")
            rows, seen = self._as_batch(obs, snapshot)
            one.take_mask(self._observed_mask(obs) if action_mask is None else action_mask)
            with self._atomic(one, seen):
                if one.reward is None:
                    one.options.begin_episodes(_ONE_ROW, rows, lambda _: seen)
                ended = one.advance(rows, seen, terminated=False, truncated=False)
                action = one.options.decide_and_act(_ONE_ROW, policy, lambda _: seen, one.stream)
            one.reward, one.snapshot = 0.0, seen
            self._queue(ended)
            return env_action(action[0], self._spaces[1])

    def log_reward(self, episode: int, reward: float) -> None:
        """Add to the reward of an episode's latest action.

        Args:
            episode: the id from `start_episode`.
            reward: a finite number.
        """
        with self._condition:
            one = self._open_episode(episode)
            check_range("reward", reward)
            if one.reward is None:
                raise InputError(f"episode {episode} has no action yet that could earn a reward")
            check_range("the sum of an action's rewards", total := one.reward + float(reward))
            one.reward = total

    def end_episode(
        self, episode: int, obs: Any, *, truncated: bool = False, snapshot: Any = None
    ) -> None:
        """Close an episode, which also ends its running option.

        Args:
            episode: the id from `start_episode`.
            obs: the final observation.
            truncated: whether the episode was cut off, so that a learner bootstraps from `obs`.
                Otherwise it has terminated.
            snapshot: the planner's final snapshot. Without it, a planner whose snapshot is not the
                observation is shown its latest one.
        """
        with self._condition:
            one = self._open_episode(episode)
            truncated = checked_flag(truncated, "truncated")
            rows, seen = self._as_batch(obs, snapshot)
            one.take_mask(self._observed_mask(obs))
            if one.reward is not None:
                if snapshot is None and _kind(seen) != _kind(one.snapshot):
                    seen = one.snapshot  # the planner has its own kind, and this is the latest
                with self._atomic(one, seen):
                    ended = one.advance(rows, seen, terminated=not truncated, truncated=truncated)
                self._queue(ended)
            self._free_streams.append(self._episodes.pop(episode).stream)

    def option(self, episode: int) -> Any:
        """The option behind an episode's latest action, or `None` before the first.

        Args:
            episode: the id from `start_episode`.
        """
        with self._condition:
            one = self._open_episode(episode)
            if one.reward is None:
                return None
            return env_action(one.options.option[0], self._planner.record_space)

    def feed(self, capacity: int = 100_000, patience_s: float = 600.0) -> DecisionFeed:
        """Make an env for a learner, which receives this server's decisions from now on.

        The learner waits while fewer than its `n_steps` decisions are queued.

        Args:
            capacity: how many of the latest decisions are kept.
            patience_s: the learner raises `TimeoutError` if none comes for so many seconds.
        """
        from hrl.options.decision_feed import DecisionFeed  # serving alone needs no torch

        check_count("capacity", capacity)
        check_positive("patience_s", patience_s)

        def wait() -> None:
            with self._condition:
                if feed.queued < feed.wanted and not self._condition.wait(patience_s):
                    raise TimeoutError(f"the simulator has sent no decision for {patience_s:g} s")

        settings: dict[str, Any] = {"num_envs": 1, "capacity": capacity, "allows_random": False}
        self._feed = feed = DecisionFeed(self._planner, *self._spaces, refill=wait, **settings)
        return feed

    def train_with(self, learner: Any) -> None:
        """Serve a learner's sampled choices from now on, also before its first round.

        Args:
            learner: one whose env is this server's `feed()`.
        """
        if self._feed is not getattr(learner, "env", None) or self._feed is None:
            raise InputError("expected a learner whose env is this server's feed()")
        self._feed.policy = learner.explorer

    def _observed_mask(self, obs: Any) -> Any:
        return stated_mask(obs) if self._use_masks else None

    def _open_episode(self, episode: int) -> _Episode:
        is_id = isinstance(episode, int | np.integer) and not isinstance(episode, bool)
        if is_id and episode in self._episodes:
            return self._episodes[episode]
        ended = is_id and 0 <= episode < self._started
        raise InputError(f"episode {episode!r} {'has ended' if ended else 'is unknown'}")

    def _as_batch(self, obs: Any, snapshot: Any) -> tuple[Array, Any]:
        """The observation as a batch of one, and the planner's snapshot."""
        row, space = self._obs_box.flatten(obs), self._spaces[0]
        rows = row.reshape(1, *(space.shape or ())).astype(space.dtype)
        own = [obs] if space is self._obs_box else rows
        if snapshot is None:
            return rows, own
        shape = (len(snapshot),) if isinstance(snapshot, list) else getattr(snapshot, "shape", (1,))
        if np.isscalar(snapshot) or shape[:1] != (1,):
            raise InputError(f"expected a batch of one as the snapshot, got {snapshot!r:.80}")
        return rows, snapshot

    @contextmanager
    def _atomic(self, one: _Episode, snapshot: Any) -> Iterator[None]:
        """Leave the episode as it was if the block fails.

        The errors of a planner or a policy that cannot read `snapshot` become `InputError`.
        """
        try:
            # A running option may not look at it, and the mistake would show only calls later.
            if one.reward is not None and _kind(snapshot) != _kind(one.snapshot):
                self._planner.masks(one.options.view(_ONE_ROW, snapshot), 1)
            with one.options.undone_on_error():
                yield
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError, LookupError, AssertionError) as error:
            raise InputError(
                f"the planner or the policy failed on a {type(snapshot).__name__} as the snapshot "
                f"({type(error).__name__}: {error}); snapshot= takes a batch of one of its own kind"
            ) from error

    def _queue(self, decisions: Decisions | None) -> None:
        if decisions is not None and self._feed is not None:
            self._feed.put(decisions, [{}])
            self._condition.notify_all()


def _kind(snapshot: Any) -> tuple[type, Any]:
    return type(snapshot), getattr(snapshot, "shape", None)


class Controller:
    """A policy as a function from observation to low-level action, for one episode at a time.

    Args:
        policy: a `Policy`, a network or a learner.
        planner: the options and their shield, or `None` for a flat policy.
        observation_space: the simulator's.
        action_space: the simulator's.
        snapshot: a function that gives the planner's snapshot, if that is not the observation.
        action_masks: a function that gives the simulator's present mask of low-level actions, such
            as an env's method of that name.
        **settings: `deterministic`, `redecide_forced` and `use_masks`, as for `PolicyServer`.
    """

    def __init__(
        self,
        policy: Any,
        planner: Planner | None,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        snapshot: Callable[[], Any] | None = None,
        action_masks: Callable[[], Any] | None = None,
        **settings: Any,
    ) -> None:
        for name, given in ("snapshot", snapshot), ("action_masks", action_masks):
            if given is not None and not callable(given):
                raise InputError(f"expected a function as {name}, got a {type(given).__name__}")
        if unknown := settings.keys() - inspect.signature(PolicyServer).parameters.keys():
            raise InputError(f"a Controller has no setting {', '.join(sorted(unknown))}")
        self._make_server = partial(
            PolicyServer, observation_space, action_space, planner, policy, **settings
        )
        self._snapshot, self._action_masks = snapshot, action_masks
        self.reset()

    @property
    def option(self) -> Any:
        """The running option, or `None` before the first action."""
        return self._server.option(self._episode)

    def reset(self, seed: int | None = None) -> None:
        """Forget the running option. Call it whenever the env is reset.

        Args:
            seed: as for `PolicyServer.start_episode`.
        """
        self._server = self._make_server()
        self._episode = self._server.start_episode(seed)

    def __call__(self, obs: Any, snapshot: Any = None) -> Any:
        """The next low-level action. Call it once a tick.

        Args:
            obs: the present observation.
            snapshot: the planner's snapshot, in place of what the constructor's function gives.
        """
        if snapshot is None and self._snapshot:
            snapshot = self._snapshot()
        mask = self._action_masks and self._action_masks()
        return self._server.get_action(self._episode, obs, snapshot, action_mask=mask)
