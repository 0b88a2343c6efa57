"""`AtariTask`: an Atari game, judged by the unclipped scores of whole games."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from experiments.tasks.gym import GymTask
from hrl.atari import PRESETS, atari_batch, game_id, make_atari
from hrl.protocols import BatchedEnv, Policy
from hrl.runtime.checks import check_range
from planners.atari import FreewayExpert, PongExpert

_EXPERTS: dict[str, Policy] = {"pong": PongExpert(), "freeway": FreewayExpert()}


class AtariTask(GymTask):
    """The `GymTask` of an Atari game.

    The arguments that are not listed are those of `GymTask`.

    Args:
        game: the game's name.
        preset: `deepmind` or `dreamer`.
        expert: by default the game's scripted one, if it has one.
        demo_sticky: the least chance of a sticky action while demonstrations are recorded. In a
            game without any, they would show a few courses of play and no way back to them.
        save_frames: a folder for PNGs, which go to `train/env_N` and `test/env_N` in it.
        **settings: `AtariSettings` to change; `None` leaves one as the preset has it.
    """

    def __init__(
        self,
        game: str,
        preset: str,
        *,
        num_envs: int,
        workers: int,
        max_ticks: int,
        expert: Policy | None,
        demo_episodes: int,
        demo_sticky: float,
        val_episodes: int,
        test_episodes: int,
        save_frames: str | None,
        demos: str | None = None,
        select_by_return: bool | None = None,
        **settings: Any,
    ) -> None:
        check_range("demo_sticky", demo_sticky, 0, 1)
        self._preset, self._demo_sticky, self._save_frames = preset, demo_sticky, save_frames
        super().__init__(
            game,
            kwargs={name: value for name, value in settings.items() if value is not None},
            num_envs=num_envs,
            workers=workers,
            max_ticks=max_ticks,
            expert=expert or _EXPERTS.get(game_id(game)),
            demo_episodes=demo_episodes,
            val_episodes=val_episodes,
            test_episodes=test_episodes,
            select_by_return=select_by_return,
            info_means={},
            demos=demos,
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
