"""`Demonstrations`, an expert's checked trajectories, and `ExpertDecisions`, their labels."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hrl.demonstrations import formats, imitation_format, minari_format
from hrl.demonstrations.expert_return import episode_returns
from hrl.demonstrations.imitation_format import check_same_space, describe_space
from hrl.demonstrations.stored import StoredTrajectory, filling
from hrl.demonstrations.time_limits import check_endings, checked_terminal, with_ending
from hrl.demonstrations.validation import cast_to_space
from hrl.errors import InputError, errors_about
from hrl.protocols import Array, LabellingPlanner, Planner
from hrl.runtime.checks import check_count
from hrl.runtime.frames import dense
from hrl.transitions import Trajectory, Transitions
from hrl.trees import flat_space

_REWARD_SPACE = gym.spaces.Box(-np.inf, np.inf, (), np.float64)


class ExpertDecisions(NamedTuple):
    """An expert's ticks, each labelled with the option that is nearest to what the expert did next.

    Attributes:
        obs: `(ticks, ...)` the observation at which the option starts.
        option: `(ticks,)` the option. Without a planner it is the action, `(ticks, ...)`.
        duration: `(ticks,)` how many ticks the option lasts.
        next_obs: `(ticks, ...)` the observation after its last tick.
        terminated: `(ticks,)` whether the episode terminated there.
        ended: `(ticks,)` whether the trajectory ends there, by termination or otherwise.
    """

    obs: Array
    option: Array
    duration: Array
    next_obs: Array
    terminated: Array
    ended: Array

    def take(self, rows: Array) -> ExpertDecisions:
        """Select some of the decisions.

        Args:
            rows: their indices, or a boolean mask.
        """
        return ExpertDecisions(*(dense(column[rows]) for column in self))


class Demonstrations:
    """An expert's low-level trajectories, checked against the spaces of an env.

    Values are cast to their space's dtype. Floats beyond a Box's bounds are allowed, with a
    warning, since an expert's actions often lie there and the env clips them.

    Args:
        trajectories: `Trajectory` objects, or trajectories of the `imitation` library. One of
            theirs whose last info has `TimeLimit.truncated` set is not `terminal` here. Nested
            observations and actions may be the env's own values or flat rows, and are kept as rows.
        observation_space: the env's observation space.
        action_space: the env's low-level action space.
        clip_actions: clip such actions to the bounds, instead of keeping them. A policy never acts
            beyond the bounds, so a discriminator could tell the expert by that alone.
        time_limit: the ticks after which the env cuts an episode off, or `math.inf` if it never
            does. Another library's trajectory of that length is not `terminal` here, unless its
            infos say that it has terminated.

    Attributes:
        trajectories: the checked `Trajectory` objects. `len(demonstrations)` is their number.
        observation_space: the observation space, flattened if it is nested.
        action_space: the action space, flattened if it is nested.
        has_actions: whether the expert's actions are known. If not, each is an empty vector.
        stride: one tick in so many has been kept.
        lacks_final_obs: whether the observation after a termination was not stored, so that the
            one before stands in for it.

    Raises:
        InputError: if a value is not finite, lies outside a discrete space, or would be changed
            by the cast by more than a float's rounding. Also if such trajectories end as at a time
            limit that is not given.
    """

    stride = 1

    def __init__(
        self,
        trajectories: Iterable[Any],
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        clip_actions: bool = True,
        time_limit: float | None = None,
    ) -> None:
        _check_time_limit(time_limit)
        self.lacks_final_obs = False
        self.observation_space = flat_space(observation_space)
        self.action_space = flat_space(action_space)
        kept, unexplained, doubts = list[Trajectory](), list[int](), dict[str, str]()
        for number, one in enumerate(trajectories):
            with errors_about(f"trajectory {number}"):
                stored = one if isinstance(one, StoredTrajectory) else _as_stored(one)
                checked, beyond = _check(stored, self.observation_space, self.action_space)
            if clip_actions and beyond["actions"]:
                box: Any = self.action_space
                checked = replace(checked, acts=np.clip(checked.acts, box.low, box.high))
            if stored.may_be_cut_off and len(checked) == time_limit:
                checked = replace(checked, terminal=False)
            elif stored.may_be_cut_off:
                unexplained.append(len(checked))
            kept.append(checked)
            self.lacks_final_obs |= stored.lacks_final_obs
            for what, first in beyond.items():
                if first and what not in doubts:
                    fate = "clipped" if clip_actions and what == "actions" else "kept as they are"
                    doubts[what] = (
                        f"the demonstrations have {what} beyond their space's bounds, which are "
                        f"{fate}. The first is in trajectory {number}, {first}"
                    )
        if not kept:
            raise InputError("expected at least one demonstration, got none")
        self.trajectories, self.has_actions = tuple(kept), bool(kept[0].acts.size)
        if any(bool(one.acts.size) != self.has_actions for one in kept):
            raise InputError("expected actions in all of the demonstrations or in none")
        check_endings(unexplained, [len(one) for one in kept], time_limit)
        for warning in doubts.values():
            warnings.warn(warning, stacklevel=2)

    def __len__(self) -> int:
        return len(self.trajectories)

    @cached_property
    def transitions(self) -> Transitions:
        """The ticks of all trajectories, one after another."""
        return Transitions.concatenate([one.transitions() for one in self.trajectories])

    def every(self, stride: int) -> Demonstrations:
        """Keep every `stride`th tick of each trajectory, and its last if that terminates.

        Args:
            stride: 1 keeps everything.

        Returns:
            Demonstrations in which each of those ticks is a trajectory of its own.
        """
        check_count("the stride", stride)
        if stride == 1:
            return self
        thinned = self._with(
            _single_tick(one, tick)
            for one in self.trajectories
            for tick in range(len(one))
            if tick % stride == 0 or (one.terminal and tick == len(one) - 1)
        )
        thinned.stride = self.stride * stride
        return thinned

    def without_actions(self) -> Demonstrations:
        """The same demonstrations, as if only their states had been recorded."""
        states = self._with(replace(one, acts=np.zeros((len(one), 0))) for one in self.trajectories)
        states.has_actions = False
        return states

    def _with(self, trajectories: Iterable[Trajectory]) -> Demonstrations:
        other = copy.copy(self)
        vars(other).pop("transitions", None)
        other.trajectories = tuple(trajectories)
        return other

    def check_has_actions(self, user: str) -> None:
        """Raise an `InputError` if the expert's actions are not known.

        Args:
            user: what needs them, for the message.
        """
        if not self.has_actions:
            raise InputError(f"{user} needs the expert's actions, and the demonstrations have none")

    def decisions(self, planner: Planner | None) -> ExpertDecisions:
        """Label every tick with the option that is nearest to what the expert did from there on.

        Args:
            planner: a `LabellingPlanner`. With `None`, a tick's label is its own action.
        """
        self.check_has_actions("cloning, AIRL or expert_share")
        if planner is not None:
            self.check_can_label()
        first_action = getattr(self.action_space, "start", 0)
        parts = (label_decisions(one, planner, first_action) for one in self.trajectories)
        return ExpertDecisions(*map(np.concatenate, zip(*parts, strict=True)))

    def check_can_label(self) -> None:
        """Raise an `InputError` unless the options behind these ticks can be read from them."""
        self.check_has_actions("labelling options")
        if self.stride > 1:
            raise InputError(
                "cloning, AIRL and expert_share read the expert's options from successive ticks, "
                "which a stride has dropped; use demo_stride=1, planner=flat, or GAIL alone"
            )

    def check_spaces(self, observation_space: gym.Space[Any], action_space: gym.Space[Any]) -> None:
        """Raise an `InputError` unless an env has the spaces of these demonstrations.

        Args:
            observation_space: the env's observation space.
            action_space: the env's low-level action space.
        """
        check_same_space("observation", observation_space, describe_space(self.observation_space))
        check_same_space("action", action_space, describe_space(self.action_space))

    def save(self, folder: str | Path) -> None:
        """Write the demonstrations to a folder, which `imitation.data.serialize.load` reads too.

        Args:
            folder: a folder that does not exist yet, or is empty.
        """
        spaces = self.observation_space, self.action_space
        with filling(Path(folder)):
            imitation_format.write(Path(folder), self._stored, *spaces, self.lacks_final_obs)

    def save_minari(self, folder: str | Path, name: str | None = None) -> None:
        """Write the demonstrations as a local Minari data set. It needs the extra `minari`.

        Args:
            folder: a folder that does not exist yet, or is empty.
            name: the data set's id, such as `mazes/expert-v0`. `-v0` is added if it has no version.
                By default it is the folder's path within Minari's own folder, or else its name.
        """
        folder, spaces = Path(folder), (self.observation_space, self.action_space)
        name = name or minari_format.id_for(folder)
        minari_format.write(folder, self._stored, *spaces, name, self.lacks_final_obs)

    @property
    def _stored(self) -> Sequence[Trajectory]:
        """The trajectories to save. A single tick's reward would be read as an episode's return."""
        self.check_has_actions("this format")
        if self.stride > 1:
            return [replace(one, rewards=None) for one in self.trajectories]
        return self.trajectories

    @classmethod
    def load(
        cls,
        folder: str | Path,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        clip_actions: bool | None = None,
        time_limit: float | None = None,
        strict: bool = True,
    ) -> Demonstrations:
        """Read demonstrations from a folder, an `.npz` file or an HDF5 file.

        Args:
            folder: a folder from `save` or from `imitation.data.serialize.save`, that of a local
                Minari data set, or a file with the arrays of D4RL, `imitation` or Stable
                Baselines 2.
            observation_space: the observation space of the env that they are for.
            action_space: that env's low-level action space.
            clip_actions: as for the class. By default only those from `save` are kept as they are.
            time_limit: as for the class. It also parts episodes that a file runs together.
            strict: refuse JPEG images, and flags that leave in doubt how episodes end. Otherwise
                both are taken as they stand, and `time_limit` is not used.

        Raises:
            InputError: if they are damaged or in doubt, or do not fit the spaces.
        """
        path, spaces = Path(folder), (observation_space, action_space)
        _check_time_limit(time_limit)
        time_limit = time_limit if strict else math.inf
        with errors_about(folder):
            read = formats.read(path, *spaces, time_limit=time_limit)
            if strict and read and read[0].doubt:
                raise InputError(read[0].doubt)
            if clip_actions is None:
                clip_actions = not any(one.saved_by_hrl for one in read)
            return cls(read, *spaces, clip_actions=clip_actions, time_limit=time_limit)


def stored_return(
    path: str | Path, *spaces: gym.Space[Any], time_limit: int | None, max_ticks: int
) -> float | None:
    """The mean of the `episode_returns` of stored demonstrations, or None if they have none.

    The `spaces` are the env's, for observations and for actions. The demonstrations must fit them.
    """
    with errors_about(path), warnings.catch_warnings(action="ignore"):  # those concern a learner
        read = formats.read(Path(path), *spaces, time_limit=time_limit)
        Demonstrations(read, *spaces, time_limit=math.inf)
    returns = episode_returns(read, time_limit, max_ticks)
    return float(np.mean(returns)) if returns else None


def label_decisions(
    trajectory: Trajectory, planner: Planner | None, first_action: int = 0
) -> ExpertDecisions:
    """Label each tick of one trajectory, as `Demonstrations.decisions` does.

    Without a planner, `first_action` is subtracted from the actions, so that the choices of a
    `Discrete` space with a `start` count from 0.
    """
    obs, acts, next_obs, dones = trajectory.transitions()
    ticks = np.arange(len(obs))
    if planner is None:
        ones = np.ones(len(obs), int)
        return ExpertDecisions(obs, acts - first_action, ones, next_obs, dones, ticks == ticks[-1])
    if not isinstance(planner, LabellingPlanner):
        raise InputError(
            "cloning and AIRL expected a planner with a method label(trajectory), "
            f"got a {type(planner).__name__} without one"
        )
    options, durations = planner.label(trajectory)
    last = ticks + durations - 1
    return ExpertDecisions(obs, options, durations, next_obs[last], dones[last], last == ticks[-1])


def _check_time_limit(ticks: float | None) -> None:
    if ticks is not None and ticks != math.inf:
        check_count("time_limit", ticks)  # type: ignore[arg-type]


def _single_tick(whole: Trajectory, tick: int) -> Trajectory:
    rewards = None if whole.rewards is None else whole.rewards[tick : tick + 1]
    terminal = whole.terminal and tick == len(whole) - 1
    return Trajectory(whole.obs[tick : tick + 2], whole.acts[tick : tick + 1], terminal, rewards)


def _as_stored(one: Any) -> StoredTrajectory:
    """Read a `Trajectory`, or a trajectory of another library."""
    if missing := [name for name in ("obs", "acts", "terminal") if not hasattr(one, name)]:
        raise InputError(f"expected a trajectory, got a {type(one).__name__} without {missing[0]}")
    rewards = getattr(one, "rewards", getattr(one, "rews", None))
    stored = StoredTrajectory(one.obs, one.acts, checked_terminal(one.terminal), rewards)
    return with_ending(stored, one.infos) if hasattr(one, "infos") else stored


def _check(
    one: StoredTrajectory, *spaces: gym.Space[Any]
) -> tuple[Trajectory, dict[str, str | None]]:
    """Return a `Trajectory`, and what lies beyond its spaces."""
    beyond, is_ours = {}, one.saved_by_hrl
    obs, beyond["observations"] = cast_to_space(one.obs, spaces[0], "observations", is_ours)
    acts, beyond["actions"] = one.acts, None
    if getattr(acts, "shape", ())[1:] != (0,):
        acts, beyond["actions"] = cast_to_space(acts, spaces[1], "actions", is_ours)
    if (rewards := one.rewards) is not None:
        rewards = cast_to_space(rewards, _REWARD_SPACE, "rewards")[0]
    return Trajectory(obs, acts, one.terminal, rewards), beyond
