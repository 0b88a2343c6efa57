"""Episodes as frames, and frames as GIF or MP4 files."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from hrl._checks import check_choice
from hrl.errors import InputError
from hrl.options.gym_batch import env_action
from hrl.protocols import Array


def check_video_format(name: str) -> None:
    check_choice("video.format", name, ("gif", "mp4"))
    if name == "mp4" and not shutil.which("ffmpeg"):
        raise InputError("video.format=mp4 needs the program ffmpeg on the PATH; gif needs nothing")


def film(env: gym.Env[Any, Any], actions: Array, every: int, **reset: Any) -> Iterator[Array]:
    """Repeat an episode's actions from its start, and close the env."""
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # or pygame looks for a display
    try:
        env.reset(**reset)
        yield _frame(env)
        for tick, action in enumerate(actions, start=1):
            ended = any(env.step(env_action(action))[2:4])
            if ended or tick % every == 0 or tick == len(actions):
                yield _frame(env)
            if ended:
                return
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"the env cannot draw itself: {error}") from None
    finally:
        env.close()


def write_video(file: Path, frames: Iterable[Array], frames_per_second: float) -> None:
    """The suffix gives the format."""
    later = iter(frames)
    first = next(later)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".mp4":
        _write_mp4(file, first, later, frames_per_second)
        return
    # This method keeps rare colours, and Pillow then stores only what changes between frames.
    images = (
        Image.fromarray(one).quantize(128, Image.Quantize.FASTOCTREE)
        for one in chain([first], later)
    )
    milliseconds = max(20, round(1000 / frames_per_second))  # browsers slow shorter frames down
    next(images).save(file, save_all=True, append_images=images, duration=milliseconds, loop=0)


def _frame(env: gym.Env[Any, Any]) -> Array:
    frame = np.asarray(env.render())
    if frame.shape[2:] != (3,):
        raise InputError(f"expected an RGB image from the env's render(), got shape {frame.shape}")
    return frame.astype(np.uint8)


def _write_mp4(file: Path, first: Array, later: Iterator[Array], rate: float) -> None:
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate:g} -i -"
    playable = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart"
    command = [*f"ffmpeg -v error {source} {playable}".split(), f"file:{file}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        with suppress(BrokenPipeError):  # it has given up, and says why
            for frame in chain([first], later):
                ffmpeg.stdin.write(frame.tobytes())
        _, complaint = ffmpeg.communicate()
    if ffmpeg.returncode:
        raise InputError(f"ffmpeg could not write {file}: {complaint.decode(errors='replace')}")
