"""An Atari game, judged on the unclipped scores of whole games."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from experiments.tasks.gym import GymTask
from hrl.atari import atari_batch, game_id, make_atari
from hrl.protocols import BatchedEnv, Policy
from planners.atari import FreewayExpert, PongExpert

_EXPERTS: dict[str, Policy] = {"pong": PongExpert(), "freeway": FreewayExpert()}


class AtariTask(GymTask):
    """The game's reward never chooses a checkpoint: the last one is tested.

    Args:
        expert: by default the game's scripted one, if it has one.
        save_frames: a folder for PNGs, which go to `train/env_N` and `test/env_N` in it.
        settings: `AtariSettings` to change; `None` leaves one as the preset has it.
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
        val_episodes: int,
        test_episodes: int,
        save_frames: str | None,
        demos: str | None = None,
        **settings: Any,
    ) -> None:
        self._preset, self._save_frames = preset, save_frames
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
            select_by_return=False,
            info_means={},
            demos=demos,
        )

    def make_env(self, **settings: Any) -> gym.Env[Any, Any]:
        return make_atari(self._id, self._preset, **{"training": False, **self._kwargs, **settings})

    def _batch(self, training: bool) -> BatchedEnv:
        folder = self._save_frames and Path(self._save_frames, "train" if training else "test")
        return atari_batch(
            self._id,
            self._num_envs,
            self._preset,
            workers=self._workers,
            save_frames=folder,
            training=training,
            **self._kwargs,
        )
