"""Atari wrappers: `FrameSkip`, `FireOnReset`, `EpisodicLife` and `SaveFrames`.

The first three replace those of Stable-Baselines3, which can return a stale screen or state.
"""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image
from stable_baselines3.common import atari_wrappers as sb3

from hrl.protocols import Array

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats an action for a tick, and observes the pixelwise maximum of its last two frames.

    A tick is cut short where the game ends. If it had only one frame, that is the observation.

    Args:
        env: an env that plays one frame a step.
        frames: the number of frames in a whole tick.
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
    """Starts with a tick of FIRE and one of action 2. It resets again if either ends the game."""

    def reset(self, **kwargs: Any) -> tuple[Array, dict[str, Any]]:
        self.env.reset(**kwargs)
        for action in (1, 2):
            screen, _, terminated, truncated, info = self.env.step(action)
            if terminated or truncated:
                screen, info = self.env.reset(**kwargs)
        return screen, info


class EpisodicLife(sb3.EpisodicLifeEnv):
    """Ends an episode at each lost life, and goes on with the same game in the next.

    A reset with a seed always starts a new game, so that the seed determines the episode.
    """

    def reset(self, **kwargs: Any) -> tuple[Array, dict[str, Any]]:
        self.was_real_done |= kwargs.get("seed") is not None
        return super().reset(**kwargs)


class SaveFrames(gym.Wrapper[Any, Any, Any, Any]):
    """Saves the screen as a numbered PNG file after every step and reset.

    The numbers continue after those in the folder, so nothing is overwritten.
    """

    def __init__(self, env: gym.Env[Any, Any], ale: Any, folder: Path) -> None:
        super().__init__(env)
        self._ale, self._folder = ale, folder
        self._number: int | None = None

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        return self._saved(self.env.reset(**kwargs))

    def step(self, action: Any) -> Step:
        return self._saved(self.env.step(action))

    def _saved(self, result: Any) -> Any:
        if self._number is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            stems = (file.stem for file in self._folder.glob("*.png"))
            self._number = max((int(stem) for stem in stems if stem.isdecimal()), default=-1)
        self._number += 1
        Image.fromarray(self._ale.getScreenRGB()).save(self._folder / f"{self._number:07}.png")
        return result
