"""Episodes as frames, and frames as GIF or MP4 files."""

import io
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from experiments.report.page import noting_failure
from hrl.errors import InputError
from hrl.options.batches.gym_batch import env_action
from hrl.protocols import Array
from hrl.runtime.checks import check_choice
from hrl.trees import flat_space


def check_video_format(name: str) -> None:
    check_choice("video.format", name, ("gif", "mp4"))
    if name == "mp4" and not shutil.which("ffmpeg"):
        raise InputError("video.format=mp4 needs the program ffmpeg on the PATH; gif needs nothing")


def film(
    make_env: Callable[[], gym.Env[Any, Any]], actions: Array, every: int, seed: int
) -> Iterator[Array]:
    """Repeat an episode in a new env, and draw its start, every so many ticks and its end.

    Each frame is a new (height, width, 3) array of uint8.
    """
    os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # or pygame looks for a display
    env = make_env()
    try:
        space = flat_space(env.action_space)
        env.reset(seed=seed)
        yield _frame(env)
        for tick, action in enumerate(actions, start=1):
            ended = any(env.step(env_action(action, space))[2:4])
            if ended or tick % every == 0 or tick == len(actions):
                yield _frame(env)
            if ended:
                return
    finally:
        with noting_failure("Closing the env that drew", []):
            env.close()


def encode_video(frames: Iterable[Array], video_format: str, frames_per_second: float) -> bytes:
    """The content of a `gif` or an `mp4` file."""
    later = iter(frames)
    first = next(later)
    if video_format == "mp4":
        return _encode_mp4(first, later, frames_per_second)
    # This method keeps rare colours, and Pillow then stores only what changes between frames.
    images = (
        Image.fromarray(one).quantize(128, Image.Quantize.FASTOCTREE)
        for one in chain([first], later)
    )
    milliseconds = max(20, round(1000 / frames_per_second))  # browsers slow shorter frames down
    gif = io.BytesIO()
    next(images).save(
        gif, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0
    )
    return gif.getvalue()


def _frame(env: gym.Env[Any, Any]) -> Array:
    frame = np.asarray(env.render())
    if frame.shape[2:] != (3,):
        raise InputError(f"expected an RGB image from the env's render(), got shape {frame.shape}")
    return frame.astype(np.uint8)  # a copy, since an env may draw into one buffer


def _encode_mp4(first: Array, later: Iterator[Array], rate: float) -> bytes:
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate:g} -i -"
    playable = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart"
    with TemporaryDirectory() as folder:
        file = Path(folder, "video.mp4")
        command = [*f"ffmpeg -v error {source} {playable}".split(), f"file:{file}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
            assert ffmpeg.stdin is not None
            with suppress(BrokenPipeError):  # it has given up, and says why
                for frame in chain([first], later):
                    if frame.shape != first.shape:
                        raise InputError(f"expected frames of {first.shape}, got {frame.shape}")
                    ffmpeg.stdin.write(frame.tobytes())
            _, complaint = ffmpeg.communicate()
        if ffmpeg.returncode:
            raise InputError(f"ffmpeg has failed: {complaint.decode(errors='replace').strip()}")
        return file.read_bytes()
