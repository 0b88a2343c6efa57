"""`Films`: the episodes of any Gymnasium env as the player's scenes."""

import io
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from experiments.report.charts import data_uri
from experiments.report.gym.rendering import ForkedRenderer, render_episode
from experiments.report.page import noting_failure
from hrl.protocols import Array
from hrl.rollouts import Episode

LEGEND = "The scene is shown if the env can render images."

_MAX_FRAMES = 80  # of an episode in the player
_THUMBNAIL_PX = (320, 320)
_MAX_OBS_SIZE = 8  # the player does not print larger observations


class Films:
    """Draws episodes by playing their actions again.

    Args:
        make_env: makes an env that renders RGB images, if there is such a one.
        metadata: the env's.

    Attributes:
        notes: what `scene` has had to leave out, and why.
    """

    def __init__(self, make_env: Callable[[], gym.Env[Any, Any]], metadata: dict[str, Any]) -> None:
        self._make_env, self._renderer = make_env, ForkedRenderer()
        self.can_draw = "rgb_array" in metadata.get("render_modes", ())
        self.ticks_per_second = float(metadata.get("render_fps") or 10)
        self.notes: list[str] = []

    def scene(self, episode: Episode, seed: int, ticks: int) -> dict[str, Any]:
        """With all but `ticks` given, the `Scene` of an episode that was reset with `seed`."""
        own = episode.trajectory
        actions = [f"action {_short_text(action)}" for action in own.acts[:ticks]]
        states = [
            f"observation {_short_text(obs)}\n{action}" if obs.size <= _MAX_OBS_SIZE else action
            for obs, action in zip(own.obs, [*actions, "the end"], strict=False)
        ]
        every = math.ceil(ticks / _MAX_FRAMES)
        if self.can_draw and not self.notes:  # after one failure, do not try again
            with noting_failure("The picture of the scene", self.notes):
                frames = [_thumbnail(one) for one in self.frames(own.acts[:ticks], seed, every)]
                return {"states": states, "film": {"every": every, "frames": frames}}
        return {"states": states}

    def frames(self, actions: Array, seed: int, every: int) -> Iterator[Array]:
        """RGB images of an episode's start, of every so many ticks, and of its end."""
        return self._renderer.frames(partial(render_episode, self._make_env, actions, every, seed))


def _short_text(values: Array) -> str:
    return np.array2string(np.asarray(values), precision=3, suppress_small=True, threshold=8)


def _thumbnail(frame: Array) -> str:
    image, content = Image.fromarray(frame), io.BytesIO()
    image.thumbnail(_THUMBNAIL_PX)
    image.save(content, "WEBP", quality=70, method=0)
    return data_uri("image/webp", content.getvalue())
