"""An Atari game with its preprocessing, from the emulator up."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image
from stable_baselines3.common import atari_wrappers as sb3

from hrl.atari.emulator import Emulator
from hrl.atari.games import game_id, names_ram
from hrl.atari.observations import FrameStacker
from hrl.atari.settings import AtariSettings, settings_of
from hrl.atari.snapshot import AtariSnapshot, Game, Joystick, Moment, OneHotJoystick
from hrl.atari.wrappers import EpisodicLife, FireOnReset, FrameSkip, Step
from hrl.errors import InputError
from hrl.options.batches.subprocess_batch import batch_of
from hrl.protocols import Array, BatchedEnv
from hrl.runtime.checks import check_count


def make_atari(
    game: str,
    preset: str = "deepmind",
    *,
    training: bool = True,
    save_frames: str | Path | None = None,
    render_mode: str | None = None,
    **changes: Any,
) -> gym.Env[Any, Any]:
    """One game. `changes` override single `AtariSettings` of the preset.

    Action: the index of a joystick position, or its one-hot vector. The space has `meanings`.

    Observation: uint8, a stack of frames or of the RAM, or a Dict of that and `is_terminal`.

    Reward: the points of the tick.

    Info: `score`, unclipped and of the whole game so far; `lives`; `frames` of the game so far.

    Args:
        training: if not, an episode is a whole game and rewards are not clipped.
        save_frames: a folder for the screen after every tick and reset, as numbered PNGs.
    """
    settings = settings_of(preset, ({"observation": "ram"} if names_ram(game) else {}) | changes)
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
    if settings.fire_on_reset and "FIRE" in emulator.needed and len(emulator.joystick) > 2:
        env = FireOnReset(env)
    if settings.clip_rewards:
        env = sb3.ClipRewardEnv(env)
    if save_frames is not None:
        env = _SaveFrames(env, emulator, Path(save_frames))
    return _Player(env, emulator, game, settings)


def atari_batch(
    game: str,
    num_envs: int,
    preset: str = "deepmind",
    *,
    workers: int = 0,
    save_frames: str | Path | None = None,
    **settings: Any,
) -> BatchedEnv:
    """Envs of `make_atari`, in this process or in `workers` others. Row 3 saves to `env_3`."""
    check_count("num_envs", num_envs)
    folders = [save_frames and Path(save_frames, f"env_{row}") for row in range(num_envs)]
    make = partial(make_atari, game, preset, **settings)
    return batch_of([partial(make, save_frames=folder or None) for folder in folders], workers)


class _SaveFrames(gym.Wrapper[Any, Any, Any, Any]):
    """The numbers go on after those that the folder holds, so nothing is overwritten."""

    def __init__(self, env: gym.Env[Any, Any], emulator: Emulator, folder: Path) -> None:
        super().__init__(env)
        self._ale, self._folder = emulator.ale, folder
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


class _Player(gym.Wrapper[Any, Any, Any, Any]):
    """The outermost layer: actions, observations, `is_terminal`, the info and the snapshot."""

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

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        screen, _ = self.env.reset(seed=seed, options=options)
        return self._observe(screen, None, 0, is_terminal=False)

    def step(self, action: Any) -> Step:
        index, previous_ram = self._index(action), self.snapshot().moments[0].ram
        screen, reward, terminated, truncated, _ = self.env.step(index)
        died = self.settings.lives in ("discount", "reset") and self._ale.lives() < self._lives
        terminated = terminated or (died and self.settings.lives == "reset")
        obs, info = self._observe(screen, previous_ram, index, is_terminal=terminated or died)
        return obs, float(reward), terminated, truncated and not terminated, info

    def snapshot(self) -> AtariSnapshot:
        if self._snapshot is None:
            raise InputError("expected reset() before the first step")
        return self._snapshot

    def _index(self, action: Any) -> int:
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
        moment = Moment(ram, ram if previous_ram is None else previous_ram, action, state)
        self._snapshot, self._lives = AtariSnapshot(self._game, (moment,)), ale.lives()
        obs: Any = self._stacker(screen, ram, first)
        if self.settings.as_dict:
            obs = {self._key: obs, "is_terminal": np.array(is_terminal)}
        frames = ale.getEpisodeFrameNumber()
        return obs, {"score": self._emulator.score, "lives": self._lives, "frames": frames}
