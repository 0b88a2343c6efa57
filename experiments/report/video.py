"""`encode_video`: frames as a GIF, with Pillow, or as an MP4, with the program ffmpeg."""

import io
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from hrl.errors import InputError
from hrl.protocols import Array
from hrl.runtime.checks import check_choice


def check_video_format(name: str) -> None:
    """Raise `InputError` unless videos of this format can be written on this machine."""
    check_choice("video.format", name, ("gif", "mp4"))
    if name == "mp4" and not shutil.which("ffmpeg"):
        raise InputError("video.format=mp4 needs the program ffmpeg on the PATH; gif needs nothing")


def encode_video(frames: Iterable[Array], video_format: str, frames_per_second: float) -> bytes:
    """The bytes of a `gif` or an `mp4` file. Each frame is `(height, width, 3)` uint8."""
    if video_format == "mp4":
        return _encode_mp4(iter(frames), frames_per_second)
    # This method keeps rare colours, and Pillow then stores only what changes between frames.
    images = (Image.fromarray(one).quantize(128, Image.Quantize.FASTOCTREE) for one in frames)
    milliseconds = max(20, round(1000 / frames_per_second))  # browsers slow shorter frames down
    first, gif = next(images), io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=images, duration=milliseconds, loop=0)
    return gif.getvalue()


def _encode_mp4(frames: Iterator[Array], rate: float) -> bytes:
    first = next(frames)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate:g} -i -"
    # Common players need even sides and this pixel format.
    playable = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -movflags +faststart"
    with TemporaryDirectory() as folder:
        file = Path(folder, "video.mp4")
        command = [*f"ffmpeg -v error {source} {playable}".split(), f"file:{file}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
            assert ffmpeg.stdin is not None
            with suppress(BrokenPipeError):  # ffmpeg has failed, and its stderr says why
                for frame in chain([first], frames):
                    if frame.shape != first.shape:
                        raise InputError(f"expected frames of {first.shape}, got {frame.shape}")
                    ffmpeg.stdin.write(frame.tobytes())
            _, complaint = ffmpeg.communicate()
        if ffmpeg.returncode:
            raise InputError(f"ffmpeg has failed: {complaint.decode(errors='replace').strip()}")
        return file.read_bytes()
