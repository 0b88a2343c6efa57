"""`EnvStepper`: gets decision records from a step of any `VecEnv` of the options layer.

The other helpers here are what a learner does with those records as it collects them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from hrl.errors import InputError
from hrl.options.vec_env import OptionsVecEnv
from hrl.protocols import Array
from hrl.returns import option_returns
from hrl.rewards import checked_rewards
from hrl.transitions import Decisions


class Step(NamedTuple):
    """One step of every row of an env.

    Attributes:
        new_obs: the observations after the step, and after any reset.
        decisions: a record for each row, with the ticks' rewards as the options layer gave them.
        infos: one for each row.
        outer_rewards: (decisions,) what a wrapper outside the layer has made of each decision's
            reward, and NaN where it is unchanged. `None` if there is no such wrapper.
    """

    new_obs: Any
    decisions: Decisions
    infos: Sequence[dict[str, Any]]
    outer_rewards: Array | None = None


class EnvStepper:
    """Steps an env. What outer wrappers do to actions, masks and endings goes into the records."""

    def __init__(self, env: VecEnv) -> None:
        self._env, kind, plain = env, type(env), OptionsVecEnv
        # A subclass with a step of its own must be stepped through that.
        self._is_plain = (kind.step, kind.step_wait) == (plain.step, plain.step_wait)

    def __call__(self, obs: dict[str, Array], choices: Array) -> Step:
        """Run `choices`, one for each row. `obs` is the observation on which they were made."""
        env = self._env
        if self._is_plain and isinstance(env, OptionsVecEnv):
            return Step(*env.step_decisions(choices))
        new_obs, rewards, dones, infos = env.step(clipped(choices, env.action_space))
        inner = _records_in(infos, obs, dones)
        options = np.array(choices, env.action_space.dtype)
        if inner.substituted.any():
            options = np.where(inner.substituted, inner.option, options)
        timed_out = np.array([info.get("TimeLimit.truncated", False) for info in infos], bool)
        decisions = replace(
            inner,
            stream=np.arange(env.num_envs),
            option=options,
            mask=obs["mask"].astype(bool),
            next_mask=_next_masks(new_obs, dones, infos, inner),
            terminated=dones & ~timed_out,
            truncated=dones & timed_out,
        )
        own = option_returns(inner.tick_rewards, inner.duration, self._option_gamma)
        rewards = checked_rewards(rewards, len(own), "the wrappers outside the options layer")
        unchanged = rewards.astype(np.float32) == own.astype(np.float32)
        return Step(new_obs, decisions, infos, np.where(unchanged, np.nan, rewards))

    @cached_property
    def _option_gamma(self) -> float:
        return self._env.get_attr("option_gamma", 0)[0]


def _records_in(infos: Sequence[dict[str, Any]], obs: dict[str, Array], dones: Array) -> Decisions:
    """The layer's own records, which leave a worker process inside its infos."""
    if missing := [info for info in infos if "decision" not in info]:
        raise InputError(f"expected the key decision in an env's info, got {list(missing[0])}")
    decisions = Decisions.concatenate([info["decision"] for info in infos])
    if not np.array_equal(decisions.obs, obs["obs"], equal_nan=True):
        raise InputError(
            "a wrapper outside the options layer changes the observations, so they differ from "
            "those of the ticks; put it around the low-level env instead"
        )
    if (decisions.ended & ~dones).any():
        raise InputError(
            "a wrapper outside the options layer hides the end of an episode, so values would "
            "cross a reset; put it around the low-level env instead"
        )
    return decisions


def _next_masks(
    new_obs: Any, dones: Array, infos: Sequence[dict[str, Any]], inner: Decisions
) -> Array:
    """Each row's mask after its decision and before any reset, `(rows, options)`."""
    masks = new_obs["mask"].astype(bool)
    for row in np.flatnonzero(dones).tolist():
        final = infos[row].get("terminal_observation")
        masks[row] = inner.next_mask[row] if final is None else final["mask"]
    return masks


def clipped(choices: Array, space: gym.Space[Any]) -> Array:
    """Continuous actions within their bounds, and any other choices as they are."""
    return np.clip(choices, space.low, space.high) if isinstance(space, gym.spaces.Box) else choices


def with_rewards(decisions: Decisions, rewards: Array, changed: Array) -> Decisions:
    """`decisions`, in which each `changed` one earns its entry of `rewards` at its first tick.

    Its discounted reward is then that entry, whatever the discount.
    """
    if not changed.any():
        return decisions
    tick_rewards = np.where(np.repeat(changed, decisions.duration), 0.0, decisions.tick_rewards)
    tick_rewards[decisions.first_tick[changed]] = rewards[changed]
    return replace(decisions, tick_rewards=tick_rewards)


def option_figures(decisions: Decisions) -> dict[str, Any]:
    """The logged figures of a round's decisions, by their names in the log."""
    return {
        "rollout/option_ticks": decisions.duration.mean(),
        "rollout/masked_share": 1.0 - decisions.mask.mean(),
        "rollout/abort_rate": decisions.aborted.mean(),
        "rollout/fallback_rate": decisions.forced.mean(),
    }


class EpisodeTally:
    """Adds up each stream's env reward and decisions, for Stable-Baselines3's episode figures."""

    _STATE: ClassVar[dict[str, str]] = {"sums": "_sums"}

    def __init__(self) -> None:
        self._sums = np.zeros((0, 2))

    def add(self, decisions: Decisions) -> list[tuple[int, dict[str, float]]]:
        """Count one step's records, each of which must be of another stream.

        Returns:
            The index of each record that ends an episode, with that episode's return `r` and its
            number of decisions `l`.
        """
        streams = decisions.stream
        if (unseen := streams.max() + 1 - len(self._sums)) > 0:
            self._sums = np.pad(self._sums, [(0, unseen), (0, 0)])
        self._sums[streams, 0] += np.add.reduceat(decisions.tick_rewards, decisions.first_tick)
        self._sums[streams, 1] += 1
        ended = np.flatnonzero(decisions.ended)
        sums, self._sums[streams[ended]] = self._sums[streams[ended]].tolist(), 0.0
        return [(i, {"r": r, "l": int(n)}) for i, (r, n) in zip(ended.tolist(), sums, strict=True)]
