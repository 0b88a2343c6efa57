"""`AtariTask`: an Atari game, judged by the unclipped scores of whole games."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from experiments.config.schema.envs import EpisodesSettings, GameSettings
from experiments.tasks.gym import GymTask
from hrl.atari import PRESETS, atari_batch, game_id, make_atari
from hrl.protocols import BatchedEnv, Policy
from hrl.runtime.checks import check_range
from hrl.settings import split_settings
from planners.atari import FreewayExpert, PongExpert

_EXPERTS: dict[str, Policy] = {"pong": PongExpert(), "freeway": FreewayExpert()}


class AtariTask(GymTask):
    """The `GymTask` of an Atari game.

    Args:
        demos: as for `GymTask`.
        **settings: those of `GameSettings` and `EpisodesSettings`, and `AtariSettings` to change.
            `None` leaves one of the last as the preset has it.
    """

    def __init__(self, *, demos: str | None = None, **settings: Any) -> None:
        episodes, others = split_settings(EpisodesSettings, settings)
        given, changes = split_settings(GameSettings, others)
        check_range("demo_sticky", given.demo_sticky, 0, 1)
        self._preset, self._demo_sticky = given.preset, given.demo_sticky
        self._save_frames = given.save_frames
        episodes.expert = episodes.expert or _EXPERTS.get(game_id(given.game))
        super().__init__(
            id=given.game,
            kwargs={name: value for name, value in changes.items() if value is not None},
            demos=demos,
            **vars(episodes),
        )

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        return make_atari(self._id, self._preset, **{"training": False, **self._kwargs, **settings})

    def _env_of(self, split: str) -> BatchedEnv:
        sticky = self._kwargs.get("sticky", PRESETS[self._preset].sticky)
        if split != "train" or self._demo_sticky <= sticky:
            return self._env
        return self._batch(training=False, sticky=self._demo_sticky, save_frames=None)

    def _batch(self, training: bool, **changes: Any) -> BatchedEnv:
        folder = self._save_frames and Path(self._save_frames, "train" if training else "test")
        settings = {**self._kwargs, "training": training, "save_frames": folder, **changes}
        return atari_batch(
            self._id, self._num_envs, self._preset, workers=self._workers, **settings
        )
