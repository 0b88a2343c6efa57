"""`EpisodeMonitor` and `episode_statistics`: an episode's return, ticks and decisions."""

import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor

from hrl.errors import InputError
from hrl.options.batches.env_access import find_method
from hrl.protocols import Array

__all__ = ["EpisodeMonitor"]


class EpisodeMonitor(Monitor):
    """Stable-Baselines3's `Monitor`, around a flat env or an `OptionsWrapper`.

    Beside `r`, `l` and `t`, the last `info["episode"]` of an episode holds

    - `return`: the undiscounted sum of its ticks' rewards, and `final_reward`, the last of them;
    - `ticks`, `decisions`: its length;
    - `seconds`: how long it took;
    - `total_ticks`: of all episodes so far;
    - `success`, where the last info has `is_success` or `success`;
    - `normalized_return`, where the env has a method `get_normalized_score(return)`. It is that
      method's result, unscaled: a fraction, with 0 for a random policy and 1 for an expert.
      D4RL's scores are percentages, 100 times as much.

    Args:
        env: the env to monitor.
        drop_info: regular expressions. A key of `info` that one of them matches whole is left out.
        **monitor_settings: the arguments of `Monitor`, such as `filename`.
    """

    def __init__(
        self, env: gym.Env[Any, Any], drop_info: str | Sequence[str] = (), **monitor_settings: Any
    ) -> None:
        super().__init__(env, **monitor_settings)
        self._keep = info_filter(drop_info)
        self._tick_rewards: list[Any] = []
        self._total_ticks, self._began = 0, 0.0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        obs, info = super().reset(**kwargs)
        self._tick_rewards, self._began = [], time.perf_counter()
        return obs, self._keep(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = super().step(action)
        rewards = info["decision"].tick_rewards if "decision" in info else [reward]
        self._tick_rewards.extend(rewards)
        self._total_ticks += len(rewards)
        if terminated or truncated:
            info["episode"] |= episode_statistics(
                np.array(self._tick_rewards),
                decisions=info["episode"]["l"],
                seconds=time.perf_counter() - self._began,
                total_ticks=self._total_ticks,
                info=info,
                normalize=find_method(self.env, "get_normalized_score"),
            )
        return obs, reward, terminated, truncated, self._keep(info)


def episode_statistics(
    tick_rewards: Array,
    *,
    decisions: int,
    info: dict[str, Any],
    normalize: Callable[[float], float] | None = None,
    **timing: float,
) -> dict[str, float]:
    """One episode's figures, as `EpisodeMonitor` describes them.

    Args:
        tick_rewards: (ticks,) the reward of each of its ticks.
        decisions: how many decisions it had.
        info: its last info.
        normalize: the env's `get_normalized_score`, if it has one.
        **timing: further figures to include, such as `seconds`.
    """
    statistics = {
        "return": float(tick_rewards.sum()),
        "final_reward": float(tick_rewards[-1]),
        "ticks": len(tick_rewards),
        "decisions": decisions,
        **timing,
    }
    if (success := info.get("is_success", info.get("success"))) is not None:
        statistics["success"] = bool(success)
    if normalize is not None:
        statistics["normalized_return"] = float(normalize(statistics["return"]))
    return statistics


def info_filter(patterns: str | Sequence[str]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function that copies an info without the keys that a pattern matches whole."""
    try:
        drops = [re.compile(p) for p in ([patterns] if isinstance(patterns, str) else patterns)]
    except re.error as error:
        raise InputError(f"expected a regular expression, got {error.pattern!r}: {error}") from None
    return lambda info: {
        key: value for key, value in info.items() if not any(p.fullmatch(str(key)) for p in drops)
    }
