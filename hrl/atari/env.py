"""`make_atari` and `atari_batch`: build Atari envs with their preprocessing."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common import atari_wrappers as sb3

from hrl.atari.emulator import Emulator
from hrl.atari.games import game_id, is_ram_id
from hrl.atari.observations import FrameStacker
from hrl.atari.settings import preset_with_changes
from hrl.atari.snapshot import AtariSnapshot, Game, Joystick, OneHotJoystick, TickState
from hrl.atari.wrappers import EpisodicLife, FireOnReset, FrameSkip, SaveFrames, Step
from hrl.errors import InputError
from hrl.options.batches.subprocess_batch import batch_of
from hrl.protocols import Array, BatchedEnv
from hrl.runtime.checks import check_count
from hrl.runtime.reset_options import refuse_options
from hrl.settings.atari import DEFAULT_PRESET, AtariSettings


def make_atari(
    game: str,
    preset: str = DEFAULT_PRESET,
    *,
    training: bool = True,
    save_frames: str | Path | None = None,
    render_mode: str | None = None,
    **changes: Any,
) -> gym.Env[Any, Any]:
    """Make the Gymnasium env of one game. It is registered as `hrl/Atari-v0`.

    Observation: uint8, the latest frames stacked, `(4, 84, 84)` by default; or the latest copies of
    the RAM, `(stack, bytes)`. With `as_dict` it is a Dict of that and `is_terminal`.

    Action: the index of a joystick position, or its one-hot vector. The action space's `meanings`
    names the positions.

    Reward: the points of the tick, or their sign with `clip_rewards`.

    Episode end: terminated when the game is over or, depending on `lives`, when a life is lost.
    Truncated at `max_frames`.

    Info: `score`, the unclipped points of the whole game so far; `lives`; and `frames`, the number
    that the game has run for.

    Args:
        game: a name that `game_id` accepts. An id such as `Pong-ram-v4` selects RAM observations.
        preset: a key of `PRESETS`: `deepmind` or `dreamer`.
        training: if false, an episode is a whole game and rewards are not clipped.
        save_frames: a folder for the screen after every tick and reset, as numbered PNG files.
        render_mode: `rgb_array` or `None`.
        **changes: fields of `AtariSettings` that override the preset.
    """
    implied = {"observation": "ram"} if is_ram_id(game) else {}
    settings = preset_with_changes(preset, implied | changes)
    if not training:
        lives = "discount" if settings.lives == "discount" else "unused"
        settings = replace(settings, lives=lives, clip_rewards=False)
    game = game_id(game)
    emulator = Emulator(game, settings, render_mode)
    env: gym.Env[Any, Any] = emulator
    if settings.sticky:
        env = sb3.StickyActionEnv(env, settings.sticky)
    if settings.noops:
        env = noop_reset = sb3.NoopResetEnv(env, settings.noops)
        if settings.fixed_noops:
            noop_reset.override_num_noops = settings.noops  # type: ignore[assignment]
    if settings.frame_skip > 1:
        env = FrameSkip(env, settings.frame_skip, emulator.ale, settings.skip_stops_at_lost_life)
    if settings.lives == "episodic":
        env = EpisodicLife(env)
    if settings.fire_on_reset and "FIRE" in emulator.needed and len(emulator.ale_actions) > 2:
        env = FireOnReset(env)
    if settings.clip_rewards:
        env = sb3.ClipRewardEnv(env)
    if save_frames is not None:
        env = SaveFrames(env, emulator.ale, Path(save_frames))
    return _AtariEnv(env, emulator, game, settings)


def atari_batch(
    game: str,
    num_envs: int,
    preset: str = DEFAULT_PRESET,
    *,
    workers: int = 0,
    save_frames: str | Path | None = None,
    **settings: Any,
) -> BatchedEnv:
    """Make a batch of the envs of `make_atari`.

    Args:
        game: a name that `game_id` accepts.
        num_envs: the number of rows.
        preset: a key of `PRESETS`.
        workers: the number of worker processes. With 0 the envs run in this process.
        save_frames: a folder for the screens. Row 3 saves to its subfolder `env_3`.
        **settings: further arguments of `make_atari`.
    """
    check_count("num_envs", num_envs)
    folders = [save_frames and Path(save_frames, f"env_{row}") for row in range(num_envs)]
    make = partial(make_atari, game, preset, **settings)
    return batch_of([partial(make, save_frames=folder or None) for folder in folders], workers)


class _AtariEnv(gym.Wrapper[Any, Any, Any, Any]):
    """The outermost wrapper. It checks actions, and builds observations, infos and snapshots."""

    def __init__(
        self, env: gym.Env[Any, Any], emulator: Emulator, game: str, settings: AtariSettings
    ) -> None:
        super().__init__(env)
        self.settings, self._emulator, self._ale = settings, emulator, emulator.ale
        meanings = tuple(emulator.get_action_meanings())
        legal = tuple(name in emulator.needed for name in meanings)
        self._game = Game(
            game, meanings, legal, settings.frame_skip, settings.sticky, settings.one_hot
        )
        self.action_space = (OneHotJoystick if settings.one_hot else Joystick)(meanings)
        self._stacker = FrameStacker(game, settings, emulator.ale.getScreenDims())
        self._key = "ram" if settings.observation == "ram" else "image"
        self.observation_space = self._stacker.space
        if settings.as_dict:
            flag = gym.spaces.Box(0, 1, (), np.bool_)  # type: ignore[arg-type]
            parts = {self._key: self._stacker.space, "is_terminal": flag}
            self.observation_space = gym.spaces.Dict(parts)  # type: ignore[arg-type]
        self._snapshot: AtariSnapshot | None = None
        self._lives = 0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        refuse_options("an Atari env", kwargs.get("options"))
        screen, _ = self.env.reset(**kwargs)
        return self._observe(screen, None, 0, is_terminal=False)

    def step(self, action: Any) -> Step:
        index, previous_ram = self._action_index(action), self.snapshot().moments[0].ram
        screen, reward, terminated, truncated, _ = self.env.step(index)
        died = self.settings.lives in ("discount", "reset") and self._ale.lives() < self._lives
        terminated = terminated or (died and self.settings.lives == "reset")
        obs, info = self._observe(screen, previous_ram, index, is_terminal=terminated or died)
        return obs, float(reward), terminated, truncated and not terminated, info

    def snapshot(self) -> AtariSnapshot:
        if self._snapshot is None:
            raise InputError("expected reset() before the first step")
        return self._snapshot

    def _action_index(self, action: Any) -> int:
        count = len(self._game.meanings)
        if self.settings.one_hot and self.action_space.contains(action):
            return int(np.argmax(action))
        if not self.settings.one_hot and np.ndim(action) == 0 and action in range(count):
            return int(action)
        wanted = f"one-hot of length {count}" if self.settings.one_hot else f"from 0 to {count - 1}"
        raise InputError(f"expected an action that is {wanted}, got {action!r}")

    def _observe(
        self, screen: Array, previous_ram: Array | None, action: int, is_terminal: bool
    ) -> tuple[Any, dict[str, Any]]:
        ale, first = self._ale, previous_ram is None
        ram, state = ale.getRAM(), ale.cloneState() if self.settings.with_state else None
        tick_state = TickState(ram, ram if previous_ram is None else previous_ram, action, state)
        self._snapshot, self._lives = AtariSnapshot(self._game, (tick_state,)), ale.lives()
        obs: Any = self._stacker(screen, ram, first)
        if self.settings.as_dict:
            obs = {self._key: obs, "is_terminal": np.array(is_terminal)}
        frames = ale.getEpisodeFrameNumber()
        return obs, {"score": self._emulator.score, "lives": self._lives, "frames": frames}
