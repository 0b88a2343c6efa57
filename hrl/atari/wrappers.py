"""Atari preprocessing, where Stable-Baselines3's wrappers would give a stale screen or state."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import atari_wrappers as sb3

from hrl.protocols import Array

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats an action, and observes the maximum of the last two frames that the tick played.

    A tick is cut short where the game ends. If it had one frame only, that is the observation.

    Args:
        frames: of a whole tick.
        ale: the `ALEInterface` under `env`.
        stops_at_lost_life: a tick is also cut short on the frame that loses a life.
    """

    def __init__(
        self, env: gym.Env[Any, Any], frames: int, ale: Any, stops_at_lost_life: bool
    ) -> None:
        super().__init__(env)
        self._frames, self._ale, self._stops_at_lost_life = frames, ale, stops_at_lost_life

    def step(self, action: Any) -> Step:
        screens, total = [], 0.0
        for _ in range(self._frames):
            lives = self._ale.lives() if self._stops_at_lost_life else 0
            screen, reward, terminated, truncated, info = self.env.step(action)
            screens.append(screen)
            total += float(reward)
            if terminated or truncated or (lives and self._ale.lives() < lives):
                break
        pooled = np.maximum(*screens[-2:]) if len(screens) > 1 else screen
        return pooled, total, terminated, truncated, info


class FireOnReset(gym.Wrapper[Any, Any, Any, Any]):
    """Starts with a tick of FIRE and one of the next action, and resets if either is the end."""

    def reset(self, **kwargs: Any) -> tuple[Array, dict[str, Any]]:
        self.env.reset(**kwargs)
        for action in (1, 2):
            screen, _, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                screen, info = self.env.reset(**kwargs)
        return screen, info


class EpisodicLife(sb3.EpisodicLifeEnv):
    """A seeded reset always starts a new game, or the seed would not decide the episode."""

    def reset(self, **kwargs: Any) -> tuple[Array, dict[str, Any]]:
        self.was_real_done |= kwargs.get("seed") is not None
        return super().reset(**kwargs)
