"""One step of any vector env of the options layer, as decision records."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from hrl.errors import InputError
from hrl.options import OptionsVecEnv
from hrl.protocols import Array
from hrl.transitions import Decisions


def step_env(
    env: VecEnv, obs: dict[str, Array], actions: Array
) -> tuple[Any, Decisions, Sequence[dict[str, Any]]]:
    """The new observation, the records and the infos. Records leave a worker inside its info."""
    if isinstance(env, OptionsVecEnv):
        return env.step_decisions(actions)
    new_obs, _, dones, infos = env.step(actions)
    if "decision" not in infos[0]:
        raise InputError(f"expected the key decision in an env's info, got {list(infos[0])}")
    decisions = Decisions.concatenate([info["decision"] for info in infos])
    if not np.array_equal(decisions.obs, obs["obs"], equal_nan=True):
        raise InputError(
            "a wrapper outside the options layer changes the observations, so they differ from "
            "those of the ticks; put it around the low-level env instead"
        )
    streams, truncated = np.arange(env.num_envs), dones & ~decisions.terminated
    return new_obs, replace(decisions, stream=streams, truncated=truncated), infos


def with_log_probs(decisions: Decisions, log_prob: Array | None) -> Decisions:
    """`decisions` with the log-probabilities of the choices, except where another option ran."""
    if log_prob is None:
        return decisions
    return replace(decisions, log_prob=np.where(decisions.substituted, np.nan, log_prob))


def option_figures(decisions: Decisions) -> dict[str, Any]:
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
        """The records that end an episode, with its return `r` and length `l`. Streams differ."""
        streams = decisions.stream
        if (unseen := streams.max() + 1 - len(self._sums)) > 0:
            self._sums = np.pad(self._sums, [(0, unseen), (0, 0)])
        self._sums[streams, 0] += np.add.reduceat(decisions.tick_rewards, decisions.first_tick)
        self._sums[streams, 1] += 1
        ended = np.flatnonzero(decisions.ended)
        sums, self._sums[streams[ended]] = self._sums[streams[ended]].tolist(), 0.0
        return [(i, {"r": r, "l": int(n)}) for i, (r, n) in zip(ended.tolist(), sums, strict=True)]
